"""Turn the stated confidences of a chain, oldest first, into one score."""

from collections.abc import Callable, Sequence
from math import fsum

Aggregator = Callable[[Sequence[float]], float]

# Further back than this, a weight is below a float's precision.
_HORIZON = 64


def mean(scores: Sequence[float]) -> float:
    """The plain average."""
    _require_some(scores)
    return fsum(scores) / len(scores)


def recent(scores: Sequence[float]) -> float:
    """An average whose weight halves with each step back."""
    _require_some(scores)
    average = weight = 0.0
    for score in scores[-_HORIZON:]:
        weight = weight / 2 + 1
        average += (score - average) / weight  # In this form, equal scores give exactly that score.
    return average


def cautious(scores: Sequence[float]) -> float:
    """Halfway between `recent` and the lowest score."""
    return (recent(scores) + min(scores)) / 2


def _require_some(scores: Sequence[float]) -> None:
    if len(scores) == 0:
        raise ValueError("There are no scores to aggregate. Pass at least one.")
