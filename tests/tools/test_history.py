"""`history=`: a call goes to the session as the model's messages have it."""

import random
from itertools import count

import pytest
from helpers import refusal, step

from thoughtline import Brief
from thoughtline.testing import ScriptedExpert
from thoughtline.tools import DeepReasoning, Reason, SequentialThinking, ThinkDeep

IDS = count()
HYPOTHESIS = {"thought": "The pool?", "hypothesis": "The pool is exhausted"}
VERDICT = {"thought": "It is full.", "hypothesis_id": "hyp_001", "verdict": "supports"}
DONE = {"thought": "It is the pool.", "done": True}


def send(tool, messages, *calls, id=None, agent=None):
    """The messages with these calls added, and the last reply."""
    for arguments in calls:
        call_id = id or f"call_{next(IDS)}"
        reply = tool.call(
            arguments, conversation="c", call_id=call_id, agent=agent, history=messages[::-1]
        )
        messages = [*messages, (call_id, arguments)]
    return messages, reply


def texts(tool, reply):
    return [thought.text for thought in tool.store.open(reply.session_id).thoughts]


def arguments_for(tool, number, text, last, final, named):
    if isinstance(tool, Reason):
        handle = {"session": last["session"]} if number > 1 and named else {}
        return {"thought": text, "done": final, **handle}
    if isinstance(tool, ThinkDeep):
        token = {"continuation_id": last["continuation_id"]} if number > 1 and named else {}
        counters = {"step_number": number, "total_steps": 9, "next_step_required": not final}
        return {"step": text, "findings": "Some.", **counters, **token}
    return step(number, 9, text, nextThoughtNeeded=not final)


@pytest.mark.parametrize("ids", ["new", "by position", "always the same"])
@pytest.mark.parametrize("kind", [Reason, SequentialThinking, DeepReasoning, ThinkDeep])
def test_a_session_holds_its_own_timelines_calls_however_one_jumps_about(kind, ids, store):
    for seed in range(6):
        draw, tool = random.Random(seed), kind(store=store)
        store.delete_conversation("c")
        points = [([], [], None)]  # The messages, the open chain's texts, and the last reply.
        for turn in range(25):
            messages, chain, last = points[-1] if draw.random() < 0.6 else draw.choice(points)
            id = {"by position": f"call_{len(messages)}", "always the same": "call_0"}.get(ids)
            final, chain = draw.random() < 0.2, [*chain, f"Text {turn}."]
            arguments = arguments_for(tool, len(chain), chain[-1], last, final, seed % 2)
            messages, reply = send(tool, messages, arguments, id=id)
            assert texts(tool, reply) == chain, (seed, turn)
            assert "notice" not in reply.data
            points.append((messages, [] if final else chain, reply.data))


def test_a_fork_links_to_its_source_and_leaves_it_whole(store):
    tool = Reason(store=store)
    early, _ = send(tool, [], {"thought": "500s.", "task": "Why?"})
    _, first = send(tool, early, HYPOTHESIS, VERDICT)
    _, second = send(tool, early, {"thought": "DNS?"})
    parent = store.open(second.session_id).header.parent
    assert (parent.id, parent.forked_at) == (first.session_id, 1)
    assert len(texts(tool, first)) == 3


def test_a_refused_call_stores_no_fork_and_the_next_is_still_rewound(store):
    tool = Reason(store=store, require_gates=True)
    early, first = send(tool, [], {"thought": "500s.", "task": "Why?"})
    late, _ = send(tool, early, HYPOTHESIS, VERDICT)
    for _ in range(30):
        early, reply = send(tool, early, {**DONE, "session": first.data["session"]})
        assert reply.code == "gates_failed"
    assert len(store.list()) == 1
    assert send(tool, late, DONE)[1].data["audit"]["passed"]


def test_the_same_call_at_another_point_is_no_retry():
    tool = Reason(require_gates=True)
    early, _ = send(tool, [], {"thought": "500s.", "task": "Why?"})
    late, _ = send(tool, early, HYPOTHESIS, VERDICT)
    assert send(tool, late, DONE, id="last")[1].data["audit"]["passed"]
    assert send(tool, early, DONE, id="last")[1].code == "gates_failed"
    assert send(tool, late, DONE, id="last")[1].repeated


def test_a_replayed_step_with_a_token_asks_for_no_second_review(store):
    expert = ScriptedExpert("Sound.")
    tool = ThinkDeep(store=store, expert=expert)
    early, first = send(tool, [], arguments_for(tool, 1, "One.", None, False, True))
    last = arguments_for(tool, 2, "Two.", first.data, True, True)
    replies = [send(tool, early, last, id="last")[1] for _ in range(2)]
    assert replies[1].repeated
    assert replies[0].data["expert_analysis"] == replies[1].data["expert_analysis"]
    assert len(store.list()) == 1


