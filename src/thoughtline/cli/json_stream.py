"""The objects in JSON Lines or JSON arrays, read one at a time, however the file is laid out."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import attrs

from thoughtline.core.limits import MAX_CALL

#: Keys under which a request keeps its messages.
MESSAGE_LISTS = ("messages", "input")

_CHUNK = 1 << 16
_LARGE_OBJECT = 1 << 20
_LONGEST_TOKEN = 16  # An error this near the buffer's end may only mean that more is to come.
_SPACE = re.compile(r"[ \t\n\ufeff]*")  # Joining files leaves byte-order marks inside.
_UNDECODED = re.compile("[\x00\udc80-\udcff]")  # No JSON text holds a bare NUL.
_NOT_UTF_8 = "It is not UTF-8. Save the file as UTF-8."
_decode = json.JSONDecoder().raw_decode


@attrs.frozen
class Problem:
    """Something that could not be read or run. Reading goes on after it."""

    place: str
    message: str
    only_a_warning: bool = False


@attrs.frozen
class Record:
    place: str
    value: dict[str, Any]


class _Unreadable(Exception):
    pass


class _TooLong(_Unreadable):
    pass


def read_records(stream: BinaryIO) -> Iterator[Record | Problem]:
    # Bad bytes are carried along, so that they cost only the line that they are on.
    text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
    try:
        yield from _Scanner(text).records()
    finally:
        if not stream.closed:
            text.detach()  # The stream is the caller's to close.


class _Scanner:
    def __init__(self, text: io.TextIOBase) -> None:
        self._text = text
        self._buffer, self._at = "", 0
        self._line, self._indent = 1, 0

    def records(self) -> Iterator[Record | Problem]:
        while first := self._peek():
            if first == "[":
                yield from self._array(may_descend=True)
            else:
                yield from self._object(f"line {self._line}", may_descend=True)

    def _array(self, may_descend: bool) -> Iterator[Record | Problem]:
        opened, count = self._line, 0
        self._at += 1
        while (first := self._peek()) not in ("]", ""):
            if first == ",":
                self._at += 1
                continue
            line, count = self._line, count + 1
            place = f"line {line}" if line > opened else f"line {line}, item {count}"
            for found in self._object(place, may_descend):
                yield found
            if line == opened < self._line and isinstance(found, Problem):
                return  # The array's end went with the rest of its line.
        self._at += len(first)
        if not first:
            yield Problem(f"line {opened}", "The array that starts here is cut short.")

    def _object(self, place: str, may_descend: bool) -> Iterator[Record | Problem]:
        """Yields at least once."""
        indent, descend = self._indent, may_descend and self._peek() == "{"
        try:
            try:
                value = self._value(_LARGE_OBJECT if descend else MAX_CALL)
            except _TooLong:
                if not descend:
                    raise
                value = {}
                yield from self._members(value)
        except _Unreadable as error:
            self._skip_damage(indent)
            yield Problem(place, str(error))
            return
        if isinstance(value, dict):
            yield Record(place, value)
        else:
            yield Problem(place, "It is not a JSON object. Give each call as one object.")

    def _members(self, rest: dict[str, Any]) -> Iterator[Record | Problem]:
        """Read a large object key by key, so that its list of messages is never held whole."""
        while self._take("{,}") != "}":
            key = str(self._value(_LARGE_OBJECT))
            self._take(":")
            if key in MESSAGE_LISTS and self._peek() == "[":
                rest[key] = []
                yield from self._array(may_descend=False)
            else:
                rest[key] = self._value(MAX_CALL)

    def _take(self, marks: str) -> str:
        if not (mark := self._peek()) or mark not in marks:
            raise _Unreadable(f"It is cut short, or is not JSON (on line {self._line}).")
        self._at += 1
        return mark

    def _value(self, limit: int) -> Any:
        self._peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
                maybe_cut = type(value) in (int, float) and end > len(self._buffer) - _LONGEST_TOKEN
                if not (maybe_cut and self._fill()):
                    break
            except json.JSONDecodeError as error:
                held = len(self._buffer) - self._at
                near_end = error.pos > len(self._buffer) - _LONGEST_TOKEN
                wants_more = near_end or error.msg.startswith("Unterminated")
                if wants_more and held > limit:
                    raise _TooLong(f"It is over the limit of {limit:,} characters.") from None
                if not (wants_more and self._fill(min(held, limit - held))):
                    if _UNDECODED.match(self._buffer, error.pos):
                        raise _Unreadable(_NOT_UTF_8) from None
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise _Unreadable(f"It is cut short, or is not JSON ({cause}).") from None
            except (RecursionError, ValueError):
                raise _Unreadable("It nests too deep, or holds a huge number.") from None
        if not self._buffer.isascii() and _UNDECODED.search(self._buffer, self._at, end):
            raise _Unreadable(_NOT_UTF_8)
        self._advance(end)
        return value

    def _skip_damage(self, indent: int) -> None:
        """Skip the rest of the line or, for an object laid out over lines, all of those."""
        if self._at > _CHUNK:  # Each JSON error rescans the buffer from its start.
            self._buffer, self._at = self._buffer[self._at :], 0
        laid_out = self._buffer[self._at : self._at + 2] == "{\n"
        self._skip_line()
        if laid_out:
            while self._peek() and self._indent > indent:
                self._skip_line()
            self._at += self._peek() == "}"

    def _skip_line(self) -> None:
        while (end := self._buffer.find("\n", self._at)) < 0:
            self._at = len(self._buffer)
            if not self._fill():
                return
        self._advance(end + 1)
        self._indent = 0

    def _peek(self) -> str:
        """Move to the next character that is not white space, or "" at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            if space and space[0]:
                _, newline, margin = space[0].rpartition("\n")
                self._indent = len(margin) + (0 if newline else self._indent)
                self._advance(space.end())
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count("\n", self._at, end)
        self._at = end

    def _fill(self, size: int = 0) -> bool:
        if more := self._text.read(max(size, _CHUNK)):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
