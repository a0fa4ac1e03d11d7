from helpers import send, step

from thoughtline import Brief, Session
from thoughtline.notes import Assumption, Check, Gap, NextAction, Quote, Risk, Task
from thoughtline.planning import guidance, handoff
from thoughtline.tools import SequentialThinking

EXPECTED = """\
## Answer
- Three.
- The audit passed. Support: none (nothing on the record backs it).

## Thought Chain

### Thought 3/4
- thought: One.
- thoughtNumber: 3
- totalThoughts: 4
- nextThoughtNeeded: true

### Thought 4/5
- thought: Two.
- thoughtNumber: 4
- totalThoughts: 5
- nextThoughtNeeded: true
- branchFromThought: 3
- branchId: a
- needsMoreThoughts: true

### Thought 5/5
- thought: Three.
- thoughtNumber: 5
- totalThoughts: 5
- nextThoughtNeeded: false
- isRevision: true
- revisesThought: 3

## Solution Hypothesis
- none apart from the answer

## Verification
- Constraints: not checked
- Dependencies: not checked
- Risks: not checked
- Success Criteria: not checked

## Recommended Next Action
- none recorded

## Tasks
- none recorded

## Parallel Groups
- none recorded

## Information Gaps
- none recorded
"""


def test_the_contract_in_the_models_labels_with_nothing_checked():
    tool = SequentialThinking()
    send(
        tool,
        step(3, 4, "One."),
        step(4, 4, "Two.", branchFromThought=3, branchId="a", needsMoreThoughts=True),
        step(5, 5, "Three.", revisesThought=3, nextThoughtNeeded=False),
    )
    (session,) = tool.sessions("c")
    session.add_review(3, "Not part of the chain.")
    assert handoff(session).markdown() == EXPECTED


def test_only_what_stands_is_handed_off():
    s = Session(Brief("Task", constraints=["Cheap", "Safe"], success_criteria=["Fast"]))
    s.think(
        "Draft.", notes=[Task("old", "Dropped."), Check("constraints", True, "Fine."), Gap("Gone")]
    )
    s.revise(
        1,
        "Plan.",
        notes=[
            Task("c", "C.", ["a", "b"]),
            Task("b", "B."),
            Task("a", "A."),
            Task("d", "D.", ["old"]),
        ],
    )
    s.propose(
        "Untested.", notes=[NextAction("Earlier."), Assumption("One region"), Gap("Peak load")]
    )
    s.propose("Verified.", notes=[Risk("Lag", "Watch it."), NextAction("Start on a.")])
    s.add_evidence("A doubt.", contradicts="hyp_002")
    checks = [
        Check("constraints", True, "Free.", "Cheap"),
        Check("success_criteria", False, "Slow.", "Fast"),
        Check("dependencies", True, "In order."),
    ]
    s.verify("hyp_002", "Holds.", verdict="supports", notes=checks)
    plan = handoff(s)
    assert plan.parallel_groups == (("b", "a"), ("c",))
    assert [line for line in plan.markdown(chain=False).splitlines() if line.startswith("-")] == [
        "- None yet: the session is unfinished.",
        "- The audit failed. Support: none (nothing on the record backs it).",
        "- Verified.",
        "- Constraints: not checked: Safe",
        "- Dependencies: pass: In order.",
        "- Risks: Lag (mitigation: Watch it.); failure modes not checked",
        "- Success Criteria: fail: Fast (Slow.)",
        "- Start on a.",
        "- c: C. (after a, b)",
        "- b: B.",
        "- a: A.",
        "- d: D. (after old)",
        "- Group 1: b, a",
        "- Group 2: c",
        "- Peak load",
        "- Assumed: One region",
    ]


def test_a_refuted_or_discarded_hypothesis_is_never_the_solution():
    s = Session()
    s.verify(s.propose("Refuted.").hypothesis, "No.", verdict="refutes")
    s.branch("a", "Try.")
    s.verify(s.propose("Works, but dropped.", branch="a").hypothesis, "Yes.", verdict="supports")
    s.consolidate("Drop it.", discard={"a": "Too costly."})
    assert handoff(s).hypothesis is None
    s.propose("Still open.")
    assert "- Still open. (not verified)" in handoff(s).markdown()


