"""Everything that the SQLite and PostgreSQL stores share."""

import os
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from datetime import timedelta
from threading import RLock
from typing import Any, ClassVar

from thoughtline.core.errors import StoreError, invalid
from thoughtline.core.journal import Compose
from thoughtline.core.session import Clock, Ids, Session
from thoughtline.core.values import Thought
from thoughtline.stores import tables
from thoughtline.stores.protocol import (
    Store,
    Summary,
    T,
    Turn,
    check_listing,
    cutoff,
    unknown_session,
)
from thoughtline.stores.sql_turn import Cache, SqlTurn
from thoughtline.stores.tables import Query, digest, last_thought

_UPDATED = f"coalesce({last_thought('written_at', 's.position')}, s.created)"
_WHOLE_STORE = digest("store")
_STRIPES = 64
_STRIPE_WAIT = 0.1


class Retry(Exception):
    """The transaction failed with nothing written, and may well succeed now."""

    def __init__(self, error: StoreError) -> None:
        self.error = error


class SqlStore(Store):
    """A subclass supplies connections, transactions and a few words of dialect."""

    _dialect: ClassVar[dict[str, str]]

    def __init__(self, timeout: float, clock: Clock, ids: Ids) -> None:
        if (
            isinstance(timeout, bool)
            or not isinstance(timeout, int | float)
            or not 0 < timeout < 1e6
        ):
            raise invalid("timeout", "a positive number of seconds", timeout)
        self.clock, self.ids = clock, ids
        self._timeout = timeout
        self._closed = False
        self._enter_process()

    @abstractmethod
    def _transaction(self, lock: bytes | None) -> AbstractContextManager[Query]:
        """Commit on exit, excluding other holders of `lock`; with None, only read.

        A database error becomes a `StoreError` or a `Retry`.
        """

    @abstractmethod
    def _has_schema(self, query: Query) -> bool: ...

    def _enter_process(self) -> None:
        """Set up what must not be shared with the parent after a fork."""
        self._pid = os.getpid()
        self._cache = Cache()
        self._stripes = [RLock() for _ in range(_STRIPES)]
        vars(self).pop("_queues", None)

    def _run(self, lock: bytes | None, work: Callable[[Query], T]) -> T:
        if self._closed:
            raise StoreError("store_closed", "The store is closed.", "Open it again.")
        if self._pid != os.getpid():
            self._enter_process()
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                with self._transaction(lock) as query:
                    return work(query)
            except Retry as retry:
                if time.monotonic() > deadline:
                    raise retry.error from retry.__cause__

    def _prepare(self, create: bool, where: str) -> None:
        def make(query: Query) -> None:
            if not self._has_schema(query):
                for statement in tables.SCHEMA.format_map(self._dialect).split(";"):
                    query(statement, ())
                query("INSERT INTO thoughtline_schema VALUES (?)", (tables.SCHEMA_VERSION,))

        if not self._run(None, self._has_schema):
            if not create:
                raise no_store(where)
            self._run(_WHOLE_STORE, make)
        self._run(None, tables.check_schema)

    def add(self, session: Session) -> Session:
        """Import a copy of a session, whole, and return the stored one."""
        header, thoughts = session.header, session.thoughts
        conversation = None if header.conversation is None else digest(header.conversation)

        def insert(query: Query) -> int:
            position = tables.insert_session(query, header)
            for thought in thoughts:
                tables.insert_thought(query, position, thought)
            if conversation:
                tables.link(query, conversation, position, header)
            return position

        journal = _Journal(self, self._run(conversation or digest(header.id), insert), header.id)
        return Session.restore(header, thoughts, clock=self.clock, journal=journal, keep=self.add)

    def open(self, id: str) -> Session:
        """The stored session as it is now. It catches up on each write, and on `refresh`."""

        def find(query: Query) -> Session:
            position = tables.position_of(query, id)
            if position is None or (header := tables.read_header(query, position)) is None:
                raise unknown_session(id)
            journal = _Journal(self, position, id)
            return Session.restore(header, clock=self.clock, journal=journal, keep=self.add)

        return self._run(None, find).refresh()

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
        if not f"{prefix}{tool}".isprintable():
            return []
        filters: dict[str, tuple[object, ...]] = {"1 = 1": ()}
        if conversation is not None:
            linked = "position IN (SELECT session FROM thoughtline_links WHERE conversation = ?)"
            filters[linked] = (digest(conversation),)
        if tool is not None:
            filters["tool = ?"] = (tool,)
        if prefix:
            filters["substr(id, 1, ?) = ?"] = (len(prefix), prefix)
        if after is not None:
            filters["(created, position) < (?, ?)"] = (after.created, after.position)
        order = "ORDER BY created DESC, position DESC"
        select = (
            f"SELECT header, position, {_UPDATED}, {last_thought('number', 's.position')},"
            f" {last_thought('finished', 's.position')},"
            " (SELECT data FROM thoughtline_thoughts WHERE session = s.position AND number = 1)"
            f" FROM (SELECT * FROM thoughtline_sessions WHERE {' AND '.join(filters)}"
            f" {order} LIMIT ?) s {order}"
        )
        values = [*(value for values in filters.values() for value in values), limit]
        return [_summary(*row) for row in self._run(None, lambda query: query(select, values))]

    def delete(self, id: str) -> None:
        """Remove a session for good."""

        def remove(query: Query) -> None:
            if (position := tables.position_of(query, id)) is None:
                raise unknown_session(id)
            query("DELETE FROM thoughtline_sessions WHERE position = ?", (position,))

        self._run(_WHOLE_STORE, remove)

    def prune(self, older_than: timedelta) -> int:
        """Delete the sessions last written to longer ago than this, and say how many."""
        before = (cutoff(self.clock, older_than),)
        old = f"SELECT position FROM thoughtline_sessions s WHERE {_UPDATED} < ?"

        def remove(query: Query) -> int:
            # Lock, then look again: a session that was being written to is no longer old.
            locked = set(query(old + self._dialect["for_update"], before))
            doomed = locked.intersection(query(old, before))
            for row in doomed:
                query("DELETE FROM thoughtline_sessions WHERE position = ?", row)
            return len(doomed)

        return self._run(_WHOLE_STORE, remove)

    def transact(
        self, conversation: str, tool: str | None, work: Callable[[Turn, Any], T], job: Any, /
    ) -> T:
        """Run `work(turn, job)` as one atomic step, perhaps more than once."""
        key = digest(conversation)
        turn: SqlTurn | None = None

        def attempt(query: Query) -> T:
            nonlocal turn
            turn = SqlTurn(query, self._cache, key, tool)
            return work(turn, job)

        if self._pid != os.getpid():
            self._enter_process()
        # Held until the sessions are back in the cache, so that the next thread finds them. That
        # only saves a reload, so it is not worth waiting long for.
        stripe, committed = self._stripes[key[0] % _STRIPES], False
        held = stripe.acquire(timeout=_STRIPE_WAIT)
        try:
            result = self._run(None if tool is None else key, attempt)
            committed = True
            return result
        finally:
            if turn:
                turn.release(committed)
            if held:
                stripe.release()


