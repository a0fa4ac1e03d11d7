"""Run a log's thinking calls through the tools, in memory, as the original run did."""

import re
import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any
from zlib import crc32

from thoughtline import Limits, Session, Thought, tools
from thoughtline.core.limits import MAX_NAME
from thoughtline.evidence import Observation
from thoughtline.evidence.results import our_tool
from thoughtline.stores import MemoryStore
from thoughtline.transcripts.json_stream import Place, Problem
from thoughtline.transcripts.log import Log
from thoughtline.transcripts.pairing import Exchange
from thoughtline.transcripts.records import Call, Result, fields, letters

_MANY = 1_000_000_000
#: The original server took these calls, so by default no limit of ours drops one.
NO_LIMITS = Limits(thoughts=_MANY, branches=_MANY, revisions=_MANY)

_SEQUENTIAL = tools.SequentialThinking.name
_DEEP = tools.DeepReasoning.name
_THINKDEEP = tools.ThinkDeep.name
_REASON = tools.Reason.name
_TOOLS: dict[str, Callable[..., tools.Tool[Any]]] = {
    _SEQUENTIAL: tools.SequentialThinking,
    _DEEP: tools.DeepReasoning,
    _THINKDEEP: tools.ThinkDeep,
    _REASON: tools.Reason,
}
_COUNTERS = {"thoughtnumber", "totalthoughts", "nextthoughtneeded"}
_ONLY_DEEP = {"confidence", "thoughttype", "reasoningmode", "hypothesisstatement", "hypothesisid"}
_ONLY_REASON = {"task", "session", "continues", "done"}
_LIMIT_CODES = ("max_thoughts", "max_branches", "max_revisions")
_MOST_CANDIDATES = 16  # Sessions that an unexplained handle is matched against.

# Quotes are looked up in about as much of an agent's latest results as any model's context holds,
# so that a long log takes linear time. The second figure is what a result costs beyond its text.
_CONTEXT_CHARACTERS, _RESULT_OVERHEAD = 5_000_000, 200

# Many formats have no flag for a failed call, so a refusal is also known by how it begins.
_ERROR_TEXT = re.compile(r"\s*(MCP error|Error\b|Input validation error|tool call (error|failed))")
# The reply's first key, inside whatever JSON a client wrapped it in, and its value's first word.
_FIRST_KEY = re.compile(
    r"""["'](?!(?:type|text|content|output|result)\\*["'])(\w+)\\*["']:\s*\\*["']?(\w*)"""
)
_REPLY_START = 500


