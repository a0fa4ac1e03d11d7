import asyncio

import pytest
from helpers import in_threads, refusal, send, step

from thoughtline import Brief, Limits
from thoughtline.stores import MemoryStore
from thoughtline.testing import FixedClock, SequentialIds
from thoughtline.tools import DeepReasoning, SequentialThinking

END = {"nextThoughtNeeded": False}


def chains(*calls):
    """The calls, by position, that each session ends up with."""
    tool = SequentialThinking()
    send(tool, *({**call, "thought": str(index)} for index, call in enumerate(calls)))
    return [[int(thought.text) for thought in session.thoughts] for session in tool.sessions("c")]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([step(1), step(2), step(1)], [[0, 1], [2]]),
        (
            [step(1), step(1, revisesThought=1), step(1, branchFromThought=1, branchId="a")],
            [[0, 1, 2]],
        ),
        ([step(1), step(1, revisesThought=5)], [[0], [1]]),
        (
            [
                step(1),
                step(1, revisesThought=1, isRevision=False, branchFromThought=1, branchId=""),
            ],
            [[0], [1]],
        ),
        ([step(1, 3), step(1, 4), step(2, 3), step(2, 4)], [[0, 2], [1, 3]]),
        ([step(1, 3), step(1, 4), step(2, 5), step(2, 5)], [[0, 3], [1, 2]]),
        ([step(1), step(1, **END), step(2)], [[0, 2], [1]]),
        ([step(1, **END), step(1, **END), step(2)], [[0], [1, 2]]),
        ([step(1, 3), step(1, 4), step(2, 3), step(7)], [[0, 2, 3], [1]]),
        ([step(1), step(1), step(None)], [[0], [1, 2]]),
    ],
)
def test_routing(calls, expected):
    assert chains(*calls) == expected


@pytest.mark.parametrize(("others", "found"), [(15, True), (16, False)])
def test_routing_looks_at_the_last_sixteen(others, found):
    first = chains(step(1), step(2), *[step(1)] * others, step(3))[0]
    assert len(first) == 2 + found


def test_tools_on_one_store_keep_apart():
    store = MemoryStore()
    first, second = SequentialThinking(store=store), DeepReasoning(store=store)
    assert send(first, step(1)).session_id != send(second, step(2)).session_id
    assert [len(tool.sessions("c")) for tool in (first, second)] == [1, 1]


def test_a_prepared_session_waits_for_a_first_thought():
    tool = SequentialThinking()
    old = send(tool, step(1)).session_id
    prepared = tool.start(Brief("Task", depth="quick"), conversation="c")
    assert send(tool, step(2)).session_id == old
    assert send(tool, step(1)).session_id == prepared.id
    assert send(tool, step(1, text="Another.")).session_id not in (old, prepared.id)


def test_only_the_last_call_is_a_retry_without_an_id():
    tool = SequentialThinking()
    replies = [
        send(tool, call) for call in (step(1), step(2), step("x"), step("2"), step(3), step(2))
    ]
    assert [reply.repeated for reply in replies] == [False, False, False, True, False, False]


def test_a_new_id_is_a_new_call():
    tool = SequentialThinking()
    replies = [tool.call(step(2), conversation="c", call_id=id) for id in ("a", "b", "a", "")]
    assert [(reply.thought.number, reply.repeated) for reply in replies] == [
        (1, False),
        (2, False),
        (1, True),
        (2, True),
    ]


def test_a_retry_gets_its_first_answer_notice_and_all():
    tool = DeepReasoning()
    first = tool.call(step(1, confidence=85), conversation="c", call_id="x")
    send(tool, step(2, confidence=0.1, branchId="a", hypothesis_statement="Later."))
    assert tool.call(step(1, confidence=85), conversation="c", call_id="x").data == first.data


def test_a_listener_hears_each_new_thought_once(store):
    heard = []
    tool = SequentialThinking(store=store, on_thought=heard.append)
    first, second = send(tool, step(1), step(0), step(1)), send(tool, step(2))
    assert heard == [first.thought, second.thought]


def test_the_clock_and_ids_can_be_given():
    for tool in (
        SequentialThinking(clock=FixedClock(7), ids=SequentialIds()),
        SequentialThinking(store=MemoryStore(clock=FixedClock(7), ids=SequentialIds())),
        SequentialThinking(store=MemoryStore(), clock=FixedClock(7), ids=SequentialIds()),
    ):
        reply = send(tool, step(1))
        assert (reply.session_id, reply.thought.time, tool.sessions("c")[0].header.created) == (
            "s0000001",
            7,
            7,
        )


def test_a_programmers_mistake_raises():
    tool = SequentialThinking()
    for act, code in (
        (lambda: tool.call(step(1), conversation=None), "invalid_value"),
        (lambda: tool.call(step(1), conversation=""), "blank_text"),
        (lambda: tool.call(step(1), conversation="c" * 1001), "too_large"),
        (lambda: tool.call(step(1), conversation="c", call_id=5), "invalid_value"),
        (lambda: asyncio.run(tool.acall(step(1), conversation=None)), "invalid_value"),
        (lambda: tool.sessions(None), "invalid_value"),
        (lambda: tool.start(conversation=None), "invalid_value"),
        (lambda: SequentialThinking(store="file.db"), "invalid_value"),
        (lambda: SequentialThinking(store=MemoryStore), "invalid_value"),
        (lambda: SequentialThinking(clock=FixedClock), "invalid_value"),
        (lambda: SequentialThinking(limits=5), "invalid_value"),
    ):
        with refusal(code):
            act()


