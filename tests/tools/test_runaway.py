"""A model that goes round in circles is told, then stopped, and its answer is always taken."""

import random
from collections import Counter

import pytest
from helpers import send, step

from thoughtline import Limits
from thoughtline.testing import FixedClock
from thoughtline.tools import DeepReasoning, Reason, SequentialThinking, ThinkDeep

NUMBERS = {
    "rise": lambda n: n + 1,
    "cycle": lambda n: n % 5 + 1,
    "long cycle": lambda n: n % 30 + 1,
    "cycle past one": lambda n: n % 4 + 2,
    "repeat one": lambda n: 1,
    "repeat": lambda n: min(n + 1, 3),
}
each_tool = pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning, ThinkDeep, Reason])


def call_for(kind, text, number, more=True):
    if kind is ThinkDeep:
        counters = {"step_number": number, "total_steps": 5, "next_step_required": more}
        return {"step": text, "findings": "None yet.", **counters}
    if kind is Reason:
        return {"thought": text, "done": not more, **({"task": text} if number == 1 else {})}
    return step(number, 5, text, nextThoughtNeeded=more)


def is_told(reply):
    words = reply.data.get("notice", "") + reply.data.get("guidance", "")
    return "Give your answer" in words or "limit is" in words


def check_loop(tool, loop, answer):
    """Run a loop of calls and ids up to its first error, and return how long it went untold."""
    replies = []
    for call, id in loop:
        replies.append(tool.call(call, conversation="c", call_id=id))
        if replies[-1].is_error:
            break
    assert replies[-1].code in ("runaway", "max_thoughts")
    assert len(replies) <= 520
    assert "restart" not in replies[-1].data["error"]
    assert not tool.call(answer, conversation="c", call_id="last").is_error
    assert "notice" not in send(tool, call_for(type(tool), "The next task.", 1)).data
    return [*map(is_told, replies)].index(True)


@each_tool
@pytest.mark.parametrize("pattern", NUMBERS)
def test_it_is_told_then_stopped_and_can_answer(kind, pattern):
    number = NUMBERS[pattern]
    loop = ((call_for(kind, f"Nearly there ({n}).", number(n)), str(n)) for n in range(600))
    untold = check_loop(kind(), loop, call_for(kind, "The answer.", 5, more=False))
    has_no_estimate = kind is Reason and pattern == "long cycle"
    assert untold <= (450 if pattern == "rise" else 240 if has_no_estimate else 100)


@pytest.mark.parametrize(("period", "total"), [(50, 50), (100, 100), (50, 99), (5, 99)])
def test_so_is_one_that_stops_at_its_estimate_or_short_of_it(period, total):
    loop = ((step(n % period + 1, total, f"Again ({n})."), None) for n in range(600))
    assert check_loop(SequentialThinking(), loop, step(1, nextThoughtNeeded=False)) <= 400


@each_tool
@pytest.mark.parametrize("id", [None, "call_0", "call_{}"])
@pytest.mark.parametrize("period", [1, 3])
def test_so_is_one_that_repeats_itself_word_for_word(kind, id, period):
    numbers = [1, *(n % period + 2 for n in range(600))]
    loop = (
        (call_for(kind, f"Step {number}.", number), id and id.format(n))
        for n, number in enumerate(numbers)
    )
    assert check_loop(kind(), loop, call_for(kind, "The answer.", 5, more=False)) <= 100


def test_a_true_retry_is_never_a_loop():
    tool = SequentialThinking()
    send(tool, step(1))
    replies = [tool.call(step(2), conversation="c", call_id="x") for _ in range(600)]
    assert all(reply.data == replies[0].data for reply in replies)


def test_a_stopped_loop_stays_stopped_but_stops_nobody_else(store):
    tool = SequentialThinking(store=store)
    replies = [send(tool, step(n % 25 + 1, text=str(n))) for n in range(560)]
    assert [reply.is_error for reply in replies] == [False] * 500 + [True] * 60
    assert "notice" not in tool.call(step(1), conversation="c", agent="b").data
    assert "notice" not in send(tool, step(1), conversation="other").data


def test_long_honest_work_is_left_alone():
    tool = SequentialThinking()
    calls = [step(n, 200, nextThoughtNeeded=n < 200) for n in range(1, 201)]
    calls += [step(1), *(step(2, branchFromThought=1, branchId=f"b{n}") for n in range(193))]
    calls += [step(3, nextThoughtNeeded=False)]
    calls += [step(n, 20 + agent) for n in range(1, 13) for agent in range(8)]
    assert not any(is_told(send(tool, call)) for call in calls)


def schedule(order):
    turns = [worker for worker in range(8) for _ in range(100)]
    if order == "in turn":
        return [*range(8)] * 100
    if order == "one starts late":
        return [*range(7)] * 100 + [7] * 100
    if order == "in bursts":
        bursts = [turns[start : start + 25] for start in range(0, 800, 25)]
        return [worker for burst in random.Random(1).sample(bursts, 32) for worker in burst]
    return turns


@pytest.mark.parametrize("kind", [SequentialThinking, Reason])
@pytest.mark.parametrize("order", ["one by one", "in turn", "one starts late", "in bursts"])
def test_eight_honest_chains_pass_in_any_order(kind, order):
    tool, sent, handles = kind(limits=Limits(thoughts=500)), Counter(), {}
    for worker in schedule(order):
        sent[worker] += 1
        call = step(sent[worker], 100 + worker)
        if kind is Reason:
            call = {"thought": call["thought"], "task": str(worker), "session": handles.get(worker)}
        reply = send(tool, call)
        assert not (reply.is_error or is_told(reply))
        handles[worker] = reply.data.get("session")
    assert [session.count for session in tool.sessions("c")] == [100] * 8


def test_chains_that_were_abandoned_over_a_day_are_no_loop():
    clock = FixedClock()
    tool = SequentialThinking(clock=clock)
    for task in range(40):
        clock.advance(1800)
        assert not any(is_told(send(tool, step(n, text=f"{task}.{n}"))) for n in range(1, 16))


@pytest.mark.parametrize("kind", [SequentialThinking, ThinkDeep])
def test_a_chain_in_which_each_step_revises_the_last_is_no_loop(kind):
    tool = kind()
    key = "backtrack_from_step" if kind is ThinkDeep else "revisesThought"
    for n in range(1, 201):
        reply = send(tool, call_for(kind, f"Draft {n}.", n, more=n < 200) | {key: n - 1})
        assert not reply.is_error
        assert "notice" not in reply.data
    assert [thought.text for thought in tool.sessions("c")[0].live()] == ["Draft 200."]
