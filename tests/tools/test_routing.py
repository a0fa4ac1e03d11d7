"""Every thought lands in its own chain: by number and by agent."""

import random

import pytest
from helpers import refusal, send, step

from thoughtline.testing import FixedClock
from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep

END = {"nextThoughtNeeded": False}


def texts(tool, conversation="c"):
    return [[thought.text for thought in s.thoughts] for s in tool.sessions(conversation)]


def play(*calls, kind=SequentialThinking):
    """The calls, by position, in each session, and those with a notice. A number is a pause."""
    clock = FixedClock()
    tool, replies = kind(clock=clock), []
    for call in calls:
        if isinstance(call, int):
            clock.advance(call)
        else:
            replies.append(send(tool, {**call, "thought": str(len(replies))}))
    noticed = [index for index, reply in enumerate(replies) if "notice" in reply.data]
    return [[*map(int, chain)] for chain in texts(tool)], noticed


def chain(total, *numbers):
    return [step(number, total) for number in numbers]


@pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning])
@pytest.mark.parametrize("between", [[120], [step(1, 1, **END)]], ids=["idle", "overtaken"])
@pytest.mark.parametrize(
    "later",
    [
        [*chain(4, 1, 2), step(3, 5)],
        [*chain(5, 1, 2, 3)],
        [*chain(4, 1), step(2, 5), step(3, 5)],
        [*chain(4, 1, 2), step(2, 5, isRevision=True, revisesThought=1)],
        [*chain(4, 1, 2), step(2, 5, branchFromThought=1, branchId="b")],
        [step(1, 2), step(2, 2, **END), step(3, 4)],
    ],
)
def test_a_chain_that_was_left_behind_loses_to_a_newer_one(kind, between, later):
    found, noticed = play(*chain(5, 1, 2), *between, *later, kind=kind)
    assert (found[0], len(found[-1]), noticed) == ([0, 1], len(later), [])


@pytest.mark.parametrize("between", [[600], [step(1, 1, **END)]])
def test_it_can_still_go_on_where_nothing_newer_fits(between):
    found, _ = play(*chain(5, 1, 2), *between, step(1, 3), step(3, 5))
    assert len(found[0]) == 3


def test_where_two_still_fit_the_model_is_told_which_was_chosen():
    tool = SequentialThinking()
    send(tool, step(1, 5, "Why is checkout slow?"), step(1, 4, "Why is login slow?"))
    assert "begins 'Why is checkout slow?'" in send(tool, step(2, 5)).data["notice"]
    assert play(*chain(5, 1), 119, *chain(5, 1, 2)) == ([[0], [1, 2]], [2])


def test_a_choice_is_no_mistake_for_a_strict_tool():
    tool = SequentialThinking(strict=True)
    assert not send(tool, step(1, text="A."), step(1, text="B."), step(2)).is_error


@pytest.mark.parametrize(
    "again", [{"isRevision": True, "revisesThought": 2}, {"branchFromThought": 1}, {}]
)
def test_a_parallel_agent_may_repeat_a_number(again):
    found, _ = play(*chain(5, 1, 2, 3), *chain(8, 1, 2), step(2, 5, **again), step(3, 8))
    assert found == [[0, 1, 2, 5], [3, 4, 6]]


@pytest.mark.parametrize("word", ["null", "None", "NULL", " none ", "undefined"])
def test_a_word_for_nothing_means_absent(word):
    links = ("isRevision", "revisesThought", "branchFromThought", "branchId", "needsMoreThoughts")
    tool = SequentialThinking(strict=True)
    reply = send(tool, *(step(n, **dict.fromkeys(links, word)) for n in (1, 2)))
    assert (reply.data["branches"], reply.thought.kind) == ([], "regular")
    names = ("session", "continues", "branch", "hypothesis_id", "verdict", "depth", "done", "cites")
    assert not send(Reason(strict=True), {"thought": "A.", **dict.fromkeys(names, word)}).is_error


