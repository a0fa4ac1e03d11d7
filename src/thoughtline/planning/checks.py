"""The audit's checks. Each judges the shape of the record, never what its prose means."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum, auto
from graphlib import CycleError, TopologicalSorter
from math import inf

import attrs

from thoughtline.core import notes as n
from thoughtline.core.header import Ability
from thoughtline.core.values import BranchStatus, HypothesisStatus, Kind, Thought
from thoughtline.planning import advice
from thoughtline.planning.answers import Basis, Support, is_contrary, unchecked, was_tested
from thoughtline.planning.wording import quoted

NEAR_CERTAIN = 0.9


class Level(StrEnum):
    """How much a finding matters. Only an error fails an audit.

    A check at level `gate` finds errors in a session that has a brief, and warnings in others.
    """

    ERROR = auto()
    GATE = auto()
    WARNING = auto()
    INFO = auto()


@attrs.frozen
class Flaw:
    """One thing wrong. If the answer does not depend on it, it is `minor`: only a warning."""

    thoughts: Iterable[int | None]
    advice: str
    minor: bool = False


@attrs.frozen
class BuiltInCheck:
    code: str
    level: Level
    find: Callable[[Basis], Iterable[Flaw]]
    needs: Ability | None = None


# The ending


def _unfinished(basis: Basis) -> Iterator[Flaw]:
    if not basis.session.finished:
        last = basis.session.last
        yield Flaw([last.number] if last else [], "End with a final thought that gives the answer.")


def _unresolved(basis: Basis) -> Iterator[Flaw]:
    if basis.support is Support.UNRESOLVED and (conclusion := basis.session.conclusion):
        yield Flaw([conclusion.number], "The task was not settled: this is not a solution.")


def _lacks_support(basis: Basis) -> bool:
    """Of an unfinished session: whether it has nothing yet that an answer could rest on."""
    if basis.session.finished:
        return basis.support is Support.NONE
    usable = (quote.status is not n.QuoteStatus.MISSING for _, quote in basis.all_quotes)
    return not any(usable) and not any(map(was_tested, basis.all_hypotheses.values()))


def _how_to_support(basis: Basis, otherwise: str) -> str:
    if number := basis.unused_evidence():
        example = basis.session.thought(number).ref
        return f"The answer cites no evidence: cite what it rests on, like thought {example}."
    if any(quote.status is n.QuoteStatus.OUTDATED for quote in basis.quotes):
        return "Its quotes no longer hold: quote the latest run."
    return otherwise


def _no_hypothesis(basis: Basis) -> Iterator[Flaw]:
    if not basis.all_hypotheses and _lacks_support(basis):
        otherwise = "State a hypothesis that can be tested, or quote a tool's result."
        yield Flaw([], _how_to_support(basis, otherwise))


def _none_verified(basis: Basis) -> Iterator[Flaw]:
    if basis.all_hypotheses and _lacks_support(basis):
        otherwise = (
            "No hypothesis has a verdict from a later step: test one, or quote a tool's result."
        )
        numbers = [hypothesis.thought for hypothesis in basis.all_hypotheses.values()]
        yield Flaw(numbers, _how_to_support(basis, otherwise))


def _review_objects(basis: Basis) -> Iterator[Flaw]:
    """Only a later thought answers a review. A reviewer's word on the latest thought counts."""
    session = basis.session
    reviews = session.thoughts[session.last.number :] if session.last else ()
    latest = {
        review.notes_of(n.Review)[0].reviewer: review
        for review in sorted(reviews, key=lambda review: review.cites)
    }
    for review in latest.values():
        opinion = review.notes_of(n.Review)[0].verdict
        if opinion in (n.Opinion.DISAGREES, n.Opinion.NEEDS_MORE):
            line = "The review does not agree: answer it in a further thought."
            yield Flaw([review.number], line, minor=opinion is n.Opinion.NEEDS_MORE)


# What the answer rests on


def _unsound_conclusion(basis: Basis) -> Iterator[Flaw]:
    session = basis.session
    for doubt in basis.doubts:
        premise, ended_by = session.thought(doubt.premise), session.thought(doubt.ended_by)
        line = (
            f"The conclusion rests on thought {premise.ref}, which thought {ended_by.ref} "
            f"{doubt.fate}: conclude from what stands, or cite thought {ended_by.ref} beside the "
            "step that rests on it, and say why the answer holds."
        )
        yield Flaw([session.last.number if session.last else None, premise.number], line)


def _untested_hypothesis(basis: Basis) -> Iterator[Flaw]:
    # With no support at all, `none_verified` has already said the same.
    vital = {hypothesis.id for hypothesis in basis.untested()}
    for id, hypothesis in basis.all_hypotheses.items():
        is_open = hypothesis.status in (HypothesisStatus.PROPOSED, HypothesisStatus.TESTING)
        is_live = not (hypothesis.thought and basis.session.retired_by(hypothesis.thought))
        if id in vital or (is_open and is_live):
            line = advice.untested_hypothesis(id)
            if not is_open:
                line = f"{id} was judged as it was proposed: test it in a later step."
            minor = id not in vital or basis.support in (Support.NONE, Support.UNRESOLVED)
            yield Flaw([hypothesis.thought], line, minor)


