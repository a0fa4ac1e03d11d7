"""A session as an answer and a plan that an orchestrator can act on."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

import attrs
from typing_extensions import override

from thoughtline.core import validation as v
from thoughtline.core.notes import Aspect, Assumption, NeedsMore, NextAction, Quote, Risk, Task
from thoughtline.core.session import Session
from thoughtline.core.values import (
    MAIN,
    Branch,
    BranchStatus,
    Hypothesis,
    HypothesisStatus,
    Kind,
    Thought,
    clip,
)
from thoughtline.escaping import for_markdown
from thoughtline.planning.answers import Basis, Support, standing_verdict, unchecked
from thoughtline.planning.audits import Audit, AuditCheck, judge
from thoughtline.planning.scores import rank_hypotheses
from thoughtline.planning.wording import quote_with_source, risk_line, task_line

NOT_CHECKED = "not checked"
_NOTHING = "none recorded"
# For the short copy, in characters.
_LONGEST_LINE = 1_500
_LONGEST_SECTION = 3_000


@attrs.frozen
class Verification:
    """How the plan fared on one aspect: "pass", "fail" or "not checked", and why."""

    result: str
    reason: str = ""

    @override
    def __str__(self) -> str:
        return f"{self.result}: {self.reason}" if self.reason else self.result


@attrs.frozen(repr=False)
class Handoff:
    """The answer, how it is known, and the work that follows from it.

    Attributes:
        thoughts: The chain, less what was discarded.
        hypothesis: The standing hypothesis that the answer rests on most directly. In an
            unfinished session, the best one so far. In an unresolved one, None.
        conclusion: The final thought, which holds the answer.
        constraints: How the plan fared on the brief's constraints.
        dependencies: How it fared on the order of its tasks.
        failure_modes: How it fared on the ways it could fail.
        success_criteria: How it fared on the brief's success criteria.
        risks: What could go wrong.
        assumptions: What is taken as given.
        next_action: What to do now.
        tasks: The work.
        parallel_groups: Task ids in waves, where each wave needs only earlier ones.
        gaps: What is still unknown.
        audit: The audit of the session.
        quotes: The quotes that the answer rests on.
        chosen: The branches that were kept, each with the reason.
        ruled_out: The hypotheses that were refuted.
    """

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
    audit: Audit
    quotes: tuple[Quote, ...]
    chosen: tuple[Branch, ...]
    ruled_out: tuple[Hypothesis, ...]

    @property
    def support(self) -> Support:
        """How the answer is known: observed, claimed, unresolved or none."""
        return self.audit.support

    def markdown(self, *, chain: bool = True, short: bool = False) -> str:
        """The handoff under fixed headings, in the writer's labels.

        Args:
            chain: Whether to include the thoughts.
            short: Cut long sections, and leave out the empty ones that are optional.
        """
        required = {
            "Solution Hypothesis": [self._solution()],
            "Verification": [
                f"Constraints: {self.constraints}",
                f"Dependencies: {self.dependencies}",
                f"Risks: {self._risks()}",
                f"Success Criteria: {self.success_criteria}",
            ],
            "Recommended Next Action": [self.next_action or _NOTHING],
        }
        optional = {
            "Tasks": [*map(task_line, self.tasks)],
            "Parallel Groups": [
                f"Group {n}: {', '.join(ids)}" for n, ids in enumerate(self.parallel_groups, 1)
            ],
            "Information Gaps": [*self.gaps, *(f"Assumed: {text}" for text in self.assumptions)],
        }
        blocks = [_block("## Answer", [*self._answer()], short)]
        if chain:
            blocks += ["## Thought Chain", *self._chain()]
        blocks += [
            _block(f"## {name}", lines, short, whole=True) for name, lines in required.items()
        ]
        for name, lines in optional.items():
            if lines or not short:
                blocks.append(_block(f"## {name}", lines or [_NOTHING], short))
        return "\n\n".join(blocks) + "\n"

    def _answer(self) -> Iterator[str]:
        if self.conclusion is None:
            yield "None yet: the session is unfinished."
        elif self.support is Support.UNRESOLVED:
            yield f"Unresolved: {self.conclusion.text}"
        else:
            yield self.conclusion.text
        yield self.audit.headline
        if count := sum(finding.code == "missing_quote" for finding in self.audit.findings):
            yield f"Quotes on the record that no tool's result holds: {count}."
        yield from (f"Chose {branch.name}: {branch.reason}" for branch in self.chosen)
        yield from (f"Ruled out: {hypothesis.statement}" for hypothesis in self.ruled_out)
        yield from (f"Quote: {quote_with_source(quote)}" for quote in self.quotes)

    def _chain(self) -> Iterator[str]:
        refs: dict[int | None, int] = {thought.number: thought.ref for thought in self.thoughts}
        for thought in self.thoughts:
            if thought.kind is Kind.REVIEW:
                continue
            lines = [
                f"thought: {thought.text}",
                f"thoughtNumber: {thought.ref}",
                f"totalThoughts: {thought.total}",
                f"nextThoughtNeeded: {'false' if thought.final else 'true'}",
            ]
            if thought.revises in refs:
                lines += ["isRevision: true", f"revisesThought: {refs[thought.revises]}"]
            if thought.origin in refs:
                lines.append(f"branchFromThought: {refs[thought.origin]}")
            if thought.branch != MAIN:
                lines.append(f"branchId: {thought.branch}")
            if thought.notes_of(NeedsMore):
                lines.append("needsMoreThoughts: true")
            yield _block(f"### Thought {thought.ref}/{thought.total}", lines, short=False)

    def _solution(self) -> str:
        if self.support is Support.UNRESOLVED:
            return "none: the task is unresolved"
        if self.hypothesis is None:
            return "none apart from the answer" if self.conclusion else _NOTHING
        tested = self.hypothesis.status is HypothesisStatus.VERIFIED
        return self.hypothesis.statement + ("" if tested else " (not verified)")

    def _risks(self) -> str:
        parts = [*map(risk_line, self.risks)]
        if self.failure_modes.result != NOT_CHECKED or parts:
            parts.append(f"failure modes {self.failure_modes}")
        return "; ".join(parts) or NOT_CHECKED

    @override
    def __repr__(self) -> str:
        size = f"{len(self.thoughts)} thoughts, {len(self.tasks)} tasks"
        return f"<Handoff of {size}, support {self.support}>"


def handoff(
    session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()
) -> Handoff:
    """Gather a session's answer and what stands. Nothing that went unchecked reads as passed.

    Args:
        session: The session.
        add: Checks of your own, for its audit.
        drop: The codes of checks to leave out of its audit.

    Raises:
        InputError: As for `audit`.
    """
    basis = Basis(v.instance(Session)("session", session))
    session, report = basis.session, judge(basis, add, drop)
    unresolved = report.support is Support.UNRESOLVED
    tasks = [task for _, task in session.standing(Task)]
    thoughts = tuple(t for t in session.thoughts if not session.discarded_by(t.number))
    in_use = {thought.branch for thought in thoughts}
    kept = (branch for branch in session.branches.values() if branch.status is BranchStatus.KEPT)
    actions = sorted(session.standing(NextAction), key=lambda stated: stated[0])
    return Handoff(
        thoughts=thoughts,
        hypothesis=None if unresolved else _hypothesis(basis),
        conclusion=session.conclusion,
        constraints=_verification(basis, Aspect.CONSTRAINTS),
        dependencies=_verification(basis, Aspect.DEPENDENCIES),
        failure_modes=_verification(basis, Aspect.FAILURE_MODES),
        success_criteria=_verification(basis, Aspect.SUCCESS_CRITERIA),
        risks=tuple(risk for _, risk in session.standing(Risk)),
        assumptions=tuple(note.text for _, note in session.standing(Assumption)),
        next_action=actions[-1][1].text if actions else None,
        tasks=tuple(tasks),
        parallel_groups=_parallel_groups(tasks),
        gaps=session.gaps(),
        audit=report,
        quotes=tuple(basis.quotes),
        chosen=tuple(branch for branch in kept if branch.name in in_use),
        ruled_out=tuple(
            hypothesis
            for hypothesis in basis.all_hypotheses.values()
            if hypothesis.status is HypothesisStatus.REFUTED
            and (unresolved or not _was_discarded(session, hypothesis))
        ),
    )


def _was_discarded(session: Session, hypothesis: Hypothesis) -> bool:
    """Whether it went with its branch, and no kept branch or later test has taken it up."""
    if not (hypothesis.thought and (discard := session.discarded_by(hypothesis.thought))):
        return False
    verdict = standing_verdict(hypothesis)
    if verdict is None or session.discarded_by(verdict):
        return True
    branch = session.branch_named(session.thought(verdict).branch)
    return not (verdict > discard.number or (branch and branch.status is BranchStatus.KEPT))


def _hypothesis(basis: Basis) -> Hypothesis | None:
    session = basis.session
    standing = [
        hypothesis
        for hypothesis in rank_hypotheses(session)
        if (hypothesis.id in basis.hypotheses or not session.finished)
        and hypothesis.status not in (HypothesisStatus.REFUTED, HypothesisStatus.REVISED)
        # One proposed on a discarded branch may be true, but it is not the path that was chosen.
        and not _was_discarded(session, hypothesis)
    ]

    def remoteness(hypothesis: Hypothesis) -> tuple[bool, bool, int]:
        verdict = standing_verdict(hypothesis)
        was_the_losers = bool(verdict and session.discarded_by(verdict))
        return verdict is None, was_the_losers, basis.distance.get(hypothesis.id, 0)

    return min(standing, key=remoteness, default=None)


def _verification(basis: Basis, aspect: Aspect) -> Verification:
    made = [check for _, check in basis.checks if check.aspect is aspect]
    failed = [check for check in made if not check.passed]
    missing = [item for of, item in unchecked(basis.session) if of is aspect]
    if not failed and (missing or not made):
        return Verification(NOT_CHECKED, "; ".join(missing))
    reasons = (f"{c.item} ({c.reason})" if c.item else c.reason for c in failed or made)
    return Verification("fail" if failed else "pass", "; ".join(reasons))


def _parallel_groups(tasks: list[Task]) -> tuple[tuple[str, ...], ...]:
    """A task that waits for one that doesn't exist, or for itself, is in no wave."""
    position = {task.id: index for index, task in enumerate(tasks)}
    sorter = TopologicalSorter({task.id: task.after for task in tasks})
    with suppress(CycleError):  # It still sorts the tasks that the cycle does not hold up.
        sorter.prepare()
    groups = []
    while ready := [id for id in sorter.get_ready() if id in position]:
        groups.append(tuple(sorted(ready, key=position.__getitem__)))
        sorter.done(*ready)
    return tuple(groups)


def _block(heading: str, lines: list[str], short: bool, whole: bool = False) -> str:
    """A heading and a list. A short one cuts each line and, unless kept `whole`, the list."""
    items, size = [heading], 0
    for done, line in enumerate(lines):
        if short and not whole and size > _LONGEST_SECTION:
            items.append(f"- and {len(lines) - done} more")
            break
        items.append(f"- {for_markdown(clip(line, _LONGEST_LINE) if short else line)}")
        size += len(items[-1])
    return "\n".join(items)
