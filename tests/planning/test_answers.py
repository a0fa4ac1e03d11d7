"""What an answer rests on: its support, and the flaws that do and do not fail it."""

import pytest
from helpers import refusal, send

from thoughtline import Brief, Limits, Session
from thoughtline.confidence import agreement
from thoughtline.notes import Check, Evidence, Gap, Quote, Verdict
from thoughtline.planning import audit, compare
from thoughtline.tools import Reason

FOUND = Quote("42 passed", "found", "bash")
MISSING = Quote("42 passed", "missing")
NOW_FAILS = Quote("42 passed", "outdated", "bash", rerun_failed=True)


@pytest.fixture
def s():
    return Session("Task")


def ending(session, *cites, **keywords):
    """The support and the errors that this conclusion would get."""
    copy = session.snapshot()
    copy.conclude("Answer.", cites=cites, **keywords)
    report = audit(copy)
    assert report.passed is (not report.errors)
    return " ".join([report.support, *(error.code for error in report.errors)])


def propose_and_test(session, claim, verdict, **keywords):
    session.verify(session.propose(claim).hypothesis, "Tested.", verdict=verdict, **keywords)


@pytest.mark.parametrize(
    ("quote", "expected"),
    [
        (FOUND, "observed"),
        (Quote("2 failed", "outdated", "bash", failed=True), "observed"),
        (Quote("42 passed"), "claimed"),
        (MISSING, "none missing_quote no_hypothesis"),
        (NOW_FAILS, "none failed_rerun no_hypothesis"),
    ],
)
def test_a_quote_counts_wherever_the_answer_rests_on_it(s, quote, expected):
    assert ending(s, notes=[quote]) == expected
    s.think("Seen.", notes=[quote])
    s.think("So.", cites=[1])
    assert ending(s, 2) == expected
    assert ending(s) == "none no_hypothesis"


@pytest.mark.parametrize(
    ("quotes", "expected"),
    [
        ([MISSING, FOUND], "observed"),
        ([FOUND, MISSING], "observed"),
        ([Quote("42 passed"), FOUND], "observed"),
        ([FOUND, NOW_FAILS], "none failed_rerun no_hypothesis"),
        ([NOW_FAILS, FOUND], "observed"),
    ],
)
@pytest.mark.parametrize("cited", [1, 2])
def test_a_quote_given_twice_is_as_it_was_last_seen(s, quotes, expected, cited):
    for quote in quotes:
        s.think("Seen.", notes=[quote])
    assert ending(s, cited) == expected


def test_a_match_is_no_excuse_for_another_quote_or_call(s):
    s.think("Seen.", notes=[FOUND])
    s.think("Never looked up.", notes=[Quote("42 passed")])
    s.think("Invented.", notes=[Quote("43 passed", "missing")])
    assert ending(s, 2) == "claimed"
    s.think("Elsewhere.", notes=[Quote("42 passed", "outdated", "make", rerun_failed=True)])
    assert ending(s, 1) == "observed"
    assert ending(s, 1, 3) == "observed missing_quote"
    assert ending(s, 1, 4) == "observed failed_rerun"


def test_a_missing_quote_fails_the_answer_if_any_thought_under_it_has_it(s):
    for _ in range(3):
        s.think("Invented.", notes=[MISSING])
    assert {ending(s, n, notes=[Quote("x")]) for n in (1, 2, 3)} == {"claimed missing_quote"}


@pytest.mark.parametrize("verdict", ["supports", "refutes"])
def test_a_verdict_either_way_counts_if_it_came_after_the_proposal(s, verdict):
    s.propose("A claim.", notes=[Verdict("hyp_001", verdict)])
    assert ending(s) == ending(s, 1) == "none none_verified"
    assert ending(s, 1, notes=[FOUND]) == "observed"
    s.verify("hyp_001", "Tested.", verdict=verdict)
    assert ending(s) == ending(s, 2) == "claimed"


def test_an_answer_that_names_a_hypothesis_rests_on_no_other(s):
    propose_and_test(s, "Tested.", "supports", notes=[FOUND])
    propose_and_test(s, "Also tested.", "supports")
    assert ending(s) == "observed"
    assert ending(s, notes=[Evidence("log", "hyp_002", True)]) == "claimed"


def test_evidence_that_is_not_against_the_verdict_need_not_be_cited(s):
    s.propose("A claim.")
    s.add_evidence("For it.", supports="hyp_001")
    s.think("Against nothing.", notes=[Evidence("log", supports=False)])
    s.verify("hyp_001", "Holds.", verdict="supports")
    assert ending(s, 4) == "claimed"


