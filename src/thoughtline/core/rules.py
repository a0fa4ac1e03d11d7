"""Every rule about which thought may come next.

`draft` fills in what the session decides. `check` passes or refuses a whole thought, new or
loaded. Within a format version these rules may only loosen, because loading runs them again.
"""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from thoughtline.core import validation as v
from thoughtline.core.errors import LimitError, RuleError, invalid, preview, too_large
from thoughtline.core.limits import MAX_COUNTER, MAX_IMAGE, MAX_NOTES_TEXT, MAX_REVIEW, MAX_TEXT
from thoughtline.core.metadata import NO_METADATA, freeze
from thoughtline.core.notes import (
    LINKED,
    NOTE_TYPES,
    Closure,
    Evidence,
    Note,
    Proposal,
    Review,
    Task,
    Verdict,
)
from thoughtline.core.state import Case, State
from thoughtline.core.values import MAIN, REVIEW, Kind, Mode, Thought, Unsealed

_UNLINKED = NOTE_TYPES.keys() - LINKED
_ALWAYS_FIT = MAX_NOTES_TEXT // MAX_IMAGE


def draft(
    state: State,
    time: float,
    text: str,
    kind: Kind,
    branch: str | None,
    origin: int | None,
    revises: int | None,
    cites: Any,
    confidence: float | None,
    mode: Any,
    total: int | None,
    final: bool | None,
    label: int | None,
    notes: Any,
    metadata: Any,
    hypothesis: str | None = None,
) -> Thought:
    """The next thought, not yet checked. None leaves a branch, total or `final` to the session."""
    number = len(state.thoughts) + 1
    if revises is not None:
        revises = state.latest_version(existing(state, "revises", revises).number)
        target = state.thoughts[revises - 1]
        if branch is None and target.branch in state.open:
            branch = target.branch
        if final is None:
            final = target.final and target is state.last
    if label is not None and type(label) is not int:
        v.counter("label", label)
    if total is None:
        total = state.total
    elif type(total) is not int or total < 1:
        v.counter("total", total)
    if total < (label or number):
        total = label or number
    if confidence is not None and type(confidence) is not float:
        confidence = v.fraction("confidence", confidence)
    if mode is not None:
        mode = v.member("mode", mode, Mode)
    if cites != ():
        cites = tuple(dict.fromkeys(v.counter("cites", n) for n in v.items("cites", cites)))
    if notes != ():
        if type(notes) is not tuple:
            notes = v.items("notes", notes)
        for note in notes:
            if type(note) is Proposal:
                hypothesis = state.next_hypothesis
            elif hypothesis is None and type(note) in (Verdict, Evidence):
                hypothesis = note.hypothesis
    thought: Thought = Unsealed(
        number,
        text,
        kind,
        MAIN if branch is None else branch,
        origin,
        revises,
        cites,
        hypothesis,
        confidence,
        mode,
        total,
        False if final is None else final,
        label,
        time,
        notes,
        NO_METADATA if metadata is None else freeze(metadata),
    )
    thought.__class__ = Thought
    return thought


def check(state: State, thought: Thought) -> None:
    """Raise unless `thought` may come next. Usual values pass inline, without a further call."""
    number, text, label, total = thought.number, thought.text, thought.label, thought.total
    if number != len(state.thoughts) + 1 or type(number) is not int:
        check_number(state, number)
    if type(text) is not str or not 0 < len(text) <= MAX_TEXT or text.isspace():
        v.text("The thought", text, MAX_REVIEW if thought.kind is REVIEW else MAX_TEXT)
    if (confidence := thought.confidence) is not None and (
        type(confidence) is not float or not 0.0 <= confidence <= 1.0
    ):
        v.fraction("confidence", confidence)
    if label is not None and (type(label) is not int or not 0 < label <= MAX_COUNTER):
        v.counter("label", label)
    if type(total) is not int or not (label or number) <= total <= MAX_COUNTER:
        raise invalid("total", f"a whole number from {thought.ref} to {MAX_COUNTER:,}", total)
    if type(thought.final) is not bool:
        v.flag("final", thought.final)
    if type(thought.time) is not float or not 0.0 <= thought.time <= 1e10:
        v.seconds("time", thought.time)
    if thought.cites:
        for cited in thought.cites:
            existing(state, "cites", cited)
    if thought.kind is REVIEW:
        _check_review(state, thought)
    elif number > state.room + thought.final:
        raise _full(state)
    if thought.branch != MAIN or thought.origin is not None:
        _check_branch(state, thought)
    if thought.revises is not None:
        _check_revision(state, thought.revises)
    if thought.hypothesis is not None or (thought.notes and not _are_plain(thought.notes)):
        _check_notes(state, thought)


def check_number(state: State, number: object) -> None:
    expected = len(state.thoughts) + 1
    if v.counter("number", number) != expected:
        raise RuleError(
            "wrong_number", f"The next thought is number {expected}, not {number}.", "Use that."
        )


def existing(state: State, name: str, number: Any) -> Thought:
    count = len(state.thoughts)
    if type(number) is not int:
        raise invalid(name, "a thought's number", number)
    if not 0 < number <= count:
        remedy = f"Name one from 1 to {count}." if count else "The session is empty."
        raise RuleError("unknown_thought", f"There is no thought {preview(number)}.", remedy)
    return state.thoughts[number - 1]


