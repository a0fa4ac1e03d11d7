"""From a list of messages or a file, through each format's reader, to calls with their results."""

import io
import os
import warnings
from bisect import insort
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from thoughtline.core.errors import FormatError, InputError, invalid
from thoughtline.core.limits import MAX_DEPTH
from thoughtline.evidence import Observation
from thoughtline.evidence.results import our_tool
from thoughtline.transcripts import agent_logs, messages
from thoughtline.transcripts.json_stream import Cause, Place, Problem, read_records
from thoughtline.transcripts.pairing import Exchange, Pairing
from thoughtline.transcripts.records import Call, Reader, Record, Result, fields

_KNOWN_FORMATS = (
    "Anthropic Messages, OpenAI Chat Completions and Responses, Gemini, LangChain and LangGraph, "
    "pydantic-ai, the OpenAI Agents SDK, Claude Code, Codex, Gemini CLI, Cline, trae-agent, ATIF "
    "and bare calls, as JSON or JSON Lines"
)
_MOST_PROBLEMS = 10  # A log keeps so many, and counts the rest.
_HOPELESS = 10_000  # So many bad lines before any good one.
#: Where requests, responses and frameworks' states keep their messages, in the order of time.
_ENVELOPE_KEYS = (
    *("request", "values", "channel_values", "history", "messages", "contents", "input"),
    *("new_items", "response", "choices", "candidates", "output", "message", "content"),
    "tool_calls",
)
#: Logs gain new kinds of line all the time. One that has any of these keys is no mistake.
_LINE_KEYS = {*_ENVELOPE_KEYS, "role", "type", "name", "function"}


def observations(
    source: Iterable[Any] | str | bytes | os.PathLike[str], *, readers: Iterable[Reader] = ()
) -> Iterator[Observation]:
    """Yield each tool call that has a result, oldest first, but for calls to our own tools.

    Nothing is read until it is iterated, and each loop over it reads `source` afresh.

    Args:
        source: A list of messages, as an SDK's objects or as dicts; their JSON; or a log's path.
        readers: Readers for other formats, which are asked before the built-in ones.

    Raises:
        FormatError: A file is in no known format. Damaged lines in a known one are passed over,
            with one `UserWarning`.
        InputError: `source` is neither messages nor a path.
        OSError: The file can't be read.
    """
    return _Observations(source, tuple(readers))


class _Observations:
    """Unlike a generator, it can be passed to a second call, where a true quote must be found."""

    def __init__(self, source: object, readers: tuple[Reader, ...]) -> None:
        self._source, self._readers = source, readers
        self._begun: Iterator[Observation] | None = None

    def __iter__(self) -> Iterator[Observation]:
        return self._begun or _observe(self._source, self._readers)

    def __next__(self) -> Observation:
        self._begun = iter(self)
        return next(self._begun)


def _observe(source: object, readers: Iterable[Reader]) -> Iterator[Observation]:
    log = Log(readers)
    for exchange in _exchanges(log, source):
        if not our_tool(exchange.call.tool) and (found := exchange.observation()):
            yield found
    if log.first_damage:
        message = f"Some of {log.name} was passed over. The first was {log.first_damage}"
        warnings.warn(message, stacklevel=2)


def _exchanges(log: "Log", source: object) -> Iterator[Exchange]:
    if isinstance(source, str) and source.lstrip().startswith(("[", "{")):
        # Not Path.exists, which raises for a text too long to be a name.
        is_path = os.path.exists(source)  # noqa: PTH110
        source = source if is_path else source.encode(errors="surrogatepass")
    if isinstance(source, bytes):
        yield from log.read_file(io.BytesIO(source), "the JSON")
    elif isinstance(source, (str, os.PathLike)):
        with Path(os.path.expanduser(source)).open("rb") as stream:
            yield from log.read_file(stream, str(source))
    elif not fields(source).keys().isdisjoint(_ENVELOPE_KEYS) or isinstance(source, Mapping):
        yield from log.read_messages([source])
    elif isinstance(source, Iterable) and not isinstance(source, io.IOBase):
        yield from log.read_messages(source)
    else:
        raise invalid("source", "a list of messages or a path", source)


def _built_in_readers() -> list[Reader]:
    """A format that wraps or extends another comes before it."""
    return [
        agent_logs.ClaudeCode().read,
        agent_logs.Codex().read,
        agent_logs.GeminiCli().read,
        messages.openai_agents,
        messages.langchain,
        messages.pydantic_ai,
        messages.openai_chat,
        messages.gemini,
        agent_logs.Cline().read,
        agent_logs.claude_code_hook,
        messages.openai_responses,
        messages.anthropic,
        agent_logs.trae_agent,
        agent_logs.atif,
        messages.plain_calls,
    ]


