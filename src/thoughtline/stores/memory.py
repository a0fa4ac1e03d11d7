"""Sessions kept in this process."""

import heapq
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import count, islice
from threading import RLock
from typing import Any

from thoughtline.core import validation as v
from thoughtline.core.errors import StoreError
from thoughtline.core.header import random_id
from thoughtline.core.journal import Detached
from thoughtline.core.session import Clock, Ids, Session
from thoughtline.core.values import Thought, clip
from thoughtline.stores.protocol import (
    TITLE_WIDTH,
    WINDOW,
    Content,
    Store,
    Summary,
    T,
    Turn,
    check_listing,
    cutoff,
    handle_of,
    new_token,
    session_exists,
    unknown_session,
)


class MemoryStore(Store):
    """Drops nothing by itself: at `max_sessions` it refuses new ones."""

    def __init__(
        self, *, max_sessions: int = 100_000, clock: Clock = time.time, ids: Ids = random_id
    ) -> None:
        self.clock, self.ids = clock, ids
        self._max_sessions = v.counter("max_sessions", max_sessions)
        # The sessions share it, so that a tool's turn excludes direct writes to any of them.
        self._lock = RLock()
        self._entries: dict[str, _Entry] = {}
        self._tokens: dict[str, _Entry] = {}
        self._conversations: dict[str, dict[str | None, _Lane]] = {}
        self._ticks = count(1)

    def add(self, session: Session) -> Session:
        """Import a copy of a session, whole, and return the stored one."""
        header = session.header
        stored = Session.restore(header, session.thoughts, clock=self.clock)
        with self._lock:
            if header.conversation is None:
                self._enter(stored)
            else:
                self._lane(header.conversation, header.tool).attach(stored)
        return stored

    def open(self, id: str) -> Session:
        """The stored session itself, so it is always up to date."""
        return self._entry(id).session

    def list(
        self,
        *,
        conversation: str | None = None,
        tool: str | None = None,
        prefix: str = "",
        limit: int = 50,
        after: Summary | None = None,
    ) -> list[Summary]:
        """A page of sessions, newest first."""
        check_listing(conversation, tool, prefix, limit, after)
        with self._lock:
            entries: Iterable[_Entry] = self._entries.values()
            if conversation is not None:
                lanes = self._conversations.get(conversation, {}).values()
                entries = (entry for lane in lanes for entry in lane.entries.values())
            matches = (
                entry
                for entry in entries
                if tool in (None, entry.session.header.tool)
                and entry.session.id.startswith(prefix)
                and (after is None or entry.age() < (after.created, after.position))
            )
            return [entry.summary() for entry in heapq.nlargest(limit, matches, key=_Entry.age)]

    def delete(self, id: str) -> None:
        """Remove a session for good."""
        with self._lock:
            entry = self._entry(id)
            del self._entries[id]
            self._tokens.pop(entry.token, None)
            for lane in entry.lanes:
                lane.forget(entry)
            gone = unknown_session(id)
            entry.session._journal = Detached(gone.code, gone.problem, gone.remedy)

    def prune(self, older_than: timedelta) -> int:
        """Delete the sessions last written to longer ago than this, and say how many."""
        before = cutoff(self.clock, older_than)
        with self._lock:
            old = [id for id, entry in self._entries.items() if entry.updated() < before]
            for id in old:
                self.delete(id)
        return len(old)

    def transact(
        self, conversation: str, tool: str | None, work: Callable[[Turn, Any], T], job: Any, /
    ) -> T:
        """Run `work(turn, job)` as one atomic step."""
        with self._lock:
            lanes = self._conversations.get(conversation)
            if tool is None and lanes:
                return work(_AllTools(self, conversation, None), job)
            return work((lanes and lanes.get(tool)) or _Lane(self, conversation, tool), job)

    async def in_order(self, conversation: str, work: Callable[[], T]) -> T:
        """Run `work` at once: nothing here waits for I/O."""
        return work()

    def _lane(self, conversation: str, tool: str | None) -> "_Lane":
        lane = self._conversations.get(conversation, {}).get(tool)
        return lane or _Lane(self, conversation, tool)

    def _entry(self, id: str) -> "_Entry":
        if not isinstance(id, str) or (entry := self._entries.get(id)) is None:
            raise unknown_session(id)
        return entry

    def _enter(self, session: Session) -> "_Entry":
        id = session._state.header.id
        if id in self._entries:
            raise session_exists(id)
        if len(self._entries) >= self._max_sessions:
            raise StoreError(
                "store_full",
                f"The memory store is full ({self._max_sessions:,} sessions).",
                "Prune it, raise max_sessions, or use a SqliteStore.",
            )
        session._lock, session._keep = self._lock, self.add
        entry = self._entries[id] = _Entry(session, next(self._ticks))
        return entry


