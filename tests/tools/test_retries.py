"""A retry gets its first answer, and a new call that looks like one does not."""

import pytest
from helpers import send, step

from thoughtline.evidence import Observation
from thoughtline.tools import DeepReasoning, Reason, SequentialThinking, ThinkDeep

GREEN = Observation("bash", "pytest", "42 passed", id="call_0")
RED = Observation("bash", "pytest", "1 failed", failed=True, id="call_0")


def texts(tool):
    return [[thought.text for thought in s.thoughts] for s in tool.sessions("c")]


def task(name, kind):
    """The calls of one task. All but the first are the same in every task."""
    if kind is Reason:
        first = {"thought": name, "task": name}
        return [first, {"thought": "Checked."}, {"thought": "Done.", "done": True}]
    keys = [*kind().schema()["required"]]
    text, more = keys[0], next(key for key in keys if key.startswith("next"))
    number = next(key for key in keys if key.lower().endswith("number"))
    lines = enumerate([name, "Checked.", "Done."], 1)
    return [{text: line, number: n, more: n < 3} for n, line in lines]


@pytest.fixture(params=[Reason, SequentialThinking, DeepReasoning, ThinkDeep])
def tool(request, store):
    return request.param(store=store)


@pytest.mark.parametrize("id", ["call_0", "call_{}"], ids=["constant", "restarting"])
def test_a_reused_id_never_returns_another_tasks_reply(tool, id):
    for name in "ABC":
        for index, call in enumerate(task(name, type(tool))):
            first, again = (
                tool.call(call, conversation="c", call_id=id.format(index)) for _ in range(2)
            )
            assert (first.repeated, again.repeated, again.data) == (False, True, first.data)
    assert texts(tool) == [[name, "Checked.", "Done."] for name in "ABC"]


@pytest.mark.parametrize("sent", [3, 4, 6])
def test_a_late_retry_is_still_known(tool, sent):
    calls = [*enumerate([*task("A", type(tool)), *task("B", type(tool))])][:sent]
    firsts = [tool.call(call, conversation="c", call_id=str(id)) for id, call in calls]
    for (id, call), first in zip(calls, firsts, strict=True):
        again = tool.call(call, conversation="c", call_id=str(id))
        assert (again.repeated, again.session_id) == (True, first.session_id)
    assert sum(map(len, texts(tool))) == sent


def test_the_same_call_under_the_programs_next_brief_is_new(tool):
    call = task("A", type(tool))[0]
    for name in "AB":
        started = tool.start(name, conversation="c")
        assert tool.call(call, conversation="c", call_id="call_0").session_id == started.id


def test_with_no_id_a_repeat_is_told_so(tool):
    call = task("A", type(tool))[0]
    assert "same as your last call" in send(tool, call, call).data["notice"]


@pytest.mark.parametrize("id", ["call_{}", "{}", "functions.reason:{}"])
def test_a_counter_that_restarted_is_noticed_though_no_other_id_recurs(tool, id):
    """Calls to other tools took the numbers in between."""
    for name, counters in (("A", (1, 4, 12)), ("B", (0, 4, 12)), ("C", (2, 3, 12))):
        for counter, call in zip(counters, task(name, type(tool)), strict=True):
            assert not tool.call(call, conversation="c", call_id=id.format(counter)).repeated
    assert texts(tool) == [[name, "Checked.", "Done."] for name in "ABC"]


def test_a_retry_in_one_of_two_parallel_chains_is_no_restart():
    tool = SequentialThinking()
    calls = [step(1, 5), step(1, 2), step(2, 2, nextThoughtNeeded=False), step(2, 5)]
    for id in (0, 1, 2, 3, 2):
        reply = tool.call(calls[id], conversation="c", call_id=f"call_{id}")
    assert reply.repeated


@pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning])
@pytest.mark.parametrize("shared", [1, 2])
def test_two_tasks_that_open_with_the_same_calls_and_ids_are_not_mixed(store, kind, shared):
    tool = kind(store=store)
    chains = [[*["Think.", "Look."][:shared], *[name] * (3 - shared)] for name in "ABC"]
    for chain in chains:
        for number, text in enumerate(chain, 1):
            call = step(number, 3, text, nextThoughtNeeded=number < 3)
            tool.call(call, conversation="c", call_id=f"call_{number}")
    assert texts(tool) == chains


def test_a_conclusion_that_is_resent_under_a_new_id_is_told_so():
    tool, call = ThinkDeep(), task("A", ThinkDeep)[-1]
    replies = [tool.call(call, conversation="c", call_id=id) for id in "aab"]
    assert ["same as your last" in r.data["notice"] for r in replies] == [False, False, True]


@pytest.mark.parametrize("id", [None, "call_1"])
class TestWhenTheResultsHaveChanged:
    @pytest.mark.parametrize("now", [[GREEN, RED], [RED], []], ids=len)
    def test_the_same_answer_does_not_get_its_old_pass(self, store, id, now):
        tool = Reason(require_gates=True, store=store)
        call = {"thought": "Green.", "quotes": ["42 passed"], "done": True}
        replies = [
            tool.call(call, conversation="c", call_id=id, observed=observed)
            for observed in ([GREEN], [GREEN], now)
        ]
        assert [(reply.repeated, reply.code) for reply in replies] == [
            (False, None),
            (True, None),
            (False, "gates_failed"),
        ]

    def test_nor_does_one_that_cites_the_quote(self, id):
        tool, end = Reason(require_gates=True), {"thought": "End.", "cites": [1], "done": True}
        tool.call({"thought": "Green.", "quotes": "42 passed"}, conversation="c", observed=[GREEN])
        replies = [
            tool.call(end, conversation="c", call_id=id, observed=observed)
            for observed in ([GREEN], [], [GREEN, RED])
        ]
        assert [reply.code for reply in replies] == [None, None, "gates_failed"]

    def test_a_quote_that_was_missing_can_be_found(self, id):
        tool, call = Reason(), {"thought": "Green.", "quotes": ["42 passed"]}
        for observed, status in (([], "missing"), ([GREEN], "found")):
            reply = tool.call(call, conversation="c", call_id=id, observed=observed)
            assert status in reply.data["quotes"][0]


def test_a_random_id_proves_a_retry_whatever_the_results():
    tool, call = Reason(), {"thought": "Green.", "quotes": ["42 passed"], "done": True}
    first, again = (
        tool.call(call, conversation="c", call_id="toolu_01A09q90qw90lq917835lq9", observed=seen)
        for seen in ([GREEN], [GREEN, RED])
    )
    assert (again.repeated, again.data) == (True, first.data)
