"""Every rule about which thought may come next.

A `Draft` says what a writer asks for. `complete` fills in what the session decides, and `check`
passes or refuses the whole thought, new or loaded. Loading runs `check` again, so what it accepts
may only grow: a rule that binds new thoughts alone belongs in `complete`.
"""

from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import LimitError, RuleError, invalid, preview
from thoughtline.core.limits import MAX_COUNTER
from thoughtline.core.metadata import NO_METADATA, Metadata, freeze
from thoughtline.core.notes import (
    Closure,
    Evidence,
    Note,
    Proposal,
    Review,
    Task,
    Verdict,
    checked_notes,
)
from thoughtline.core.state import State
from thoughtline.core.values import MAIN, Kind, Mode, Thought, checked_cites, clip

Graph = dict[str, list[str]]


@attrs.define(kw_only=True, weakref_slot=False, on_setattr=attrs.setters.NO_OP)
class Draft:
    """A thought as its writer asks for it. The fields mean what they do on a `Thought`.

    None leaves a field to the session: the next number, the time, the estimate and, for a
    revision, its target's branch and whether it is final. A draft that `opens_branch` with no
    origin leaves from the latest thought.
    """

    text: str
    kind: Kind = Kind.REGULAR
    number: int | None = None
    branch: str | None = None
    opens_branch: bool = False
    origin: int | None = None
    revises: int | None = None
    cites: tuple[int, ...] = attrs.field(default=(), converter=checked_cites)
    hypothesis: str | None = None
    confidence: float | None = None
    mode: Mode | str | None = None
    total: int | None = None
    final: bool | None = None
    label: int | None = None
    notes: tuple[Note, ...] = attrs.field(default=(), converter=checked_notes)
    metadata: Metadata = attrs.field(default=NO_METADATA, converter=freeze)
    agent: str | None = None
    time: float | None = None


def complete(state: State, draft: Draft, time: float) -> Thought:
    """The thought that `draft` would be, if it came next."""
    number = len(state.thoughts) + 1
    if draft.number is not None:
        _check_number(v.counter("number", draft.number), number)
    branch, origin, revises, final = draft.branch, draft.origin, draft.revises, draft.final
    if branch is not None and (branch != MAIN or draft.opens_branch):
        origin = _origin(state, draft, branch)
    if revises is not None:
        target = state.thoughts[state.standing_version(existing(state, "revises", revises)) - 1]
        revises = target.number
        if branch is None and target.branch in state.open:
            branch = target.branch
        if final is None:
            final = target.final and target is state.last
    known_as = number if draft.label is None else v.counter("label", draft.label)
    total = state.total if draft.total is None else v.counter("total", draft.total)
    hypothesis, notes = draft.hypothesis, draft.notes
    if notes:
        hypothesis, notes = _complete_notes(state, draft, revises)
    return Thought(
        number=number,
        text=draft.text,
        kind=draft.kind,
        branch=MAIN if branch is None else branch,
        origin=origin,
        revises=revises,
        cites=draft.cites and dict.fromkeys(draft.cites).keys(),
        hypothesis=hypothesis,
        confidence=draft.confidence,
        mode=draft.mode,
        total=total if total > known_as else known_as,
        final=False if final is None else final,
        label=draft.label,
        time=time,
        notes=notes,
        metadata=draft.metadata,
        agent=draft.agent,
    )


def check(state: State, thought: Thought) -> None:
    """Raise unless `thought` may come next."""
    if not isinstance(thought, Thought):
        raise invalid("Each of a session's thoughts", "a Thought", thought)
    _check_number(thought.number, len(state.thoughts) + 1)
    if thought.total < (thought.label or thought.number):
        expected = f"a whole number from {thought.ref} to {MAX_COUNTER:,}"
        raise invalid("total", expected, thought.total)
    for cited in thought.cites:
        existing(state, "cites", cited)
    if thought.kind is Kind.REVIEW:
        _check_review(state, thought)
    elif thought.number > state.capacity + thought.final:
        raise _full(state)
    if thought.branch != MAIN or thought.origin is not None:
        _check_branch(state, thought)
    if thought.revises is not None:
        _check_revision(state, thought.revises)
    if thought.hypothesis is not None or thought.notes:
        _check_notes(state, thought)


