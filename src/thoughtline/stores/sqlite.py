"""Sessions in one SQLite file."""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Lock, RLock
from typing import Any, ClassVar, TypeVar, cast
from weakref import WeakSet

from typing_extensions import override

from thoughtline.core.errors import StoreError
from thoughtline.core.header import random_id
from thoughtline.core.listeners import logger
from thoughtline.core.session import Clock, Ids
from thoughtline.stores import schema
from thoughtline.stores.schema import Query
from thoughtline.stores.sql import Retry, SqlStore, disk_full, marks, no_store, read_only
from thoughtline.stores.store import locked

T = TypeVar("T")

_HEADER_BYTES = 100
_BUSY_WAIT = 0.05  # Seconds for each try, so that every caller keeps its own deadline.
_LONGEST_CHECKPOINT_WAIT = 5.0
_LOOK_AT_THE_DISK_EVERY = 10.0
_LOW_ON_SPACE = 1_000_000_000  # Bytes, or a fifth of the disk if that is less.
_SETTINGS = ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON")
_TEXTS = ("thoughtline_sessions", "position", "header"), ("thoughtline_thoughts", "session", "data")
_NEARBY_BYTES = 3 * 4096  # SQLite evens out three pages at a time.
_LEAST_ON_A_PAGE = 480  # Of a long row's bytes. The rest have pages to themselves.


