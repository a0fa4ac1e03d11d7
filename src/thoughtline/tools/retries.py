"""Tells a late retry from a new task's call, where a provider uses its call ids again.

Some providers give every call one id, and some count from zero for each of the user's messages.
A call with the id and the content of an earlier one is then not always that call.
"""

import re

from thoughtline.core.session import Ids, Session
from thoughtline.stores import Turn
from thoughtline.tools.linking import anchors
from thoughtline.tools.routing import Route
from thoughtline.tools.step import Step

_COUNTED_ID = re.compile(r"(.{0,100}[^0-9]|)(0|[1-9][0-9]{0,2})", re.DOTALL)


def is_another_tasks(turn: Turn, route: Route, call_id: str, earlier: Session, number: int) -> bool:
    """Whether a call only looks like the one that made thought `number` of an earlier session."""
    target, timeline = route.session, turn.timeline
    if target and target.id == earlier.id:
        return False
    if timeline and not timeline.is_replay and timeline.version(earlier) is not earlier:
        return True  # It was made on an abandoned timeline.
    if target and not target.count:  # The program has started a task since.
        return True
    current = target or turn.latest() or earlier
    is_over = earlier.finished and earlier.last is not None and number < earlier.last.number
    if (current.id != earlier.id or is_over) and turn.reuses_ids(earlier, current):
        return True
    return _began_after(turn, current, earlier) and bool(turn.made_by(current, _lower(call_id)))


def _began_after(turn: Turn, session: Session, earlier: Session) -> bool:
    links = {link.id: link for link in turn.links}
    link, before = links.get(session.id), links.get(earlier.id)
    return link is not None and (before is None or link.first_turn > before.last_turn)


def _lower(call_id: str) -> list[str]:
    """The ids that a counter gave before this one. A later task has them only if it restarted."""
    counted = _COUNTED_ID.fullmatch(call_id)
    return [f"{counted[1]}{n}" for n in range(int(counted[2]))] if counted else []


def where_it_parts(turn: Turn, finished: Session, step: Step, call_id: str, ids: Ids) -> Session:
    """The session for a new call that was routed to a finished one: that, or a fork of it.

    If it has the id and the number of one of that session's steps, then a new task began with
    the very same calls. Those were taken as retries, so it shares the steps before this one.
    """
    if anchors(step) or not 1 < (step.number or 0) < finished.next_label:
        return finished
    made = turn.made_by(finished, [call_id])
    if [thought.label for thought in made] != [step.number] or made[0].number == 1:
        return finished
    return finished.fork(made[0].number - 1, ids=ids)