def existing(state: State, name: str, number: object) -> int:
    """`number`, if the session has such a thought."""
    count = len(state.thoughts)
    if type(number) is not int:
        raise invalid(name, "a thought's number", number)
    if not 0 < number <= count:
        remedy = f"Name one from 1 to {count}." if count else "The session is empty."
        raise RuleError("unknown_thought", f"There is no thought {preview(number)}.", remedy)
    return number


def unknown_hypothesis(id: object, known: Iterable[str]) -> RuleError:
    problem = f"There is no hypothesis {preview(v.short_text('hypothesis', id))}."
    return RuleError("unknown_hypothesis", problem, f"The session has {preview(list(known))}.")


def unknown_branch(name: object, open_names: Iterable[str]) -> RuleError:
    problem = f"There is no branch {v.short_text('branch', name)!r} besides main."
    remedy = f"The open branches are {preview(list(open_names))}."
    return RuleError("unknown_branch", problem, remedy)


def _origin(state: State, draft: Draft, branch: str) -> int | None:
    if draft.origin is not None:
        return existing(state, "origin", draft.origin)
    if draft.opens_branch:
        _require_unused(state, branch)
        return state.last.number if state.last else None
    _require_open(state, branch)
    return None


def _complete_notes(
    state: State, draft: Draft, revises: int | None
) -> tuple[str | None, tuple[Note, ...]]:
    """The id of the hypothesis that the draft is about, and its notes less a restatement."""
    hypothesis, notes = draft.hypothesis, draft.notes
    tasks = {}
    for note in draft.notes:
        if isinstance(note, Proposal):
            hypothesis = state.id_for(note, v.text("The thought", draft.text), revises)
            if hypothesis in state.cases:
                notes = tuple(other for other in notes if other is not note)
        elif hypothesis is None and isinstance(note, Verdict | Evidence):
            hypothesis = note.hypothesis
        elif isinstance(note, Task):
            tasks[note.id] = note
    # Earlier tasks can be part of a new cycle only if one of them waits for a new task.
    if tasks and any(map(state.notes.is_awaited, tasks)):
        _refuse_cycle(_tasks_around(state, tasks, revises))
    return hypothesis, notes


def _check_number(number: int, expected: int) -> None:
    if number != expected:
        problem = f"The next thought is number {expected}, not {number}."
        raise RuleError("wrong_number", problem, "Use that.")


def _require_open(state: State, name: str) -> None:
    if v.short_text("branch", name) in state.open or name in state.discarded_with_parent:
        return
    if name in state.branches:
        raise RuleError("closed_branch", f"Branch {name!r} is closed.", "Use an open branch.")
    raise unknown_branch(name, state.open)


def _require_unused(state: State, name: str) -> None:
    if name == MAIN or name in state.branches:
        raise RuleError("branch_exists", f"Branch {name!r} already exists.", "Pick another name.")


def _full(state: State) -> LimitError:
    problem = f"Max thoughts reached ({state.header.limits.thoughts})."
    if len(state.thoughts) == state.capacity:
        problem += " Only a final thought still fits."
    return LimitError("max_thoughts", problem, "To go on, carry on in a new session.")


def _check_review(state: State, review: Thought) -> None:
    bare = Thought(
        number=review.number,
        text=review.text,
        kind=Kind.REVIEW,
        cites=review.cites[:1],
        total=review.total,
        time=review.time,
        notes=review.notes_of(Review)[:1],
        metadata=review.metadata,
    )
    if not (review.cites and review.notes and review == bare):
        raise RuleError(
            "invalid_review",
            "A review cites one thought and has one review note, and nothing else.",
            "Use add_review.",
        )
    if state.thoughts[review.cites[0] - 1].kind is Kind.REVIEW:
        raise RuleError("invalid_review", "A review can't judge a review.", "Name another thought.")
    if review.number > state.capacity and not state.is_free_review(review):
        raise _full(state)


def _check_branch(state: State, thought: Thought) -> None:
    if thought.origin is None and state.thoughts:
        _require_open(state, thought.branch)
        return
    _require_unused(state, thought.branch)
    if thought.origin is not None:
        existing(state, "origin", thought.origin)
    limit = state.header.limits.branches
    if len(state.open) - len(thought.notes_of(Closure)) >= limit:
        raise LimitError(
            "max_branches",
            f"Max branches reached ({limit} open).",
            "Consolidate some, or continue one that is open.",
        )


