"""A tool's parameters, declared once: how each is read, and what its schema says."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from math import isfinite
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import attrs

from thoughtline.core.errors import preview, too_large
from thoughtline.core.limits import MAX_COUNTER, MAX_ITEMS
from thoughtline.core.metadata import freeze

Read = Callable[[Any, str, list[str]], Any]

_SHOWN = 24
_ABSENT_AS_TEXT = ("null", "None")
_SEPARATORS = re.compile(r"[\s_-]+")


class Unreadable(Exception):
    """A value makes no sense as its parameter."""


@attrs.frozen(eq=False)
class Shape:
    """One type of parameter. `read(value, name, repairs)` returns None for "absent".

    If the value is unreadable, a `vital` parameter refuses the call; another is left out.
    """

    read: Read
    expected: str
    schema: Mapping[str, Any]
    plain: type | None = None  # Ordinary values of this type need no reading.
    vital: bool = False


@attrs.frozen(kw_only=True)
class Options:
    """What `param` says of a field, besides its type."""

    description: str = ""
    default: Any = None
    name: str | None = None
    if_missing: str | None = None
    also: tuple[str, ...] = ()
    listed: bool = True
    recorded: bool = True


def param(
    description: str = "",
    *,
    default: Any = attrs.NOTHING,
    name: str | None = None,
    if_missing: str | None = None,
    also: Iterable[str] = (),
    listed: bool = True,
    recorded: bool = True,
) -> Any:
    """Declare a field of a tool's parameters, in an attrs class or a dataclass.

    A dataclass gets this default only from a tool, so pass the field if you construct one yourself.

    Args:
        description: What the model reads about it.
        default: Its value when it is left out. With none, it is required.
        name: What the model calls it, if not by the field's name.
        if_missing: The schema then requires it, but a call without it gets the default, and a
            notice that ends with these words.
        also: Other names that are read, though the schema does not list them.
        listed: False keeps it out of the schema, though it is still read.
        recorded: False if it only steers the call, so that a resend may change it.
    """
    options = Options(
        description=description,
        default=default,
        name=name,
        if_missing=if_missing,
        also=tuple(also),
        listed=listed,
        recorded=recorded,
    )
    return attrs.field(default=default, metadata={Options: options})


def squash(name: str) -> str:
    """A key or a choice, without the case and separators that models vary."""
    return _SEPARATORS.sub("", name).lower()


def describe(value: object) -> str:
    """A value for a notice. Notices are recorded, so anything that may be a token is not shown."""
    if isinstance(value, str):
        return repr(value) if len(value) <= _SHOWN else "a long text"
    return preview(value) if isinstance(value, (int, float)) else type(value).__name__


def from_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Unreadable from None


def _text(value: Any, *_: Any) -> str:
    if not isinstance(value, str):
        raise Unreadable
    return value


def _name(value: Any, *_: Any) -> str | None:
    name = str(_integer(value)) if type(value) is int else _text(value).strip()
    return None if means_absent(name) else name


def _exact_name(value: Any, *_: Any) -> str:
    return str(_integer(value)) if type(value) is int else _text(value).strip()


def _number(value: Any, *_: Any) -> float:
    if isinstance(value, (int, float, str)) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if isfinite(number := float(value)):
                return number
    raise Unreadable


def _integer(value: Any, *_: Any) -> int:
    if isinstance(value, str) and len(value) < 80:
        with suppress(ValueError):
            value = int(value)
    if type(value) is int and value.bit_length() <= 256:
        return value
    if not (number := _number(value)).is_integer() or abs(number) > 2**53:
        raise Unreadable
    return int(number)


def _counter(value: Any, *_: Any) -> int:
    if not 0 < (number := _integer(value)) <= MAX_COUNTER:
        raise Unreadable
    return number


def _reference(value: Any, *_: Any) -> int | None:
    return _counter(value) if _integer(value) else None


def _fraction(value: Any, *_: Any) -> float:
    if not 0 <= (number := _number(value)) <= 1:
        raise Unreadable
    return number


def _flag(value: Any, *_: Any) -> bool:
    if isinstance(value, str):
        value = {"true": True, "false": False}.get(value.strip().lower())
    if type(value) is not bool:
        raise Unreadable
    return value


def _object(value: Any, *_: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = from_json(value)
    if not isinstance(value, Mapping):
        raise Unreadable
    return freeze(value).to_dict()


_BY_TYPE = {
    str: Shape(_text, "text", {"type": "string"}, str),
    int: Shape(_integer, "a whole number", {"type": "integer"}, int, vital=True),
    float: Shape(_number, "a number", {"type": "number"}),
    bool: Shape(_flag, "true or false", {"type": "boolean"}, bool, vital=True),
    dict: Shape(_object, "an object", {"type": "object"}),
}
# No minimum on a reference: a schema that forbids 0 makes models send 1 as their placeholder.
_REFERENCE = Shape(_reference, "a thought's number", {"type": "integer"}, int)
_COUNTER = Shape(_counter, "a whole number from 1", {"type": "integer", "minimum": 1}, int, True)
_FRACTION = Shape(_fraction, "a number from 0 to 1", {"type": "number", "minimum": 0, "maximum": 1})
BRANCH_NAME = Shape(_name, "a name", {"type": "string"})

Counter = Annotated[int, _COUNTER]
Reference = Annotated[int, _REFERENCE]
Fraction = Annotated[float, _FRACTION]
Name = Annotated[str, Shape(_name, "a name", {"type": "string"})]
RequiredName = Annotated[str, Shape(_exact_name, "a name", {"type": "string"})]
# Unlike every other text, a blank one is kept: it marks the branch point as a placeholder.
BranchName = Annotated[str, BRANCH_NAME]


def shape_of(hint: Any, nested: Callable[[type], Shape]) -> Shape:
    """The shape for a type hint. `nested` makes the one for a class of fields."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        own = [extra for extra in arguments if isinstance(extra, Shape)]
        return own[0] if own else shape_of(arguments[0], nested)
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        return shape_of(arguments[arguments[0] is NoneType], nested)
    if origin is Literal:
        return _choice({choice: choice for choice in arguments})
    if origin in (list, Sequence) or (origin is tuple and arguments[1:] == (...,)):
        return _list(shape_of(arguments[0], nested), list if origin is list else tuple)
    if (origin or hint) in _BY_TYPE:
        return _BY_TYPE[origin or hint]
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice({member.value: member for member in hint})
    if isinstance(hint, type) and (attrs.has(hint) or is_dataclass(hint)):
        return nested(hint)
    raise TypeError(
        f"A tool parameter can't be {hint}. Use str, int, float, bool, dict, a Literal or Enum "
        "of text, an attrs class or dataclass, a list or tuple of one of those, or one of those "
        "or None."
    )


