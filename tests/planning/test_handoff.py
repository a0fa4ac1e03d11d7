from helpers import send, step

from thoughtline import Brief, Session
from thoughtline.notes import Assumption, Check, Gap, NextAction, Risk, Task
from thoughtline.planning import guidance, handoff
from thoughtline.tools import SequentialThinking

EXPECTED = """\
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
- Three. (the conclusion; no hypothesis was verified)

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