def _check_revision(state: State, number: int) -> None:
    if state.thoughts[existing(state, "revises", number) - 1].kind is Kind.REVIEW:
        raise RuleError("invalid_review", "A review can't be revised.", "Answer it in a thought.")
    versions = state.versions.get(number, (number,))
    if number != versions[-1] and number != (standing := state.standing_version(number)):
        raise RuleError(
            "old_version", f"Thought {number} was replaced.", f"Revise thought {standing}."
        )
    limit = state.header.limits.revisions
    if len(versions) > limit:
        raise LimitError(
            "max_revisions",
            f"Max revisions reached ({limit}) for thought {state.thoughts[versions[0] - 1].ref}.",
            "Record this as a new thought.",
        )


def _check_notes(state: State, thought: Thought) -> None:
    new_id = None
    closed: set[str] = set()
    tasks: Graph = {}
    for note in thought.notes:
        if isinstance(note, Proposal):
            if new_id or thought.hypothesis != state.next_hypothesis:
                raise RuleError(
                    "invalid_proposal",
                    f"A thought proposes one hypothesis, and the next is {state.next_hypothesis}.",
                )
            new_id = thought.hypothesis
            _check_hypothesis(state, note.replaces, None)
        elif isinstance(note, (Verdict, Evidence)):
            _check_hypothesis(state, note.hypothesis, new_id)
        elif isinstance(note, Closure):
            _check_closure(state, thought, note.branch, closed)
        elif isinstance(note, Task):
            if note.id in tasks:
                raise RuleError("duplicate_task", f"Two tasks are {note.id!r}.", "Rename one.")
            tasks[note.id] = [*note.after]
        elif isinstance(note, Review) and thought.kind is not Kind.REVIEW:
            raise RuleError("invalid_review", "Only a review has a review note.", "Use add_review.")
    _check_hypothesis(state, thought.hypothesis, new_id)
    if tasks:
        _refuse_cycle(tasks)


def _check_hypothesis(state: State, id: str | None, new_id: str | None) -> None:
    if id is not None and id != new_id and id not in state.cases:
        raise unknown_hypothesis(id, state.cases)


def _check_closure(state: State, thought: Thought, name: str, closed: set[str]) -> None:
    _require_open(state, name)
    if name in closed:
        raise RuleError(
            "invalid_consolidation", f"Branch {name!r} is named twice.", "Name it once."
        )
    if name == thought.branch:
        raise RuleError(
            "invalid_consolidation", f"A thought on {name!r} can't close it.", "Put it on main."
        )
    closed.add(name)


def _tasks_around(state: State, new: dict[str, Task], revised: int | None) -> Graph:
    """Enough of the tasks' graph to hold any cycle through a wait that the new ones add.

    Such a cycle lies wholly among the tasks that are waited for, and wholly among those that
    wait. Both are explored in step, and the smaller is taken, so a long plan costs no more.
    """
    new_waiters: Graph = {}
    added: Graph = {}
    for task in new.values():
        old = state.notes.task(task.id, without=revised)
        before = set(old.after if old else ())
        for id in task.after:
            new_waiters.setdefault(id, []).append(task.id)
            if id not in before:
                added.setdefault(task.id, []).append(id)

    def awaited_by(id: str) -> Iterable[str]:
        task = new.get(id) or state.notes.task(id, without=revised)
        return task.after if task else ()

    def waiting_for(id: str) -> Iterator[str]:
        yield from new_waiters.get(id, ())
        yield from (t.id for t in state.notes.waiting_for(id, without=revised) if t.id not in new)

    forward: Graph = {}
    backward: Graph = {}
    awaited = [id for ids in added.values() for id in ids]
    walks = _explore(awaited, awaited_by, forward), _explore(added, waiting_for, backward)
    while next(walks[0], False):
        if not next(walks[1], False):
            return backward
    return {id: [] for id in added} | forward  # So that a cycle is named from the new task.


def _explore(
    start: Iterable[str], neighbours: Callable[[str], Iterable[str]], graph: Graph
) -> Iterator[bool]:
    """Fill `graph` with all that `start` leads to, pausing after each edge."""
    pending = [*start]
    while pending:
        if (id := pending.pop()) not in graph:
            graph[id] = []
            for neighbour in neighbours(id):
                graph[id].append(neighbour)
                pending.append(neighbour)
                yield True


def _refuse_cycle(graph: Graph) -> None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = clip(" -> ".join(map(repr, error.args[1])), 500)
        raise RuleError(
            "task_cycle", f"Tasks wait for each other: {cycle}.", "Drop one of those dependencies."
        ) from None