def _replaced_hypothesis(basis: Basis) -> Iterator[Flaw]:
    for hypothesis, ended_by in basis.replaced():
        ref = basis.session.thought(ended_by).ref
        line = (
            f"The conclusion rests on {hypothesis.id}, which thought {ref} replaced: "
            f"test the claim that stands, and cite thought {ref} too."
        )
        yield Flaw([hypothesis.thought], line)


def _ignored_verdict(basis: Basis) -> Iterator[Flaw]:
    ignored: dict[str, dict[int, None]] = {}
    for number, verdict in basis.session.standing(n.Verdict):
        hypothesis = basis.judged_as(verdict.hypothesis)
        if hypothesis and is_contrary(verdict, hypothesis) and number not in basis.mentioned:
            ignored.setdefault(hypothesis.id, {})[number] = None
    for id, numbers in ignored.items():
        yield Flaw(numbers, advice.ignored(basis.session, id, numbers))


def _unrevised_contradiction(basis: Basis) -> Iterator[Flaw]:
    session = basis.session
    weighed = {c for t in session.live() if t.revises or t.notes_of(n.Verdict) for c in t.cites}
    against = {
        (number, evidence.hypothesis): None
        for number, evidence in session.standing(n.Evidence)
        if evidence.supports is False and evidence.hypothesis and number not in basis.mentioned
    }
    for number, id in against:
        status, judged = basis.all_hypotheses[id].status, basis.judged_as(id)
        if judged and judged.status is HypothesisStatus.VERIFIED:
            yield Flaw([number], advice.ignored(session, judged.id, [number]))
        elif number not in weighed and status not in ("refuted", "revised"):
            line = f"Thought {session.thought(number).ref} contradicts {id}: revise or refute that."
            yield Flaw([number], line, minor=True)


def _bad_quotes(basis: Basis, is_bad: Callable[[n.Quote], bool]) -> Iterator[Flaw]:
    first: dict[n.Quote, int] = {}
    for number, quote in basis.all_quotes:
        if is_bad(quote) and (quote not in first or first[quote] not in basis.mentioned):
            first[quote] = number
    for quote, number in first.items():
        line = advice.bad_quote(basis.session.thought(number), quote)
        yield Flaw([number], line, minor=number not in basis.mentioned)


def _missing_quote(basis: Basis) -> Iterator[Flaw]:
    return _bad_quotes(basis, lambda quote: quote.status is n.QuoteStatus.MISSING)


def _failed_rerun(basis: Basis) -> Iterator[Flaw]:
    return _bad_quotes(basis, lambda quote: quote.rerun_failed)


def _stale_thought(basis: Basis) -> Iterator[Flaw]:
    session = basis.session
    for thought in session.stale():
        revisions = ((cited, session.revised_by(cited)) for cited in thought.cites)
        old = next(c for c, revision in revisions if revision and revision.number > thought.number)
        line = advice.stale_thought(thought, session.thought(old), session.standing_version(old))
        yield Flaw([thought.number, old], line)


# The plan


def _failed_check(basis: Basis) -> Iterator[Flaw]:
    for number, check in basis.checks:
        if not check.passed:
            yield Flaw([number], advice.failed_check(basis.session, number, check))


def _unchecked_requirement(basis: Basis) -> Iterator[Flaw]:
    for aspect, item in unchecked(basis.session):
        yield Flaw([], advice.unchecked_item(aspect, item))


def _unknown_dependency(basis: Basis) -> Iterator[Flaw]:
    tasks = basis.session.standing(n.Task)
    known = {task.id for _, task in tasks}
    for number, task in tasks:
        for id in task.after:
            if id not in known:
                line = f"Task {quoted(task.id)} waits for {quoted(id)}: add that task."
                yield Flaw([number], line)


