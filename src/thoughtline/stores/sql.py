"""Everything that the SQLite and PostgreSQL stores share."""

import builtins
import math
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

import attrs
from typing_extensions import override

from thoughtline.core import validation as v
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
Stored = TypeVar("Stored", Header, Thought)

WHOLE_STORE = digest("store")
_BATCH = 500
_REMEMBERED_ROWS = 1024
_LONGEST_REMEMBERED = 4096

# SQLite lets any column hold any type. The casts keep one damaged row from failing a whole query.
_COUNT = "(SELECT max(number) FROM thoughtline_thoughts WHERE session = s.position AND number > 0)"
_LAST_THOUGHT = (
    f"LEFT JOIN thoughtline_thoughts t ON t.session = s.position AND t.number = {_COUNT}"
)
_CREATED = "CAST(s.created AS DOUBLE PRECISION)"
_WRITTEN = "CAST(coalesce(t.written_at, s.created, 0) AS DOUBLE PRECISION)"
_STATE = f"CAST(coalesce(t.number, 0) AS BIGINT), t.finished, {_WRITTEN}"

_queued_at: ContextVar[float] = ContextVar("queued_at", default=math.inf)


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
        self._last_timeout: tuple[float, tuple[str, ...]] = -math.inf, ()  # When, and its error.
        # Each call reads a header and a last thought again, to see that they have not changed.
        self._parsed: dict[str, Header | Thought] = {}

    @abstractmethod
    def _attempt(self, lock: bytes | None, work: Callable[[Query], T], deadline: float) -> T:
        """Run `work` in a transaction that excludes other holders of `lock`.

        With None it only reads, and needs no transaction. Under `WHOLE_STORE` it may take any
        time once it has begun.

        Raises:
            Retry: It found the store busy, or ran out of time.
            StoreError: It failed in another way.
        """

    @abstractmethod
    def _has_schema(self, query: Query) -> bool: ...

    def _forget_deleted_text(self) -> None:
        self._parsed.clear()

    def _run(self, lock: bytes | None, work: Callable[[Query], T]) -> T:
        if self._closed:
            raise StoreError("store_closed", "The store is closed.", "Open it again.")
        began, (timed_out_at, error) = time.monotonic(), self._last_timeout
        if _queued_at.get() < timed_out_at:
            # It was queued behind a call that timed out, so it has been waiting since then.
            if began > _queued_at.get() + self.timeout:
                raise StoreError(*error)
            began = _queued_at.get()
        deadline = began + self.timeout
        while True:
            try:
                return self._attempt(lock, work, deadline)
            except Retry as retry:
                if time.monotonic() >= deadline:
                    self._last_timeout = time.monotonic(), retry.error.args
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
            self._run(WHOLE_STORE, make)
        if self._run(None, schema.version_of) < schema.VERSION:
            self._run(WHOLE_STORE, lambda query: schema.migrate(query, self._dialect))

    @override
    async def in_order(self, conversation: str, work: Callable[[], T], *, slow: bool = False) -> T:
        queued_at = time.monotonic()

        def timed() -> T:
            _queued_at.set(queued_at)  # The queue runs each work in a context of its own.
            return work()

        return await super().in_order(conversation, timed, slow=slow)

    @override
    def close(self) -> None:
        self._closed = True
        self._parsed.clear()
        super().close()

    # Reading

    @override
    def read(self, id: str, after: int) -> Record | None:
        if not id.isprintable():
            return None
        rows = self._select(
            "SELECT 0, header, NULL, NULL, CAST(token AS TEXT), position FROM thoughtline_sessions"
            " WHERE id = ? UNION ALL"
            " SELECT number, data, content, call, NULL, NULL FROM thoughtline_thoughts"
            " WHERE session = (SELECT position FROM thoughtline_sessions WHERE id = ?)"
            " AND number > ? ORDER BY 1",
            *(id, id, after),
        )
        if not rows:
            return None
        header, entries = self._header(id, rows[0][1]), []
        for expected, (number, data, content, call_id, *_) in enumerate(rows[1:], after + 1):
            thought = self._thought(id, expected, data if number == expected else None)
            entries.append(Entry(thought, content, call_id))
        return Record(header, entries, *rows[0][4:])

    @override
    def recent(self, scope: Scope, limit: int) -> builtins.list[Link]:
        rows = self._run(None, lambda query: _recent(query, scope, limit))
        links = _links(rows)
        if limit == 1 and links and (top := links[0]).count:
            position, token, header, data, content, call_id = rows[0][6:]
            with suppress(FormatError):  # `read` says what is wrong, if the session is wanted.
                last = Entry(self._thought(top.id, top.count, data), content, call_id)
                top.tail = Record(self._header(top.id, header), [last], token, position)
        return links

    @override
    def locate(self, key: bytes) -> tuple[str, int] | None:
        rows = self._select(
            "SELECT CAST(s.id AS TEXT), CAST(k.number AS BIGINT) FROM thoughtline_keys k"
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
        while wanted := min(listing.limit - len(found), _BATCH):
            rows = self._summary_rows(listing, after, wanted)
            for row in rows:
                try:
                    found.append(self._summary(*row))
                except FormatError as error:
                    logger().error("%s", error)
            if len(rows) < wanted:
                break
            created, position = rows[-1][:2]
            after = created if isinstance(created, float) else math.inf, position
        return found

    def _summary_rows(
        self, listing: Listing, after: tuple[float, int] | None, limit: int
    ) -> builtins.list[Any]:
        source, age = "thoughtline_sessions s", ("s.created", "s.position")
        filters: dict[str, tuple[object, ...]] = {"1 = 1": ()}
        if listing.conversation is not None:
            source = f"thoughtline_scopes l JOIN {source} ON s.position = l.session"
            age = "l.created", "l.session"
            filters["l.conversation = ?"] = (conversation_key(listing.conversation),)
        if listing.tool is not None:
            # A conversation is the narrower of the two, and `||` keeps the tool's index out of it.
            filters["s.tool || '' = ?" if listing.conversation else "s.tool = ?"] = (listing.tool,)
        if listing.prefix:
            filters |= self._prefix_filter(listing.prefix)
        if after:
            filters[f"({age[0]}, {age[1]}) < (?, ?)"] = after
        return self._select(
            "SELECT page.created, s.position, s.id, s.header,"
            " (SELECT data FROM thoughtline_thoughts WHERE session = s.position AND number = 1),"
            f" {_STATE} FROM (SELECT DISTINCT {age[0]} AS created, {age[1]} AS position"
            f" FROM {source} WHERE {' AND '.join(filters)} ORDER BY 1 DESC, 2 DESC"
            f" LIMIT {limit:d}) page"
            f" JOIN thoughtline_sessions s ON s.position = page.position {_LAST_THOUGHT}"
            " ORDER BY 1 DESC, 2 DESC",
            *(value for values in filters.values() for value in values),
        )

    def _prefix_filter(self, prefix: str) -> dict[str, tuple[object, ...]]:
        """A few matches are found by their ids. Many are met sooner by going back in time."""
        id = f"id {self._dialect['bytewise']}"
        rows = self._select(
            f"SELECT position FROM thoughtline_sessions WHERE {id} >= ? AND {id} < ?"
            f" ORDER BY {id} LIMIT {_BATCH}",
            *(prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)),
        )
        filters: dict[str, tuple[object, ...]] = {"substr(s.id, 1, ?) = ?": (len(prefix), prefix)}
        if len(rows) < _BATCH:
            filters[f"s.position IN ({marks(rows)})"] = tuple(position for (position,) in rows)
        return filters

    def _summary(
        self,
        created: object,
        position: int,
        id: str,
        header: object,
        first: object,
        count: int,
        finished: object,
        updated: float,
    ) -> Summary:
        if not isinstance(created, float):
            raise damaged_session(id, "The time of its creation is not a number.")
        summary = Summary.of(
            self._header(id, header),
            self._thought(id, 1, first) if count else None,
            updated=updated,
            count=count,
            finished=bool(finished),
            position=position,
        )
        # The next page starts from this, so it must be the value that the rows are sorted by.
        return summary if summary.created == created else attrs.evolve(summary, created=created)

    def _header(self, id: str, data: object) -> Header:
        header = self._parse(id, data, Header, "Its header")
        if header.id != id:
            raise damaged_session(id, "Its header is another session's.")
        return header

    def _thought(self, id: str, number: int, data: object) -> Thought:
        thought = self._parse(id, data, Thought, f"Thought {number}")
        if thought.number != number:
            raise damaged_session(id, f"Thought {number} has another thought's number.")
        return thought

    def _parse(self, id: str, data: object, kind: type[Stored], place: str) -> Stored:
        if not isinstance(data, str):
            raise damaged_session(id, f"{place} is {'missing' if data is None else 'not text'}.")
        if isinstance(known := self._parsed.get(data), kind):
            return known
        try:
            data.encode()  # Bytes that are not UTF-8 arrive as surrogates, which this refuses.
            value = structure(parse_json(data), kind, place)
        except UnicodeEncodeError:
            raise damaged_session(id, f"{place} is not UTF-8.") from None
        except FormatError as error:
            cause = error.problem if error.problem.startswith(place) else f"{place} is not JSON."
            raise damaged_session(id, cause) from error
        self._remember(data, value)
        return value

    def _remember(self, data: str, value: Header | Thought) -> None:
        if len(data) <= _LONGEST_REMEMBERED:
            if len(self._parsed) >= _REMEMBERED_ROWS:
                self._parsed.clear()
            self._parsed[data] = value

    def _encode(self, value: Header | Thought) -> str:
        data = to_json(unstructure(value))
        self._remember(data, value)
        return data

    # Writing

    @override
    def write(self, change: Change) -> bool:
        header, scopes = change.header, change.scopes
        texts = [self._encode(entry.thought) for entry in change.entries]
        first_scope = _columns(scopes[0]) if scopes else ("", "", b"")

        def make(query: Query) -> bool:
            if self._append_at_once(query, change, first_scope, texts):
                return True
            if change.token and change.after is not None:
                self._lock_session(query, header.id)  # Another conversation may want one too.
            rows = query(_WHERE_IT_STANDS, (*first_scope, header.id))
            position, stored, has_token, count, is_latest = rows[0] if rows else (None,) * 5
            if count != change.after or (has_token and change.token):
                return False
            # A backup may have been restored since the read, with another session under this id.
            found = self._header(header.id, stored) if rows else header
            if found is not header and found != header:
                return False
            if change.top is not None:
                itself = [Link(header.id, count or 0, False, 0, 0, 0)]
                top = itself if is_latest else _links(_recent(query, scopes[0], 1))
                if change.is_outdated(top):
                    return False
            if position is None:
                query(
                    "INSERT INTO thoughtline_sessions (id, created, tool, token, header)"
                    " VALUES (?, ?, ?, ?, ?)",
                    (header.id, header.created, header.tool, change.token, self._encode(header)),
                )
                if not (rows := query(_POSITION, (header.id,))):
                    problem = "The store is damaged: its index of sessions is corrupt."
                    raise StoreError("store_failed", problem, "Restore it from a good copy.")
                position = rows[0][0]
            elif change.token:
                self._set_token(query, position, change.token)
            for entry, data in zip(change.entries, texts, strict=True):
                thought = entry.thought
                facts = thought.number, thought.time, change.finished, entry.content, entry.call_id
                query(
                    "INSERT INTO thoughtline_thoughts VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (position, *facts, data),
                )
            schema.point_keys(query, [(key, position, n) for key, n in change.keys.items()])
            for place in map(_columns, scopes[1:] if is_latest else scopes):
                query(_MAKE_LATEST, (position, *place, header.created, place[2]))
            return True

        return self._run(first_scope[2] or digest(header.id), make)

    def _append_at_once(
        self, query: Query, change: Change, scope: tuple[str, str, bytes], texts: Sequence[str]
    ) -> bool:
        """Make the change in fewer statements, if that is possible, or do nothing."""
        return False

    def _set_token(self, query: Query, position: int, token: str) -> None:
        query("UPDATE thoughtline_sessions SET token = ? WHERE position = ?", (token, position))

    def _lock_session(self, query: Query, id: str) -> builtins.list[Any]:
        return query(_POSITION + self._dialect["for_update"], (id,))

    # Erasing. Nothing here reads a session's text, so a damaged one goes like any other.

    @override
    def remove(self, id: str, count: int | None = None) -> bool:
        def delete(query: Query) -> int:
            # Lock, then look: a session that was being written to has another count by now.
            rows = self._lock_session(query, id)
            select = f"SELECT coalesce({_COUNT}, 0) FROM thoughtline_sessions s WHERE id = ?"
            if rows and count is not None and query(select, (id,))[0][0] != count:
                return 0
            return self._delete(query, rows)

        if removed := self._run(digest(id), delete):
            self._forget_deleted_text()
        return bool(removed)

    @override
    def delete_conversation(self, conversation: str) -> int:
        key = conversation_key(v.short_text("conversation", conversation))
        select = (
            "SELECT DISTINCT session,"
            " (SELECT id FROM thoughtline_sessions WHERE position = session)"
            " FROM thoughtline_scopes WHERE conversation = ? ORDER BY 1"
        )

        def delete(query: Query) -> builtins.list[Any]:
            rows = query(select, (key,))
            self._delete(query, rows)
            return rows

        return self._erased(self._run(key, delete))

    @override
    def prune(self, older_than: timedelta) -> int:
        before = self._cutoff(older_than)
        old = (
            f"SELECT s.position, s.id FROM thoughtline_sessions s {_LAST_THOUGHT}"
            f" WHERE s.position BETWEEN ? AND ? AND {_WRITTEN} < ? AND {_CREATED} < ?"
        )

        def delete(query: Query) -> builtins.list[Any]:
            if not (rows := query(old, (*span, before, before))):
                return rows
            # Lock, then look again: a session that was being written to is no longer old.
            locking = f"SELECT 1 FROM thoughtline_sessions WHERE position IN ({marks(rows)})"
            query(locking + self._dialect["for_update"], [row[0] for row in rows])
            rows = [*set(rows).intersection(query(old, (*span, before, before)))]
            self._delete(query, rows)
            return rows

        # A batch at a time, so that other writers get their turn.
        batch = "SELECT position FROM thoughtline_sessions WHERE position > ? ORDER BY 1 LIMIT ?"
        span, deleted = (0, 0), []
        while positions := self._select(batch, span[1], _BATCH):
            span = positions[0][0], positions[-1][0]
            deleted += self._run(digest("prune"), delete)
        return self._erased(deleted)

    def _delete(self, query: Query, rows: Sequence[Sequence[Any]]) -> int:
        """Delete the sessions whose positions these rows begin with."""
        for start in range(0, len(rows), _BATCH):
            self._delete_batch(query, [row[0] for row in rows[start : start + _BATCH]])
        return len(rows)

    def _delete_batch(self, query: Query, positions: Sequence[int]) -> None:
        among = f"IN ({marks(positions)})"
        query(f"DELETE FROM thoughtline_sessions WHERE position {among}", positions)
        # That cascades, unless the session's row was deleted earlier with foreign keys off.
        for table in ("thoughts", "scopes", "keys"):
            query(f"DELETE FROM thoughtline_{table} WHERE session {among}", positions)

    def _erased(self, rows: Sequence[tuple[int, str]]) -> int:
        for _, id in rows:
            self._copies.take(id)
        self._forget_deleted_text()
        return len(rows)


