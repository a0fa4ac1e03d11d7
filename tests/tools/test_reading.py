"""Each kind of slip: read without comment, repaired with a notice, or refused."""

import json
from types import MappingProxyType

import pytest
from helpers import send, step
from hypothesis import given
from hypothesis import strategies as st

from thoughtline.notes import NeedsMore, Repair
from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking


def after_two(call, **options):
    tool = DeepReasoning(**options)
    send(tool, step(1, hypothesis_statement="A claim."), step(2, branchId="a"))
    return tool, send(tool, call)


QUIET = {
    "json text": (json.dumps(step(3)), {"label": 3}),
    "json bytes": (json.dumps(step(3)).encode(), {"label": 3}),
    "any mapping": (MappingProxyType(step(3)), {"label": 3}),
    "key case": (
        {"THOUGHT": "T.", "Thought-Number": 3, "total thoughts": 4, "NEXT_THOUGHT_NEEDED": False},
        {"total": 4, "final": True},
    ),
    "spellings that agree": (step(3, thought_number="3", total_thoughts=None), {"label": 3}),
    "number as text": (step(" 3 ", "4.0"), {"label": 3, "total": 4}),
    "large float": (step(3, 1e9), {"total": 10**9}),
    "number as float": (step(3.0), {"label": 3}),
    "flag as text": (step(3, nextThoughtNeeded=" False"), {"final": True, "kind": "conclusion"}),
    "true as text": (step(3, nextThoughtNeeded="TRUE"), {"final": False, "kind": "regular"}),
    "enum case": (
        step(3, reasoning_mode=" Abductive", thought_type="QUESTION"),
        {"mode": "abductive", "kind": "question"},
    ),
    "list as json": (step(3, keep_branches=' ["a", "", null]'), {"kind": "consolidation"}),
    "one for a list": (step(3, discard_branches="a"), {"kind": "consolidation"}),
    "main kept": (step(3, keep_branches=["main"]), {"kind": "regular"}),
    "nulls": (
        step(3, confidence=None, branchId=None, verdict=None, other=None),
        {"confidence": None},
    ),
    "blanks": (
        step(3, confidence="", isRevision="", hypothesis_statement=" "),
        {"hypothesis": None},
    ),
    "zero references": (
        step(3, revisesThought=0, branchFromThought="0"),
        {"revises": None, "branch": "main"},
    ),
    "zero confidence": (step(3, confidence=0), {"confidence": 0}),
    "full confidence": (step(3, confidence="1"), {"confidence": 1}),
    "target without flag": (
        step(3, revisesThought=2),
        {"revises": 2, "branch": "a", "kind": "revision"},
    ),
    "target with false flag": (step(3, revisesThought=2, isRevision=False), {"revises": None}),
    "revision moved to main": (
        step(3, revisesThought=2, branchId="main"),
        {"revises": 2, "branch": "main"},
    ),
    "revision with placeholders": (
        step(3, revisesThought=2, branchFromThought=1, branchId=""),
        {"branch": "a"},
    ),
    "blank branch": (step(3, branchFromThought=1, branchId=""), {"branch": "main", "origin": None}),
    "main branch": (
        step(3, branchFromThought=1, branchId="Main"),
        {"branch": "main", "origin": None},
    ),
    "nameless branch": (
        step(3, branchFromThought=1),
        {"branch": "branch_1", "origin": 1, "kind": "branch"},
    ),
    "pointless branch": (step(3, branchId=7), {"branch": "7", "origin": 2}),
    "known branch": (
        step(3, branchFromThought=99, branchId=" a "),
        {"branch": "a", "origin": None, "kind": "regular"},
    ),
    "closing its own branch": (step(3, branchId="a", keep_branches=["a"]), {"branch": "main"}),
    "closing its target's branch": (
        step(3, revisesThought=2, keep_branches=["a"]),
        {"branch": "main", "revises": 2},
    ),
    "loose hypothesis id": (
        step(3, hypothesis_id="HYP-1", verdict="supports"),
        {"hypothesis": "hyp_001", "kind": "verification"},
    ),
    "restated hypothesis": (
        step(3, hypothesis_id="hyp_001", hypothesis_statement="a claim"),
        {"hypothesis": "hyp_001"},
    ),
    "foreseen id": (
        step(3, hypothesis_id="hyp_002", hypothesis_statement="B."),
        {"hypothesis": "hyp_002", "kind": "hypothesis"},
    ),
    "type alone proposes": (step(3, thought_type="hypothesis"), {"hypothesis": "hyp_002"}),
}

