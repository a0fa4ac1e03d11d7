"""Which of our tools a recorded call was for. Tools go by their classes' names."""

import re
from typing import Any

from thoughtline.core.values import Thought
from thoughtline.tools.parameters import squash

SEQUENTIAL, DEEP, THINKDEEP, REASON = "SequentialThinking", "DeepReasoning", "ThinkDeep", "Reason"

_COUNTERS = {"thoughtnumber", "totalthoughts", "nextthoughtneeded"}
_ONLY_DEEP = {"confidence", "thoughttype", "reasoningmode", "hypothesisstatement", "hypothesisid"}
_ONLY_REASON = {"task", "session", "continues", "done"}
_PREFIX_END = re.compile(r"__|[./:]")


def by_name(name: str) -> str | None:
    """The tool that a name such as mcp__server__thinkdeep means, if it is one of ours."""
    own = squash(_PREFIX_END.split(name)[-1])
    if own == "reason":  # Too common a word to match as an ending.
        return REASON
    return next(
        (tool for tool in (SEQUENTIAL, DEEP, THINKDEEP) if own.endswith(tool.lower())), None
    )


class ByKeys:
    """Tells the tool from bare arguments, and keeps a chain together when a model's keys slip."""

    def __init__(self) -> None:
        self._previous = REASON
        self._awaited: set[tuple[str, str]] = set()  # A tool, and the next number in a chain.

    def tool_for(self, arguments: dict[str, Any]) -> str:
        values = {squash(key): value for key, value in arguments.items()}
        if "thought" not in values and ("step" in values or "stepnumber" in values):
            return THINKDEEP
        if _COUNTERS.isdisjoint(values):
            return self._previous if _ONLY_REASON.isdisjoint(values) else REASON
        snake_case = any("_" in key for key in arguments if squash(key) in _COUNTERS)
        likely, other = SEQUENTIAL, DEEP
        if snake_case or not _ONLY_DEEP.isdisjoint(values):
            likely, other = other, likely
        number = values.get("thoughtnumber")
        awaiting = (t for t in (likely, other) if (t, str(number)) in self._awaited)
        return next(awaiting, likely) if isinstance(number, int | str) else likely

    def recorded(self, tool: str, thought: Thought) -> None:
        self._previous = REASON if tool == THINKDEEP else tool
        self._awaited.discard((tool, str(thought.ref)))
        if not thought.final:
            self._awaited.add((tool, str(thought.ref + 1)))
