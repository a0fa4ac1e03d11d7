"""`recall`: what a model gets back once its steps have left its context."""

import pytest
from helpers import send, step

from thoughtline import Limits
from thoughtline.testing import FixedClock
from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep


def note(type, text):
    return {"type": type, "text": text}


def test_the_digest_shows_what_stands():
    tool = Reason()
    other = send(tool, {"thought": "Old.", "task": "Earlier"}).data["session"]
    handle = send(
        tool,
        {"thought": "Wrong.", "task": "Task", "constraints": ["Cheap"]},
        {"thought": "Rests.", "cites": [1], "hypothesis": "H.", "notes": [note("gap", "G?")]},
        {"thought": "Right.", "revises": 1},
        {"thought": "Or.", "branch": "b"},
    ).data["session"]
    digest = send(Recall(tool.store), {}).data
    check, revise, *_ = digest.pop("outstanding")
    assert "'Cheap'" in check
    assert "Revise thought 2" in revise
    assert digest == {
        "session": handle,
        "finished": False,
        "last_number": 4,
        "task": "Task",
        "brief": ["constraint: Cheap"],
        "hypotheses": ["hyp_001 (proposed): H."],
        "open_branches": ["b"],
        "gaps": ["G?"],
        "other_sessions": [f"{other}: Earlier"],
        "thoughts": [
            "2 (hypothesis, in doubt): Rests.",
            "3 (revises 1): Right.",
            "4 (on b): Or.",
        ],
    }


def test_thoughts_in_full_go_by_the_models_labels():
    tool = SequentialThinking()
    send(tool, step(4, text="x" * 9000), step(7, text="Better.", revisesThought=4))
    reply = send(Recall(tool.store), {"thoughts": "[4, 7, 1]"})
    assert reply.data["thoughts"] == [
        {"number": 4, "text": "x" * 9000, "kind": "regular", "revised_by": 7},
        {"number": 7, "text": "Better.", "kind": "revision", "revises": 4},
    ]
    assert reply.data["notice"] == "There are no thoughts numbered [1]."


@pytest.mark.parametrize(
    "text", ["word " * 200, '"\x00\ud800' * 200, "x"], ids=["long", "escaped", "short"]
)
@pytest.mark.parametrize("budget", [500, 777, 6000])
def test_the_digest_keeps_to_its_budget_and_counts_what_it_left_out(text, budget):
    tool = Reason(limits=Limits(thoughts=600, branches=600))
    send(tool, *({"thought": "T.", "task": f"{n}{text}"} for n in range(5)))
    send(tool, {"thought": text, "task": text, "constraints": [text] * 40})
    for n in range(500):
        send(
            tool,
            {
                "thought": text,
                "hypothesis": text,
                "branch": f"{n}{text[:50]}",
                "notes": [note("gap", f"{n}{text}")],
            },
        )
    reply = send(Recall(tool.store, budget=budget), {text: 1})
    assert budget / 2 < len(reply.text) <= budget
    assert reply.data["thoughts"][-1].startswith("501")
    assert len(reply.data["thoughts"]) + reply.data["left_out"]["thoughts"] == 501


def test_another_conversation_sees_nothing():
    tool = Reason()
    send(tool, {"thought": "Private."})
    reply = send(Recall(tool.store), {}, conversation="other")
    assert (reply.is_error, reply.data["thoughts"], reply.session_id) == (False, [], None)


def filler(count, **more):
    return [{"thought": f"Filler {n}. {'Words. ' * 60}", **more} for n in range(count)]


@pytest.mark.parametrize("kind", [Reason, DeepReasoning])
@pytest.mark.parametrize("preamble", [0, 100])
def test_a_premise_that_48_thoughts_cite_outlasts_them(kind, preamble):
    tool, premise = kind(), f"{'So. ' * preamble}The limit is 10 MB."
    send(tool, {"thought": premise}, *filler(48, cites=[1]))
    digest = send(Recall(tool.store), {}).data
    assert digest["thoughts"][0] == f"1: {premise}"
    assert digest["left_out"]["thoughts"] > 0


