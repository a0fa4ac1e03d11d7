"""Reads a model's arguments leniently, and says what it had to repair."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cache
from inspect import get_annotations
from typing import Any, get_type_hints

import attrs

from thoughtline.core.errors import InputError, ReasoningError, too_large
from thoughtline.core.limits import MAX_CALL, MAX_COUNTER, MAX_ITEMS
from thoughtline.tools.parameters import (
    BRANCH_NAME,
    Options,
    Shape,
    Unreadable,
    describe,
    from_json,
    is_blank,
    means_absent,
    shape_of,
    squash,
)


@attrs.frozen(kw_only=True)
class Field:
    key: str  # What the model calls it.
    argument: str  # What the class calls it.
    shape: Shape
    required: bool
    options: Options
    default_is_ours: bool = False  # A dataclass takes `param(...)` itself for the default.

    @property
    def may_be_absent(self) -> bool:
        return not (self.required or self.options.if_missing)


def _fields_of(kind: type) -> Iterator[Field]:
    if not (isinstance(kind, type) and (attrs.has(kind) or dataclasses.is_dataclass(kind))):
        raise TypeError(f"A tool's parameters must be an attrs class or a dataclass, not {kind!r}.")
    if attrs.has(kind) and "__attrs_attrs__" not in vars(kind) and get_annotations(kind):
        raise TypeError(f"{kind.__name__} adds fields to an attrs class: give it @attrs.define.")
    hints = get_type_hints(kind, include_extras=True)
    fields: Any = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else attrs.fields(kind)
    for field in fields:
        if not field.init:
            continue
        in_default = getattr(field.default, "metadata", {}).get(Options)
        described = Options(description=field.metadata.get("description", ""))
        options = in_default or field.metadata.get(Options, described)
        defaults = field.default, getattr(field, "default_factory", attrs.NOTHING)
        argument = getattr(field, "alias", field.name)
        yield Field(
            key=options.name or argument,
            argument=argument,
            shape=shape_of(hints.get(field.name, field.type), _nested),
            required=all(
                default is attrs.NOTHING or default is dataclasses.MISSING
                for default in ((options.default,) if in_default else defaults)
            ),
            options=options,
            default_is_ours=in_default is not None,
        )


class Reader:
    """The reader and the schema of one class of parameters, `without` some of its fields."""

    def __init__(self, kind: type, without: frozenset[str] = frozenset()) -> None:
        self.kind: Any = kind
        every = [*_fields_of(kind)]
        self.fields = [field for field in every if field.argument not in without]
        self.unrecorded = [f.argument for f in self.fields if not f.options.recorded]
        self._defaults = [(f.argument, f.options.default) for f in every if f.default_is_ours]
        self._by_squashed = {
            squash(key): field for field in self.fields for key in (field.key, *field.options.also)
        }
        self._by_spelling = {field.key: field for field in self.fields}
        self._by_key: dict[str, tuple[str, Any]] = {
            f.key: (f.argument, f.shape.plain) for f in self.fields if _is_read_at_once(f)
        }
        self._expected = {f.argument for f in self.fields if not f.may_be_absent}

    def read(self, arguments: Any, repairs: list[str]) -> dict[str, Any]:
        """The values that were sent, by the class's own names. Mistakes go in `repairs`."""
        if type(arguments) is not dict:
            arguments = _as_mapping(arguments)
        if len(arguments) > MAX_ITEMS:
            raise too_large("The call", MAX_ITEMS, "keys")
        values: dict[str, Any] = {}
        by_key = self._by_key
        value: Any
        for key, value in arguments.items():
            argument, plain = by_key.get(key, _UNKNOWN)
            if (
                type(value) is plain
                and argument not in values
                and (plain is bool or (0 < value <= MAX_COUNTER if plain is int else value.strip()))
            ):
                values[argument] = value
            else:
                self._read_with_care(key, value, values, repairs)
        if not values.keys() >= self._expected:
            self._report_missing(values, repairs)
        return values

    def build(self, values: dict[str, Any]) -> Any:
        if self._defaults:
            values = {name: _value_of(default) for name, default in self._defaults} | values
        try:
            return self.kind(**values)
        except ReasoningError:
            raise
        except (TypeError, ValueError) as error:  # What attrs validators raise.
            message = str(error.args[0]) if error.args else repr(error)
            raise InputError(
                "invalid_value", message[:500], "Correct it and call again."
            ) from error

    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {
                f.key: {
                    **f.shape.schema,
                    **({"description": f.options.description} if f.options.description else {}),
                }
                for f in self.fields
                if f.options.listed
            },
            "required": [f.key for f in self.fields if f.argument in self._expected],
        }

    def _read_with_care(
        self, key: object, value: Any, values: dict[str, Any], repairs: list[str]
    ) -> None:
        field = None
        if isinstance(key, str):
            field = self._by_spelling.get(key) or self._by_squashed.get(squash(key))
        if field is None:
            if value is not None:
                repairs.append(
                    f"Unknown key {describe(key)} was left out. {self._keys(repairs)}".strip()
                )
            return
        shape = field.shape
        if value is None or (is_blank(value) and shape is not BRANCH_NAME):
            return
        if shape.plain is str and field.may_be_absent and means_absent(value, in_prose=True):
            return
        try:
            read = shape.read(value, field.key, repairs)
        except Unreadable:
            if not field.required and means_absent(value):
                return
            shown = describe(value)
            if shape.vital or field.required:
                problem = f"{field.key} can't be read: got {shown}."
                raise InputError("invalid_value", problem, f"Send {shape.expected}.") from None
            repairs.append(f"{field.key} was left out: got {shown}; send {shape.expected}.")
            return
        if read is not None and values.setdefault(field.argument, read) != read:
            problem = f"{field.key} was sent under two spellings that disagree."
            raise InputError("conflicting_keys", problem, f"Send it once, as {field.key}.")

    def _keys(self, repairs: list[str]) -> str:
        keys = f"The keys are {', '.join(f.key for f in self.fields if f.options.listed)}."
        return "" if any(repair.endswith(keys) for repair in repairs[:20]) else keys

    def _report_missing(self, values: dict[str, Any], repairs: list[str]) -> None:
        for field in self.fields:
            if field.argument not in values:
                if field.required:
                    remedy = f"Send {field.key} as {field.shape.expected}."
                    raise InputError("missing_value", f"{field.key} is missing or blank.", remedy)
                if field.options.if_missing:
                    repairs.append(f"{field.key} was missing, so {field.options.if_missing}.")


