"""A reasoning record that an AI agent can trust."""

from thoughtline.core.errors import (
    FormatError,
    InputError,
    LimitError,
    ReasoningError,
    RuleError,
    StoreError,
)
from thoughtline.core.header import Brief, Header
from thoughtline.core.limits import Limits
from thoughtline.core.session import Session
from thoughtline.core.values import Branch, Hypothesis, Kind, Mode, Thought

__all__ = [
    "Branch",
    "Brief",
    "FormatError",
    "Header",
    "Hypothesis",
    "InputError",
    "Kind",
    "LimitError",
    "Limits",
    "Mode",
    "ReasoningError",
    "RuleError",
    "Session",
    "StoreError",
    "Thought",
]
