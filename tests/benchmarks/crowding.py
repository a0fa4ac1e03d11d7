"""Listing, erasing and a call, in each store, with ten times the sessions stored."""

import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from postgres import Server, find_programs
from timing import best, plain_call, print_comparison, texts

from thoughtline.stores import MemoryStore, PostgresStore, SqliteStore
from thoughtline.tools import Reason, SequentialThinking

FEW, MANY, ROUNDS, REPEATS = 1_000, 10_000, 15, 4
TEXTS = texts(8)


def crowd(store, size):
    """What is sought is the oldest of all, or is spread right through."""
    tool, rare = SequentialThinking(store=store), Reason(store=store)
    oldest = [rare.call(plain_call(rare, f"{n}", 1, 1), conversation="old") for n in range(50)]
    for number in range(size - len(oldest)):
        # Conversations to be erased, with one session each, and one with a twentieth of all.
        name = f"user {number}" if number % 20 else "busy"
        tool.call(plain_call(tool, f"{number} {TEXTS[0]}", 1, 1), conversation=name)
    if isinstance(store, PostgresStore):
        store._select("ANALYZE")  # As autovacuum would within a minute or so.
    middle = store.list(limit=size // 2)[-1]
    users = (f"user {number}" for number in count(1, size // 100))

    def chain():
        for number, text in enumerate(TEXTS, 1):
            assert not tool.call(plain_call(tool, text, number, 8), conversation="busy").is_error

    def erase():
        assert store.delete_conversation(next(users)) == 1

    return {
        "first page": store.list,
        "page from the middle": lambda: store.list(after=middle),
        "page of a conversation": lambda: store.list(conversation="busy", limit=40),
        "page of a rare tool": lambda: store.list(tool="reason"),
        "session by prefix": lambda: store.list(prefix=oldest[0].session_id[:8]),
        "erasing a conversation": erase,
        "chain of 8 calls": chain,
    }


def compare(name, make_store):
    with make_store("few") as small, make_store("many") as large:
        few, many = crowd(small, FEW), crowd(large, MANY)
        for what in few:
            works = (lambda w=side[what]: [w() for _ in range(REPEATS)] for side in (many, few))
            ours, theirs = best(*works, per=REPEATS, rounds=ROUNDS)
            yield f"{name}, {what}, {MANY:,} stored", ours, f"{FEW:,} stored", theirs, "µs", 1.25


def without_fsync(path):
    """Waiting for the disk would hide the rest of the cost."""
    store = SqliteStore(path)
    store._writer.connection.execute("PRAGMA synchronous = OFF")
    return store


def rows():
    yield from compare("Memory", lambda _: MemoryStore())
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        yield from compare("SQLite", lambda name: without_fsync(Path(folder, name)))
        if programs := find_programs():
            server = stack.enter_context(Server(programs))
            yield from compare("PostgreSQL", lambda _: PostgresStore(server.new_database()))


if __name__ == "__main__":
    print_comparison(rows())
