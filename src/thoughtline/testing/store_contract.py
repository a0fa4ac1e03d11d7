"""The suite that every store passes."""

import asyncio
import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import Any

import attrs
from typing_extensions import override

from thoughtline.core.limits import Limits
from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.stores import Change, Entry, Scope, Store, Turn
from thoughtline.testing.contracts import Contract, expect, refused
from thoughtline.testing.fakes import AWKWARD, FixedClock, sample_sessions
from thoughtline.tools import Reason, Recall, Reply, SequentialThinking, ThinkDeep


def _step(number: int, total: int = 9, text: str = "") -> dict[str, Any]:
    return {
        "thought": text or f"Step {number} of {total}.",
        "thoughtNumber": number,
        "totalThoughts": total,
        "nextThoughtNeeded": number < total,
    }


def _send(
    store: Store, call: dict[str, Any], conversation: str = "c", id: str | None = None
) -> Reply:
    """Through a new tool each time, so that only the store can carry anything over."""
    return SequentialThinking(store=store).call(call, conversation=conversation, call_id=id)


def _counts(store: Store, conversation: str = "c") -> list[int]:
    return [session.count for session in SequentialThinking(store=store).sessions(conversation)]


_HERE = Scope("c", "tool", "")


def _change(session: Session, after: int | None, **fields: Any) -> Change:
    """The write that brings a store from `after` thoughts up to the session."""
    entries = [Entry(thought) for thought in session.thoughts[after or 0 :]]
    fields = {"entries": entries, "keys": {}, "scopes": [_HERE]} | fields
    return Change(header=session.header, after=after, finished=session.finished, **fields)


def _thinking(count: int) -> Session:
    session = Session(conversation="c")
    for number in range(count):
        session.think(f"Thought {number}.")
    return session


def _recent_ids(store: Store, scope: Scope, limit: int = 9) -> list[str]:
    return [link.id for link in store.recent(scope, limit)]


class _Failing(SequentialThinking):
    @override
    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        raise RuntimeError("This tool fails once its thought is made.")


