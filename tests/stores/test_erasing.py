"""What is erased is gone from the tables, and from SQLite's files."""

import random
import sqlite3
import subprocess
from contextlib import closing

from databases import execute, is_postgres
from helpers import in_threads, refusal, send, step

from thoughtline.stores import SqliteStore, open_store, sql
from thoughtline.tools import Reason, SequentialThinking, ThinkDeep

TABLES = ("sessions", "thoughts", "scopes", "keys")


def row_counts(location):
    return [execute(location, f"SELECT count(*) FROM thoughtline_{t}")[0][0] for t in TABLES]


def talk(store, conversation):
    Reason(store=store).start("Prepared.", conversation=conversation)
    ThinkDeep(store=store).call({"step": "One."}, conversation=conversation, call_id="x")
    for agent in ("a", "b"):
        SequentialThinking(store=store).call(step(1), conversation=conversation, agent=agent)
    store.create("The program's own.", conversation=conversation).fork()


def on_disk(folder):
    # Closing a file that this process has open in SQLite would drop SQLite's locks on it.
    return subprocess.check_output(["cat", *folder.iterdir()])


def test_every_row_of_a_conversation_goes_and_no_other(location):
    with open_store(location) as store:
        talk(store, "kept")
        before = row_counts(location)
        talk(store, "erased")
        assert store.delete_conversation("erased") == 6
        assert row_counts(location) == before


def test_an_erasure_that_fails_midway_erases_nothing(location, monkeypatch):
    with open_store(location) as store:
        monkeypatch.setattr(sql, "_BATCH", 5)  # So that more than one statement deletes.
        for _ in range(12):
            store.create(conversation="c")
        before = row_counts(location)
        trigger = "CREATE TRIGGER stop BEFORE DELETE ON thoughtline_sessions FOR EACH ROW"
        trigger += " WHEN (OLD.position = 8) "
        if is_postgres(location):
            body = "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END'"
            execute(location, f"CREATE FUNCTION stop() {body}; {trigger} EXECUTE FUNCTION stop()")
        else:
            execute(location, f"{trigger} BEGIN SELECT RAISE(ABORT, 'stopped'); END")
        with refusal("store_failed"):
            store.delete_conversation("c")
        assert row_counts(location) == before
        assert len(store.list()) == 12


def test_erasing_while_calls_go_on_fails_none_and_leaves_nothing(location):
    with open_store(location) as one, open_store(location) as two:

        def work(index):
            for number in range(1, 16):
                if index == 0:
                    two.delete_conversation("c")
                else:
                    reply = Reason(store=one).call(
                        {"thought": f"{index} {number}"}, conversation="c", call_id=str(number)
                    )
                    assert reply.code is None

        in_threads(work, 3)
        two.delete_conversation("c")
        assert row_counts(location) == [0] * 4


def test_no_erased_text_stays_in_the_file_or_its_wal(tmp_path):
    draw, names = random.Random(2), [f"user-{number:03}" for number in range(80)]
    path = tmp_path / "sessions.db"
    with SqliteStore(path) as store, SqliteStore(path) as idle_worker:
        store._writer.connection.execute("PRAGMA synchronous = OFF")
        tool, said = SequentialThinking(store=store), {name: [] for name in names}
        # Mixed lengths and owners make SQLite move rows between pages as it deletes.
        for number in range(1500):
            name = draw.choice(names)
            said[name].append(f"{name} é " * draw.choice([1, 5, 20, 60, 600]) + str(number))
            tool.call({"thought": said[name][-1]}, conversation=name)
        draw.shuffle(names)
        for name in names[:-10]:
            assert store.delete_conversation(name) == 1
            assert name.encode() not in on_disk(tmp_path)
        for name in names[-10:]:
            assert name.encode() in on_disk(tmp_path)
            (session,) = SequentialThinking(store=idle_worker).sessions(name)
            assert [thought.text for thought in session.thoughts] == said[name]


def test_no_task_stays_behind_when_a_token_makes_its_row_grow(tmp_path):
    names = [f"user-{number:03}" for number in range(100)]
    draw = random.Random(4)
    with SqliteStore(tmp_path / "sessions.db") as store:
        store._writer.connection.execute("PRAGMA synchronous = OFF")
        tool = ThinkDeep(store=store, clock=lambda: 5.0)
        for name in names:
            tool.start(f"{name} " * draw.choice([1, 10, 40]), conversation=name)
        draw.shuffle(names)
        for name in names:
            assert tool.call({"step": "One."}, conversation=name).data["continuation_id"]
        for name in names:
            assert name in tool.sessions(name)[0].title
            store.delete_conversation(name)
            assert name.encode() not in on_disk(tmp_path)


def test_a_reader_that_keeps_erased_text_on_the_disk_is_logged(tmp_path, caplog):
    path = tmp_path / "sessions.db"
    with SqliteStore(path, timeout=0.2) as store, closing(sqlite3.connect(path)) as reader:
        send(SequentialThinking(store=store), step(1, text="Secret."))
        reader.execute("BEGIN").execute("SELECT * FROM thoughtline_schema").fetchall()
        assert store.delete_conversation("c") == 1
        assert "still on the disk" in caplog.text
        reader.rollback()
        assert store.delete_conversation("c") == 0
        assert b"Secret" not in on_disk(tmp_path)
