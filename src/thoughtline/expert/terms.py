"""The operator's terms for a review, checked once."""

from os import PathLike
from pathlib import Path
from typing import Self

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, invalid
from thoughtline.expert.limits import DEFAULT_TIMEOUT, MAX_TIMEOUT, MIN_BUDGET
from thoughtline.expert.request import Expert

Folder = str | PathLike[str]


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
