"""Check pairs of score and outcome, and count them by score."""

from collections import Counter
from collections.abc import Iterable
from numbers import Real
from reprlib import repr as short_repr
from typing import Any

Pair = tuple[float, bool | int]

# A score, how many pairs have it, and how many of those were right. A plain tuple,
# because there may be a million.
Tally = tuple[float, int, int]


def tally(pairs: Iterable[Pair]) -> list[Tally]:
    """One tally for each distinct score, lowest first. Both outcomes must occur."""
    scores: list[float] = []
    right_scores: list[float] = []
    for index, pair in enumerate(pairs):
        try:
            score, was_right = _read(pair)
        except ValueError as error:
            raise ValueError(f"The pair at index {index} can't be used. {error}") from None
        scores.append(score)
        if was_right:
            right_scores.append(score)

    if not scores:
        raise ValueError("There are no pairs. Pass (score, outcome) pairs, such as (0.9, True).")
    if len(right_scores) in (0, len(scores)):
        raise ValueError(
            f"Every outcome is {bool(right_scores)}, so the pairs can't show how right answers "
            "differ from wrong ones. Label answers until there are some of each."
        )
    counts, right = Counter(scores), Counter(right_scores)
    return [(score, counts[score], right.get(score, 0)) for score in sorted(counts)]


def unit_float(value: Any, name: str) -> float:
    """`value` as a float, if it is a number from 0 to 1."""
    # The first test spares most values the slow abstract-class check.
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if is_number and 0 <= value <= 1:
        return float(value)
    hint = " Divide a percentage by 100." if is_number and 1 < value <= 100 else ""
    raise ValueError(f"{name} must be a number from 0 to 1, not {short_repr(value)}.{hint}")


def _read(pair: Any) -> tuple[float, bool]:
    try:
        score, outcome = pair
    except (TypeError, ValueError):
        raise ValueError(f"A pair must be (score, outcome), not {short_repr(pair)}.") from None
    if score is None:
        raise ValueError("Its score is None. Leave out answers that stated no confidence.")
    checked = unit_float(score, "A score")
    if outcome not in (True, False):
        raise ValueError(f"An outcome must be True, False, 1 or 0, not {short_repr(outcome)}.")
    return checked, bool(outcome)
