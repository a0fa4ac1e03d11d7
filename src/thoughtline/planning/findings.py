"""What a check is, and what it finds."""

from collections.abc import Callable, Iterable
from enum import StrEnum, auto

import attrs
from attrs.converters import optional

from thoughtline.core import validation as v
from thoughtline.core.header import Ability
from thoughtline.core.session import Session

Hit = tuple[Iterable[int], str]


class Level(StrEnum):
    """How much a finding matters. Only an error fails an audit.

    A check at level `gate` finds errors in a session that has a brief, and warnings in others.
    """

    ERROR = auto()
    GATE = auto()
    WARNING = auto()
    INFO = auto()


def _level(value: Level | str) -> Level:
    return v.member("level", value, Level)


def _ability(value: Ability | str) -> Ability:
    return v.member("needs", value, Ability)


@attrs.frozen
class AuditCheck:
    """`find` yields (thought numbers, one line of advice) for each thing wrong in a session."""

    code: str = attrs.field(validator=v.must(v.short_text))
    level: Level = attrs.field(converter=_level)
    find: Callable[[Session], Iterable[Hit]] = attrs.field(repr=False)
    needs: Ability | None = attrs.field(default=None, converter=optional(_ability))

    def applies_to(self, session: Session) -> bool:
        """Whether the session's writer had a way to meet it."""
        abilities = session.header.abilities
        return self.needs is None or abilities is None or self.needs in abilities


@attrs.frozen
class AuditFinding:
    """One thing wrong. `thoughts` holds numbers; `advice` speaks in the writer's labels."""

    code: str
    severity: Level
    thoughts: tuple[int, ...]
    advice: str

    def __str__(self) -> str:
        return f"{self.severity} {self.code}: {self.advice}"
