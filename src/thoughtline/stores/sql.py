"""Everything that the SQLite and PostgreSQL stores share."""

import builtins
import os
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any, ClassVar, TypeVar

from typing_extensions import override

from thoughtline.core.errors import FormatError, StoreError, invalid
from thoughtline.core.header import Header
from thoughtline.core.listeners import logger
from thoughtline.core.session import Clock, Ids
from thoughtline.core.values import Thought
from thoughtline.escaping import to_json
from thoughtline.serializers.formats import parse_json
from thoughtline.serializers.plain import structure, unstructure
from thoughtline.stores import schema
from thoughtline.stores.records import Change, Entry, Link, Listing, Record, Scope, Summary, digest
from thoughtline.stores.schema import Query
from thoughtline.stores.store import Store
from thoughtline.stores.turn import conversation_key
from thoughtline.stores.working_copies import damaged_session

T = TypeVar("T")

_WHOLE_STORE = digest("store")
_COUNT = "(SELECT max(number) FROM thoughtline_thoughts WHERE session = s.position)"
_LAST_THOUGHT = (
    f"LEFT JOIN thoughtline_thoughts t ON t.session = s.position AND t.number = {_COUNT}"
)
_UPDATED = "coalesce(t.written_at, s.created)"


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
        self.clock, self.ids, self.timeout = clock, ids, timeout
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

    def _run(self, lock: bytes | None, work: Callable[[Query], T]) -> T:
        if self._closed:
            raise StoreError("store_closed", "The store is closed.", "Open it again.")
        if self._pid != os.getpid():
            self._enter_process()
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                with self._transaction(lock) as query:
                    return work(query)
            except Retry as retry:
                if time.monotonic() > deadline:
                    raise retry.error from retry.__cause__

    def _select(self, statement: str, *values: object) -> builtins.list[Any]:
        return self._run(None, lambda query: query(statement, values))

    def _prepare(self, create: bool, where: str) -> None:
        def make(query: Query) -> None:
            if not self._has_schema(query):
                schema.create(query, self._dialect)

        if not self._run(None, self._has_schema):
            if not create:
                raise no_store(where)
            self._run(_WHOLE_STORE, make)
        if self._run(None, schema.version_of) < schema.VERSION:
            self._run(_WHOLE_STORE, lambda query: schema.migrate(query, self._dialect))

    @override
    def close(self) -> None:
        self._closed = True
        super().close()

    @override
    def read(self, id: str, after: int) -> Record | None:
        rows = self._select(
            "SELECT 0, header, token, NULL, NULL FROM thoughtline_sessions WHERE id = ? UNION ALL"
            " SELECT t.number, t.data, NULL, t.content, t.call FROM thoughtline_sessions s"
            " JOIN thoughtline_thoughts t ON t.session = s.position"
            " WHERE s.id = ? AND t.number > ? ORDER BY 1",
            *(id, id, after),
        )
        if not rows:
            return None
        entries = [
            Entry(_parse(id, data, Thought, f"Thought {number}"), content, call_id)
            for number, data, _, content, call_id in rows[1:]
        ]
        return Record(_parse(id, rows[0][1], Header, "Its header"), entries, rows[0][2])

    @override
    def write(self, change: Change) -> bool:
        header = change.header
        rows = [(entry, to_json(unstructure(entry.thought))) for entry in change.entries]

        def make(query: Query) -> bool:
            select = f"SELECT position, token, {_COUNT} FROM thoughtline_sessions s WHERE id = ?"
            position, token, count = next(iter(query(select, (header.id,))), (None, None, None))
            if (None if position is None else count or 0) != change.after or (
                token and change.token
            ):
                return False
            if change.top is not None and change.is_outdated(_recent(query, change.scopes[0], 1)):
                return False
            if position is None:
                query(
                    "INSERT INTO thoughtline_sessions (id, created, tool, header)"
                    " VALUES (?, ?, ?, ?)",
                    (header.id, header.created, header.tool, to_json(unstructure(header))),
                )
                position = query(select, (header.id,))[0][0]
            if change.token:
                update = "UPDATE thoughtline_sessions SET token = ? WHERE position = ?"
                query(update, (change.token, position))
            for entry, data in rows:
                thought = entry.thought
                facts = thought.number, thought.time, change.finished, entry.content, entry.call_id
                query(
                    "INSERT INTO thoughtline_thoughts VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (position, *facts, data),
                )
            schema.point_keys(query, [(key, position, n) for key, n in change.keys.items()])
            for scope in change.scopes:
                _make_latest(query, scope, position)
            return True

        lock = conversation_key(change.scopes[0].conversation) if change.scopes else None
        return self._run(lock or digest(header.id), make)

    @override
    def recent(self, scope: Scope, limit: int) -> builtins.list[Link]:
        return self._run(None, lambda query: _recent(query, scope, limit))

    @override
    def locate(self, key: bytes) -> tuple[str, int] | None:
        rows = self._select(
            "SELECT s.id, k.number FROM thoughtline_keys k"
            " JOIN thoughtline_sessions s ON s.position = k.session WHERE k.digest = ?",
            key,
        )
        return (rows[0][0], rows[0][1]) if rows else None

    @override
    def page(self, listing: Listing) -> builtins.list[Summary]:
        if not f"{listing.prefix}{listing.tool}".isprintable():
            return []
        found: builtins.list[Summary] = []
        after = (listing.after.created, listing.after.position) if listing.after else None
        while wanted := listing.limit - len(found):
            rows = self._summary_rows(listing, after, wanted)
            for id, created, position, header, first, updated, count, finished in rows:
                after = created, position
                try:
                    summary = Summary.of(
                        _parse(id, header, Header, "Its header"),
                        None if first is None else _parse(id, first, Thought, "Thought 1"),
                        updated=updated,
                        count=count or 0,
                        finished=bool(finished),
                        position=position,
                    )
                except FormatError as error:
                    logger().error("%s", error)
                else:
                    found.append(summary)
            if len(rows) < wanted:
                break
        return found

    def _summary_rows(
        self, listing: Listing, after: tuple[float, int] | None, limit: int
    ) -> builtins.list[Any]:
        filters: dict[str, tuple[object, ...]] = {"1 = 1": ()}
        if listing.conversation is not None:
            linked = "position IN (SELECT session FROM thoughtline_scopes WHERE conversation = ?)"
            filters[linked] = (conversation_key(listing.conversation),)
        if listing.tool is not None:
            filters["tool = ?"] = (listing.tool,)
        if listing.prefix:
            filters["substr(id, 1, ?) = ?"] = (len(listing.prefix), listing.prefix)
        if after:
            filters["(created, position) < (?, ?)"] = after
        order = "ORDER BY created DESC, position DESC"
        return self._select(
            "SELECT s.id, s.created, s.position, s.header,"
            " (SELECT data FROM thoughtline_thoughts WHERE session = s.position AND number = 1),"
            f" {_UPDATED}, t.number, t.finished"
            f" FROM (SELECT * FROM thoughtline_sessions WHERE {' AND '.join(filters)}"
            f" {order} LIMIT ?) s {_LAST_THOUGHT} {order}",
            *(value for values in filters.values() for value in values),
            limit,
        )

    @override
    def remove(self, id: str, count: int | None = None) -> bool:
        def delete(query: Query) -> bool:
            # Lock, then look: a session that was being written to has another count by now.
            select = "SELECT position FROM thoughtline_sessions WHERE id = ?"
            rows = query(select + self._dialect["for_update"], (id,))
            if rows and count is not None:
                select = f"SELECT coalesce({_COUNT}, 0) FROM thoughtline_sessions s WHERE id = ?"
                rows = rows if query(select, (id,))[0][0] == count else []
            for row in rows:
                query("DELETE FROM thoughtline_sessions WHERE position = ?", row)
            return bool(rows)

        return self._run(digest(id), delete)

    @override
    def prune(self, older_than: timedelta) -> int:
        # In one transaction, and without reading any text, so that damaged sessions go too.
        before = (self._cutoff(older_than),)
        old = f"SELECT s.position FROM thoughtline_sessions s {_LAST_THOUGHT} WHERE {_UPDATED} < ?"
        locking = f"SELECT position FROM thoughtline_sessions WHERE position IN ({old})"

        def delete(query: Query) -> int:
            # Lock, then look again: a session that was being written to is no longer old.
            locked = set(query(locking + self._dialect["for_update"], before))
            doomed = locked.intersection(query(old, before))
            for row in doomed:
                query("DELETE FROM thoughtline_sessions WHERE position = ?", row)
            return len(doomed)

        count = self._run(_WHOLE_STORE, delete)
        if count:
            self._copies.clear()
        return count