def test_a_review_lends_the_answer_nothing_that_it_judged(s):
    s.conclude("First answer.", notes=[FOUND])
    s.add_review(1, "Fine.", verdict="agrees")
    assert ending(s, 2) == "none no_hypothesis"


def test_a_quote_that_was_never_looked_up_does_not_excuse_a_missing_one(s):
    s.think("Invented.", notes=[MISSING])
    s.think("Again.", notes=[Quote(MISSING.text)])
    assert (ending(s, 1, 2), ending(s, 2)) == ("claimed missing_quote", "claimed")


def test_what_was_carried_over_is_judged_like_the_rest():
    old = Session(Brief("Task", constraints=["Cheap"]))
    old.propose("One.", notes=[Check("dependencies", False, "No.")])
    old.propose("Two.")
    s = old.carry_on()
    assert audit(s).results["rivals_without_branch"] == "found"
    checked = [Check("constraints", True, "Yes."), Check("dependencies", True, "Yes.")]
    s.branch("a", "Seen.", notes=[Evidence("log", "hyp_001", True)])
    s.consolidate("No.", discard={"a": "No."}, notes=checked)
    assert (ending(s), ending(s, 1)) == ("claimed", "claimed untested_hypothesis")
    s.propose("Three.", replaces="hyp_001")
    assert ending(s, 1) == "claimed replaced_hypothesis"


def test_a_doubtful_check_matters_only_if_it_is_the_support():
    s = Session(Brief("Task", constraints=["Cheap"]))
    s.think("A premise.")
    s.think("Other.", cites=[1], notes=[Check("dependencies", True, "Yes.")])
    s.revise(1, "Changed.", notes=[Check("constraints", True, "Yes.")])
    assert ending(s) == "claimed"
    s.think("Checked.", cites=[1], notes=[Check("constraints", True, "Yes.")])
    assert (ending(s), ending(s, notes=[FOUND])) == ("claimed unsound_conclusion", "observed")


def test_a_tested_verdict_outlives_its_discarded_branch(s):
    s.branch("a", "Or.")
    s.propose("A guess.", branch="a")
    s.verify("hyp_001", "No.", verdict="refutes", branch="a", cites=[2])
    s.consolidate("No.", discard={"a": "No."})
    assert ending(s, 3) == "claimed"


def test_a_tested_no_rests_on_the_grounds_of_the_guess(s):
    s.think("Seen.", notes=[FOUND])
    s.propose("A guess.", cites=[1])
    s.verify("hyp_001", "No.", verdict="refutes", cites=[2])
    assert ending(s, 3) == "observed"
    s.revise(1, "I misread it.")
    assert (ending(s, 3), ending(s, 3, 4)) == ("claimed unsound_conclusion", "claimed")


def test_checks_of_the_whole_brief_count_after_an_earlier_thought():
    s = Session(Brief("Task", constraints=["Cheap"], success_criteria=["Fast"]))
    checks = [Check("constraints", True, "Yes."), Check("success_criteria", True, "Yes.", "fast")]
    assert ending(s, notes=checks) == "none no_hypothesis"
    s.think("A plan.")
    assert ending(s, notes=checks) == "claimed"
    assert ending(s, notes=checks[:1]) == "none unchecked_requirement no_hypothesis"
    failed = [Check(aspect, False, "No.") for aspect in ("constraints", "dependencies")]
    assert ending(s, notes=[*checks, failed[0]]) == "none failed_check no_hypothesis"
    assert ending(s, notes=[*checks, failed[1]]) == "claimed failed_check"
    s.think("Checked.", cites=[1], notes=checks)
    s.revise(1, "Another plan.")
    assert (ending(s), ending(s, notes=checks)) == ("claimed unsound_conclusion", "claimed")
    assert ending(s, notes=[Quote("seen")]) == "claimed"


def test_a_failure_of_a_whole_aspect_ends_when_each_item_has_passed_since():
    def check(passed, item=None, aspect="constraints"):
        return Check(aspect, passed, "Why.", item)

    s = Session(Brief("Task", constraints=["Cheap", "Safe"]))
    s.think("Fails.", notes=[check(False), check(True, "Cheap")])
    s.think("One passes.", notes=[check(True, "Safe")])
    assert (ending(s), len(s.failed_checks())) == ("none failed_check no_hypothesis", 1)
    s.think("The other passes.", notes=[check(True, "Cheap")])
    assert (ending(s), s.failed_checks()) == ("claimed", [])
    s.revise(3, "It does not.", notes=[check(False, "Cheap"), check(False, None, "dependencies")])
    assert sorted(number for number, _ in s.failed_checks()) == [1, 4, 4]


