"""Sessions in PostgreSQL."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from thoughtline.core.errors import StoreError
from thoughtline.core.header import random_id
from thoughtline.core.session import Clock, Ids
from thoughtline.core.validation import counter
from thoughtline.extras import needs_extra
from thoughtline.stores.schema import Query
from thoughtline.stores.sql import Retry, SqlStore, disk_full
from thoughtline.stores.store import locked

_FROZEN_MS = 60_000


class PostgresStore(SqlStore):
    """Durable, and shared between machines. Needs the `postgres` extra.

    A call waits `timeout` seconds for one of its `connections`, and as long for a lock.
    """

    _dialect: ClassVar = {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bytes": "BYTEA",
        "clustered": "",
        "for_update": " FOR UPDATE",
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
        self._pool: Any = None
        self._inherited: list[object] = []
        super().__init__(timeout, clock, ids)
        given = None
        with suppress(psycopg.Error):
            given = psycopg.conninfo.conninfo_to_dict(url)
        # The driver's own message would quote the password, or the part of it after an "@".
        if given is None or "@" in str(given.get("host"))[1:]:
            remedy = "Use postgresql://user:password@host/database, percent-encoded."
            raise StoreError("no_store", "The PostgreSQL URL can't be read.", remedy)
        self._options: dict[str, Any] = {
            "connect_timeout": math.ceil(timeout),
            "tcp_user_timeout": math.ceil(timeout * 1000),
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

    def close(self) -> None:
        """Close the connections. Sessions from this store can still be read."""
        super().close()
        if self._pid == os.getpid():
            self._pool.close()

    def _enter_process(self) -> None:
        super()._enter_process()
        if self._pool:
            self._inherited.append(self._pool)  # Closing it would end the parent's connections.
            self._open_pool()

    def _open_pool(self) -> None:
        self._pool = self._pools.ConnectionPool(
            kwargs=self._options,
            min_size=1,
            max_size=self._connections,
            timeout=self.timeout,
            reconnect_timeout=self.timeout,
            open=True,
        )

    @contextmanager
    def _transaction(self, lock: bytes | None) -> Iterator[Query]:
        errors = self._psycopg.errors
        try:
            connection = self._pool.getconn()
        except errors.Error as error:
            raise self._explain(error) from error

        def query(statement: str, values: Sequence[Any]) -> list[Any]:
            cursor = connection.execute(statement.replace("?", "%s"), values)
            return [] if cursor.rownumber is None else cursor.fetchall()

        wait = math.ceil(self.timeout * 1000)
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {wait}"
        if lock:
            # A worker that freezes must not hold its lock for good.
            begin += f"; SET LOCAL idle_in_transaction_session_timeout = {wait + _FROZEN_MS}"
            begin += f"; SELECT pg_advisory_xact_lock({int.from_bytes(lock[:7])})"
        committing = False
        try:
            connection.execute(begin, prepare=False)
            yield query
            committing = lock is not None
            connection.commit()
        except errors.Error as error:
            if connection.broken and committing:
                raise StoreError(
                    "outcome_unknown",
                    "The connection dropped during the commit, so the write may have landed.",
                    "Refresh the session to see.",
                ) from error
            # A unique or foreign key fails when another writer got to the session first.
            if connection.broken or isinstance(
                error, errors.IntegrityError | errors.DeadlockDetected
            ):
                raise Retry(self._explain(error)) from error
            raise self._explain(error) from error
        finally:
            with suppress(errors.Error):
                connection.rollback()
            self._pool.putconn(connection)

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
        if isinstance(error, errors.OperationalError):
            remedy = "Check that the server is up, then try again."
            return StoreError("store_unavailable", f"PostgreSQL is unavailable: {cause}.", remedy)
        return StoreError("store_failed", f"PostgreSQL failed: {cause}.", "Check the database.")

    def __repr__(self) -> str:
        return f"<PostgresStore {self._options.get('host', '')}/{self._options.get('dbname', '')}>"
