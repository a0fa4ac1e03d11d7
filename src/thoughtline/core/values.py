"""Thought, Branch and Hypothesis: the immutable values that a session hands out."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import TypeVar

import attrs

from thoughtline.core import validation as v
from thoughtline.core.limits import MAX_REVIEW, MAX_TEXT
from thoughtline.core.metadata import NO_METADATA, Metadata, freeze
from thoughtline.core.notes import Closure, Note, Unresolved, checked_notes

MAIN = "main"

N = TypeVar("N", bound=Note)


class Kind(StrEnum):
    """What a thought is for."""

    REGULAR = auto()
    HYPOTHESIS = auto()
    VERIFICATION = auto()
    REVISION = auto()
    BRANCH = auto()
    CONCLUSION = auto()
    QUESTION = auto()
    EVIDENCE = auto()
    CONSOLIDATION = auto()
    REVIEW = auto()


class Mode(StrEnum):
    """The style of reasoning behind a thought."""

    ANALYTICAL = auto()
    CREATIVE = auto()
    CRITICAL = auto()
    EXPLORATORY = auto()
    DEDUCTIVE = auto()
    INDUCTIVE = auto()
    ABDUCTIVE = auto()


class BranchStatus(StrEnum):
    """Whether a branch takes thoughts and, if not, how it ended."""

    OPEN = auto()
    KEPT = auto()
    DISCARDED = auto()


class HypothesisStatus(StrEnum):
    """Where a hypothesis stands."""

    PROPOSED = auto()
    TESTING = auto()
    VERIFIED = auto()
    REFUTED = auto()
    REVISED = auto()


def _kind(value: Kind | str) -> Kind:
    return v.member("kind", value, Kind)


def _mode(value: Mode | str | None) -> Mode | None:
    return None if value is None else v.member("mode", value, Mode)


def _confidence(value: float | None) -> float | None:
    return None if value is None else v.fraction("confidence", value)


def checked_cites(value: Iterable[int]) -> tuple[int, ...]:
    return () if value == () else v.each("cites", value, v.counter)


def _text(thought: "Thought", _: object, text: str) -> None:
    v.text("The thought", text, MAX_REVIEW if thought.kind == "review" else MAX_TEXT)


@attrs.frozen(repr=False, weakref_slot=False)
class Thought:
    """One step of reasoning. A session's verbs make these.

    Attributes:
        number: Its place in the session, from 1.
        text: What was thought.
        kind: What it is for.
        branch: The name of its branch.
        origin: On a branch's first thought, the number of the thought that it leaves from.
        revises: The number of the thought that it replaces.
        cites: The numbers of the thoughts that it rests on.
        hypothesis: The id of the hypothesis that it proposes or is about.
        confidence: How sure the writer was, from 0 to 1.
        mode: The style of reasoning.
        total: How many thoughts the writer then expected in all.
        final: Whether it finishes the session.
        label: The number that a model gave it, which may skip or repeat.
        time: When it was added, in seconds since 1970.
        notes: Typed facts, from `thoughtline.notes`.
        metadata: Your own JSON values.
        agent: The name of the agent that wrote it.

    Raises:
        InputError: A field has the wrong type, or is out of range.
        LimitError: A text or a list is too long.
    """

    number: int = attrs.field(validator=v.must(v.counter))
    text: str = attrs.field(validator=_text)
    kind: Kind = attrs.field(default=Kind.REGULAR, converter=_kind)
    branch: str = attrs.field(default=MAIN, validator=v.must(v.short_text))
    origin: int | None = attrs.field(default=None, validator=v.maybe(v.counter))
    revises: int | None = attrs.field(default=None, validator=v.maybe(v.counter))
    cites: tuple[int, ...] = attrs.field(default=(), converter=checked_cites)
    hypothesis: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))
    confidence: float | None = attrs.field(default=None, converter=_confidence)
    mode: Mode | None = attrs.field(default=None, converter=_mode)
    total: int = attrs.field(default=1, validator=v.must(v.counter))
    final: bool = attrs.field(default=False, validator=v.must(v.flag))
    label: int | None = attrs.field(default=None, validator=v.maybe(v.counter))
    time: float = attrs.field(default=0.0, validator=v.must(v.seconds))
    notes: tuple[Note, ...] = attrs.field(default=(), converter=checked_notes)
    metadata: Metadata = attrs.field(default=NO_METADATA, converter=freeze)
    agent: str | None = attrs.field(default=None, validator=v.maybe(v.printable))

    @property
    def unresolved(self) -> bool:
        """Whether it ends the session by saying that the task could not be settled."""
        return self.final and bool(self.notes_of(Unresolved))

    @property
    def ref(self) -> int:
        """The number that its writer knows it by: the label if it has one."""
        return self.label or self.number

    @property
    def role(self) -> str:
        """How it moves a plan: Progression, Revision, Branch or Consolidation."""
        if self.notes_of(Closure):
            return "Consolidation"
        if self.revises is not None:
            return "Revision"
        return "Progression" if self.branch == MAIN else "Branch"

    def notes_of(self, kind: type[N]) -> list[N]:
        """Its notes of one class."""
        return [note for note in self.notes if isinstance(note, kind)] if self.notes else []

    def __repr__(self) -> str:
        place = "" if self.branch == MAIN else f" on {clip(self.branch)!r}"
        return f"<Thought {self.number} {self.kind}{place}: {clip(self.text)!r}>"


@attrs.frozen(repr=False)
class Branch:
    """A line of thought that leaves the main one.

    Attributes:
        name: Its name.
        origin: The number of the thought that it leaves from.
        opened_by: The number of its first thought.
        status: Whether it is open, kept or discarded.
        closed_by: The number of the thought that kept or discarded it.
        reason: Why it was kept or discarded.
    """

    name: str
    origin: int | None
    opened_by: int
    status: BranchStatus = BranchStatus.OPEN
    closed_by: int | None = None
    reason: str | None = None

    def __repr__(self) -> str:
        return f"<Branch {clip(self.name)!r} from {self.origin}: {self.status}>"


@attrs.frozen(repr=False)
class Hypothesis:
    """A claim that can be tested.

    Attributes:
        id: Its id, such as "hyp_001".
        statement: The claim.
        thought: The number of the thought that proposed it, or None if it was carried over.
        status: Where its verdicts leave it. That is the writer's word: the audit's `support`
            says whether anything was observed.
        evidence: The numbers of the thoughts with evidence on it.
        verdicts: The numbers of the thoughts that tested it.
        replaced_by: The id of the hypothesis that took its place.
    """

    id: str
    statement: str
    thought: int | None
    status: HypothesisStatus = HypothesisStatus.PROPOSED
    evidence: tuple[int, ...] = ()
    verdicts: tuple[int, ...] = ()
    replaced_by: str | None = None

    def __repr__(self) -> str:
        return f"<Hypothesis {self.id} {self.status}: {clip(self.statement)!r}>"


def clip(text: str, width: int = 48) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def same(text: str) -> str:
    """The form in which two wordings of one item compare equal."""
    return " ".join(text.casefold().split()).rstrip(".?! \u3002")
