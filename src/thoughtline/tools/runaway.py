"""Notices a model that goes round in circles, tells it so, and in the end stops it.

Real chains reach 200 thoughts, and real sub-agents leave eight unfinished at once. A final step
is never stopped.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count

from thoughtline.core.errors import LimitError
from thoughtline.core.session import Session
from thoughtline.stores import Link, Turn
from thoughtline.stores.turn import WINDOW
from thoughtline.tools.step import Step

MOST_WITHOUT_AN_ANSWER = 500
_TOLD_AFTER = 80  # Thoughts, when yet another chain begins.
_USUAL_AGENTS = 8  # Unfinished chains. With more, the model is told.
_MOST_AGENTS = 10  # With more, it can be stopped.
_PAUSE_SECONDS = 900  # After this long, the earlier chains were abandoned and not a loop.
_LOOKED_AT = 45
_FEW_NUMBERS = 15
_LEAST_LIMIT = 20
_FEW_REPEATS = 20
_ANSWER = "Give your answer, or say what you could not settle."


def watch(turn: Turn, session: Session | None, step: Step, limit: int, now: float) -> str | None:
    """What to tell the model about its pace, if anything. None for `session` means a new one.

    Raises:
        LimitError: It has sent too many steps, over several chains, with no answer.
    """
    if step.final:
        return None
    goes_on = session is not None and (not step.number or step.number >= session.next_label)
    if not goes_on and (notice := _across_sessions(turn, step, session is None, limit, now)):
        return notice
    if session is None:
        return None
    if not goes_on and _numbers_go_round(session):
        return f"Your last {_LOOKED_AT} steps reuse the same few numbers. {_ANSWER}"
    limit, left = session.limits.thoughts, session.thoughts_left - 1
    if limit >= _LEAST_LIMIT and 0 <= left <= limit // 10:
        return f"Only {left} more steps fit before the answer. {_ANSWER}"
    return None


class Repeats:
    """Counts the calls that were taken as retries. They record nothing, so no store sees them."""

    def __init__(self) -> None:
        self._counter: Callable[[str, int], Iterator[int]] = lru_cache(1024)(lambda *_: count(1))

    def watch(self, turn: Turn, session: Session, has_id: bool) -> str | None:
        """What to tell a model that has again sent a step which this session holds.

        Raises:
            LimitError: It has done so too often, with nothing new in between.
        """
        repeats = next(self._counter(session.id, session.count))
        if repeats < _FEW_REPEATS or (has_id and not turn.reuses_ids(session)):
            return None
        problem = f"You have sent steps that were already recorded {repeats} times in a row."
        if repeats >= MOST_WITHOUT_AN_ANSWER:
            raise LimitError("runaway", problem, _ANSWER)
        return f"{problem} {_ANSWER}"


def _across_sessions(
    turn: Turn, step: Step, starts_another: bool, limit: int, now: float
) -> str | None:
    if turn.top is None or turn.top.finished:
        return None
    chains = _unanswered(turn.links, now)
    if len(chains) == WINDOW:
        chains = _unanswered(turn.more_links(MOST_WITHOUT_AN_ANSWER), now)
    at_once, steps = len(chains) + starts_another, sum(link.count for link in chains)
    if at_once < 2 or (steps < _TOLD_AFTER and len(chains) < WINDOW):
        return None
    # A few chains may be agents at work side by side, unless they have outrun their estimates.
    overrun = steps if at_once > _MOST_AGENTS else _steps_overrun(turn, step, chains)
    problem = f"You have sent {steps} steps with no answer, starting over as you go."
    if overrun >= max(MOST_WITHOUT_AN_ANSWER, limit):
        raise LimitError("runaway", f"{problem} This one was not recorded.", _ANSWER)
    is_suspect = at_once > _USUAL_AGENTS or overrun >= _TOLD_AFTER
    return f"{problem} {_ANSWER}" if starts_another and is_suspect else None


def _steps_overrun(turn: Turn, step: Step, chains: Sequence[Link]) -> int:
    """The steps of the chains that reached their estimate, if there are two or more of those."""
    sessions = filter(None, map(turn.session, chains)) if step.total else ()
    counts = [s.count for s in sessions if s.last and s.last.ref >= s.last.total]
    return sum(counts) if len(counts) > 1 else 0


def _unanswered(links: Sequence[Link], now: float) -> Sequence[Link]:
    """The latest sessions, back to an answer or a long pause."""
    for index, link in enumerate(links):
        if link.finished or not link.count or now - link.updated > _PAUSE_SECONDS:
            return links[:index]
        now = link.updated
    return links


def _numbers_go_round(session: Session) -> bool:
    if session.count < _LOOKED_AT:
        return False
    recent = map(session.thought, range(session.count - _LOOKED_AT + 1, session.count + 1))
    return len({(thought.ref, thought.branch) for thought in recent}) <= _FEW_NUMBERS
