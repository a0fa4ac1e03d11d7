"""Calls a plain or async expert, from plain or async code, and waits no longer than a deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from inspect import isawaitable
from threading import Thread
from typing import Any, TypeVar

from thoughtline.core.limits import MAX_REVIEW
from thoughtline.expert.request import (
    Expert,
    ReviewError,
    ReviewRequest,
    empty_answer,
    failed,
    timed_out,
)

T = TypeVar("T")


def ask(expert: Expert, request: ReviewRequest, timeout: float) -> str:
    """The expert's answer, or a `ReviewError` after at most `timeout` seconds."""

    def work() -> object:
        answer = expert(request)
        # This thread has no loop, even if the caller's has.
        return asyncio.run(_before(timeout, answer)) if isawaitable(answer) else answer

    outcome = _in_thread(work)
    wait([outcome], timeout)
    return _text(outcome, timeout)


async def aask(expert: Expert, request: ReviewRequest, timeout: float) -> str:
    """Like `ask`. An async expert runs on the caller's event loop."""

    async def work() -> object:
        answer = await asyncio.wrap_future(_in_thread(lambda: expert(request)))
        return await answer if isawaitable(answer) else answer

    return await _before(timeout, work())


async def _before(timeout: float, answer: Awaitable[object]) -> str:
    # Unlike wait_for, this does not wait for an expert that ignores being cancelled.
    task = asyncio.ensure_future(answer)
    try:
        await asyncio.wait([task], timeout=timeout)
        return _text(task, timeout)
    finally:
        task.add_done_callback(lambda late: late.cancelled() or late.exception())
        task.cancel()


def _text(outcome: "Future[Any] | asyncio.Future[Any]", timeout: float) -> str:
    if not outcome.done():
        raise timed_out(timeout)
    error = asyncio.CancelledError() if outcome.cancelled() else outcome.exception()
    if isinstance(error, ReviewError):
        raise error
    if error is not None:
        raise failed(error) from error
    answer = outcome.result()
    if answer is not None and not isinstance(answer, str):
        raise ReviewError("review_failed", f"The expert gave a {type(answer).__name__}, not text.")
    if not answer or answer.isspace():
        raise empty_answer()
    if len(answer) > MAX_REVIEW:
        raise ReviewError(
            "review_failed", f"The expert's answer is over {MAX_REVIEW:,} characters."
        )
    return answer


def _in_thread(work: Callable[[], T]) -> Future[T]:
    """A hung expert in a pool would starve other work, and keep the process from exiting."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001 - the waiting caller reports it
            # An event loop would stop on SystemExit, and can't pass StopIteration on.
            fatal = isinstance(error, StopIteration) or not isinstance(error, Exception)
            outcome.set_exception(failed(error) if fatal else error)

    Thread(target=copy_context().run, args=(run,), name="thoughtline-expert", daemon=True).start()
    return outcome
