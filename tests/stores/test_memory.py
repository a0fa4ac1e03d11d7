"""The memory store's limits, its listing, and its reuse of a turn."""

import random
import tracemalloc
from datetime import timedelta
from itertools import count

import pytest
from helpers import send, step

from thoughtline.stores import MemoryStore, SqliteStore
from thoughtline.testing import FixedClock, SequentialIds
from thoughtline.tools import Reason, Recall, SequentialThinking


def until_refused(tool, conversation, length=10):
    for number in count():
        reply = send(tool, step(1, text=f"{number} {'x' * length}"), conversation=conversation)
        if reply.is_error:
            assert reply.code == "store_full"
            break
    return number


def test_one_conversation_gets_a_tenth_of_the_sessions(caplog):
    tool = SequentialThinking(store=MemoryStore(max_sessions=200))
    assert until_refused(tool, "greedy") == 20
    assert "its share" in caplog.text
    assert not send(tool, step(1), conversation="other").is_error
    assert tool.store.delete_conversation("greedy") == 20
    assert until_refused(tool, "greedy") == 20


def test_one_conversation_gets_a_tenth_of_the_bytes():
    tool = SequentialThinking(store=MemoryStore(max_bytes=2_000_000))
    assert until_refused(tool, "greedy", 50_000) == 3
    assert send(tool, step(2, text="x" * 50_000), conversation="greedy").code == "store_full"
    assert until_refused(tool, "other", 50_000) == 3
    assert [session.count for session in tool.sessions("greedy")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "length"), [("x", 1), ("x" * 400, 30), ("🙂" * 2_000, 3)], ids=[1, 2, 3]
)
def test_the_bound_on_bytes_is_near_the_memory_taken(text, length, caplog):
    tool = Reason(store=MemoryStore(max_bytes=1_000_000))
    send(tool, {"thought": "To import all that a call needs."})
    tracemalloc.start()
    try:
        for n in count():
            call = {"thought": f"{n} {text}"}
            if tool.call(call, conversation=str(n // length), call_id=str(n)).is_error:
                break
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 500_000 < taken < 2_000_000
    assert caplog.text.count("nearly full") == 1


def test_a_turn_is_not_kept_past_the_erasure_of_its_conversation():
    class Interrupted(MemoryStore):
        def write(self, change):
            written = super().write(change)
            if change.entries[0].thought.text == "Secret." and change.after == 1:
                self.delete_conversation("c")
                send(SequentialThinking(store=self), step(1), step(1, 5))
            return written

    tool = SequentialThinking(store=Interrupted())
    send(tool, step(1), step(2, text="Secret."))
    tool.store.write = super(Interrupted, tool.store).write
    assert not send(tool, step(2, text="Secret.")).repeated


def test_what_a_store_remembers_between_calls_changes_no_reply(tmp_path):
    """Beside a store that is made to forget all before each call."""
    draw = random.Random(3)
    with SqliteStore(tmp_path / "a.db") as warm, SqliteStore(tmp_path / "b.db") as cold:
        stores = MemoryStore(), warm, cold
        for store in stores:
            store.ids, store.clock = SequentialIds(), FixedClock()
        for store in (warm, cold):
            store._writer.connection.execute("PRAGMA synchronous = OFF")
        tools = [(SequentialThinking(store=s), Reason(store=s), Recall(s)) for s in stores]
        kind, agent, number = 0, None, 0
        for index in range(1500):
            if draw.random() < 0.15:
                kind, agent = draw.choice([0, 0, 1, 1, 2]), draw.choice([None, None, "a"])
            number = number + 1 if draw.random() < 0.7 else draw.randint(1, 3)
            call = step(number, 9, f"Thought {index}.", nextThoughtNeeded=draw.random() < 0.85)
            chance, started_for = draw.random(), draw.choice([None, "a"])
            replies = []
            for store, own in zip(stores, tools, strict=True):
                if chance < 0.04:
                    own[kind % 2].start(f"Task {index}", conversation="c", agent=started_for)
                elif chance < 0.07 and (found := store.list(limit=2)):
                    store.delete(found[-1].id)
                elif chance < 0.08:
                    store.delete_conversation("c")
                cold._copies.clear()
                replies.append(own[kind].call(call, conversation="c", agent=agent).data)
            assert replies[0] == replies[1] == replies[2]


def test_listing_by_prefix_and_tool_keeps_up_with_changes():
    store = MemoryStore(ids=SequentialIds(), clock=FixedClock())
    ids = [store.create().id for _ in range(600)]
    assert [summary.id for summary in store.list(prefix=ids[0][:2], limit=2)] == ids[:-3:-1]
    ids.append(send(SequentialThinking(store=store), step(1)).session_id)
    assert [summary.id for summary in store.list(prefix=ids[-1][:-1])] == ids[:-3:-1]
    assert [summary.id for summary in store.list(tool="sequentialthinking")] == ids[-1:]
    store.clock.advance(1)
    assert store.prune(timedelta()) == 601
    assert store.list(prefix=ids[0]) == store.list(tool="sequentialthinking") == []
