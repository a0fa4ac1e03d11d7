"""Numbers in, a score out."""

from thoughtline.confidence.aggregators import Aggregator, cautious, mean, recent

__all__ = ["Aggregator", "cautious", "mean", "recent"]