class Replay:
    """One replay of a log. A call that a tool refuses becomes one of the log's problems."""

    def __init__(self, log: Log, limits: Limits = NO_LIMITS) -> None:
        self.sessions: dict[str, Session] = {}  # In the order begun.
        self.skipped = 0  # Calls that the original server refused.
        self.guesses: list[Place] = []  # Calls whose handle could have meant another session.
        self._log = log
        self._has_results = False
        self._store = MemoryStore(max_sessions=_MANY)
        self._tools = {
            name: kind(store=self._store, limits=limits) for name, kind in _TOOLS.items()
        }
        self._name = f"replay-{secrets.token_hex(4)}"
        self._conversations: dict[str | None, str] = {}
        self._tool_by_keys = _ToolByKeys()
        self._handles: dict[str, defaultdict[str | None, _Handles]] = {
            _THINKDEEP: defaultdict(lambda: _Handles("continuation_id")),
            _REASON: defaultdict(lambda: _Handles("session", "continues")),
        }

    def select(self, exchanges: Iterator[Exchange]) -> list[Exchange]:
        """The thinking calls that the original server took, in the order that they were made."""
        chosen = []
        for exchange in exchanges:
            self._has_results |= exchange.result is not None
            if not exchange.call.tool or our_tool(exchange.call.tool) in _TOOLS:
                if exchange.result and _is_refusal(exchange.result):
                    self.skipped += 1
                else:
                    chosen.append(exchange)
        return sorted(chosen, key=lambda each: each.called_at)

    def needs_results(self, calls: list[Exchange]) -> bool:
        """Whether any call has quotes, in a log that can say where they came from."""
        sent = (fields(each.call.arguments).items() for each in calls)
        quoted = any(value and "quote" in key.lower() for items in sent for key, value in items)
        return quoted and self._has_results

    def run(self, exchange: Exchange, observed: Iterable[Observation] | None = None) -> None:
        call, arguments = exchange.call, exchange.call.arguments
        name = our_tool(call.tool) or self._tool_by_keys.guess(arguments)
        handles = self._handles[name][call.conversation] if name in self._handles else None
        if handles and isinstance(arguments, dict):
            arguments = handles.translate(arguments)
        tool = self._tools[name]
        reply = tool.call(
            arguments,
            conversation=self._conversation(call),
            call_id=call.id,
            agent=_agent_name(call.agent or ""),
            observed=observed,
        )
        if not (reply.session_id and reply.thought):
            cause = reply.data["error"]
            if reply.code in _LIMIT_CODES:
                cause = f"It is over --{reply.code.replace('_', '-')}."
            self._log.report(Problem(exchange.place, f"{tool.name} refused it: {cause}"))
            return
        self._tool_by_keys.recorded(name, reply.thought)
        self.sessions[reply.session_id] = self._store.open(reply.session_id)
        if handles:
            handles.replied(reply, exchange.result)
            if handles.guessed:
                self.guesses.append(exchange.place)

    def _conversation(self, call: Call) -> str:
        count = len(self._conversations)
        name = f"{self._name}/{count}" if count else self._name
        return self._conversations.setdefault(call.conversation, name)


class SeenResults:
    """What an agent had seen when it made each of `calls`, from a second reading of the log."""

    def __init__(self, calls: list[Exchange], exchanges: Iterator[Exchange]) -> None:
        self._exchanges = exchanges
        self._read_to = 0
        self._last_turn = {_caller(each): each.turn for each in calls}
        # For each caller: when a result came, its size, and the result.
        self._seen = {caller: deque[tuple[int, int, Observation]]() for caller in self._last_turn}
        self._size = dict.fromkeys(self._last_turn, 0)

    def before(self, call: Exchange) -> Iterator[Observation]:
        """Ask in the order of `calls`. The results of the call's own batch are left out."""
        while self._read_to < call.turn and (exchange := next(self._exchanges, None)):
            if found := exchange.observation():
                self._read_to = exchange.answered_at
                self._keep(exchange, found)
        return (found for at, _, found in self._seen[_caller(call)] if at < call.turn)

    def _keep(self, exchange: Exchange, found: Observation) -> None:
        caller = _caller(exchange)
        if exchange.answered_at >= self._last_turn.get(caller, 0) or our_tool(found.tool):
            return
        seen, size = self._seen[caller], len(found.output) + _RESULT_OVERHEAD
        while self._size[caller] > _CONTEXT_CHARACTERS:
            self._size[caller] -= seen.popleft()[1]
        seen.append((exchange.answered_at, size, found))
        self._size[caller] += size


def _agent_name(logged: str) -> str | None:
    """A log's name for an agent, as the printable text of limited length that a tool takes."""
    name = logged.strip() if logged.isprintable() else ascii(logged)[1:-1]
    if len(name) > MAX_NAME:  # The checksum keeps names that begin alike apart.
        ending = f"… #{crc32(name.encode()):08x}"
        name = name[: MAX_NAME - len(ending)] + ending
    return name or None


def _caller(exchange: Exchange) -> tuple[str | None, str | None]:
    return exchange.call.conversation, exchange.call.agent


def _is_refusal(result: Result) -> bool:
    if result.failed or _ERROR_TEXT.match(result.output):
        return True
    first = _FIRST_KEY.search(result.output, 0, _REPLY_START)
    key, value = first.groups() if first else ("", "")
    if key == "error":
        return value not in ("null", "None", "false", "False")
    return key == "status" and value.endswith(("failed", "error"))