_POSITION = "SELECT position FROM thoughtline_sessions WHERE id = ?"
# The last column is whether the conversation's latest write went to this session, in this scope.
_WHERE_IT_STANDS = (
    f"SELECT position, header, CAST(token AS TEXT) <> '', coalesce({_COUNT}, 0),"
    " (SELECT session = s.position AND l.tool = ? AND agent = ? FROM thoughtline_scopes l"
    " WHERE conversation = ? ORDER BY last_turn DESC LIMIT 1)"
    " FROM thoughtline_sessions s WHERE id = ?"
)
_MAKE_LATEST = (
    "INSERT INTO thoughtline_scopes"
    " (session, tool, agent, conversation, created, first_turn, last_turn)"
    " SELECT ?, ?, ?, ?, ?, turn, turn FROM"
    " (SELECT coalesce(max(last_turn), 0) + 1 AS turn FROM thoughtline_scopes"
    " WHERE conversation = ?) next WHERE 1 = 1"
    " ON CONFLICT (session, conversation, tool, agent) DO UPDATE SET last_turn = excluded.last_turn"
)


def _columns(scope: Scope) -> tuple[str, str, bytes]:
    return scope.tool or "", scope.agent or "", conversation_key(scope.conversation)


def _recent(query: Query, scope: Scope, limit: int) -> list[Any]:
    names = [name for name in (scope.tool, scope.agent) if name is not None]
    select = _recent_statement(scope.tool is not None, scope.agent is not None, limit)
    return query(select, (conversation_key(scope.conversation), *names))


