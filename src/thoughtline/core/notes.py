"""The typed facts that a thought can carry besides its text."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any

import attrs
from attrs.converters import optional

from thoughtline.core import validation as v
from thoughtline.core.errors import invalid, too_large
from thoughtline.core.limits import MAX_IMAGE, MAX_NOTES_TEXT


class Outcome(StrEnum):
    """What a test showed about a hypothesis."""

    SUPPORTS = auto()
    REFUTES = auto()
    INCONCLUSIVE = auto()


class Severity(StrEnum):
    """How bad an issue is, worst first."""

    CRITICAL = auto()
    HIGH = auto()
    MEDIUM = auto()
    LOW = auto()


class Aspect(StrEnum):
    """What a plan is checked against."""

    CONSTRAINTS = auto()
    DEPENDENCIES = auto()
    FAILURE_MODES = auto()
    SUCCESS_CRITERIA = auto()


class Opinion(StrEnum):
    """A reviewer's verdict."""

    AGREES = auto()
    DISAGREES = auto()
    NEEDS_MORE = auto()


class QuoteStatus(StrEnum):
    """What came of looking a quote up in tool results."""

    FOUND = auto()
    OUTDATED = auto()
    MISSING = auto()
    UNCHECKED = auto()


def _status(value: QuoteStatus | str) -> QuoteStatus:
    return v.member("status", value, QuoteStatus)


def _outcome(value: Outcome | str) -> Outcome:
    return v.member("outcome", value, Outcome)


def _opinion(value: Opinion | str) -> Opinion:
    return v.member("verdict", value, Opinion)


def _severity(value: Severity | str) -> Severity:
    return v.member("severity", value, Severity)


def _aspect(value: Aspect | str) -> Aspect:
    return v.member("aspect", value, Aspect)


def _omitted(value: Iterable[str]) -> tuple[str, ...]:
    return v.each("omitted", value, v.text)


def _after(value: Iterable[str]) -> tuple[str, ...]:
    return v.each("after", value, v.short_text)


def _reliability(value: float) -> float:
    return v.fraction("reliability", value)


class Note:
    """The base of the notes below. Fields of your own go in `metadata`."""

    __slots__ = ()


@attrs.frozen
class Proposal(Note):
    """Proposes a hypothesis. With no `statement`, the thought's text is the statement."""

    statement: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    replaces: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))


@attrs.frozen
class Evidence(Note):
    """Marks the thought as evidence: for a hypothesis, against it, or (None) neither."""

    source: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    hypothesis: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))
    supports: bool | None = attrs.field(default=None, validator=v.maybe(v.flag))
    reliability: float = attrs.field(default=1.0, converter=_reliability)


@attrs.frozen
class Verdict(Note):
    """The stated outcome of testing a hypothesis."""

    hypothesis: str = attrs.field(validator=v.must(v.short_text))
    outcome: Outcome = attrs.field(converter=_outcome)


@attrs.frozen
class Closure(Note):
    """Closes a branch as kept or discarded. With no `reason`, the thought's text is the reason."""

    branch: str = attrs.field(validator=v.must(v.short_text))
    kept: bool = attrs.field(validator=v.must(v.flag))
    reason: str | None = attrs.field(default=None, validator=v.maybe(v.text))


@attrs.frozen
class Review(Note):
    """Marks the thought as an independent review."""

    verdict: Opinion | None = attrs.field(default=None, converter=optional(_opinion))
    reviewer: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))
    omitted: tuple[str, ...] = attrs.field(default=(), converter=_omitted)


@attrs.frozen
class NeedsMore(Note):
    """The writer said that the estimate is too low."""


@attrs.frozen
class Unresolved(Note):
    """On a final thought: the writer could not settle the task."""


@attrs.frozen
class TextNote(Note):
    """The base of the notes that are one piece of text."""

    text: str = attrs.field(validator=v.must(v.text))


class Repair(TextNote):
    """A mistake or an ambiguity in a model's call, and what the tool did about it."""

    __slots__ = ()


class Finding(TextNote):
    """Something that an investigation discovered."""

    __slots__ = ()


class Symbol(TextNote):
    """A function, class or setting that matters to an investigation."""

    __slots__ = ()


class Background(TextNote):
    """Context on the problem under investigation."""

    __slots__ = ()


class Focus(TextNote):
    """An area for an investigation to concentrate on."""

    __slots__ = ()


class Assumption(TextNote):
    """Something that a plan takes as given."""

    __slots__ = ()


class NextAction(TextNote):
    """What to do now. The latest live one counts."""

    __slots__ = ()


@attrs.frozen
class Gap(TextNote):
    """Something still unknown. A later gap with the same text and `closed=True` closes it."""

    closed: bool = attrs.field(default=False, validator=v.must(v.flag))


@attrs.frozen
class Risk(TextNote):
    """Something that could go wrong, and what to do about it."""

    mitigation: str | None = attrs.field(default=None, validator=v.maybe(v.text))


