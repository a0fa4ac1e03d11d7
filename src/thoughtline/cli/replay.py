"""`thoughtline replay`: read a log, run its thinking calls, and report, store and print."""

import argparse
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from typing_extensions import override

from thoughtline import InputError, Session, StoreError
from thoughtline.cli.options import add_limit_options, chosen_limits, store_location
from thoughtline.cli.recorded_calls import NO_LIMITS, Replay, SeenResults
from thoughtline.cli.sessions import READ_A_STORE, refuse_a_database
from thoughtline.cli.terminal import Progress, complain, print_session, standard_input
from thoughtline.planning import audit
from thoughtline.stores import open_store
from thoughtline.transcripts.json_stream import Problem
from thoughtline.transcripts.log import Log
from thoughtline.transcripts.pairing import Exchange
from thoughtline.views.outline import counted

_AUDIT_FAILED = 3


def add_replay_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="an agent's log, messages or calls; - is standard input")
    parser.add_argument("--store", help="keep the sessions here (default: keep nothing)")
    parser.add_argument(
        "--audit", action="store_true", help=f"exit with {_AUDIT_FAILED} if any audit fails"
    )
    add_limit_options(parser, default="no limit")


def run_replay(args: argparse.Namespace) -> int:
    log = Log()
    replay = Replay(log, chosen_limits(args, NO_LIMITS))
    kept: set[str] = set()
    try:
        _replay_file(args.file, log, replay)
        _report(log, replay)
        sessions = list(replay.sessions.values())
        if args.store and sessions:
            _store(sessions, store_location(args), kept)
        for count, session in enumerate(sessions):
            print("\n" if count else "", end="")
            print_session(session)
        failed = sum(not audit(session).passed for session in sessions) if args.audit else 0
    except (KeyboardInterrupt, StoreError) as stop:
        if kept:
            complain(
                f"Stopped. Stored {len(kept):,} of {counted(len(replay.sessions), 'session')}."
            )
        elif args.store and isinstance(stop, KeyboardInterrupt):
            complain("Stopped. No session was stored.")
        raise
    if failed:
        sys.stdout.flush()
        complain(f"The audit failed for {failed:,} of {counted(len(sessions), 'session')}.")
    return 1 if log.problem_count else _AUDIT_FAILED if failed else 0


def _replay_file(file: str, log: Log, replay: Replay) -> None:
    piped = file == "-"
    if not piped:
        refuse_a_database(Path(file), READ_A_STORE)
    with ExitStack() as stack:
        progress = stack.enter_context(Progress())
        stream = again = standard_input() if piped else stack.enter_context(Path(file).open("rb"))
        if not stream.seekable():  # Quotes need a second reading, which a pipe can't give.
            again = stack.enter_context(TemporaryFile())
            stream = io.BufferedReader(_CopyingReader(stream, again))
        start = again.tell()
        size = 0 if piped else os.fstat(again.fileno()).st_size
        exchanges = log.read_file(stream, "standard input" if piped else file)
        calls = replay.select(_with_progress(exchanges, stream, size, progress))
        seen = None
        if replay.needs_results(calls):
            again.seek(start)
            seen = SeenResults(calls, Log().read_file(again, log.name))
        for count, call in enumerate(calls):
            progress.show(f"Replayed {count:,} of {counted(len(calls), 'call')}")
            replay.run(call, seen.before(call) if seen else None)


class _CopyingReader(io.RawIOBase):
    def __init__(self, source: BinaryIO, copy: BinaryIO) -> None:
        self._source, self._copy = source, copy

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int:
        data = self._source.read(len(buffer))
        buffer[: len(data)] = data
        return self._copy.write(data)


def _with_progress(
    exchanges: Iterator[Exchange], stream: BinaryIO, size: int, progress: Progress
) -> Iterator[Exchange]:
    for count, exchange in enumerate(exchanges, 1):
        if progress.due:
            share = f" ({stream.tell() / size:.0%})" if size else ""
            progress.show(f"Read {counted(count, 'call')}{share}")
        yield exchange


def _report(log: Log, replay: Replay) -> None:
    for problem in log.problems:
        complain(f"{log.name}, {problem}")
    if more := log.problem_count - len(log.problems):
        complain(f"{log.name} has {counted(more, 'more problem')}.")
    if replay.guesses:
        warning = (
            "Warning: no tool result says which session this call means, so that was guessed "
            f"({counted(len(replay.guesses), 'call')} in all). Replay a log that has the results."
        )
        complain(f"{log.name}, {Problem(replay.guesses[0], warning)}")
    skipped = f"Skipped {counted(replay.skipped, 'call')} that the original server refused."
    if not (replay.sessions or log.problem_count):
        tools = "Those are calls to sequentialthinking, deep_reasoning, thinkdeep and reason."
        problem_text = f"{log.name}: this log holds no thinking call to replay."
        raise InputError("no_calls", problem_text, skipped if replay.skipped else tools)
    if replay.skipped:
        complain(skipped)


def _store(sessions: list[Session], location: str, kept: set[str]) -> None:
    """Adds to `kept` as it goes, so that the caller knows how far it got."""
    with open_store(location) as store, Progress() as progress:
        for session in sessions:
            progress.show(f"Stored {len(kept):,} of {counted(len(sessions), 'session')}")
            try:
                store.add(session)
                kept.add(session.id)
            except KeyboardInterrupt:  # It may have come just after the commit.
                kept.update(summary.id for summary in store.list(prefix=session.id))
                raise
