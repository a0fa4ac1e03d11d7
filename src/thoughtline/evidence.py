"""Look a quote up in what an agent's tools really returned."""

from typing import Any

import attrs

__all__ = ["Observation"]


@attrs.frozen
class Observation:
    """One call of a tool, and what came back.

    Attributes:
        tool: The tool's name.
        arguments: What it was called with, usually a dict.
        output: What it returned, as text.
        failed: Whether the call failed.
        id: The call's id, if it has one.
    """

    tool: str
    arguments: Any
    output: str
    failed: bool = False
    id: str | None = None
