"""Several processes, or several store objects, on one database."""

import asyncio
import os
import random
import threading
import time

import pytest
from databases import fork, in_processes
from helpers import in_threads, numbers, refusal, send, step

from thoughtline import Limits
from thoughtline.stores import open_store, working_copies
from thoughtline.testing import SequentialIds
from thoughtline.tools import DeepReasoning, SequentialThinking

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
ROOMY = Limits(thoughts=1_000_000)


def test_four_processes_write_one_gapless_session(location):
    with open_store(location) as store:
        tool = SequentialThinking(store=store, limits=ROOMY)
        id = tool.start(conversation="c").id

        def write(worker):
            # Half inherit the store across the fork, and half go through a tool.
            session = (store if worker % 2 else open_store(location)).open(id)
            for index in range(500):
                text = f"{worker}-{index}"
                if worker < 2:
                    session.think(text)
                else:
                    assert not send(tool, step(index + 2, text=text)).is_error

        in_processes(write)
        thoughts = store.open(id).thoughts
    assert numbers(thoughts) == list(range(1, 2001))
    for worker in range(4):
        own = [t.text for t in thoughts if t.text.startswith(f"{worker}-")]
        assert own == [f"{worker}-{index}" for index in range(500)]


def test_workers_that_create_the_store_at_once_record_a_retried_call_once(location):
    def write(_):
        tool = SequentialThinking(store=open_store(location))
        for number in range(1, 21):
            reply = tool.call(step(number, 20), conversation="c", call_id=f"call-{number}")
            assert reply.data["thoughtHistoryLength"] == number

    in_processes(write)
    with open_store(location) as store:
        assert [summary.count for summary in store.list()] == [20]


def test_a_hundred_kills_lose_no_acknowledged_thought(location):
    def write(pipe, name):
        tool = SequentialThinking(store=open_store(location), limits=ROOMY)
        for number in range(1, 1_000_000):
            if not send(tool, step(number, text=f"{number} " * 300), conversation=name).is_error:
                os.write(pipe, b".")

    pauses = random.Random(1)
    acknowledged = {}
    for name in map(str, range(100)):
        reading, writing = os.pipe()
        process = fork(write, writing, name)
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            assert pipe.read(1)
            time.sleep(pauses.uniform(0, 0.005))
            process.kill()
            process.join()
            acknowledged[name] = 1 + len(pipe.read())
    with open_store(location) as store:
        for name, count in acknowledged.items():
            (session,) = SequentialThinking(store=store).sessions(name)
            assert count <= session.count <= count + 1
            assert all(t.text == f"{t.number} " * 300 for t in session.thoughts)


def test_any_worker_answers_as_one_process_in_memory_would(location):
    draw = random.Random(2)
    alone = DeepReasoning(ids=SequentialIds())
    ids = SequentialIds()
    with open_store(location) as first, open_store(location) as second:
        workers = [DeepReasoning(store=store, ids=ids) for store in (first, second)]
        extras = [
            {},
            {},
            {"revisesThought": 1},
            {"branchId": "a"},
            {"discard_branches": "a"},
            {"hypothesis_statement": "H."},
            {"nextThoughtNeeded": False},
            {"confidence": 85},
        ]
        for _ in range(600):
            call = step(draw.randint(1, 4), draw.randint(4, 5), **draw.choice(extras))
            context = {
                "conversation": draw.choice("ab"),
                "call_id": draw.choice([None, None, *"xyz"]),
            }
            assert (
                draw.choice(workers).call(call, **context).data == alone.call(call, **context).data
            )


def test_a_read_sees_other_writers_after_a_refresh(location):
    with open_store(location) as first, open_store(location) as second:
        mine = first.create()
        second.open(mine.id).think("Theirs.")
        assert (mine.count, mine.refresh().count) == (0, 1)
    with refusal("store_closed", unchanged=mine):
        mine.think("Too late.")


def test_a_session_deleted_and_imported_again_is_not_served_from_the_cache(location):
    with open_store(location) as first, open_store(location) as second:
        tool = SequentialThinking(store=first)
        id = send(tool, step(1), step(2), step(3)).session_id
        shorter = second.open(id).snapshot(1)
        second.delete(id)
        second.add(shorter)
        assert send(tool, step(2)).data["thoughtHistoryLength"] == 2


def test_a_failure_after_the_write_leaves_nothing_half_recorded(location):
    class Faulty(SequentialThinking):
        def reply(self, session, thought):
            raise RuntimeError

    with open_store(location) as store:
        tool = SequentialThinking(store=store)
        send(tool, step(1))
        for call in (step(2), step(1, 5)):
            with pytest.raises(RuntimeError):
                send(Faulty(store=store), call)
        assert send(tool, step(2)).repeated is False
        assert [summary.count for summary in store.list()] == [2]


@pytest.mark.parametrize(
    ("name", "bound", "most"), [("CACHED_SESSIONS", 3, 3), ("CACHED_BYTES", 1000, 1)]
)
def test_the_cache_is_bounded(tmp_path, monkeypatch, name, bound, most):
    monkeypatch.setattr(working_copies, name, bound)
    with open_store(tmp_path / "a.db") as store:
        tool = SequentialThinking(store=store)
        for number in (1, 2):
            for conversation in "abcdef":
                assert (
                    send(
                        tool, step(number, text="x" * 600), conversation=conversation
                    ).thought.number
                    == number
                )
        assert len(store._copies._copies) == most


def test_threads_on_many_conversations_lose_nothing(location):
    with open_store(location) as store:
        tool = SequentialThinking(store=store)
        in_threads(
            lambda n: send(tool, *(step(i, 50 + n) for i in range(1, 21)), conversation=str(n % 3))
        )
        assert [summary.count for summary in store.list()] == [20] * 8


def test_acall_leaves_the_loop_free_and_keeps_order_past_a_cancellation(location):
    entered, release = threading.Event(), threading.Event()

    def clock():
        entered.set()
        assert release.wait(30)
        return time.time()

    async def run(tool):
        calls = [asyncio.create_task(tool.acall(step(n), conversation="c")) for n in (1, 2, 3)]
        await asyncio.to_thread(entered.wait, 30)
        calls[0].cancel()  # Under way, so it completes.
        calls[1].cancel()  # Still waiting, so it never runs.
        await asyncio.wait(calls[:2])
        await asyncio.sleep(0)
        release.set()
        await calls[2]

    with open_store(location) as store:
        tool = SequentialThinking(store=store, clock=clock)
        asyncio.run(run(tool))
        assert [[t.label for t in s.thoughts] for s in tool.sessions("c")] == [[1, 3]]
