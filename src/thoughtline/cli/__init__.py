"""The `thoughtline` command: from its arguments to a function, and from a failure to one line."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from thoughtline import ReasoningError
from thoughtline.cli.options import not_blank
from thoughtline.cli.terminal import complain

__all__ = ["main"]

# A command's module has `add_NAME_arguments` and `run_NAME`. Only the chosen one is imported.
_COMMANDS = {
    "replay": ("replay", "run the thinking calls in an agent's log, and print their sessions"),
    "list": ("sessions", "list stored sessions, newest first"),
    "show": ("sessions", "print a session"),
    "export": ("sessions", "write a session as a view or in a file format"),
    "prune": ("sessions", "delete old sessions, or a conversation's"),
    "skill": ("mcp", "print the skill that teaches an agent to use the tools"),
    "mcp": ("mcp", "serve the tools over MCP"),
}
# What a shell reports for a process ended by SIGINT or SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if sys.stderr is None:  # Or `print` would send complaints to standard output.
        sys.stderr = io.StringIO()
    if sys.stdout is None:
        complain(f"Standard output is closed. To discard it, send it to {os.devnull}.")
        return 1
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # On Windows, a pipe defaults to a code page.
    try:
        status = _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        _drop_unwritable_output()
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        _drop_unwritable_output()
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return 1
    except (ReasoningError, ImportError) as error:
        complain(str(error))
        return 1
    return status


def _drop_unwritable_output() -> None:
    """Or Python would fail again, and say so, when it flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
        return int(args.run(args))
    else:
        parser.print_help()
    return 0


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser(prog="thoughtline", description="Replay, read and keep agents' reasoning.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (module_name, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            command.register("type", None, not_blank)  # For each argument that names no type.
            module = import_module(f"thoughtline.cli.{module_name}")
            getattr(module, f"add_{name}_arguments")(command)
            command.set_defaults(run=getattr(module, f"run_{name}"))
    return parser


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message}. See '{self.prog} --help'.")
        self.exit(2)
