"""Discards, restated hypotheses, doubt, the notes that count, and what other sessions inherit."""

import pytest
from helpers import numbers, refusal

from thoughtline import Brief, Session
from thoughtline.notes import (
    Background,
    Check,
    Evidence,
    File,
    Gap,
    Issue,
    Proposal,
    Quote,
    Risk,
    Symbol,
    Task,
    Verdict,
)


@pytest.fixture
def s():
    return Session("Task")


def undercut(session):
    in_doubt, reopened = session.undercut()
    return numbers(in_doubt), reopened


class TestDiscards:
    def grow_offshoots(self, s):
        s.think("Start.")
        s.branch("a", "One.")
        s.branch("b", "From a.")
        s.branch("c", "From b.")
        s.branch("d", "From main.", origin=1)

    def test_offshoots_go_with_their_branch(self, s):
        self.grow_offshoots(s)
        s.consolidate("No.", discard={"a": "Slow."})
        assert numbers(s.live()) == [1, 5, 6]
        assert [(b.status, b.reason) for b in s.branches.values()] == [
            ("discarded", "Slow."),
            ("discarded", "It grew from 'a', which was dropped."),
            ("discarded", "It grew from 'b', which was dropped."),
            ("open", None),
        ]

    def test_an_offshoot_kept_in_the_same_thought_stays(self, s):
        self.grow_offshoots(s)
        s.consolidate("Only b.", keep=["b"], discard={"a": "Slow."})
        assert numbers(s.live()) == [1, 3, 4, 5, 6]

    def test_an_offshoot_kept_earlier_goes_and_stays_closed(self, s):
        self.grow_offshoots(s)
        s.consolidate("Keep.", keep=["b"])
        s.consolidate("No.", discard={"a": "Slow."})
        assert numbers(s.live()) == [1, 5, 6, 7]
        with refusal("closed_branch", unchanged=s):
            s.think("Late.", branch="b")

    def test_an_offshoot_that_was_never_closed_can_go_on(self, s):
        self.grow_offshoots(s)
        s.consolidate("No.", discard={"a": "Slow."})
        s.think("Still worth a try.", branch="b")
        branch = s.branches["b"]
        assert (branch.status, branch.origin, branch.opened_by) == ("open", 2, 3)
        assert numbers(s.live()) == [1, 5, 6, 7]
        s.consolidate("Keep.", keep=["b"], discard={"c": "No."})
        for name in "bc":
            with refusal("closed_branch", unchanged=s):
                s.think("Late.", branch=name)

    def test_what_stands_again_is_stale_if_its_premise_changed_meanwhile(self, s):
        s.think("A premise.")
        s.think("Why?", kind="question")
        s.think("Because.", cites=[1, 2])
        s.branch("a", "Or.", cites=[3])
        s.revise(3, "No answer.", branch="a")
        assert numbers(s.unanswered()) == [2]
        s.revise(1, "Changed.")
        s.consolidate("No.", discard={"a": "No."})
        assert (numbers(s.stale()), numbers(s.in_doubt()), s.unanswered()) == ([3], [3], [])

    def test_what_it_revised_stands_again_with_its_notes(self, s):
        failure = Check("constraints", False, "Costly.")
        s.propose("A claim.", confidence=0.1, notes=[failure, Quote("seen")])
        s.think("Why?", kind="question", cites=[1])
        s.branch("a", "Or.")
        s.revise(1, "Other.", branch="a")
        s.revise(1, "Other again.")
        s.revise(2, "No question.", branch="a")
        assert (s.failed_checks(), s.last_quoting(), s.unanswered()) == ([], [], [])
        s.consolidate("No.", discard={"a": "No."})
        assert (numbers(s.live()), s.stale(), s.in_doubt()) == ([1, 2, 7], (), ())
        assert (s.failed_checks(), s.average_confidence) == ([(1, failure)], 0.5)
        assert (numbers(s.last_quoting()), numbers(s.unanswered())) == ([1], [2])
        assert undercut(s) == ([], ["hyp_001"])
        assert s.revise(5, "Now on main.").revises == 1

    def test_a_later_revision_from_outside_is_not_undone(self, s):
        s.think("First.")
        s.branch("a", "Or.")
        s.revise(1, "Second.", branch="a")
        s.revise(1, "Third.", branch="main")
        s.consolidate("No.", discard={"a": "No."})
        assert numbers(s.live()) == [4, 5]

    def test_a_verdict_and_a_hypothesis_that_it_displaced_stand_again(self, s):
        s.propose("A claim.")
        s.verify("hyp_001", "Holds.", verdict="supports")
        s.branch("a", "Or.")
        s.revise(2, "A flawed test.", branch="a")
        s.propose("Another.", replaces="hyp_001", branch="a")
        s.consolidate("No.", discard={"a": "No."})
        assert (s.hypothesis("hyp_001").status, s.hypothesis("hyp_001").replaced_by) == (
            "verified",
            None,
        )

    def test_a_thought_that_it_revised_within_itself_stays_gone(self, s):
        s.branch("a", "Or.")
        s.think("A sighting.", branch="a", kind="evidence", notes=[Quote("misread")])
        s.branch("b", "From a.")
        s.revise(2, "Corrected.", branch="b")
        s.consolidate("Not b.", discard={"b": "Slow."})
        s.revise(2, "Corrected again.")
        s.consolidate("Not a.", discard={"a": "No."})
        assert (numbers(s.live()), s.standing(Quote), s.branches["b"].reason) == (
            [5, 7],
            [],
            "Slow.",
        )
        s.think("Knows of the discard.", cites=[2, 7])
        s.think("Does not.", cites=[2])
        assert numbers(s.in_doubt()) == [9]

    def test_a_plain_thought_with_a_verdict_or_evidence_is_a_sighting(self, s):
        s.propose("A claim.")
        s.branch("a", "Tested.", notes=[Verdict("hyp_001", "supports")])
        s.think("Seen.", branch="a", cites=[1], notes=[Evidence("log")])
        s.consolidate("No.", discard={"a": "No."}, cites=[2, 3])
        s.think("So.", cites=[2, 3])
        assert s.in_doubt() == ()
        s.revise(1, "Changed.")
        assert numbers(s.in_doubt()) == undercut(s)[0] == [4, 5]

    def test_citing_what_it_saw_raises_no_doubt(self, s):
        s.branch("a", "An option.", notes=[Quote("one")])
        s.branch("b", "Another.", notes=[Quote("two")])
        s.propose("A guess.", branch="a", notes=[Quote("three")])
        s.think("A plan.", branch="a")
        s.think("A reading.", branch="a", notes=[Quote("four")])
        s.think("A sighting.", branch="a", kind="evidence", cites=[4])
        s.verify("hyp_001", "A test.", verdict="supports", branch="a", cites=[3])
        for number in range(2, 8):
            s.think("Rests on it.", cites=[number])
        s.consolidate("No.", discard={"a": "No."})
        assert numbers(s.in_doubt()) == undercut(s)[0] == [8, 9, 10]
        assert [number for number, _ in s.standing(Quote)] == [1, 2, 3, 5]


