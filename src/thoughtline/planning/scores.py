"""Confidence in a session, a branch or a hypothesis, and the ranking of rivals."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import attrs

from thoughtline.confidence import Aggregator, mean, recent
from thoughtline.core.notes import Evidence, Outcome, Verdict
from thoughtline.core.rules import unknown_branch, unknown_hypothesis
from thoughtline.core.session import Session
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
    """A session's score, and what is behind it.

    Attributes:
        score: The aggregate, or None if no live thought states a confidence.
        band: The score in words.
        stated: How many live thoughts state a confidence.
        live: How many thoughts are live.
        trend: "rising", "falling" or "steady".
        weakest: The least confident thought.
        largest_drop: The largest fall from one stated figure to the next.
    """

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
    """The score of a branch's own live thoughts, or None if none states a confidence.

    Raises:
        RuleError: There is no such branch.
    """
    if name != MAIN and not (isinstance(name, str) and session.branch_named(name)):
        raise unknown_branch(name, session.progress().open_branches)
    scores = [t.confidence for t in session.live() if t.branch == name and t.confidence is not None]
    return aggregator(scores) if scores else None


def hypothesis_score(session: Session, id: str, aggregator: Aggregator = recent) -> float | None:
    """The score of a hypothesis. A thought against it, at confidence c, counts as 1 - c.

    Raises:
        RuleError: There is no such hypothesis.
    """
    if not (isinstance(id, str) and (hypothesis := session.hypothesis(id))):
        raise unknown_hypothesis(id, session.hypothesis_ids)
    return hypothesis_scores(session, [hypothesis], aggregator).get(id)


def hypothesis_scores(
    session: Session, hypotheses: Iterable[Hypothesis], aggregator: Aggregator = recent
) -> dict[str, float]:
    """The scores by id, of those that have one. Each thought is read once."""
    sides: dict[int, dict[str | None, bool | None]] = {}
    found = {}
    for hypothesis in hypotheses:
        scores = []
        numbers = {*hypothesis.evidence, *hypothesis.verdicts, *filter(None, [hypothesis.thought])}
        for thought in map(session.thought, sorted(numbers)):
            if thought.confidence is None or session.revised_by(thought.number):
                continue
            if thought.number not in sides:
                sides[thought.number] = _sides(thought)
            proposes = True if thought.number == hypothesis.thought else None
            if (side := sides[thought.number].get(hypothesis.id, proposes)) is not None:
                scores.append(thought.confidence if side else 1 - thought.confidence)
        if scores:
            found[hypothesis.id] = aggregator(scores)
    return found


def _sides(thought: Thought) -> dict[str | None, bool | None]:
    """Whether a thought is for or against each hypothesis. A verdict outweighs its evidence."""
    sides: dict[str | None, bool | None] = {
        note.hypothesis: note.supports
        for note in thought.notes_of(Evidence)
        if note.supports is not None
    }
    for note in reversed(thought.notes_of(Verdict)):
        sides[note.hypothesis] = {Outcome.SUPPORTS: True, Outcome.REFUTES: False}.get(note.outcome)
    return sides


def rank_hypotheses(session: Session) -> list[Hypothesis]:
    """Best first: least contradicting evidence by reliability, with revised, then refuted, last.

    Ties go to the verified one, then the better supported, then the higher score.
    """
    hypotheses = list(session.hypotheses.values())
    if len(hypotheses) < 2:
        return hypotheses
    weight: defaultdict[tuple[str | None, bool | None], float] = defaultdict(float)
    for _, evidence in session.standing(Evidence):
        weight[evidence.hypothesis, evidence.supports] += evidence.reliability
    scores = hypothesis_scores(session, hypotheses)

    def rank(hypothesis: Hypothesis) -> tuple[float, ...]:
        return (
            hypothesis.status is HypothesisStatus.REFUTED,
            hypothesis.status is HypothesisStatus.REVISED,
            round(weight[hypothesis.id, False], _PLACES),
            hypothesis.status is not HypothesisStatus.VERIFIED,
            -round(weight[hypothesis.id, True], _PLACES),
            -scores.get(hypothesis.id, 0),
        )

    return sorted(hypotheses, key=rank)
