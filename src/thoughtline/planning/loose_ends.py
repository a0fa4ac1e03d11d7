"""The checks that are cheap enough to run after every thought, and the guidance they give."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any

import attrs

from thoughtline.core.header import Ability
from thoughtline.core.session import Session
from thoughtline.core.state import State
from thoughtline.core.values import clip
from thoughtline.planning.findings import AuditCheck, Hit, Level

UNSTATED = 0.7
_LOW = 0.5
_NEAR_LIMIT = 3
_NAMED = 3


def average_confidence(state: State) -> float:
    """The mean over live thoughts to two places, counting an unstated confidence as 0.7."""
    live = state.live_count
    if not state.stated:
        return UNSTATED
    return round(abs(state.stated_sum + (live - state.stated) * UNSTATED) / live, 2)


@attrs.frozen
class _LooseEnd:
    """Split in two, so that guidance pays for the wording of the first subject only."""

    subjects: Callable[[State], Iterable[Any]]
    describe: Callable[[State, Any], Hit]

    def __call__(self, session: Session) -> Iterator[Hit]:
        state = session._state
        return (self.describe(state, subject) for subject in self.subjects(state))


def _stale(state: State, number: int) -> Hit:
    old = state.stale[number]
    return (number, old), (
        f"Revise thought {state.ref(number)}: it cites thought {state.ref(old)}, "
        f"which thought {state.ref(state.latest_version(old))} replaced."
    )


def _untested(state: State, id: str) -> Hit:
    number = state.cases[id].thought
    return (number,) if number else (), f"Test {id} and record a verdict on it."


def _low_averages(state: State) -> tuple[float, ...]:
    average = average_confidence(state)
    return (average,) if average < _LOW else ()


def _low(state: State, average: float) -> Hit:
    return (), f"Average confidence is low ({average}): gather evidence on the least certain step."


def _open_branches(state: State, names: dict[str, Any]) -> Hit:
    listed = ", ".join(repr(clip(name)) for name in islice(names, _NAMED))
    if len(names) > _NAMED:
        listed += f" and {len(names) - _NAMED} more"
    numbers = (state.branches[name].opened_by for name in names)
    return numbers, f"Consolidate: keep or discard each open branch ({listed})."


_GUIDING = (
    ("stale_thought", Level.GATE, _LooseEnd(attrgetter("stale"), _stale), Ability.REVISE),
    (
        "untested_hypothesis",
        Level.WARNING,
        _LooseEnd(attrgetter("unsettled"), _untested),
        Ability.VERIFY,
    ),
    ("low_confidence", Level.WARNING, _LooseEnd(_low_averages, _low), None),
    (
        "open_branches",
        Level.GATE,
        _LooseEnd(lambda s: (s.open,) if s.open else (), _open_branches),
        Ability.CONSOLIDATE,
    ),
)
LOOSE_ENDS = tuple(AuditCheck(*fields) for fields in _GUIDING)
_STEPS = tuple((check, fields[2]) for check, fields in zip(LOOSE_ENDS, _GUIDING, strict=True))


def guidance(session: Session) -> str:
    """One short next step, from the session's state. Its cost does not grow with the session."""
    state = session._state
    finished = state.finished
    left = state.room - len(state.thoughts)
    if left <= _NEAR_LIMIT and not finished:
        if left <= 0:
            return "The thought limit is reached: conclude now."
        return f"The thought limit is near ({left} left): move to a conclusion."
    for check, loose_end in _STEPS:
        for subject in loose_end.subjects(state):
            if check.applies_to(session):
                advice = loose_end.describe(state, subject)[1]
                return f"Finished, with a loose end. {advice}" if finished else advice
            break
    return "Finished: give your answer." if finished else "Continue with the next step."