class TestRestating:
    @pytest.mark.parametrize(
        ("again", "id"),
        [("the  PROXY caps it", "hyp_001"), ("The proxy caps it!", "hyp_001"), ("No.", "hyp_002")],
    )
    def test_it_names_the_hypothesis(self, s, again, id):
        s.propose("The proxy caps it.")
        assert s.propose("Text.", statement=again).hypothesis == id == s.hypothesis_ids[-1]

    @pytest.mark.parametrize("refuted", [True, False])
    @pytest.mark.parametrize(
        "withdraw",
        [
            lambda s: s.revise(2, "Withdrawn."),
            lambda s: s.consolidate("No.", discard={"a": "No."}),
            lambda s: s.propose("Another.", replaces="hyp_001"),
        ],
    )
    def test_a_withdrawn_one_is_proposed_afresh_unless_it_was_refuted(self, s, withdraw, refuted):
        s.branch("a", "Or.")
        s.propose("A claim.", branch="a")
        s.verify("hyp_001", "Tested.", verdict="refutes" if refuted else "supports")
        withdraw(s)
        assert (s.propose("A claim.").hypothesis == "hyp_001") is refuted

    def test_taking_a_hypothesis_place_makes_a_new_one_even_in_the_same_words(self, s):
        s.think("Start.")
        s.propose("A claim.")
        same = [Proposal("A claim.")]
        assert s.revise(1, "Another thought.", notes=same).hypothesis == "hyp_001"
        assert s.revise(2, "Its own thought.", notes=same).hypothesis == "hyp_002"
        assert s.propose("A claim.", replaces="hyp_002").hypothesis == "hyp_003"
        assert s.carry_on().propose("A claim.").hypothesis == "hyp_003"

    def test_one_that_stands_again_is_the_one_restated(self, s):
        s.propose("A claim.")
        s.branch("a", "Or.")
        s.revise(1, "Reworded.", branch="a", notes=[Proposal("A claim.")])
        s.consolidate("No.", discard={"a": "No."})
        assert (s.hypothesis("hyp_001").status, s.progress().untested) == ("proposed", ["hyp_001"])
        assert s.propose("A claim.").hypothesis == "hyp_001"

    def test_a_verdict_on_a_withdrawn_one_does_not_take_its_words_back(self, s):
        s.propose("A claim.")
        s.revise(1, "Reworded.", notes=[Proposal("A claim.")])
        s.verify("hyp_001", "No.", verdict="refutes")
        assert s.propose("A claim.").hypothesis == "hyp_002"

    def test_a_replaced_one_is_not_open_and_a_self_judged_one_is_not_tested(self, s):
        s.propose("First.")
        s.propose("Second.", replaces="hyp_001", notes=[Verdict("hyp_002", "supports")])
        assert (s.progress().untested, s.progress().tested) == ([], False)

    def test_a_restatement_falls_with_its_hypothesis(self, s):
        s.propose("A claim.")
        s.propose("A claim.")
        s.think("So.", cites=[2])
        s.verify("hyp_001", "No.", verdict="refutes")
        assert numbers(s.in_doubt()) == undercut(s)[0] == [3]


