"""A model's call in, a reply out."""

from typing import TYPE_CHECKING

from thoughtline.extras import lazy_names
from thoughtline.tools.base import BaseTool, FollowUp, Reply
from thoughtline.tools.parameters import Counter, Fraction, Reference, param
from thoughtline.tools.pipeline import Tool
from thoughtline.tools.routing import ByHandle, ByNumber, ByToken
from thoughtline.tools.sequential_thinking import SequentialThinking
from thoughtline.tools.step import Step

if TYPE_CHECKING:
    from thoughtline.tools.deep_reasoning import DeepReasoning
    from thoughtline.tools.reason import Reason, ReasonCall
    from thoughtline.tools.recall import Recall
    from thoughtline.tools.thinkdeep import ThinkDeep
else:
    __getattr__ = lazy_names(
        __name__,
        DeepReasoning="deep_reasoning",
        Reason="reason",
        ReasonCall="reason",
        Recall="recall",
        ThinkDeep="thinkdeep",
    )

__all__ = [
    "BaseTool",
    "ByHandle",
    "ByNumber",
    "ByToken",
    "Counter",
    "DeepReasoning",
    "FollowUp",
    "Fraction",
    "Reason",
    "ReasonCall",
    "Recall",
    "Reference",
    "Reply",
    "SequentialThinking",
    "Step",
    "ThinkDeep",
    "Tool",
    "param",
]
