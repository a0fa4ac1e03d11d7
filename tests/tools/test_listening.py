"""What the operator sees: listeners and the log. None of it holds up anybody else."""

import asyncio
import threading

import pytest
from expert.cases import AGREES, PATIENCE, final
from helpers import refusal, send, step

from thoughtline import RuleError, StoreError
from thoughtline.planning import AuditCheck
from thoughtline.stores import MemoryStore
from thoughtline.testing import ScriptedExpert
from thoughtline.tools import Reason, Recall, SequentialThinking, ThinkDeep

END = {"thought": "It is done.", "quotes": ["moved"], "done": True}


@pytest.fixture(params=["call", "acall"])
def call(request):
    def either(tool, arguments, **keywords):
        result = getattr(tool, request.param)(arguments, **{"conversation": "c", **keywords})
        return asyncio.run(result) if request.param == "acall" else result

    return either


@pytest.fixture(params=["plain", "async", "async object"])
def listening(request):
    """A listener, and the list of what it has heard."""
    heard = []

    async def later(news):
        await asyncio.sleep(0)
        heard.append(news)

    class Later:
        async def __call__(self, news):
            await later(news)

    return {"plain": heard.append, "async": later, "async object": Later()}[request.param], heard


class TestListeners:
    def test_on_reply_hears_every_reply_with_where_it_came_from(self, store, call, listening):
        listener, heard = listening
        tool = Reason(require_gates=True, store=store, on_reply=listener)
        calls = [{"thought": "A."}, {"thought": "A."}, "{", {}, {"thought": "B.", "done": True}]
        replies = [call(tool, each, agent="a") for each in calls]
        replies.append(call(Recall(store, on_reply=listener), {}, agent="a"))
        assert heard == replies
        assert [(r.tool, r.code, r.repeated) for r in heard] == [
            ("reason", None, False),
            ("reason", None, True),
            ("reason", "invalid_value", False),
            ("reason", "missing_value", False),
            ("reason", "gates_failed", False),
            ("recall", None, False),
        ]
        assert {(reply.conversation, reply.agent) for reply in heard} == {("c", "a")}

    def test_on_thought_hears_each_thought_and_review_once(self, store, call, listening):
        listener, heard = listening
        tool = ThinkDeep(expert=ScriptedExpert(AGREES), store=store, on_thought=listener)
        for arguments in (final(), final(), {}):
            call(tool, arguments)
        assert [thought.kind for thought in heard] == ["conclusion", "review"]

    def test_a_reply_is_heard_with_its_review_in_it(self, call):
        heard = []
        tool = ThinkDeep(expert=ScriptedExpert(AGREES), on_reply=lambda r: heard.append(r.text))
        assert [call(tool, final()).text] == heard
        assert "It holds." in heard[0]

    @pytest.mark.parametrize("option", ["on_thought", "on_reply"])
    @pytest.mark.parametrize("is_async", [False, True])
    def test_one_that_fails_is_logged_and_fails_nothing(self, call, option, is_async, caplog):
        def fail(news):
            raise OSError("The socket closed.")

        async def fail_later(news):
            fail(news)

        tool = Reason(**{option: fail_later if is_async else fail})
        assert not call(tool, {"thought": "A."}).is_error
        assert tool.sessions("c")[0].count == 1
        assert "The socket closed." in caplog.text

    def test_an_async_one_runs_on_the_callers_loop(self, store):
        async def main():
            queue = asyncio.Queue()
            tool = Reason(store=store, on_thought=queue.put)
            await tool.acall({"thought": "A."}, conversation="c")
            tool.call({"thought": "B."}, conversation="c")
            return [(await asyncio.wait_for(queue.get(), PATIENCE)).text for _ in "AB"]

        assert asyncio.run(main()) == ["A.", "B."]

    def test_they_hear_a_batch_in_order(self, store, listening):
        listener, heard = listening
        tool = SequentialThinking(store=store, on_thought=listener)

        async def main():
            await asyncio.gather(*(tool.acall(step(n), conversation="c") for n in range(1, 21)))

        asyncio.run(main())
        assert [thought.label for thought in heard] == [*range(1, 21)]

    def test_one_may_call_the_tool(self, store, call):
        def echo(thought):
            if thought.text == "A.":
                send(tool, {"thought": "B."})

        tool = Reason(store=store, on_thought=echo)
        call(tool, {"thought": "A."})
        assert [thought.text for thought in tool.sessions("c")[0].thoughts] == ["A.", "B."]

    @pytest.mark.parametrize("option", ["on_thought", "on_reply", "redact"])
    def test_it_must_be_a_function(self, option):
        with refusal("invalid_value", option):
            Reason(**{option: []})


class Holdup:
    """Users' code that, the first time, waits until the test lets it go."""

    def __init__(self):
        self.began, self.let_go, self.timed_out = threading.Event(), threading.Event(), False

    def __call__(self, result=()):
        if not self.began.is_set():
            self.began.set()
            self.timed_out = not self.let_go.wait(PATIENCE / 10)
        return result


def slow_tool(where, holdup, store):
    class Approving(Reason):
        def approve(self, session, thought):
            holdup()

    if where == "approve":
        return Approving(store=store)
    if where == "checks":
        check = AuditCheck("slow", "error", lambda session: holdup())
        return Reason(require_gates=True, checks=[check], store=store)
    return Reason(store=store, **{where: holdup})


