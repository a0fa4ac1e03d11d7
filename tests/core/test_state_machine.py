"""Every verb, legal and illegal, against a slow restatement of the rules."""

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from oracle import Oracle

from thoughtline import Limits, ReasoningError, Session
from thoughtline.notes import Proposal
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

    @property
    def oracle(self):
        return Oracle(self.session.thoughts)

    def exists(self, number):
        return 0 < number <= self.session.count

    def is_reasoning(self, number):
        return self.exists(number) and self.session.thought(number).kind != "review"

    def usable_names(self):
        """A branch that only went with its parent can be taken up again."""
        return {t.branch for t in self.session.thoughts} - {"main"} - self.oracle.closed

    def known(self, id):
        return any(t.hypothesis == id and t.notes_of(Proposal) for t in self.session.thoughts)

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
            and keywords.get("branch", "main") in {"main", *self.usable_names()}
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

    @rule(claim=st.sampled_from("ABC"), replaces=st.none() | IDS, branch=PLACES, common=COMMON)
    def propose(self, claim, replaces, branch, common):
        legal = replaces is None or self.known(replaces)
        self.attempt(legal, self.session.propose, claim, replaces=replaces, branch=branch, **common)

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
        oracle = self.oracle
        versions = oracle.versions(number) if self.is_reasoning(number) else []
        legal = 0 < len(versions) <= LIMITS.revisions
        ends = legal and self.session.thought(versions[-1]) == self.session.conclusion
        self.attempt(legal, self.session.revise, number, "Better.", ends=ends, **place, **common)

    @rule(name=NAMES, origin=st.none() | NUMBERS, common=COMMON)
    def branch(self, name, origin, common):
        legal = (
            name not in {"main", *(t.branch for t in self.session.thoughts)}
            and (origin is None or self.exists(origin))
            and len(self.oracle.open) < LIMITS.branches
        )
        self.attempt(legal, self.session.branch, name, "Or.", origin=origin, **common)

    @rule(keep=st.lists(NAMES, max_size=1), discard=st.lists(NAMES, max_size=1))
    def consolidate(self, keep, discard):
        legal = keep != discard and {*keep, *discard} <= self.usable_names()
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
        assert still_open == self.oracle.open

    @invariant()
    def live_and_stale_thoughts_match_their_definitions(self):
        oracle = self.oracle
        live = tuple(t for n, t in oracle.thoughts.items() if oracle.is_live(n))
        assert self.session.live() == live
        assert self.session.stale() == tuple(t for t in live if oracle.is_stale(t.number))
        assert [t.number for t in self.session.in_doubt()] == oracle.in_doubt()
        scores = [0.7 if t.confidence is None else t.confidence for t in live] or [0.7]
        assert self.session.average_confidence == pytest.approx(
            sum(scores) / len(scores), abs=0.00501
        )

    @invariant()
    def statuses_match_their_definitions(self):
        oracle = self.oracle
        for id, hypothesis in self.session.hypotheses.items():
            assert hypothesis.status == oracle.status(id)
            assert (id in self.session.as_parent().hypotheses) == oracle.is_open(id)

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
TestMachine.settings = settings(
    max_examples=40,
    stateful_step_count=60,
    phases=[Phase.generate],  # Shrinking a failure takes minutes.
)
