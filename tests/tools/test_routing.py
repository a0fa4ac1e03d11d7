"""Every thought lands in its own chain: by number, by agent, by call id and by history."""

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


class TestCallIds:
    @staticmethod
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
    def tool(self, request, store):
        return request.param(store=store)

    @pytest.mark.parametrize("id", ["call_0", "call_{}"], ids=["constant", "restarting"])
    def test_a_reused_id_never_returns_another_tasks_reply(self, tool, id):
        for name in "ABC":
            for index, call in enumerate(self.task(name, type(tool))):
                first, again = (
                    tool.call(call, conversation="c", call_id=id.format(index)) for _ in range(2)
                )
                assert (first.repeated, again.repeated, again.data) == (False, True, first.data)
        assert texts(tool) == [[name, "Checked.", "Done."] for name in "ABC"]

    @pytest.mark.parametrize("sent", [3, 4, 6])
    def test_a_late_retry_is_still_known(self, tool, sent):
        calls = [*enumerate([*self.task("A", type(tool)), *self.task("B", type(tool))])][:sent]
        firsts = [tool.call(call, conversation="c", call_id=str(id)) for id, call in calls]
        for (id, call), first in zip(calls, firsts, strict=True):
            again = tool.call(call, conversation="c", call_id=str(id))
            assert (again.repeated, again.session_id) == (True, first.session_id)
        assert sum(map(len, texts(tool))) == sent

    def test_the_same_call_under_the_programs_next_brief_is_new(self, tool):
        call = self.task("A", type(tool))[0]
        for name in "AB":
            started = tool.start(name, conversation="c")
            assert tool.call(call, conversation="c", call_id="call_0").session_id == started.id

    def test_with_no_id_a_repeat_is_told_so(self, tool):
        call = self.task("A", type(tool))[0]
        assert "same as your last call" in send(tool, call, call).data["notice"]


class TestHistory:
    @staticmethod
    def go(tool, messages, id, call, **more):
        """Make a call after these messages, and return them with it."""
        reply = tool.call(call, conversation="c", call_id=id, history=messages[::-1], **more)
        return [*messages, (id, call)], reply

    @pytest.mark.parametrize("with_handle", [False, True])
    def test_an_abandoned_timeline_does_not_count(self, store, with_handle):
        tool = Reason(require_gates=True, store=store)
        one, first = self.go(tool, [], "1", {"thought": "Guess.", "hypothesis": "The pool"})
        handle = {"session": first.data["session"]} if with_handle else {}
        verdict = {"thought": "Yes.", "hypothesis_id": "hyp_001", "verdict": "supports"}
        two, _ = self.go(tool, one, "2", verdict | handle)
        end = {"thought": "End.", "done": True} | handle
        refused, reply = self.go(tool, one, "3", end)
        assert reply.code == "gates_failed"
        other, reply = self.go(tool, refused, "4", {"thought": "DNS."} | handle)
        assert tool.store.open(reply.session_id).header.parent.id == first.session_id
        self.go(tool, other, "5", {"thought": "More."} | handle)
        assert self.go(tool, two, "6", end)[1].data["audit"]["passed"]
        assert texts(tool) == [["Guess.", "Yes.", "End."], ["Guess.", "DNS.", "More."]]

    @pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning, Reason])
    def test_regenerating_forks_and_going_straight_on_does_not(self, kind, store):
        tool = kind(store=store)
        one, _ = self.go(tool, [], "1", step(1, text="a"))
        two, _ = self.go(tool, one, "2", step(2, text="b"))
        self.go(tool, two, "3", step(3, text="c"))
        self.go(tool, one, "4", step(2, text="x"))
        assert texts(tool) == [["a", "b", "c"], ["a", "x"]]

    def test_thinkdeep_forks_under_its_old_token(self, store):
        tool = ThinkDeep(store=store)
        messages, first = self.go(tool, [], "1", {"step": "a", "step_number": 1})
        token = {"continuation_id": first.data["continuation_id"]}
        messages, _ = self.go(tool, messages, "2", {"step": "b", "step_number": 2} | token)
        self.go(tool, messages, "3", {"step": "c", "step_number": 3} | token)
        messages, _ = self.go(tool, messages, "4", {"step": "x", "step_number": 3} | token)
        self.go(tool, messages, "5", {"step": "y", "step_number": 4} | token)
        assert texts(tool) == [["a", "b", "c"], ["a", "b", "x", "y"]]

    def test_a_retry_does_not_fork(self, store):
        tool = Reason(store=store)
        one, _ = self.go(tool, [], "1", {"thought": "a"})
        for _ in range(2):
            _, reply = self.go(tool, one, "2", {"thought": "b"})
        assert (reply.repeated, texts(tool)) == (True, [["a", "b"]])

    def test_rewinding_to_the_start_keeps_the_programs_brief(self, store):
        tool = Reason(store=store)
        tool.start("Ours", conversation="c")
        self.go(tool, [], "1", {"thought": "a"})
        messages, _ = self.go(tool, [], "2", {"thought": "x", "task": "Easy"})
        self.go(tool, messages, "3", {"thought": "y", "task": "Easy"})
        assert texts(tool) == [["a"], ["x", "y"]]
        assert {session.title for session in tool.sessions("c")} == {"Ours"}

    def test_a_history_that_says_nothing_known_changes_nothing(self):
        tool = Reason()
        send(tool, {"thought": "a"})
        self.go(tool, [("0", "{not JSON"), ("1", {"thought": "?"})], "2", {"thought": "b"})
        assert texts(tool) == [["a", "b"]]

    @pytest.mark.parametrize("history", ["text", ["call_1"], [("call_1",)]])
    def test_a_malformed_one_is_the_programs_error(self, history):
        with refusal("invalid_value", "history"):
            Reason().call({"thought": "a"}, conversation="c", history=history)
