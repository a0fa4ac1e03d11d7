"""The audit's checks. Each judges the shape of the record, never what its prose means."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from math import inf

from thoughtline.core.header import Ability
from thoughtline.core.notes import (
    Aspect,
    Check,
    Decision,
    Evidence,
    Finding,
    Gap,
    NextAction,
    Opinion,
    Review,
    Verdict,
)
from thoughtline.core.session import Session
from thoughtline.core.values import HypothesisStatus, Kind, Thought, clip, same
from thoughtline.planning.citations import cited_by, foundation
from thoughtline.planning.findings import AuditCheck, Hit, Level
from thoughtline.planning.loose_ends import LOOSE_ENDS
from thoughtline.planning.plan import standing_checks, standing_risks, standing_tasks, unchecked
from thoughtline.planning.scores import standing_evidence

NEAR_CERTAIN = 0.9


def _unfinished(session: Session) -> Iterator[Hit]:
    if not session.finished:
        last = session.last
        yield [last.number] if last else [], "End with a final thought that gives the answer."


def _failed_check(session: Session) -> Iterator[Hit]:
    for thought, check in standing_checks(session).values():
        if not check.passed:
            subject = _quote(check.item) if check.item else f"{check.aspect} as a whole"
            advice = (
                f"Thought {thought.ref} failed {subject}: change the plan and check that again."
            )
            yield [thought.number], advice


def _unchecked_requirement(session: Session) -> Iterator[Hit]:
    checks = standing_checks(session)
    for aspect in (Aspect.CONSTRAINTS, Aspect.SUCCESS_CRITERIA):
        for item in unchecked(session, aspect, checks):
            yield [], f"Check the plan against {_quote(item, 200)} ({aspect})."


def _unsound_conclusion(session: Session) -> Iterator[Hit]:
    if not (conclusion := session.conclusion):
        return
    state = session._state
    reached = foundation(session, conclusion)
    for number in sorted(reached):
        case = state.cases.get(state.thoughts[number - 1].hypothesis or "")
        if (ender := state.latest_version(number)) != number:
            fate = "revised"
        elif number in state.retired:
            fate, ender = "discarded", state.retired[number]
        elif case and case.thought == number and case.status is HypothesisStatus.REFUTED:
            fate, ender = "refuted", case.verdicts[-1]
        else:
            continue
        # Citing it together with what ended it tells the story, and rests on nothing false.
        if ender not in reached:
            yield (
                (conclusion.number, number),
                (
                    f"The conclusion rests on thought {state.ref(number)}, which thought "
                    f"{state.ref(ender)} {fate}: conclude from what stands."
                ),
            )


def _unknown_dependency(session: Session) -> Iterator[Hit]:
    tasks = standing_tasks(session)
    for number, task in tasks.values():
        for id in task.after:
            if id not in tasks:
                yield [number], f"Task {_quote(task.id)} waits for {_quote(id)}: add that task."


def _task_cycle(session: Session) -> Iterator[Hit]:
    """The rules refuse a cycle, but retiring a task can bring back an older one that makes one."""
    tasks = standing_tasks(session)
    if not tasks:
        return
    try:
        TopologicalSorter({id: task.after for id, (_, task) in tasks.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        advice = f"Tasks {_quote(' -> '.join(cycle), 200)} wait for each other: restate one."
        yield sorted({tasks[id][0] for id in cycle}), advice


def _no_hypothesis(session: Session) -> Iterator[Hit]:
    if not session._state.cases:
        yield [], "State a hypothesis that can be tested."


def _none_verified(session: Session) -> Iterator[Hit]:
    cases = session._state.cases.values()
    if cases and all(case.status is not HypothesisStatus.VERIFIED for case in cases):
        numbers = [case.thought for case in cases if case.thought]
        yield numbers, "No hypothesis is verified: test one, and record the verdict."


def _open_question(session: Session) -> Iterator[Hit]:
    live = session.live()
    questions = [t for t in live if t.kind == "question" and not t.notes_of(Gap)]
    if not questions:
        return
    answered = {number for thought in live for number in thought.cites}
    if session.conclusion:
        answered.update(cited_by(session, session.conclusion))
    gaps = {same(gap.text) for gap in session.notes(Gap)}
    for thought in questions:
        wordings = [thought.text, *(entry.objective or "" for entry in thought.notes_of(Decision))]
        if thought.number not in answered and gaps.isdisjoint(map(same, wordings)):
            advice = f"Thought {thought.ref} asks a question: cite it in an answer, or list a gap."
            yield [thought.number], advice


def _unrevised_contradiction(session: Session) -> Iterator[Hit]:
    state = session._state
    weighed = {n for t in session.live() if t.revises or t.notes_of(Verdict) for n in t.cites}
    for thought, evidence in standing_evidence(session):
        if evidence.supports is False and evidence.hypothesis and thought.number not in weighed:
            case = state.cases[evidence.hypothesis]
            if case.status not in (HypothesisStatus.REFUTED, HypothesisStatus.REVISED):
                advice = f"Thought {thought.ref} contradicts {case.id}: revise or refute that."
                yield [thought.number], advice


def _rivals_without_branch(session: Session) -> Iterator[Hit]:
    state = session._state
    if state.branches:
        return
    holder, held_until = None, 0.0
    for case in state.cases.values():
        if case.withdrawn:
            continue
        if holder and (case.thought or 0) < held_until:
            numbers = [number for number in (holder.thought, case.thought) if number]
            yield numbers, f"{holder.id} and {case.id} stood together: give each rival a branch."
            return
        until = case.verdicts[-1] if case.status is HypothesisStatus.REFUTED else inf
        if until > held_until:
            holder, held_until = case, until


def _uncited_conclusion(session: Session) -> Iterator[Hit]:
    if (conclusion := session.conclusion) and not cited_by(session, conclusion):
        yield [conclusion.number], "Name, by number, the thoughts that the conclusion rests on."


def _no_chain(session: Session) -> Iterator[Hit]:
    state = session._state
    if session.conclusion and len(state.thoughts) - state.review_count == 1:
        yield [1], "The answer is the only thought: record the steps that lead to it."


def _is_evidence(thought: Thought) -> bool:
    return thought.kind in (Kind.EVIDENCE, Kind.VERIFICATION) or any(
        isinstance(note, Evidence | Verdict | Check | Finding) for note in thought.notes
    )


def _unsupported_certainty(session: Session) -> Iterator[Hit]:
    state = session._state
    sure = [t for t in session.live() if (t.confidence or 0) >= NEAR_CERTAIN]
    standing = (t for t in state.thoughts if not state.is_replaced(t.number))
    if sure and not any(map(_is_evidence, standing)):
        advice = f"Thought {sure[-1].ref} is near certain with no evidence on record: add some."
        yield [t.number for t in sure], advice


def _unchecked_aspect(session: Session) -> Iterator[Hit]:
    checked = {aspect for aspect, _ in standing_checks(session)}
    if standing_tasks(session):
        for aspect in (Aspect.DEPENDENCIES, Aspect.FAILURE_MODES):
            if aspect not in checked:
                yield [], f"Check the tasks for {aspect}."


def _unmitigated_risk(session: Session) -> Iterator[Hit]:
    for thought, risk in standing_risks(session):
        if risk.mitigation is None:
            yield [thought.number], f"Give the risk {_quote(risk.text)} a mitigation."


def _no_next_action(session: Session) -> Iterator[Hit]:
    if session.brief and session.conclusion and not session.notes(NextAction):
        yield [session.conclusion.number], "Say what to do next."


def _review_objects(session: Session) -> Iterator[Hit]:
    review = session.review
    if review and review.notes_of(Review)[0].verdict in (Opinion.DISAGREES, Opinion.NEEDS_MORE):
        yield [review.number], "The review does not agree: answer it in a further thought."


def _estimate_unmet(session: Session) -> Iterator[Hit]:
    last, brief = session.last, session.brief
    if last is None or any(thought.total != last.total for thought in session.thoughts):
        return
    enough = last.total
    if brief and brief.depth and brief.depth.span[1] == last.total:
        enough = brief.depth.span[0]
    if max(last.ref, last.number) < enough:
        advice = f"It stops at {last.ref} of {last.total}: lower the estimate, or go on."
        yield [last.number], advice


def _quote(text: str, width: int = 60) -> str:
    return repr(clip(text, width))


CHECKS: tuple[AuditCheck, ...] = (
    AuditCheck("unfinished", Level.ERROR, _unfinished),
    AuditCheck("failed_check", Level.ERROR, _failed_check, Ability.PLAN),
    AuditCheck("unchecked_requirement", Level.ERROR, _unchecked_requirement, Ability.PLAN),
    AuditCheck("unsound_conclusion", Level.ERROR, _unsound_conclusion),
    AuditCheck("unknown_dependency", Level.ERROR, _unknown_dependency, Ability.PLAN),
    AuditCheck("task_cycle", Level.ERROR, _task_cycle, Ability.PLAN),
    AuditCheck("no_hypothesis", Level.GATE, _no_hypothesis, Ability.PROPOSE),
    AuditCheck("none_verified", Level.GATE, _none_verified, Ability.VERIFY),
    AuditCheck("open_question", Level.GATE, _open_question, Ability.PLAN),
    *LOOSE_ENDS,
    AuditCheck("unrevised_contradiction", Level.WARNING, _unrevised_contradiction, Ability.REVISE),
    AuditCheck("rivals_without_branch", Level.WARNING, _rivals_without_branch, Ability.BRANCH),
    AuditCheck("uncited_conclusion", Level.WARNING, _uncited_conclusion, Ability.CITE),
    AuditCheck("no_chain", Level.WARNING, _no_chain),
    AuditCheck("unsupported_certainty", Level.WARNING, _unsupported_certainty),
    AuditCheck("unchecked_aspect", Level.WARNING, _unchecked_aspect, Ability.PLAN),
    AuditCheck("unmitigated_risk", Level.WARNING, _unmitigated_risk, Ability.PLAN),
    AuditCheck("no_next_action", Level.WARNING, _no_next_action, Ability.PLAN),
    AuditCheck("review_objects", Level.WARNING, _review_objects),
    AuditCheck("estimate_unmet", Level.INFO, _estimate_unmet, Ability.ESTIMATE),
)