def _task_cycle(basis: Basis) -> Iterator[Flaw]:
    """The rules refuse a cycle, but retiring a task can bring back an older one that makes one."""
    tasks = {task.id: (number, task) for number, task in basis.session.standing(n.Task)}
    try:
        TopologicalSorter({id: task.after for id, (_, task) in tasks.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        line = f"Tasks {quoted(' -> '.join(cycle), 200)} wait for each other: restate one."
        yield Flaw(sorted({tasks[id][0] for id in cycle}), line)


def _open_question(basis: Basis) -> Iterator[Flaw]:
    for thought in advice.open_questions(basis.session):
        if thought.number not in basis.mentioned or thought.final:
            yield Flaw([thought.number], advice.open_question(thought))


def _open_branches(basis: Basis) -> Iterator[Flaw]:
    found = [b for b in basis.session.branches.values() if b.status is BranchStatus.OPEN]
    if found:
        line = advice.open_branches([branch.name for branch in found], len(found))
        yield Flaw([branch.opened_by for branch in found], line)


def _unchecked_aspect(basis: Basis) -> Iterator[Flaw]:
    checked = {check.aspect for _, check in basis.checks}
    if basis.session.standing(n.Task):
        for aspect in (n.Aspect.DEPENDENCIES, n.Aspect.FAILURE_MODES):
            if aspect not in checked:
                yield Flaw([], f"Check the tasks for {aspect}.")


def _unmitigated_risk(basis: Basis) -> Iterator[Flaw]:
    for number, risk in basis.session.standing(n.Risk):
        if risk.mitigation is None:
            yield Flaw([number], f"Give the risk {quoted(risk.text)} a mitigation.")


def _no_next_action(basis: Basis) -> Iterator[Flaw]:
    session = basis.session
    if session.brief and session.conclusion and not session.standing(n.NextAction):
        yield Flaw([session.conclusion.number], "Say what to do next.")


# The chain


def _low_confidence(basis: Basis) -> Iterator[Flaw]:
    if (average := basis.session.average_confidence) < advice.LOW_CONFIDENCE:
        yield Flaw([], advice.low_confidence(average))


def _rivals_without_branch(basis: Basis) -> Iterator[Flaw]:
    if basis.session.branch_names:
        return
    holder, held_until = None, 0.0
    for rival in basis.all_hypotheses.values():
        if rival.replaced_by or (rival.thought and basis.session.revised_by(rival.thought)):
            continue
        if holder and (rival.thought or 0) < held_until:
            line = f"{holder.id} and {rival.id} stood together: give each rival a branch."
            yield Flaw([holder.thought, rival.thought], line)
            return
        until = rival.verdicts[-1] if rival.status is HypothesisStatus.REFUTED else inf
        if until > held_until:
            holder, held_until = rival, until


def _no_chain(basis: Basis) -> Iterator[Flaw]:
    if basis.session.finished and basis.session.step_count == 1 and not basis.quotes:
        yield Flaw([1], "The answer is the only thought: record the steps that lead to it.")


def _is_evidence(thought: Thought) -> bool:
    return thought.kind in (Kind.EVIDENCE, Kind.VERIFICATION) or any(
        isinstance(note, n.Evidence | n.Verdict | n.Check | n.Finding | n.Quote)
        for note in thought.notes
    )


def _unsupported_certainty(basis: Basis) -> Iterator[Flaw]:
    session = basis.session
    sure = [t for t in session.live() if (t.confidence or 0) >= NEAR_CERTAIN]
    evidence = (t for t in session.thoughts if _is_evidence(t) and not session.revised_by(t.number))
    if sure and not any(evidence):
        line = f"Thought {sure[-1].ref} is near certain with no evidence on record: add some."
        yield Flaw([thought.number for thought in sure], line)


CHECKS = (
    BuiltInCheck("unfinished", Level.ERROR, _unfinished),
    BuiltInCheck("unresolved", Level.ERROR, _unresolved),
    BuiltInCheck("failed_check", Level.ERROR, _failed_check, Ability.PLAN),
    BuiltInCheck("unchecked_requirement", Level.ERROR, _unchecked_requirement, Ability.PLAN),
    BuiltInCheck("unsound_conclusion", Level.ERROR, _unsound_conclusion),
    BuiltInCheck("unknown_dependency", Level.ERROR, _unknown_dependency, Ability.PLAN),
    BuiltInCheck("task_cycle", Level.ERROR, _task_cycle, Ability.PLAN),
    BuiltInCheck("missing_quote", Level.GATE, _missing_quote),
    BuiltInCheck("failed_rerun", Level.GATE, _failed_rerun),
    BuiltInCheck("no_hypothesis", Level.GATE, _no_hypothesis, Ability.PROPOSE),
    BuiltInCheck("none_verified", Level.GATE, _none_verified, Ability.VERIFY),
    BuiltInCheck("untested_hypothesis", Level.GATE, _untested_hypothesis, Ability.VERIFY),
    BuiltInCheck("replaced_hypothesis", Level.GATE, _replaced_hypothesis, Ability.VERIFY),
    BuiltInCheck("ignored_verdict", Level.GATE, _ignored_verdict, Ability.CITE),
    BuiltInCheck("unrevised_contradiction", Level.GATE, _unrevised_contradiction, Ability.REVISE),
    BuiltInCheck("review_objects", Level.GATE, _review_objects),
    BuiltInCheck("open_question", Level.GATE, _open_question, Ability.PLAN),
    BuiltInCheck("open_branches", Level.GATE, _open_branches, Ability.CONSOLIDATE),
    BuiltInCheck("stale_thought", Level.WARNING, _stale_thought, Ability.REVISE),
    BuiltInCheck("low_confidence", Level.WARNING, _low_confidence),
    BuiltInCheck("rivals_without_branch", Level.WARNING, _rivals_without_branch, Ability.BRANCH),
    BuiltInCheck("no_chain", Level.WARNING, _no_chain),
    BuiltInCheck("unsupported_certainty", Level.WARNING, _unsupported_certainty),
    BuiltInCheck("unchecked_aspect", Level.WARNING, _unchecked_aspect, Ability.PLAN),
    BuiltInCheck("unmitigated_risk", Level.WARNING, _unmitigated_risk, Ability.PLAN),
    BuiltInCheck("no_next_action", Level.WARNING, _no_next_action, Ability.PLAN),
)
