"""How a session reaches the store that keeps it."""

from collections.abc import Callable, Iterable
from typing import NoReturn, Protocol

from thoughtline.core.errors import StoreError
from thoughtline.core.values import Thought

Compose = Callable[[Iterable[Thought]], Thought]


class Journal(Protocol):
    """One session's thoughts in a store."""

    def read(self, after: int) -> Iterable[Thought]:
        """The stored thoughts numbered above `after`, in order."""

    def append(self, after: int, compose: Compose) -> Thought:
        """Store and return `compose(self.read(after))`, with no other writer in between."""


class Detached:
    """The journal of a session that has lost its store: a write would be silently unsaved."""

    def __init__(self, code: str, problem: str, remedy: str) -> None:
        self._refusal = (code, problem, remedy)

    def refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise StoreError(*self._refusal)

    read = append = refuse
