"""Poolers, stalled servers and locked files."""

import asyncio
import os
import signal
import sqlite3
import time
from contextlib import closing, contextmanager

import psycopg
import pytest
from databases import execute
from helpers import in_threads, refusal, send, step
from postgres import find_pgbouncer
from programs import require

from thoughtline.stores import PostgresStore, SqliteStore
from thoughtline.tools import Recall, SequentialThinking


@contextmanager
def within(seconds):
    start = time.monotonic()
    yield
    assert time.monotonic() - start < seconds


class TestPgBouncer:
    @pytest.fixture
    def urls(self, server):
        direct = server.new_database()
        with server.pgbouncer(require(find_pgbouncer(), "PgBouncer"), direct) as pooled:
            yield direct, pooled

    def test_more_clients_than_backends_lose_no_call(self, urls, caplog):
        with PostgresStore(urls[1]) as store:
            tool = SequentialThinking(store=store)

            def talk(index):
                for number in range(1, 21):
                    reply = tool.call(
                        step(number, 20), conversation=str(index), call_id=str(number)
                    )
                    assert reply.thought.number == number
                assert not Recall(store).call({}, conversation=str(index)).is_error

            in_threads(talk, 6)
            assert [summary.count for summary in store.list()] == [20] * 6
            assert store.delete_conversation("0") == 1
        assert not caplog.records
        # Nothing is left on a backend for the pooler's next client.
        for _ in range(4):
            assert execute(urls[1], "SHOW lock_timeout") == [("0",)]
            assert execute(urls[1], "SELECT * FROM pg_prepared_statements") == []

    def test_a_lock_times_out_through_it(self, urls):
        with PostgresStore(urls[1], timeout=1) as store, psycopg.connect(urls[0]) as other:
            session = store.create()
            other.execute("LOCK thoughtline_thoughts IN EXCLUSIVE MODE")
            with refusal("store_locked", unchanged=session):
                session.think("Blocked.")
            other.rollback()
            assert session.think("Free.").number == 1


def test_a_stalled_backend_obeys_the_timeout(server):
    url = server.new_database()
    with PostgresStore(url, timeout=1, connections=1) as store:
        tool = SequentialThinking(store=store)
        send(tool, step(1))
        ((backend,),) = store._select("SELECT pg_backend_pid()")
        os.kill(backend, signal.SIGSTOP)
        try:
            with within(4):
                assert send(tool, step(2)).code == "store_unavailable"
            assert send(tool, step(2)).thought.number == 2  # On a new connection.
        finally:
            os.kill(backend, signal.SIGCONT)


def test_a_commit_that_stalls_is_an_unknown_outcome_and_safe_to_send_again(server):
    url = server.new_database()
    with PostgresStore(url, timeout=1) as store:
        tool = SequentialThinking(store=store)
        send(tool, step(1))
        execute(
            url,
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN PERFORM pg_sleep(2.5); RETURN NULL; END';"
            " CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON thoughtline_thoughts"
            " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()",
        )
        assert send(tool, step(2)).code == "outcome_unknown"
        execute(url, "DROP TRIGGER stall ON thoughtline_thoughts")  # It waits for the commit.
        assert send(tool, step(2)).repeated


class TestALockedFile:
    @pytest.fixture
    def tool(self, tmp_path):
        path = tmp_path / "sessions.db"
        with SqliteStore(path, timeout=0.5) as store, closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield (tool := SequentialThinking(store=store))
            other.rollback()
            assert not asyncio.run(tool.acall(step(1), conversation="0")).is_error

    @pytest.mark.parametrize("conversations", [1, 12])
    def test_threads_share_one_timeout(self, tool, conversations):
        with within(3):  # In turn, they would take 6 s.
            replies = in_threads(
                lambda n: send(tool, step(1), conversation=str(n % conversations)), 12
            )
        assert {reply.code for reply in replies} == {"store_locked"}

    @pytest.mark.parametrize("conversations", [1, 12])
    def test_async_calls_share_one_timeout(self, tool, conversations):
        async def batch():
            calls = (tool.acall(step(1), conversation=str(n % conversations)) for n in range(12))
            return await asyncio.gather(*calls)

        with within(3):
            assert {reply.code for reply in asyncio.run(batch())} == {"store_locked"}
