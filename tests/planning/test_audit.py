import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import in_threads, refusal, send, step

from thoughtline import Brief, Limits, Session
from thoughtline.notes import Check, Finding, Gap, NextAction, Quote, Risk, Task
from thoughtline.planning import AuditCheck, audit, guidance, handoff, outstanding
from thoughtline.planning.checks import CHECKS
from thoughtline.testing import assert_audit_passes
from thoughtline.tools import DeepReasoning, SequentialThinking

END = {"nextThoughtNeeded": False}
TWINS = {}


def twins(build):
    """`build(session, bad)` makes a session that trips the check it is named for, or its twin."""
    TWINS[build.__name__] = build


@twins
def unfinished(s, bad):
    s.think("Answer.", final=not bad)


@twins
def unresolved(s, bad):
    s.conclude("Answer.", unresolved=bad)


@twins
def missing_quote(s, bad):
    s.conclude("Answer.", notes=[Quote("42 passed", "missing" if bad else "unchecked")])


@twins
def failed_rerun(s, bad):
    s.conclude("Answer.", notes=[Quote("42 passed", "outdated", "bash", rerun_failed=bad)])


@twins
def replaced_hypothesis(s, bad):
    s.propose("A claim.")
    s.verify("hyp_001", "Tested.", verdict="supports")
    s.revise(1, "A narrower claim.")
    s.conclude("Answer.", cites=[2] if bad else [2, 3])


@twins
def ignored_verdict(s, bad):
    s.propose("A claim.")
    s.verify("hyp_001", "Tested.", verdict="refutes")
    s.verify("hyp_001", "Again.", verdict="supports", cites=[] if bad else [2], final=True)


@twins
def failed_check(s, bad):
    s.think("Try.", notes=[Check("constraints", False, "Costly.", "Cheap")])
    s.think("Retry.", notes=[Check("constraints", True, "Fine.", None if bad else "cheap.")])


@twins
def unchecked_requirement(s, bad):
    s.think("Check.", notes=[Check("constraints", True, "Fine.")])
    s.think("Check.", notes=[Check("success_criteria", True, "Fine.", "Pretty" if bad else "Fast")])


@twins
def unsound_conclusion(s, bad):
    s.think("Wrong.")
    s.revise(1, "Right.")
    s.conclude(f"See thought {1 if bad else 2}.")


@twins
def unknown_dependency(s, bad):
    s.think("Plan.", notes=[Task("a", "A."), Task("b", "B.", ["z" if bad else "a"])])


@twins
def task_cycle(s, bad):
    s.think("Plan.", notes=[Task("a", "A.", ["b"])])
    s.branch("other", "Reversed.", notes=[Task("a", "A.")])
    s.think("More.", notes=[Task("b", "B.", ["a"])])
    s.consolidate("So.", **({"discard": {"other": "No."}} if bad else {"keep": ["other"]}))
    assert handoff(s).parallel_groups == (() if bad else (("a",), ("b",)))


@twins
def no_hypothesis(s, bad):
    (s.think if bad else s.propose)("A claim.")


@twins
def none_verified(s, bad):
    s.propose("A claim.")
    s.verify("hyp_001", "Tested.", verdict="inconclusive" if bad else "refutes")


@twins
def open_question(s, bad):
    s.think("Why?", kind="question", notes=[Gap("Why")])
    s.think("How?", kind="question")
    s.think("Like this.", cites=[] if bad else [2])


@twins
def stale_thought(s, bad):
    s.think("Base.")
    s.think("Rests on it.", cites=[1])
    s.revise(1 if bad else 2, "Changed.")


@twins
def untested_hypothesis(s, bad):
    s.propose("A claim.")
    s.verify("hyp_001", "Tested.", verdict="inconclusive" if bad else "refutes")


@twins
def low_confidence(s, bad):
    s.think("Unsure.", confidence=0.49 if bad else 0.5)


@twins
def open_branches(s, bad):
    s.branch("a", "One.")
    s.branch("b", "Two.")
    s.consolidate("So.", keep=["a"] if bad else ["a", "b"])


