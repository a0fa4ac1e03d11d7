"""The Serializer protocol, and the two JSON formats."""

import json
from typing import Any, Protocol, runtime_checkable

from thoughtline.core.errors import invalid, too_large
from thoughtline.core.limits import MAX_FILE
from thoughtline.core.session import Session
from thoughtline.escaping import to_json
from thoughtline.serializers.plain import check_version, damaged, from_data, to_data


@runtime_checkable
class Serializer(Protocol):
    """Turns a session into bytes and back. Build your own on `to_data` and `from_data`."""

    def dumps(self, session: Session) -> bytes:
        """The whole session."""

    def loads(self, data: bytes) -> Session:
        """The session again, or a `FormatError`."""


class JsonSerializer:
    """One JSON document."""

    def dumps(self, session: Session) -> bytes:
        """The whole session, as UTF-8."""
        return f"{to_json(to_data(session))}\n".encode()

    def loads(self, data: bytes | str) -> Session:
        """The session again, or a `FormatError` that names the place and the cause."""
        return from_data(parse_json(decode(data)))


class JsonLinesSerializer:
    """A header line with the count, then one thought a line."""

    def dumps(self, session: Session) -> bytes:
        """The whole session, as UTF-8."""
        head = to_data(session)
        thoughts = head.pop("thoughts")
        return "".join([f"{to_json(item)}\n" for item in (head, *thoughts)]).encode()

    def loads(self, data: bytes | str) -> Session:
        """The session again, or a `FormatError` that names the place and the cause."""
        # Not `splitlines`, which would also split on a U+2028 inside a text.
        lines = decode(data).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        items = (parse_json(line, skipped) for skipped, line in enumerate(lines) if line.strip())
        head: Any = next(items, None)
        check_version(head)
        return from_data({**head, "thoughts": list(items)})


def decode(data: bytes | str) -> str:
    if not isinstance(data, bytes | bytearray | str):
        raise invalid("A saved session", "bytes or text", data)
    if len(data) > MAX_FILE:
        raise too_large("A saved session", MAX_FILE, "bytes")
    try:
        return data.removeprefix("\ufeff") if isinstance(data, str) else data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        cause = "it is cut short, or is not UTF-8."
        raise damaged(f"Byte {error.start}", cause, "Save it whole, as UTF-8.") from None


def parse_json(text: str, lines_before: int = 0) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"Line {lines_before + error.lineno}, column {error.colno}"
        raise damaged(place, f"it is cut short, or is not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        cause = "it nests too deep, or holds a huge number."
        raise damaged(f"The JSON from line {lines_before + 1}", cause) from None