@pytest.mark.parametrize(
    ("more", "is_refused"), [({}, True), ({"cites": [2]}, False), ({"verdict": "refutes"}, False)]
)
def test_an_answer_that_restates_a_refuted_claim_must_own_the_refutation(more, is_refused):
    reply = send(
        Reason(require_gates=True),
        {"thought": "A guess.", "task": "Task", "hypothesis": "A claim"},
        {"thought": "No.", "hypothesis_id": "hyp_001", "verdict": "refutes"},
        {"thought": "Answer.", "hypothesis": "A claim", "done": True, **more},
    )
    assert reply.is_error is ("which thought 2 refuted" in reply.text) is is_refused


def test_checks_are_no_support_where_the_brief_asks_for_nothing(s):
    s.think("A plan.", notes=[Check("constraints", True, "Yes.")])
    assert ending(s, 1) == "none no_hypothesis"


def test_a_flaw_that_the_answer_does_not_rest_on_is_a_warning(s):
    propose_and_test(s, "Sound.", "supports")
    s.propose("Untested.", notes=[MISSING, Quote("ok", "outdated", "ls", rerun_failed=True)])
    propose_and_test(s, "Contested.", "refutes")
    s.add_evidence("Against.", contradicts="hyp_003")
    s.verify("hyp_003", "Again.", verdict="supports")
    assert ending(s, 2) == "claimed"
    assert ending(s, 2, 3) == "claimed missing_quote failed_rerun untested_hypothesis"
    assert ending(s, 7) == ending(s) == "claimed ignored_verdict unrevised_contradiction"
    assert ending(s, 5, 6, 7) == "claimed"
    s.conclude("Answer.", cites=[2])
    warned = {finding.code for finding in audit(s).findings}
    assert warned > {"missing_quote", "failed_rerun", "untested_hypothesis"}


def test_each_contrary_verdict_has_to_be_answered(s):
    propose_and_test(s, "A claim.", "refutes")
    s.verify("hyp_001", "No again.", verdict="refutes")
    s.verify("hyp_001", "Unclear.", verdict="inconclusive")
    s.verify("hyp_001", "Yes.", verdict="supports", cites=[3])
    assert (ending(s, 5), ending(s, 2, 5)) == ("claimed ignored_verdict", "claimed")
    assert "unsound_conclusion" in ending(s, 2, 3)
    s.revise(2, "That test was flawed.")
    assert ending(s, 5) == "claimed"


@pytest.mark.parametrize(
    "withdraw",
    [lambda s: s.revise(2, "Withdrawn."), lambda s: s.consolidate("No.", discard={"a": "No."})],
)
def test_proposing_a_claim_afresh_sheds_nothing_that_spoke_against_it(s, withdraw):
    s.branch("a", "Or.")
    s.propose("A claim.", branch="a")
    s.add_evidence("Against.", contradicts="hyp_001")
    s.verify("hyp_001", "No.", verdict="refutes")
    s.verify("hyp_001", "Unclear.", verdict="inconclusive")
    withdraw(s)
    propose_and_test(s, "a claim", "supports")
    assert s.last.hypothesis == "hyp_002"
    assert ending(s, 8).startswith("claimed ignored_verdict unrevised_contradiction")
    assert not {"ignored_verdict", "unrevised_contradiction"} & {*ending(s, 3, 4, 8).split()}


def test_the_case_for_a_refuted_guess_backs_no_answer(s):
    s.propose("A guess.")
    s.add_evidence("For it.", supports="hyp_001")
    s.add_evidence("Against it.", contradicts="hyp_001")
    s.verify("hyp_001", "No.", verdict="refutes")
    s.add_evidence("For it, even so.", supports="hyp_001")
    propose_and_test(s, "Another.", "supports")
    assert ending(s, 2) == "claimed unsound_conclusion"
    assert {ending(s, 2, other) for other in (3, 4, 5, 7)} == {"claimed"}
    assert ending(s, 2, notes=[Evidence("log", "hyp_001")]) == "claimed"
    s.verify("hyp_001", "No again.", verdict="refutes")
    assert ending(s, 2, 4) == "claimed"


def test_a_verdict_is_followed_from_its_hypothesis(s):
    s.think("A premise.")
    propose_and_test(s, "A claim.", "supports", cites=[1], notes=[FOUND])
    assert ending(s, 2) == "observed"
    s.revise(1, "Changed.")
    assert ending(s, 2) == ending(s) == "observed unsound_conclusion"


