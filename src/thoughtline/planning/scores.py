"""Confidence in a session, a branch or a hypothesis, and the ranking of rivals."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import attrs

from thoughtline.confidence import Aggregator, mean, recent
from thoughtline.core import rules
from thoughtline.core.notes import Evidence, Outcome, Verdict
from thoughtline.core.session import Session
from thoughtline.core.state import Case
from thoughtline.core.values import MAIN, Hypothesis, HypothesisStatus, Thought

_BANDS = (
    (0.9, "very confident"),
    (0.7, "reasonably confident"),
    (0.5, "uncertain"),
    (0.3, "low confidence"),
)
_STEADY = 0.05
_PLACES = 9  # Below this, a difference is rounding error.


@attrs.frozen
class Drop:
    """A fall in confidence from one stated figure to the next."""

    before: Thought
    after: Thought
    size: float


@attrs.frozen
class ConfidenceReport:
    """A session's score, and what is behind it. `stated` of its `live` thoughts gave a figure."""

    score: float | None
    band: str | None
    stated: int
    live: int
    trend: str | None
    weakest: Thought | None
    largest_drop: Drop | None


def confidence_report(session: Session, aggregator: Aggregator = recent) -> ConfidenceReport:
    """Sum up the confidence stated in a session's live thoughts."""
    live = session.live()
    stated = [(t, t.confidence) for t in live if t.confidence is not None]
    if not stated:
        return ConfidenceReport(None, None, 0, len(live), None, None, None)
    scores = [score for _, score in stated]
    score = aggregator(scores)
    falls = [(round(a[1] - b[1], _PLACES), a[0], b[0]) for a, b in pairwise(stated) if a[1] > b[1]]
    drop = None
    if falls:
        size, before, after = max(falls, key=lambda fall: fall[0])
        drop = Drop(before, after, size)
    band = next((name for low, name in _BANDS if round(score, _PLACES) >= low), "highly uncertain")
    weakest = stated[scores.index(min(scores))][0]
    return ConfidenceReport(score, band, len(stated), len(live), _trend(scores), weakest, drop)


def _trend(scores: list[float]) -> str | None:
    half = len(scores) // 2
    if not half:
        return None
    change = round(mean(scores[-half:]) - mean(scores[:half]), _PLACES)
    return "steady" if abs(change) <= _STEADY else "rising" if change > 0 else "falling"


def branch_score(session: Session, name: str, aggregator: Aggregator = recent) -> float | None:
    """The score of a branch's own live thoughts, or None if none states a confidence."""
    if name != MAIN and name not in session._state.branches:
        rules.require_open(session._state, name)
    scores = [t.confidence for t in session.live() if t.branch == name and t.confidence is not None]
    return aggregator(scores) if scores else None


def hypothesis_score(session: Session, id: str, aggregator: Aggregator = recent) -> float | None:
    """The score of a hypothesis. A thought against it, at confidence c, counts as 1 - c."""
    with session._lock:
        case = rules.known_hypothesis(session._state, id)
        scores = list(_scores(session, case))
    return aggregator(scores) if scores else None


def _scores(session: Session, case: Case) -> Iterator[float]:
    state = session._state
    for number in sorted({*case.evidence, *case.verdicts, *filter(None, [case.thought])}):
        thought = state.thoughts[number - 1]
        if thought.confidence is None or state.is_replaced(number):
            continue
        side: bool | None = True if number == case.thought else None
        for note in thought.notes:
            if isinstance(note, Verdict) and note.hypothesis == case.id:
                side = {Outcome.SUPPORTS: True, Outcome.REFUTES: False}.get(note.outcome)
                break
            if (
                isinstance(note, Evidence)
                and note.hypothesis == case.id
                and note.supports is not None
            ):
                side = note.supports
        if side is not None:
            yield thought.confidence if side else 1 - thought.confidence


def standing_evidence(session: Session) -> Iterator[tuple[Thought, Evidence]]:
    """Evidence that was not revised. Discarding its branch does not undo an observation."""
    state = session._state
    for thought in state.thoughts:
        for note in thought.notes:
            if isinstance(note, Evidence) and not state.is_replaced(thought.number):
                yield thought, note


def rank_hypotheses(session: Session) -> list[Hypothesis]:
    """Best first: least contradicting evidence by reliability, with revised, then refuted, last.

    Ties go to the verified one, then the better supported, then the higher score.
    """
    weight: defaultdict[tuple[str | None, bool | None], float] = defaultdict(float)

    def rank(hypothesis: Hypothesis) -> tuple[float, ...]:
        return (
            hypothesis.status is HypothesisStatus.REFUTED,
            hypothesis.status is HypothesisStatus.REVISED,
            round(weight[hypothesis.id, False], _PLACES),
            hypothesis.status is not HypothesisStatus.VERIFIED,
            -round(weight[hypothesis.id, True], _PLACES),
            -(hypothesis_score(session, hypothesis.id) or 0),
        )

    with session._lock:
        if len(session._state.cases) < 2:
            return list(session.hypotheses.values())
        for _, evidence in standing_evidence(session):
            weight[evidence.hypothesis, evidence.supports] += evidence.reliability
        return sorted(session.hypotheses.values(), key=rank)
