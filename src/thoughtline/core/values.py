"""Thought, Branch and Hypothesis: the immutable values that a session hands out."""

from enum import StrEnum, auto
from typing import Any, TypeVar

import attrs

from thoughtline.core.metadata import NO_METADATA, Metadata
from thoughtline.core.notes import Closure, Note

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


# Looking a member up on an enum costs as much as a call, so the busiest have plain names.
REGULAR = Kind.REGULAR
REVIEW = Kind.REVIEW


@attrs.frozen(repr=False, weakref_slot=False)
class Thought:
    """One step of reasoning. `origin`, `revises` and `cites` hold thought numbers."""

    number: int
    text: str
    kind: Kind = REGULAR
    branch: str = MAIN
    origin: int | None = None
    revises: int | None = None
    cites: tuple[int, ...] = ()
    hypothesis: str | None = None
    confidence: float | None = None
    mode: Mode | None = None
    total: int = 1
    final: bool = False
    label: int | None = None
    time: float = 0.0
    notes: tuple[Note, ...] = ()
    metadata: Metadata = NO_METADATA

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


# A frozen `__init__` sets each field through a call, which is a quarter of a thought's whole cost.
# This twin has the same slots, so `rules.draft` fills it directly and then makes it a Thought.
Unsealed: Any = attrs.make_class(
    "Unsealed",
    list(attrs.fields_dict(Thought)),
    slots=True,
    weakref_slot=False,
    eq=False,
    repr=False,
)


@attrs.frozen(repr=False)
class Branch:
    """A line of thought that leaves thought `origin`, and the thoughts that open and close it."""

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
    """A claim, and the numbers of the thoughts that proposed, informed and judged it.

    `thought` is None for a hypothesis carried over from an earlier session.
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
    return " ".join(text.casefold().split()).rstrip(".?")
