"""Every verb, legal and illegal, against a slow restatement of the rules."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from thoughtline import Limits, ReasoningError, Session
from thoughtline.notes import Closure, Evidence, Proposal, Verdict
from thoughtline.planning import audit, guidance, handoff
from thoughtline.serializers import JsonSerializer

LIMITS = Limits(thoughts=16, branches=2, revisions=2)
NUMBERS = st.integers(0, 7)
NAMES = st.sampled_from(["a", "b", "c", "main"])
PLACES = st.sampled_from(["main", "main", "main", "a", "a", "b"])
IDS = st.sampled_from(["hyp_001", "hyp_001", "hyp_002", "hyp_003"])
COMMON = st.fixed_dictionaries(
    {"confidence": st.sampled_from([None, None, 0, 0.25, 0.5, 0.75, 1, 1, 2])},
    optional={"cites": st.lists(st.integers(1, 4), max_size=2), "total": st.integers(1, 20)},
)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.session = Session("Task", limits=LIMITS)

    def notes(self, kind):
        return [(t, note) for t in self.session.thoughts for note in t.notes_of(kind)]

    def exists(self, number):
        return 0 < number <= self.session.count

    def is_reasoning(self, number):
        return self.exists(number) and self.session.thought(number).kind != "review"

    def open_names(self):
        names = {t.branch for t in self.session.thoughts} - {"main"}
        return names - {note.branch for _, note in self.notes(Closure)}

    def known(self, id):
        return id in {t.hypothesis for t, _ in self.notes(Proposal)}

    def successor(self, number):
        return next((t for t in self.session.thoughts if t.revises == number), None)

    def history(self, number):
        while later := self.successor(number):
            number = later.number
        found = [self.session.thought(number)]
        while found[-1].revises:
            found.append(self.session.thought(found[-1].revises))
        return found

    def reviewed(self):
        return {t.cites[0] for t in self.session.thoughts if t.kind == "review"}

    def counted(self):
        return self.session.count - sum(self.session.thought(n).final for n in self.reviewed())

    def attempt(self, legal, act, *arguments, ends=False, **keywords):
        legal = (
            legal
            and self.counted() < LIMITS.thoughts + ends
            and keywords.get("confidence") != 2
            and all(map(self.exists, keywords.get("cites", ())))
            and keywords.get("branch", "main") in {"main", *self.open_names()}
        )
        before = JsonSerializer().dumps(self.session), self.session.count
        if legal:
            assert act(*arguments, **keywords).number == before[1] + 1
        else:
            with pytest.raises(ReasoningError):
                act(*arguments, **keywords)
            assert JsonSerializer().dumps(self.session) == before[0]

    @rule(text=st.sampled_from(["Text.", "Text.", "Text.", " "]), branch=PLACES, common=COMMON)
    def think(self, text, branch, common):
        self.attempt(text != " ", self.session.think, text, branch=branch, **common)

    @rule(number=NUMBERS)
    def think_with_a_number(self, number):
        self.attempt(number == self.session.count + 1, self.session.think, "Text.", number=number)

    @rule(replaces=st.none() | IDS, branch=PLACES, common=COMMON)
    def propose(self, replaces, branch, common):
        legal = replaces is None or self.known(replaces)
        self.attempt(
            legal, self.session.propose, "Claim.", replaces=replaces, branch=branch, **common
        )

    @rule(id=IDS, side=st.sampled_from(["supports", "contradicts"]), branch=PLACES)
    def add_evidence(self, id, side, branch):
        self.attempt(
            self.known(id), self.session.add_evidence, "Seen.", branch=branch, **{side: id}
        )

    @rule(id=IDS, verdict=st.sampled_from(["supports", "refutes", "inconclusive"]), branch=PLACES)
    def verify(self, id, verdict, branch):
        self.attempt(
            self.known(id), self.session.verify, id, "Test.", verdict=verdict, branch=branch
        )

    @rule(
        number=NUMBERS, place=st.fixed_dictionaries({}, optional={"branch": PLACES}), common=COMMON
    )
    def revise(self, number, place, common):
        legal = self.is_reasoning(number) and len(self.history(number)) <= LIMITS.revisions
        ends = legal and self.history(number)[0] == self.session.conclusion
        self.attempt(legal, self.session.revise, number, "Better.", ends=ends, **place, **common)

    @rule(name=NAMES, origin=st.none() | NUMBERS, common=COMMON)
    def branch(self, name, origin, common):
        legal = (
            name not in {"main", *(t.branch for t in self.session.thoughts)}
            and (origin is None or self.exists(origin))
            and len(self.open_names()) < LIMITS.branches
        )
        self.attempt(legal, self.session.branch, name, "Or.", origin=origin, **common)

    @rule(keep=st.lists(NAMES, max_size=1), discard=st.lists(NAMES, max_size=1))
    def consolidate(self, keep, discard):
        legal = keep != discard and {*keep, *discard} <= self.open_names()
        self.attempt(
            legal, self.session.consolidate, "So.", keep=keep, discard=dict.fromkeys(discard, "No.")
        )

    @rule(common=COMMON)
    def conclude(self, common):
        self.attempt(True, self.session.conclude, "Answer.", ends=True, **common)

    @rule(number=NUMBERS)
    def review(self, number):
        legal = self.is_reasoning(number)
        free = legal and self.session.thought(number).final and number not in self.reviewed()
        self.attempt(legal, self.session.add_review, number, "Review.", ends=2 * free)

    @invariant()
    def numbers_have_no_gaps_and_limits_hold(self):
        thoughts = self.session.thoughts
        assert [t.number for t in thoughts] == list(range(1, len(thoughts) + 1))
        assert self.session.estimate >= len(thoughts)
        assert self.counted() <= LIMITS.thoughts + self.session.finished
        still_open = {name for name, b in self.session.branches.items() if b.status == "open"}
        assert still_open == self.open_names()
        assert len(still_open) <= LIMITS.branches

    @invariant()
    def live_and_stale_thoughts_match_their_definitions(self):
        discarded = {note.branch for _, note in self.notes(Closure) if not note.kept}
        live = tuple(
            t
            for t in self.session.thoughts
            if t.kind != "review"
            and not self.successor(t.number)
            and not (
                t.branch in discarded and all(v.branch == t.branch for v in self.history(t.number))
            )
        )
        assert self.session.live() == live
        assert self.session.stale() == tuple(
            t
            for t in live
            if any((s := self.successor(n)) and s.number > t.number for n in t.cites)
        )
        scores = [0.7 if t.confidence is None else t.confidence for t in live] or [0.7]
        assert self.session.average_confidence == pytest.approx(
            sum(scores) / len(scores), abs=0.00501
        )

    @invariant()
    def statuses_match_their_definitions(self):
        for id, hypothesis in self.session.hypotheses.items():
            verdicts = [(t, note) for t, note in self.notes(Verdict) if note.hypothesis == id]
            stands = verdicts and not self.successor(verdicts[-1][0].number)
            outcome = stands and verdicts[-1][1].outcome
            replaced = any(note.replaces == id for _, note in self.notes(Proposal))
            if outcome == "refutes":
                expected = "refuted"
            elif replaced or self.successor(hypothesis.thought):
                expected = "revised"
            elif outcome == "supports":
                expected = "verified"
            elif verdicts or any(note.hypothesis == id for _, note in self.notes(Evidence)):
                expected = "testing"
            else:
                expected = "proposed"
            assert hypothesis.status == expected
            is_open = expected in ("proposed", "testing")
            is_live = not self.session.retired_by(hypothesis.thought)
            assert (id in self.session.as_parent().hypotheses) == (is_open and is_live)

    def teardown(self):
        session = self.session
        twin = JsonSerializer().loads(JsonSerializer().dumps(session))
        assert (twin, twin.branches, twin.hypotheses) == (
            session,
            session.branches,
            session.hypotheses,
        )
        assert (audit(twin), handoff(twin), guidance(twin)) == (
            audit(session),
            handoff(session),
            guidance(session),
        )


TestMachine = Machine.TestCase
TestMachine.settings = settings(max_examples=100, stateful_step_count=60)
