"""The objects in JSON Lines or JSON arrays, read one at a time, however the file is laid out."""

import io
import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, BinaryIO, TypeAlias

import attrs
from typing_extensions import override

from thoughtline.core.limits import MAX_CALL

#: A line and, in an array written on one line, the number of an item.
Place: TypeAlias = tuple[int, int]

#: Keys under which a request keeps its messages.
_MESSAGE_LISTS = ("messages", "input", "contents", "history")
_MARKUP = ("#", "*", "<", "`")
_CHUNK = 1 << 16
_LARGE_OBJECT = 1 << 20
_LONGEST_TOKEN = 16  # An error this near the buffer's end may only mean that more is to come.
_SPACE = re.compile(r"[ \t\n\ufeff]*")  # Joining files leaves byte-order marks inside.
_UNDECODED = re.compile("[\x00\udc80-\udcff]")  # No JSON text holds a bare NUL.
_NOT_UTF_8 = "It is not UTF-8. Save the file as UTF-8."
_decode = json.JSONDecoder().raw_decode


class Cause(Enum):
    DAMAGED = auto()  # It may have held a call.
    FOREIGN = auto()
    MARKUP = auto()


@attrs.frozen
class Problem:
    """Something that could not be read or run. Reading goes on after it."""

    place: Place
    message: str
    cause: Cause = Cause.DAMAGED

    @override
    def __str__(self) -> str:
        line, item = self.place
        return f"line {line}{f', item {item}' if item else ''}: {self.message}"


_Found: TypeAlias = tuple[Place, dict[str, Any] | Problem]


class _Unreadable(Exception):
    pass


class _TooLong(_Unreadable):
    pass


def read_records(stream: BinaryIO) -> Iterator[_Found]:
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
        self._undecoded = False  # Whether the buffer may hold bytes that are not UTF-8.

    def records(self) -> Iterator[_Found]:
        while True:
            yield from self._whole_lines()
            if not (first := self._peek()):
                return
            if first == "[":
                yield from self._array(may_descend=True)
            else:
                yield from self._object((self._line, 0), may_descend=True)

    def _whole_lines(self) -> Iterator[_Found]:
        """The usual case, done quickly: stops at the first line that is not just one object."""
        while self._peek() == "{":
            while self._buffer.find("\n", self._at) < 0:
                held = len(self._buffer) - self._at
                if held > _LARGE_OBJECT or not self._fill(held):
                    return
            buffer, at = self._buffer, self._at
            while (end := buffer.find("\n", at)) > at:
                if self._undecoded or buffer[at] != "{" or buffer[end - 1] != "}":
                    return
                try:
                    value, stop = _decode(buffer, at)
                except (ValueError, RecursionError):
                    return
                if stop != end:
                    return
                yield (self._line, 0), value
                at = self._at = end + 1
                self._line, self._indent = self._line + 1, 0

    def _array(self, may_descend: bool) -> Iterator[_Found]:
        opened, count = self._line, 0
        self._at += 1
        while (first := self._peek()) not in ("]", ""):
            if first == ",":
                self._at += 1
                continue
            line, count = self._line, count + 1
            place = (line, 0 if line > opened else count)
            for found in self._object(place, may_descend):
                yield found
            if line == opened < self._line and isinstance(found[1], Problem):
                return  # The array's end went with the rest of its line.
        self._at += len(first)
        if not first:
            yield (opened, 0), Problem((opened, 0), "The array that starts here is cut short.")

    def _object(self, place: Place, may_descend: bool) -> Iterator[_Found]:
        """Yields at least once."""
        first = self._peek()
        indent, descend = self._indent, may_descend and first == "{"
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
            cause = Cause.MARKUP if first in _MARKUP else Cause.FOREIGN
            if first == "{" or str(error) == _NOT_UTF_8:
                cause = Cause.DAMAGED
            yield place, Problem(place, str(error), cause)
            return
        if isinstance(value, dict):
            yield place, value
        else:
            message = "It is not a JSON object. Give each call as one object."
            yield place, Problem(place, message, Cause.FOREIGN)

    def _members(self, rest: dict[str, Any]) -> Iterator[_Found]:
        """Read a large object key by key, so that its list of messages is never held whole."""
        while self._take("{,}") != "}":
            key = str(self._value(_LARGE_OBJECT))
            self._take(":")
            if key in _MESSAGE_LISTS and self._peek() == "[":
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
                    if self._buffer.startswith("{\n", self._at):  # It may be far below the start.
                        line = self._line + self._buffer.count("\n", self._at, error.pos)
                        cause = f"{cause}, on line {line}"
                    raise _Unreadable(f"It is cut short, or is not JSON ({cause}).") from None
            except (RecursionError, ValueError):
                raise _Unreadable("It nests too deep, or holds a huge number.") from None
        if self._undecoded and _UNDECODED.search(self._buffer, self._at, end):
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
            self._undecoded = not _encodes(self._buffer if self._undecoded else more)
        return bool(more)


def _encodes(text: str) -> bool:
    """Several times faster than a search for what `surrogateescape` left."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False
