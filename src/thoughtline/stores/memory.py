"""Sessions kept in this process."""

import builtins
import heapq
import time
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, islice, takewhile
from operator import attrgetter, methodcaller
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
from thoughtline.stores.turn import Turn

_NEARLY_FULL = 0.8
_FEW_MATCHES = 500
_LEAST_SHARE = 10  # Sessions, so that a small store is still of use to one conversation.

_USED_UP = "A conversation has used up its share of the memory store"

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
    shelves: "list[_Shelf]" = attrs.Factory(list)  # Its conversations', its own first.
    opened: Session | None = None  # The one object that programs are given for it.

    def link(self, first_turn: int, last_turn: int) -> Link:
        count = len(self.entries)
        return Link(self.header.id, count, self.finished, self.updated, first_turn, last_turn)


@attrs.define(weakref_slot=False)
class _Shelf:
    """The sessions of a conversation, of a tool or of the whole store, oldest first."""

    sessions: list[_Kept] = attrs.Factory(list)
    size: int = 0
    # Each scope has its latest link last. A link's facts are brought up to date as it is read.
    scopes: dict[Scope, dict[str, Link]] = attrs.Factory(dict)
    last_turn: int = 0
    changes: int = 0
    # The last turn, which serves again if there have been only that many changes.
    parked: tuple[int, Turn] | None = None

    def add(self, kept: _Kept) -> None:
        if self.sessions and _age(kept) < _age(self.sessions[-1]):
            insort(self.sessions, kept, key=_age)
        else:
            self.sessions.append(kept)

    def take_out(self, kept: _Kept) -> None:
        del self.sessions[bisect_left(self.sessions, _age(kept), key=_age)]
        self.changes += 1
        self.parked = None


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
        self._tools: defaultdict[str | None, _Shelf] = defaultdict(_Shelf)
        self._sorted_ids: builtins.list[str] | None = None  # Kept once a prefix has been sought.
        # A new conversation counts its changes from here, past those of any that was erased.
        self._first_change = 0
        self._ticks = count(1)
        self._has_warned = False

    @override
    def read(self, id: str, after: int) -> Record | None:
        with self._lock:
            kept = self._kept.get(id)
            return Record(kept.header, kept.entries[after:], kept.token) if kept else None

    @override
    def write(self, change: Change) -> bool:
        header, scopes = change.header, change.scopes
        size = header_bytes(header) if change.after is None else 0
        for entry in change.entries:
            size += thought_bytes(entry.thought)
        with self._lock:
            kept = self._kept.get(header.id)
            if (len(kept.entries) if kept else None) != change.after:
                return False
            if kept and kept.header is not header and kept.header != header:
                return False
            top = self._top(scopes[0]) if scopes else []
            if change.is_outdated(top) or (change.token and kept and kept.token):
                return False
            self._require_space(header, size, kept)
            kept = kept or self._new(header)
            self._append(kept, change, size)
            # Another tool or agent may have written since, and `recall` goes by the last of all.
            is_latest = (
                top
                and top[0].id == header.id
                and top[0].last_turn == self._conversations[scopes[0].conversation].last_turn
            )
            for scope in scopes[1:] if is_latest else scopes:
                self._make_latest(kept, scope)
            for shelf in kept.shelves:
                shelf.changes += 1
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
            sessions, after = self._candidates(listing), listing.after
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
            self._tools[kept.header.tool].take_out(kept)
            if self._sorted_ids is not None:
                del self._sorted_ids[bisect_left(self._sorted_ids, id)]
            self._charge(kept, -kept.size)
            for key in kept.keys:
                if key in self._keys and self._keys[key][0] == id:
                    del self._keys[key]
            for scope in kept.scopes:
                scopes = self._conversations[scope.conversation].scopes
                del scopes[scope][id]
                if not scopes[scope]:
                    del scopes[scope]
            for shelf in kept.shelves:
                shelf.take_out(kept)
            for conversation in {kept.header.conversation, *(s.conversation for s in kept.scopes)}:
                if conversation is not None and not self._conversations[conversation].sessions:
                    gone = self._conversations.pop(conversation)
                    self._first_change = max(self._first_change, gone.changes) + 1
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

    @override
    def _begin_turn(self, scope: Scope) -> Turn:
        """Most calls follow on from the one before, and then nothing needs reading again."""
        with self._lock:
            shelf = self._conversations.get(scope.conversation)
            changes, parked = (shelf.changes, shelf.parked) if shelf else (self._first_change, None)
            if shelf:
                shelf.parked = None
        if parked and parked[0] == changes and parked[1].scope == scope:
            turn = parked[1]
        else:
            if parked:
                parked[1].release()
            turn = super()._begin_turn(scope)
        turn.changes_seen = changes
        return turn

    @override
    def _end_turn(self, turn: Turn, committed: bool) -> None:
        shelf = self._conversations.get(turn.scope.conversation)
        if committed and shelf and turn.go_again():
            with self._lock:
                if shelf.changes == turn.changes_seen + 1:  # Its own write, and no other.
                    shelf.parked = shelf.changes, turn
                    return
        turn.release()

    def _candidates(self, listing: Listing) -> builtins.list[_Kept]:
        """The fewest sessions, oldest first, that hold all those which a listing asks for."""
        if listing.conversation is not None:
            return self._conversations.get(listing.conversation, _Shelf()).sessions
        if listing.prefix:
            ids = self._sorted_ids = self._sorted_ids or sorted(self._kept)
            start = bisect_left(ids, listing.prefix)
            is_match = methodcaller("startswith", listing.prefix)
            matches = [*takewhile(is_match, ids[start : start + _FEW_MATCHES])]
            if len(matches) < _FEW_MATCHES:  # Many are met sooner by going back in time.
                return sorted((self._kept[id] for id in matches), key=_age)
        if listing.tool is not None:
            return self._tools.get(listing.tool, _Shelf()).sessions
        return self._all.sessions

    def _top(self, scope: Scope) -> builtins.list[Link]:
        shelf = self._conversations.get(scope.conversation)
        links = shelf.scopes.get(scope) if shelf else None
        return [self._current(next(reversed(links.values())))] if links else []

    def _recent(self, scope: Scope, limit: int) -> builtins.list[Link]:
        shelf = self._conversations.get(scope.conversation)
        if shelf is None:
            return []
        links: Iterable[Link]
        if scope.tool is not None and scope.agent is not None:
            links = reversed(shelf.scopes.get(scope, {}).values())
        else:
            matching = (
                reversed(links.values())
                for (_, tool, agent), links in shelf.scopes.items()
                if scope.tool in (None, tool) and scope.agent in (None, agent)
            )
            links = heapq.merge(*matching, key=attrgetter("last_turn"), reverse=True)
        return [*map(self._current, islice(links, limit))]

    def _current(self, link: Link) -> Link:
        kept = self._kept[link.id]
        if link.count == len(kept.entries):
            return link
        return kept.link(link.first_turn, link.last_turn)

    def _new(self, header: Header) -> _Kept:
        kept = self._kept[header.id] = _Kept(header, next(self._ticks), header.created)
        self._all.add(kept)
        self._tools[header.tool].add(kept)
        if self._sorted_ids is not None:
            insort(self._sorted_ids, header.id)
        if header.conversation is not None:
            self._shelve(kept, header.conversation)
        return kept

    def _shelve(self, kept: _Kept, conversation: str) -> _Shelf:
        shelf = self._conversations.get(conversation)
        if shelf is None:
            shelf = self._conversations[conversation] = _Shelf(changes=self._first_change)
        if not any(shelf is other for other in kept.shelves):
            shelf.add(kept)
            kept.shelves.append(shelf)
        return shelf

    def _append(self, kept: _Kept, change: Change, size: int) -> None:
        if change.entries:
            kept.entries += change.entries
            kept.updated, kept.finished = change.entries[-1].thought.time, change.finished
        if change.token:
            kept.token = change.token
        for key, number in change.keys.items():
            if self._keys.get(key, ("", 0))[0] != kept.header.id:
                kept.keys.append(key)
            self._keys[key] = kept.header.id, number
        self._charge(kept, size)
        if change.finished:  # So that the links of past sessions are not made anew on each read.
            for scope in kept.scopes:
                links = self._conversations[scope.conversation].scopes[scope]
                links[kept.header.id] = self._current(links[kept.header.id])

    def _make_latest(self, kept: _Kept, scope: Scope) -> None:
        shelf = self._shelve(kept, scope.conversation)
        links = shelf.scopes.setdefault(scope, {})
        old, turn = links.pop(kept.header.id, None), next(self._ticks)
        shelf.last_turn = turn
        if old is None:
            kept.scopes.append(scope)
        links[kept.header.id] = kept.link(old.first_turn if old else turn, turn)

    def _charge(self, kept: _Kept, size: int) -> None:
        """A session's bytes count against the conversation that it began in."""
        kept.size += size
        self._all.size += size
        if kept.header.conversation is not None:
            kept.shelves[0].size += size

    def _require_space(self, header: Header, size: int, kept: _Kept | None) -> None:
        if kept is None and len(self._kept) >= self._max_sessions:
            raise _full("The memory store is full", self._max_sessions, "sessions")
        if self._all.size + size > self._max_bytes:
            raise _full("The memory store is full", self._max_bytes, "bytes")
        if header.conversation is None:
            return
        shelf = self._conversations.get(header.conversation)
        if kept is None and shelf and len(shelf.sessions) >= self._sessions_each:
            raise _full(_USED_UP, self._sessions_each, "sessions")
        if (shelf.size if shelf else 0) + size > self._bytes_each:
            raise _full(_USED_UP, self._bytes_each, "bytes")

    def _has_just_become_nearly_full(self) -> bool:
        had_warned = self._has_warned
        self._has_warned = (
            len(self._kept) >= self._max_sessions * _NEARLY_FULL
            or self._all.size >= self._max_bytes * _NEARLY_FULL
        )
        return self._has_warned and not had_warned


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
