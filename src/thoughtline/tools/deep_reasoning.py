"""The `deep_reasoning` tool."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import attrs

from thoughtline.core.notes import Outcome
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Kind, Mode, Thought
from thoughtline.planning.loose_ends import average_confidence, guidance
from thoughtline.tools.parameters import BranchName, Counter, Fraction, Name, Reference, param
from thoughtline.tools.pipeline import Tool
from thoughtline.tools.step import NEXT, NO_FLAG, NO_NUMBER, NO_TOTAL, Step

ThoughtType = Literal[
    Kind.REGULAR,
    Kind.HYPOTHESIS,
    Kind.VERIFICATION,
    Kind.REVISION,
    Kind.BRANCH,
    Kind.CONCLUSION,
    Kind.QUESTION,
    Kind.EVIDENCE,
]


@attrs.define(weakref_slot=False)
class DeepReasoningCall:
    thought: str = param("This step: a finding, a piece of evidence or a decision.")
    thought_number: Counter = param(
        "This step's number. 1 starts a new problem.", default=NEXT, if_missing=NO_NUMBER
    )
    total_thoughts: Counter | None = param(
        "Steps you expect in all. Change it freely.", default=None, if_missing=NO_TOTAL
    )
    next_thought_needed: bool = param(
        "False on the step that gives the answer.", default=True, if_missing=NO_FLAG
    )
    thought_type: ThoughtType | None = param("Default regular.", default=None)
    reasoning_mode: Mode | None = param("Default analytical.", default=None)
    confidence: Fraction | None = param("0 to 1. Default 0.7.", default=None)
    is_revision: bool | None = param("True if this corrects an earlier step.", default=None)
    revises_thought: Reference | None = param("The step it corrects.", default=None)
    branch_from_thought: Reference | None = param(
        "The step that a new branch leaves from.", default=None
    )
    branch_id: BranchName | None = param("The branch's name, on each of its steps.", default=None)
    hypothesis_statement: str | None = param("A new claim to test.", default=None)
    hypothesis_id: Name | None = param("The hypothesis this step is about.", default=None)
    verdict: Outcome | None = param("What this step shows about hypothesis_id.", default=None)
    keep_branches: tuple[Name, ...] = param("Branches to close as chosen.", default=())
    discard_branches: tuple[Name, ...] = param(
        "Branches to drop; the thought says why.", default=()
    )


class DeepReasoning(Tool[DeepReasoningCall]):
    """Typed thoughts with confidence, hypotheses, verdicts and consolidation."""

    name = "deep_reasoning"
    description = (
        "Keep a numbered record of your steps, hypotheses, evidence and confidence that the user "
        "can read. Use it when a problem has several possible causes or answers to test. "
        "Do not use it for look-ups or one-step tasks. Send one step per call. "
        "State a hypothesis, test it, and give a verdict. "
        "When a step proves wrong, revise it (revises_thought) rather than just moving on. "
        "When two approaches are both viable, give each a branch, then keep or discard each. "
        "End with the answer, naming the steps it rests on, like 'thought 3'."
    )
    parameters = DeepReasoningCall
    abilities = ("revise", "branch", "consolidate", "propose", "verify", "cite", "estimate")
    output: ClassVar[Mapping[str, str]] = {
        "status": "string",
        "thought_id": "string",
        "thought_number": "integer",
        "total_thoughts": "integer",
        "next_thought_needed": "boolean",
        "branches": "array",
        "hypotheses": "array",
        "thought_history_length": "integer",
        "history_length": "integer",
        "average_confidence": "number",
        "current_mode": "string",
        "guidance": "string",
        "hypothesis_id": "string",
    }
    remedies: ClassVar[Mapping[str, str]] = {
        "max_thoughts": "To go on, restart at thought_number 1.",
        "max_branches": "Close some with keep_branches or discard_branches.",
    }

    def step(self, call: DeepReasoningCall) -> Step:
        return Step(
            call.thought,
            call.thought_number,
            call.total_thoughts,
            not call.next_thought_needed,
            call.revises_thought,
            call.is_revision,
            call.branch_from_thought,
            call.branch_id,
            False,
            call.thought_type,
            call.reasoning_mode,
            call.confidence,
            call.hypothesis_statement,
            call.hypothesis_id,
            call.verdict,
            call.keep_branches,
            call.discard_branches,
        )

    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        state = session._state
        data = {
            "status": "success",
            "thought_id": f"{state.header.id[:8]}-{thought.number}",
            "thought_number": thought.label,
            "total_thoughts": thought.total,
            "next_thought_needed": not thought.final,
            "branches": [MAIN, *state.branches],
            "hypotheses": [*state.cases],
            "thought_history_length": thought.number,
            "history_length": thought.number,
            "average_confidence": average_confidence(state),
            "current_mode": thought.mode.value if thought.mode else "analytical",
            "guidance": guidance(session),
        }
        if thought.hypothesis:
            data["hypothesis_id"] = thought.hypothesis
        return data
