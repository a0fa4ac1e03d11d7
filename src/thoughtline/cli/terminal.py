"""What differs between a terminal and a pipe: colour, width and progress."""

import os
import sys
import time
from typing import BinaryIO, Self

from thoughtline import InputError, Session
from thoughtline.escaping import for_terminal

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def one_line(text: str) -> str:
    return " ".join(for_terminal(text).split())


def complain(message: str) -> None:
    print(f"thoughtline: {one_line(message)}", file=sys.stderr)


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise InputError("invalid_value", "Standard input is closed.", "Connect it to a pipe.")
    return sys.stdin.buffer


def width() -> int | None:
    """The terminal's width, or None in a pipe."""
    from shutil import get_terminal_size

    return get_terminal_size().columns if sys.stdout.isatty() else None


def print_session(session: Session) -> None:
    from thoughtline.views import to_text

    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    sys.stdout.write(to_text(session, width=width(), color=sys.stdout.isatty() and not plain))


class Progress:
    """A status line on standard error, once work has gone on long enough to need one."""

    def __init__(self) -> None:
        self._next = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else None
        self._drawn = 0

    @property
    def due(self) -> bool:
        """Whether `show` would draw now."""
        return self._next is not None and time.monotonic() >= self._next

    def show(self, status: str) -> None:
        if self.due:
            print(f"\r{status:<{self._drawn}}", end="", file=sys.stderr, flush=True)
            self._next, self._drawn = time.monotonic() + _REDRAW_SECONDS, len(status)

    def clear(self) -> None:
        if self._drawn:
            print(f"\r{'':<{self._drawn}}\r", end="", file=sys.stderr, flush=True)
            self._drawn = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()
