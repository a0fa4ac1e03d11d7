"""Sessions in PostgreSQL."""

import math
import os
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, ClassVar, TypeVar

from typing_extensions import override

from thoughtline.core.errors import StoreError
from thoughtline.core.header import random_id
from thoughtline.core.session import Clock, Ids
from thoughtline.core.validation import counter
from thoughtline.extras import needs_extra
from thoughtline.stores.records import Change
from thoughtline.stores.schema import REPOINT, Query
from thoughtline.stores.sql import WHOLE_STORE, Retry, SqlStore, disk_full, read_only
from thoughtline.stores.store import locked

T = TypeVar("T")

_FROZEN_MS = 60_000
_GRACE = 0.25  # Seconds past the timeout, in which the server can say that it was a lock.

_APPEND = (
    "INSERT INTO thoughtline_thoughts SELECT position, ?, ?, ?, ?, ?, ? FROM thoughtline_sessions"
    " WHERE position = (SELECT CASE WHEN tool = ? AND agent = ? THEN session END"
    " FROM thoughtline_scopes WHERE conversation = ? ORDER BY last_turn DESC LIMIT 1)"
    " AND id = ? AND created = ?"
    " AND (SELECT max(number) FROM thoughtline_thoughts WHERE session = position) = ?"
    " RETURNING session"
)
_APPEND_WITH_A_KEY = (
    f"WITH added AS ({_APPEND})"
    f" INSERT INTO thoughtline_keys SELECT ?, session, ? FROM added {REPOINT} RETURNING session"
)


class PostgresStore(SqlStore):
    """Durable, and shared between machines. Needs the `postgres` extra.

    It works through a pooler such as PgBouncer, in transaction mode too.

    Args:
        url: A postgresql:// URL.
        create: Whether to make its tables if they are missing.
        timeout: How many seconds a call waits for a connection, a lock or an answer.
        connections: The most connections that it opens.
        clock: Gives the time, in seconds since 1970.
        ids: Gives new sessions' ids.

    Raises:
        InputError: `timeout` or `connections` is out of range.
        StoreError: The server can't be reached, has no store, or has one of a newer release.
    """

    _dialect: ClassVar = {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bytes": "BYTEA",
        "clustered": "",
        "for_update": " FOR UPDATE",
        "bytewise": 'COLLATE "C"',
        "prefix_index": 'CREATE INDEX thoughtline_by_id ON thoughtline_sessions (id COLLATE "C")',
    }

    def __init__(
        self,
        url: str,
        *,
        create: bool = True,
        timeout: float = 30.0,
        connections: int = 10,
        clock: Clock = time.time,
        ids: Ids = random_id,
    ) -> None:
        with needs_extra("postgres"):
            import psycopg
            import psycopg_pool
        self._psycopg, self._pools = psycopg, psycopg_pool
        self._connections = counter("connections", connections)
        self._inherited: list[object] = []
        super().__init__(timeout, clock, ids)
        self._wait_ms = math.ceil(timeout * 1000)
        given = None
        with suppress(psycopg.Error):
            given = psycopg.conninfo.conninfo_to_dict(url)
        # The driver's own message would quote the password, or the part of it after an "@".
        if given is None or "@" in str(given.get("host"))[1:]:
            remedy = "Use postgresql://user:password@host/database, percent-encoded."
            raise StoreError("no_store", "The PostgreSQL URL can't be read.", remedy)
        self._options: dict[str, Any] = {
            "connect_timeout": math.ceil(timeout),
            "tcp_user_timeout": self._wait_ms,
            "keepalives_idle": math.ceil(timeout),
            **given,
            "client_encoding": "UTF8",
            "autocommit": True,
        }
        try:
            # A pool would hide why it can't connect, and keep trying until the timeout.
            psycopg.connect(**self._options).close()
        except psycopg.Error as error:
            raise self._explain(error) from None
        self._open_pool()
        try:
            self._prepare(create, "this PostgreSQL URL")
        except BaseException:
            self.close()
            raise

    @override
    def close(self) -> None:
        """Close the connections. Sessions from this store can still be read."""
        super().close()
        if self._pid == os.getpid():
            self._pool.close(timeout=min(self.timeout, 5))

    def _open_pool(self) -> None:
        self._pool: Any = self._pools.ConnectionPool(
            connection_class=_connection_with_a_deadline(),
            kwargs=self._options,
            configure=partial(_configure, wait_ms=self._wait_ms),
            min_size=1,
            max_size=self._connections,
            timeout=self.timeout,
            reconnect_timeout=self.timeout,
            open=True,
        )
        self._pid = os.getpid()

    @override
    def _attempt(self, lock: bytes | None, work: Callable[[Query], T], deadline: float) -> T:
        if self._pid != os.getpid():
            self._inherited.append(self._pool)  # Closing it would end the parent's connections.
            self._open_pool()
        errors, pool = self._psycopg.errors, self._pool
        try:
            connection = pool.getconn(max(deadline - time.monotonic(), 0.001))
        except self._pools.PoolTimeout as error:
            raise Retry(self._explain(error)) from error
        except errors.Error as error:
            raise self._explain(error) from error
        connection.deadline = deadline + _GRACE
        cursor = connection.cursor()
        patience = math.inf if lock == WHOLE_STORE else self.timeout + _GRACE

        def query(statement: str, values: Sequence[Any]) -> list[Any]:
            cursor.execute(statement.replace("?", "%s"), values)
            connection.deadline = time.monotonic() + patience
            return [] if cursor.rownumber is None else cursor.fetchall()

        committing = False
        try:
            if lock is None:
                return work(query)
            begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
            if connection.is_pooled:
                begin += f"; {_settings('LOCAL', self._wait_ms)}"
            begin += f"; SELECT pg_advisory_xact_lock({int.from_bytes(lock[:7])})"
            cursor.execute(begin, prepare=False)
            result = work(query)
            committing = True
            connection.commit()
            return result
        except errors.Error as error:
            if connection.closed and committing:
                raise StoreError(
                    "outcome_unknown",
                    "The connection was lost during the commit, so the write may have landed.",
                    "Refresh the session to see.",
                ) from error
            # A unique or foreign key fails when another writer got to the session first.
            passing = errors.IntegrityError, errors.DeadlockDetected, errors.SerializationFailure
            if connection.closed or isinstance(error, (*passing, errors.LockNotAvailable)):
                raise Retry(self._explain(error)) from error
            raise self._explain(error) from error
        finally:
            if connection.pgconn.transaction_status != self._psycopg.pq.TransactionStatus.IDLE:
                with suppress(errors.Error):
                    connection.rollback()
            pool.putconn(connection)

    @override
    def _append_at_once(
        self, query: Query, change: Change, scope: tuple[str, str, bytes], texts: Sequence[str]
    ) -> bool:
        """Each statement is a round trip, and most calls only add a thought to the latest."""
        header, keys = change.header, [*change.keys.items()]
        if len(texts) != 1 or len(keys) > 1 or len(change.scopes) != 1 or change.token:
            return False
        if not change.top or (change.top[0].id, change.top[0].count) != (header.id, change.after):
            return False
        (entry,) = change.entries
        thought = entry.thought
        values = (
            *(thought.number, thought.time, change.finished, entry.content, entry.call_id, *texts),
            *(*scope, header.id, header.created, change.after),
            *(keys[0] if keys else ()),
        )
        return bool(query(_APPEND_WITH_A_KEY if keys else _APPEND, values))

    @override
    def _has_schema(self, query: Query) -> bool:
        # Not to_regclass, whose cache can miss a table made while we waited for the lock.
        here = "SELECT 1 FROM pg_tables WHERE schemaname = ANY (current_schemas(false))"
        return bool(query(f"{here} AND tablename = ?", ("thoughtline_schema",)))

    def _explain(self, error: Exception) -> StoreError:
        errors = self._psycopg.errors
        cause = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, errors.LockNotAvailable):
            return locked(self.timeout)
        if isinstance(error, errors.DiskFull):
            return disk_full()
        if isinstance(error, errors.ReadOnlySqlTransaction):
            return read_only()
        if isinstance(error, errors.OperationalError):
            remedy = "Check that the server is up, then try again."
            return StoreError("store_unavailable", f"PostgreSQL is unavailable: {cause}.", remedy)
        return StoreError("store_failed", f"PostgreSQL failed: {cause}.", "Check the database.")

    @override
    def __repr__(self) -> str:
        return f"<PostgresStore {self._options.get('host', '')}/{self._options.get('dbname', '')}>"


