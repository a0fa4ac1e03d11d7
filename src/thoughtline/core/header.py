"""What is fixed about a session before its first thought."""

import os
import re
from collections.abc import Iterable
from enum import StrEnum, auto

import attrs
from attrs.converters import optional

from thoughtline.core import validation as v
from thoughtline.core.errors import invalid
from thoughtline.core.limits import Limits
from thoughtline.core.metadata import NO_METADATA, Metadata, freeze
from thoughtline.core.notes import Aspect, Check, Note, Risk, Task


class Depth(StrEnum):
    """How long a chain a task calls for."""

    QUICK = auto()
    STANDARD = auto()
    DEEP = auto()

    @property
    def span(self) -> tuple[int, int]:
        """The fewest and the most thoughts expected. The most is the first estimate."""
        return {"quick": (3, 5), "standard": (5, 8), "deep": (8, 12)}[self]


class Ability(StrEnum):
    """Something that a tool lets a model do. The audit asks only for what was possible."""

    REVISE = auto()
    BRANCH = auto()
    CONSOLIDATE = auto()
    PROPOSE = auto()
    VERIFY = auto()
    CITE = auto()
    ESTIMATE = auto()
    PLAN = auto()


def _depth(value: Depth | str) -> Depth:
    return v.member("depth", value, Depth)


def _constraints(value: Iterable[str]) -> tuple[str, ...]:
    return v.each("constraints", value, v.text)


def _success_criteria(value: Iterable[str]) -> tuple[str, ...]:
    return v.each("success_criteria", value, v.text)


def _gaps(value: Iterable[str]) -> tuple[str, ...]:
    return v.each("gaps", value, v.text)


@attrs.frozen
class Brief:
    """The task, and what an answer has to satisfy.

    Attributes:
        task: The question or the goal.
        context: What is known at the start.
        constraints: What an answer must not break. The audit wants a check of each.
        success_criteria: What an answer must achieve. The audit wants a check of each.
        failure_context: What went wrong in an earlier attempt.
        depth: How long a chain to expect: quick, standard or deep.

    Raises:
        InputError: A text is blank, or a field has the wrong type.
        LimitError: A text or a list is too long.
    """

    task: str = attrs.field(validator=v.must(v.text))
    context: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    constraints: tuple[str, ...] = attrs.field(default=(), converter=_constraints)
    success_criteria: tuple[str, ...] = attrs.field(default=(), converter=_success_criteria)
    failure_context: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    depth: Depth | None = attrs.field(default=None, converter=optional(_depth))

    @property
    def requirements(self) -> dict[Aspect, tuple[str, ...]]:
        """The constraints and the success criteria, by the aspect that checks them."""
        return {
            Aspect.CONSTRAINTS: self.constraints,
            Aspect.SUCCESS_CRITERIA: self.success_criteria,
        }


def _statements(value: object) -> Metadata:
    if not isinstance(value, dict | Metadata):
        raise invalid("hypotheses", "a mapping of ids to statements", value)
    for key in value:
        if not isinstance(key, str) or not re.fullmatch(r"hyp_[0-9]{3,9}", key):
            raise invalid("A hypothesis id", "like hyp_001", key)
    return Metadata({key: v.text(key, statement) for key, statement in value.items()})


def _carried(value: Iterable[Note]) -> tuple[Note, ...]:
    notes = v.items("notes", value)
    for note in notes:
        if type(note) not in (Check, Risk, Task):
            raise invalid("A note that is carried over", "a Check, a Risk or a Task", note)
    return notes


def _count(name: str, value: object) -> None:
    if type(value) is not int or value < 0:
        raise invalid(name, "a whole number from 0", value)


@attrs.frozen
class Parent:
    """The session that this one came from, and what was carried over.

    Attributes:
        id: The earlier session's id.
        hypotheses: The statements of its open hypotheses, by id.
        gaps: Its open gaps.
        notes: Its failed checks, risks and tasks.
        forked_at: For a fork, how many of its thoughts this session starts with.
    """

    id: str = attrs.field(validator=v.must(v.short_text))
    hypotheses: Metadata = attrs.field(default=NO_METADATA, converter=_statements)
    gaps: tuple[str, ...] = attrs.field(default=(), converter=_gaps)
    notes: tuple[Note, ...] = attrs.field(default=(), converter=_carried)
    forked_at: int | None = attrs.field(default=None, validator=v.maybe(_count))


def _ability(name: str, value: object) -> Ability:
    return v.member(name, value, Ability)


def checked_abilities(value: Iterable[Ability | str]) -> tuple[Ability, ...]:
    return v.each("abilities", value, _ability)


@attrs.frozen(weakref_slot=False)
class Header:
    """What is fixed about a session before its first thought.

    Attributes:
        id: Its id, which is unique within a store.
        created: When it began, in seconds since 1970.
        limits: How much it takes.
        brief: Its task, if one was given.
        conversation: The chat that it belongs to.
        tool: The name of the tool that records it.
        abilities: What that tool lets a model do. None means that nothing limits the writer.
        parent: The session that it carries on from, or is a fork of.
        metadata: Your own JSON values.

    Raises:
        InputError: A field has the wrong type, or is out of range.
    """

    id: str = attrs.field(validator=v.must(v.printable))
    created: float = attrs.field(validator=v.must(v.seconds))
    limits: Limits = attrs.field(validator=v.must(v.instance(Limits)))
    brief: Brief | None = attrs.field(default=None, validator=v.maybe(v.instance(Brief)))
    conversation: str | None = attrs.field(default=None, validator=v.maybe(v.short_text))
    tool: str | None = attrs.field(default=None, validator=v.maybe(v.printable))
    abilities: tuple[Ability, ...] | None = attrs.field(
        default=None, converter=optional(checked_abilities)
    )
    parent: Parent | None = attrs.field(default=None, validator=v.maybe(v.instance(Parent)))
    metadata: Metadata = attrs.field(default=NO_METADATA, converter=freeze)

    def allows(self, ability: Ability | None) -> bool:
        """Whether the session's writer had a way to do this."""
        return ability is None or self.abilities is None or ability in self.abilities


def as_brief(task: str | Brief | None) -> Brief | None:
    return task if task is None or isinstance(task, Brief) else Brief(task)


def looks_random(call_id: str) -> bool:
    """Whether it has ten letters and digits in a row. A counter, such as `call_0`, recurs."""
    return re.search(r"[0-9](?:[A-Za-z0-9]{9}|(?<=[A-Za-z0-9]{10}))", call_id) is not None


def random_id() -> str:
    return os.urandom(16).hex()
