"""A stored step beside a bare commit, in a crowded store, and from several workers."""

import multiprocessing
import sqlite3
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from postgres import Server, find_programs
from timing import best, chains, print_comparison, texts

from thoughtline.stores import PostgresStore, SqliteStore
from thoughtline.tools import SequentialThinking


def bare_commits(path):
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (text)"
    )
    rows = [(text,) for text in texts(400)]
    return lambda: [connection.execute("INSERT INTO log VALUES (?)", row) for row in rows]


def crowd(path):
    """100,000 sessions, a tenth of them in the conversation that is timed."""
    with SqliteStore(path) as store:
        store._writer.connection.execute("PRAGMA synchronous = OFF")
        tool = SequentialThinking(store=store)
        for number in range(100_000):
            call = {
                "thought": f"{number} " * 60,
                "thoughtNumber": 1,
                "totalThoughts": 1,
                "nextThoughtNeeded": False,
            }
            tool.call(call, conversation=str(number) if number % 10 else "c")
    return path


def sqlite_rows():
    with (
        tempfile.TemporaryDirectory() as folder,
        SqliteStore(Path(folder, "empty.db")) as empty,
        SqliteStore(crowd(Path(folder, "crowded.db"))) as crowded,
    ):
        tool = SequentialThinking(store=empty)
        works = (chains(tool, 8), chains(tool, 50), chains(SequentialThinking(store=crowded), 8))
        bare, short, long, busy = best(bare_commits(Path(folder, "bare.db")), *works, per=400)
    yield "SQLite call, chains of 8", short, "a bare commit", bare, "µs", 2
    yield "SQLite call, chains of 50", long, "a bare commit", bare, "µs", 2
    yield "SQLite call, 100,000 sessions stored", busy, "a new store", short, "µs", 1.1


def worker(url, name, gate):
    with PostgresStore(url) as store:
        work = chains(SequentialThinking(store=store), 8, conversation=name)
        for _ in range(3):
            gate.wait()
            work()
        gate.wait()


def steps_a_second(server, count):
    url, gate = server.new_database(), multiprocessing.Barrier(count + 1, timeout=120)
    workers = [
        multiprocessing.Process(target=worker, args=(url, str(n), gate)) for n in range(count)
    ]
    for process in workers:
        process.start()
    marks = [(gate.wait(), time.perf_counter())[1] for _ in range(4)]
    for process in workers:
        process.join()
    return 400 * count / min(end - start for start, end in pairwise(marks))


def rows():
    yield from sqlite_rows()
    if programs := find_programs():
        with Server(programs, fsync=True) as server:
            eight, one = steps_a_second(server, 8), steps_a_second(server, 1)
        yield "PostgreSQL, 8 workers", eight, "1 worker", one, "steps/s", None


if __name__ == "__main__":
    print_comparison(rows())
