"""What an expert is given, on what terms, how a review can fail, and the levels of confidence."""

import os
from collections.abc import Awaitable, Callable
from enum import StrEnum, auto
from pathlib import Path
from typing import Self

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, ReasoningError, invalid

DEFAULT_BUDGET = 400_000  # Characters of prompt.
MIN_BUDGET = 4_000
DEFAULT_TIMEOUT = 300.0  # Seconds, retries included.
MAX_TIMEOUT = 86_400

Folder = str | os.PathLike[str]


class ThinkingMode(StrEnum):
    """How hard the expert should think."""

    MINIMAL = auto()
    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()
    MAX = auto()

    @classmethod
    def checked(cls, mode: str | None) -> Self | None:
        """The mode of that name, or None for None.

        Raises:
            InputError: No mode has that name.
        """
        return None if mode is None else v.member("thinking_mode", mode, cls)


@attrs.frozen
class Picture:
    """An image for the expert.

    Attributes:
        name: What the prompt calls it.
        media_type: Such as "image/png", going by its bytes.
        data: The image itself.
    """

    name: str
    media_type: str
    data: bytes = attrs.field(repr=False)


@attrs.frozen
class ReviewRequest:
    """What an expert is asked. A setting that is None is left to the expert.

    Attributes:
        prompt: The instructions and the whole record.
        model: The model that the caller chose.
        temperature: From 0 to 1.
        thinking_mode: How hard to think.
        images: The images that the prompt lists, in its order.
        omitted: What was cut or left out, and why.
    """

    prompt: str = attrs.field(repr=lambda prompt: f"<{len(prompt):,} characters>")
    model: str | None = None
    temperature: float | None = None
    thinking_mode: ThinkingMode | None = None
    images: tuple[Picture, ...] = ()
    omitted: tuple[str, ...] = ()


class Answer(str):
    """An expert's text, with what the expert itself had to leave out of the request."""

    omitted: tuple[str, ...]

    def __new__(cls, text: str, omitted: tuple[str, ...] = ()) -> Self:
        answer = super().__new__(cls, text)
        answer.omitted = omitted
        return answer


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
    """What the operator allows a review: which files, how long a prompt, how many seconds."""

    root: Path | None
    budget: int
    timeout: float

    @classmethod
    def of(
        cls, expert: Expert | None, root: Folder | None, budget: int, timeout: float | None
    ) -> Self:
        """Check the terms. The timeout defaults to the expert's own, if it has one."""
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
    return (
        isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= MAX_TIMEOUT
    )


def _folder(root: Folder) -> Path:
    # An empty setting would otherwise open up the working directory.
    if not isinstance(root, str | os.PathLike) or root == "":
        raise invalid("root", "a folder's path", root)
    folder = Path(os.path.expanduser(root))
    if not folder.is_dir():
        raise InputError(
            "invalid_value",
            f"root {str(root)!r} is not a folder.",
            "Name the folder whose files the expert may read, or leave root out.",
        )
    return folder.resolve()


class Level(StrEnum):
    """How sure an investigator is, least first."""

    EXPLORING = auto()
    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()
    VERY_HIGH = auto()
    ALMOST_CERTAIN = auto()
    CERTAIN = auto()


SCORES = dict(zip(Level, (0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1.0), strict=True))
_NAMES = {score: level.value for level, score in SCORES.items()}


def level_of(score: float | None) -> str | None:
    """The name of the level nearest to a score."""
    if score is None:
        return None
    return _NAMES.get(score) or _NAMES[min(_NAMES, key=lambda known: abs(known - score))]
