"""What a session's live notes add up to: its checks, tasks and the order to do them in."""

from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from thoughtline.core.notes import Aspect, Check, Risk, Task
from thoughtline.core.session import Session
from thoughtline.core.values import BranchStatus, Thought, same

Checks = dict[tuple[Aspect, str | None], tuple[Thought, Check]]


def standing_checks(session: Session) -> Checks:
    """The latest live check of each item, and (under None) of each whole aspect."""
    # A revision can outlive its discarded branch, but what it checked was the rejected plan.
    rejected = {
        b.name for b in session._state.branches.values() if b.status is BranchStatus.DISCARDED
    }
    return {
        (note.aspect, note.item and same(note.item)): (thought, note)
        for thought in session.live()
        for note in thought.notes
        if isinstance(note, Check) and thought.branch not in rejected
    }


def unchecked(session: Session, aspect: Aspect, checks: Checks) -> list[str]:
    """The brief's items under `aspect` that no check covers."""
    brief = session.brief
    if brief is None or (aspect, None) in checks:
        return []
    items = {Aspect.CONSTRAINTS: brief.constraints, Aspect.SUCCESS_CRITERIA: brief.success_criteria}
    return [item for item in items.get(aspect, ()) if (aspect, same(item)) not in checks]


def standing_risks(session: Session) -> list[tuple[Thought, Risk]]:
    """The live risks. One that is stated again, say with a mitigation, replaces the first."""
    risks = {same(r.text): (t, r) for t in session.live() if t.notes for r in t.notes_of(Risk)}
    return list(risks.values())


def standing_tasks(session: Session) -> dict[str, tuple[int, Task]]:
    """Each live task by id, with the number of the thought that set it."""
    state = session._state
    return {id: found for id in state.tasks if (found := state.task(id))}


def parallel_groups(tasks: list[Task]) -> tuple[tuple[str, ...], ...]:
    """Task ids in waves: each wave needs only earlier ones. A task that waits for one that
    doesn't exist, or for itself, is in no wave."""
    position = {task.id: index for index, task in enumerate(tasks)}
    sorter = TopologicalSorter({task.id: task.after for task in tasks})
    with suppress(CycleError):  # It still sorts the tasks that the cycle does not hold up.
        sorter.prepare()
    groups = []
    while ready := [id for id in sorter.get_ready() if id in position]:
        groups.append(tuple(sorted(ready, key=position.__getitem__)))
        sorter.done(*ready)
    return tuple(groups)
