"""The checks that are cheap enough to run after every thought, and the guidance they give."""

from collections.abc import Callable, Collection
from itertools import islice
from operator import attrgetter
from typing import Any

from thoughtline.core.header import Ability
from thoughtline.core.session import Session
from thoughtline.core.state import State
from thoughtline.core.values import clip
from thoughtline.planning.findings import AuditCheck, Hit, Level

Subjects = Callable[[State], Collection[Any]]
Describe = Callable[[State, Any], Hit]

UNSTATED = 0.7
_LOW = 0.5
_NEAR_LIMIT = 3
_NAMED = 3


def average_confidence(state: State) -> float:
    """The mean over live thoughts to two places, counting an unstated confidence as 0.7."""
    if not state.stated:
        return UNSTATED
    live = state.live_count
    return round(abs(state.stated_sum + (live - state.stated) * UNSTATED) / live, 2)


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


def _all_open(state: State) -> tuple[dict[str, list[int]], ...]:
    return (state.open,) if state.open else ()


def _open_branches(state: State, names: dict[str, Any]) -> Hit:
    listed = ", ".join(repr(clip(name)) for name in islice(names, _NAMED))
    if len(names) > _NAMED:
        listed += f" and {len(names) - _NAMED} more"
    numbers = (state.branches[name].opened_by for name in names)
    return numbers, f"Consolidate: keep or discard each open branch ({listed})."


def _loose_end(
    code: str, level: Level, needs: Ability | None, subjects: Subjects, describe: Describe
) -> tuple[AuditCheck, Subjects, Describe]:
    """A check in two parts, so that guidance pays to word the first subject only."""

    def find(session: Session) -> list[Hit]:
        return [describe(session._state, subject) for subject in subjects(session._state)]

    return AuditCheck(code, level, find, needs), subjects, describe


_STEPS = (
    _loose_end("stale_thought", Level.GATE, Ability.REVISE, attrgetter("stale"), _stale),
    _loose_end(
        "untested_hypothesis", Level.WARNING, Ability.VERIFY, attrgetter("unsettled"), _untested
    ),
    _loose_end("low_confidence", Level.WARNING, None, _low_averages, _low),
    _loose_end("open_branches", Level.GATE, Ability.CONSOLIDATE, _all_open, _open_branches),
)
LOOSE_ENDS = tuple(check for check, _, _ in _STEPS)


def guidance(session: Session) -> str:
    """One short next step, from the session's state. Its cost does not grow with the session."""
    state = session._state
    finished = state.finished
    left = state.room - len(state.thoughts)
    if left <= _NEAR_LIMIT and not finished:
        if left <= 0:
            return "The thought limit is reached: conclude now."
        return f"The thought limit is near ({left} left): move to a conclusion."
    for check, subjects, describe in _STEPS:
        if (found := subjects(state)) and check.applies_to(session):
            advice = describe(state, next(iter(found)))[1]
            return f"Finished, with a loose end. {advice}" if finished else advice
    return "Finished: give your answer." if finished else "Continue with the next step."
