"""What an answer rests on, and how well that supports it."""

from collections.abc import Iterator
from enum import StrEnum, auto
from functools import cache, cached_property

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
        self._cited: set[int] = set()  # Those that the writer chose, and that stand.
        if conclusion := session.conclusion:
            self._roots.append(conclusion.number)
            if not session.cited_by(conclusion.number) and not any(_named(conclusion)):
                self._roots += filter(None, map(standing_verdict, self.all_hypotheses.values()))
            self._cited.update(self._roots)
            self._follow(conclusion.number)

    def _follow(self, conclusion: int) -> None:
        session = self.session
        ending_of = cache(session.ending_of)
        pending = [(number, int(number != conclusion)) for number in self._roots]
        taken = set(self._roots)
        for number, distance in pending:
            self.mentioned.add(number)
            for id in _named(session.thought(number)):
                if id in self.hypotheses or self._is_a_dropped_guess(id, number):
                    continue
                self.hypotheses[id], self.distance[id] = self.all_hypotheses[id], distance
                if (verdict := standing_verdict(self.hypotheses[id])) and verdict not in taken:
                    taken.add(verdict)
                    self._roots.append(verdict)
                    pending.append((verdict, distance + 1))
            for cited in session.cited_by(number):
                if session.thought(cited).kind is Kind.REVIEW:
                    continue
                if (ending := ending_of(cited)) is None:
                    self._cited.add(cited)
                if ending and ending.took_its_links:
                    self.mentioned.add(cited)
                elif cited not in taken:
                    taken.add(cited)
                    pending.append((cited, distance + 1))

    def _is_a_dropped_guess(self, id: str, named_by: int) -> bool:
        """Citing what was seen on a discarded branch does not take up its open guesses."""
        hypothesis, discarded_by = self.all_hypotheses[id], self.session.discarded_by
        if standing_verdict(hypothesis) or hypothesis.thought is None:
            return False
        return bool(discarded_by(named_by) and discarded_by(hypothesis.thought))

    @cached_property
    def all_hypotheses(self) -> dict[str, Hypothesis]:
        return dict(self.session.hypotheses)

    def judged_as(self, id: str) -> Hypothesis | None:
        """The settled hypothesis under the answer that makes the same claim as this one.

        Withdrawing a claim and proposing it afresh must not shed what spoke against it.
        """
        return self._settled_claims.get(self._claims[id])

    @cached_property
    def _claims(self) -> dict[str, str]:
        return {id: same(hypothesis.statement) for id, hypothesis in self.all_hypotheses.items()}

    @cached_property
    def _settled_claims(self) -> dict[str, Hypothesis]:
        settled = (h for h in self.hypotheses.values() if standing_verdict(h))
        return {self._claims[h.id]: h for h in sorted(settled, key=lambda h: h.verdicts[-1])}

    @cached_property
    def doubts(self) -> list[Doubt]:
        """What the answer rests on that has been ended, with no thought to weigh that."""
        if not self._roots:
            return []
        roots = self._roots
        if self.support is Support.CLAIMED and not self._has_a_verdict_or_quote:
            aspects = {aspect for aspect, _ in requirements(self.session)}
            roots = [*roots, *(n for n, check in self.checks if n and check.aspect in aspects)]
        found = [*self.session.doubts(*roots), *self._unnoticed_refutations()]
        # The conclusion may itself put forward a claim that was refuted.
        if (own := self.session.ending_of(roots[0])) and own.ended_by not in self._cited:
            found.append(own)
        return found

    def _unnoticed_refutations(self) -> Iterator[Doubt]:
        """Where the answer cites only the case for a hypothesis, which was then refuted.

        Evidence outlives the guess that it was gathered for, so it may serve a verified one.
        """
        if any(h.status is HypothesisStatus.VERIFIED for h in self.hypotheses.values()):
            return
        in_favour: dict[str, int] = {}
        noticed: set[str | None] = set()
        for thought in map(self.session.thought, sorted(self._cited)):
            noticed.update(_spoken_against(thought))
            for id in _named(thought):
                if thought.number < (standing_verdict(self.all_hypotheses[id]) or 0):
                    in_favour.setdefault(id, thought.number)
                else:
                    noticed.add(id)
        for id, number in in_favour.items():
            if id not in noticed:
                yield Doubt(number, "refuted", self.all_hypotheses[id].verdicts[-1])

    @cached_property
    def all_quotes(self) -> list[tuple[int, Quote]]:
        """Each standing quote as it was last seen, with the number of the thought that gave it."""
        stated = self.session.standing(Quote)
        latest = {_same_quote(quote): quote for _, quote in stated}
        matches = {quote.text: (n, quote) for n, quote in stated if _was_found(quote)}
        quotes = []
        for number, quote in stated:
            when, match = matches.get(quote.text, (0, quote))
            # An earlier match counts too: its result may since have left the model's context.
            is_settled = quote.status is QuoteStatus.MISSING or when > number
            current = match if is_settled and not _was_found(quote) else quote
            quotes.append((number, latest[_same_quote(current)]))
        return quotes

    @cached_property
    def quotes(self) -> list[Quote]:
        """The quotes that the answer rests on, each once: bad ones, good ones, then outdated."""
        quotes = dict.fromkeys(q for number, q in self.all_quotes if number in self.mentioned)

        def place(quote: Quote) -> int:
            if quote.rerun_failed or quote.status is QuoteStatus.MISSING:
                return 0
            return 2 if quote.status is QuoteStatus.OUTDATED else 1

        return sorted(quotes, key=place)

    def unused_evidence(self, *, observed: bool = False) -> int | None:
        """The latest thought that would support the answer, if only the answer cited it."""
        numbers = [
            number
            for number, quote in self.all_quotes
            if quote.is_observation or (quote.status is QuoteStatus.UNCHECKED and not observed)
        ]
        if not observed:
            numbers += [h.verdicts[-1] for h in self.all_hypotheses.values() if was_tested(h)]
        return max(set(numbers) - self.mentioned, default=None)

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
        if any(quote.is_observation for quote in self.quotes):
            return Support.OBSERVED
        checked = self.session.step_count > 1 and meets_the_brief(self.session, self.checks)
        return Support.CLAIMED if self._has_a_verdict_or_quote or checked else Support.NONE

    @cached_property
    def _has_a_verdict_or_quote(self) -> bool:
        unchecked = any(quote.status is QuoteStatus.UNCHECKED for quote in self.quotes)
        return unchecked or any(map(was_tested, self.hypotheses.values()))

    def untested(self) -> Iterator[Hypothesis]:
        """The hypotheses that the answer rests on, and that nothing has put to the test."""
        quoted = any(quote.status is not QuoteStatus.MISSING for quote in self.quotes)
        for hypothesis in self.hypotheses.values():
            if hypothesis.status is HypothesisStatus.VERIFIED:
                # Support from the thought that proposed it counts only if there is a quote.
                if not (quoted or was_tested(hypothesis)):
                    yield hypothesis
            elif hypothesis.status in (HypothesisStatus.PROPOSED, HypothesisStatus.TESTING):
                yield hypothesis

    def replaced(self) -> Iterator[tuple[Hypothesis, int]]:
        """The replaced hypotheses that the answer rests on, each with the thought that did it.

        A test of the old claim is often the reason for the new one, so it is enough that the
        answer rests on the replacement too.
        """
        for hypothesis in self.hypotheses.values():
            if hypothesis.status is HypothesisStatus.REVISED:
                ending_thoughts = self._replacements(hypothesis)
                if self.mentioned.isdisjoint(ending_thoughts):
                    yield hypothesis, ending_thoughts[0]

    def _replacements(self, hypothesis: Hypothesis) -> list[int]:
        found = []
        if hypothesis.thought and (revision := self.session.revised_by(hypothesis.thought)):
            found += [self.session.standing_version(revision.number).number, revision.number]
        if hypothesis.replaced_by:
            found.append(self.all_hypotheses[hypothesis.replaced_by].thought or 0)
        return found


