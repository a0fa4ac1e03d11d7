"""Reads the paths that a model names, but only plain files inside the operator's root."""

import os
import stat
from pathlib import Path

from thoughtline.expert.limits import MAX_FILE_BYTES

# Don't wait on a pipe, and don't follow a link that was swapped in after the check.
_GUARDS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)


class Skipped(Exception):
    """A file or an image can't go to the expert. The message says why."""


def read_text(root: Path, name: str) -> str:
    data = read_bytes(root, name, MAX_FILE_BYTES)
    if b"\0" in data:
        raise Skipped("not text")
    return data.decode(errors="replace")


def read_bytes(root: Path, name: str, limit: int) -> bytes:
    try:
        path = _inside(root, name)
        if not stat.S_ISREG(path.stat().st_mode):
            raise Skipped("not a regular file")
        with open(path, "rb", opener=lambda path, flags: os.open(path, flags | _GUARDS)) as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise Skipped("not found") from None
    except (OSError, ValueError, RuntimeError):  # Also a NUL in the name, or a loop of links.
        raise Skipped("not readable") from None
    return within(limit, data)


def within(limit: int, data: bytes) -> bytes:
    if len(data) > limit:
        raise Skipped(f"over {limit:,} bytes")
    return data


def _inside(root: Path, name: str) -> Path:
    named = root / name
    path = named.resolve()
    if not path.is_relative_to(root):
        raise Skipped("outside the root folder")
    for each in (path, named):
        parts = each.relative_to(root).parts if each.is_relative_to(root) else (each.name,)
        if any(part.startswith(".") and part != ".." for part in parts):
            raise Skipped("hidden")
    return path
