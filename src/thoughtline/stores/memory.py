"""Sessions kept in this process."""

import builtins
import heapq
import time
from bisect import bisect_left, insort
from itertools import count, islice
from operator import attrgetter
from threading import Lock
from typing import ClassVar

import attrs
from typing_extensions import override

from thoughtline.core import validation as v
from thoughtline.core.errors import StoreError, invalid
from thoughtline.core.header import Header, random_id
from thoughtline.core.listeners import logger
from thoughtline.core.session import Clock, Ids, Session
from thoughtline.stores.records import (
    Change,
    Entry,
    Link,
    Listing,
    Record,
    Scope,
    Summary,
    header_bytes,
    thought_bytes,
)
from thoughtline.stores.store import Store

_NEARLY_FULL = 0.8
_LEAST_SHARE = 10  # Sessions, so that a small store is still of use to one conversation.

_age = attrgetter("header.created", "position")


@attrs.define(eq=False, weakref_slot=False)
class _Kept:
    """All that the store holds for one session."""

    header: Header
    position: int
    updated: float
    finished: bool = False
    size: int = 0
    token: str | None = None
    entries: list[Entry] = attrs.Factory(list)
    keys: list[bytes] = attrs.Factory(list)
    scopes: list[Scope] = attrs.Factory(list)
    opened: Session | None = None  # The one object that programs are given for it.


@attrs.define(weakref_slot=False)
class _Shelf:
    """The sessions of a conversation, or of the whole store, oldest first."""

    sessions: list[_Kept] = attrs.Factory(list)
    size: int = 0
    scopes: dict[Scope, dict[str, Link]] = attrs.Factory(dict)  # Each with its latest last.

    def take_out(self, kept: _Kept) -> None:
        del self.sessions[bisect_left(self.sessions, _age(kept), key=_age)]


