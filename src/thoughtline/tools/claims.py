"""What a step says about a hypothesis: a proposal, evidence or a verdict."""

import re
from itertools import islice

import attrs

from thoughtline.core.notes import Evidence, Note, Outcome, Proposal, Verdict
from thoughtline.core.state import Case, State
from thoughtline.core.values import Kind, same
from thoughtline.tools.parameters import describe
from thoughtline.tools.step import Step

_IDS_SHOWN = 6
_TESTS = (Kind.VERIFICATION, Kind.EVIDENCE)
_LOOSE_ID = re.compile(r"(?:hyp(?:othesis)?|h)?[ _-]?([0-9]{1,9})", re.IGNORECASE)


def claims(
    state: State, step: Step, revises: int | None, repairs: list[str]
) -> tuple[str | None, tuple[Note, ...]]:
    """The id of the hypothesis that the step is about, and the notes on it."""
    id = step.hypothesis
    if id and (match := _LOOSE_ID.fullmatch(id)):
        id = f"hyp_{int(match[1]):03}"
    case = state.cases.get(id or "")
    proposal = Proposal(step.proposal) if isinstance(step.proposal, str) else step.proposal
    if proposal is None and step.kind == Kind.HYPOTHESIS and not case:
        proposal = Proposal()
    if case and proposal and proposal.statement:
        if _is_withdrawn(state, case, revises) and step.verdict != Outcome.REFUTES:
            case = id = None  # So this proposes it afresh.
        elif _restates(step, proposal.statement, case, repairs):
            proposal = None
    subject = case.id if case else state.next_hypothesis if proposal else None
    # An id that leads nowhere must not send a verdict to some other hypothesis.
    judged = subject if not id or id == subject else None
    if id and not judged:
        repairs.append(_unknown(state, step, subject))
    notes: list[Note] = [proposal] if proposal else []
    if step.verdict and judged:
        notes.append(Verdict(judged, step.verdict))
        if case and case.withdrawn and step.verdict == Outcome.SUPPORTS:
            repairs.append(f"{case.id} was revised, so it can't be verified: propose it again.")
    elif step.verdict:
        repairs.append(f"The verdict '{step.verdict}' was left out: it needs a hypothesis' id.")
    elif case and step.kind in _TESTS and not step.evidence:
        notes.append(Evidence(hypothesis=case.id))
    if not subject and any(evidence.supports is not None for evidence in step.evidence):
        repairs.append("The evidence counts for no hypothesis: send it with a hypothesis' id.")
    notes += [attrs.evolve(evidence, hypothesis=subject) for evidence in step.evidence]
    return subject, tuple(notes)


def _is_withdrawn(state: State, case: Case, revises: int | None) -> bool:
    return case.withdrawn or (revises is not None and state.latest_version(revises) == case.thought)


def _restates(step: Step, statement: str, case: Case, repairs: list[str]) -> bool:
    """Models restate the hypothesis that they are testing, and not always word for word."""
    if same(statement) == same(case.statement):
        return True
    if step.kind in _TESTS:
        repairs.append(f"This tests {case.id}, so its statement stands. Propose separately.")
    return step.kind in _TESTS


def _unknown(state: State, step: Step, proposed: str | None) -> str:
    if proposed:
        return f"Ids are issued for you: this hypothesis is {proposed}."
    known = ", ".join(islice(reversed(state.cases), _IDS_SHOWN))
    advice = f"Use one of {known}." if known else "Propose one first."
    return f"There is no hypothesis {describe(step.hypothesis)}. {advice}"
