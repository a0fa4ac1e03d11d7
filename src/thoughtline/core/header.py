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
from thoughtline.core.metadata import NO_METADATA, Metadata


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
    """The task, and what an answer has to satisfy."""

    task: str = attrs.field(validator=v.must(v.text))
    context: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    constraints: tuple[str, ...] = attrs.field(default=(), converter=_constraints)
    success_criteria: tuple[str, ...] = attrs.field(default=(), converter=_success_criteria)
    failure_context: str | None = attrs.field(default=None, validator=v.maybe(v.text))
    depth: Depth | None = attrs.field(default=None, converter=optional(_depth))


def _statements(value: object) -> Metadata:
    if not isinstance(value, dict | Metadata):
        raise invalid("hypotheses", "a mapping of ids to statements", value)
    for key in value:
        if not isinstance(key, str) or not re.fullmatch(r"hyp_[0-9]{3,9}", key):
            raise invalid("A hypothesis id", "like hyp_001", key)
    return Metadata({key: v.text(key, statement) for key, statement in value.items()})


@attrs.frozen
class Parent:
    """The session that this one carries on from, with its open hypotheses (by id) and gaps."""

    id: str = attrs.field(validator=v.must(v.short_text))
    hypotheses: Metadata = attrs.field(default=NO_METADATA, converter=_statements)
    gaps: tuple[str, ...] = attrs.field(default=(), converter=_gaps)


@attrs.frozen(weakref_slot=False)
class Header:
    """A session's identity and terms. `abilities` is None when no tool limited the writer."""

    id: str
    created: float
    limits: Limits
    brief: Brief | None = None
    conversation: str | None = None
    tool: str | None = None
    abilities: tuple[Ability, ...] | None = None
    parent: Parent | None = None
    metadata: Metadata = NO_METADATA

    def __attrs_post_init__(self) -> None:
        if not v.short_text("A session id", self.id).isprintable():
            raise invalid("A session id", "printable text", self.id)
        v.seconds("created", self.created)
        if type(self.limits) is not Limits:
            raise invalid("limits", "a Limits", self.limits)
        if self.conversation is not None:
            v.short_text("conversation", self.conversation)
        if self.tool is not None and not v.short_text("tool", self.tool).isprintable():
            raise invalid("A tool's name", "printable text", self.tool)


def as_brief(task: str | Brief | None) -> Brief | None:
    return task if task is None or isinstance(task, Brief) else Brief(task)


def random_id() -> str:
    return os.urandom(16).hex()
