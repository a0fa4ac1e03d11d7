"""An investigation's one working theory."""

from thoughtline.core.notes import Outcome, Proposal
from thoughtline.core.state import Case, State
from thoughtline.tools.step import Step


def working_theory(state: State) -> Case | None:
    case = _latest(state)
    return case if case and not case.withdrawn and case.outcome is not Outcome.REFUTES else None


def set_theory(step: Step, text: str, state: State | None) -> None:
    """Make the step propose `text`. Linking drops a proposal that restates the working theory."""
    theory, old = (working_theory(state), _latest(state)) if state else (None, None)
    step.proposal = Proposal(text, old.id if old else None)
    step.hypothesis = theory.id if theory else None


def _latest(state: State) -> Case | None:
    return next(reversed(state.cases.values())) if state.cases else None
