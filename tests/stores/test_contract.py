from datetime import timedelta
from functools import partial
from itertools import count

import pytest
from attrs import evolve
from helpers import refusal, send, step
from hypothesis import given, settings
from hypothesis import strategies as st

from thoughtline import Brief, Session
from thoughtline.notes import Finding
from thoughtline.serializers import JsonLinesSerializer, JsonSerializer, YamlSerializer
from thoughtline.stores import MemoryStore, PostgresStore, SqliteStore, Store, open_store
from thoughtline.testing import StoreContract
from thoughtline.testing.fakes import AWKWARD
from thoughtline.tools import SequentialThinking


class TestMemory(StoreContract):
    def make_store(self):
        return MemoryStore()


class TestSqlite(StoreContract):
    @pytest.fixture(autouse=True)
    def _folder(self, tmp_path):
        self.folder = tmp_path

    def make_store(self):
        return SqliteStore(self.folder / "sessions.db")


class TestPostgres(StoreContract):
    @pytest.fixture(autouse=True)
    def _server(self, server):
        self.server = server

    def make_store(self):
        return PostgresStore(self.server.emptied_database())


@pytest.mark.parametrize("missing", ["read", "write", "recent", "locate", "page", "remove"])
def test_a_half_written_store_is_a_type_error(missing):
    methods = {name: vars(MemoryStore)[name] for name in Store.__abstractmethods__ - {missing}}
    with pytest.raises(TypeError, match=missing):
        type("Half", (Store,), methods)()


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("read", lambda right, id, after: (r := right(id, after)) and evolve(r, token="x")),
        ("write", lambda right, change: right(evolve(change, top=None))),
        ("recent", lambda right, scope, limit: right(scope, limit + 1)),
        ("locate", lambda right, key: None),
        ("page", lambda right, listing: right(evolve(listing, conversation=None))),
        ("remove", lambda right, id, count=None: right(id)),
    ],
)
def test_the_contract_finds_a_fault_in_each_method(name, fault):
    class Faulty(StoreContract):
        def make_store(self):
            store = MemoryStore()
            setattr(store, name, partial(fault, getattr(store, name)))
            return store

    with pytest.raises(AssertionError):
        Faulty().check_all()


TEXT = (
    st.sampled_from(AWKWARD)
    | st.text(min_size=1)
    | st.text(" \n\t#:-'\"\\ab", min_size=1, max_size=200)
).filter(str.strip)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(TEXT | st.just(""), inner, max_size=3)
    ),
    max_leaves=5,
)


@st.composite
def sessions(draw):
    session = Session(
        Brief(draw(TEXT), constraints=[draw(TEXT)]),
        conversation=draw(TEXT),
        metadata={"k": draw(VALUES)},
    )
    session.branch(
        draw(TEXT.filter(lambda name: name != "main")), draw(TEXT), confidence=draw(st.floats(0, 1))
    )
    session.propose(
        draw(TEXT),
        statement=draw(TEXT),
        notes=[Finding(draw(TEXT))],
        metadata={draw(TEXT): draw(VALUES)},
    )
    return session


def test_any_session_survives_every_format_and_store(location):
    with open_store(location) as writer, open_store(location) as reader:
        memory = MemoryStore()

        @settings(max_examples=60)
        @given(sessions())
        def round_trip(session):
            writer.add(session)
            copies = [memory.add(session), reader.open(session.id)]
            copies += [
                s.loads(s.dumps(session))
                for s in (JsonSerializer(), JsonLinesSerializer(), YamlSerializer())
            ]
            for copy in copies:
                assert copy == session
                assert repr(copy.metadata) == repr(session.metadata)  # True is not 1, nor is 1.0.

        round_trip()


def test_a_full_memory_store_refuses_new_sessions_and_drops_none(caplog):
    store = MemoryStore(max_sessions=2)
    tool = SequentialThinking(store=store)
    reply = send(tool, step(1, 3), step(1, 4), step(1, 5))
    assert reply.code == "store_full"
    assert "raise max_sessions" in caplog.text
    assert "max_sessions" not in reply.text
    assert send(tool, step(2, 3)).thought.number == 2
    store.delete(store.list()[0].id)
    assert not send(tool, step(1, 5)).is_error


def test_a_memory_store_keeps_nothing_for_refused_or_deleted_conversations():
    store = MemoryStore(clock=count().__next__)
    tool = SequentialThinking(store=store, strict=True)
    tool.call(step(1), conversation="kept", call_id="x")
    send(tool, step(5), conversation="refused")
    assert store.prune(timedelta()) == 1
    assert store._conversations == {}


@pytest.mark.parametrize(
    "act",
    [
        lambda store: store.prune(30),
        lambda store: store.prune(timedelta(days=-1)),
        lambda store: store.list(limit=0),
        lambda store: store.list(after="id"),
        lambda store: store.list(prefix=None),
        lambda store: store.list(conversation=5),
        lambda store: store.create(on_thought=5),
    ],
)
def test_bad_arguments_change_nothing(act):
    store = MemoryStore()
    store.create()
    with refusal("invalid_value"):
        act(store)
    assert len(store.list()) == 1
