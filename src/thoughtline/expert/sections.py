"""A session as titled pieces of plain text, each ranked by how much a reviewer needs it."""

from collections.abc import Iterator
from enum import IntEnum, auto

import attrs

from thoughtline.core.notes import NOTE_TYPES, Background, Focus, Image, Note
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Kind, Thought
from thoughtline.expert import gathering, images
from thoughtline.expert.levels import level_of


class Rank(IntEnum):
    """The order in which sections get a share of the budget."""

    ESSENTIAL = auto()
    LIVE = auto()
    FILE = auto()
    RETIRED = auto()


def _encodable(text: str) -> str:
    """Models send lone surrogates, which no HTTP client can encode."""
    return text.encode(errors="backslashreplace").decode()


@attrs.frozen
class Section:
    title: str
    text: str = attrs.field(converter=_encodable)
    rank: Rank
    ref: int | None = None  # Of its thought.


def sections_of(session: Session) -> list[Section]:
    overview = {
        "problem": _problem(session),
        "hypotheses, latest first": _hypotheses(session),
        "branches": _branches(session),
    }
    found = [Section(title, "\n".join(lines), Rank.ESSENTIAL) for title, lines in overview.items()]
    return [s for s in found if s.text] + [_thought(session, t) for t in session.thoughts]


def _problem(session: Session) -> Iterator[str]:
    for name, value in _fields(session.brief) if session.brief else ():
        yield f"{name}: {value}"
    for name, kind in (("background", Background), ("focus", Focus)):
        yield from (f"{name}: {text}" for text in gathering.texts(gathering.ever(session, kind)))
    yield from (f"still unknown: {gap}" for gap in session.gaps())


def _hypotheses(session: Session) -> Iterator[str]:
    for each in reversed(list(session.hypotheses.values())):
        yield f"{each.id} ({each.status}): {each.statement}"


def _branches(session: Session) -> Iterator[str]:
    for each in session.branches.values():
        yield f"{each.name} ({each.status})" + (f": {each.reason}" if each.reason else "")


def _thought(session: Session, thought: Thought) -> Section:
    # These two are in the problem's section already.
    notes = [_note(note) for note in thought.notes if not isinstance(note, Background | Focus)]
    facts = ", ".join(_facts(session, thought))
    text = "\n".join([*([f"({facts})"] if facts else []), thought.text, *notes])
    if thought.kind is Kind.REVIEW:
        return Section("an earlier review", text, Rank.RETIRED)
    rank = Rank.RETIRED if session.retired_by(thought.number) else Rank.LIVE
    rank = Rank.ESSENTIAL if thought is session.last else rank
    return Section(f"step {thought.ref}", text, rank, thought.ref)


def _facts(session: Session, thought: Thought) -> Iterator[str]:
    def ref(number: int) -> int:
        return session.thought(number).ref

    if thought.kind is not Kind.REGULAR:
        yield thought.kind
    if thought.final:
        yield "final"
    if thought.branch != MAIN:
        yield f"on branch {thought.branch!r}"
    if thought.origin:
        yield f"leaves from step {ref(thought.origin)}"
    if thought.revises:
        yield f"revises step {ref(thought.revises)}"
    yield from (f"cites step {ref(cited)}" for cited in thought.cites)
    if thought.hypothesis:
        yield f"about {thought.hypothesis}"
    if thought.mode:
        yield thought.mode
    if thought.confidence is not None:
        yield f"confidence {thought.confidence:g} ({level_of(thought.confidence)})"
    if ender := session.retired_by(thought.number):
        yield f"WITHDRAWN by step {ender.ref}"


def _note(note: Note) -> str:
    if isinstance(note, Image):
        return f"- image: {images.name_of(note.source)}"
    parts = (value if name == "text" else f"{name}: {value}" for name, value in _fields(note))
    return f"- {NOTE_TYPES[type(note)]}: {'; '.join(parts)}"


def _fields(value: object) -> Iterator[tuple[str, str]]:
    for name, field in attrs.asdict(value, recurse=False).items():  # type: ignore[arg-type]
        for item in field if isinstance(field, tuple) else (field,):
            if item is not None:
                yield name, str(item)
