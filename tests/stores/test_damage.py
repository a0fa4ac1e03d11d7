"""One damaged row is named in the log, and holds up nothing else."""

from datetime import timedelta

import pytest
from databases import execute, is_postgres
from helpers import refusal, send, step

from thoughtline.stores import open_store
from thoughtline.testing import FixedClock
from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep

THOUGHT = "UPDATE thoughtline_thoughts SET {} WHERE session = 2 AND number = {}"
HEADER = "UPDATE thoughtline_sessions SET header = {} WHERE position = 2"
MISSING = "DELETE FROM thoughtline_thoughts WHERE session = 2 AND number = {}"
# Each has what the log must say, and whether listing reads the row.
DAMAGE = {
    "bad JSON": (THOUGHT.format("data = '{'", 1), "Thought 1 is not JSON", True),
    "bad JSON last": (THOUGHT.format("data = ''", 3), "Thought 3 is not JSON", False),
    "not an object": (THOUGHT.format("data = '[]'", 2), "Thought 2", False),
    "a wrong type": (THOUGHT.format("""data = '{"number":1,"text":5}'""", 1), "Thought 1", True),
    "a broken rule": (
        THOUGHT.format("""data = '{"number":2,"text":"a","total":9,"cites":[7]}'""", 2),
        "Thought 2 breaks a rule",
        False,
    ),
    "first missing": (MISSING.format(1), "Thought 1 is missing", True),
    "middle missing": (MISSING.format(2), "Thought 2 is missing", False),
    "a bad header": (HEADER.format("'{'"), "Its header is not JSON", True),
    "another's header": (
        HEADER.format("(SELECT header FROM thoughtline_sessions WHERE position = 1)"),
        "another session's",
        True,
    ),
    # PostgreSQL can't hold these.
    "SQLite bad UTF-8": (THOUGHT.format("data = CAST(x'22ff22' AS TEXT)", 1), "not UTF-8", True),
    "SQLite bad UTF-8 header": (HEADER.format("CAST(x'ff' AS TEXT)"), "not UTF-8", True),
    "SQLite blob": (THOUGHT.format("data = x'00ff'", 1), "not text", True),
    "SQLite word for a number": (THOUGHT.format("number = 'x'", 3), "Thought 3 is missing", False),
}


def call(number):
    return {**step(number), "step": f"Step {number}.", "step_number": number, "findings": "None."}


def fill(location, kind=SequentialThinking):
    """The ids of three sessions, in conversations a, b and c. The second is to be damaged."""
    with open_store(location) as store:
        tool = kind(store=store, clock=FixedClock())
        return [send(tool, call(1), call(2), call(3), conversation=c).session_id for c in "abc"]


def kinds_of_damage():
    for name, damage in DAMAGE.items():
        for database in ("sqlite",) if name.startswith("SQLite") else ("sqlite", "postgres"):
            yield pytest.param(database, *damage, id=f"{database}, {name}")


@pytest.mark.parametrize(
    ("location", "statement", "cause", "is_listed_from"),
    [*kinds_of_damage()],
    indirect=["location"],
)
@pytest.mark.parametrize("erase", ["delete", "prune", "delete_conversation"])
def test_damage_is_named_passed_over_and_erased(
    location, statement, cause, is_listed_from, erase, caplog
):
    a, b, c = fill(location)
    execute(location, statement)
    with open_store(location) as store:
        with refusal("damaged", cause):
            store.open(b)
        first = store.list(limit=2)
        listed = [summary.id for summary in first + store.list(after=first[-1])]
        assert (listed, b in caplog.text) == (
            ([c, a], True) if is_listed_from else ([c, b, a], False)
        )
        caplog.clear()
        tool = SequentialThinking(store=store)
        assert send(tool, step(4), conversation="b").code == "damaged"
        assert b in caplog.text
        assert cause in caplog.text
        assert "damaged" in send(tool, step(1), conversation="b").data["notice"]
        assert send(tool, step(2), conversation="b").thought.number == 2
        assert [session.count for session in tool.sessions("b")] == [2]
        if erase == "delete":
            store.delete(b)
        elif erase == "prune":
            assert store.prune(timedelta(days=1)) == 3
        else:
            assert store.delete_conversation("b") == 2
    for table in ("thoughts", "scopes", "keys"):
        assert execute(location, f"SELECT * FROM thoughtline_{table} WHERE session = 2") == []


@pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning, Reason, ThinkDeep])
def test_every_tool_starts_afresh_and_recall_goes_on(location, kind):
    fill(location, kind)
    execute(location, THOUGHT.format("data = '{'", 2))
    with open_store(location) as store:
        assert "Step" not in Recall(store).call({}, conversation="b").text
        reply = send(kind(store=store), call(1), call(2), conversation="b")
        assert reply.thought.number == 2
        assert Recall(store).call({}, conversation="b").session_id == reply.session_id


def test_a_page_of_nothing_but_damage_does_not_end_the_listing(location):
    a, *_ = fill(location)
    execute(location, "UPDATE thoughtline_sessions SET header = '' WHERE position > 1")
    with open_store(location) as store:
        assert [summary.id for summary in store.list(limit=1)] == [a]


def test_a_session_whose_own_row_is_gone_can_still_be_erased(location):
    a, _, c = fill(location)
    # As SQLite's shell deletes: with no cascade.
    no_cascade = "SET session_replication_role = replica;" if is_postgres(location) else ""
    execute(location, f"{no_cascade} DELETE FROM thoughtline_sessions WHERE position = 2")
    with open_store(location) as store:
        assert [summary.id for summary in store.list()] == [c, a]
        reply = send(SequentialThinking(store=store), step(1), step(2), conversation="b")
        assert reply.thought.number == 2
        store.delete_conversation("b")
    assert execute(location, "SELECT * FROM thoughtline_thoughts WHERE session = 2") == []
