"""Checks on single values. Each returns the value, or raises an error that names it."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from itertools import islice
from typing import Any, TypeVar

from thoughtline.core.errors import InputError, invalid, too_large
from thoughtline.core.limits import MAX_COUNTER, MAX_ITEMS, MAX_NAME, MAX_TEXT

E = TypeVar("E", bound=StrEnum)
T = TypeVar("T")
Validate = Callable[[str, Any], Any]
Validator = Callable[[Any, Any, Any], Any]

_LAST_TIME = 253_370_764_800.0  # The year 9999, past which `datetime` gives up.


def text(name: str, value: object, limit: int = MAX_TEXT) -> str:
    if not isinstance(value, str):
        raise invalid(name, "text", value)
    if len(value) > limit:
        raise too_large(name, limit)
    if not value or value.isspace():
        raise InputError("blank_text", f"{name} is blank.", "Give it some text.")
    return value


def any_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise invalid(name, "text", value)
    return value


def short_text(name: str, value: object) -> str:
    return text(name, value, MAX_NAME)


def printable(name: str, value: object) -> str:
    if not (found := short_text(name, value)).isprintable():
        raise invalid(name, "printable text", value)
    return found


def instance(kind: type[T]) -> Callable[[str, object], T]:
    def validate(name: str, value: object) -> T:
        if not isinstance(value, kind):
            raise invalid(name, f"a {kind.__name__}", value)
        return value

    return validate


def function(name: str, value: T) -> T:
    if isinstance(value, type) or not callable(value):
        raise invalid(name, "a function, or an instance that can be called", value)
    return value


def flag(name: str, value: object) -> bool:
    if type(value) is not bool:
        raise invalid(name, "true or false", value)
    return value


def counter(name: str, value: object) -> int:
    if type(value) is not int or not 0 < value <= MAX_COUNTER:
        raise invalid(name, f"a whole number from 1 to {MAX_COUNTER:,}", value)
    return value


def fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value <= 1:
        raise invalid(name, "a number from 0 to 1", value)
    return float(value)


def seconds(name: str, value: object) -> float:
    if not isinstance(value, (float, int)) or type(value) is bool or not 0 <= value < _LAST_TIME:
        raise invalid(name, "seconds since 1970", value)
    return value


def member(name: str, value: Any, options: type[E]) -> E:
    if type(value) is options:
        return value
    if isinstance(value, str):
        try:
            return options(value)
        except ValueError:
            pass
    raise invalid(name, f"one of {', '.join(options)}", value)


def items(name: str, value: object) -> tuple[Any, ...]:
    if not isinstance(value, (tuple, list)):
        if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
            raise invalid(name, "a list", value)
        value = tuple(islice(value, MAX_ITEMS + 1))
    if len(value) > MAX_ITEMS:
        raise too_large(name, MAX_ITEMS, "items")
    return tuple(value)


def each(name: str, value: object, validate: Callable[[str, Any], T]) -> tuple[T, ...]:
    return tuple([validate(name, item) for item in items(name, value)])


def must(validate: Validate) -> Validator:
    """`validate` as an attrs validator."""
    return lambda _, field, value: validate(field.name, value)


def maybe(validate: Validate) -> Validator:
    """Like `must`, for a field that may be None."""
    return lambda _, field, value: value is None or validate(field.name, value)
