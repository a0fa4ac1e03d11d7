"""Turn several confidences into one score: along one chain, or across attempts."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from math import fsum
from numbers import Real
from reprlib import repr as short_repr
from typing import Any, TypeVar

Aggregator = Callable[[Sequence[float]], float]
Answer = TypeVar("Answer", bound=Hashable)
T = TypeVar("T")

# Further back than this, a weight is below a float's precision.
_HORIZON = 64
_PLACES = 12  # Below this, a difference is rounding error.


def mean(scores: Sequence[float]) -> float:
    """The plain average.

    Raises:
        ValueError: There are no scores.
    """
    _require_some(scores)
    # Rounding alone would put the mean of three 0.7s below a threshold of 0.7.
    return float(min(max(fsum(scores) / len(scores), min(scores)), max(scores)))


def recent(scores: Sequence[float]) -> float:
    """An average of scores, oldest first, whose weight halves with each step back.

    Raises:
        ValueError: There are no scores.
    """
    _require_some(scores)
    average = weight = 0.0
    for score in scores[-_HORIZON:]:
        weight = weight / 2 + 1
        average += (score - average) / weight  # In this form, equal scores give exactly that score.
    return average


def cautious(scores: Sequence[float]) -> float:
    """Halfway between `recent` and the lowest score.

    Raises:
        ValueError: There are no scores.
    """
    return (recent(scores) + min(scores)) / 2


def agreement(attempts: Iterable[tuple[Answer | None, float | None]]) -> dict[Answer, float]:
    """Score each answer by how far independent attempts at one question agree on it.

    An answer's score is the sum of its attempts' confidences, divided by the number of attempts.

    Args:
        attempts: `(answer, confidence)` pairs. Equal answers count as one. An answer of None is
            an attempt that reached none: it lowers every score, and its confidence may be None.

    Returns:
        The answers and their scores, best first. Of two that tie, the earlier comes first.

    Raises:
        ValueError: An attempt is not a pair, its answer is not hashable, or its confidence is
            not a number from 0 to 1.
    """
    confidences: dict[Answer, list[float]] = {}
    count = 0
    for answer, confidence in checked_pairs(attempts, "(answer, confidence)", _attempt):
        count += 1
        if answer is not None:
            confidences.setdefault(answer, []).append(confidence)
    scores = {answer: mean(each) * (len(each) / count) for answer, each in confidences.items()}
    return dict(sorted(scores.items(), key=lambda item: -round(item[1], _PLACES)))


def _attempt(answer: Any, confidence: Any) -> tuple[Any, float]:
    try:
        hash(answer)
    except TypeError:
        raise ValueError(
            f"An answer must be hashable, such as text or a tuple, not {short_repr(answer)}."
        ) from None
    if confidence is not None:
        return answer, unit_float(confidence, "A confidence")
    if answer is not None:
        raise ValueError("Its confidence is None. For a plain vote, give each attempt 1.")
    return None, 0.0


def _require_some(scores: Sequence[float]) -> None:
    if len(scores) == 0:
        raise ValueError("There are no scores to aggregate. Pass at least one.")


def unit_float(value: Any, name: str) -> float:
    """`value` as a float, if it is a number from 0 to 1."""
    # The first test spares most values the slow abstract-class check.
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if is_number and 0 <= value <= 1:
        return float(value)
    hint = " Divide a percentage by 100." if is_number and 1 < value <= 100 else ""
    raise ValueError(f"{name} must be a number from 0 to 1, not {short_repr(value)}.{hint}")


def checked_pairs(pairs: Iterable[Any], shape: str, check: Callable[[Any, Any], T]) -> Iterator[T]:
    """What `check` makes of each pair. An error says which pair was wrong."""
    if isinstance(pairs, str | Mapping) or not isinstance(pairs, Iterable):
        raise ValueError(f"Pass a list of {shape} pairs, not {short_repr(pairs)}.")
    for index, pair in enumerate(pairs):
        try:
            try:
                first, second = pair
            except (TypeError, ValueError):
                raise ValueError(f"A pair must be {shape}, not {short_repr(pair)}.") from None
            yield check(first, second)
        except ValueError as error:
            raise ValueError(f"The pair at index {index} can't be used. {error}") from None
