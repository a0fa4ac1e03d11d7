"""A session as a plan that an orchestrator can act on."""

from collections.abc import Iterator

import attrs

from thoughtline.core.notes import Aspect, Assumption, NeedsMore, NextAction, Risk, Task
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, REVIEW, Hypothesis, HypothesisStatus, Thought
from thoughtline.escaping import for_markdown
from thoughtline.planning import plan
from thoughtline.planning.scores import rank_hypotheses

NOT_CHECKED = "not checked"
_NOTHING = "none recorded"


@attrs.frozen
class Verification:
    """How the plan fared on one aspect: "pass", "fail" or "not checked", and why."""

    result: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.result}: {self.reason}" if self.reason else self.result


@attrs.frozen(repr=False)
class Handoff:
    """The chain, the solution and how it was checked, and the work that follows from it."""

    thoughts: tuple[Thought, ...]
    hypothesis: Hypothesis | None
    conclusion: Thought | None
    constraints: Verification
    dependencies: Verification
    failure_modes: Verification
    success_criteria: Verification
    risks: tuple[Risk, ...]
    assumptions: tuple[str, ...]
    next_action: str | None
    tasks: tuple[Task, ...]
    parallel_groups: tuple[tuple[str, ...], ...]
    gaps: tuple[str, ...]

    def markdown(self, *, chain: bool = True) -> str:
        """The handoff under fixed headings, in the writer's labels. `chain=False` leaves out
        the thoughts, for a reader who already has them."""
        sections = {
            "Solution Hypothesis": [self._solution()],
            "Verification": [
                f"Constraints: {self.constraints}",
                f"Dependencies: {self.dependencies}",
                f"Risks: {self._risks()}",
                f"Success Criteria: {self.success_criteria}",
            ],
            "Recommended Next Action": [self.next_action or _NOTHING],
            "Tasks": [_task(task) for task in self.tasks],
            "Parallel Groups": [
                f"Group {n}: {', '.join(ids)}" for n, ids in enumerate(self.parallel_groups, 1)
            ],
            "Information Gaps": [*self.gaps, *(f"Assumed: {text}" for text in self.assumptions)],
        }
        blocks = ["## Thought Chain", *self._chain()] if chain else []
        blocks += [_block(f"## {name}", lines or [_NOTHING]) for name, lines in sections.items()]
        return "\n\n".join(blocks) + "\n"

    def _chain(self) -> Iterator[str]:
        for thought in self.thoughts:
            if thought.kind is REVIEW:
                continue
            lines = [
                f"thought: {thought.text}",
                f"thoughtNumber: {thought.ref}",
                f"totalThoughts: {thought.total}",
                f"nextThoughtNeeded: {'false' if thought.final else 'true'}",
            ]
            if thought.revises:
                lines += [
                    "isRevision: true",
                    f"revisesThought: {self.thoughts[thought.revises - 1].ref}",
                ]
            if thought.origin:
                lines.append(f"branchFromThought: {self.thoughts[thought.origin - 1].ref}")
            if thought.branch != MAIN:
                lines.append(f"branchId: {thought.branch}")
            if thought.notes_of(NeedsMore):
                lines.append("needsMoreThoughts: true")
            yield _block(f"### Thought {thought.ref}/{thought.total}", lines)

    def _solution(self) -> str:
        if self.hypothesis and self.hypothesis.status is HypothesisStatus.VERIFIED:
            return self.hypothesis.statement
        if self.conclusion:
            return f"{self.conclusion.text} (the conclusion; no hypothesis was verified)"
        return f"{self.hypothesis.statement} (not verified)" if self.hypothesis else _NOTHING

    def _risks(self) -> str:
        parts = [f"{r.text} (mitigation: {r.mitigation or _NOTHING})" for r in self.risks]
        if self.failure_modes.result != NOT_CHECKED or parts:
            parts.append(f"failure modes {self.failure_modes}")
        return "; ".join(parts) or NOT_CHECKED

    def __repr__(self) -> str:
        return f"<Handoff of {len(self.thoughts)} thoughts, {len(self.tasks)} tasks>"


def handoff(session: Session) -> Handoff:
    """Gather what stands in a session. Nothing that went unchecked reads as passed."""
    with session._lock:
        checks = plan.standing_checks(session)
        tasks = [task for _, task in plan.standing_tasks(session).values()]
        actions = session.notes(NextAction)
        return Handoff(
            thoughts=session.thoughts,
            hypothesis=_best_hypothesis(session),
            conclusion=session.conclusion,
            **{str(aspect): _verification(session, aspect, checks) for aspect in Aspect},
            risks=tuple(risk for _, risk in plan.standing_risks(session)),
            assumptions=tuple(dict.fromkeys(note.text for note in session.notes(Assumption))),
            next_action=actions[-1].text if actions else None,
            tasks=tuple(tasks),
            parallel_groups=plan.parallel_groups(tasks),
            gaps=session.gaps(),
        )


def _best_hypothesis(session: Session) -> Hypothesis | None:
    state = session._state
    standing = [
        hypothesis
        for hypothesis in rank_hypotheses(session)
        if hypothesis.status not in (HypothesisStatus.REFUTED, HypothesisStatus.REVISED)
        # One proposed on a discarded branch may be true, but it is not the path that was chosen.
        and hypothesis.thought not in state.retired
    ]
    return min(standing, key=lambda h: h.status is not HypothesisStatus.VERIFIED, default=None)


def _verification(session: Session, aspect: Aspect, checks: plan.Checks) -> Verification:
    made = [check for _, check in checks.values() if check.aspect is aspect]
    failed = [check for check in made if not check.passed]
    missing = plan.unchecked(session, aspect, checks)
    if not failed and (missing or not made):
        return Verification(NOT_CHECKED, "; ".join(missing))
    reasons = (f"{c.item} ({c.reason})" if c.item else c.reason for c in failed or made)
    return Verification("fail" if failed else "pass", "; ".join(reasons))


def _task(task: Task) -> str:
    return f"{task.id}: {task.text}" + (f" (after {', '.join(task.after)})" if task.after else "")


def _block(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *(f"- {for_markdown(line)}" for line in lines)])
