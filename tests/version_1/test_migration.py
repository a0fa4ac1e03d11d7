"""Databases that release 0.1.0 made, with sessions under way, on both engines."""

import json
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest
from databases import execute, fork, in_processes, is_postgres
from version_1 import fuzz
from version_1.calls import CALLS

from thoughtline import tools
from thoughtline.serializers import to_data
from thoughtline.stores import open_store, schema

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
HERE = Path(__file__).parent
SESSIONS = dict(zip(CALLS, ("old1", "old2", "old3", "old4"), strict=True))


@pytest.fixture
def old(request, location):
    if is_postgres(location):
        request.getfixturevalue("server").restore(location, (HERE / "calls.sql").read_bytes())
    else:
        shutil.copy(HERE / "calls.db", location)
    return location


@pytest.fixture
def store(old):
    with open_store(old, create=False) as store:
        yield store


def saved(location):
    """Each session's header and thoughts, straight from the tables."""
    sessions = execute(location, "SELECT position, id, header FROM thoughtline_sessions")
    thoughts = execute(location, "SELECT session, data FROM thoughtline_thoughts ORDER BY number")
    return {
        id: (
            json.loads(header),
            [json.loads(data) for owner, data in thoughts if owner == position],
        )
        for position, id, header in sessions
    }


def opened(location):
    with open_store(location, create=False) as store:
        sessions = [to_data(store.open(summary.id)) for summary in store.list()]
    return {data["session"]["id"]: (data["session"], data["thoughts"]) for data in sessions}


def version(location):
    return execute(location, "SELECT version FROM thoughtline_schema")


def test_every_session_opens_whole(old):
    before = saved(old)
    assert (len(before), version(old)) == (9, [(1,)])
    assert opened(old) == before
    assert version(old) == [(2,)]


@pytest.mark.parametrize("name", CALLS)
def test_a_retry_is_still_known_by_its_id_or_its_content(store, name):
    tool = getattr(tools, name)(store=store)
    first, last = CALLS[name]
    for call, call_id, number in ((first, "call-0", 1), (last, "call-1", 2), (last, None, 2)):
        reply = tool.call(call, conversation="calls", call_id=call_id)
        assert (reply.repeated, reply.session_id) == (True, SESSIONS[name])
        assert reply.thought.number == number
    assert not tool.call(first, conversation="other", call_id="call-0").repeated


@pytest.mark.parametrize("name", CALLS)
def test_the_next_step_joins_its_session(store, name):
    call = {"thought": "On.", "step": "On.", "thoughtNumber": 3, "step_number": 3}
    reply = getattr(tools, name)(store=store).call(call, conversation="calls")
    assert (reply.session_id, reply.thought.number) == (SESSIONS[name], 3)


def test_handles_the_token_and_the_prepared_session_still_work(store):
    recall = tools.Recall(store)
    assert recall.call({}, conversation="calls").session_id == "old4"
    handles = ("5383a494", "ca8af52e", "bd8dc5b8", "23e9501b")
    for handle, id in zip(handles, SESSIONS.values(), strict=True):
        assert recall.call({"session": handle}, conversation="calls").session_id == id
        assert recall.call({"session": handle}, conversation="other").code == "unknown_session"
    call = {"step": "On.", "continuation_id": "1" * 32}
    assert tools.ThinkDeep(store=store).call(call, conversation="new").session_id == "old4"
    call = {"thought": "Begin.", "task": "Something else."}
    assert tools.Reason(store=store).call(call, conversation="prepared").session_id == "old5"
    assert store.delete_conversation("calls") == 4


def test_several_workers_upgrade_it_at_once(old):
    before = saved(old)

    def work(index):
        with open_store(old, create=False) as store:
            tool = tools.Reason(store=store)
            assert tool.call(CALLS["Reason"][0], conversation="calls", call_id="call-0").repeated
            assert not tool.call({"thought": "New."}, conversation=str(index)).is_error

    in_processes(work, 6)
    after = opened(old)
    assert ({id: after[id] for id in before}, len(after)) == (before, len(before) + 6)


def test_a_kill_after_any_statement_leaves_version_1_whole(old):
    before, migrate = saved(old), schema.migrate

    def die_after(last):
        numbers = count(1)

        def doomed(query, statement, values):
            rows = query(statement, values)
            if next(numbers) == last:
                os.kill(os.getpid(), signal.SIGKILL)
            return rows

        schema.migrate = lambda query, words: migrate(lambda *each: doomed(query, *each), words)
        open_store(old).close()

    for last in count(1):
        (process := fork(die_after, last)).join()
        if process.exitcode != -signal.SIGKILL:
            break
        assert (version(old), saved(old)) == ([(1,)], before)
        assert len(execute(old, "SELECT * FROM thoughtline_links")) == 7
    assert (process.exitcode, version(old), last > 15) == (0, [(2,)], True)
    assert opened(old) == before


def test_damaged_files_and_databases_open_or_are_refused_clearly(tmp_path, server):
    files = fuzz.run(fuzz.fuzz_a_file, range(300))
    assert files["files opened"] and files["files refused"]
    for target, place in ((fuzz.fuzz_sqlite, tmp_path / "calls.db"), (fuzz.fuzz_postgres, server)):
        counts = fuzz.run(target, range(3), place)
        assert counts["sessions opened"] and counts["sessions refused"]
    # These seeds make a row with no text, and an index that loses new rows.
    assert fuzz.run(fuzz.fuzz_sqlite, [378, 1918], tmp_path / "calls.db")["corrupt files"] == 2
