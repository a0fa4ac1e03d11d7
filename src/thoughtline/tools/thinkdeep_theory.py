"""An investigation's one working theory."""

from thoughtline.core.notes import Outcome, Proposal
from thoughtline.core.session import same
from thoughtline.core.state import Case, State
from thoughtline.tools.step import Step


def working_theory(state: State) -> Case | None:
    case = _latest(state)
    return case if case and not case.withdrawn and case.outcome is not Outcome.REFUTES else None


def set_theory(step: Step, text: str, state: State | None) -> None:
    """Make the step propose `text`, or point to the working theory if that says the same."""
    case = working_theory(state) if state else None
    if state and case and same(text) == same(case.statement) and not _retracts(step, case, state):
        step.proposal, step.hypothesis = None, case.id
    else:
        old = _latest(state) if state else None
        step.proposal, step.hypothesis = Proposal(text, old.id if old else None), None


def _latest(state: State) -> Case | None:
    return next(reversed(state.cases.values())) if state.cases else None


def _retracts(step: Step, case: Case, state: State) -> bool:
    """Revising the step that proposed a theory withdraws it."""
    target = state.find(step.revises) if step.revises else None
    return target is not None and state.latest_version(target) == case.thought
