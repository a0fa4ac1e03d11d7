import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from databases import execute
from helpers import refusal, send, step

from thoughtline.notes import Gap
from thoughtline.stores import MemoryStore, PostgresStore, SqliteStore, open_store, sqlite
from thoughtline.tools import SequentialThinking


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sessions.db"


class TestSqlite:
    def test_a_new_store_is_private_and_durable(self, tmp_path):
        path = tmp_path / "new folder" / "a?b#c.db"
        with SqliteStore(path) as store:
            store.create()
            assert [stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()] == [
                0o600
            ] * 3
            settings = [
                store._writer.connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("journal_mode", "synchronous")
            ]
            assert settings == ["wal", 2]

    @pytest.mark.parametrize(
        ("make", "code"),
        [
            (lambda path: path.write_text("x"), "not_a_store"),
            (lambda path: path.write_text("Some notes.\n" * 500), "not_a_store"),
            (lambda path: execute(path, "CREATE TABLE customers (name)"), "not_a_store"),
            (
                lambda path: (
                    SqliteStore(path).close()
                    or execute(path, "UPDATE thoughtline_schema SET version = 99")
                ),
                "newer_version",
            ),
        ],
    )
    def test_a_foreign_or_newer_file_is_refused_untouched(self, path, make, code):
        make(path)
        before = path.read_bytes()
        with refusal(code):
            SqliteStore(path)
        assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])

    def test_unusable_paths(self, path):
        path.write_text("")
        for place, code in (
            (path.parent, "not_a_store"),
            (path / "below.db", "store_failed"),
            (":memory:", "no_store"),
            (f"sqlite:///{path}", "no_store"),
        ):
            with refusal(code):
                SqliteStore(place)

    def test_a_locked_database(self, path):
        with SqliteStore(path, timeout=0.05) as store, closing(sqlite3.connect(path)) as other:
            session = store.create()
            other.execute("BEGIN IMMEDIATE")
            with refusal("store_locked", "0.05 s", unchanged=session):
                session.think("Blocked.")
            assert send(SequentialThinking(store=store), step(1)).code == "store_locked"
            assert store.open(session.id) == session
            other.rollback()
            assert session.think("Free.").number == 1

    def test_a_slow_turn_holds_up_no_read_and_no_write(self, path):
        with SqliteStore(path, timeout=0.05) as store, ThreadPoolExecutor(1) as other_thread:

            def slow(turn, _):
                other_thread.submit(store.create).result(30)
                return other_thread.submit(store.list).result(30)

            assert len(store.transact("c", "tool", slow, None)) == 1

    def test_a_full_disk(self, path, caplog):
        with SqliteStore(path) as store:
            tool = SequentialThinking(store=store)
            session = store.open(send(tool, step(1)).session_id)
            store._writer.connection.execute(
                "PRAGMA max_page_count = 1"
            )  # SQLite's own "disk is full".
            with refusal("store_full", "disk is full", unchanged=session):
                session.think("x" * 50_000)
            reply = send(tool, step(2, text="x" * 50_000))
            assert (reply.code, "disk" in reply.text) == ("store_full", False)
            assert "Free some space." in caplog.text
            store._writer.connection.execute("PRAGMA max_page_count = 10000")
            assert send(tool, step(2, text="x" * 50_000)).thought.number == 2

    def test_a_disk_that_is_nearly_full_is_logged_once(self, path, caplog, monkeypatch):
        monkeypatch.setattr(sqlite, "_LOOK_AT_THE_DISK_EVERY", 0)
        with SqliteStore(path) as store:
            for free, warnings in ((50e9, 0), (3e8, 1), (2e8, 1)):
                monkeypatch.setattr("shutil.disk_usage", lambda _, free=free: (100e9, 0, free))
                store.create()
                assert caplog.text.count("nearly full: 300 MB") == len(caplog.records) == warnings

    def test_writes_that_the_system_refuses(self, path):
        program = """if True:
            import resource, sys
            from thoughtline import StoreError
            from thoughtline.stores import SqliteStore
            session = SqliteStore(sys.argv[1]).create()
            resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
            try:
                while True:
                    session.think("x" * 50_000)
            except StoreError as error:
                print(session.id, session.count, error)
        """
        said = subprocess.check_output([sys.executable, "-c", program, path], text=True)
        id, count, message = said.split(maxsplit=2)
        assert "disk" in message
        with SqliteStore(path) as store:
            assert store.open(id).count == int(count) > 0

    def test_a_damaged_row_is_an_error_reply(self, path):
        with SqliteStore(path) as store:
            send(SequentialThinking(store=store), step(1))
        execute(path, "UPDATE thoughtline_thoughts SET data = '{'")
        with SqliteStore(path) as store:
            assert send(SequentialThinking(store=store), step(2)).code == "damaged"