def standing_verdict(hypothesis: Hypothesis) -> int | None:
    """The number of the thought whose verdict settles a hypothesis, either way."""
    return hypothesis.verdicts[-1] if hypothesis.status in _OUTCOMES else None


def was_tested(hypothesis: Hypothesis) -> bool:
    return standing_verdict(hypothesis) not in (None, hypothesis.thought)


def is_contrary(verdict: Verdict, hypothesis: Hypothesis) -> bool:
    """Whether a verdict on a hypothesis went the other way from the one that stands."""
    standing = _OUTCOMES.get(hypothesis.status)
    return standing is not None and verdict.outcome not in (standing, Outcome.INCONCLUSIVE)


def requirements(session: Session) -> list[tuple[Aspect, str]]:
    by_aspect = session.brief.requirements if session.brief else {}
    return [(aspect, item) for aspect, items in by_aspect.items() for item in items]


def unchecked(session: Session) -> Iterator[tuple[Aspect, str]]:
    """The brief's constraints and criteria that no standing check covers."""
    for aspect, item in requirements(session):
        covering = (Check(aspect, True, "Any.", each) for each in (None, item))
        if not any(map(session.standing_on, covering)):
            yield aspect, item


def meets_the_brief(session: Session, checks: list[tuple[int, Check]]) -> bool:
    aspects = {aspect for aspect, _ in requirements(session)}
    failed = any(check.aspect in aspects and not check.passed for _, check in checks)
    return bool(aspects) and not failed and not any(unchecked(session))


def _named(thought: Thought) -> Iterator[str]:
    if thought.hypothesis:
        yield thought.hypothesis
    for note in thought.notes:
        if isinstance(note, Verdict | Evidence) and note.hypothesis:
            yield note.hypothesis


def _spoken_against(thought: Thought) -> Iterator[str | None]:
    yield from (v.hypothesis for v in thought.notes_of(Verdict) if v.outcome is Outcome.REFUTES)
    yield from (e.hypothesis for e in thought.notes_of(Evidence) if e.supports is False)


def _was_found(quote: Quote) -> bool:
    return quote.status in (QuoteStatus.FOUND, QuoteStatus.OUTDATED)


def _same_quote(quote: Quote) -> tuple[object, ...]:
    """Two notes are one quote if they have the same text from the same call."""
    return quote.text, quote.tool, quote.arguments, _was_found(quote) or quote.status