ENDINGS = {
    "revised": lambda s: s.revise(2, "Changed.", branch="main"),
    "refuted": lambda s: s.verify("hyp_001", "No.", verdict="refutes"),
    "replaced": lambda s: s.propose("Another.", replaces="hyp_001"),
    "discarded": lambda s: s.consolidate("No.", discard={"a": "No."}),
}


class TestDoubt:
    @pytest.mark.parametrize("fate", ENDINGS)
    def test_it_reaches_every_step_above_until_one_weighs_the_change(self, s, fate):
        s.branch("a", "Or.")
        s.propose("A premise.", branch="a")
        s.think("So.", cites=[2])
        s.think("And so.", cites=[3])
        s.think("Apart.")
        ENDINGS[fate](s)
        assert numbers(s.in_doubt()) == undercut(s)[0] == [3, 4]
        assert [(d.premise, d.fate, d.ended_by) for d in s.doubts(4)] == [(2, fate, 6)]
        s.think("Only the change.", cites=[6])
        s.think("Not weighed.", cites=[4, 7])
        s.think("Weighed.", cites=[4, 6])
        s.think("Rests on that.", cites=[9, 8])
        assert (numbers(s.in_doubt()), undercut(s)) == ([3, 4, 8], ([], []))

    def test_each_of_two_changes_has_to_be_weighed(self, s):
        s.think("One.")
        s.think("Two.")
        s.think("Both.", cites=[1, 2])
        s.revise(1, "Changed.")
        s.revise(2, "Changed.")
        s.think("Weighs one.", cites=[3, 4])
        s.think("Weighs the other.", cites=[6, 5])
        assert (numbers(s.in_doubt()), [d.premise for d in s.doubts(6)]) == ([3, 6], [2])

    def test_it_passes_through_a_refuted_guess(self, s):
        s.think("A premise.")
        s.propose("A guess.", cites=[1])
        s.verify("hyp_001", "No.", verdict="refutes", cites=[2])
        s.revise(1, "Changed.")
        assert numbers(s.in_doubt()) == undercut(s)[0] == [2, 3]

    @pytest.mark.parametrize("first", ["supports", "refutes"])
    def test_a_contrary_verdict_overturns_each_earlier_one(self, s, first):
        s.propose("A claim.")
        for _ in range(2):
            s.think("So.", cites=[s.verify("hyp_001", "Tested.", verdict=first).number])
        second = "supports" if first == "refutes" else "refutes"
        s.verify("hyp_001", "Again.", verdict=second)
        assert numbers(s.in_doubt()) == undercut(s)[0] == [3, 5]
        assert [(d.premise, d.fate, d.ended_by) for d in s.doubts(3)] == [(2, "overturned", 6)]
        s.verify("hyp_001", "Once more.", verdict=second)
        assert undercut(s) == ([], [])
        s.verify("hyp_001", "Unclear.", verdict="inconclusive")
        s.verify("hyp_001", "And back.", verdict=first)
        assert s.in_doubt() == ()

    def test_any_thought_can_propose_a_guess_or_refute_its_own(self, s):
        s.branch("a", "A guess.", notes=[Proposal()])
        s.propose("A non-starter.", notes=[Verdict("hyp_002", "refutes")])
        s.verify("hyp_001", "No.", verdict="refutes")
        s.think("On the guess.", cites=[1])
        s.think("On the non-starter.", cites=[2])
        s.verify("hyp_002", "Still no.", verdict="refutes")
        assert numbers(s.in_doubt()) == [4]

    @pytest.mark.parametrize("later", [1, 5])
    def test_any_refutation_weighs_the_change(self, s, later):
        for claim in ("One.", "Two."):
            s.propose(claim)
        s.think("So.", cites=[1])
        s.verify("hyp_001", "No.", verdict="refutes", cites=[1])
        s.think("Weighs it.", cites=[3, 4])
        s.think("Weighs it at first hand.", cites=[1, 2, 4])
        for _ in range(later):
            s.verify("hyp_001", "No again.", verdict="refutes")
        assert numbers(s.in_doubt()) == [3]
        s.verify("hyp_001", "Yes.", verdict="supports")
        s.verify("hyp_001", "No after all.", verdict="refutes")
        assert numbers(s.in_doubt()) == undercut(s)[0] == [3]

    def test_a_revision_weighs_only_the_versions_before_it(self, s):
        s.think("First.")
        s.revise(1, "Second.")
        s.think("On the first.", cites=[1])
        s.think("On the second.", cites=[2])
        s.revise(1, "Third.", cites=[3])
        s.revise(1, "Fourth.")
        assert [doubt.ended_by for doubt in s.doubts(3)] == [6]
        assert [doubt.premise for doubt in s.doubts(s.think("So.", cites=[3, 4, 2]).number)] == [2]

    def test_the_version_that_stands_again_does_not_weigh_a_discarded_one(self, s):
        s.think("First.")
        s.branch("a", "Or.")
        s.revise(1, "Second.", branch="a")
        s.revise(1, "Third.")
        s.consolidate("No.", discard={"a": "No."})
        s.think("On the second.", cites=[1, 3])
        assert [(d.premise, d.ended_by) for d in s.doubts(6)] == [(3, 4)]

    def test_a_step_reached_two_ways_is_named_once(self, s):
        s.think("A premise.")
        s.think("So.", cites=[1])
        s.think("Both.", cites=[1, 2])
        s.revise(1, "Changed.")
        assert undercut(s)[0] == [2, 3]

    def test_every_replacement_has_weighed_the_change(self, s):
        s.propose("First.")
        s.propose("Second.", replaces="hyp_001", cites=[1])
        s.propose("Third.", replaces="hyp_001")
        assert s.in_doubt() == ()

    def test_a_step_that_cites_something_ended_is_told_at_once(self, s):
        s.think("A premise.")
        s.revise(1, "Changed.")
        s.think("Rests on the old one.", cites=[1])
        assert undercut(s) == ([3], [])
        s.add_review(3, "A review undoes nothing.")
        assert undercut(s) == ([], [])

    def test_revising_a_verdict_reopens_its_hypothesis(self, s):
        s.propose("A claim.")
        s.verify("hyp_001", "Holds.", verdict="supports")
        s.think("So.", cites=[2])
        s.revise(2, "A flawed test.")
        assert undercut(s) == ([3], ["hyp_001"])
        s.revise(2, "A sound one.", notes=[Verdict("hyp_001", "supports")])
        s.revise(2, "Reworded.", notes=[Verdict("hyp_001", "supports")])
        assert undercut(s) == ([], [])

    def test_a_reply_names_at_most_twelve(self, s):
        for number in range(30):
            s.think("Step.", cites=[number] if number else [])
        s.revise(1, "Changed.")
        assert (undercut(s)[0], len(s.in_doubt())) == (list(range(2, 14)), 29)