@pytest.mark.parametrize("where", ["on_thought", "on_reply", "checks", "approve", "redact"])
class TestSlowCode:
    def test_it_blocks_neither_the_loop_nor_another_conversation(self, store, where):
        holdup = Holdup()
        tool = slow_tool(where, holdup, store)

        async def main():
            slow = asyncio.ensure_future(tool.acall(END, conversation="slow"))
            assert await asyncio.to_thread(holdup.began.wait, PATIENCE)
            other = await tool.acall(END, conversation="other")
            holdup.let_go.set()
            return other, await slow

        assert [reply.code for reply in asyncio.run(main())] == [None, None]
        assert not holdup.timed_out

    @pytest.mark.parametrize("caller", [{"conversation": "other"}, {"agent": "b"}, {}])
    def test_it_holds_up_no_thread(self, store, where, caller):
        holdup = Holdup()
        tool = slow_tool(where, holdup, store)
        slow = threading.Thread(target=send, args=(tool, END | {"task": "Slow"}))
        slow.start()
        assert holdup.began.wait(PATIENCE)
        assert not tool.call(END | {"task": "Quick"}, **{"conversation": "c"} | caller).is_error
        assert not send(Recall(store), {}).is_error
        holdup.let_go.set()
        slow.join()
        assert not holdup.timed_out
        assert sorted(summary.title for summary in store.list()) == ["Quick", "Slow"]


class Failing(MemoryStore):
    error = None

    def write(self, change):
        if self.error:
            raise self.error
        return super().write(change)


class TestAStoreThatFails:
    @pytest.mark.parametrize("code", ["store_full", "store_locked", "outcome_unknown", "other"])
    def test_the_operator_gets_the_remedy_and_the_model_does_not(self, call, code, caplog):
        tool = Reason(store=Failing())
        tool.store.error = StoreError(code, "/srv/private.db failed.", "Run fsck.")
        replies = [call(tool, {"thought": "My private thought."}) for _ in range(3)]
        assert [reply.code for reply in replies] == [code] * 3
        assert not any(word in replies[0].text for word in ("private.db", "fsck"))
        (record,) = caplog.records
        assert (record.name, record.levelname) == ("thoughtline", "ERROR")
        assert "/srv/private.db failed. Run fsck." in caplog.text
        assert "private thought" not in caplog.text

    def test_nearing_full_is_logged_before_any_call_fails(self, caplog):
        tool = Reason(store=MemoryStore(max_sessions=20))
        for n in range(19):
            assert not send(tool, {"thought": "A."}, conversation=str(n)).is_error
        assert [record.levelname for record in caplog.records] == ["WARNING"]

    def test_while_a_review_is_stored_it_is_the_same(self, call, caplog):
        def expert(request):
            tool.store.error = StoreError("store_full", "/srv/private.db is full.", "Prune it.")
            return AGREES

        tool = ThinkDeep(expert=expert, store=Failing())
        reply = call(tool, final())
        assert "unavailable" in reply.data["no_review"]
        assert "private.db" not in reply.text
        assert "private.db" in caplog.text

    def test_so_it_is_while_the_session_is_read_for_a_review(self, call, caplog):
        class Unreadable(MemoryStore):
            def open(self, id):
                raise StoreError("store_failed", "/srv/private.db failed.", "Run fsck.")

        tool = ThinkDeep(store=Unreadable())
        replies = [call(tool, final()) for _ in range(2)]
        assert "private.db" not in replies[1].text
        assert "private.db" in caplog.text

    @pytest.mark.parametrize("kind", [SequentialThinking, ThinkDeep, Reason])
    @pytest.mark.parametrize("before", [0, 2])
    def test_the_call_can_be_sent_again(self, kind, before):
        def call(number):
            arguments = {"step": "S.", "step_number": number} if kind is ThinkDeep else step(number)
            return tool.call(arguments, conversation="c", call_id=str(number))

        tool = kind(store=Failing())
        for number in range(1, before + 1):
            call(number)
        tool.store.error = StoreError("store_locked", "Busy.", "Wait.")
        assert call(before + 1).is_error
        tool.store.error = None
        reply = call(before + 1)
        assert (reply.repeated, reply.thought.number) == (False, before + 1)
        assert [session.count for session in tool.sessions("c")] == [before + 1]


@pytest.mark.parametrize("method", ["approve", "reply"])
@pytest.mark.parametrize("error", [RuleError("no", "No.", ""), KeyError(), KeyboardInterrupt()])
@pytest.mark.parametrize("before", [0, 2])
def test_a_turn_that_fails_leaves_nothing_behind(store, method, error, before):
    def failing(self, session, thought):
        if thought.text == "Bad.":
            raise error
        return getattr(Reason, method)(self, session, thought)

    heard = []
    tool = type("Fussy", (Reason,), {method: failing})(store=store, on_thought=heard.append)
    for number in range(before):
        send(tool, {"thought": f"Good {number}."})
    bad = {"thought": "Bad.", "hypothesis": "Bad", "branch": "bad"}
    try:
        assert send(tool, bad).code == "no"
    except type(error) as raised:
        assert raised is error
    assert [summary.count for summary in store.list()] == [before] * bool(before)
    reply = send(tool, {"thought": "Good.", "hypothesis": "Good"})
    assert (reply.thought.number, reply.data["hypothesis_id"]) == (before + 1, "hyp_001")
    assert "Bad" not in send(Recall(store), {}).text
    assert len(heard) == before + 1