@pytest.mark.parametrize("word", ["null", "None"])
@pytest.mark.parametrize("kind", [Reason, DeepReasoning, ThinkDeep, SequentialThinking])
def test_it_may_fill_every_optional_field(kind, word):
    tool = kind(strict=True)
    schema = tool.schema()
    values = {"string": "Text.", "integer": 1, "boolean": True}
    call = {
        key: values[each["type"]] if key in schema["required"] else word
        for key, each in schema["properties"].items()
    }
    reply = send(tool, call)
    assert not reply.is_error, reply.text
    assert word not in repr(reply.thought.notes).replace("=None", "")
    assert tool.sessions("c")[0].hypotheses == {}


@pytest.mark.parametrize("spelling", ["Read Cache", "read_cache", " READ-CACHE.", "'read-cache'"])
def test_a_branch_name_may_be_spelled_another_way(spelling):
    tool = DeepReasoning()
    reply = send(tool, step(1), step(2, branchId="read-cache"), step(3, branchId=spelling))
    assert (reply.thought.branch, reply.data["branches"]) == ("read-cache", ["main", "read-cache"])
    send(tool, step(4, discard_branches=[spelling]))
    assert tool.sessions("c")[0].branches["read-cache"].status == "discarded"


@pytest.mark.parametrize("ending", [[step(2, **END)], [step(2), 120]], ids=["finished", "idle"])
@pytest.mark.parametrize(
    "placeholder",
    [
        {"branchFromThought": 1, "branchId": "a"},
        {"branchFromThought": 1},
        {"revisesThought": 1},
        {"revisesThought": 1, "branchFromThought": 1, "branchId": "a"},
    ],
)
def test_a_placeholder_on_a_new_tasks_first_thought_starts_a_session(ending, placeholder):
    assert play(step(1), *ending, step(1, **placeholder), step(2))[0] == [[0, 1], [2, 3]]


def test_a_stated_revision_of_thought_one_is_no_placeholder():
    assert play(step(1, **END), step(1, isRevision=True, revisesThought=1))[0] == [[0, 1]]


@pytest.mark.parametrize("seed", [1, 2])
def test_no_session_mixes_two_tasks_on_connections_that_outlive_chats(seed):
    chance, clock = random.Random(seed), FixedClock()
    tool = SequentialThinking(clock=clock)
    tasks_by_session = {}
    for connection in range(100):
        for task in range(30):
            clock.advance(chance.uniform(120, 900))
            total, number = chance.randint(2, 8), 0
            gives_up_at = chance.randint(1, total - 1) if chance.random() < 0.15 else None
            while number not in (total, gives_up_at):
                number += 1
                if number > 1 and chance.random() < 0.08:
                    total += chance.randint(1, 3)
                call = step(number, total, f"{task}: {number}", nextThoughtNeeded=number < total)
                reply = tool.call(call, conversation=str(connection))
                assert "notice" not in reply.data
                tasks_by_session.setdefault(reply.session_id, set()).add(task)
                clock.advance(chance.uniform(2, 40))
    assert [*map(len, tasks_by_session.values())] == [1] * 3000


class TestAgents:
    @pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning, Reason])
    def test_names_keep_identical_chains_apart(self, kind, store):
        tool = kind(store=store)
        for number in (1, 2):
            for agent in ("a", "b", None):
                reply = tool.call(step(number), conversation="c", agent=agent, call_id=str(number))
                assert (reply.agent, reply.repeated, "notice" in reply.data) == (
                    agent,
                    False,
                    False,
                )
        assert [[t.agent for t in s.thoughts] for s in tool.sessions("c")] == [
            ["a", "a"],
            ["b", "b"],
            [None, None],
        ]

    def test_they_share_a_session_by_its_handle_and_recall_shows_who_wrote_what(self, store):
        tool = Reason(store=store)
        handle = tool.call({"thought": "Same."}, conversation="c", agent="a").data["session"]
        for agent in "ba":
            tool.call({"thought": "Agreed.", "session": handle}, conversation="c", agent=agent)
        tool.call({"thought": "Other."}, conversation="c", agent="z")
        assert Recall(store).call({}, conversation="c", agent="b").data["thoughts"] == [
            "1 (by a): Same.",
            "2 (by b): Agreed.",
            "3 (by a): Agreed.",
        ]

    @pytest.mark.parametrize("agent", [7, "a\tb"])
    def test_a_name_is_printable_text(self, agent):
        with refusal("invalid_value", "agent"):
            Reason().call({"thought": "A."}, conversation="c", agent=agent)
