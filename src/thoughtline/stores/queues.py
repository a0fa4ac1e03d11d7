"""Blocking work run off the event loop, in order within each conversation."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from thoughtline.core.listeners import begin_telling, finish_telling

T = TypeVar("T")

_MOST_THREADS = 1_000


class Queues:
    """One thread drains each queue, so even a cancelled caller can't let later work overtake.

    The pool grows on demand. With the event loop's small one, a few slow conversations would
    hold up all the others.
    """

    def __init__(self) -> None:
        self._enter_process()

    def _enter_process(self) -> None:
        self._pid = os.getpid()
        self._lock = Lock()
        self._waiting: dict[str, deque[tuple[Callable[[], Any], Future[Any]]]] = {}
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "thoughtline-queue")

    def is_busy(self, key: str) -> bool:
        return key in self._waiting

    def submit(self, key: str, work: Callable[[], T]) -> Future[T]:
        if self._pid != os.getpid():  # Threads do not survive a fork.
            self._enter_process()
        outcome: Future[T] = Future()
        with self._lock:
            if key not in self._waiting:
                self._threads.submit(self._drain, key)
                self._waiting[key] = deque()
            self._waiting[key].append((partial(copy_context().run, work), outcome))
        return outcome

    async def run(self, key: str, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(key, work))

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


class Announcements:
    """Tells listeners of one async call: plain ones in a thread, and async ones on the loop."""

    def __init__(self, queues: Queues, conversation: str) -> None:
        self._queues, self._conversation = queues, conversation
        self._loop = asyncio.get_running_loop()
        self._pending: list[Future[Future[None] | None]] = []

    def announce(self, listener: Callable[[T], object] | None, news: T) -> None:
        """Put the news in the conversation's queue, without waiting. Any thread may call this."""
        if listener is not None:
            work = partial(self._tell, listener, news)
            self._pending.append(self._queues.submit(self._conversation, work))

    async def all_heard(self) -> None:
        # Shielded, since a caller that leaves must not take a listener's news with it.
        for called in self._pending:
            if rest := await asyncio.shield(asyncio.wrap_future(called)):
                await asyncio.shield(asyncio.wrap_future(rest))

    def _tell(self, listener: Callable[[T], object], news: T) -> Future[None] | None:
        rest = begin_telling(listener, news)
        if rest is not None and not self._loop.is_closed():
            return asyncio.run_coroutine_threadsafe(finish_telling(rest), self._loop)
        if rest is not None:
            asyncio.run(finish_telling(rest))
        return None