def test_so_does_its_revision():
    tool = Reason()
    send(
        tool, {"thought": "10 MB."}, {"thought": "No, 20 MB.", "revises": 1}, *filler(47, cites=[1])
    )
    assert send(Recall(tool.store), {}).data["thoughts"][0] == "2 (revises 1): No, 20 MB."


def a_long_plan():
    tool = Reason()
    failed = {"aspect": "constraints", "passed": False, "reason": "FAILED"}
    notes = [note("risk", "RISK"), note("gap", "GAP"), note("next_action", "NEXT")]
    send(
        tool,
        {"thought": "PREMISE", "task": "TASK", "constraints": ["Cheap"], "hypothesis": "Wrong"},
        {"thought": "REFUTED", "hypothesis_id": "hyp_001", "verdict": "refutes"},
        {"thought": "Or.", "branch": "b", "notes": [note("risk", "WITHDRAWN")]},
        {"thought": "DISCARDED", "discard_branches": ["b"]},
        {"thought": "Plan.", "checks": [failed], "notes": notes, "hypothesis": "ANSWER"},
        {"thought": "Yes.", "hypothesis_id": "hyp_002", "verdict": "supports"},
        {"thought": "Work.", "tasks": [{"id": "t", "text": "WORK"}], "cites": [1]},
        *filler(40),
    )
    return tool


def test_a_smaller_budget_gives_up_the_least_important_first():
    tool = a_long_plan()
    order = ["TASK", "ANSWER", "FAILED", '"outstanding":[', "DISCARDED", "NEXT", "WORK", "RISK"]
    order += ["GAP", "PREMISE", "Filler 38", "Filler 30"]
    last_missing_at = dict.fromkeys(order, 0)
    for budget in (*range(500, 1500, 5), *range(1500, 6001, 500)):
        text = send(Recall(tool.store, budget=budget), {}).text
        last_missing_at |= {word: budget for word in order if word not in text}
        assert len(text) <= budget
        assert "WITHDRAWN" not in text
    budgets = [*last_missing_at.values()]
    assert budgets == sorted(budgets)
    assert budgets[1] == 0 < budgets[-4] < budgets[-1] < 6000


def test_dead_ends_come_with_their_reasons():
    assert send(Recall(a_long_plan().store), {}).data["dead_ends"] == [
        "hyp_001 refuted: Wrong Why: REFUTED",
        "branch b discarded: DISCARDED",
    ]


def test_an_answer_comes_with_its_support():
    tool = Reason()
    send(tool, {"thought": "No idea.", "unresolved": True})
    digest = send(Recall(tool.store), {}).data
    assert (digest["answer"], digest["support"]) == ("No idea.", "unresolved")


def test_what_is_outstanding_is_what_the_gate_will_ask_for():
    tool = Reason(require_gates=True)
    guidance = send(tool, {"thought": "Guess.", "constraints": ["Cheap"]}).data["guidance"]
    assert " ".join(send(Recall(tool.store), {}).data["outstanding"]) == guidance


def test_an_investigations_findings_come_back():
    tool = ThinkDeep()
    send(tool, {"step": "Read the log.", "findings": "The pool holds 5.", "step_number": 1})
    assert "The pool holds 5." in send(Recall(tool.store), {}).text


@pytest.mark.parametrize(
    ("seconds", "age"),
    [(119, None), (120, "2 minutes ago"), (7_200, "2 hours ago"), (9 * 86_400, "9 days ago")],
)
@pytest.mark.parametrize("call", [{}, {"thoughts": [1]}])
def test_it_says_how_old_a_session_is(seconds, age, call):
    clock = FixedClock()
    tool = Reason(clock=clock)
    send(tool, {"thought": "From another chat."})
    clock.advance(seconds)
    assert send(Recall(tool.store), call).data.get("last_written") == age


def test_whole_thoughts_are_bounded_too():
    tool = SequentialThinking()
    send(tool, *(step(n, text='"' * 9_000) for n in range(1, 23)))
    reply = send(Recall(tool.store), {"thoughts": [*range(1, 23)]})
    assert (len(reply.text) <= 60_000, len(reply.data["thoughts"])) == (True, 20)
    assert "cut to fit" in reply.data["notice"]