@attrs.frozen
class Issue(TextNote):
    """A defect that an investigation found. `word` is the writer's own, if not a `Severity`."""

    severity: Severity | None = attrs.field(default=None, converter=optional(_severity))
    word: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))

    @property
    def rating(self) -> str | None:
        """How bad it is, as its writer put it."""
        return self.word or (self.severity and self.severity.value)


@attrs.frozen
class File(Note):
    """A file that was looked at, and whether it turned out to matter."""

    path: str = attrs.field(validator=v.must(v.text))
    relevant: bool = attrs.field(default=False, validator=v.must(v.flag))


@attrs.frozen
class Image(Note):
    """A picture, as a path, a data URL or base64."""

    source: str = attrs.field(
        validator=v.must(lambda name, value: v.text(name, value, MAX_IMAGE)),
        repr=lambda source: repr(source[:80]),
    )


@attrs.frozen
class Decision(Note):
    """A planning entry: what is known, what to settle, what was chosen, what follows."""

    context: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    objective: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    decision: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    next_step: str | None = attrs.field(default=None, validator=v.maybe(v.text))


@attrs.frozen
class Check(Note):
    """A plan passed or failed on one `item` of an aspect or, with no item, on all of it."""

    aspect: Aspect = attrs.field(converter=_aspect)
    passed: bool = attrs.field(validator=v.must(v.flag))
    reason: str = attrs.field(validator=v.must(v.text))
    item: str | None = attrs.field(default=None, validator=v.maybe(v.text))


@attrs.frozen
class Task(Note):
    """A piece of work that comes `after` other tasks. A later task with its id replaces it."""

    id: str = attrs.field(validator=v.must(v.short_text))
    text: str = attrs.field(validator=v.must(v.text))
    after: tuple[str, ...] = attrs.field(default=(), converter=_after)


@attrs.frozen
class Quote(Note):
    """Text said to come from a tool, and what `thoughtline.evidence.look_up` made of it.

    Attributes:
        text: The quote, as it was given.
        status: Whether a result has it.
        tool: The tool whose result has it.
        call_id: The id of that call.
        context: The whole line or lines that matched.
        failed: Whether that call failed.
        arguments: That call's arguments, cut short.
        rerun_failed: Whether the same call was made again, and then failed.
        nearest: For a missing quote, the real line that is most like it.
        typed: For a missing quote, whether the model put that text in a call itself.
    """

    text: str = attrs.field(validator=v.must(v.text))
    status: QuoteStatus = attrs.field(default=QuoteStatus.UNCHECKED, converter=_status)
    tool: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))
    call_id: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))
    context: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    failed: bool = attrs.field(default=False, validator=v.must(v.flag))
    arguments: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    rerun_failed: bool = attrs.field(default=False, validator=v.must(v.flag))
    nearest: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    typed: bool = attrs.field(default=False, validator=v.must(v.flag))

    @property
    def is_observation(self) -> bool:
        """Whether an answer that rests on it is observed.

        An outdated quote counts only if it is of a failure, which a fix is meant to outdate. A
        success that no longer appears may be a test that now fails, with no exit code to say so.
        """
        was_found = self.status is QuoteStatus.FOUND or (
            self.status is QuoteStatus.OUTDATED and self.failed
        )
        return was_found and not self.rerun_failed and any(map(str.isalnum, self.text))


# Saved sessions use these names, so none may change.
NOTE_TYPES: dict[type[Note], str] = {
    Assumption: "assumption",
    Background: "background",
    Check: "check",
    Closure: "closure",
    Decision: "decision",
    Evidence: "evidence",
    File: "file",
    Finding: "finding",
    Focus: "focus",
    Gap: "gap",
    Image: "image",
    Issue: "issue",
    NeedsMore: "needs_more",
    NextAction: "next_action",
    Proposal: "proposal",
    Quote: "quote",
    Repair: "repair",
    Review: "review",
    Risk: "risk",
    Symbol: "symbol",
    Task: "task",
    Unresolved: "unresolved",
    Verdict: "verdict",
}


def checked_notes(value: Iterable[Note]) -> tuple[Note, ...]:
    """`value` as a tuple, if it holds only notes and not too much text."""
    if value == ():
        return ()
    notes = v.items("notes", value)
    for note in notes:
        if type(note) not in NOTE_TYPES:
            raise invalid("A note", "one of the classes in thoughtline.notes", note)
    if len(notes) > MAX_NOTES_TEXT // MAX_IMAGE and sum(map(size_of, notes)) > MAX_NOTES_TEXT:
        raise too_large("The text of one thought's notes", MAX_NOTES_TEXT)
    return notes


def size_of(value: Any) -> int:
    """How many characters of text a note or a brief holds."""
    size = 0
    for name in value.__match_args__:
        field = getattr(value, name)
        if isinstance(field, str):
            size += len(field)
        elif isinstance(field, tuple):
            size += sum(map(len, field))
    return size