class MemoryStore(Store):
    """Keeps sessions in this process. It drops nothing by itself: when full, it refuses more.

    It logs a warning when it is four fifths full. A session that it hands out is always up to
    date, with no need for `refresh`.

    Args:
        max_sessions: The most sessions that it holds.
        max_bytes: About the most memory that they may take.
        share: The fraction of each limit that one conversation may use. It may always have 10
            sessions.
        clock: Gives the time, in seconds since 1970.
        ids: Gives new sessions' ids.

    Raises:
        InputError: A limit is out of range.
    """

    blocks: ClassVar[bool] = False

    def __init__(
        self,
        *,
        max_sessions: int = 100_000,
        max_bytes: int = 2_000_000_000,
        share: float = 0.1,
        clock: Clock = time.time,
        ids: Ids = random_id,
    ) -> None:
        if type(max_bytes) is not int or max_bytes < 1:
            raise invalid("max_bytes", "a whole number from 1", max_bytes)
        if not v.fraction("share", share):
            raise invalid("share", "above 0", share)
        self.clock, self.ids = clock, ids
        self._max_sessions, self._max_bytes = v.counter("max_sessions", max_sessions), max_bytes
        self._sessions_each = max(int(max_sessions * share), _LEAST_SHARE)
        self._bytes_each = int(max_bytes * share)
        self._lock = Lock()
        self._kept: dict[str, _Kept] = {}
        self._keys: dict[bytes, tuple[str, int]] = {}
        self._all = _Shelf()
        self._conversations: dict[str, _Shelf] = {}
        self._ticks = count(1)
        self._has_warned = False

    @override
    def read(self, id: str, after: int) -> Record | None:
        with self._lock:
            kept = self._kept.get(id)
            return Record(kept.header, kept.entries[after:], kept.token) if kept else None

    @override
    def write(self, change: Change) -> bool:
        size = header_bytes(change.header) if change.after is None else 0
        for entry in change.entries:
            size += thought_bytes(entry.thought)
        with self._lock:
            kept = self._kept.get(change.header.id)
            if (len(kept.entries) if kept else None) != change.after:
                return False
            if change.scopes and change.is_outdated(self._recent(change.scopes[0], 1)):
                return False
            if kept and kept.token and change.token:
                return False
            self._require_space(change.header, size, is_new=kept is None)
            kept = self._apply(kept or self._new(change.header), change, size)
            should_warn = self._has_just_become_nearly_full()
        if should_warn:
            logger().warning(
                "The memory store is nearly full: %d of %d sessions, about %d of %d bytes. "
                "Prune it, raise its limits, or use a SqliteStore.",
                *(len(self._kept), self._max_sessions, self._all.size, self._max_bytes),
            )
        if kept.opened:
            kept.opened.refresh()
        return True

    @override
    def recent(self, scope: Scope, limit: int) -> builtins.list[Link]:
        with self._lock:
            return self._recent(scope, limit)

    @override
    def locate(self, key: bytes) -> tuple[str, int] | None:
        return self._keys.get(key)

    @override
    def page(self, listing: Listing) -> builtins.list[Summary]:
        with self._lock:
            shelf: _Shelf | None = self._all
            if listing.conversation is not None:
                shelf = self._conversations.get(listing.conversation)
            sessions, after = shelf.sessions if shelf else [], listing.after
            end = len(sessions)
            if after:
                end = bisect_left(sessions, (after.created, after.position), key=_age)
            older = (sessions[index] for index in reversed(range(end)))
            found = (kept for kept in older if listing.admits(kept.header, kept.position))
            return [_summary(kept) for kept in islice(found, listing.limit)]

    @override
    def remove(self, id: str, count: int | None = None) -> bool:
        with self._lock:
            kept = self._kept.get(id)
            if kept is None or count not in (None, len(kept.entries)):
                return False
            del self._kept[id]
            self._all.take_out(kept)
            self._charge(kept.header, -kept.size)
            for key in kept.keys:
                if key in self._keys and self._keys[key][0] == id:
                    del self._keys[key]
            for scope in kept.scopes:
                scopes = self._conversations[scope.conversation].scopes
                del scopes[scope][id]
                if not scopes[scope]:
                    del scopes[scope]
            for conversation in {scope.conversation for scope in kept.scopes}:
                self._conversations[conversation].take_out(kept)
                if not self._conversations[conversation].sessions:
                    del self._conversations[conversation]
            return True

    @override
    def open(self, id: str) -> Session:
        kept = self._kept.get(id) if isinstance(id, str) else None
        return kept.opened if kept and kept.opened else super().open(id)

    @override
    def _session(self, record: Record) -> Session:
        session = super()._session(record)
        with self._lock:
            if (kept := self._kept.get(session.id)) is None:
                return session
            session = kept.opened = kept.opened or session
            is_behind = session.count < len(kept.entries)
        return session.refresh() if is_behind else session

    def _recent(self, scope: Scope, limit: int) -> builtins.list[Link]:
        shelf = self._conversations.get(scope.conversation)
        if shelf is None:
            return []
        if scope.tool is not None and scope.agent is not None:
            links = shelf.scopes.get(scope)
            return [*islice(reversed(links.values()), limit)] if links else []
        matching = (
            reversed(links.values())
            for (_, tool, agent), links in shelf.scopes.items()
            if scope.tool in (None, tool) and scope.agent in (None, agent)
        )
        return [*islice(heapq.merge(*matching, key=attrgetter("last_turn"), reverse=True), limit)]

    def _new(self, header: Header) -> _Kept:
        kept = self._kept[header.id] = _Kept(header, next(self._ticks), header.created)
        _shelve(self._all, kept)
        return kept

    def _apply(self, kept: _Kept, change: Change, size: int) -> _Kept:
        id = kept.header.id
        if change.entries:
            kept.entries += change.entries
            kept.updated, kept.finished = change.entries[-1].thought.time, change.finished
        kept.token = kept.token or change.token
        for key, number in change.keys.items():
            if self._keys.get(key, ("", 0))[0] != id:
                kept.keys.append(key)
            self._keys[key] = id, number
        for scope in change.scopes:
            if scope not in kept.scopes:
                self._join(kept, scope)
        turn = next(self._ticks)
        for scope in kept.scopes:
            links = self._conversations[scope.conversation].scopes[scope]
            is_raised = scope in change.scopes
            old = links.pop(id, None) if is_raised else links[id]
            links[id] = Link(
                id=id,
                count=len(kept.entries),
                finished=kept.finished,
                updated=kept.updated,
                first_turn=old.first_turn if old else turn,
                last_turn=old.last_turn if old and not is_raised else turn,
            )
        kept.size += size
        self._charge(kept.header, size)
        return kept

    def _join(self, kept: _Kept, scope: Scope) -> None:
        shelf = self._conversations.get(scope.conversation)
        if shelf is None:
            shelf = self._conversations[scope.conversation] = _Shelf()
        if all(other.conversation != scope.conversation for other in kept.scopes):
            _shelve(shelf, kept)
        shelf.scopes.setdefault(scope, {})
        kept.scopes.append(scope)

    def _charge(self, header: Header, size: int) -> None:
        """A session's bytes count against the conversation that it began in."""
        self._all.size += size
        if header.conversation is not None:
            self._conversations[header.conversation].size += size

    def _require_space(self, header: Header, size: int, is_new: bool) -> None:
        if is_new and len(self._kept) >= self._max_sessions:
            raise _full("The memory store is full", self._max_sessions, "sessions")
        if self._all.size + size > self._max_bytes:
            raise _full("The memory store is full", self._max_bytes, "bytes")
        if header.conversation is None:
            return
        shelf = self._conversations.get(header.conversation)
        used_up = "A conversation has used up its share of the memory store"
        if is_new and shelf and len(shelf.sessions) >= self._sessions_each:
            raise _full(used_up, self._sessions_each, "sessions")
        if (shelf.size if shelf else 0) + size > self._bytes_each:
            raise _full(used_up, self._bytes_each, "bytes")

    def _has_just_become_nearly_full(self) -> bool:
        had_warned = self._has_warned
        self._has_warned = (
            len(self._kept) >= self._max_sessions * _NEARLY_FULL
            or self._all.size >= self._max_bytes * _NEARLY_FULL
        )
        return self._has_warned and not had_warned


def _shelve(shelf: _Shelf, kept: _Kept) -> None:
    if shelf.sessions and _age(kept) < _age(shelf.sessions[-1]):
        insort(shelf.sessions, kept, key=_age)
    else:
        shelf.sessions.append(kept)


def _summary(kept: _Kept) -> Summary:
    return Summary.of(
        kept.header,
        kept.entries[0].thought if kept.entries else None,
        updated=kept.updated,
        count=len(kept.entries),
        finished=kept.finished,
        position=kept.position,
    )


def _full(problem: str, limit: int, unit: str) -> StoreError:
    remedy = f"Prune it, raise max_{unit}, or use a SqliteStore."
    return StoreError("store_full", f"{problem} ({limit:,} {unit}).", remedy)