REPAIRED = {
    "no number": (
        {"thought": "T.", "total_thoughts": 9, "next_thought_needed": True},
        "thought_number was missing",
        {"label": 3},
    ),
    "no total": (step(3, None), "total_thoughts was missing", {"total": 9}),
    "no flag": (
        step(3, nextThoughtNeeded=None),
        "next_thought_needed was missing",
        {"final": False},
    ),
    "unknown target": (step(3, revisesThought=8), "no thought 8 to revise", {"revises": None}),
    "unreadable target": (step(3, revisesThought="last"), "got 'last'", {"revises": None}),
    "negative target": (step(3, revisesThought=-1), "got -1", {"revises": None}),
    "flag without target": (step(3, isRevision=True), "names no thought", {"revises": None}),
    "type without target": (
        step(3, thought_type="revision"),
        "names no thought",
        {"kind": "regular"},
    ),
    "unknown origin": (
        step(3, branchFromThought=8, branchId="b"),
        "starts from thought 2",
        {"origin": 2},
    ),
    "unknown hypothesis": (
        step(3, hypothesis_id="hyp_009"),
        "Use one of hyp_001.",
        {"hypothesis": None},
    ),
    "own hypothesis id": (
        step(3, hypothesis_id="dns", hypothesis_statement="B."),
        "is hyp_002",
        {"hypothesis": "hyp_002"},
    ),
    "reworded in a test": (
        step(3, hypothesis_id="hyp_001", hypothesis_statement="B.", thought_type="verification"),
        "tests hyp_001",
        {"hypothesis": "hyp_001"},
    ),
    "verdict on nothing": (step(3, verdict="refutes"), "needs a hypothesis", {"kind": "regular"}),
    "unknown key": (step(3, mood="calm"), "'mood' was left out. The keys are thought,", {}),
    "percent": (step(3, confidence=85), "from 0 to 1", {"confidence": None}),
    "just over": (step(3, confidence=1.5), "from 0 to 1", {"confidence": None}),
    "nan": (step(3, confidence=float("nan")), "from 0 to 1", {"confidence": None}),
    "word": (step(3, confidence="confident"), "from 0 to 1", {"confidence": None}),
    "flag as confidence": (step(3, confidence=True), "from 0 to 1", {"confidence": None}),
    "secret": (step(3, confidence="f" * 32), "got a long text", {"confidence": None}),
    "mode": (step(3, reasoning_mode="lateral"), "analytical, creative", {"mode": None}),
    "review": (step(3, thought_type="review"), "question, evidence.", {"kind": "regular"}),
    "list item": (
        step(3, keep_branches=["a", {}]),
        "left out of keep_branches: got dict",
        {"kind": "consolidation"},
    ),
    "unknown branch to close": (
        step(3, keep_branches=["z"]),
        "'z' is not a branch",
        {"kind": "regular"},
    ),
    "kept and discarded": (
        step(3, keep_branches="a", discard_branches="a"),
        "both kept and discarded",
        {"kind": "regular"},
    ),
}

REFUSED = {
    "no text": ({"thoughtNumber": 3}, "missing_value", "Send thought as text"),
    "nothing": (None, "missing_value", "thought is missing"),
    "empty json": (" ", "missing_value", "thought is missing"),
    "blank text": (step(3, text=" "), "missing_value", "thought is missing or blank"),
    "number as text": (step(3, text=42), "invalid_value", "got 42. Send text"),
    "long text": (step(3, text="x" * 100_001), "too_large", "100,000"),
    "long name": (step(3, branchId="x" * 1001), "too_large", "1,000"),
    "long list": (step(3, keep_branches=["a"] * 10_001), "too_large", "10,000 items"),
    "long inner lists": (step(3, keep_branches=[{"a": [1] * 10_001}]), "too_large", "items"),
    "many keys": (dict.fromkeys(map(str, range(10_001))), "too_large", "10,000 keys"),
    "word counter": (step("three"), "invalid_value", "got 'three'. Send a whole number from 1"),
    "fraction counter": (step(2.9), "invalid_value", "thought_number"),
    "flag counter": (step(True), "invalid_value", "thought_number"),
    "zero counter": (step(0), "invalid_value", "thought_number"),
    "negative total": (step(3, -1), "invalid_value", "total_thoughts"),
    "huge total": (step(3, 10**5000, "T."), "invalid_value", "total_thoughts"),
    "word flag": (step(3, nextThoughtNeeded="maybe"), "invalid_value", "Send true or false"),
    "optional flag": (step(3, isRevision=[]), "invalid_value", "is_revision"),
    "spellings that disagree": (step(3, thought_number=4), "conflicting_keys", "Send it once"),
    "bad json": ('{"thought": ', "invalid_value", "not valid JSON"),
    "deep json": ("[" * 100_000, "invalid_value", "not valid JSON"),
    "not an object": ([1], "invalid_value", "not an object"),
}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("call", "expected"), QUIET.values(), ids=QUIET)
def test_read_without_comment(call, expected, strict):
    _, reply = after_two(call, strict=strict)
    assert (reply.data["status"], reply.data.get("notice")) == ("success", None)
    assert {name: getattr(reply.thought, name) for name in expected} == expected


