"""The database changes under a running worker: a backup is restored, or its file goes."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import attrs
import pytest
from databases import execute, is_postgres
from helpers import refusal, send, step

from thoughtline import Session
from thoughtline.stores import SqliteStore, open_store
from thoughtline.testing import FixedClock
from thoughtline.tools import Recall, SequentialThinking


@pytest.fixture
def back_up(request, location):
    """Takes a backup with the database's own tool, and gives the function that restores it."""

    def take():
        if is_postgres(location):
            server = request.getfixturevalue("server")
            dump = server.dump(location)
            return lambda: server.restore(location, dump)
        backup = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(location)) as live:
            live.backup(backup)

        def restore():
            with closing(backup), closing(sqlite3.connect(location)) as live:
                backup.backup(live)

        return restore

    return take


@pytest.fixture
def workers(location):
    with open_store(location) as one, open_store(location) as two:
        yield one, two


def twin_tool(store):
    """All its sessions have the same id and the same times, so only their words differ."""
    return SequentialThinking(store=store, ids=lambda: "same", clock=FixedClock())


def texts(store, conversation):
    sessions = SequentialThinking(store=store).sessions(conversation)
    return [thought.text for session in sessions for thought in session.thoughts]


@pytest.mark.parametrize(
    ("make_tool", "code"),
    [
        (lambda store: SequentialThinking(store=store), "unknown_session"),
        (twin_tool, "store_changed"),
    ],
    ids=["new ids", "repeating ids"],
)
@pytest.mark.parametrize("other", ["first", "second"])
def test_what_a_restore_undid_is_never_read_or_built_on(workers, back_up, make_tool, code, other):
    one, two = workers
    restore = back_up()
    calls = step(1, text="Secret."), step(2, text="Secret too."), step(3, text="Secret still.")
    held = one.open(send(make_tool(one), *calls, conversation="first").session_id)
    restore()
    send(make_tool(two), step(1), step(2), step(3), conversation=other)
    assert "Secret" not in Recall(one).call({}, conversation=other).text
    with refusal(code, unchanged=held):
        held.think("Secret again.")
    assert send(make_tool(one), step(4), conversation=other).thought.number == 4
    assert texts(two, other) == [f"Step {number} of 9." for number in (1, 2, 3, 4)]


def test_a_session_that_a_restore_shortened_goes_on_from_there(workers, back_up):
    one, two = workers
    tool = SequentialThinking(store=one)
    send(tool, step(1))
    restore = back_up()
    held = one.open(tool.call(step(2), conversation="c", call_id="x").session_id)
    restore()
    with refusal("store_changed", "backup", unchanged=held):
        held.think("Built on a lost thought.")
    assert not tool.call(step(2), conversation="c", call_id="x").repeated
    assert texts(two, "c") == ["Step 1 of 9.", "Step 2 of 9."]


def test_a_restore_between_the_read_and_the_write(workers, back_up):
    one, two = workers
    restore = back_up()
    id = send(twin_tool(one), step(1), conversation="first").session_id

    def clock():
        restore()
        send(twin_tool(two), step(1), conversation="second")
        return 5.0

    one.clock = clock
    with refusal("store_changed"):
        one.open(id).think("Secret.")
    assert texts(two, "second") == ["Step 1 of 9."]


def test_a_session_imported_again_without_its_secret_is_read_afresh(workers):
    one, two = workers
    id = send(SequentialThinking(store=one), step(1, text="Secret."), step(2), step(3)).session_id
    old = two.open(id)
    two.delete(id)
    first = attrs.evolve(old.thought(1), text="Removed.")
    two.add(Session.restore(old.header, [first, *old.thoughts[1:]]))
    assert "1: Removed." in Recall(one).call({}, conversation="c").data["thoughts"]


def move_another_in(path):
    SqliteStore(other := path.with_name("other.db")).close()
    other.replace(path)


def make_anew(path):
    for file in path.parent.iterdir():
        file.unlink()
    SqliteStore(path).close()


def copy_a_smaller_one_over(path):
    SqliteStore(other := path.with_name("other.db")).close()
    shutil.copyfile(other, path)


@pytest.mark.parametrize(
    "lose",
    [
        Path.unlink,
        lambda path: path.rename(path.with_name("moved.db")),
        lambda path: shutil.rmtree(path.parent),
        lambda path: os.truncate(path, 0),
        lambda path: Path(f"{path}-wal").unlink(),
        move_another_in,
        make_anew,
        copy_a_smaller_one_over,
    ],
)
def test_nothing_is_acknowledged_once_the_file_is_lost(tmp_path, lose, caplog):
    path = tmp_path / "store" / "sessions.db"
    with SqliteStore(path) as store:
        send(SequentialThinking(store=store), step(1, text="x" * 50_000), conversation="old")
    with SqliteStore(path) as store:
        tool = SequentialThinking(store=store)
        held = store.open(send(tool, step(1)).session_id)
        lose(path)
        reply = send(tool, step(2))
        assert (reply.code, str(path) in reply.text) == ("store_changed", False)
        assert str(path) in caplog.text
        with refusal("store_changed", "deleted or replaced", unchanged=held):
            held.think("Lost?")
        with refusal("store_changed"):
            store.create()


def test_a_vacuum_is_not_taken_for_a_replaced_file(tmp_path):
    path = tmp_path / "sessions.db"
    with SqliteStore(path) as store:
        tool = SequentialThinking(store=store)
        send(tool, step(1, text="x" * 50_000), conversation="old")
        store.delete_conversation("old")
        send(tool, step(1))
        size = path.stat().st_size
        execute(path, "VACUUM")
        execute(path, "PRAGMA wal_checkpoint(TRUNCATE)")
        assert path.stat().st_size < size
        assert send(tool, step(2)).thought.number == 2
