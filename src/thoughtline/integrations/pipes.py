"""Standard input and standard error, as a server that must not stall needs them."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from queue import Full, Queue
from threading import Thread
from typing import Self

# An escaped backslash and a whole pair are matched only so that they are stepped over.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_BACKLOG = 256
_LAST_CHANCE = 0.5


def without_lone_surrogates(json: str) -> str:
    """JSON with U+FFFD for each escaped lone surrogate, which the SDK can't read or write."""
    if "\\ud" not in json and "\\uD" not in json:
        return json
    return _ESCAPES.sub(lambda found: "\\ufffd" if found[1] else found[0], json)


async def requests() -> AsyncIterator[str]:
    """The lines of standard input, each one fit for the SDK's parser.

    The SDK's reader takes a trip to a thread pool for each line, and outlasts Ctrl-C.
    Standard input itself reads as empty from here on, or a program that a tool starts would
    inherit it and swallow requests.
    """
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str | None] = asyncio.Queue()
    private = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def read() -> None:
        with suppress(RuntimeError, ConnectionError):  # The loop has closed, or the client has.
            try:
                with os.fdopen(private, encoding="utf-8-sig", errors="replace") as source:
                    for line in source:
                        loop.call_soon_threadsafe(lines.put_nowait, line)
            finally:
                loop.call_soon_threadsafe(lines.put_nowait, None)

    Thread(target=read, name="thoughtline-stdin", daemon=True).start()
    while (line := await lines.get()) is not None:
        yield without_lone_surrogates(line)


class Stderr:
    """Writes from a thread, and drops text while a client leaves the pipe full."""

    def __init__(self) -> None:
        self._waiting: Queue[str | None] = Queue(_BACKLOG)
        self._thread = Thread(target=self._drain, name="thoughtline-stderr", daemon=True)
        self._thread.start()

    def write(self, text: str) -> None:
        with suppress(Full):
            self._waiting.put_nowait(text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(Full):
            self._waiting.put(None, timeout=_LAST_CHANCE)
            self._thread.join(_LAST_CHANCE)

    def _drain(self) -> None:
        # Not through sys.stderr: a thread that is stuck holding its lock would abort the exit.
        while (text := self._waiting.get()) is not None:
            data = text.encode(errors="backslashreplace")
            with suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]