class _Entry:
    """A session, and what tools need to know about it."""

    __slots__ = ("call_keys", "content", "lanes", "number", "position", "session", "token")

    def __init__(self, session: Session, position: int) -> None:
        self.session = session
        self.position = position
        self.token = ""
        self.content: Content | None = None  # Of its last call, which made thought `number`.
        self.number = 0
        self.lanes: tuple[_Lane, ...] = ()
        self.call_keys: list[tuple[str, str]] = []

    def age(self) -> tuple[float, int]:
        return self.session.header.created, self.position

    def updated(self) -> float:
        session = self.session
        return session.thought(session.count).time if session.count else session.header.created

    def summary(self) -> Summary:
        session, header = self.session, self.session.header
        return Summary(
            header.id,
            clip(session.title, TITLE_WIDTH),
            header.created,
            self.updated(),
            session.count,
            session.finished,
            header.conversation,
            header.tool,
            self.position,
        )


class _Lane:
    """One tool's sessions in one conversation. The store knows it only while it has some."""

    def __init__(self, store: MemoryStore, conversation: str, tool: str | None) -> None:
        self.store, self.conversation, self.tool = store, conversation, tool
        self.entries: dict[str, _Entry] = {}  # In the order last written to.
        self.top: _Entry | None = None
        self.written = 0
        self.ever_prepared = False
        self.calls: dict[tuple[str, str], list[tuple[Content, _Entry, int]]] = {}

    def latest(self) -> Session | None:
        return self.top.session if self.top else None

    def unfinished(self) -> list[Session]:
        recent = islice(reversed(self.entries.values()), WINDOW)
        return [entry.session for entry in recent if not entry.session._state.finished]

    def prepared(self) -> Session | None:
        if not self.ever_prepared:
            return None
        return next((session for session in self.unfinished() if not session.count), None)

    def find(self, handle: str) -> Session | None:
        found = (e.session for id, e in reversed(self.entries.items()) if handle_of(id) == handle)
        return next(found, None)

    def resume(self, token: str) -> Session | None:
        entry = self.store._tokens.get(token)
        return entry.session if entry else None

    def token(self, session: Session) -> str:
        entry = self.store._entries[session.id]
        if not entry.token:
            entry.token = new_token()
            self.store._tokens[entry.token] = entry
        return entry.token

    def answered(self, call_id: str, text: str, content: Content) -> tuple[Session, int] | None:
        for earlier, entry, number in self.calls.get((call_id, text), ()):
            if earlier == content:
                return entry.session, number
        return None

    def last_call(self, session: Session, content: Content) -> int | None:
        entry = self.store._entries[session._state.header.id]
        return entry.number if entry.content == content else None

    def attach(self, session: Session) -> None:
        self._raise_to_top(session)
        self.ever_prepared |= not session.count
        self.written = next(self.store._ticks)

    def record(
        self, session: Session, thought: Thought, content: Content, call_id: str | None
    ) -> None:
        entry = self.top
        if entry is None or entry.session is not session:
            entry = self._raise_to_top(session)
        self.written = next(self.store._ticks)
        entry.content, entry.number = content, thought.number
        if call_id is not None:
            key = (call_id, thought.text)
            self.calls.setdefault(key, []).append((content, entry, thought.number))
            entry.call_keys.append(key)

    def forget(self, entry: _Entry) -> None:
        del self.entries[entry.session.id]
        self.top = next(reversed(self.entries.values()), None)
        for key in entry.call_keys:
            if others := [call for call in self.calls.pop(key, ()) if call[1] is not entry]:
                self.calls[key] = others
        if not self.entries:
            lanes = self.store._conversations[self.conversation]
            del lanes[self.tool]
            if not lanes:
                del self.store._conversations[self.conversation]

    def _raise_to_top(self, session: Session) -> _Entry:
        store, id = self.store, session._state.header.id
        entry = store._entries.get(id)
        if entry is None or entry.session is not session:
            entry = store._enter(session)
        if not self.entries:
            store._conversations.setdefault(self.conversation, {})[self.tool] = self
        if self.entries.pop(id, None) is None:
            entry.lanes += (self,)
        self.top = self.entries[id] = entry
        return entry


class _AllTools(_Lane):
    """A conversation's sessions, whichever tool made them."""

    def latest(self) -> Session | None:
        return max(self._lanes(), key=lambda lane: lane.written).latest()

    def find(self, handle: str) -> Session | None:
        return next(filter(None, (lane.find(handle) for lane in self._lanes())), None)

    def _lanes(self) -> Iterable[_Lane]:
        return self.store._conversations[self.conversation].values()