@twins
def unrevised_contradiction(s, bad):
    s.propose("A claim.")
    s.add_evidence("Against.", contradicts="hyp_001")
    s.think("Moving on.") if bad else s.revise(1, "A narrower claim.")


@twins
def rivals_without_branch(s, bad):
    s.propose("One.")
    s.verify("hyp_001", "Tested.", verdict="inconclusive" if bad else "refutes")
    s.propose("Two.")


@twins
def no_chain(s, bad):
    s.think("Base.", final=True)
    s.add_review(1, "Hm.") if bad else s.conclude("Answer.")


@twins
def unsupported_certainty(s, bad):
    (s.think if bad else s.add_evidence)("Base.")
    s.conclude("Sure.", confidence=0.9)


@twins
def unchecked_aspect(s, bad):
    s.think("Plan.", notes=[Task("a", "A."), Check("dependencies", True, "None.")])
    s.think("Check.", notes=[Check("constraints" if bad else "failure_modes", True, "Fine.")])


@twins
def unmitigated_risk(s, bad):
    s.think("Risky.", notes=[Risk("Data loss")])
    s.think("Safer.", notes=[Risk("Downtime" if bad else "data loss", "Back up.")])


@twins
def no_next_action(s, bad):
    s.conclude("Answer.", notes=[] if bad else [NextAction("Ship it.")])


@twins
def review_objects(s, bad):
    s.conclude("Answer.")
    s.add_review(1, "Review.", verdict="disagrees" if bad else "agrees")


# The thoughts that each finding names.
CONCERNED = {
    **{code: [] for code in ("unchecked_requirement", "no_hypothesis", "low_confidence")},
    **{code: [1] for code in ("unfinished", "unresolved", "missing_quote", "failed_rerun")},
    **{code: [1] for code in ("failed_check", "unknown_dependency", "none_verified", "no_chain")},
    **{code: [1] for code in ("untested_hypothesis", "replaced_hypothesis", "unmitigated_risk")},
    **{code: [2] for code in ("ignored_verdict", "unrevised_contradiction", "review_objects")},
    **{code: [2] for code in ("open_question", "open_branches", "unsupported_certainty")},
    "unchecked_aspect": [],
    "no_next_action": [1],
    "unsound_conclusion": [3, 1],
    "task_cycle": [1, 3],
    "stale_thought": [2, 1],
    "rivals_without_branch": [1, 3],
}


@pytest.mark.parametrize("bad", [True, False])
@pytest.mark.parametrize("code", [check.code for check in CHECKS])
def test_each_check_trips_and_spares_its_twin(code, bad):
    session = Session(Brief("Task", constraints=["Cheap"], success_criteria=["Fast"]))
    TWINS[code](session, bad)
    report = audit(session)
    found = [finding for finding in report.findings if finding.code == code]
    assert (len(found), report.results[code]) == ((1, "found") if bad else (0, "clear"))
    assert all("\n" not in f.advice and list(f.thoughts) == CONCERNED[code] for f in found)


def codes(session):
    return [finding.code for finding in audit(session).findings]


def test_an_unfinished_session_lacks_support_only_with_nothing_to_rest_on():
    s = Session("Task")
    assert codes(s) == ["unfinished", "no_hypothesis"]
    s.think("Invented.", notes=[Quote("one", "missing")])
    assert codes(s) == ["unfinished", "no_hypothesis", "missing_quote"]
    s.think("Seen.", notes=[Quote("two")])
    assert codes(s) == ["unfinished", "missing_quote"]


def test_an_answer_without_support_is_told_what_it_could_cite():
    s = Session("Task")
    s.think("Seen.", notes=[Quote("one")])
    s.think("Invented.", notes=[Quote("two", "missing")])
    s.conclude("Answer.")
    assert audit(s).errors[0].advice.endswith("cite what it rests on, like thought 1.")
    s.verify(s.propose("A claim.").hypothesis, "Holds.", verdict="supports")
    s.conclude("Answer.", cites=[3])
    assert audit(s).errors[0].advice.endswith("like thought 5.")