class StoreContract(Contract):
    """What every `Store` must do."""

    def make_store(self) -> Store:
        """A new, empty store. The suite closes it."""
        raise NotImplementedError("Define make_store in your subclass.")

    # The six methods

    def test_read_gives_what_write_was_given(self) -> None:
        with self.make_store() as store:
            session = _thinking(2)
            entries = [Entry(session.thought(1)), Entry(session.thought(2), b"said", b"\0id")]
            expect(store.read(session.id, 0), None)
            expect(store.write(_change(session, None, entries=entries, token="secret")), True)
            for after in range(4):
                record = store.read(session.id, after)
                found = record and (record.header, [*record.entries], record.token)
                expect(found, (session.header, entries[after:], "secret"))

    def test_a_write_that_is_not_as_expected_changes_nothing(self) -> None:
        with self.make_store() as store:
            session, other = _thinking(1), _thinking(1)
            store.write(_change(session, None, token="first"))
            links = store.recent(_HERE, 9)
            session.think("Two.")
            for change in (
                _change(session, None),
                _change(session, 0),
                _change(session, 2),
                _change(session, 1, token="second"),
                _change(session, 1, top=[]),
                _change(other, 0),
                _change(other, None, top=[attrs.evolve(links[0], count=0)]),
            ):
                expect(store.write(attrs.evolve(change, keys={b"key": 1})), False)
                expect((store.recent(_HERE, 9), store.locate(b"key")), (links, None))
                expect([summary.count for summary in store.list()], [1])
            expect(store.write(_change(session, 1, top=links)), True)

    def test_recent_gives_a_scopes_links_latest_first(self) -> None:
        with self.make_store() as store:
            a, b, c = _thinking(1), _thinking(0), _thinking(0)
            store.write(_change(a, None))
            store.write(_change(b, None))
            store.write(_change(c, None, scopes=[Scope("c", "tool", "agent")]))
            last = a.conclude("Done.")
            store.write(_change(a, 1))
            first, second = store.recent(_HERE, 9)
            expect((first.id, first.count, first.finished), (a.id, 2, True))
            expect((first.updated, second.updated), (last.time, b.header.created))
            expect(first.first_turn < second.first_turn <= second.last_turn < first.last_turn, True)
            expect(_recent_ids(store, Scope("c")), [a.id, c.id, b.id])
            expect(_recent_ids(store, Scope("c", "tool"), 2), [a.id, c.id])
            expect(_recent_ids(store, Scope("c", None, "agent")), [c.id])
            expect(store.recent(Scope("c", "other"), 9) + store.recent(Scope("other"), 9), [])

    def test_a_key_is_overwritten_and_goes_with_its_session(self) -> None:
        with self.make_store() as store:
            a, b = _thinking(2), _thinking(1)
            store.write(_change(a, None, keys={b"moved": 2, b"own": 0}))
            expect(store.locate(b"moved"), (a.id, 2))
            store.write(_change(b, None, keys={b"moved": 1}))
            expect([store.remove(a.id, count) for count in (1, 2, None)], [False, True, False])
            expect((store.locate(b"moved"), store.locate(b"own")), ((b.id, 1), None))
            expect(_recent_ids(store, _HERE), [b.id])

    # Programs

    def test_a_created_session_opens_with_its_thoughts(self) -> None:
        with self.make_store() as store:
            session = store.create("Task", limits=Limits(thoughts=7), metadata={"a": [1]})
            session.think("One.", confidence=0.5)
            expect(store.open(session.id), session)
            expect(store.open(session.id).limits.thoughts, 7)

    def test_an_import_is_whole_separate_and_made_once(self) -> None:
        with self.make_store() as store:
            for session in sample_sessions():
                stored = store.add(session)
                expect(store.open(session.id), session)
                stored.think("Only in the store.")
                expect(store.open(session.id).count, session.count + 1)
                with refused("session_exists"):
                    store.add(session)

    def test_an_unknown_id_is_refused(self) -> None:
        with self.make_store() as store:
            for id in ("missing", *AWKWARD):
                with refused("unknown_session"):
                    store.open(id)
                with refused("unknown_session"):
                    store.delete(id)

    def test_two_writers_are_checked_against_each_other(self) -> None:
        with self.make_store() as store:
            first = store.create(limits=Limits(thoughts=3))
            second = store.open(first.id)
            first.branch("a", "One.")
            with refused("branch_exists"):
                second.branch("a", "The same name.")
            expect(second.revise(1, "Two.").number, 2)
            expect(first.think("Three.").number, 3)
            with refused("max_thoughts"):
                second.think("Four.")
            expect(second.refresh(), first)

    def test_threads_lose_nothing(self) -> None:
        with self.make_store() as store, ThreadPoolExecutor(4) as pool:
            id = store.create(limits=Limits(thoughts=80)).id
            texts = [f"Thought {number}." for number in range(80)]
            numbers = pool.map(lambda text: store.open(id).think(text).number, texts)
            expect(sorted(numbers), list(range(1, 81)))
            expect({thought.text for thought in store.open(id).thoughts}, set(texts))

    def test_listing_is_newest_first_and_paged(self) -> None:
        with self.make_store() as store:
            clock = FixedClock()
            ids = []
            for number in range(7):
                clock.advance(number % 2)  # So that some share a time.
                session = Session(f"Task {number}", conversation="ab"[number % 2], clock=clock)
                ids.append(store.add(session).id)
            first = store.list(limit=3)
            rest = store.list(after=first[-1])
            expect([summary.id for summary in first + rest], ids[::-1])
            expect([s.title for s in store.list(conversation="b")], ["Task 5", "Task 3", "Task 1"])
            expect([s.id for s in store.list(prefix=ids[2][:12])], [ids[2]])
            expect(store.list(tool="none"), [])

    def test_a_summary_tells_the_state_of_its_session(self) -> None:
        with self.make_store() as store:
            session = store.create()
            session.think("The first thought.")
            expect(store.list()[0].finished, False)
            review = session.add_review(session.conclude("The answer.").number, "Agreed.")
            (found,) = store.list()
            expected = ("The first thought.", 3, True, review.time)
            expect((found.title, found.count, found.finished, found.updated), expected)

    def test_a_deleted_session_is_gone_and_takes_no_more(self) -> None:
        with self.make_store() as store:
            id = str(_send(store, _step(1), id="call").session_id)
            session = store.open(id)
            store.delete(id)
            expect(store.list(), [])
            with refused("unknown_session"):
                session.think("Lost?")
            expect(session.count, 1)
            expect(_send(store, _step(1), id="call").repeated, False)

    def test_pruning_goes_by_the_last_write(self) -> None:
        with self.make_store() as store:
            long_ago = FixedClock(store.clock() - 1000)
            store.add(Session("Abandoned", clock=long_ago))
            store.add(Session("Resumed", clock=long_ago)).think("Now.")
            expect(store.prune(timedelta(seconds=500)), 1)
            expect([summary.title for summary in store.list()], ["Resumed"])

    def test_a_copy_is_read_only_and_a_successor_is_stored(self) -> None:
        with self.make_store() as store:
            session = store.create("Task")
            session.think("One.")
            for twin in (copy.deepcopy(session), pickle.loads(pickle.dumps(session))):
                expect(twin, session)
                with refused("read_only"):
                    twin.think("Unsaved.")
            successor = session.carry_on()
            successor.think("Saved.")
            expect(store.open(successor.id), successor)

    def test_a_fork_is_stored_apart_and_is_as_new_as_its_making(self) -> None:
        with self.make_store() as store:
            old = Session(conversation="c", clock=FixedClock(store.clock() - 1000))
            old.think("Shared.")
            old.think("Left behind.")
            fork = store.add(old).fork(at=1)
            expect(store.prune(timedelta(seconds=500)), 1)
            fork.think("Its own.")
            expect([t.text for t in store.open(fork.id).thoughts], ["Shared.", "Its own."])
            expect([summary.id for summary in store.list(conversation="c")], [fork.id])

    def test_deleting_a_conversation_removes_all_of_it_and_nothing_else(self) -> None:
        with self.make_store() as store:
            tool, kept = ThinkDeep(store=store), _send(store, _step(1), "other").session_id
            token = tool.call({"step": "One."}, conversation="c").data["continuation_id"]
            _send(store, _step(1), id="x")
            Reason(store=store).start("Prepared.", conversation="c", agent="a")
            store.create(conversation="c").fork()
            expect([store.delete_conversation("c") for _ in range(2)], [5, 0])
            expect([summary.id for summary in store.list()], [kept])
            expect(_send(store, _step(1), id="x").repeated, False)
            reply = tool.call({"step": "Two.", "continuation_id": token}, conversation="other")
            expect(reply.thought and reply.thought.number, 1)

    # Tools

    def test_agents_keep_their_own_sessions(self) -> None:
        with self.make_store() as store:
            tool = SequentialThinking(store=store)
            for number in (1, 2):
                for agent in ("a", "b", None):
                    reply = tool.call(_step(number), conversation="c", call_id="x", agent=agent)
                    expect(reply.repeated, False)
            agents = [[t.agent for t in session.thoughts] for session in tool.sessions("c")]
            expect(agents, [["a", "a"], ["b", "b"], [None, None]])

    def test_a_rewound_history_goes_to_a_fork(self) -> None:
        with self.make_store() as store:
            for number in (1, 2):
                _send(store, _step(number), id=f"call-{number}")
            tool, again = SequentialThinking(store=store), _step(2, text="Another way.")
            tool.call(again, conversation="c", call_id="call-3", history=[("call-1", _step(1))])
            texts = [[t.text for t in session.thoughts] for session in tool.sessions("c")]
            expect(texts, [["Step 1 of 9.", "Step 2 of 9."], ["Step 1 of 9.", "Another way."]])

    def test_a_turn_that_fails_leaves_nothing_behind(self) -> None:
        with self.make_store() as store:
            _send(store, _step(1))
            for call in (_step(2), _step(1, 5)):
                with suppress(RuntimeError):
                    _Failing(store=store).call(call, conversation="c", call_id="x")
                expect(_counts(store), [1])
            reply = _send(store, _step(2), id="x")
            expect((reply.repeated, _counts(store)), (False, [2]))

    def test_recall_gives_the_session_that_was_written_to_last(self) -> None:
        with self.make_store() as store:
            id = _send(store, _step(1)).session_id
            Reason(store=store).call({"thought": "In between."}, conversation="c")
            _send(store, _step(2))
            expect(Recall(store).call({}, conversation="c").session_id, id)

    def test_interleaved_chains_and_conversations_stay_apart(self) -> None:
        with self.make_store() as store:
            for number, total in ((1, 3), (1, 4), (2, 3), (2, 4), (3, 4)):
                _send(store, _step(number, total))
            _send(store, _step(3, 3), AWKWARD[0] + AWKWARD[1])
            _send(store, _step(9))
            expect(_counts(store), [2, 4])
            expect(_counts(store, AWKWARD[0] + AWKWARD[1]), [1])

    def test_a_retry_is_recorded_once_and_answered_the_same(self) -> None:
        with self.make_store() as store:
            first = _send(store, _step(1), id="x")
            second = _send(store, {**_step(2), "branchId": "b"}, id="x")
            expect(_send(store, _step(1), id="x").data, first.data)
            again = _send(store, {**_step(2), "branchId": "b"})
            expect((again.repeated, again.thought), (True, second.thought))
            expect(_counts(store), [2])
            expect(_send(store, _step(1), "other", id="x").repeated, False)

    def test_racing_retries_are_recorded_once(self) -> None:
        with self.make_store() as store, ThreadPoolExecutor(4) as pool:
            replies = pool.map(lambda _: _send(store, _step(1), id="x"), range(8))
            expect(sum(not reply.repeated for reply in replies), 1)
            expect(_counts(store), [1])

    def test_a_refused_first_call_leaves_no_session(self) -> None:
        with self.make_store() as store:
            expect(_send(store, _step(1, text="x" * 100_001)).code, "too_large")
            expect(store.list(), [])

    def test_a_prepared_session_takes_the_first_call(self) -> None:
        with self.make_store() as store:
            session = SequentialThinking(store=store).start("Task", conversation="c")
            expect(_send(store, _step(1)).session_id, session.id)
            session.think("From the program.")
            expect(_send(store, _step(2)).data["thoughtHistoryLength"], 3)

    def test_handles_work_in_their_own_conversation_only(self) -> None:
        with self.make_store() as store:
            handle = Reason(store=store).call({"thought": "One."}, conversation="c").data["session"]
            latest = _send(store, _step(1)).session_id
            recall = Recall(store)
            expect(recall.call({}, conversation="c").session_id, latest)
            expect(recall.call({"session": handle}, conversation="c").data["session"], handle)
            made_up = [(text, "c") for text in AWKWARD if text != "null"]  # That means none.
            for wrong, conversation in ((handle, "other"), *made_up):
                reply = recall.call({"session": wrong}, conversation=conversation)
                expect(reply.code, "unknown_session")

    def test_a_token_resumes_a_session_in_another_conversation(self) -> None:
        with self.make_store() as store:
            id, tool = _send(store, _step(1)).session_id, SequentialThinking.name

            def issue(turn: Any, _: None) -> Any:
                return turn.token(turn.latest())

            def resume(turn: Turn, token: str) -> bool:
                if session := turn.resume(token):
                    turn.attach(session)
                return bool(session)

            token = store.transact("c", tool, issue, None)
            expect(store.transact("c", tool, issue, None), token)
            for made_up in (str(id), *AWKWARD):
                expect(store.transact("other", tool, resume, made_up), False)
            expect(store.transact("other", tool, resume, token), True)
            expect(_send(store, _step(2), "other").session_id, id)

    def test_async_calls_keep_their_order(self) -> None:
        with self.make_store() as store:
            tool = SequentialThinking(store=store, strict=True)

            async def batch() -> list[Reply]:
                calls = (tool.acall(_step(n, 30), conversation="c") for n in range(1, 31))
                return await asyncio.gather(*calls)

            expect([reply.code for reply in asyncio.run(batch())], [None] * 30)
            expect(_counts(store), [30])
