"""The parameters of the `reason` tool, and the step that they describe."""

from collections.abc import Callable
from typing import Any, Literal

import attrs

from thoughtline.core.header import Brief, Depth
from thoughtline.core.notes import (
    Aspect,
    Assumption,
    Check,
    Decision,
    Evidence,
    Gap,
    NextAction,
    Note,
    Outcome,
    Risk,
    Task,
)
from thoughtline.core.values import Kind
from thoughtline.tools.parameters import BranchName, Fraction, Name, Reference, param
from thoughtline.tools.step import Step

_TEXT_NOTES: dict[str, Callable[[str], Note]] = {
    "assumption": Assumption,
    "gap": Gap,
    "gap_closed": lambda text: Gap(text, closed=True),
    "next_action": NextAction,
}
_SIDES = {"evidence_for": True, "evidence_against": False}
_ENTRY = ("context", "objective", "decision", "next_step")
TERMS = attrs.fields_dict(Brief).keys()


@attrs.define
class NoteArgument:
    type: Literal[
        "evidence_for",
        "evidence_against",
        "assumption",
        "risk",
        "gap",
        "gap_closed",
        "question",
        "next_action",
        "context",
        "objective",
        "decision",
        "next_step",
    ]
    text: str = param("For evidence, its source.")
    mitigation: str | None = param("For a risk.", default=None)


@attrs.define
class CheckArgument:
    aspect: Aspect
    passed: bool
    reason: str
    item: str | None = param("One constraint or criterion, verbatim. Omit for all.", default=None)


@attrs.define
class TaskArgument:
    id: Name
    text: str
    after: tuple[Name, ...] = param("Ids of the tasks it waits for.", default=())


@attrs.define
class ReasonCall:
    thought: str = param("This step: a finding, a piece of evidence or a decision.")
    session: Name | None = param("The handle from your last reply.", default=None)
    task: str | None = param("Starts a session.", default=None)
    context: str | None = param("With task: what is known.", default=None)
    constraints: tuple[str, ...] = param("With task.", default=())
    success_criteria: tuple[str, ...] = param("With task.", default=())
    depth: Depth | None = param("With task: 3-5, 5-8 or 8-12 steps.", default=None)
    continues: Name | None = param(
        "A handle: start a new session from its brief and open items.", default=None
    )
    failure_context: str | None = param("With task or continues: what failed.", default=None)
    confidence: Fraction | None = param("0 to 1.", default=None)
    cites: tuple[Reference, ...] = param("Steps this one rests on or answers.", default=())
    revises: Reference | None = param("The step this one replaces, notes and all.", default=None)
    branch: BranchName | None = param("The branch's name, on each of its steps.", default=None)
    branch_from: Reference | None = param("The step that a new branch leaves from.", default=None)
    keep_branches: tuple[Name, ...] = param("Branches to close as chosen.", default=())
    discard_branches: tuple[Name, ...] = param(
        "Branches to drop; the thought says why.", default=()
    )
    hypothesis: str | None = param("A new claim to test.", default=None)
    hypothesis_id: Name | None = param(
        "The hypothesis that a verdict or evidence is about.", default=None
    )
    verdict: Outcome | None = None
    notes: tuple[NoteArgument, ...] = ()
    checks: tuple[CheckArgument, ...] = ()
    tasks: tuple[TaskArgument, ...] = param("The work to hand off.", default=())
    done: bool = param("True on the step that gives the answer.", default=False)

    def terms(self) -> dict[str, Any]:
        """The fields of a brief that were sent."""
        return {name: value for name in TERMS if (value := getattr(self, name))}

    def step(self) -> Step:
        step = Step(
            self.thought,
            final=self.done,
            revises=self.revises,
            origin=self.branch_from,
            branch=self.branch,
            confidence=self.confidence,
            proposal=self.hypothesis,
            hypothesis=self.hypothesis_id,
            verdict=self.verdict,
            keep=self.keep_branches,
            discard=self.discard_branches,
            cites=self.cites,
        )
        if self.notes or self.checks or self.tasks:
            self._add_notes(step)
        return step

    def _add_notes(self, step: Step) -> None:
        notes: list[Note] = [Check(c.aspect, c.passed, c.reason, c.item) for c in self.checks]
        notes += [Task(task.id, task.text, task.after) for task in self.tasks]
        evidence = []
        entry: dict[str, list[str]] = {}
        for note in self.notes:
            if note.type in _SIDES:
                evidence.append(Evidence(note.text, supports=_SIDES[note.type]))
            elif note.type in _ENTRY:
                entry.setdefault(note.type, []).append(note.text)
            elif note.type == "risk":
                notes.append(Risk(note.text, note.mitigation))
            elif note.type == "question":
                step.kind = Kind.QUESTION
                entry.setdefault("objective", []).append(note.text)
            else:
                notes.append(_TEXT_NOTES[note.type](note.text))
        if entry:
            notes.append(Decision(**{part: "\n".join(texts) for part, texts in entry.items()}))
        step.notes, step.evidence = notes, evidence