class _ToolByKeys:
    """Tells the tool from bare arguments, and keeps a chain together when their spelling varies."""

    def __init__(self) -> None:
        self._previous = _REASON
        self._awaited: set[tuple[str, str]] = set()  # A tool, and the next number in a chain.

    def guess(self, arguments: dict[str, Any]) -> str:
        values = {letters(key): value for key, value in arguments.items()}
        if "thought" not in values and ("step" in values or "stepnumber" in values):
            return _THINKDEEP
        if _COUNTERS.isdisjoint(values):
            return self._previous if _ONLY_REASON.isdisjoint(values) else _REASON
        snake_case = any("_" in key for key in arguments if letters(key) in _COUNTERS)
        likely, other = _SEQUENTIAL, _DEEP
        if snake_case or not _ONLY_DEEP.isdisjoint(values):
            likely, other = other, likely
        number = values.get("thoughtnumber")
        awaiting = (tool for tool in (likely, other) if (tool, str(number)) in self._awaited)
        return next(awaiting, likely) if isinstance(number, int | str) else likely

    def recorded(self, tool: str, thought: Thought) -> None:
        self._previous = _REASON if tool == _THINKDEEP else tool
        self._awaited.discard((tool, str(thought.ref)))
        if not thought.final:
            self._awaited.add((tool, str(thought.ref + 1)))


class _Handles:
    """A log names sessions by the original run's handles. This maps one tool's to the replay's.

    `issued_as` is a handle's key in a reply, and `sent_as` its other keys in a call.
    """

    def __init__(self, issued_as: str, *sent_as: str) -> None:
        self._issued_as = issued_as
        self._sent_as = {letters(key) for key in (issued_as, *sent_as)}
        # A pattern, not a parse: clients wrap a long reply in more JSON, or cut it short.
        self._in_result = re.compile(rf"""\b{issued_as}\\*["']:\s*\\*["']([\w-]+)""")
        self._ours: dict[str, str] = {}
        # Ours whose original is unknown: whether each is unfinished, and the wave that it began in.
        self._unclaimed: dict[str, tuple[bool, int]] = {}
        self._wave = 0  # Sessions begun with no handle sent in between are one wave.
        self._claimed: set[str] = set()
        self._foreign: str | None = None  # The last call's handle, if it is from before the log.
        self.guessed = False  # Whether the last call's handle could have meant another session.

    def translate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments with our handles.

        One that no result explained means a session that has none yet or, failing that, a session
        from before the log began.
        """
        translated, self._foreign, self.guessed = dict(arguments), None, False
        for key, value in arguments.items():
            if letters(key) in self._sent_as and isinstance(value, str) and value.strip():
                original = value.strip().lower()
                self._wave += 1
                if original not in self._ours and self._unclaimed:
                    self.guessed = len(self._unclaimed) > 1
                    self._claim(original, self._likeliest())
                translated[key] = self._ours.get(original)
                if translated[key] is None and letters(key) == letters(self._issued_as):
                    self._foreign = original
        return translated

    def replied(self, reply: tools.Reply, original: Result | None) -> None:
        """Pair the handle in our reply with the one in the original run's."""
        if not (ours := reply.data.get(self._issued_as)):
            return
        if self._foreign:
            self._claim(self._foreign, ours)
        elif ours not in self._claimed:
            self._unclaimed[ours] = (not (reply.thought and reply.thought.final), self._wave)
        if original and (found := self._in_result.search(original.output)):
            self._claim(found[1].lower(), ours)

    def _likeliest(self) -> str:
        """Agents that start together tend to go on in the same order."""
        recent = list(islice(reversed(self._unclaimed), _MOST_CANDIDATES))
        return max(reversed(recent), key=self._unclaimed.__getitem__)

    def _claim(self, original: str, ours: str) -> None:
        self._ours[original] = ours
        self._claimed.add(ours)
        self._unclaimed.pop(ours, None)
