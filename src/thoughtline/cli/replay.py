"""`thoughtline replay`."""

import argparse
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from thoughtline.cli.finding import READ_A_STORE, refuse_a_database
from thoughtline.cli.replaying import Replay
from thoughtline.cli.terminal import Progress, complain, print_session
from thoughtline.core.errors import InputError
from thoughtline.core.session import Session
from thoughtline.planning import audit
from thoughtline.stores import open_store
from thoughtline.views.outline import counted

_AUDIT_FAILED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="tool calls or a transcript; - is standard input")
    parser.add_argument("--store", help="keep the sessions here (default: keep nothing)")
    parser.add_argument(
        "--audit", action="store_true", help=f"exit with {_AUDIT_FAILED} if any audit fails"
    )


def run(args: argparse.Namespace, location: str) -> int:
    piped = args.file == "-"
    refuse_a_database(Path(args.file), READ_A_STORE)
    with nullcontext(sys.stdin.buffer) if piped else Path(args.file).open("rb") as stream:
        size = 0 if piped else os.fstat(stream.fileno()).st_size
        sessions, clean = _replay(stream, "standard input" if piped else args.file, size)
    if args.store and sessions:
        with open_store(location) as store, Progress() as progress:
            for count, session in enumerate(sessions):
                progress.show(f"Stored {count:,} of {len(sessions):,} sessions")
                store.add(session)
    for count, session in enumerate(sessions):
        print("\n" if count else "", end="")
        print_session(session)
    failed = sum(not audit(session).passed for session in sessions) if args.audit else 0
    if failed:
        sys.stdout.flush()
        complain(f"The audit failed for {failed:,} of {counted(len(sessions), 'session')}.")
    return 1 if not clean else _AUDIT_FAILED if failed else 0


def _replay(stream: BinaryIO, name: str, size: int) -> tuple[list[Session], bool]:
    """The sessions, and whether every line was good."""
    replay, clean = Replay(), True
    with Progress() as progress:
        for problem in replay.feed(stream):
            if problem:
                progress.clear()
                complain(f"{name}, {problem.place}: {problem.message}")
                clean = clean and problem.only_a_warning
            share = f"{stream.tell() / size:.0%}, " if size else ""
            progress.show(f"Replaying: {share}{counted(len(replay.sessions), 'session')}")
    if clean and not replay.sessions:
        problem_text = f"{name} holds no call to a tool that can be replayed."
        remedy = "Those are sequentialthinking, deep_reasoning, thinkdeep and reason."
        raise InputError("no_calls", problem_text, remedy)
    return list(replay.sessions.values()), clean
