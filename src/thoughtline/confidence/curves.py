"""A curve given by its points: straight between them, level beyond them."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter

Point = tuple[float, float]


def interpolate(points: Sequence[Point], score: float) -> float:
    """The height at `score` of a curve that never falls."""
    index = bisect_right(points, score, key=itemgetter(0))
    if index == 0:
        return points[0][1]
    if index == len(points):
        return points[-1][1]
    (left, low), (right, high) = points[index - 1], points[index]
    # Rounding could otherwise lift the end of one segment above the start of the next.
    return min(high, low + (high - low) * ((score - left) / (right - left)))
