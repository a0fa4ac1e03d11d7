"""Learn from labelled answers how often each score turns out right."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from reprlib import repr as short_repr
from typing import Any, Self

from attrs import field, frozen

from thoughtline.confidence.aggregators import Aggregator
from thoughtline.confidence.curves import Point, interpolate
from thoughtline.confidence.isotonic import isotonic_curve
from thoughtline.confidence.logistic import logistic_curve
from thoughtline.confidence.pairs import Pair, tally, unit_float

# With this many labels, the logistic and the isotonic curve count equally.
_EVEN_BLEND_LABELS = 100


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
    """

    points: tuple[Point, ...] = field(
        converter=_checked_points, repr=lambda points: f"<{len(points)} points>"
    )

    @classmethod
    def fit(cls, pairs: Iterable[Pair]) -> Self:
        """Fit to `(score, was it right)` pairs: logistic with few, isotonic with many."""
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
        """An aggregator that runs `aggregator`, then calibrates its score."""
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
        """The calibration that `to_dict` described."""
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
