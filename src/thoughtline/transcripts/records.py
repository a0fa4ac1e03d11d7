"""What a reader returns, and the helpers that make an SDK's object and its JSON read alike."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

Record: TypeAlias = Mapping[str, Any]

#: The `turn` of a call that shares its turn with the calls in the records next to it.
ADJACENT = ""

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_MEDIA_BLOCKS = ("image", "input_image", "image_url", "audio", "input_audio", "input_file")
_MEDIA_KEYS = {"source", "data", "base64", "image_url", "input_audio", "file_id", "file_data"}
_decode = json.JSONDecoder().raw_decode


@attrs.define
class Result:
    """What came back from a call.

    Attributes:
        output: The result, as text.
        id: The id of the call that it answers.
        failed: Whether the call failed.
        tool: The tool's name, which finds the call when ids don't.
        agent: The sub-agent that made the call, or None for the main agent.
    """

    output: str
    id: str | None = None
    failed: bool = False
    tool: str | None = None
    agent: str | None = None


@attrs.define
class Call:
    """A call of any tool, as a log holds it.

    Attributes:
        tool: The tool's name, or "" if the log holds only the arguments.
        arguments: What it was called with, usually a dict.
        id: The call's id, if it has one.
        agent: The sub-agent that made it, or None for the main agent.
        turn: Names the model's turn, where that is not simply the record that holds the call.
        result: Its result, if the log keeps the two together.
        conversation: Tells conversations apart, where one log mixes several.
    """

    tool: str
    arguments: Any
    id: str | None = None
    agent: str | None = None
    turn: str | None = None
    result: Result | None = None
    conversation: str | None = None


Events: TypeAlias = list[Call | Result]

#: Takes one message or line, and returns its calls and results, or None for another format's.
Reader: TypeAlias = Callable[[Mapping[str, Any]], Iterable[Call | Result] | None]


def fields(value: object) -> Record:
    """A JSON object as it is, the attributes of any other object, and nothing for the rest."""
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, (str, list)):
        return {}
    if isinstance(value, Mapping):
        return value
    if extra := getattr(value, "model_extra", None):  # Fields that are newer than the SDK.
        return {**vars(value), **extra}
    if found := getattr(value, "__dict__", None):
        return dict(found)
    names = getattr(value, "_fields", None) or getattr(value, "__slots__", ())
    return {name: getattr(value, name, None) for name in names}


def objects(value: object) -> Sequence[Record]:
    """The fields of each item of a list, and nothing for what is no list."""
    if isinstance(value, (list, tuple)):
        return [item if type(item) is dict else fields(item) for item in value]
    return ()


def label(value: object) -> str | None:
    """An id or a name, or None if there is none."""
    if isinstance(value, str):
        return value or None
    return str(value) if type(value) is int else None


def letters(name: str) -> str:
    """A key or a name, without the case and separators that models and clients vary."""
    return "".join(filter(str.isalnum, name)).lower()


def parsed(arguments: object) -> Any:
    """Arguments that were sent as JSON text, as a dict. Anything else stays as it is."""
    if isinstance(arguments, str) and (source := arguments.strip()).startswith("{"):
        try:
            value, end = _decode(source)
        except (ValueError, RecursionError):
            return arguments
        return value if end == len(source) else arguments
    return {} if arguments is None else arguments


def as_text(output: object) -> str:
    """A result as text: content blocks give their text, and other values their JSON."""
    if isinstance(output, str):
        return output
    if isinstance(output, (list, tuple)):
        texts = [_block_text(block) for block in objects(output)]
        if texts.count(None) < len(texts) or not texts:
            pairs = zip(output, texts, strict=True)
            return "\n".join(
                [as_text(item) if text is None else text for item, text in pairs if text != ""]
            )
    return "" if output is None else json_text(output)


def json_text(value: object, separators: tuple[str, str] | None = None) -> str:
    """Any value as JSON, as nearly as it can be."""
    try:
        return json.dumps(value, ensure_ascii=False, separators=separators, default=_plain)
    except (TypeError, ValueError):  # Keys that JSON has no form for, or a cycle.
        return str(value)


def console_text(streams: Record) -> str:
    """What a command printed."""
    return "\n".join(filter(None, (as_text(streams.get(key)) for key in ("stdout", "stderr"))))


def _block_text(block: Record) -> str | None:
    """None for what is no content block, such as a row that a tool returned."""
    kind = block.get("type")
    if kind in _TEXT_BLOCKS and isinstance(text := block.get("text"), str):
        return text
    if kind == "resource" and "resource" in block:
        return as_text(fields(block["resource"]).get("text"))
    return "" if kind in _MEDIA_BLOCKS and not _MEDIA_KEYS.isdisjoint(block) else None


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    declared = ("__pydantic_fields__", "__dataclass_fields__", "__attrs_attrs__")
    return fields(value) if any(hasattr(type(value), name) for name in declared) else str(value)
