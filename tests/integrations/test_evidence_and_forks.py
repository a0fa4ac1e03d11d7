"""What each adapter passes on by itself: the run's results, and its history."""

import json
from itertools import count

import pytest
from helpers import step
from integrations.scripts import TESTS, Call, reasoning, texts
from integrations.stacks import CHATS, STACKS

from thoughtline import Brief
from thoughtline.integrations import common
from thoughtline.notes import Quote
from thoughtline.tools import DeepReasoning, Reason, SequentialThinking, ThinkDeep

each_stack = pytest.mark.parametrize("stack", STACKS)
each_chat = pytest.mark.parametrize("chat", CHATS)

IDS = count()


def says(text, name="reason", **more):
    return [Call(name, {"thought": text, **more}, f"call_{next(IDS)}")]


def answer(quote):
    return says("One test fails.", task="Do the tests pass?", quotes=[quote], done=True)


def investigation(**first):
    return [
        says("500s since 02:00.", **first),
        says("The pool?", hypothesis="The pool is exhausted"),
        says("It is full.", hypothesis_id="hyp_001", verdict="supports"),
    ]


@each_stack
def test_an_invented_quote_is_refused_and_a_true_one_is_observed(stack, store, drive):
    reason = Reason(store=store, require_observed=True)
    script = [[TESTS], answer("42 passed"), answer("1 failed, 41 passed")]
    _, invented, true = drive(stack([*stack.as_tools(reason), stack.bash], script), "c1")
    assert "41 passed" in json.loads(invented)["error"]
    audit = json.loads(true)["audit"]
    assert (audit["passed"], audit["support"]) == (True, "observed")
    (quote,) = reason.sessions("c1")[-1].last.notes_of(Quote)
    assert (quote.status, quote.tool, quote.call_id) == ("found", "bash", "call_tests")


@each_stack
def test_a_result_from_the_same_batch_does_not_count(stack, drive):
    reason = Reason(require_gates=True)
    script = [[TESTS, *answer("41 passed")], answer("41 passed")]
    _, guessed, seen = drive(stack([*stack.as_tools(reason), stack.bash], script), "c1")
    assert "error" in json.loads(guessed)
    assert json.loads(seen)["audit"]["support"] == "observed"


@each_stack
def test_the_reply_of_a_tool_of_ours_is_no_evidence_under_any_name(stack):
    class Plan(Reason):
        name = "plan"

    reason = Reason(require_gates=True)
    script = [says("A start.", "plan"), answer("guidance")]
    first, last = stack(stack.as_tools(reason, Plan()), script).run("c1")
    assert "guidance" in first
    assert "error" in json.loads(last)


@each_stack
def test_results_are_read_only_for_a_quote(stack, drive, monkeypatch):
    real, readings = common.observations, []

    def counted(messages):
        readings.append(1)
        yield from real(messages)

    monkeypatch.setattr(common, "observations", counted)
    tools = [*stack.as_tools(Reason()), stack.bash]
    drive(stack(tools, [[TESTS], [reasoning(1)], [reasoning(2, done=True)]]), "c1")
    assert not readings
    drive(stack(tools, [[TESTS], answer("41 passed")]), "c1")
    assert len(readings) == 1


@each_chat
def test_a_result_from_an_earlier_turn_counts_but_not_one_that_was_rewound(chat):
    chat = chat(Reason(require_gates=True))
    chat.say([[TESTS]])
    before = chat.points[0]
    assert chat.say([answer("41 passed")])[0]["audit"]["support"] == "observed"
    assert "error" in chat.say([answer("41 passed")], before)[0]


@each_chat
@pytest.mark.parametrize("by_handle", [True, False])
@pytest.mark.parametrize("brief", [None, Brief("Why 500s?")])
def test_each_timeline_has_only_its_own_verdicts(chat, store, brief, by_handle):
    reason = Reason(store=store, require_gates=True)
    if brief:
        reason.start(brief, conversation="c1")
    chat = chat(reason)
    first, *_ = chat.say(investigation(task="Why 500s?"))
    early, late = chat.points[1], chat.points[3]
    done = {"done": True, **({"session": first["session"]} if by_handle else {})}
    script = [says("It is DNS.", **done), says("Or not."), says("It is DNS.", **done)]
    refused, recorded, refused_again = chat.say(script, early)
    assert "Not finished" in refused["error"]
    assert "Not finished" in refused_again["error"]
    assert recorded["thought"] == 2
    (back,) = chat.say([says("It is the pool.", **done)], late)
    assert (back["session"], back["audit"]["passed"]) == (first["session"], True)
    assert [len(session) for session in texts(reason, "c1")] == [4, 2]


@each_chat
@pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning, ThinkDeep])
def test_a_numbered_chain_forks_where_it_is_rewound(chat, kind):
    def numbered(number, text):
        counters = {"step_number": number, "total_steps": 9, "next_step_required": True}
        thinkdeep = {"step": text, "findings": "Some.", **counters}
        arguments = thinkdeep if kind is ThinkDeep else step(number, 9, text)
        return [Call(kind.name, arguments, f"call_{text}")]

    tool = kind()
    chat = chat(tool)
    chat.say([numbered(1, "a"), numbered(2, "b"), numbered(3, "c")])
    early, late = chat.points[1], chat.points[-1]
    chat.say([numbered(2, "x"), numbered(3, "y"), numbered(4, "z")], early)
    chat.say([numbered(4, "d")], late)
    assert texts(tool, "c1") == [[*"abcd"], [*"axyz"]]


@each_chat
def test_a_turn_that_is_made_again_keeps_the_brief_that_was_set_for_it(chat):
    reason = Reason(require_gates=True)
    chat = chat(reason)
    chat.say([says("No idea.", unresolved=True)])
    reason.start("Why 500s?", conversation="c1")
    chat.say(investigation())
    refused, _ = chat.say([says("DNS.", done=True), says("DNS?")], chat.points[0])
    assert "Not finished" in refused["error"]
    fork = reason.sessions("c1")[-1]
    assert (fork.title, fork.count) == ("Why 500s?", 1)


@each_stack
def test_a_new_run_with_no_history_carries_the_session_on(stack):
    reason = Reason()
    for number in (1, 2):
        stack(stack.as_tools(reason), [[reasoning(number)]]).run("c1")
    assert texts(reason, "c1") == [["Step 1.", "Step 2."]]


@pytest.mark.parametrize("name", ["line\nbreak", "x" * 5000, "\ud800", "\n."])
def test_any_name_for_an_agent_can_be_stored(name):
    fit = common.agent_name(name)
    assert Reason().call({"thought": "A"}, conversation="c", agent=fit).thought.agent == fit
    assert fit != common.agent_name(f"{name}\t")
