"""Seeded damage to version 1 files and databases. Only a clear refusal may come out.

Run it with a target (files, sqlite or postgres) and a number of seeds. The tests run a few.
"""

import json
import logging
import random
import resource
import signal
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path

from version_1.calls import CALLS

from thoughtline import FormatError, StoreError, tools
from thoughtline.planning import handoff
from thoughtline.serializers.files import BY_SUFFIX
from thoughtline.stores import open_store, sqlite

HERE = Path(__file__).parent
CHANGES_TO_A_DATABASE = 16
ODD = [None, True, 0, -1, 2, 99, 2**63, 0.5, 1e308, float("nan"), "", " ", "main", "hyp_001"]
ODD += ["review", "\ud800", "\0", "x" * 300, [], [1], [0, 0], [[]], {}, {"type": "gap"}]
# What either database lets a column of each type hold. SQLite takes any of them anywhere.
CELLS = {
    int: [0, -1, 1, 2, 3, 5, 8, 2**31 - 1],
    float: [0.0, -1.0, 1e308, float("inf"), float("nan")],
    str: ["", " ", "reason", "old1", "1" * 32, "\t", "é" * 300],
    bytes: [b"", b"\xff", b"\0" * 16],
    bool: [True, False],
}
TABLES = {
    "thoughts": ["data"] * 8 + ["session", "number", "written_at", "finished", "content", "call"],
    "sessions": ["header"] * 4 + ["id", "created", "tool", "token"],
    "links": ["session", "conversation", "tool", "handle", "turn"],
}


def changed_value(value, draw):
    if not value or not isinstance(value, dict | list) or draw.random() < 0.05:
        return draw.choice(ODD)
    key = draw.choice([*value] if isinstance(value, dict) else range(len(value)))
    if draw.random() < 0.2:
        del value[key]
    else:
        value[key] = changed_value(value[key], draw)
    return value


def changed_bytes(data, draw):
    """Other JSON values or, as often, other bytes."""
    with suppress(ValueError):
        if draw.random() < 0.5:
            return json.dumps(changed_value(json.loads(data), draw)).encode()
    start, other = (draw.randrange(len(data) + 1) for _ in range(2))
    put = draw.choice(
        [b"", draw.randbytes(1), b"%d" % draw.randrange(12), data[other : other + 30]]
    )
    return data[:start] + put + data[start + draw.choice([0, 1, 1, 9, len(data)]) :]


@contextmanager
def counted(counts, what):
    try:
        yield
    except (FormatError, StoreError) as error:
        assert error.problem.encode()
        counts[f"{what} refused"] += 1
    else:
        counts[f"{what} opened"] += 1


@cache
def saved_files():
    files = sorted(file for file in HERE.iterdir() if file.suffix in BY_SUFFIX)
    seeds = [(BY_SUFFIX[file.suffix](), file.read_bytes()) for file in files]
    # The short ones most, and YAML least, which is for the time that they take.
    return seeds, [(0.1 if f.suffix == ".yaml" else 1) / f.stat().st_size for f in files]


def fuzz_a_file(draw, counts):
    ((serializer, data),) = draw.choices(*saved_files())
    with counted(counts, "files"):
        session = serializer.loads(changed_bytes(data, draw))
        handoff(session).markdown().encode()


def change_rows(connection, row_id, mark, draw, counts):
    """Change single cells, or delete rows, as far as the database's constraints allow."""
    changes = 0
    while changes < CHANGES_TO_A_DATABASE:
        (name,) = draw.choices([*TABLES], [3, 1, 1])
        table, column = f"thoughtline_{name}", draw.choice(TABLES[name])
        key = "session" if name == "links" else row_id
        rows = connection.execute(f"SELECT {key}, {column} FROM {table} ORDER BY 1").fetchall()
        id, old = draw.choice(rows)
        if column in ("data", "header") and isinstance(old, str):
            new = changed_bytes(old.encode(errors="surrogateescape"), draw)
            new = new if row_id == "rowid" else new.decode(errors="replace")
            change, values = f"UPDATE {table} SET {column} = CAST({mark} AS TEXT)", [new]
        elif draw.random() < 0.1 and len(rows) > 3:
            change, values = f"DELETE FROM {table}", []
        else:
            kind = draw.choice([*CELLS]) if row_id == "rowid" or old is None else type(old)
            change, values = f"UPDATE {table} SET {column} = {mark}", [draw.choice(CELLS[kind])]
        with suppress(connection.DatabaseError):
            connection.execute(f"{change} WHERE {key} = {mark}", [*values, id])
            changes += 1
    counts["changed rows"] += changes


def use(location, draw, counts, may_refuse):
    """Migrate, then read, call and erase. Damage to single rows must stop none of that."""
    with (
        counted(counts, "databases") if may_refuse else nullcontext(),
        open_store(location, create=False) as store,
    ):
        store.timeout = 2
        for summary in store.list():
            with counted(counts, "sessions"):
                store.open(summary.id)
        name = draw.choice([*CALLS])
        tool = getattr(tools, name)(store=store)
        for call in reversed(CALLS[name]):
            reply = tool.call(call, conversation="calls")
            assert reply.text.encode()
            assert may_refuse or not str(reply.code).startswith("store_"), reply.code
        store.delete_conversation("calls")
        store.prune(timedelta())


def fuzz_sqlite(draw, counts, path):
    data = bytearray((HERE / "calls.db").read_bytes())
    is_corrupt = draw.random() < 0.1
    if is_corrupt:  # Below the rows: in SQLite's own pages.
        for _ in range(4):
            page = draw.randrange(0, len(data), 4096)
            data[page + draw.randrange(-200 if page else 0, 120)] = draw.randrange(256)
        counts["corrupt files"] += 1
    else:
        data[18:20] = b"\1\1"  # Not in WAL mode, which a database in memory can't be.
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.deserialize(data)
            connection.text_factory = lambda text: text.decode(errors="surrogateescape")
            change_rows(connection, "rowid", "?", draw, counts)
            data = connection.serialize()
    for file in path.parent.iterdir():
        file.unlink()
    path.write_bytes(data)
    use(path, draw, counts, is_corrupt)


def fuzz_postgres(draw, counts, server):
    import psycopg

    server.restore(url := server.emptied_database(), (HERE / "calls.sql").read_bytes())
    with psycopg.connect(url, autocommit=True) as connection:
        change_rows(connection, "ctid", "%s", draw, counts)
    use(url, draw, counts, False)


def run(target, seeds, *arguments, seconds=0):
    counts = Counter()
    for seed in seeds:
        if seconds:
            signal.setitimer(signal.ITIMER_PROF, seconds)  # Which ends the process.
        try:
            target(random.Random(seed), counts, *arguments)
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
    return counts


def main(target, count):
    logging.disable()
    if target == "postgres":
        from postgres import Server, find_programs

        with Server(find_programs()) as server:
            return run(fuzz_postgres, range(count), server, seconds=5)
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    if target == "files":
        return run(fuzz_a_file, range(count), seconds=5)
    sqlite._SETTINGS += ("synchronous = OFF",)
    with tempfile.TemporaryDirectory() as folder:
        return run(fuzz_sqlite, range(count), Path(folder, "calls.db"), seconds=5)


if __name__ == "__main__":
    print(dict(main(sys.argv[1], int(sys.argv[2]))))
