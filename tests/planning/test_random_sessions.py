"""The audit and the handoff of seeded random sessions, against an oracle that shares no code."""

from collections import Counter

import pytest
from helpers import numbers
from oracle import CONTRARY, Oracle
from random_sessions import grow

from thoughtline.notes import Check, Evidence, NextAction, Proposal, Quote, Risk, Task, Verdict
from thoughtline.planning import handoff

SEEDS = range(300)


class Answer(Oracle):
    """What the last thought rests on."""

    def __init__(self, session):
        super().__init__(session.thoughts)
        self.has_terms = bool(session.brief.constraints)
        self.claims = {self.thoughts[n].hypothesis: p.statement for n, p in self.notes(Proposal)}
        self.roots = {session.count}
        if not session.last.cites:
            self.roots |= {self.settled_by(id) for id in session.hypothesis_ids} - {None}
        while True:
            self.chain = self.under(*self.roots)
            self.ids = {id for number in self.chain for id in self.named_by(number)}
            if (verdicts := {*map(self.settled_by, self.ids)} - {None}) <= self.chain:
                break
            self.roots |= verdicts - self.chain
        self.cited = self.chain | {n for number in self.chain for n in self.thoughts[number].cites}
        self.quotes = {quote.status for n, quote in self.sightings(Quote) if n in self.cited}

    def settled_by(self, id):
        return self.verdict(id)[0] if self.status(id) in ("verified", "refuted") else None

    def named_by(self, number):
        thought = self.thoughts[number]
        ids = {note.hypothesis for note in thought.notes if isinstance(note, Verdict | Evidence)}
        for id in {*ids, thought.hypothesis} - {None}:
            if self.settled_by(id) or not {number, self.proposal(id)} <= self.discarded.keys():
                yield id

    def sightings(self, kind):
        return [(n, note) for n, note in self.notes(kind) if not self.is_revised(n)]

    def live_notes(self, kind):
        return [(n, note) for n, note in self.notes(kind) if self.is_live(n)]

    def support(self):
        if "found" in self.quotes:
            return "observed"
        checked = self.has_terms and any(c.passed for _, c in self.live_notes(Check)[-1:])
        tested = any(map(self.settled_by, self.ids))
        return "claimed" if tested or checked or "unchecked" in self.quotes else "none"

    def flaws(self):
        checks = [check for _, check in self.live_notes(Check)]
        found = {
            "no support": self.support() == "none",
            "in doubt": self.doubts(*self.roots),
            "missing quote": "missing" in self.quotes,
            "failed check": checks and not checks[-1].passed,
            "no check": self.has_terms and not checks,
        }
        yield from (flaw for flaw, is_there in found.items() if is_there)
        for id in self.ids:
            yield from self.flaws_of(id)

    def flaws_of(self, id):
        status, proposal = self.status(id), self.proposal(id)
        if status in ("proposed", "testing"):
            yield "untested"
        elif status == "revised":
            later = [n for n in self.versions(proposal) if n > proposal]
            if self.cited.isdisjoint(later + self.replacements(id)):
                yield "replaced"
            return
        twins = {other for other, claim in self.claims.items() if claim == self.claims[id]}
        if self.settled_by(id) != max(self.settled_by(twin) or 0 for twin in twins & self.ids):
            return
        opposite = CONTRARY[self.verdict(id)[1]]
        verdicts = self.sightings(Verdict)
        against = {n for n, v in verdicts if v.hypothesis in twins and v.outcome == opposite}
        if status == "verified":
            seen = self.sightings(Evidence)
            against |= {n for n, e in seen if e.hypothesis in twins and not e.supports}
        if against - self.cited:
            yield "ignored"

    def may_be_refused(self):
        """The two rules that go further, each of which has a test of its own."""
        statuses = {*map(self.status, self.ids)}
        only_refuted = "refuted" in statuses and "verified" not in statuses
        if only_refuted and self.roots != {max(self.thoughts)}:  # It cites no refutation.
            return True
        return self.has_terms and any(self.doubts(n) for n, _ in self.live_notes(Check))


def endings(seed):
    """One random session, with its own conclusion and then with others."""
    *_, session = grow(seed)
    yield session
    for cites in [[], *([n] for n in range(max(1, session.count - 3), session.count))]:
        other = session.snapshot(session.count - 1)
        other.conclude("Answer.", cites=cites)
        yield other


@pytest.fixture(scope="module")
def judged():
    return [(seed, Answer(s), handoff(s)) for seed in SEEDS for s in endings(seed)]


def test_an_audit_passes_just_when_nothing_under_the_answer_is_withdrawn(judged):
    seen = Counter()
    for seed, answer, plan in judged:
        flaws = set(answer.flaws())
        assert plan.support == answer.support(), seed
        if plan.audit.passed:
            assert not flaws, seed
        else:
            assert flaws or answer.may_be_refused(), seed
        seen.update(flaws or [plan.support])
    # Each of eight flaws and both kinds of pass, or the sessions would prove too little.
    assert len(seen) == 10
    assert min(seen.values()) >= 10, seen


def test_a_handoff_holds_only_what_stands(judged):
    for seed, answer, plan in judged:
        assert numbers(plan.thoughts) == [n for n in answer.thoughts if n not in answer.discarded]
        assert set(plan.tasks) == {*{t.id: t for _, t in answer.live_notes(Task)}.values()}, seed
        assert plan.risks == tuple(risk for _, risk in answer.live_notes(Risk)), seed
        actions = [action.text for _, action in answer.live_notes(NextAction)]
        assert plan.next_action == (actions[-1] if actions else None), seed
        assert set(plan.quotes) == {q for n, q in answer.sightings(Quote) if n in answer.cited}, (
            seed
        )
        assert all(answer.status(h.id) == "refuted" for h in plan.ruled_out), seed
        assert all(branch.status == "kept" for branch in plan.chosen), seed
        if solution := plan.hypothesis:
            assert solution.id in answer.ids, seed
            assert answer.status(solution.id) not in ("refuted", "revised"), seed
            if solution.thought in answer.discarded:
                assert answer.is_live(answer.settled_by(solution.id)), seed


def test_each_step_leaves_standing_and_in_doubt_what_the_oracle_does():
    for seed in SEEDS:
        sound = set()  # Live, and not in doubt, before the step.
        for session in grow(seed):
            oracle = Oracle(session.thoughts)
            assert numbers(session.live()) == [*filter(oracle.is_live, oracle.thoughts)], seed
            statuses = {id: oracle.status(id) for id in session.hypothesis_ids}
            assert {id: h.status for id, h in session.hypotheses.items()} == statuses, seed
            assert session.progress().tested == bool({"verified", "refuted"} & {*statuses.values()})
            now, named = oracle.in_doubt(), numbers(session.undercut()[0])
            assert numbers(session.in_doubt()) == now, seed
            assert set(named) <= set(now), seed
            # Taking a refutation back can also unsettle a step that had relied on it to weigh.
            refutations = [(n, v) for n, v in oracle.notes(Verdict) if v.outcome == "refutes"]
            if all(oracle.verdict(v.hypothesis)[0] == n for n, v in refutations):
                assert sound.intersection(now) <= set(named), seed
            sound = set(numbers(session.live())).difference(now)
