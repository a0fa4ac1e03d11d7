"""Learn from labelled answers how often each score turns out right.

The curve is a blend of two fits. A logistic one has two parameters, so a few labels are enough.
An isotonic one is a staircase of any rising shape, so it needs many.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import exp, log, log1p, tanh
from operator import itemgetter
from reprlib import repr as short_repr
from typing import Any, Self

from attrs import field, frozen

from thoughtline.confidence.aggregators import Aggregator, unit_float
from thoughtline.confidence.evaluation import Pair, Tally, tally

# With this many labels, the logistic and the isotonic curve count equally.
_EVEN_BLEND_LABELS = 100
# Each stair is given this many imaginary labels, so one made of a few real ones stays modest.
_PRIOR_LABELS = 20
# The logistic fit rounds scores to this many positions, so it costs the same for any input.
_POSITIONS = 1000
_SEGMENTS = 32
_MAX_STEPS = 100
_LONGEST_STEP = 5.0

# A score and its probability.
Point = tuple[float, float]
# A stair's lowest and highest score, its number of labels, and how many were right.
_Stair = tuple[float, float, float, float]
# A position from 0 to 1, its number of labels, and the sum of their targets.
_Row = tuple[float, int, float]


def _checked_points(points: Iterable[Sequence[float]]) -> tuple[Point, ...]:
    try:
        unpacked = [(score, probability) for score, probability in points]
    except (TypeError, ValueError):
        unpacked = []
    if not unpacked:
        raise ValueError(
            "A calibration's points must be one or more (score, probability) pairs, "
            f"not {short_repr(points)}."
        )
    checked = tuple(
        (unit_float(score, "A point's score"), unit_float(probability, "A point's probability"))
        for score, probability in unpacked
    )
    for earlier, later in pairwise(checked):
        if later[0] <= earlier[0] or later[1] < earlier[1]:
            raise ValueError(
                f"The point {later} can't follow {earlier}: scores must rise, and probabilities "
                "must not fall. To learn a calibration from outcomes, use Calibration.fit."
            )
    return checked


@frozen
class Calibration:
    """Call it with a score to get the probability that the answer is right.

    The curve runs straight between its `points`, is level beyond them, and never falls.

    Raises:
        ValueError: A point or a score is not from 0 to 1, or the points are out of order.
    """

    points: tuple[Point, ...] = field(
        converter=_checked_points, repr=lambda points: f"<{len(points)} points>"
    )

    @classmethod
    def fit(cls, pairs: Iterable[Pair]) -> Self:
        """Learn a calibration from outcomes.

        Args:
            pairs: `(score, was it right)` for each answer.

        Raises:
            ValueError: A pair is not a score from 0 to 1 and a boolean, or the pairs lack a right
                or a wrong answer.
        """
        tallies = tally(pairs)
        labels = sum(count for _, count, _ in tallies)
        right = sum(right for _, _, right in tallies)
        # The rule of succession: the most that an unbroken run of this length could show.
        floor, ceiling = 1 / (labels - right + 2), (right + 1) / (right + 2)

        smooth = logistic_curve(tallies, floor, ceiling)
        stepped = isotonic_curve(tallies, prior=smooth)
        trust = labels / (labels + _EVEN_BLEND_LABELS)

        points = []
        probability = floor
        for score in sorted({score for score, _ in smooth + stepped}):
            blend = trust * interpolate(stepped, score) + (1 - trust) * interpolate(smooth, score)
            # Never below the last point: on a level stretch, rounding could make a dip.
            probability = min(max(blend, probability), ceiling)
            points.append((score, probability))
        return cls(points)

    def __call__(self, score: float) -> float:
        return interpolate(self.points, unit_float(score, "A score"))

    def after(self, aggregator: Aggregator) -> Aggregator:
        """An aggregator that runs `aggregator`, then calibrates its score.

        Raises:
            TypeError: `aggregator` is not a function.
        """
        if not callable(aggregator):
            raise TypeError(
                f"An aggregator must be a function such as min, not {short_repr(aggregator)}. "
                "To calibrate one score, call the calibration with it."
            )
        return _Calibrated(aggregator, self)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for `json.dumps`."""
        return {"points": [list(point) for point in self.points]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The calibration that `to_dict` described.

        Raises:
            ValueError: `data` does not describe a valid curve.
        """
        if not isinstance(data, Mapping) or set(data) != {"points"}:
            raise ValueError(
                'A saved calibration is a mapping with the one key "points", '
                f"not {short_repr(data)}. Pass what Calibration.to_dict returned."
            )
        return cls(data["points"])


@frozen
class _Calibrated:
    """A class rather than a closure, so that it can be pickled and compared."""

    aggregator: Aggregator
    calibration: Calibration

    def __call__(self, scores: Sequence[float]) -> float:
        return self.calibration(self.aggregator(scores))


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


def isotonic_curve(tallies: Sequence[Tally], prior: Sequence[Point]) -> list[Point]:
    """Isotonic regression, with each stair drawn toward the curve `prior`."""
    stairs = _pool((score, score, count, right) for score, count, right in tallies)
    # Short stairs move further than long ones and may pass them, hence the second pooling.
    stairs = _pool(_draw_toward(prior, stair) for stair in stairs)
    return [(score, right / count) for low, high, count, right in stairs for score in (low, high)]


def _draw_toward(prior: Sequence[Point], stair: _Stair) -> _Stair:
    low, high, count, right = stair
    expected = interpolate(prior, (low + high) / 2)
    return low, high, count + _PRIOR_LABELS, right + _PRIOR_LABELS * expected


def _pool(stairs: Iterable[_Stair]) -> list[_Stair]:
    """Merge neighbours until each stair is higher than the one before."""
    pooled: list[_Stair] = []
    for low, high, count, right in stairs:
        while pooled and pooled[-1][3] / pooled[-1][2] >= right / count:
            low, _, earlier_count, earlier_right = pooled.pop()
            count += earlier_count
            right += earlier_right
        pooled.append((low, high, count, right))
    return pooled


def logistic_curve(tallies: Sequence[Tally], floor: float, ceiling: float) -> list[Point]:
    """The best curve that never falls, from the lowest score seen to the highest.

    A wrong answer counts as `floor` and a right one as `ceiling`. That keeps the slope
    finite when the scores separate the outcomes perfectly.
    """
    lowest, highest = tallies[0][0], tallies[-1][0]
    span = highest - lowest
    counts: defaultdict[int, int] = defaultdict(int)
    targets: defaultdict[int, float] = defaultdict(float)
    for score, count, right in tallies:
        position = round((score - lowest) / span * _POSITIONS) if span else 0
        counts[position] += count
        targets[position] += right * ceiling + (count - right) * floor

    intercept, slope = _solve([(at / _POSITIONS, counts[at], targets[at]) for at in counts])
    positions = [segment / _SEGMENTS for segment in range(_SEGMENTS + 1)]
    return [(min(highest, lowest + span * x), _sigmoid(intercept + slope * x)) for x in positions]


def _solve(rows: Sequence[_Row]) -> tuple[float, float]:
    """The intercept and slope with the least log loss, by Newton's method."""
    average = sum(target for _, _, target in rows) / sum(count for _, count, _ in rows)
    level = log(average / (1 - average)), 0.0
    intercept, slope = level
    for _ in range(_MAX_STEPS):
        loss = _loss(rows, intercept, slope)
        lift, tilt = _newton_step(rows, intercept, slope)
        # When one outcome is rare, a full step lands where the curve is too flat to return from.
        while (
            max(abs(lift), abs(tilt)) > _LONGEST_STEP
            or _loss(rows, intercept + lift, slope + tilt) > loss
        ):
            lift, tilt = lift / 2, tilt / 2
        intercept, slope = intercept + lift, slope + tilt
        if abs(lift) + abs(tilt) < 1e-7:
            break
    return (intercept, slope) if slope > 0 else level


def _newton_step(rows: Sequence[_Row], intercept: float, slope: float) -> tuple[float, float]:
    residual = residual_x = weight = weight_x = weight_xx = 0.0
    for x, count, target in rows:
        predicted = _sigmoid(intercept + slope * x)
        miss = target - count * predicted
        variance = count * predicted * (1 - predicted)
        residual += miss
        residual_x += miss * x
        weight += variance
        weight_x += variance * x
        weight_xx += variance * x * x
    determinant = weight * weight_xx - weight_x**2
    if determinant <= 0:  # A single score has no slope.
        return 0.0, 0.0
    return (
        (weight_xx * residual - weight_x * residual_x) / determinant,
        (weight * residual_x - weight_x * residual) / determinant,
    )


def _loss(rows: Sequence[_Row], intercept: float, slope: float) -> float:
    loss = 0.0
    for x, count, target in rows:
        logit = intercept + slope * x
        loss += count * (max(logit, 0) + log1p(exp(-abs(logit)))) - target * logit
    return loss


def _sigmoid(logit: float) -> float:
    return (1 + tanh(logit / 2)) / 2  # Unlike exp, tanh can't overflow.
