"""Users' own fields: JSON values, frozen so that a thought stays immutable and hashable."""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any

from thoughtline.core.errors import invalid, too_large
from thoughtline.core.limits import MAX_DEPTH, MAX_METADATA


class Metadata(Mapping[str, Any]):
    """A read-only mapping in which lists are tuples and objects are `Metadata`."""

    __slots__ = ("_values",)

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Metadata, (self._values,)

    def to_dict(self) -> dict[str, Any]:
        """A copy as plain dicts and lists."""
        return {key: _thaw(value) for key, value in self._values.items()}


NO_METADATA = Metadata({})


def freeze(values: Mapping[str, Any] | None) -> Metadata:
    """A frozen copy of `values`, which must be a mapping of JSON values or None."""
    if values is None or values is NO_METADATA:
        return NO_METADATA
    if type(values) is Metadata:
        return values
    if not isinstance(values, Mapping):
        raise invalid("metadata", "a mapping", values)
    left = MAX_METADATA

    def copy(value: object, depth: int) -> Any:
        nonlocal left
        left -= 1 + (len(value) if isinstance(value, str) else 0)
        if left < 0:
            raise too_large("metadata", MAX_METADATA, "characters and values")
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, int) and value.bit_length() <= 256:
            return int(value)
        if isinstance(value, float) and isfinite(value):
            return float(value)
        if depth > MAX_DEPTH:
            raise too_large("metadata", MAX_DEPTH, "levels of nesting")
        if isinstance(value, (list, tuple)):
            return tuple(copy(item, depth + 1) for item in value)
        if isinstance(value, Mapping):
            for key in value:
                if not isinstance(key, str):
                    raise invalid("A metadata key", "text", key)
            return Metadata({copy(k, depth): copy(v, depth + 1) for k, v in value.items()})
        raise invalid("A metadata value", "JSON (finite numbers, up to 256 bits)", value)

    return copy(values, 1) or NO_METADATA


def _thaw(value: object) -> object:
    if isinstance(value, Metadata):
        return value.to_dict()
    return [_thaw(item) for item in value] if isinstance(value, tuple) else value
