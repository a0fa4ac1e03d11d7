"""Blocking work run off the event loop, in order within each conversation."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Queues:
    """One thread drains each queue, so even a cancelled caller can't let later work overtake."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._waiting: dict[str, deque[tuple[Callable[[], Any], Future[Any]]]] = {}

    async def run(self, key: str, work: Callable[[], T]) -> T:
        outcome: Future[T] = Future()
        with self._lock:
            if key not in self._waiting:
                asyncio.get_running_loop().run_in_executor(None, self._drain, key)
                self._waiting[key] = deque()
            self._waiting[key].append((partial(copy_context().run, work), outcome))
        return await asyncio.wrap_future(outcome)

    def _drain(self, key: str) -> None:
        while True:
            with self._lock:
                if not self._waiting[key]:
                    del self._waiting[key]
                    return
                work, outcome = self._waiting[key].popleft()
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work())
                except BaseException as error:  # noqa: BLE001 - raised again in the caller
                    outcome.set_exception(error)
