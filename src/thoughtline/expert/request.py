"""What an expert is given, on what terms, and how a review can fail."""

from collections.abc import Awaitable, Callable
from enum import StrEnum, auto
from os import PathLike
from pathlib import Path
from typing import Self

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, ReasoningError, invalid

DEFAULT_BUDGET = 400_000  # Characters of prompt.
MIN_BUDGET = 4_000
DEFAULT_TIMEOUT = 300.0  # Seconds, retries included.
MAX_TIMEOUT = 86_400

Folder = str | PathLike[str]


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


@attrs.frozen
class Terms:
    root: Path | None
    budget: int
    timeout: float

    @classmethod
    def of(
        cls, expert: Expert | None, root: Folder | None, budget: int, timeout: float | None
    ) -> Self:
        if v.counter("budget", budget) < MIN_BUDGET:
            raise invalid("budget", f"at least {MIN_BUDGET:,} characters", budget)
        if timeout is None:
            own = getattr(expert, "timeout", None)
            timeout = own if _is_timeout(own) else DEFAULT_TIMEOUT
        return cls(None if root is None else _folder(root), budget, checked_timeout(timeout))


def check_expert(expert: object) -> None:
    if not callable(expert):
        expected = "a function of a ReviewRequest, such as ModelExpert('provider:model')"
        raise invalid("expert", expected, expert)


def checked_timeout(seconds: float | None) -> float:
    if seconds is None or not _is_timeout(seconds):
        raise invalid("timeout", f"seconds, above 0 and up to {MAX_TIMEOUT:,}", seconds)
    return float(seconds)


def _is_timeout(value: object) -> bool:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return is_number and 0 < value <= MAX_TIMEOUT  # type: ignore[operator]


def _folder(root: Folder) -> Path:
    # An empty setting would otherwise open up the working directory.
    if not isinstance(root, str | PathLike) or root == "":
        raise invalid("root", "a folder's path", root)
    folder = Path(root).expanduser()
    if not folder.is_dir():
        raise InputError(
            "invalid_value",
            f"root {str(root)!r} is not a folder.",
            "Name the folder whose files the expert may read, or leave root out.",
        )
    return folder.resolve()
