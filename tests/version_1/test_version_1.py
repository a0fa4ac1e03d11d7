"""What the first release wrote must open, whole, in every later one. Never rewrite these files."""

import json
import shutil
from pathlib import Path

import pytest

from thoughtline.serializers import load, to_data
from thoughtline.stores import SqliteStore
from thoughtline.tools import Reason, ThinkDeep

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("*.json"))
TOKEN = "0" * 32
FIRST_STEP = {
    "step": "Read the log é.",
    "step_number": 1,
    "total_steps": 2,
    "next_step_required": True,
    "findings": "Two restarts.",
    "issues_found": [{"description": "No limit.", "severity": "low"}],
}


@pytest.fixture
def store(tmp_path):
    with SqliteStore(shutil.copy(HERE / "sessions.db", tmp_path), create=False) as store:
        yield store


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_nothing_is_lost_from_a_file_or_the_database(file, store):
    session, saved = load(file), json.loads(file.read_bytes())
    assert {**to_data(session), "version": 1} == saved
    assert store.open(session.id) == session


@pytest.mark.parametrize("name", ["full.json", "full.jsonl", "full.yaml"])
def test_each_format_still_means_the_same(name):
    session = load(HERE / name)
    assert session == load(HERE / "full.json")
    assert [thought.number for thought in session.live()] == [2, 3, 5, 6, 7, 8, 9, 10, 11]
    assert [h.status for h in session.hypotheses.values()] == ["refuted", "proposed"]
    assert [branch.status for branch in session.branches.values()] == ["kept", "discarded"]


def test_call_ids_tokens_and_handles_still_work(store):
    tool = ThinkDeep(store=store)
    retry = tool.call(FIRST_STEP, conversation="old", call_id="call-1")
    assert (retry.repeated, retry.data["continuation_id"]) == (True, TOKEN)
    resumed = tool.call({"step": "Go on.", "continuation_id": TOKEN}, conversation="new")
    assert (resumed.session_id, resumed.thought.number) == ("s0000001", 2)
    reply = Reason(store=store).call(
        {"thought": "More.", "session": "89142921"}, conversation="old"
    )
    assert reply.data["thought"] == 2
