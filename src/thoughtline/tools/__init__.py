"""A model's call in, a reply out."""

from typing import TYPE_CHECKING

from thoughtline.extras import lazy_names
from thoughtline.tools.base import BaseTool, Reply
from thoughtline.tools.parameters import Counter, Fraction, Reference, param
from thoughtline.tools.pipeline import Tool
from thoughtline.tools.sequential_thinking import SequentialThinking
from thoughtline.tools.step import Step

if TYPE_CHECKING:
    from thoughtline.tools.deep_reasoning import DeepReasoning
    from thoughtline.tools.reason import Reason
    from thoughtline.tools.recall import Recall
    from thoughtline.tools.thinkdeep import ThinkDeep
else:
    __getattr__ = lazy_names(
        __name__,
        DeepReasoning="deep_reasoning",
        Reason="reason",
        Recall="recall",
        ThinkDeep="thinkdeep",
    )

__all__ = [
    "BaseTool",
    "Counter",
    "DeepReasoning",
    "Fraction",
    "Reason",
    "Recall",
    "Reference",
    "Reply",
    "SequentialThinking",
    "Step",
    "ThinkDeep",
    "Tool",
    "param",
]