def test_eight_threads_on_one_tool_lose_nothing():
    tool = SequentialThinking()

    def write(worker):
        return {send(tool, step(n, 100 + worker)).session_id for n in range(1, 101)}

    assert [len(ids) for ids in in_threads(write)] == [1] * 8
    assert [session.count for session in tool.sessions("c")] == [100] * 8


class TestReplies:
    def test_sequential_thinking(self):
        reply = send(SequentialThinking(), step(1), step(5, 3, branchId="a", **END))
        assert reply.text == (
            '{"thoughtNumber":5,"totalThoughts":5,"nextThoughtNeeded":false,'
            '"branches":["a"],"thoughtHistoryLength":2}'
        )

    def test_deep_reasoning(self):
        reply = send(
            DeepReasoning(ids=SequentialIds()),
            step(1, confidence=0.1),
            step(2, revisesThought=1),
            step(
                4,
                confidence=0.55,
                branchId="a",
                hypothesis_statement="A.",
                reasoning_mode="creative",
            ),
            step(5, confidence=0.2, hypothesis_id="hyp_001", thought_type="evidence"),
        )
        assert reply.data == {
            "status": "success",
            "thought_id": "s0000001-4",
            "thought_number": 5,
            "total_thoughts": 9,
            "next_thought_needed": True,
            "branches": ["main", "a"],
            "hypotheses": ["hyp_001"],
            "thought_history_length": 4,
            "history_length": 4,
            "average_confidence": 0.48,
            "current_mode": "analytical",
            "guidance": "Test hyp_001 and record a verdict on it.",
            "hypothesis_id": "hyp_001",
        }

    def test_a_check_without_a_verdict_settles_and_unsettles_nothing(self):
        tool = DeepReasoning()
        check = {"hypothesis_id": "hyp_001", "thought_type": "verification", "confidence": 0.99}
        statuses = []
        for call in (
            step(1, hypothesis_statement="A."),
            step(2, hypothesis_id="hyp_001"),
            step(3, **check),
            step(4, verdict="supports", **check),
            step(5, **check),
        ):
            send(tool, call)
            statuses.append(tool.sessions("c")[0].hypotheses["hyp_001"].status)
        assert statuses == ["proposed", "proposed", "testing", "verified", "verified"]

    def test_one_call_can_refute_and_propose(self):
        tool = DeepReasoning()
        send(
            tool,
            step(1, hypothesis_statement="A."),
            step(2, hypothesis_id="hyp_001", verdict="refutes", hypothesis_statement="B."),
        )
        assert [h.status for h in tool.sessions("c")[0].hypotheses.values()] == [
            "refuted",
            "proposed",
        ]

    def test_the_thought_is_the_reason_for_a_discard(self):
        tool = DeepReasoning()
        send(
            tool,
            step(1, branchId="a"),
            step(2, branchId="b"),
            step(3, text="Too slow.", discard_branches=["a"], keep_branches=["b"]),
        )
        assert [(b.status, b.reason) for b in tool.sessions("c")[0].branches.values()] == [
            ("discarded", "Too slow."),
            ("kept", "Too slow."),
        ]

    def test_default_limits(self):
        assert (SequentialThinking().limits, DeepReasoning().limits) == (
            Limits(500, 250, 500),
            Limits(50, 10, 10),
        )

    @pytest.mark.parametrize(
        ("kind", "advice"),
        [(SequentialThinking, "Continue a branch"), (DeepReasoning, "keep_branches")],
    )
    def test_errors_name_only_what_the_tool_offers_in_its_labels(self, kind, advice):
        tool = kind(limits=Limits(thoughts=1, branches=0, revisions=0))
        assert advice in send(tool, step(4, branchId="a")).data["error"]
        assert (
            "for thought 4." in send(tool, step(4), step(5, revisesThought=4, **END)).data["error"]
        )
        assert (
            send(tool, step(5))
            .data["error"]
            .startswith(
                "Max thoughts reached (1). Only a final thought still fits. Give your answer now"
            )
        )


def test_every_session_is_listed_and_knows_where_it_came_from():
    tool = SequentialThinking()
    send(tool, *(step(1, total) for total in range(1, 61)))
    sessions = tool.sessions("c")
    assert [session.estimate for session in sessions] == list(range(1, 61))
    assert (sessions[0].header.conversation, sessions[0].header.tool) == ("c", "sequentialthinking")


def test_acall_passes_the_call_id(store):
    tool = SequentialThinking(store=store)
    first = tool.call(step(1), conversation="c", call_id="x")
    send(tool, step(2))
    assert asyncio.run(tool.acall(step(1), conversation="c", call_id="x")).thought == first.thought


def test_a_missing_number_follows_the_last_label_in_the_latest_session():
    reply = send(SequentialThinking(), step(1), step(1, 5), step(7), step(None))
    assert (reply.thought.number, reply.thought.label) == (3, 8)