class _Handle:
    """A connection that opens on first use, and the lock for using it."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.connection: sqlite3.Connection | None = None
        self.files: object = None  # What its files were like when it last looked.

    def disconnect(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = self.files = None


class SqliteStore(SqlStore):
    """Durable, and shared by the processes of one machine.

    A store on a read-only mount, or in a read-only folder, opens for reading.

    Args:
        path: Its file.
        create: Whether to make the file and its folder if they are missing.
        timeout: How many seconds a call waits for other writers.
        clock: Gives the time, in seconds since 1970.
        ids: Gives new sessions' ids.

    Raises:
        InputError: `timeout` is out of range.
        StoreError: The file can't be opened, is not a store, or is from a newer release.
    """

    _dialect: ClassVar = {
        "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "bytes": "BLOB",
        "clustered": "WITHOUT ROWID",
        "for_update": "",
        "bytewise": "",
        "prefix_index": "",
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
        super().__init__(timeout, clock, ids)
        self._check_file(create)
        self._file = os.path.realpath(self.path)
        self._identity, self._size = _identity_and_size(self._file)
        self._wal, self._wal_index = f"{self._file}-wal", f"{self._file}-shm"
        self._is_read_only = not os.access(self._file, os.W_OK) or not (
            os.access(Path(self._file).parent, os.W_OK) or os.access(self._wal_index, os.W_OK)
        )
        self._is_low_on_space = False
        self._next_look_at_the_disk = 0.0
        # A second one, so that a read never queues behind a write that is waiting for its turn.
        self._writer = _Handle()
        self._reader = self._writer if self._is_read_only else _Handle()
        _FORK_GUARD.watch(self._writer, self._reader)
        try:
            self._prepare(create, str(self.path))
            if not self._is_read_only:
                # Only now, because it rewrites the header of a file that might not have been ours.
                self._select("PRAGMA journal_mode = WAL")
                self._run(None, schema.version_of)  # The first read makes the WAL.
        except BaseException:
            self.close()
            raise

    @override
    def close(self) -> None:
        """Close the file. Sessions from this store can still be read."""
        super().close()
        for handle in (self._reader, self._writer):
            with handle.lock:
                handle.disconnect()

    @override
    def _attempt(self, lock: bytes | None, work: Callable[[Query], T], deadline: float) -> T:
        if lock and self._is_read_only:
            raise read_only()
        handle = self._writer  # For a read too, if it is free: its page cache is still warm.
        if not handle.lock.acquire(blocking=False):
            handle = self._writer if lock else self._reader
            if not handle.lock.acquire(timeout=max(deadline - time.monotonic(), 0)):
                raise Retry(locked(self.timeout))
        try:
            connection = self._connection(handle)
            if lock is None:
                result = work(partial(_query, connection))
                if handle.files is None:
                    self._require_the_same_wal(handle)  # To know it later.
                return result
            try:
                connection.execute("BEGIN IMMEDIATE")
                self._require_the_same_wal(handle)
                result = work(partial(_query, connection))
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.rollback()
            self._require_the_same_file()
            self._watch_the_disk()
            return result
        except (sqlite3.Error, UnicodeDecodeError) as error:  # Its message may quote a bad byte.
            failure = self._explain(error)
            if failure.code != "store_locked":
                raise failure from error
            time.sleep(0.002)  # Some statements fail at once, without waiting.
            raise Retry(failure) from error
        finally:
            handle.lock.release()

    @override
    def _has_schema(self, query: Query) -> bool:
        names = {name for (name,) in query("SELECT name FROM sqlite_master", ())}
        if names and "thoughtline_schema" not in names:
            raise self._not_ours()
        return bool(names)

    @override
    def _delete_batch(self, query: Query, positions: Sequence[int]) -> None:
        with ExitStack() as stack:
            for table, owner, column in _TEXTS:
                doomed = f"WHERE {owner} IN ({marks(positions)})"
                ids = {id for (id,) in query(f"SELECT rowid FROM {table} {doomed}", positions)}
                stack.enter_context(self._blanked_around(table, column, ids))
                blank = f"zeroblob(length(CAST({column} AS BLOB)))"
                query(f"UPDATE {table} SET {column} = {blank} {doomed}", positions)
            super()._delete_batch(query, positions)

    @override
    def _set_token(self, query: Query, position: int, token: str) -> None:
        # The row grows, and may move. Starting between two rows makes it a neighbour too.
        with self._blanked_around("thoughtline_sessions", "header", {position + 0.5}):
            super()._set_token(query, position, token)

    @contextmanager
    def _blanked_around(self, table: str, column: str, ids: set[float]) -> Iterator[None]:
        """Take the text out of the rows near these ids for a while, within a transaction.

        When a row goes or grows, SQLite moves others between pages, and can leave a copy where
        one was, which `secure_delete` never reaches. A row that keeps its length stays in place.
        """
        connection = cast(sqlite3.Connection, self._writer.connection)
        rows = _neighbours(connection, table, column, ids).items()
        update = f"UPDATE {table} SET {column} = CAST(? AS TEXT) WHERE rowid = ?"
        connection.executemany(update, ((b" " * len(text), id) for id, text in rows))
        yield  # If this raises, the rollback puts the text back.
        connection.executemany(update, ((text, id) for id, text in rows))

    @override
    def _forget_deleted_text(self) -> None:
        """Deleting zeroes the text in new copies of its pages. This replaces the old copies."""
        super()._forget_deleted_text()
        deadline = time.monotonic() + min(self.timeout, _LONGEST_CHECKPOINT_WAIT)
        while self._select("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                logger().warning(
                    "Another connection is using %s, so deleted text is still on the disk. "
                    "Erase again when it has finished.",
                    self.path,
                )
                return
            time.sleep(0.01)

    # Connecting

    def _check_file(self, create: bool) -> None:
        try:
            if not self.path.exists():
                if not create:
                    raise no_store(str(self.path))
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    self.path.resolve().touch(mode=0o600, exist_ok=False)
            # SQLite would take a one-byte file for an empty database, and overwrite it.
            if not self.path.is_file() or 0 < self.path.stat().st_size < _HEADER_BYTES:
                raise self._not_ours()
        except OSError as error:
            raise StoreError(
                "store_failed", f"Can't open {self.path}: {error.strerror}.", "Check the path."
            ) from error

    def _connection(self, handle: _Handle) -> sqlite3.Connection:
        if not self._is_read_only:
            self._require_the_same_file()
            handle.connection = handle.connection or self._connect("mode=rw", *_SETTINGS)
            return handle.connection
        # It may hold no lock, so it must notice by itself that someone else has written.
        files = _last_change(self._file), _last_change(self._wal)
        if handle.connection is None or handle.files != files:
            handle.disconnect()
            handle.connection, handle.files = self._connect_to_read(), files
        return handle.connection

    def _connect(self, options: str | None, *settings: str) -> sqlite3.Connection:
        """Connect to the file or, with no options, to a private database that vanishes."""
        connection = sqlite3.connect(
            f"{Path(self._file).as_uri()}?{options}" if options else "",
            timeout=min(self.timeout, _BUSY_WAIT),
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        # Otherwise one row that is not UTF-8 would fail every query that meets it.
        connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
        try:
            for setting in settings:
                connection.execute(f"PRAGMA {setting}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _connect_to_read(self) -> sqlite3.Connection:
        """SQLite wants to make a WAL and an index of it even to read, so each case has its way."""
        if not Path(self._wal).exists():
            connection = self._connect("immutable=1")
        elif Path(self._wal_index).exists():
            connection = self._connect("mode=ro")
        else:  # In exclusive mode the index is kept in memory. This VFS skips the lock for that.
            vfs = "win32-none" if os.name == "nt" else "unix-none"
            connection = self._connect(f"mode=ro&vfs={vfs}", "locking_mode = EXCLUSIVE")
        try:
            query = partial(_query, connection)
            if self._has_schema(query) and schema.version_of(query) < schema.VERSION:
                with closing(connection) as original:
                    connection = self._connect(None)
                    original.backup(connection)
                schema.migrate(partial(_query, connection), self._dialect)
        except BaseException:
            connection.close()
            raise
        return connection

    # Watching the files

    def _require_the_same_file(self) -> None:
        """SQLite goes on writing to a file that has lost its name, where nobody will find it."""
        size_before = self._size
        identity, size = _identity_and_size(self._file)
        # A file that is copied over this one keeps its identity. `VACUUM` shrinks it too.
        if identity == self._identity and size < size_before and not (size and self._is_sound()):
            self._identity = None
        if identity is None or identity != self._identity:
            raise self._replaced(self._file)
        self._size = size

    def _is_sound(self) -> bool:
        try:
            with closing(self._connect("mode=ro")) as fresh:  # With no pages in its cache.
                return _query(fresh, "PRAGMA integrity_check(1)", ()) == [("ok",)]
        except sqlite3.DatabaseError as error:
            if self._explain(error).code == "store_locked":
                raise
            return False

    def _require_the_same_wal(self, handle: _Handle) -> None:
        wal, _ = _identity_and_size(self._wal)
        handle.files = handle.files or wal
        if wal != handle.files:
            raise self._replaced(self._wal)

    def _watch_the_disk(self) -> None:
        if (now := time.monotonic()) < self._next_look_at_the_disk:
            return
        self._next_look_at_the_disk = now + _LOOK_AT_THE_DISK_EVERY
        with suppress(OSError):
            total, _, free = shutil.disk_usage(self._file)
            was_low = self._is_low_on_space
            self._is_low_on_space = free < min(_LOW_ON_SPACE, total / 5)
            if self._is_low_on_space and not was_low:
                logger().warning(
                    "The disk of %s is nearly full: %d MB are left. Free some space.",
                    *(self.path, free // 1_000_000),
                )

    # Errors

    def _explain(self, error: Exception) -> StoreError:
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

    def _replaced(self, file: str) -> StoreError:
        return StoreError(
            "store_changed",
            f"{file} was deleted or replaced while the store was open.",
            "Stop every worker, remove any -wal and -shm files of the old one, and open it again.",
        )

    @override
    def __repr__(self) -> str:
        return f"SqliteStore({str(self.path)!r})"


def _query(connection: sqlite3.Connection, statement: str, values: Sequence[Any]) -> list[Any]:
    return connection.execute(statement, values).fetchall()


def _neighbours(
    connection: sqlite3.Connection, table: str, column: str, ids: set[float]
) -> dict[int, bytes]:
    """The texts of the other rows that lie within a few pages of these, by row id."""
    found = {}
    for step, beyond in ((1, "> ? ORDER BY rowid"), (-1, "< ? ORDER BY rowid DESC")):
        select = f"SELECT rowid, CAST({column} AS BLOB) FROM {table} WHERE rowid {beyond}"
        for start in (id for id in ids if id + step not in ids):
            distance = 0
            with closing(connection.execute(select, (start,))) as rows:
                for id, text in rows:
                    if id in ids or distance > _NEARBY_BYTES or text is None:  # None is corrupt.
                        break
                    found[id] = text
                    distance += min(len(text), _LEAST_ON_A_PAGE)
    return found


def _identity_and_size(file: str) -> tuple[tuple[int, int] | None, int]:
    try:
        status = os.stat(file)  # noqa: PTH116 (on every call, and a Path would double its cost)
    except OSError:
        return None, 0
    return (status.st_dev, status.st_ino), status.st_size


def _last_change(file: str) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = Path(file).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


class _ForkGuard:
    """A SQLite connection that crosses a fork can corrupt its file, so each is closed first."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._handles: WeakSet[_Handle] = WeakSet()
        self._paused: list[_Handle] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._pause, after_in_parent=self._resume, after_in_child=self._resume
            )

    def watch(self, *handles: _Handle) -> None:
        with self._lock:
            self._handles.update(handles)

    def _pause(self) -> None:
        self._lock.acquire()
        for handle in [*self._handles]:
            handle.lock.acquire()
            self._paused.append(handle)
            handle.disconnect()

    def _resume(self) -> None:
        while self._paused:
            self._paused.pop().lock.release()
        self._lock.release()


_FORK_GUARD = _ForkGuard()