def test_a_label_means_its_latest_thought_on_the_branch_then_on_main(s):
    s.think("One.")
    s.think("Five.", label=5)
    s.add_review(2, "A review has no label, and is not live.")
    s.branch("a", "Four.")
    s.think("Four again.", label=4)
    s.branch("b", "Six.")
    s.think("One again.", label=1, branch="b")
    asked = [(1, "a"), (1, "b"), (2, "main"), (3, "main"), (4, "a"), (4, "b"), (5, "a"), (6, "a")]
    found = [s.find(*where) for where in asked]
    assert [thought and thought.number for thought in found] == [1, 7, None, None, 4, 5, 2, 6]
    assert (s.find(s.think("Eight.").number), s.next_label) == (s.last, 2)
    assert 3 not in numbers(s.live())


class TestNotes:
    def test_a_downgraded_issue_has_one_severity(self, s):
        s.think("Found.", notes=[Issue("A leak", "critical"), Issue("A race", "high")])
        s.think("Less bad.", notes=[Issue("a leak.", "low")])
        s.think("Named again.", notes=[Issue("A leak"), Issue("A typo")])
        assert [(n, issue.severity) for n, issue in s.standing(Issue)] == [
            (2, "low"),
            (1, "high"),
            (3, None),
        ]
        s.revise(2, "It is as bad as I feared.")
        assert s.standing(Issue)[0] == (1, Issue("A leak", "critical"))

    @pytest.mark.parametrize("order", [(True, False), (False, True)])
    def test_within_one_thought_the_failure_wins(self, s, order):
        s.think("Both.", notes=[Check("constraints", passed, "Why.") for passed in order])
        assert s.failed_checks() == [(1, Check("constraints", False, "Why."))]

    def test_a_failure_is_back_when_its_pass_is_withdrawn(self, s):
        def failures_after(_):
            return [number for number, _ in s.failed_checks()]

        def check(passed, aspect="constraints"):
            return [Check(aspect, passed, "Why.", "Cheap")]

        assert failures_after(s.think("Fails.", notes=check(False))) == [1]
        assert failures_after(s.think("Other.", notes=check(True, "dependencies"))) == [1]
        assert failures_after(s.think("Passes.", notes=check(True))) == []
        assert failures_after(s.revise(3, "It does not.")) == [1]
        assert failures_after(s.branch("a", "Passes here.", notes=check(True))) == []
        assert failures_after(s.consolidate("No.", discard={"a": "No."})) == [1]
        assert failures_after(s.revise(1, "A mistake.")) == []

    def test_a_failure_that_was_revised_on_a_branch_is_back_with_its_discard(self, s):
        s.branch("a", "Or.")
        s.think("Fails.", notes=[Check("constraints", False, "Why.")])
        s.revise(2, "A mistake.", branch="a")
        assert s.failed_checks() == []
        s.consolidate("No.", discard={"a": "No."})
        assert [number for number, _ in s.failed_checks()] == [2]

    def test_a_file_counts_once(self, s):
        for _ in range(2):
            s.think("Read.", notes=[File("a.py")])
        assert s.standing(File) == [(2, File("a.py"))]

    def test_an_input_outlives_a_revision_and_case_matters_in_code(self, s):
        s.think("Start.", notes=[Background("Since Monday"), Symbol("old"), Quote("seen")])
        s.revise(1, "Again.", notes=[Symbol("Cache"), Symbol("cache"), Symbol(" cache")])
        assert (s.standing(Background), s.standing(Quote)) == (
            [(1, Background("Since Monday"))],
            [],
        )
        assert [symbol.text for _, symbol in s.standing(Symbol)] == ["Cache", " cache"]


