"""A session in the words and labels of the model that wrote it, cut to fit a budget."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from thoughtline.core.notes import Image, Repair
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, REGULAR, REVIEW, Thought, clip
from thoughtline.escaping import to_json

_LINE = 160  # A line is cut no shorter than this; past that, whole lines are left out.
_LEFT_OUT_ROOM = 130


def digest(session: Session, data: dict[str, Any], others: list[str], budget: int) -> None:
    """Add the digest to `data`, keeping its JSON within `budget` characters."""
    state, brief = session._state, session.brief
    data["finished"] = session.finished
    data["last_number"] = state.last.ref if state.last else 0
    terms = []
    if brief:
        data["task"] = _fit(brief.task, budget // 8)
        terms += [f"constraint: {text}" for text in brief.constraints]
        terms += [f"success criterion: {text}" for text in brief.success_criteria]
        terms += [f"failed before: {brief.failure_context}"] if brief.failure_context else []
        terms += [f"context: {brief.context}"] if brief.context else []
    gaps = session.gaps()
    cases = reversed(state.cases.values())
    # Each section, newest first, with its length and its share of the room that is left.
    sections: list[tuple[str, Iterable[str], int, float]] = [
        ("brief", reversed(terms), len(terms), 0.2),
        (
            "hypotheses",
            (f"{c.id} ({c.status}): {c.statement}" for c in cases),
            len(state.cases),
            0.3,
        ),
        ("open_branches", reversed(state.open), len(state.open), 0.15),
        ("gaps", reversed(gaps), len(gaps), 0.25),
        ("other_sessions", (clip(line, 70) for line in others), len(others), 0.2),
        ("thoughts", _lines(session), state.live_count + bool(session.review), 1.0),
    ]
    left_out = {}
    for key, lines, length, share in sections:
        if length:
            room = (budget - _LEFT_OUT_ROOM - len(to_json(data)) - len(key) - 6) * share
            kept = _fill(lines, length, int(room))
            if kept:
                data[key] = kept[::-1]
            if len(kept) < length:
                left_out[key] = length - len(kept)
    if left_out:
        data["left_out"] = left_out


def in_full(session: Session, thought: Thought) -> dict[str, Any]:
    """One thought whole, with its links as labels."""
    from thoughtline.serializers.plain import unstructure  # cattrs is slow to import.

    ref = session._state.ref
    ender = session.retired_by(thought.number)
    ending = "revised_by" if ender and ender.revises == thought.number else "discarded_by"
    notes = zip(thought.notes, unstructure(thought).get("notes", ()), strict=True)
    fields = {
        "number": thought.ref,
        "text": thought.text,
        "kind": str(thought.kind),
        "branch": None if thought.branch == MAIN else thought.branch,
        "branch_from": thought.origin and ref(thought.origin),
        "revises": thought.revises and ref(thought.revises),
        "cites": [*map(ref, thought.cites)] or None,
        "hypothesis_id": thought.hypothesis,
        "confidence": thought.confidence,
        "notes": [plain for note, plain in notes if not isinstance(note, Repair | Image)] or None,
        ending: ender and ender.ref,
    }
    return {key: value for key, value in fields.items() if value is not None}


def _lines(session: Session) -> Iterator[str]:
    state = session._state
    if session.review:
        yield f"review: {session.review.text}"
    for thought in reversed(state.thoughts):
        if thought.number not in state.retired and thought.kind is not REVIEW:
            tags = [] if thought.kind is REGULAR else [str(thought.kind)]
            if thought.revises:
                tags = [f"revises {state.ref(thought.revises)}"]
            if thought.branch != MAIN:
                tags.append(f"on {clip(thought.branch)}")
            if thought.number in state.stale:
                tags.append("stale")
            yield f"{thought.ref}{' (' + ', '.join(tags) + ')' if tags else ''}: {thought.text}"


def _fill(lines: Iterable[str], length: int, room: int) -> list[str]:
    """As many lines as fit in `room`, with the longest ones cut first."""
    if room < 12:
        return []
    taken: list[str] = []
    used = 0
    for line in islice(lines, length):
        used += min(_cost(line[:_LINE]), _LINE)
        if used > room and taken:
            break
        taken.append(line)
    for done, index in enumerate(sorted(range(len(taken)), key=lambda i: _cost(taken[i]))):
        taken[index] = _fit(taken[index], room // (len(taken) - done))
        room -= _cost(taken[index])
    return taken


def _cost(line: str) -> int:
    return len(to_json(line)) + 1


def _fit(line: str, room: int) -> str:
    line = clip(line, room)
    while (cost := _cost(line)) > room:
        line = clip(line, min(len(line) - 1, len(line) * room // cost))
    return line