def test_what_is_withdrawn_or_weighed_draws_no_warning():
    s = Session()
    s.propose("Revised.")
    s.revise(1, "No claim.")
    s.propose("Replaced.")
    s.propose("Stands.", replaces="hyp_002")
    s.add_evidence("Against.", contradicts="hyp_003")
    s.revise(2, "Weighed.", cites=[5])
    s.add_evidence("Against.", contradicts="hyp_003")
    s.verify("hyp_003", "Holds.", verdict="supports", cites=[7])
    assert codes(s) == ["unfinished"]
    s.branch("a", "Or.")
    s.propose("Discarded.", branch="a")
    s.consolidate("No.", discard={"a": "No."})
    s.conclude("Answer.", cites=[5, 8])
    assert codes(s) == []


def test_a_stale_thought_is_told_which_citation_went_stale():
    s = Session()
    for text in ("Stays.", "Revised before.", "Revised after."):
        s.think(text)
    s.revise(2, "Changed.")
    s.think("Cites them all.", cites=[1, 2, 3])
    s.revise(3, "Changed.")
    assert [f.thoughts for f in audit(s).findings if f.code == "stale_thought"] == [(5, 3)]


@pytest.mark.parametrize("grounds", [{"kind": "evidence"}, {"notes": [Finding("A leak")]}])
def test_certainty_needs_evidence_that_was_not_revised(grounds):
    s = Session()
    s.think("Seen.", **grounds)
    s.think("Sure.", confidence=1)
    assert "unsupported_certainty" not in codes(s)
    s.revise(1, "I misread it.")
    assert "unsupported_certainty" in codes(s)


def test_one_thought_with_a_quote_is_a_whole_chain_unless_it_only_asks():
    for kind, expected in (("conclusion", []), ("question", ["open_question"])):
        s = Session()
        s.think("Text.", kind=kind, final=True, notes=[Quote("seen")])
        assert codes(s) == expected


def test_the_manual_lists_every_check_at_its_level():
    page = (Path(__file__).parents[2] / "docs" / "audit.md").read_text("utf-8")
    listed = re.findall(r"^\| `(\w+)` \| (error|gate|warning|info) \|", page, re.MULTILINE)
    assert sorted(listed) == sorted((check.code, check.level) for check in CHECKS)


@pytest.mark.parametrize(("task", "severity"), [("Task", "error"), (None, "warning")])
def test_gates_bind_only_a_session_with_a_brief(task, severity):
    session = Session(task)
    session.conclude("Answer.")
    report = audit(session)
    assert (report.findings[0].code, report.findings[0].severity) == ("no_hypothesis", severity)
    assert report.passed is bool(report) is (task is None)


def test_what_a_tool_cannot_do_is_not_applicable():
    tool = SequentialThinking()
    session = tool.start(Brief("Task", constraints=["Cheap"]), conversation="c")
    send(tool, step(1), step(2, branchId="a"), step(3, text="By thought 2.", **END))
    report = audit(session)
    for code in ("no_hypothesis", "none_verified", "open_branches", "unchecked_requirement"):
        assert report.results[code] == "not applicable"
    assert (report.findings, report.passed, report.support) == ((), True, "none")
    assert guidance(session) == "Finished: give your answer."


def test_checks_can_be_added_and_dropped():
    own = AuditCheck(
        "no_ticket", "error", lambda s: [([t.number], "Add a ticket.") for t in s.thoughts]
    )
    session = Session()
    session.think("Text.")
    report = audit(session, add=[own], drop=["unfinished", "no_hypothesis"])
    assert str(report) == (
        "The audit failed. Support: none (nothing on the record backs it).\n"
        "error no_ticket: Add a ticket."
    )
    with refusal("invalid_value", "unfinished"):
        audit(session, drop=["unfinishd"])
    with refusal("invalid_value", "AuditCheck"):
        audit(session, add=[print])


