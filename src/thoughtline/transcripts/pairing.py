"""Pair each result with its call, and count a call once however often a log repeats it."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

import attrs

from thoughtline.core.header import looks_random
from thoughtline.evidence import Observation
from thoughtline.transcripts.json_stream import Place
from thoughtline.transcripts.records import ADJACENT, Call, Result

_MOST_WAITING = 20_000  # Results follow their calls closely, or never come.
_MOST_SEARCHED = 500  # Of one turn's calls, for a result that no id of its own places.
_SURELY_A_COPY = 50  # So many calls in a row, with their results, don't recur by chance.

_Key = tuple[str | None, str | None, str | None]  # The agent, and the call's id or else its tool.


@attrs.define(eq=False)
class Exchange:
    """A call and its result. Records, turns and moments are numbered through the whole log."""

    call: Call
    place: Place
    fingerprint: int  # Of the id, the tool and the arguments.
    history: int  # The request or other list of messages that it came in.
    record: int
    turn: int
    called_at: int
    answered_at: int = 0
    result: Result | None = None

    def observation(self) -> Observation | None:
        call, result = self.call, self.result
        if result is None:
            return None
        id = call.id or result.id
        return Observation(call.tool, call.arguments, result.output, result.failed, id)


class Pairing:
    """Takes a log's records in order, and puts each finished exchange in `ready`."""

    def __init__(self, is_a_file: bool) -> None:
        self.ready: list[Exchange] = []
        self._copies = _Copies(self.ready, is_a_file)
        self._record = self._moment = 0
        self._waiting: dict[int, list[Exchange]] = {}  # By fingerprint, oldest first.
        self._answerable: dict[_Key, list[Exchange]] = {}  # Only a key's newest turn.
        self._last_call: dict[str | None, Exchange] = {}  # By agent.
        self._last_turn: dict[str | None, list[Exchange]] = {}  # By agent.

    def add(self, events: Iterable[Call | Result], place: Place, history: int) -> None:
        self._record += 1
        for event in events:
            self._moment += 1
            if isinstance(event, Call):
                self._called(event, place, history)
            elif exchange := self._answered_by(event):
                self._finish(exchange, event)

    def close(self) -> None:
        self._give_up(len(self._waiting))
        self._copies.release()

    def _called(self, call: Call, place: Place, history: int) -> None:
        fingerprint = _fingerprint(call)
        turn, now = self._turn_of(call), self._moment
        exchange = Exchange(call, place, fingerprint, history, self._record, turn, now)
        self._last_call[call.agent] = exchange
        if turn == now:
            self._last_turn[call.agent] = []
        if not call.tool:
            self.ready.append(exchange)  # Nothing answers bare arguments.
            return
        twins = self._waiting.setdefault(fingerprint, [])
        if twins and (call.id or call.result) and self._repeats(twins[0], exchange):
            exchange = twins[0]
        else:
            twins.append(exchange)
        if call.result:
            self._finish(exchange, call.result)
            return
        self._last_turn[call.agent].append(exchange)
        batch = self._answerable.get(key := _key(call))
        if not batch or batch[-1].turn != turn:
            self._answerable[key] = [exchange]
        elif exchange.called_at == now or exchange not in batch:
            batch.append(exchange)
        if len(self._waiting) > _MOST_WAITING:
            self._give_up(_MOST_WAITING // 2)

    def _repeats(self, earlier: Exchange, later: Exchange) -> bool:
        return earlier.record != later.record and earlier.call.agent == later.call.agent

    def _turn_of(self, call: Call) -> int:
        last = self._last_call.get(call.agent)
        if last is None or last.call.turn != call.turn:
            return self._moment
        if call.turn is None:
            same = last.record == self._record
        elif call.turn == ADJACENT:
            # A call that carries its result was run before the model went on.
            unbroken = last.called_at == self._moment - 1 and last.result is None
            same = unbroken and last.record >= self._record - 1
        else:
            same = True
        return last.turn if same else self._moment

    def _answered_by(self, result: Result) -> Exchange | None:
        agent, tool = result.agent, result.tool
        batch = self._answerable.get((agent, result.id, None)) if result.id else None
        batch = batch or self._answerable.get((agent, None, tool))
        if batch:
            if len(batch) == 1:
                return batch[0]
            named = (each for each in islice(batch, _MOST_SEARCHED) if each.call.tool == tool)
            return next(named, batch[0])
        if result.id:
            return None
        # With no id to go by, results come in the order of the last turn's calls.
        calls = self._last_turn.get(agent, [])
        while len(calls) > 1 and calls[0].answered_at:
            del calls[0]
        waiting = (each for each in islice(calls, _MOST_SEARCHED) if not each.answered_at)
        return next((each for each in waiting if tool in (None, each.call.tool)), None)

    def _finish(self, exchange: Exchange, result: Result) -> None:
        twins = self._waiting[exchange.fingerprint]
        twins.remove(exchange)
        if not twins:
            del self._waiting[exchange.fingerprint]
        self._pass_on(exchange, result)

    def _pass_on(self, exchange: Exchange, result: Result | None) -> None:
        batch = self._answerable.get(key := _key(exchange.call))
        if batch and exchange in batch:
            batch.remove(exchange)
            if not batch:
                del self._answerable[key]
        exchange.result, exchange.answered_at = result, self._moment
        self._copies.add(exchange)

    def _give_up(self, count: int) -> None:
        for fingerprint in list(islice(self._waiting, count)):
            for exchange in self._waiting.pop(fingerprint):
                self._pass_on(exchange, None)


def _fingerprint(call: Call) -> int:
    """The same for two copies of a call, whatever the order of their arguments."""
    if not isinstance(call.arguments, dict):
        return hash((call.id, call.tool, repr(call.arguments)))
    pairs = [
        (key, each if type(each) is str else repr(each)) for key, each in call.arguments.items()
    ]
    return hash((call.id, call.tool, frozenset(pairs)))


def _key(call: Call) -> _Key:
    return (call.agent, call.id, None if call.id else call.tool)


class _Copies:
    """Passes on the exchanges that are not copies of earlier ones.

    A random id names one call. So does a counter, until it is seen on another call or result, or
    twice in one list of the main agent's messages: unlike a file, that writes each call once.
    Calls with such a reused id, or none, are copies only if they repeat the log from its start.
    """

    def __init__(self, ready: list[Exchange], is_a_file: bool) -> None:
        self._ready, self._is_a_file = ready, is_a_file
        self._seen = _Hashes()
        self._kept = array("q")  # The identity of each exchange passed on, in order.
        self._varied = False  # Whether those differ. Asking one thing again and again is no copy.
        self._first_history = 0
        self._matched = 0  # How many of them the latest exchanges repeat.
        self._held: list[tuple[int, Exchange]] = []  # Those repeats, until they prove a copy.

    def add(self, exchange: Exchange) -> None:
        id, result, identity = exchange.call.id, exchange.result, exchange.fingerprint
        if result is None:
            if identity not in self._seen:
                self._ready.append(exchange)
            return
        known = self._seen.add(identity)
        if not (id and looks_random(id)):
            identity = hash((identity, result.output))
            known = id is not None and self._known_by_counter(id, identity, exchange)
        if self._matched and self._kept[self._matched] != identity:
            self.release()
        if self._matched or self._starts_again(identity, exchange):
            self._matched += 1
            if not known:
                self._held.append((identity, exchange))
            if self._matched >= min(len(self._kept), _SURELY_A_COPY):
                self._held.clear()
                self._matched %= len(self._kept)
        elif not known:
            self._keep(identity, exchange)

    def release(self) -> None:
        for identity, exchange in self._held:
            self._keep(identity, exchange)
        self._held.clear()
        self._matched = 0

    def _known_by_counter(self, id: str, identity: int, exchange: Exchange) -> bool:
        reused = hash((id, "reused"))
        is_listed = not self._is_a_file and exchange.call.agent is None
        if is_listed and self._seen.add(hash((identity, exchange.history))):
            self._seen.add(reused)
        if self._seen.add(identity):
            return reused not in self._seen
        if self._seen.add(hash(id)):
            self._seen.add(reused)
        return False

    def _starts_again(self, identity: int, exchange: Exchange) -> bool:
        if not self._kept or self._kept[0] != identity:
            return False
        return self._varied or exchange.history != self._first_history

    def _keep(self, identity: int, exchange: Exchange) -> None:
        if not self._kept:
            self._first_history = exchange.history
        elif identity != self._kept[0]:
            self._varied = True
        self._kept.append(identity)
        self._ready.append(exchange)


class _Hashes:
    """A set of hashes at eight bytes each. Python's own takes eight times that."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def __contains__(self, value: int) -> bool:
        return value.to_bytes(8, signed=True) in self._buckets[value & 0x7FFF]

    def add(self, value: int) -> bool:
        """Returns whether it was there already."""
        bucket, packed = self._buckets[value & 0x7FFF], value.to_bytes(8, signed=True)
        if packed in bucket:
            return True
        bucket += packed
        return False
