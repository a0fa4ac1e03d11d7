"""The `sequentialthinking` tool."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
from typing_extensions import override

from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.tools.parameters import BranchName, Counter, Reference, param
from thoughtline.tools.pipeline import GENEROUS_LIMITS, OUT_OF_THOUGHTS, Tool
from thoughtline.tools.step import NEXT, NO_FLAG, NO_NUMBER, NO_TOTAL, Step


@attrs.define(weakref_slot=False)
class SequentialThinkingCall:
    thought: str = param("This step: a finding, a piece of evidence or a decision.")
    more: bool = param(
        "False on the step that gives the answer.",
        name="nextThoughtNeeded",
        default=True,
        if_missing=NO_FLAG,
    )
    number: Counter = param(
        "This step's number. 1 starts a new problem.",
        name="thoughtNumber",
        default=NEXT,
        if_missing=NO_NUMBER,
    )
    total: Counter | None = param(
        "Steps you expect in all. Change it freely.",
        name="totalThoughts",
        default=None,
        if_missing=NO_TOTAL,
    )
    is_revision: bool | None = param(
        "True if this corrects an earlier step.", name="isRevision", default=None
    )
    revises: Reference | None = param("The step it corrects.", name="revisesThought", default=None)
    origin: Reference | None = param(
        "The step that a new branch leaves from.", name="branchFromThought", default=None
    )
    branch: BranchName | None = param(
        "The branch's name, on each of its steps.", name="branchId", default=None
    )
    needs_more: bool = param(
        "True if the estimate is too low.", name="needsMoreThoughts", default=False
    )


class SequentialThinking(Tool[SequentialThinkingCall]):
    """Numbered thoughts with revisions and branches. It takes the arguments of `Tool`."""

    name = "sequentialthinking"
    description = (
        "Keep a numbered record of your steps, findings and decisions that the user can read. "
        "Use it for problems that take several dependent steps: debugging, design, planning. "
        "Do not use it for look-ups or one-step tasks. Send one step per call. "
        "When a step proves wrong, revise it (revisesThought) rather than just moving on. "
        "When two approaches are both viable, give each a branch (branchFromThought, branchId), "
        "then compare them. End with the answer, naming the steps it rests on, like 'thought 3'."
    )
    parameters = SequentialThinkingCall
    limits = GENEROUS_LIMITS
    abilities = ("revise", "branch", "cite", "estimate")
    output: ClassVar[Mapping[str, str]] = {
        "thoughtNumber": "integer",
        "totalThoughts": "integer",
        "nextThoughtNeeded": "boolean",
        "branches": "array",
        "thoughtHistoryLength": "integer",
    }
    remedies: ClassVar[Mapping[str, str]] = {
        **Tool.remedies,
        **dict.fromkeys(OUT_OF_THOUGHTS, "Give your answer now, with nextThoughtNeeded false."),
    }

    @override
    def step(self, call: SequentialThinkingCall) -> Step:
        return Step(
            text=call.thought,
            number=call.number,
            total=call.total,
            final=not call.more,
            revises=call.revises,
            is_revision=call.is_revision,
            origin=call.origin,
            branch=call.branch,
            needs_more=call.needs_more,
        )

    @override
    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        return {
            "thoughtNumber": thought.label,
            "totalThoughts": thought.total,
            "nextThoughtNeeded": not thought.final,
            "branches": session.branch_names,
            "thoughtHistoryLength": thought.number,
        }