@pytest.mark.parametrize(
    ("cites", "unsound"),
    [
        ([1], [1]),
        ([1, 2], []),
        ([3], [3]),
        ([3, 4], []),
        ([5], [5]),
        ([5, 6], []),
        ([7], [1]),
        ([2, 4, 6], []),
    ],
)
def test_a_conclusion_may_cite_a_dead_thought_only_with_what_ended_it(cites, unsound):
    s = Session()
    s.think("Revised.")
    s.revise(1, "Its revision.")
    s.branch("a", "Discarded.")
    s.consolidate("Dropped.", discard={"a": "No."})
    s.propose("Refuted.")
    s.verify("hyp_001", "No.", verdict="refutes")
    s.think("Rests on the first.", cites=[1])
    s.conclude("Answer.", cites=cites)
    assert [f.thoughts[1] for f in audit(s).findings if f.code == "unsound_conclusion"] == unsound


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        ("By Thought 3.", [3]),
        ("thought #2 and thought 4", [2, 4]),
        ("thoughts 1, 2, and 4", [1, 2, 4]),
        ("thoughts 2-4 and 1", [2, 3, 4, 1]),
        ("thought 2, 3 servers", [2]),
        ("As step 3 showed, and Steps 1 to 2", [3, 1, 2]),
        ("Do this. Step 1: stop it. Step 2: start it.", []),
        ("It fails at step 3 of the build, a misstep 2", []),
        ("Step 3 showed it, as did step 2. Thought 1: the start", [3, 2, 1]),
        ("We thought 3 workers were enough", []),
        ("an afterthought 3; thought 2.5; thought 3x; thought 99; thought 5", []),
    ],
)
def test_citations_in_prose(text, cited):
    session = Session()
    for _ in range(4):
        session.think("Step.")
    assert list(session.cited_by(session.conclude(text).number)) == cited


def test_only_the_conclusion_cites_in_prose():
    session = Session()
    session.think("Step.")
    session.conclude("By thought 1.")
    session.think("By thought 1.")
    assert session.cited_by(2) == session.cited_by(3) == ()


def test_a_conclusion_that_repeats_a_label_cites_its_namesake():
    session = Session()
    session.think("Step.", label=3)
    assert session.cited_by(session.think("By thought 3.", label=3, final=True).number) == (1,)


def test_advice_and_prose_citations_use_labels():
    tool = SequentialThinking()
    send(tool, step(4), step(6, revisesThought=4), step(9, text="By thought 4.", **END))
    (error,) = audit(tool.sessions("c")[0]).errors
    assert error.thoughts == (3, 1)
    assert "thought 4, which thought 6 revised" in error.advice


WORKFLOWS = {
    "straight": [{}, {}, {}, {}, END],
    "stops early": [{}, END],
    "branching": [{}, {}, {"branchFromThought": 2, "branchId": "other"}, {}, END],
    "revising": [{}, {"isRevision": True, "revisesThought": 1}, END],
    "growing": [
        {},
        {"totalThoughts": 6},
        {"revisesThought": 2, "totalThoughts": 8},
        {"branchFromThought": 3, "branchId": "b"},
        END,
    ],
    "testing": [
        {},
        {"hypothesis_statement": "The lock leaks."},
        {"thought_type": "verification", "hypothesis_id": "hyp_001"},
        {"thought_type": "evidence"},
        END,
    ],
    "changing course": [
        {"confidence": 0.8},
        {"hypothesis_statement": "The quota is low."},
        {"branchFromThought": 2, "branchId": "clock", "confidence": 0.5},
        {"revisesThought": 2, "confidence": 0.9},
        {"thoughtNumber": 6, "confidence": 0.95, **END},
    ],
}


@pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning])
@pytest.mark.parametrize("calls", WORKFLOWS.values(), ids=WORKFLOWS)
def test_the_usual_good_workflows_pass(kind, calls):
    tool = kind()
    send(tool, *(step(number, 5, **call) for number, call in enumerate(calls, 1)))
    (session,) = tool.sessions("c")
    assert session.count == len(calls)
    assert_audit_passes(session)


