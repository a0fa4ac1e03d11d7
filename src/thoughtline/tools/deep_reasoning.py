"""The `deep_reasoning` tool."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import attrs
from typing_extensions import override

from thoughtline.core.notes import Outcome
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Kind, Mode, Thought
from thoughtline.planning import audit, guidance
from thoughtline.planning.advice import what_was_undercut
from thoughtline.tools.parameters import BranchName, Counter, Fraction, Name, Reference, param
from thoughtline.tools.pipeline import OUT_OF_THOUGHTS, Tool
from thoughtline.tools.step import NEXT, NO_FLAG, NO_NUMBER, NO_TOTAL, QUOTES, Step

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
    verdict: Outcome | None = param(
        "What this step's test shows about hypothesis_id.", default=None
    )
    keep_branches: tuple[Name, ...] = param("Branches to close as chosen.", default=())
    discard_branches: tuple[Name, ...] = param(
        "Branches to drop; the thought says why.", default=()
    )
    cites: tuple[Reference, ...] = param("Steps this one rests on.", default=())
    quotes: tuple[str, ...] = param(QUOTES, default=())


class DeepReasoning(Tool[DeepReasoningCall]):
    """Typed thoughts with confidence, hypotheses, verdicts and quotes. See `Tool` for arguments."""

    name = "deep_reasoning"
    description = (
        "Keep a numbered record of your steps, hypotheses, evidence and confidence that the user "
        "can read. Use it when a problem has several possible causes or answers to test. "
        "Do not use it for look-ups or one-step tasks. Send one step per call. "
        "State a hypothesis, test it, and give a verdict, quoting your tools' results. "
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
        "in_doubt": "array",
        "reopened": "array",
        "quotes": "array",
        "support": "string",
    }
    remedies: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(OUT_OF_THOUGHTS, "Give your answer now, with next_thought_needed false."),
        "max_branches": "Close some with keep_branches or discard_branches.",
    }

    @override
    def step(self, call: DeepReasoningCall) -> Step:
        return Step(
            text=call.thought,
            number=call.thought_number,
            total=call.total_thoughts,
            final=not call.next_thought_needed,
            revises=call.revises_thought,
            is_revision=call.is_revision,
            origin=call.branch_from_thought,
            branch=call.branch_id,
            kind=call.thought_type,
            mode=call.reasoning_mode,
            confidence=call.confidence,
            proposal=call.hypothesis_statement,
            hypothesis=call.hypothesis_id,
            verdict=call.verdict,
            keep=call.keep_branches,
            discard=call.discard_branches,
            cites=call.cites,
            quotes=call.quotes,
        )

    @override
    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        data = {
            "status": "success",
            "thought_id": f"{session.id[:8]}-{thought.number}",
            "thought_number": thought.label,
            "total_thoughts": thought.total,
            "next_thought_needed": not thought.final,
            "branches": [MAIN, *session.branch_names],
            "hypotheses": session.hypothesis_ids,
            "thought_history_length": thought.number,
            "history_length": thought.number,
            "average_confidence": session.average_confidence,
            "current_mode": thought.mode.value if thought.mode else "analytical",
            "guidance": guidance(session),
            **what_was_undercut(session),
        }
        if thought.hypothesis:
            data["hypothesis_id"] = thought.hypothesis
        if thought.final:
            report = audit(session)
            data["support"] = report.support.value
            if report.errors:
                data["guidance"] = f"Finished, with a loose end. {report.errors[0].advice}"
        return data
