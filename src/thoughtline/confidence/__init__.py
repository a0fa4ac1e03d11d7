"""Numbers in, a score out; and, given outcomes, what that score is worth."""

from typing import TYPE_CHECKING

from thoughtline.confidence.aggregators import Aggregator, agreement, cautious, mean, recent
from thoughtline.extras import lazy_names

__all__ = [
    "Aggregator",
    "Bin",
    "Calibration",
    "Evaluation",
    "Threshold",
    "agreement",
    "cautious",
    "evaluate",
    "mean",
    "recent",
]

if TYPE_CHECKING:
    from thoughtline.confidence.calibration import Calibration
    from thoughtline.confidence.evaluation import Bin, Evaluation, Threshold, evaluate
else:
    # Every `import thoughtline` runs this file, and few programs calibrate.
    __getattr__ = lazy_names(
        __name__,
        Calibration="calibration",
        Bin="evaluation",
        Evaluation="evaluation",
        Threshold="evaluation",
        evaluate="evaluation",
    )