@pytest.mark.parametrize(
    ("build", "advice"),
    [
        (TWINS["stale_thought"], "Revise thought 2: it cites thought 1, which thought 3 replaced."),
        (TWINS["untested_hypothesis"], "Test hyp_001 and record a verdict on it."),
        (
            TWINS["low_confidence"],
            "Average confidence is low (0.49): gather evidence on the least certain step.",
        ),
        (TWINS["open_branches"], "Consolidate: keep or discard each open branch ('b')."),
    ],
)
def test_guidance_is_the_audits_advice(build, advice):
    session, twin = Session(), Session()
    build(session, True)
    build(twin, False)
    assert (guidance(session), guidance(twin)) == (advice, "Continue with the next step.")
    assert advice in [finding.advice for finding in audit(session).findings]
    session.conclude("Answer.", confidence=0.49)
    assert guidance(session) == f"Finished, with a loose end. {advice}"


def test_guidance_counts_down_to_the_limit():
    session = Session(limits=Limits(thoughts=5))
    said = []
    for name in "abcde":
        session.branch(name, "Step.")
        said.append(guidance(session))
    assert said[0] == "Continue with the next step."  # There is no rival to choose yet.
    assert said[1] == "The thought limit is near (3 left): move to a conclusion."
    assert said[4] == "The thought limit is reached: conclude now."
    session.conclude("Answer.")
    assert guidance(session).endswith("('a', 'b', 'c' and 2 more).")


def test_what_is_outstanding_shrinks_as_the_work_is_done():
    s = Session(Brief("Task", constraints=["Cheap", "Safe"]))
    s.think("Why?", kind="question", notes=[Check("constraints", False, "Costly.", "Cheap")])
    s.branch("a", "Seen.", notes=[Quote("invented", "missing")])
    assert outstanding(s) == [
        "Thought 1 failed 'Cheap': change the plan and check that again.",
        "Check the plan against 'Safe' (constraints).",
        "Thought 1 asks a question: cite it in an answer, or list a gap.",
        "Thought 2 has a quote that no result holds: revise it.",
        "Branch 'a' is still open.",
        "The answer needs a quote from a tool's result, or a tested hypothesis.",
    ]
    checks = [Check("constraints", True, "Fine.", item) for item in ("Cheap", "Safe")]
    s.consolidate("Because.", discard={"a": "No."}, cites=[1], notes=checks)
    assert outstanding(s) == []
    s.propose("A claim.")
    assert outstanding(s) == ["Test hyp_001 and record a verdict on it."]
    s.add_evidence("Against.", contradicts="hyp_001")
    s.verify("hyp_001", "Holds.", verdict="supports")
    assert outstanding(s) == [
        "Thought 5 goes against the verdict on hyp_001: "
        "cite that too, and say why the verdict holds."
    ]
    s.verify("hyp_001", "Holds all the same.", verdict="supports", cites=[5])
    assert outstanding(s) == []
    assert outstanding(s, observed=True) == ["The answer needs a quote from a tool's result."]
    s.conclude("Answer.", cites=[7])
    assert audit(s).passed


def test_readers_do_not_race_with_a_writer():
    s = Session(Brief("Task", constraints=["Cheap"]), limits=Limits(thoughts=1000))

    def write():
        for index in range(100):
            s.branch(f"b{index}", "Or.", notes=[Check("constraints", False, "No.", f"{index}")])
            s.propose(f"Claim {index}.", branch=f"b{index}", cites=[s.count])
            s.revise(s.count - 1, "Or rather.")
            s.consolidate("No.", discard={f"b{index}": "No."}, final=index == 99)

    def read():
        while not s.finished:
            guidance(s), outstanding(s)
        return guidance(s)

    said = in_threads(lambda index: read() if index else write(), count=4)
    assert said[1:] == ["Finished: give your answer."] * 3


def test_a_check_of_your_own_holds_no_lock_and_sees_one_moment():
    session = Session()
    session.think("One.")

    def waits_for_a_writer(copy):
        pool.submit(session.think, "Two.").result(timeout=20)
        yield [copy.count], "Seen."

    with ThreadPoolExecutor(1) as pool:
        report = audit(session, add=[AuditCheck("slow", "info", waits_for_a_writer)])
    assert (report.findings[-1].thoughts, session.count) == ((1,), 2)
