"""SQLite connections that threads can share, and that never cross a fork."""

import os
import sqlite3
from threading import Lock, RLock
from weakref import WeakSet


class Line:
    """A connection that opens on first use, and the lock for using it."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.connection: sqlite3.Connection | None = None

    def disconnect(self) -> None:
        if self.connection:
            self.connection.close()
            self.connection = None


class _ForkGuard:
    """A SQLite connection that crosses a fork can corrupt its file, so each is closed first."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._writers: WeakSet[Line] = WeakSet()
        self._readers: WeakSet[Line] = WeakSet()
        self._paused: list[Line] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._pause, after_in_parent=self._resume, after_in_child=self._resume
            )

    def watch(self, writer: Line, reader: Line) -> None:
        with self._lock:
            self._writers.add(writer)
            self._readers.add(reader)

    def _pause(self) -> None:
        self._lock.acquire()
        for line in (*self._writers, *self._readers):  # A write may read, so in this order.
            line.lock.acquire()
            self._paused.append(line)
            line.disconnect()

    def _resume(self) -> None:
        while self._paused:
            self._paused.pop().lock.release()
        self._lock.release()


FORK_GUARD = _ForkGuard()
