"""Which of a conversation's sessions a step belongs to."""

from thoughtline.core.errors import RuleError, preview
from thoughtline.core.session import Session
from thoughtline.stores import Turn
from thoughtline.tools.linking import anchor
from thoughtline.tools.step import NEXT, Step


def route(turn: Turn, latest: Session | None, step: Step) -> Session | None:
    """The session to add the step to, or None to start one."""
    if latest is None:
        return None
    label, state = step.number, latest._state
    if label is None:
        return None if state.finished and not _builds_on(latest, step) else latest
    if label == 1:
        return latest if _builds_on(latest, step) else turn.prepared()
    if label == NEXT or (
        state.label == label - 1 and state.total == step.total and not state.finished
    ):
        return latest
    # Parallel agents interleave their chains, and each counts on from its own last number.
    waiting = [session for session in turn.unfinished() if session._state.next_label == label]
    for session in waiting:
        if session._state.total == step.total:
            return session
    return waiting[0] if waiting else latest


def _builds_on(session: Session, step: Step) -> bool:
    return bool(step.revises or step.origin) and any(map(session._state.find, anchor(step)))


def by_handle(turn: Turn, handle: str, remedy: str) -> Session:
    """Guessing would put one agent's step in another's session, so a wrong handle is refused."""
    session = turn.find(handle.lower())
    if session is None:
        raise RuleError("unknown_session", f"There is no session {preview(handle)} here.", remedy)
    return session
