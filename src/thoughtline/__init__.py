"""A reasoning record that an AI agent can trust."""

from thoughtline.core.doubt import Doubt
from thoughtline.core.errors import (
    FormatError,
    InputError,
    LimitError,
    ReasoningError,
    RuleError,
    StoreError,
)
from thoughtline.core.header import Ability, Brief, Depth, Header, Parent
from thoughtline.core.limits import Limits
from thoughtline.core.metadata import Metadata
from thoughtline.core.rules import Draft
from thoughtline.core.session import Journal, Progress, Session
from thoughtline.core.values import (
    Branch,
    BranchStatus,
    Hypothesis,
    HypothesisStatus,
    Kind,
    Mode,
    Thought,
)

__all__ = [
    "Ability",
    "Branch",
    "BranchStatus",
    "Brief",
    "Depth",
    "Doubt",
    "Draft",
    "FormatError",
    "Header",
    "Hypothesis",
    "HypothesisStatus",
    "InputError",
    "Journal",
    "Kind",
    "LimitError",
    "Limits",
    "Metadata",
    "Mode",
    "Parent",
    "Progress",
    "ReasoningError",
    "RuleError",
    "Session",
    "StoreError",
    "Thought",
]
