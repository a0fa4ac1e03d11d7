"""Measure scores against what turned out to be right."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import fsum
from reprlib import repr as short_repr
from typing import Any

from attrs import field, frozen

from thoughtline.confidence.aggregators import checked_pairs, unit_float

MAX_BINS = 1_000_000

Pair = tuple[float, bool | int]

# A score, how many pairs have it, and how many of those were right. A plain tuple,
# because there may be a million.
Tally = tuple[float, int, int]


@frozen
class Bin:
    """The answers that scored above `low` and up to `high`. The first bin includes 0."""

    low: float
    high: float
    count: int
    mean_score: float
    accuracy: float


@frozen
class Threshold:
    """What accepting every answer that scored at least `score` would have given.

    Attributes:
        score: The lowest score that is accepted.
        accuracy: The share of the accepted answers that were right.
        accepted: How many answers were accepted.
        share: That number, as a share of all the answers.
    """

    score: float
    accuracy: float
    accepted: int
    share: float


@frozen
class Evaluation:
    """How well scores rank answers, and how close they come to probabilities.

    Attributes:
        count: The number of pairs.
        accuracy: The share of them that were right.
        auroc: How often a right answer outscores a wrong one. A tie counts as half.
        brier: The mean squared gap between score and outcome.
        calibration_error: The gap between a bin's mean score and its accuracy, averaged by count.
        reliability: The bins that have answers, lowest first.
    """

    count: int
    accuracy: float
    auroc: float
    brier: float
    calibration_error: float
    reliability: tuple[Bin, ...] = field(repr=False)
    _tallies: tuple[Tally, ...] = field(repr=False)

    def threshold(self, accuracy: float) -> Threshold | None:
        """The lowest threshold whose accepted answers reach `accuracy`, if any does.

        Raises:
            ValueError: `accuracy` is not a number from 0 to 1.
        """
        wanted = unit_float(accuracy, "The wanted accuracy")
        accepted, accepted_right = self.count, sum(right for _, _, right in self._tallies)
        for score, count, right in self._tallies:
            reached = accepted_right / accepted
            if reached >= wanted:
                return Threshold(score, reached, accepted, accepted / self.count)
            accepted -= count
            accepted_right -= right
        return None


def evaluate(pairs: Iterable[Pair], *, bins: int = 10) -> Evaluation:
    """Measure how well scores tell right answers from wrong ones.

    Args:
        pairs: `(score, was it right)` for each answer.
        bins: How many equal bins to divide the scale from 0 to 1 into.

    Raises:
        ValueError: A pair is not a score from 0 to 1 and a boolean, the pairs lack a right or a
            wrong answer, or `bins` is not from 1 to 1,000,000.
    """
    if isinstance(bins, bool) or not isinstance(bins, int) or not 1 <= bins <= MAX_BINS:
        raise ValueError(
            f"bins must be a whole number from 1 to {MAX_BINS:,}, not {short_repr(bins)}."
        )
    tallies = tally(pairs)
    total = sum(count for _, count, _ in tallies)
    reliability = tuple(_reliability(tallies, bins))
    squared_error = fsum(
        right * (1 - score) ** 2 + (count - right) * score**2 for score, count, right in tallies
    )
    gap = fsum(row.count * abs(row.mean_score - row.accuracy) for row in reliability)
    return Evaluation(
        count=total,
        accuracy=sum(right for _, _, right in tallies) / total,
        auroc=_auroc(tallies),
        brier=squared_error / total,
        calibration_error=gap / total,
        reliability=reliability,
        tallies=tuple(tallies),
    )


def tally(pairs: Iterable[Pair]) -> list[Tally]:
    """One tally for each distinct score, lowest first. Both outcomes must occur."""
    scores: list[float] = []
    right_scores: list[float] = []
    for score, was_right in checked_pairs(pairs, "(score, outcome)", _labelled):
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


def _labelled(score: Any, outcome: Any) -> tuple[float, bool]:
    if score is None:
        raise ValueError("Its score is None. Leave out answers that stated no confidence.")
    checked = unit_float(score, "A score")
    if outcome not in (True, False):
        raise ValueError(f"An outcome must be True, False, 1 or 0, not {short_repr(outcome)}.")
    return checked, bool(outcome)


def _auroc(tallies: Sequence[Tally]) -> float:
    wins = 0.0
    right_so_far = wrong_so_far = 0
    for _, count, right in tallies:
        wrong = count - right
        wins += right * (wrong_so_far + wrong / 2)
        right_so_far += right
        wrong_so_far += wrong
    return wins / (right_so_far * wrong_so_far)


def _reliability(tallies: Sequence[Tally], bins: int) -> Iterator[Bin]:
    # Comparing with edges is exact where multiplying is not: 0.07 * 100 is above 7.
    edges = [index / bins for index in range(1, bins)]
    for index, group in groupby(tallies, key=lambda row: bisect_left(edges, row[0])):
        rows = list(group)
        total = sum(count for _, count, _ in rows)
        yield Bin(
            low=index / bins,
            high=(index + 1) / bins,
            count=total,
            mean_score=fsum(score * count for score, count, _ in rows) / total,
            accuracy=sum(right for _, _, right in rows) / total,
        )
