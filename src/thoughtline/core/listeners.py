"""Telling users' listeners, and the operator's log, what has happened."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from thoughtline.core.errors import invalid
from thoughtline.core.values import Thought

if TYPE_CHECKING:
    from asyncio import Task
    from logging import Logger

T = TypeVar("T")
Listener = Callable[[Thought], object]

# An event loop holds its tasks only weakly.
_unfinished_tasks: set[object] = set()


def logger() -> "Logger":
    import logging  # Slow to import, and rarely needed.

    return logging.getLogger("thoughtline")


def checked_listener(name: str, listener: T) -> T:
    if listener is not None and not callable(listener):
        raise invalid(name, "a plain or async function of one argument", listener)
    return listener


def tell(listener: Callable[[T], object], news: T) -> None:
    """Call a listener. An async one joins this thread's event loop or, with none, runs now."""
    if (rest := begin_telling(listener, news)) is None:
        return
    import asyncio  # Slow to import.

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(finish_telling(rest))
    else:
        in_the_background(finish_telling(rest))


def in_the_background(work: Coroutine[Any, Any, None]) -> "Task[None]":
    """Run `work` on this thread's event loop, whether or not anything waits for it."""
    import asyncio

    task = asyncio.ensure_future(work)
    _unfinished_tasks.add(task)
    task.add_done_callback(_unfinished_tasks.discard)
    return task


def begin_telling(listener: Callable[[T], object], news: T) -> Awaitable[object] | None:
    """Call a listener, and return what is left to await. The work is done, so it can't fail it."""
    try:
        result = listener(news)
    except Exception:  # noqa: BLE001
        logger().exception("A listener failed on %s", _subject(news))
        return None
    return result if isinstance(result, Awaitable) else None


async def finish_telling(rest: Awaitable[object]) -> None:
    try:
        await rest
    except Exception:  # noqa: BLE001
        logger().exception("An async listener failed")


def _subject(news: object) -> str:
    return f"thought {news.number}" if isinstance(news, Thought) else "a reply"