def _settings(extent: str, wait_ms: int) -> str:
    # The second is for a worker that freezes, which must not hold its lock for good.
    return (
        f"SET {extent} lock_timeout = {wait_ms};"
        f" SET {extent} idle_in_transaction_session_timeout = {wait_ms + _FROZEN_MS}"
    )


def _configure(connection: Any, wait_ms: int) -> None:
    """Leave nothing on a server connection that a pooler may hand to someone else."""
    connection.deadline = time.monotonic() + wait_ms / 1000 + _GRACE
    (process,) = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone()
    # A pooler greets its clients with a process id of its own making.
    connection.is_pooled = process != connection.info.backend_pid
    if connection.is_pooled:
        connection.prepare_threshold = None
    else:
        connection.execute(_settings("SESSION", wait_ms), prepare=False)


@cache
def _connection_with_a_deadline() -> Any:
    """A server that is stalled can't enforce a timeout of its own, and TCP sees nothing wrong."""
    import psycopg

    class Connection(psycopg.Connection[Any]):
        deadline = math.inf
        is_pooled = False

        @override
        def wait(self, gen: Any, *args: Any, **keywords: Any) -> Any:
            return super().wait(self._until_the_deadline(gen), *args, **keywords)

        def _until_the_deadline(self, steps: Any) -> Generator[Any, Any, Any]:
            # The driver resumes this ten times a second, whether or not the socket is ready.
            try:
                wanted = next(steps)
                while True:
                    # Some of its versions say that the socket is ready when it is not.
                    wanted = steps.send((yield wanted))
                    if time.monotonic() >= self.deadline:
                        break
            except StopIteration as done:
                return done.value
            self.pgconn.finish()
            raise psycopg.OperationalError("it did not answer within the timeout")

    return Connection