class _Journal:
    def __init__(self, store: SqlStore, position: int, id: str) -> None:
        self._store, self._position, self._id = store, position, id
        self._lock = digest(position)

    def read(self, after: int) -> Iterable[Thought]:
        return self._store._run(None, lambda query: self._read(query, after))

    def append(self, after: int, compose: Compose) -> Thought:
        def write(query: Query) -> Thought:
            thought = compose(self._read(query, after))
            tables.insert_thought(query, self._position, thought)
            return thought

        return self._store._run(self._lock, write)

    def _read(self, query: Query, after: int) -> Iterable[Thought]:
        if (rows := tables.read_rows(query, self._position, after)) is None:
            raise unknown_session(self._id)
        return (tables.parse_thought(data) for data, _ in rows)


def _summary(
    data: str, position: int, updated: float, count: int | None, finished: object, first: str | None
) -> Summary:
    header = tables.parse_header(data)
    return Summary(
        header.id,
        tables.title(header, first),
        header.created,
        updated,
        count or 0,
        bool(finished),
        header.conversation,
        header.tool,
        position,
    )


def locked(timeout: float) -> StoreError:
    problem = f"Another writer kept the store locked for {timeout:g} s."
    return StoreError("store_locked", problem, "Try again.")


def disk_full() -> StoreError:
    return StoreError("store_full", "The store's disk is full.", "Free some space.")


def no_store(where: str) -> StoreError:
    return StoreError("no_store", f"There is no store at {where}.", "Check the location.")
