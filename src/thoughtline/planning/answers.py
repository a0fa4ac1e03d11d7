"""What an answer rests on, and how well that supports it."""

from collections.abc import Iterable, Iterator
from enum import StrEnum, auto
from functools import cached_property

from thoughtline.core.doubt import Doubt
from thoughtline.core.notes import Aspect, Check, Evidence, Outcome, Quote, QuoteStatus, Verdict
from thoughtline.core.session import Session
from thoughtline.core.values import Hypothesis, HypothesisStatus, Kind, Thought, same

_OUTCOMES = {
    HypothesisStatus.VERIFIED: Outcome.SUPPORTS,
    HypothesisStatus.REFUTED: Outcome.REFUTES,
}


class Support(StrEnum):
    """How an answer is known."""

    OBSERVED = auto()
    CLAIMED = auto()
    UNRESOLVED = auto()
    NONE = auto()

    @property
    def meaning(self) -> str:
        """The same in plain words, to show beside it."""
        return {
            "observed": "it rests on a quote found in a tool's result",
            "claimed": "it rests only on the writer's word",
            "unresolved": "the task was not settled",
            "none": "nothing on the record backs it",
        }[self]


class Basis:
    """The thoughts, hypotheses and quotes that a session's answer rests on.

    That is the conclusion, what it cites directly or through others, and the hypotheses that
    those name, with their standing verdicts. A conclusion that cites and names nothing rests on
    every standing verdict. An unfinished session rests on nothing.

    Attributes:
        session: A private copy of the session, which no other thread writes to.
        mentioned: The numbers of those thoughts, with the ended ones that they cite.
        hypotheses: The hypotheses by id, nearest to the conclusion first.
        distance: How many links lie between the conclusion and each hypothesis, by id.
    """

    def __init__(self, session: Session) -> None:
        self.session = session = session.snapshot()
        self.mentioned: set[int] = set()
        self.hypotheses: dict[str, Hypothesis] = {}
        self.distance: dict[str, int] = {}
        self._roots: list[int] = []  # Those that no citation leads to.
        if conclusion := session.conclusion:
            self._roots.append(conclusion.number)
            if not session.cited_by(conclusion.number) and not any(_named(conclusion)):
                self._roots += filter(None, map(standing_verdict, self.all_hypotheses.values()))
            self._follow(conclusion.number)

    def _follow(self, conclusion: int) -> None:
        session = self.session
        pending = [(number, int(number != conclusion)) for number in self._roots]
        taken = set(self._roots)
        ended = []
        for number, distance in pending:
            self.mentioned.add(number)
            for id in _named(session.thought(number)):
                verdict = standing_verdict(self.all_hypotheses[id])
                # Citing what was seen on a discarded branch does not take up its open guesses.
                if id in self.hypotheses or (not verdict and session.discarded_by(number)):
                    continue
                self.hypotheses[id], self.distance[id] = self.all_hypotheses[id], distance
                if verdict and verdict not in taken:
                    taken.add(verdict)
                    self._roots.append(verdict)
                    pending.append((verdict, distance + 1))
            for cited in session.cited_by(number):
                if session.ending_of(cited):
                    ended.append(cited)
                elif cited not in taken:
                    taken.add(cited)
                    if session.thought(cited).kind is not Kind.REVIEW:
                        pending.append((cited, distance + 1))
        # An overturned verdict may itself have answered an earlier one.
        for number in ended:
            if number not in self.mentioned:
                self.mentioned.add(number)
                if session.thought(number).notes_of(Verdict):
                    ended += filter(session.ending_of, session.thought(number).cites)

    @cached_property
    def all_hypotheses(self) -> dict[str, Hypothesis]:
        return dict(self.session.hypotheses)

    @cached_property
    def doubts(self) -> list[Doubt]:
        """What the answer rests on that has been ended, with no thought to weigh that."""
        return self.session.doubts(*self._roots) if self._roots else []

    @cached_property
    def all_quotes(self) -> list[tuple[int, Quote]]:
        """Each standing quote as it was last seen, with the number of the thought that gave it."""
        stated = self.session.standing(Quote)
        latest = {_same_quote(quote): quote for _, quote in stated}
        found_later = {quote.text: (n, quote) for n, quote in stated if _was_found(quote)}
        quotes = []
        for number, quote in stated:
            later, found = found_later.get(quote.text, (0, quote))
            current = found if later > number and not _was_found(quote) else quote
            quotes.append((number, latest[_same_quote(current)]))
        return quotes

    @cached_property
    def quotes(self) -> list[Quote]:
        """The quotes that the answer rests on, each once."""
        return [*dict.fromkeys(q for number, q in self.all_quotes if number in self.mentioned)]

    @cached_property
    def checks(self) -> list[tuple[int, Check]]:
        return self.session.standing(Check)

    @cached_property
    def support(self) -> Support:
        """By the record alone. The audit also calls a failure at the thought limit unresolved."""
        conclusion = self.session.conclusion
        if conclusion is None:
            return Support.NONE
        if conclusion.unresolved:
            return Support.UNRESOLVED
        if any(_was_found(quote) and not quote.rerun_failed for quote in self.quotes):
            return Support.OBSERVED
        unchecked = any(quote.status is QuoteStatus.UNCHECKED for quote in self.quotes)
        tested = any(map(was_tested, self.hypotheses.values()))
        checked = self.session.step_count > 1 and meets_the_brief(self.session, self.checks)
        return Support.CLAIMED if unchecked or tested or checked else Support.NONE

    def untested(self) -> Iterator[Hypothesis]:
        """The hypotheses that the answer rests on, and that nothing has put to the test."""
        # A verdict in the same breath as the proposal is a test only if a quote comes with it.
        quoted = any(quote.status is not QuoteStatus.MISSING for quote in self.quotes)
        for hypothesis in self.hypotheses.values():
            tested = standing_verdict(hypothesis) if quoted else was_tested(hypothesis)
            if not tested and hypothesis.status is not HypothesisStatus.REVISED:
                yield hypothesis


