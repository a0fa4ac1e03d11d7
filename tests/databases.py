"""Acting on a store's database from outside, as an operator or another worker would."""

import multiprocessing
import sqlite3
from contextlib import closing


def is_postgres(location):
    return "://" in str(location)


def execute(location, statement):
    if is_postgres(location):
        import psycopg

        with psycopg.connect(location, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(location, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def fork(target, *arguments):
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    return process


def in_processes(work, count=4):
    processes = [fork(work, index) for index in range(count)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * count
