"""Compare several attempts at one task."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import attrs

from thoughtline.confidence import Aggregator, agreement, recent
from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, invalid
from thoughtline.core.session import UNSTATED_CONFIDENCE, Session
from thoughtline.planning.answers import Support
from thoughtline.planning.audits import audit

Answer = TypeVar("Answer", bound=Hashable)

_BEST_FIRST = (Support.OBSERVED, Support.CLAIMED, Support.NONE)


@attrs.frozen
class Group(Generic[Answer]):
    """The attempts that gave one answer.

    Attributes:
        answer: What `key` made of them.
        score: The sum of their confidences, divided by the number of all attempts.
        sessions: The attempts.
        support: The best support among those whose audit passed, or none.
    """

    answer: Answer
    score: float
    sessions: tuple[Session, ...]
    support: Support


class Comparison(dict[Answer, float]):
    """Each answer's score, best first, as `agreement` gives it.

    Attributes:
        groups: The attempts behind each answer, best first.
        unresolved: The attempts that reached no answer, which count against every group.
    """

    def __init__(
        self, groups: Iterable[Group[Answer]] = (), unresolved: Iterable[Session] = ()
    ) -> None:
        self.groups = tuple(groups)
        self.unresolved = tuple(unresolved)
        super().__init__((group.answer, group.score) for group in self.groups)

    @property
    def best(self) -> Group[Answer] | None:
        """The group with the highest score, or None if no attempt reached an answer."""
        return self.groups[0] if self.groups else None

    @property
    def dissent(self) -> tuple[Group[Answer], ...]:
        """The groups that disagree with the best one."""
        return self.groups[1:]


def compare(
    sessions: Iterable[Session],
    *,
    key: Callable[[Session], Answer | None],
    aggregator: Aggregator = recent,
) -> Comparison[Answer]:
    """Group finished sessions or forks by their answers, and score how far they agree.

    Args:
        sessions: The attempts. One that states no confidence counts as 0.7.
        key: Gives a session's answer, as a hashable value that is equal where two agree, or None
            if it has none. It is not called for an unresolved session.
        aggregator: Makes one score of a session's stated confidences.

    Raises:
        InputError: A session is unfinished or given twice, or `key` gives an unhashable value.
    """
    v.function("key", key)
    attempts: list[tuple[Answer | None, float]] = []
    members: dict[Answer | None, list[tuple[Session, Support]]] = {}
    seen: set[Session] = set()
    for session in v.each("sessions", sessions, v.instance(Session)):
        if not session.finished or session in seen:
            problem = "given twice" if session.finished else "not finished"
            remedy = "Pass each attempt once, and conclude one that gave up as unresolved."
            raise InputError("invalid_value", f"Session {session.id!r} is {problem}.", remedy)
        seen.add(session)
        report = audit(session)
        answer = None if report.support is Support.UNRESOLVED else key(session)
        try:
            group = members.setdefault(answer, [])
        except TypeError:
            raise invalid("What key returns", "hashable, such as text", answer) from None
        group.append((session, report.support if report.passed else Support.NONE))
        confidence = session.confidence(aggregator)
        attempts.append((answer, UNSTATED_CONFIDENCE if confidence is None else confidence))
    groups = [
        Group(
            answer=answer,
            score=score,
            sessions=tuple(session for session, _ in members[answer]),
            support=min((support for _, support in members[answer]), key=_BEST_FIRST.index),
        )
        for answer, score in agreement(attempts).items()
    ]
    return Comparison(groups, (session for session, _ in members.get(None, ())))
