"""The seven levels of confidence, as scores and back."""

from enum import StrEnum, auto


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