@pytest.mark.parametrize("place", ["main", "a"])
def test_a_discarded_sighting_leaves_behind_only_the_guesses_of_its_branch(s, place):
    s.branch("a", "Or.")
    s.propose("A guess.", branch=place)
    s.add_evidence("Seen.", supports="hyp_001", branch="a", notes=[FOUND])
    s.add_evidence("Seen too.", supports="hyp_001")
    s.consolidate("No.", discard={"a": "No."})
    assert ending(s, 3) == ("observed" if place == "a" else "observed untested_hypothesis")
    assert ending(s, 3, 4) == "observed untested_hypothesis"


def test_a_replaced_hypothesis_counts_only_beside_its_replacement(s):
    propose_and_test(s, "A claim.", "supports")
    s.propose("A narrower claim.", replaces="hyp_001")
    s.verify("hyp_002", "Holds.", verdict="supports")
    assert (ending(s, 2, 4), ending(s, 2, 3)) == ("claimed replaced_hypothesis", "claimed")
    s.revise(3, "Narrower still.")
    s.revise(3, "And again.")
    assert (ending(s, 4, notes=[FOUND]), ending(s, 4, 6, notes=[FOUND])) == (
        "observed replaced_hypothesis",
        "observed",
    )


def test_a_review_that_disagrees_fails_the_answer_until_it_is_answered(s):
    s.conclude("Answer.", notes=[FOUND])
    s.add_review(1, "Hm.", verdict="needs_more", reviewer="a")
    assert (audit(s).passed, audit(s).results["review_objects"]) == (True, "found")
    s.add_review(1, "No.", verdict="disagrees", reviewer="a")
    s.add_review(1, "Yes.", verdict="agrees", reviewer="b")
    assert [(error.code, error.thoughts) for error in audit(s).errors] == [("review_objects", (3,))]
    assert ending(s, 3, 1) == "observed"


def test_an_unresolved_ending_is_honest_but_never_passes(s):
    s.propose("A guess.", notes=[FOUND])
    assert ending(s, 1, unresolved=True, notes=[Gap("Why")]) == "unresolved unresolved"
    s.conclude("I can't tell.", unresolved=True)
    assert (s.last.unresolved, audit(s, drop=["unresolved"]).passed) == (True, False)
    assert ending(s, notes=[FOUND]) == "observed"


def test_a_failing_answer_past_the_limit_is_unresolved():
    s = Session("Task", limits=Limits(thoughts=2))
    s.think("One.")
    assert ending(s) == "none no_hypothesis"
    s.think("Two.")
    assert (ending(s), ending(s, notes=[FOUND])) == ("unresolved no_hypothesis", "observed")


class TestComparing:
    def attempt(self, answer, confidence=None, **keywords):
        session = Session("Task")
        session.conclude(answer, confidence=confidence, **keywords)
        return session

    def test_it_groups_answers_and_names_the_dissent(self):
        sessions = [
            self.attempt("41", 0.6, notes=[Quote("41")]),
            self.attempt("42", 0.9),
            self.attempt("42", notes=[FOUND]),
            self.attempt("42", 1, unresolved=True),
            self.attempt("40", 0.1, notes=[FOUND, Quote("40", "missing")]),
        ]
        found = compare(sessions, key=lambda session: session.conclusion.text)
        assert found == agreement([("41", 0.6), ("42", 0.9), ("42", 0.7), (None, 1), ("40", 0.1)])
        assert (list(found), found["42"]) == (["42", "41", "40"], pytest.approx(0.32))
        assert (found.best.sessions, found.best.support) == (tuple(sessions[1:3]), "observed")
        assert [(group.answer, group.support) for group in found.dissent] == [
            ("41", "claimed"),
            ("40", "none"),
        ]
        assert found.unresolved == (sessions[3],)

    def test_with_no_answer_there_is_no_best(self):
        found = compare([self.attempt("?", unresolved=True)], key=pytest.fail)
        assert (found, found.best, found.dissent) == ({}, None, ())

    def test_bad_attempts_are_refused(self):
        done = self.attempt("42")
        for sessions, key, says in (
            ([Session()], repr, "not finished"),
            ([done, done], repr, "given twice"),
            ([done], lambda _: [], "hashable"),
            (["42"], repr, "Session"),
        ):
            with refusal("invalid_value", says):
                compare(sessions, key=key)