_UNKNOWN = ("", None)


def _is_read_at_once(field: Field) -> bool:
    """Optional text takes the careful way, since it may be the word "null"."""
    return not (field.shape.plain is str and field.may_be_absent)


def _value_of(default: Any) -> Any:
    return default.factory() if hasattr(default, "takes_self") else default  # An attrs.Factory.


@cache
def reader_for(kind: type, without: frozenset[str] = frozenset()) -> Reader:
    return Reader(kind, without)


def _as_mapping(arguments: object) -> Mapping[Any, Any]:
    if isinstance(arguments, str | bytes):
        if len(arguments) > MAX_CALL:
            raise too_large("The call", MAX_CALL)
        try:
            arguments = from_json(arguments) if arguments.strip() else {}
        except Unreadable:
            raise InputError(
                "invalid_value", "The arguments are not valid JSON.", "Send one JSON object."
            ) from None
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise InputError(
            "invalid_value", "The arguments are not an object.", "Send one JSON object."
        )
    return arguments


def _nested(kind: type) -> Shape:
    reader = reader_for(kind)
    required = [field for field in reader.fields if field.required]

    def read(value: Any, name: str, repairs: list[str]) -> Any:
        if isinstance(value, str) and not value.lstrip().startswith("{") and len(required) == 1:
            value = {required[0].key: value}
        own: list[str] = []
        try:
            built = reader.build(reader.read(value, own))
        except InputError as error:
            # A dropped item could be a failed check, which must not pass for no check at all.
            raise InputError(error.code, f"In {name}: {error.problem}", error.remedy) from None
        repairs += [f"In {name}: {repair}" for repair in own]
        return built

    return Shape(read, "an object", reader.schema())
