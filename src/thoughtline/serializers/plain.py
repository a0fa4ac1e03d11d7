"""Sessions as plain data, the one shape that every format and store encodes."""

from collections.abc import Callable
from enum import StrEnum
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

from thoughtline.core import validation as v
from thoughtline.core.errors import FormatError, InputError, ReasoningError, invalid, preview
from thoughtline.core.header import Header
from thoughtline.core.limits import Limits
from thoughtline.core.metadata import Metadata, freeze
from thoughtline.core.notes import NOTE_TYPES, Note
from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.planning import Audit, Handoff

FORMAT = "thoughtline"
VERSION = 2

T = TypeVar("T")
_Notes = tuple[Note, ...]
_KEYS = {"format", "version", "session", "thoughts", "count"}
_NOTE_CLASSES = {name: kind for kind, name in NOTE_TYPES.items()}
_DERIVED: dict[type, tuple[str, ...]] = {Audit: ("passed",), Handoff: ("support",)}
_RESTORE = "Restore it from a good copy."


def to_data(session: Session | Thought | Audit | Handoff) -> dict[str, Any]:
    """A session, or one of its thoughts, its audit or its handoff, as plain JSON values.

    A thought is as it is in its session's data, without the fields that are at their defaults.

    Raises:
        InputError: It is none of those.
    """
    if isinstance(session, Session):
        return _session_data(session)
    if not isinstance(session, Thought | Audit | Handoff):
        raise invalid("The value", "a Session, a Thought, an Audit or a Handoff", session)
    data: dict[str, Any] = _plain(session)
    return data


def _plain(value: Any) -> Any:
    if isinstance(value, Thought):
        return unstructure(value)
    if attrs.has(type(value)):
        names = [*attrs.fields_dict(type(value)), *_DERIVED.get(type(value), ())]
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, Metadata):
        return value.to_dict()
    if isinstance(value, tuple):
        return [*map(_plain, value)]
    return str(value) if isinstance(value, StrEnum) else value


def _session_data(session: Session) -> dict[str, Any]:
    thoughts = list(map(_converter().get_unstructure_hook(Thought), session.thoughts))
    return {
        "format": FORMAT,
        "version": VERSION,
        "session": unstructure(session.header),
        "thoughts": thoughts,
        "count": len(thoughts),  # Last, so that a document cut anywhere is caught.
    }


def from_data(data: Any) -> Session:
    """The session that `to_data` described, in any released version. Every rule is checked again.

    Raises:
        FormatError: The data is cut short, breaks a rule, or comes from a newer release.
    """
    check_version(data)
    if data.keys() != _KEYS:
        odd = preview(sorted(map(str, data.keys() ^ _KEYS)))
        raise damaged("The session", f"it is cut short or edited: missing or unknown keys {odd}.")
    count, thoughts = data["count"], data["thoughts"]
    if not isinstance(thoughts, list):
        raise damaged("The session", "'thoughts' must be a list.")
    if type(count) is not int or count != len(thoughts):
        cause = f"it declares {preview(count)} thoughts and holds {len(thoughts)}"
        raise damaged("The session", f"{cause}, so it is cut short or edited.")
    header = structure(data["session"], Header, "The header")
    read = _converter().get_structure_hook(Thought)
    place = 0

    def read_next(item: object) -> Any:
        nonlocal place
        place += 1
        return read(item, Thought)

    try:
        return Session.restore(header, map(read_next, thoughts))
    except ReasoningError as error:
        raise damaged(f"Thought {place}", error.problem) from error


def check_version(data: object) -> None:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise FormatError(
            "not_a_session",
            "This is not a saved session: it has no 'format' of 'thoughtline'.",
            "Load something that thoughtline saved.",
        )
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise damaged("The session", f"'version' must be a whole number, not {preview(version)}.")
    if version > VERSION:
        raise FormatError(
            "newer_version",
            f"This session has format version {preview(version)}; this release has {VERSION}.",
            "Upgrade thoughtline.",
        )


def unstructure(value: Header | Thought) -> Any:
    return _converter().unstructure(value)


def structure(data: object, kind: type[T], place: str) -> T:
    try:
        return _converter().structure(data, kind)
    except ReasoningError as error:
        raise damaged(place, error.problem) from error


def damaged(place: str, cause: str, remedy: str = _RESTORE) -> FormatError:
    return FormatError("damaged", f"{place} can't be read: {cause}", remedy)


@cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter(detailed_validation=False)
    # The default hooks coerce ("false" to True). Values pass as they are, and the rules judge.
    for primitive in (bool, int, float, str):
        converter.register_structure_hook(primitive, lambda value, _: value)
    converter.register_structure_hook(
        StrEnum, lambda value, kind: v.member(kind.__name__, value, kind)
    )
    converter.register_unstructure_hook(StrEnum, str)
    converter.register_structure_hook(Metadata, lambda value, _: freeze(value))
    converter.register_unstructure_hook(Metadata, Metadata.to_dict)
    converter.register_structure_hook_factory(attrs.has, lambda k: _class_reader(converter, k))
    converter.register_unstructure_hook_factory(
        attrs.has,
        # Limits are always written, so that a file never depends on a release's defaults.
        lambda k: make_dict_unstructure_fn(k, converter, _cattrs_omit_if_default=k is not Limits),
    )

    def read_list(value: object, kind: Any) -> tuple[Any, ...]:
        item_kind = get_args(kind)[0]
        return tuple([converter.structure(i, item_kind) for i in v.items("A list field", value)])

    def read_note(value: object, _: object) -> Note:
        fields = dict(_mapping("note", value))
        name = fields.pop("type", None)
        if not isinstance(name, str) or name not in _NOTE_CLASSES:
            raise invalid("A note's type", f"one of {', '.join(_NOTE_CLASSES)}", name)
        return converter.structure(fields, _NOTE_CLASSES[name])

    def write_note(note: Note) -> dict[str, Any]:
        return {"type": NOTE_TYPES[type(note)], **converter.unstructure(note)}

    converter.register_structure_hook_func(_is_tuple, read_list)
    converter.register_unstructure_hook_factory(
        _is_tuple, lambda k: converter.gen_unstructure_iterable(k, list)
    )
    converter.register_structure_hook_func(lambda k: k is Note, read_note)
    converter.register_unstructure_hook_func(lambda k: k is Note, write_note)
    return converter


def _class_reader(converter: cattrs.Converter, kind: type) -> Callable[[Any, Any], Any]:
    # A field's own converter reads its plain form, except that notes must become objects first.
    notes: Any = {"notes": cattrs.override(struct_hook=converter.get_structure_hook(_Notes))}
    read: Any = make_dict_structure_fn(
        kind, converter, _cattrs_prefer_attrib_converters=True, **notes
    )
    name = kind.__name__.lower()
    known = {field.name for field in attrs.fields(kind)}

    def read_class(value: object, _: object) -> Any:
        fields = _mapping(name, value)
        if not known.issuperset(fields):
            unknown = preview(sorted(map(str, fields.keys() - known)))
            raise InputError("invalid_value", f"The {name} has unknown keys {unknown}.")
        try:
            return read(fields, kind)
        except KeyError as error:
            raise InputError("invalid_value", f"The {name} has no {error}.") from None

    return read_class


def _is_tuple(kind: Any) -> bool:
    return get_origin(kind) is tuple


def _mapping(name: str, value: object) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise invalid(f"A {name}", "an object", value)
    return value
