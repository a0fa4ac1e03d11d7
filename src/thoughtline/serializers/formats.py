"""The Serializer protocol, and the formats: JSON, JSON Lines and YAML."""

import json
import re
from typing import Any, Protocol, runtime_checkable

from thoughtline.core.errors import FormatError, invalid, too_large
from thoughtline.core.limits import MAX_DEPTH, MAX_FILE
from thoughtline.core.session import Session
from thoughtline.escaping import to_json
from thoughtline.extras import needs_extra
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


# libyaml is many times faster than PyYAML's own code, but refuses lone surrogates.
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DEEPEST = MAX_DEPTH + 5  # Metadata sits a few levels down.
_PART = 20
_TEXT = "tag:yaml.org,2002:str"


class YamlSerializer:
    """One YAML document. Needs the `yaml` extra."""

    def __init__(self) -> None:
        with needs_extra("yaml"):
            import yaml
        self._yaml: Any = yaml
        self._fast_dumper = _dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper))
        self._exact_dumper = _dumper(yaml.SafeDumper)

    def dumps(self, session: Session) -> bytes:
        """The whole session, as UTF-8."""
        data = to_data(session)
        thoughts = data["thoughts"]
        if not thoughts:
            return self._dump(data).encode()
        # In parts, because the garbage collector keeps walking a large tree of YAML nodes.
        parts = [self._dump(thoughts[n : n + _PART]) for n in range(0, len(thoughts), _PART)]
        head = self._dump({key: data[key] for key in ("format", "version", "session")})
        return "".join([head, "thoughts:\n", *parts, f"count: {data['count']}\n"]).encode()

    def loads(self, data: bytes | str) -> Session:
        """The session again, or a `FormatError` that names the place and the cause."""
        text, loader = decode(data), self._yaml.SafeLoader
        if not _ESCAPED_SURROGATE.search(text):
            loader = getattr(self._yaml, "CSafeLoader", loader)
        try:
            documents = self._read(loader(text))
        except FormatError:
            raise
        except Exception as error:  # A bad tagged scalar raises whatever its parser does.
            mark = getattr(error, "problem_mark", None)
            place = f"Line {mark.line + 1}" if mark else "The YAML"
            cause = getattr(error, "problem", None) or type(error).__name__
            raise damaged(place, f"it is cut short, or is not YAML ({cause}).") from error
        return from_data(documents[0] if len(documents) == 1 else None)

    def _dump(self, data: object) -> str:
        options = {"sort_keys": False, "allow_unicode": True, "width": 100}
        try:
            return str(self._yaml.dump(data, Dumper=self._fast_dumper, **options))
        except UnicodeEncodeError:
            return str(self._yaml.dump(data, Dumper=self._exact_dumper, **options))

    def _read(self, loader: Any) -> list[Any]:
        """From events, since aliases can expand without bound and nesting overflows a stack."""
        yaml = self._yaml
        stack: list[list[Any]] = [[]]
        while event := loader.get_event():
            if isinstance(event, yaml.ScalarEvent):
                tag = event.tag or loader.resolve(yaml.ScalarNode, event.value, event.implicit)
                node = yaml.ScalarNode(tag, event.value, event.start_mark)
                stack[-1].append(event.value if tag == _TEXT else loader.construct_document(node))
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
                if len(stack) > _DEEPEST:
                    raise damaged(f"Line {event.start_mark.line + 1}", "it nests too deep.")
            elif isinstance(event, yaml.MappingEndEvent):
                items = stack.pop()
                stack[-1].append(dict(zip(items[::2], items[1::2], strict=True)))
            elif isinstance(event, yaml.SequenceEndEvent):
                stack[-2].append(stack.pop())
            elif isinstance(event, yaml.AliasEvent):
                raise damaged(f"Line {event.start_mark.line + 1}", "aliases are not allowed.")
        return stack[0]


def _dumper(base: Any) -> Any:
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, _represent_text)
    dumper.add_multi_representer(str, _represent_text)
    return dumper


def _represent_text(dumper: Any, text: str) -> Any:
    # Quoted unless it starts like a word: a YAML 1.2 reader would take 1e3 for a number.
    style = None if text[:1].isalpha() and text.isprintable() else '"'
    return dumper.represent_scalar(_TEXT, str.__str__(text), style)