def test_a_session_named_by_its_handle_is_rewound_too():
    tool = Reason(require_gates=True)
    early, first = send(tool, [], {"thought": "500s.", "task": "Why?"})
    early, _ = send(tool, early, {"thought": "An aside.", "task": "Something else"})
    named = {"session": first.data["session"]}
    send(tool, early, HYPOTHESIS | named, VERDICT | named)
    assert send(tool, early, DONE | named)[1].code == "gates_failed"


def test_two_chains_in_one_timeline_both_stay_open():
    tool = SequentialThinking()
    calls = step(1, 3, "A1"), step(1, 5, "B1"), step(2, 3, "A2"), step(2, 5, "B2"), step(3, 3, "A3")
    assert texts(tool, send(tool, [], *calls)[1]) == ["A1", "A2", "A3"]


def test_the_brief_of_a_refused_first_call_is_kept():
    tool = Reason(require_gates=True)
    messages, _ = send(tool, [], {"thought": "No idea.", "task": "One", "unresolved": True})
    second = {"thought": "Do it.", "task": "Two", "constraints": ["No downtime"], "done": True}
    _, reply = send(tool, messages, second, {"thought": "A closer look."})
    assert tool.store.open(reply.session_id).brief.constraints == ("No downtime",)


class TestTheProgramsBrief:
    BRIEF = Brief("Why 500s?", context="Since 02:00")

    def test_it_binds_a_fork_from_the_start(self, store):
        tool = Reason(store=store, require_gates=True)
        tool.start(self.BRIEF, conversation="c")
        send(tool, [], HYPOTHESIS, VERDICT, DONE)
        _, reply = send(tool, [], {"thought": "DNS?", "task": "An easier one"})
        assert (store.open(reply.session_id).brief, texts(tool, reply)) == (self.BRIEF, ["DNS?"])

    def test_it_binds_a_turn_that_is_made_again(self, store):
        tool = Reason(store=store)
        earlier, _ = send(tool, [], {"thought": "Hello.", "done": True})
        tool.start(self.BRIEF, conversation="c")
        send(tool, earlier, HYPOTHESIS, VERDICT, DONE)
        _, reply = send(tool, earlier, {"thought": "DNS?"}, {"thought": "Yes."})
        assert store.open(reply.session_id).brief == self.BRIEF
        assert texts(tool, reply) == ["DNS?", "Yes."]

    @pytest.mark.parametrize("has_history", [True, False])
    def test_it_is_over_once_its_fork_is(self, has_history):
        tool = Reason()
        tool.start(self.BRIEF, conversation="c")
        early, _ = send(tool, [], {"thought": "500s."})
        send(tool, early, HYPOTHESIS)
        messages, _ = send(tool, early, DONE, {"thought": "Next.", "task": "Another"})
        history = messages[::-1] if has_history else None
        reply = tool.call({"thought": "More."}, conversation="c", history=history)
        assert texts(tool, reply) == ["Next.", "More."]

    def test_a_new_chain_does_not_join_a_fork_of_it(self):
        tool = SequentialThinking()
        tool.start("Plan", conversation="c")
        early, _ = send(tool, [], step(1))
        send(tool, early, step(2))
        assert texts(tool, send(tool, early, step(1, text="Afresh."))[1]) == ["Afresh."]


def test_another_agents_thoughts_are_no_reason_to_fork():
    tool = Reason()
    mine, first = send(tool, [], {"thought": "Mine.", "task": "Why?"}, agent="a")
    send(tool, [], {"thought": "Theirs.", "session": first.data["session"]}, agent="b")
    _, reply = send(tool, mine, {"thought": "Mine again."}, agent="a")
    assert reply.session_id == first.session_id


def test_a_call_whose_arguments_were_edited_is_known_by_a_random_id():
    tool = Reason()
    messages, first = send(tool, [], {"thought": "One."})
    send(tool, messages, {"thought": "Two, edited."}, id="call_Zx81kQp0Lm3")
    _, reply = send(tool, [*messages, ("call_Zx81kQp0Lm3", {"thought": "Two."})], DONE)
    assert reply.session_id == first.session_id


def test_calls_that_recorded_nothing_say_nothing_about_a_rewind():
    tool = Reason()
    _, first = send(tool, [], {"thought": "One."})
    _, reply = send(tool, [("other", "{broken")], {"thought": "Two."})
    assert reply.session_id == first.session_id


def test_only_the_newest_call_is_read_while_nothing_is_rewound(store):
    tool = Reason(store=store)
    messages, _ = send(tool, [], *({"thought": f"Step {n}."} for n in range(10)))
    history = iter(messages[::-1])
    tool.call({"thought": "Next."}, conversation="c", call_id="next", history=history)
    assert len([*history]) == 9


@pytest.mark.parametrize("history", ["calls", [["id", {}]], [("id",)], [(7, {})]])
def test_a_malformed_history_is_the_programs_error(history):
    tool = Reason()
    with refusal("invalid_value", "history"):
        tool.call({"thought": "One."}, conversation="c", history=history)
    assert tool.store.list() == []
