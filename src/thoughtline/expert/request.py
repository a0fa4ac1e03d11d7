"""What an expert is given, and how a review can fail."""

from collections.abc import Awaitable, Callable
from enum import StrEnum, auto

import attrs

from thoughtline.core.errors import ReasoningError


class ThinkingMode(StrEnum):
    """How hard the expert should think."""

    MINIMAL = auto()
    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()
    MAX = auto()


@attrs.frozen
class Picture:
    """An image for the expert. The prompt calls it by `name`."""

    name: str
    media_type: str
    data: bytes = attrs.field(repr=False)


@attrs.frozen
class ReviewRequest:
    """`prompt` is the whole case, instructions included. None leaves a setting to the expert."""

    prompt: str = attrs.field(repr=lambda prompt: f"<{len(prompt):,} characters>")
    model: str | None = None
    temperature: float | None = None
    thinking_mode: ThinkingMode | None = None
    images: tuple[Picture, ...] = ()
    omitted: tuple[str, ...] = ()


Expert = Callable[[ReviewRequest], str | Awaitable[str]]


class ReviewError(ReasoningError):
    """No review took place. Its text is shown to the calling model, so it holds no secret."""


def timed_out(seconds: float) -> ReviewError:
    return ReviewError("review_timeout", f"The expert gave no answer in {seconds:g} seconds.")


def empty_answer() -> ReviewError:
    return ReviewError("review_empty", "The expert's answer was empty.")


def failed(error: BaseException) -> ReviewError:
    """Clients quote keys and URLs in their messages, so only the type and status are passed on."""
    status = getattr(error, "status_code", None)
    cause = f"HTTP {status}" if type(status) is int else type(error).__name__
    return ReviewError("review_failed", f"The expert failed with {cause}.")