def test_a_discarded_branch_leaves_nothing_in_the_plan():
    s = Session("Task")
    s.think("Start.")
    s.think("Plan.", notes=[Task("a", "Migrate."), Check("constraints", False, "Needs a restart.")])
    s.branch("other", "Another way.", notes=[Task("a", "Rewrite.")])
    s.propose("A rewrite is better.", branch="other")
    s.revise(1, "Restart.", branch="other", notes=[Check("constraints", True, "Needs none.")])
    s.consolidate("Drop it.", discard={"other": "Too costly."})
    plan = handoff(s)
    assert (plan.tasks, plan.constraints.result) == ((Task("a", "Migrate."),), "fail")
    assert (guidance(s), s.carry_on().hypotheses) == ("Continue with the next step.", {})


def two_options(second_verdict="supports"):
    s = Session("Task")
    s.think("Two ways.")
    for name, verdict in (("a", "supports"), ("b", second_verdict)):
        s.branch(name, "Try it.", origin=1)
        id = s.propose(f"Way {name} works.", branch=name).hypothesis
        s.verify(id, "Measured.", verdict=verdict, branch=name)
    return s


def test_it_names_the_branch_that_won_and_not_the_one_that_lost():
    s = two_options()
    s.consolidate("It is cheaper.", keep=["b"], discard={"a": "Costly."}, cites=[4, 7])
    s.conclude("Take b.", cites=[4, 8], notes=[Quote("2 s", "found", "time", context="took 2 s")])
    assert handoff(s).markdown(chain=False, short=True).split("\n\n")[:2] == [
        "## Answer\n- Take b.\n"
        "- The audit passed. Support: observed (it rests on a quote found in a tool's result).\n"
        "- Chose b: It is cheaper.\n"
        '- Quote: time() gave "took 2 s"',
        "## Solution Hypothesis\n- Way b works.",
    ]


def test_its_hypothesis_is_the_nearest_one_that_the_answer_rests_on():
    for cited, solution in ((2, "A"), (4, "B"), (6, "C")):
        s = Session("Task")
        for claim in "ABC":
            id = s.propose(claim).hypothesis
            s.verify(id, "Holds.", verdict="supports", cites=[2] if claim == "B" else [])
        s.conclude("Answer.", cites=[cited])
        assert handoff(s).hypothesis.statement == solution


def test_the_nearest_hypothesis_beats_a_more_confident_one():
    s = Session("Task")
    s.verify(s.propose("Far.").hypothesis, "Holds.", verdict="supports", confidence=1)
    s.propose("Near.")
    s.verify("hyp_002", "Holds.", verdict="supports", confidence=0.5, cites=[2])
    for cites in ([3], [4]):
        s.conclude("Answer.", cites=cites)
        assert handoff(s).hypothesis.statement == "Near."


def test_a_discarded_option_that_is_tested_again_can_be_the_solution():
    s = two_options("refutes")
    s.consolidate("Neither.", discard={"a": "Costly.", "b": "Slow."})
    s.verify("hyp_001", "The price fell.", verdict="supports")
    s.conclude("Take a after all.", cites=[9])
    assert (handoff(s).hypothesis.statement, handoff(s).ruled_out) == ("Way a works.", ())


def test_an_unresolved_ending_gives_what_was_ruled_out_and_no_solution():
    s = two_options("refutes")
    s.consolidate("Not b.", keep=["a"], discard={"b": "Slow."})
    s.conclude("I can't tell.", unresolved=True, notes=[Gap("The price")])
    plan = handoff(s)
    assert (plan.hypothesis, plan.support, plan.audit.passed) == (None, "unresolved", False)
    lines = plan.markdown(short=True).splitlines()
    assert lines[1] == "- Unresolved: I can't tell."
    assert {"- Ruled out: Way b works.", "- none: the task is unresolved", "- The price"} < {*lines}
    assert "## Tasks" not in lines


def test_the_short_copy_is_bounded():
    s = Session("Task")
    s.conclude("x" * 100_000, notes=[Task(f"t{n}", "y" * 500) for n in range(2000)])
    assert len(handoff(s).markdown(chain=False, short=True)) < 10_000