class TestPostgres:
    def test_a_restart(self, server):
        with PostgresStore(server.new_database(), timeout=1) as store:
            tool = SequentialThinking(store=store)
            session = store.open(send(tool, step(1)).session_id)
            server.stop()
            try:
                with refusal("store_unavailable", "server is up", unchanged=session):
                    session.think("Lost?")
                assert send(tool, step(2)).code == "store_unavailable"
            finally:
                server.start()
            assert any(not send(tool, step(2)).is_error for _ in range(10))
            assert session.think("Back.").number == 3

    def test_a_dropped_connection_goes_unnoticed(self, server):
        url = server.new_database()
        with PostgresStore(url) as store, psycopg.connect(url, autocommit=True) as admin:
            session = store.create()
            admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            assert session.think("Still works.").number == 1

    def test_a_drop_during_the_commit_is_not_blindly_retried(self, server):
        url = server.new_database()
        with PostgresStore(url) as store, psycopg.connect(url, autocommit=True) as admin:
            session = store.create()
            admin.execute(
                "CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS"
                " 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()),"
                " pg_sleep(5); RETURN NULL; END';"
                " CREATE CONSTRAINT TRIGGER die AFTER INSERT ON thoughtline_thoughts"
                " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION die()"
            )
            with refusal("outcome_unknown", unchanged=session):
                session.think("Maybe.")
            assert (
                send(SequentialThinking(store=store), step(1))
                .data["error"]
                .endswith("Send the same call again.")
            )

    def test_a_write_that_loses_a_race_is_made_again_whole(self, server):
        url = server.new_database()
        with PostgresStore(url) as store, PostgresStore(url) as other:
            rival = SequentialThinking(store=other)
            id = send(rival, step(1)).session_id
            store.clock = lambda: send(rival, step(2)) and 5.0
            thought = store.open(id).think("Mine.", cites=iter([1]), notes=map(Gap, ["Why?"]))
            assert (thought.number, thought.cites, thought.notes) == (3, (1,), (Gap("Why?"),))

    def test_a_session_deleted_in_the_middle_of_a_turn(self, server):
        url = server.new_database()
        with PostgresStore(url) as store, PostgresStore(url) as other:
            send(SequentialThinking(store=store), step(1))

            def work(turn, _):
                if session := turn.latest():
                    other.delete(session.id)
                    return turn.token(session)
                return None

            assert store.transact("c", "sequentialthinking", work, None) is None
            assert store.list() == []

    def test_a_locked_table(self, server):
        url = server.new_database()
        with PostgresStore(url, timeout=1) as store, psycopg.connect(url) as other:
            session = store.create()
            other.execute("LOCK thoughtline_thoughts")
            with refusal("store_locked", unchanged=session):
                session.think("Blocked.")
            with refusal("store_locked"):
                store.open(session.id)

    def test_a_newer_schema(self, server):
        url = server.new_database()
        PostgresStore(url).close()
        with psycopg.connect(url) as connection:
            connection.execute("UPDATE thoughtline_schema SET version = 99")
        with refusal("newer_version", "Upgrade"):
            PostgresStore(url)

    def test_errors_name_the_cause_and_never_the_password(self, server):
        base = f"postgresql://test:hunter2@127.0.0.1:{server.port}"
        for url, cause in (
            (f"{base}/missing", '"missing" does not exist'),
            (base.replace("2@", "2%zz@"), "can't be read"),
        ):
            with pytest.raises(Exception, match=cause) as caught:
                PostgresStore(url)
            assert "hunter2" not in str(caught.value)


def test_opening_without_creating(location, tmp_path):
    with refusal("no_store"):
        open_store(location, create=False)
    assert list(tmp_path.iterdir()) == []
    open_store(location).close()
    with open_store(location, create=False) as store:
        assert store.list() == []


def test_locations(path):
    assert isinstance(open_store("memory"), MemoryStore)
    for location in (path, str(path), f"sqlite:///{path}"):
        with open_store(location) as store:
            assert store.path == path
    with refusal("no_store", "mysql://"):
        open_store("mysql://127.0.0.1/db")