@pytest.mark.parametrize(("call", "notice", "expected"), REPAIRED.values(), ids=REPAIRED)
def test_repaired_told_and_kept_on_the_record(call, notice, expected):
    _, reply = after_two(call)
    assert notice in reply.data["notice"]
    assert reply.thought.notes_of(Repair) == [Repair(reply.data["notice"])]
    assert {name: getattr(reply.thought, name) for name in expected} == expected
    tool, refused = after_two(call, strict=True)
    assert (refused.code, tool.sessions("c")[0].count) == ("needs_repair", 2)
    assert notice in refused.data["error"]


@pytest.mark.parametrize(("call", "code", "says"), REFUSED.values(), ids=REFUSED)
def test_refused_with_what_to_send(call, code, says):
    tool, reply = after_two(call)
    assert (reply.is_error, reply.code, reply.data["status"], reply.thought) == (
        True,
        code,
        "failed",
        None,
    )
    assert says in reply.data["error"]
    assert [session.count for session in tool.sessions("c")] == [2]


def test_a_thought_for_a_closed_branch_goes_on_main():
    tool, _ = after_two(step(3, keep_branches=["a"]))
    reply = send(tool, step(4, branchId="a", branchFromThought=1))
    assert (reply.thought.branch, reply.data["notice"]) == (
        "main",
        "Branch 'a' is closed, so this thought is on main.",
    )


def test_nameless_branches_take_unused_names():
    calls = [
        step(1),
        step(2, branchId="branch_2"),
        *(step(n, branchFromThought=1) for n in (3, 4, 5)),
    ]
    assert send(SequentialThinking(), *calls).data["branches"] == [
        "branch_2",
        "branch_1",
        "branch_3",
        "branch_4",
    ]


def test_a_reference_prefers_the_callers_branch_then_main_then_any():
    def target(label, **place):
        calls = [
            step(1),
            step(2),
            step(2, text="A.", branchId="a"),
            step(2, text="B.", branchId="b"),
            step(7, branchId="b"),
            step(8, branchId="c"),
        ]
        return send(
            SequentialThinking(), *calls, step(9, revisesThought=label, **place)
        ).thought.revises

    assert [
        target(2, branchId="a"),
        target(2, branchId="b"),
        target(2, branchId="c"),
        target(2),
    ] == [3, 4, 2, 2]
    assert [target(7), target(5)] == [5, None]


def test_a_repeated_label_means_its_latest_thought():
    calls = [step(2, text="A."), step(2, text="B."), step(2, text="C."), step(3, revisesThought=2)]
    assert send(SequentialThinking(), *calls).thought.revises == 3


@pytest.mark.parametrize("number", [2, 4])
def test_strict_refuses_a_repeat_or_a_skip(number):
    _, reply = after_two(step(number, text="Other."), strict=True)
    assert (reply.code, reply.data["error"]) == (
        "wrong_number",
        f"The next number is 3, not {number}. Send it again with that number.",
    )


@pytest.mark.parametrize(("number", "total"), [(2, 3), (3, 4)])
def test_needing_more_raises_the_estimate_only_once_it_is_reached(number, total):
    reply = send(SequentialThinking(), step(number, 3, needsMoreThoughts=True))
    assert (reply.data["totalThoughts"], reply.thought.notes) == (total, (NeedsMore(),))


def test_a_flood_of_slips_gets_a_short_notice():
    notice = send(SequentialThinking(), step(1, **{f"key{n}": n for n in range(5000)})).data[
        "notice"
    ]
    assert len(notice) < 1500
    assert notice.endswith("There were 4980 more mistakes.")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 4)
    | st.floats()
    | st.text(max_size=3)
    | st.sampled_from(["a", "main", "hyp_001", "supports", "revision", "\ud800", "[1]"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "text", "type"]), inner)
    ),
    max_leaves=3,
)


@pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning, Reason])
@given(data=st.data())
def test_any_call_gets_a_reply_that_is_json(kind, data):
    tool = kind()
    keys = st.sampled_from(list(tool.definition("mcp")["inputSchema"]["properties"]))
    recorded = 0
    for call in data.draw(st.lists(st.dictionaries(keys, JSON, max_size=4), max_size=6)):
        for reply in (send(Recall(tool.store), call), send(tool, {"thought": "Text.", **call})):
            assert json.loads(reply.text.encode()) == reply.data
        recorded += not (reply.is_error or reply.repeated)
    assert sum(session.count for session in tool.sessions("c")) == recorded


def test_a_verdict_never_goes_to_a_hypothesis_that_was_not_named():
    tool, reply = after_two(
        step(3, hypothesis_id="dns", hypothesis_statement="B.", verdict="refutes")
    )
    assert "'refutes' was left out" in reply.data["notice"]
    assert [h.status for h in tool.sessions("c")[0].hypotheses.values()] == ["proposed"] * 2


def test_revising_another_thought_does_not_withdraw_a_restated_hypothesis():
    _, reply = after_two(
        step(3, revisesThought=2, hypothesis_id="hyp_001", hypothesis_statement="A claim.")
    )
    assert (reply.thought.hypothesis, reply.data["hypotheses"]) == ("hyp_001", ["hyp_001"])
