"""From a command line to the module that runs it, and from a failure to one line."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from thoughtline.cli.terminal import complain
from thoughtline.core.errors import ReasoningError

DEFAULT_STORE = "~/.thoughtline/sessions.db"

# Each is a module here with `add_arguments` and `run`. Only the chosen one is imported.
_COMMANDS = {
    "replay": "run recorded tool calls, and print their sessions",
    "list": "list stored sessions, newest first",
    "show": "print a session",
    "export": "write a session as a view or in a file format",
    "prune": "delete old sessions",
    "skill": "print the skill that teaches an agent to use the tools",
    "mcp": "serve the tools over MCP",
}
_STORE_HELP = (
    f"a SQLite file, a postgresql:// URL or memory (default: $THOUGHTLINE_STORE or {DEFAULT_STORE})"
)
# What a shell reports for a process ended by SIGINT or SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # On Windows, a pipe defaults to a code page.
    try:
        status = _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # Or Python would fail again, and say so, when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return 1
    except (ReasoningError, ImportError) as error:
        complain(str(error))
        return 1
    return status


def _run(argv: Sequence[str]) -> int:
    parser = _parser(argv[0] if argv else None)
    try:
        args = parser.parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    if args.version:
        from importlib.metadata import version

        print(f"thoughtline {version('thoughtline')}")
    elif args.command:
        location = args.store or os.environ.get("THOUGHTLINE_STORE") or DEFAULT_STORE
        return int(args.run(args, os.path.expanduser(location)))  # noqa: PTH111 (it may be a URL)
    else:
        parser.print_help()
    return 0


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(prog="thoughtline", description="Replay, read and keep agents' reasoning.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"thoughtline.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, store=None)
            if name not in ("replay", "skill"):
                command.add_argument("--store", help=_STORE_HELP)
    return parser


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message}. See '{self.prog} --help'.")
        self.exit(2)
