"""Numbers in, a score out; and, given outcomes, what that score is worth."""

from importlib import import_module
from typing import TYPE_CHECKING

from thoughtline.confidence.aggregators import Aggregator, cautious, mean, recent

__all__ = [
    "Aggregator",
    "Bin",
    "Calibration",
    "Evaluation",
    "Threshold",
    "cautious",
    "evaluate",
    "mean",
    "recent",
]

# Every `import thoughtline` runs this file, and few programs calibrate.
_LAZY = {
    "Bin": "evaluation",
    "Calibration": "calibration",
    "Evaluation": "evaluation",
    "Threshold": "evaluation",
    "evaluate": "evaluation",
}

if TYPE_CHECKING:
    from thoughtline.confidence.calibration import Calibration
    from thoughtline.confidence.evaluation import Bin, Evaluation, Threshold, evaluate
else:
    # Hidden from type checkers, which would otherwise accept any misspelled name.
    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
