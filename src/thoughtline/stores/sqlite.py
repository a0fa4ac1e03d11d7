"""Sessions in one SQLite file."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from thoughtline.core.errors import StoreError
from thoughtline.core.header import random_id
from thoughtline.core.session import Clock, Ids
from thoughtline.stores.schema import Query
from thoughtline.stores.sql import Retry, SqlStore, disk_full, no_store
from thoughtline.stores.sqlite_lines import FORK_GUARD, Line
from thoughtline.stores.store import locked

_HEADER_BYTES = 100


class SqliteStore(SqlStore):
    """Durable, and shared by the processes of one machine.

    A write waits `timeout` seconds for other writers. With `create=False`, a missing store is
    an error.
    """

    _dialect: ClassVar = {
        "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "bytes": "BLOB",
        "clustered": "WITHOUT ROWID",
        "for_update": "",
    }

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        create: bool = True,
        timeout: float = 30.0,
        clock: Clock = time.time,
        ids: Ids = random_id,
    ) -> None:
        if os.fspath(path) in ("", ":memory:") or "://" in os.fspath(path):
            raise StoreError(
                "no_store", "A SqliteStore needs a file.", "Give a path, or use open_store."
            )
        self.path = Path(os.path.expanduser(path)).absolute()
        # Apart, so that a read never queues behind a write that is waiting for another process.
        self._writer, self._reader = Line(), Line()
        super().__init__(timeout, clock, ids)
        FORK_GUARD.watch(self._writer, self._reader)
        try:
            self._check_file(create)
            self._prepare(create, str(self.path))
            # Only now, because it rewrites the header of a file that might not have been ours.
            self._run(None, self._use_wal)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the file. Sessions from this store can still be read."""
        super().close()
        for line in (self._reader, self._writer):
            with line.lock:
                line.disconnect()

    def _check_file(self, create: bool) -> None:
        try:
            if create:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    self.path.resolve().touch(mode=0o600, exist_ok=False)
            elif not self.path.exists():
                raise no_store(str(self.path))
            # SQLite would take a one-byte file for an empty database, and overwrite it.
            if self.path.is_dir() or 0 < self.path.stat().st_size < _HEADER_BYTES:
                raise self._not_ours()
        except OSError as error:
            raise StoreError(
                "store_failed", f"Can't open {self.path}: {error.strerror}.", "Check the path."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            timeout=self.timeout,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            for pragma in ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _use_wal(self, query: Query) -> None:
        try:
            query("PRAGMA journal_mode = WAL", ())
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.01)  # This statement can fail at once, without waiting out the timeout.
            raise Retry(self._explain(error)) from error

    @contextmanager
    def _transaction(self, lock: bytes | None) -> Iterator[Query]:
        line = self._writer if lock else self._reader
        if not line.lock.acquire(timeout=self.timeout):
            raise locked(self.timeout)
        try:
            connection = line.connection = line.connection or self._connect()
            try:
                if lock:
                    connection.execute("BEGIN IMMEDIATE")
                yield lambda statement, values: connection.execute(statement, values).fetchall()
                if lock:
                    connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.rollback()
        except sqlite3.Error as error:
            raise self._explain(error) from error
        finally:
            line.lock.release()

    def _has_schema(self, query: Query) -> bool:
        names = {name for (name,) in query("SELECT name FROM sqlite_master", ())}
        if names and "thoughtline_schema" not in names:
            raise self._not_ours()
        return bool(names)

    def _explain(self, error: sqlite3.Error) -> StoreError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_NOTADB:
                return self._not_ours()
            case sqlite3.SQLITE_BUSY:
                return locked(self.timeout)
            case sqlite3.SQLITE_FULL:
                return disk_full()
        return StoreError("store_failed", f"The store failed: {error}.", "Check its file and disk.")

    def _not_ours(self) -> StoreError:
        return StoreError(
            "not_a_store", f"{self.path} is not a thoughtline store.", "Choose another path."
        )

    def __repr__(self) -> str:
        return f"SqliteStore({str(self.path)!r})"
