"""Fit a staircase: any rising shape, so it needs many labels."""

from collections.abc import Iterable, Sequence

from thoughtline.confidence.curves import Point, interpolate
from thoughtline.confidence.pairs import Tally

# Each step is given this many imaginary labels, so one made of a few real ones stays modest.
_PRIOR_LABELS = 20

# A step's lowest and highest score, its number of labels, and how many were right.
_Step = tuple[float, float, float, float]


def isotonic_curve(tallies: Sequence[Tally], prior: Sequence[Point]) -> list[Point]:
    """Isotonic regression, with each step drawn toward the curve `prior`."""
    steps = _pool((score, score, count, right) for score, count, right in tallies)
    # Short steps move further than long ones and may pass them, hence the second pooling.
    steps = _pool(_draw_toward(prior, step) for step in steps)
    return [(score, right / count) for low, high, count, right in steps for score in (low, high)]


def _draw_toward(prior: Sequence[Point], step: _Step) -> _Step:
    low, high, count, right = step
    expected = interpolate(prior, (low + high) / 2)
    return low, high, count + _PRIOR_LABELS, right + _PRIOR_LABELS * expected


def _pool(steps: Iterable[_Step]) -> list[_Step]:
    """Merge neighbours until each step is higher than the one before."""
    pooled: list[_Step] = []
    for low, high, count, right in steps:
        while pooled and pooled[-1][3] / pooled[-1][2] >= right / count:
            low, _, earlier_count, earlier_right = pooled.pop()
            count += earlier_count
            right += earlier_right
        pooled.append((low, high, count, right))
    return pooled