def _links(rows: Sequence[Any]) -> list[Link]:
    return [Link(row[0], row[1], bool(row[2]), row[3], row[4], row[5]) for row in rows]


@lru_cache(maxsize=32)
def _recent_statement(by_tool: bool, by_agent: bool, limit: int) -> str:
    """A scope's links. One that is asked for alone is about to be read, so its tail comes too."""
    tail = ", s.position, CAST(s.token AS TEXT), s.header, t.data, t.content, t.call"
    # The limit is in the text, or PostgreSQL would plan the query afresh on every call.
    # A link whose session's row is lost has the id "", which no session has.
    return (
        f"SELECT CAST(coalesce(s.id, '') AS TEXT), {_STATE},"
        f" CAST(first_turn AS BIGINT), CAST(last_turn AS BIGINT){tail * (limit == 1)}"
        " FROM (SELECT session, first_turn, last_turn FROM thoughtline_scopes"
        f" WHERE conversation = ?{' AND tool = ?' * by_tool}{' AND agent = ?' * by_agent}"
        f" ORDER BY last_turn DESC LIMIT {limit:d}) l"
        f" LEFT JOIN thoughtline_sessions s ON s.position = l.session {_LAST_THOUGHT}"
        + " ORDER BY l.last_turn DESC"
        * (limit > 1)
    )


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values)) or "NULL"


def disk_full() -> StoreError:
    return StoreError("store_full", "The store's disk is full.", "Free some space.")


def no_store(where: str) -> StoreError:
    return StoreError("no_store", f"There is no store at {where}.", "Check the location.")


def read_only() -> StoreError:
    return StoreError("read_only", "The store can only be read.", "Open one that you may write to.")