def _recent(query: Query, scope: Scope, limit: int) -> list[Link]:
    filters = {"conversation = ?": conversation_key(scope.conversation)}
    optional = {"tool = ?": scope.tool, "agent = ?": scope.agent}
    given = filters | {test: value for test, value in optional.items() if value is not None}
    rows = query(
        f"SELECT s.id, t.number, t.finished, {_UPDATED}, l.first_turn, l.last_turn"
        f" FROM (SELECT * FROM thoughtline_scopes WHERE {' AND '.join(given)}"
        " ORDER BY last_turn DESC LIMIT ?) l"
        f" JOIN thoughtline_sessions s ON s.position = l.session {_LAST_THOUGHT}"
        " ORDER BY l.last_turn DESC",
        (*given.values(), limit),
    )
    return [Link(id, count or 0, bool(finished), *rest) for id, count, finished, *rest in rows]


def _make_latest(query: Query, scope: Scope, position: int) -> None:
    conversation = conversation_key(scope.conversation)
    place = position, conversation, scope.tool or "", scope.agent or ""
    latest = query(
        "SELECT last_turn, session, tool, agent FROM thoughtline_scopes WHERE conversation = ?"
        " ORDER BY last_turn DESC LIMIT 1",
        (conversation,),
    )
    if latest and tuple(latest[0][1:]) == (position, *place[2:]):
        return
    turn = latest[0][0] + 1 if latest else 1
    query(
        "INSERT INTO thoughtline_scopes VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (session, conversation, tool, agent)"
        " DO UPDATE SET last_turn = excluded.last_turn",
        (*place, turn, turn),
    )


def _parse(id: str, data: object, kind: type[T], place: str) -> T:
    try:
        return structure(parse_json(str(data)), kind, place)
    except FormatError as error:
        cause = error.problem if error.problem.startswith(place) else f"{place} is not JSON."
        raise damaged_session(id, cause) from error


def disk_full() -> StoreError:
    return StoreError("store_full", "The store's disk is full.", "Free some space.")


def no_store(where: str) -> StoreError:
    return StoreError("no_store", f"There is no store at {where}.", "Check the location.")