def standing_verdict(hypothesis: Hypothesis) -> int | None:
    """The number of the thought whose verdict settles a hypothesis, either way."""
    return hypothesis.verdicts[-1] if hypothesis.status in _OUTCOMES else None


def was_tested(hypothesis: Hypothesis) -> bool:
    return standing_verdict(hypothesis) not in (None, hypothesis.thought)


def contrary_verdicts(session: Session, hypothesis: Hypothesis, last: int = 0) -> list[int]:
    """The unrevised verdicts that went the other way from the standing one, among the `last`."""
    others = {None, Outcome.INCONCLUSIVE, _OUTCOMES.get(hypothesis.status)}
    return [
        number
        for number in (hypothesis.verdicts[-last:] if standing_verdict(hypothesis) else ())
        for verdict in session.thought(number).notes_of(Verdict)
        if verdict.hypothesis == hypothesis.id
        and verdict.outcome not in others
        and not session.revised_by(number)
    ]


def evidence_against(session: Session, hypothesis: Hypothesis, last: int = 0) -> list[int]:
    """The unrevised thoughts with evidence against a hypothesis, among its `last` with any."""
    return [
        number
        for number in hypothesis.evidence[-last:]
        if not session.revised_by(number)
        and any(
            evidence.hypothesis == hypothesis.id and evidence.supports is False
            for evidence in session.thought(number).notes_of(Evidence)
        )
    ]


def requirements(session: Session) -> list[tuple[Aspect, str]]:
    brief = session.brief
    if brief is None:
        return []
    constraints = [(Aspect.CONSTRAINTS, item) for item in brief.constraints]
    return constraints + [(Aspect.SUCCESS_CRITERIA, item) for item in brief.success_criteria]


def unchecked(session: Session, checks: Iterable[tuple[int, Check]]) -> list[tuple[Aspect, str]]:
    """The brief's constraints and criteria that none of the checks covers."""
    covered = {(check.aspect, check.item and same(check.item)) for _, check in checks}
    return [
        (aspect, item)
        for aspect, item in requirements(session)
        if (aspect, None) not in covered and (aspect, same(item)) not in covered
    ]


def meets_the_brief(session: Session, checks: list[tuple[int, Check]]) -> bool:
    aspects = {aspect for aspect, _ in requirements(session)}
    failed = any(check.aspect in aspects and not check.passed for _, check in checks)
    return bool(aspects) and not failed and not unchecked(session, checks)


def _named(thought: Thought) -> Iterator[str]:
    if thought.hypothesis:
        yield thought.hypothesis
    for note in thought.notes:
        if isinstance(note, Verdict | Evidence) and note.hypothesis:
            yield note.hypothesis


def _was_found(quote: Quote) -> bool:
    return quote.status in (QuoteStatus.FOUND, QuoteStatus.OUTDATED)


def _same_quote(quote: Quote) -> tuple[object, ...]:
    """Two notes are one quote if they have the same text from the same call."""
    return quote.text, quote.tool, quote.arguments, _was_found(quote) or quote.status
