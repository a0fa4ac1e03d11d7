"""Keeps the calls of a parallel batch in the model's order."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, contextmanager, suppress
from threading import Lock
from time import monotonic
from typing import Generic, TypeVar

from thoughtline.core.errors import invalid

PATIENCE = 2.0
_REMEMBERED = 1024

T = TypeVar("T")


class FirstCome(Generic[T]):
    """Values that parallel calls agree on: the first to ask for a key sets it. Old keys go."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def settle(self, key: Hashable, value: T) -> T:
        with self._lock:
            value = self._values.setdefault(key, value)
            self._values.move_to_end(key)
            if len(self._values) > _REMEMBERED:
                self._values.popitem(last=False)
            return value


class Place:
    """One call's place in its batch. Threads and coroutines can both wait on it."""

    def __init__(self) -> None:
        self.begun: Future[None] = Future()
        self.ended: Future[None] = Future()
        for signal in (self.begun, self.ended):
            signal.set_running_or_notify_cancel()  # So that a waiter who leaves can't cancel it.

    @contextmanager
    def held(self) -> Iterator[None]:
        _give(self.begun)
        try:
            yield
        finally:
            _give(self.ended)


class Order:
    """Makes each call wait for those before it.

    A framework doesn't say when it skips, rejects or interrupts a call. So one that has not begun
    within `patience` seconds is passed over.
    """

    def __init__(self, patience: float) -> None:
        if type(patience) not in (int, float) or not 0 <= patience <= 3600:
            raise invalid("patience", "a number of seconds from 0 to 3,600", patience)
        self._patience = patience
        self._places: FirstCome[Place] = FirstCome()

    def place(self, key: Hashable) -> Place:
        """The place with this key, for whichever call of the batch asks first."""
        return self._places.settle(key, Place())

    @contextmanager
    def turn(self, own: Place, earlier: Sequence[Place]) -> Iterator[None]:
        with own.held():
            for signal, timeout in self._waits(earlier):
                with suppress(TimeoutError):
                    signal.result(timeout)
            yield

    @asynccontextmanager
    async def async_turn(self, own: Place, earlier: Sequence[Place]) -> AsyncIterator[None]:
        with own.held():
            for signal, timeout in self._waits(earlier):
                with suppress(TimeoutError):
                    await asyncio.wait_for(asyncio.wrap_future(signal), timeout)
            yield

    def _waits(self, earlier: Sequence[Place]) -> Iterator[tuple[Future[None], float | None]]:
        deadline = monotonic() + self._patience
        for place in earlier:
            if not place.begun.done():
                yield place.begun, max(0, deadline - monotonic())
            if place.begun.done() and not place.ended.done():
                yield place.ended, None
                deadline = monotonic() + self._patience


def _give(signal: Future[None]) -> None:
    with suppress(InvalidStateError):  # A replayed call holds its place a second time.
        signal.set_result(None)
