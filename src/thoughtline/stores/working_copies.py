"""The private copies of sessions that tools work on, cached so that a call need not reload one."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from threading import Lock

import attrs

from thoughtline.core.errors import FormatError, ReasoningError
from thoughtline.core.header import Header
from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.stores.records import Content, Entry, Link, Record, Scope, thought_bytes

CACHED_SESSIONS = 256
CACHED_BYTES = 64_000_000
_COURTESY_WAIT = 0.1


@attrs.define(weakref_slot=False)
class Surroundings:
    """What has been found out about a scope since a session last became its latest."""

    scope: Scope
    last_turn: int
    has_no_others: bool = False
    start: list[Link] | None = None


@attrs.define(weakref_slot=False)
class Copy:
    """A copy of a session, whose first `count` thoughts are known to be stored."""

    session: Session
    is_stored: bool = True
    count: int = 0
    size: int = 0
    token: str | None = None
    position: int | None = None
    content: Content | None = None  # Of its last call, which made thought `number`.
    number: int = 0
    agents: set[str | None] = attrs.Factory(set)  # Those whose calls wrote to it.
    surroundings: Surroundings | None = None

    def take_in(self, entries: Sequence[Entry]) -> None:
        """Add thoughts that were read from the store."""
        catch_up(self.session, [entry.thought for entry in entries])
        for entry in entries:
            self.note_stored(entry)

    def note_stored(self, entry: Entry) -> None:
        thought, said = entry.thought, entry.said
        self.count = thought.number
        self.size += thought_bytes(thought)
        if said is not None:
            if self.content is not None:
                self.content.forget()
            self.content = said if isinstance(said, Content) else Content(None, said)
            self.number = thought.number
            self.agents.add(thought.agent)


class WorkingCopies:
    """A turn takes copies out and puts them back, so no two turns share one."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._copies: OrderedDict[str, Copy] = OrderedDict()
        self._size = 0
        self._busy: dict[Scope, Lock] = {}

    def take(self, id: str) -> Copy | None:
        with self._lock:
            copy = self._copies.pop(id, None)
            if copy:
                self._size -= copy.size
            return copy

    def put(self, id: str, copy: Copy) -> None:
        with self._lock:
            if self._copies.setdefault(id, copy) is copy:
                self._size += copy.size
            while len(self._copies) > (1 if self._size > CACHED_BYTES else CACHED_SESSIONS):
                self._size -= self._copies.popitem(last=False)[1].size

    def clear(self) -> None:
        with self._lock:
            self._copies.clear()
            self._size = 0

    def wait_briefly_for(self, scope: Scope) -> Lock:
        """Let a turn in the same scope finish first, if it is quick.

        That only saves a reload and a retry. Nothing depends on it, so a slow check of a user's
        holds up nobody.
        """
        ticket = Lock()
        ticket.acquire()
        while (other := self._busy.setdefault(scope, ticket)) is not ticket:
            if not other.acquire(timeout=_COURTESY_WAIT):
                break
            other.release()
        return ticket

    def let_others_in(self, scope: Scope, ticket: Lock) -> None:
        if self._busy.get(scope) is ticket:
            del self._busy[scope]
        ticket.release()


def picks_up_from(record: Record, header: Header, last: Thought | None) -> bool:
    """Whether a record, read from thought `last` on, is of the session that we know.

    After a backup is restored, the same id and number may hold something else.
    """
    if record.header is not header and record.header != header:
        return False
    if last is None:
        return True
    stored = record.entries[0].thought if record.entries else None
    return stored is last or stored == last


def catch_up(session: Session, thoughts: Iterable[Thought]) -> None:
    try:
        session.catch_up(thoughts)
    except ReasoningError as error:
        cause = f"Thought {session.count + 1} breaks a rule: {error.problem}"
        raise damaged_session(session.id, cause) from error


def damaged_session(id: str, cause: str) -> FormatError:
    problem = f"Stored session {id!r} is damaged. {cause}"
    return FormatError("damaged", problem, "Restore it from a good copy, or delete it.")