def known_hypothesis(state: State, id: str) -> Case:
    if v.short_text("hypothesis", id) not in state.cases:
        raise RuleError(
            "unknown_hypothesis",
            f"There is no hypothesis {preview(id)}.",
            f"The session has {preview(list(state.cases))}.",
        )
    return state.cases[id]


def require_open(state: State, name: object) -> None:
    if v.short_text("branch", name) in state.open:
        return
    if name in state.branches:
        raise RuleError("closed_branch", f"Branch {name!r} is closed.", "Use an open branch.")
    raise RuleError(
        "unknown_branch",
        f"There is no branch {name!r} besides main.",
        f"The open branches are {preview(list(state.open))}.",
    )


def require_unused(state: State, name: object) -> None:
    if v.short_text("branch", name) == MAIN or name in state.branches:
        raise RuleError("branch_exists", f"Branch {name!r} already exists.", "Pick another name.")


def _full(state: State) -> LimitError:
    problem = f"Max thoughts reached ({state.header.limits.thoughts})."
    if len(state.thoughts) == state.room:
        problem += " Only a final thought still fits."
    return LimitError("max_thoughts", problem, "To go on, carry on in a new session.")


def _check_review(state: State, review: Thought) -> None:
    bare = Thought(
        review.number, review.text, REVIEW, cites=review.cites[:1], total=review.total,
        time=review.time, notes=tuple(review.notes_of(Review)[:1]), metadata=review.metadata,
    )  # fmt: skip
    if not (review.cites and review.notes and review == bare):
        raise RuleError(
            "invalid_review",
            "A review cites one thought and has one review note, and nothing else.",
            "Use add_review.",
        )
    if state.thoughts[review.cites[0] - 1].kind is REVIEW:
        raise RuleError("invalid_review", "A review can't judge a review.", "Name another thought.")
    if review.number > state.room and not state.is_free_review(review):
        raise _full(state)


def _check_branch(state: State, thought: Thought) -> None:
    name = v.short_text("branch", thought.branch)
    if thought.origin is None and state.thoughts:
        require_open(state, name)
        return
    require_unused(state, name)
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
    target = existing(state, "revises", number)
    if target.kind is REVIEW:
        raise RuleError("invalid_review", "A review can't be revised.", "Answer it in a thought.")
    versions = state.versions.get(number, (number,))
    if versions[-1] != number:
        raise RuleError(
            "old_version", f"Thought {number} was replaced.", f"Revise thought {versions[-1]}."
        )
    limit = state.header.limits.revisions
    if len(versions) > limit:
        raise LimitError(
            "max_revisions",
            f"Max revisions reached ({limit}) for thought {state.ref(versions[0])}.",
            "Record this as a new thought.",
        )


def _are_plain(notes: tuple[Note, ...]) -> bool:
    """Whether the notes link to nothing, and are too few to pass a limit together."""
    return len(notes) <= _ALWAYS_FIT and _UNLINKED.issuperset(map(type, notes))


def _check_notes(state: State, thought: Thought) -> None:
    new_id = None
    closed: set[str] = set()
    tasks: dict[str, tuple[str, ...]] = {}
    size = 0
    for note in v.items("notes", thought.notes):
        if type(note) not in NOTE_TYPES:
            raise invalid("A note", "one of the classes in thoughtline.notes", note)
        size += _size(note)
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
            tasks[note.id] = note.after
        elif isinstance(note, Review) and thought.kind is not REVIEW:
            raise RuleError("invalid_review", "Only a review has a review note.", "Use add_review.")
    if size > MAX_NOTES_TEXT:
        raise too_large("The text of one thought's notes", MAX_NOTES_TEXT)
    _check_hypothesis(state, thought.hypothesis, new_id)
    if tasks:
        _check_order(state, tasks, thought.revises)


def _size(note: Any) -> int:
    size = 0
    for name in note.__match_args__:
        value = getattr(note, name)
        if isinstance(value, str):
            size += len(value)
        elif isinstance(value, tuple):
            size += sum(map(len, value))
    return size


def _check_hypothesis(state: State, id: str | None, new_id: str | None) -> None:
    if id is not None and id != new_id:
        known_hypothesis(state, id)


def _check_closure(state: State, thought: Thought, name: str, closed: set[str]) -> None:
    require_open(state, name)
    if name in closed:
        raise RuleError(
            "invalid_consolidation", f"Branch {name!r} is named twice.", "Name it once."
        )
    if name == thought.branch:
        raise RuleError(
            "invalid_consolidation", f"A thought on {name!r} can't close it.", "Put it on main."
        )
    closed.add(name)


def _check_order(state: State, graph: dict[str, tuple[str, ...]], revised: int | None) -> None:
    # Earlier tasks can be part of a new cycle only if one of them waits for a new task.
    if any(id in state.awaited for id in graph):
        pending = [id for after in graph.values() for id in after]
        while pending:
            id = pending.pop()
            if id not in graph and (found := state.task(id, without=revised)):
                graph[id] = found[1].after
                pending += found[1].after
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise RuleError(
            "task_cycle", f"Tasks wait for each other: {cycle}.", "Drop one of those dependencies."
        ) from None