def _choice(options: dict[Any, Any]) -> Shape:
    if not all(isinstance(option, str) for option in options):
        raise TypeError(f"A tool parameter's choices must be text, not {list(options)}.")
    spellings = {squash(option): value for option, value in options.items()}

    def read(value: Any, *_: Any) -> Any:
        found = options.get(_text(value)) or spellings.get(squash(value))
        if found is None:
            raise Unreadable
        return found

    names = list(map(str, options))
    return Shape(read, f"one of {', '.join(names)}", {"type": "string", "enum": names})


def _list(item: Shape, container: type) -> Shape:
    def read(value: Any, name: str, repairs: list[str]) -> Any:
        if means_absent(value, in_prose=item.plain is str):
            return None
        if isinstance(value, str) and value.lstrip().startswith("["):
            with suppress(Unreadable):  # Text such as "[id].tsx" is one item.
                value = from_json(value)
        values = value if isinstance(value, (list, tuple)) else [value]
        if len(values) > MAX_ITEMS or sum(map(_inner_items, values)) > MAX_ITEMS:
            raise too_large(name, MAX_ITEMS, "items")
        found = []
        for each in values:
            try:
                if not is_blank(each) and (read := item.read(each, name, repairs)) is not None:
                    found.append(read)
            except Unreadable:
                repairs.append(
                    f"An item was left out of {name}: got {describe(each)}; send {item.expected}."
                )
        return container(found)

    return Shape(read, f"a list, each {item.expected}", {"type": "array", "items": item.schema})


def _inner_items(value: object) -> int:
    children = value.values() if isinstance(value, dict) else (value,)
    return sum([len(child) for child in children if isinstance(child, list)])


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and (not value or value.isspace()))


def means_absent(value: object, *, in_prose: bool = False) -> bool:
    """Whether a model wrote "no value" as text. In prose, "none" may be what it means to say."""
    if not isinstance(value, str) or len(value) > _SHOWN:
        return False
    if in_prose:
        return value in _ABSENT_AS_TEXT
    return value.strip().lower() in ("null", "none", "undefined")
