"""Fit an S-shaped curve: two parameters, so a few labels are enough."""

from collections import defaultdict
from collections.abc import Sequence
from math import exp, log, log1p, tanh

from thoughtline.confidence.curves import Point
from thoughtline.confidence.pairs import Tally

# Scores are rounded to this many positions, so a step of the fit costs the same for any input.
_POSITIONS = 1000
_SEGMENTS = 32
_MAX_STEPS = 100
_LONGEST_STEP = 5.0

# A position from 0 to 1, its number of labels, and the sum of their targets.
_Row = tuple[float, int, float]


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
