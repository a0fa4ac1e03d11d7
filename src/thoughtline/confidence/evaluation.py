"""Measure scores against what turned out to be right."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import fsum

from attrs import field, frozen

from thoughtline.confidence.pairs import Pair, Tally, tally, unit_float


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
    """What accepting every answer that scored at least `score` would have given."""

    score: float
    accuracy: float
    accepted: int
    share: float


@frozen
class Evaluation:
    """How well scores rank answers, and how close they come to probabilities."""

    count: int
    accuracy: float
    auroc: float
    brier: float
    calibration_error: float
    reliability: tuple[Bin, ...] = field(repr=False)
    _tallies: tuple[Tally, ...] = field(repr=False)

    def threshold(self, accuracy: float) -> Threshold | None:
        """The lowest threshold whose accepted answers reach `accuracy`, if any does."""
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
    """Measure `(score, was it right)` pairs, with `bins` equal bins from 0 to 1."""
    if isinstance(bins, bool) or not isinstance(bins, int) or bins < 1:
        raise ValueError(f"bins must be a whole number, 1 or more, not {bins!r}.")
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


def _auroc(tallies: Sequence[Tally]) -> float:
    """How often a right answer outscores a wrong one. A tie counts as half."""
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