class TestOtherSessions:
    def test_carrying_on_brings_failed_checks_risks_and_tasks(self):
        failure, risk, task = (
            Check("constraints", False, "No.", "Cheap"),
            Risk("Lag"),
            Task("a", "A."),
        )
        old = Session(Brief("Task", constraints=["Cheap", "Safe"]))
        old.think("Plan.", notes=[failure, risk, task, Check("constraints", True, "Yes.", "Safe")])
        old.think("Dropped.", notes=[Risk("Fire"), Task("b", "B."), Gap("Load")])
        old.revise(2, "Nothing.")
        new = old.carry_on().carry_on("Twice.")
        assert [new.standing(kind) for kind in (Check, Risk, Task, Gap)] == [
            [(0, failure)],
            [(0, risk)],
            [(0, task)],
            [],
        ]
        assert new.failed_checks() == [(0, failure)]
        new.think("Fixed.", notes=[Check("constraints", True, "Yes.", "cheap")])
        assert new.failed_checks() == []

    def test_a_fork_shares_the_first_thoughts_and_nothing_after(self, s):
        s.propose("A claim.")
        s.verify("hyp_001", "No.", verdict="refutes")
        fork = s.fork(at=1)
        assert (fork.thoughts, fork.brief) == (s.thoughts[:1], s.brief)
        assert (fork.header.parent.id, fork.header.parent.forked_at) == (s.id, 1)
        fork.verify("hyp_001", "Yes.", verdict="supports")
        assert (fork.hypothesis().status, s.hypothesis().status) == ("verified", "refuted")
        assert (s.fork().count, s.fork(at=0).count, fork.id == s.id) == (2, 0, False)

    @pytest.mark.parametrize(
        ("at", "code"), [(2, "unknown_thought"), (-1, "unknown_thought"), (False, "invalid_value")]
    )
    def test_a_fork_needs_a_thought_that_exists(self, s, at, code):
        s.think("One.")
        with refusal(code):
            s.fork(at=at)

    def test_a_fork_keeps_what_was_carried_over(self, s):
        s.propose("A claim.", notes=[Gap("Load")])
        successor = s.carry_on()
        successor.verify("hyp_001", "Yes.", verdict="supports")
        assert (successor.fork().hypothesis().status, successor.fork().gaps()) == (
            "verified",
            ("Load",),
        )

    def test_a_stored_sessions_fork_is_stored(self, store):
        session = store.create("Task")
        session.think("One.")
        session.think("Two.")
        fork = session.fork(at=1)
        fork.think("Another two.")
        assert [t.text for t in store.open(fork.id).thoughts] == ["One.", "Another two."]
        assert store.open(session.id) == session