class Log:
    """One reading of a log. Exchanges come as they are answered, and unanswered ones last."""

    def __init__(self, readers: Iterable[Reader] = ()) -> None:
        self.name = "the messages"
        self.problems: list[Problem] = []
        self.problem_count = 0
        self.first_damage: Problem | None = None
        self._records = 0
        self._recognised = 0
        self._has_markup = False
        self._readers = [*map(_checked, readers), *_built_in_readers()]
        self._pairing = Pairing(is_a_file=False)
        self._history = 0

    def read_messages(self, history: Iterable[Any]) -> Iterator[Exchange]:
        return self._read(((number, 0), each) for number, each in enumerate(history, 1))

    def read_file(self, stream: BinaryIO, name: str) -> Iterator[Exchange]:
        """Raises `FormatError`, at the end, if the file was in no known format."""
        self.name, self._pairing = name, Pairing(is_a_file=True)
        yield from self._read(read_records(stream), strict=True)
        # A Markdown export quotes some JSON, but is mostly not.
        prose = self._has_markup and self.problem_count > max(self._recognised, 2)
        if prose or (not self._recognised and (self._records or self.problem_count)):
            if self.problems and self.problems[0] is self.first_damage and not prose:
                raise FormatError("not_json", f"{name}, {self.first_damage}")
            problem = f"{name}: this format is not known."
            raise FormatError("unknown_format", problem, f"The known ones are {_KNOWN_FORMATS}.")

    def _read(
        self, records: Iterable[tuple[Place, object]], strict: bool = False
    ) -> Iterator[Exchange]:
        ready = self._pairing.ready
        for place, value in records:
            if isinstance(value, Problem):
                self.report(value)
            else:
                self._records += 1
                try:
                    if self._take(value, place, MAX_DEPTH):
                        self._recognised += 1
                    elif strict:
                        self._not_taken(fields(value), place)
                except RecursionError:
                    self.report(Problem(place, f"It nests deeper than {MAX_DEPTH} levels."))
            if ready:
                yield from ready
                ready.clear()
            elif strict and not self._recognised and self.problem_count > _HOPELESS:
                break
        self._pairing.close()
        yield from ready

    def _take(self, value: object, place: Place, depth: int) -> bool:
        """Pass on a record's calls and results. Returns whether any reader knew it."""
        if not depth:
            raise RecursionError
        if not (record := fields(value)):
            if not isinstance(value, (list, tuple)):
                return False
            self._history += 1
            return sum(self._take(each, place, depth - 1) for each in value) > 0
        for reader in self._readers:
            if (events := reader(record)) is not None:
                self._pairing.add(events, place, self._history)
                return True
        if depth == MAX_DEPTH and (events := messages.bare_arguments(record)):
            self._pairing.add(events, place, self._history)
            return True
        inside = [record[key] for key in _ENVELOPE_KEYS if key in record]
        return sum(self._take(each, place, depth - 1) for each in inside) > 0

    def _not_taken(self, record: Record, place: Place) -> None:
        if record.get("format") == "thoughtline":
            problem = "This is a saved session, not a list of calls."
            raise InputError("not_calls", problem, "Use 'thoughtline show'.")
        if _LINE_KEYS.isdisjoint(record):
            message = "It is no call or message. A call needs 'thought' or 'step'."
            self.report(Problem(place, message, Cause.FOREIGN))

    def report(self, problem: Problem) -> None:
        """Count a problem, and keep it if it is among the first few."""
        self.problem_count += 1
        self._has_markup |= problem.cause is Cause.MARKUP
        if problem.cause is Cause.DAMAGED and not self.first_damage:
            self.first_damage = problem
        insort(self.problems, problem, key=lambda each: each.place)
        del self.problems[_MOST_PROBLEMS:]


def _checked(reader: Reader) -> Reader:
    """A user's reader, whose mistakes are named here and not deep in the pairing."""
    if not callable(reader):
        raise invalid("Each reader", "a function", reader)

    def read(record: Record) -> list[Call | Result] | None:
        if (found := reader(record)) is None:
            return None
        events = list(found) if isinstance(found, Iterable) else [found]
        for event in events:
            result = event.result if isinstance(event, Call) else event
            if isinstance(event, Call) and not isinstance(event.tool, str):
                raise invalid("Call.tool", "text", event.tool)
            if result is not None and not isinstance(result, Result):
                raise invalid("What a reader returns", "Calls and Results, or None", result)
            if result is not None and not isinstance(result.output, str):
                raise invalid("Result.output", "text", result.output)
            if not isinstance(event.id, (str, type(None))):
                raise invalid("A call's id", "text or None", event.id)
        return events

    return read
