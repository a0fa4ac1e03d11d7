"""Derives the format's JSON Schema from the classes. Run this file to rewrite the published one."""

import json
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import get_args, get_origin

import attrs

from thoughtline import Header, Thought
from thoughtline.core.metadata import Metadata
from thoughtline.core.notes import NOTE_TYPES, Note
from thoughtline.serializers.plain import FORMAT, VERSION

PUBLISHED = Path(__file__).parents[1] / "docs" / "session.schema.json"
SIMPLE = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    Metadata: "object",
    NoneType: "null",
}
FRACTION = {"minimum": 0, "maximum": 1}
BOUNDS = {"confidence": FRACTION, "reliability": FRACTION} | {
    name: {"minimum": 1} for name in ("number", "origin", "revises", "total", "label")
}


def of_type(hint):
    if hint in SIMPLE:
        return {"type": SIMPLE[hint]}
    if hint is Note:
        return {
            "oneOf": [of_class(kind, type={"const": name}) for kind, name in NOTE_TYPES.items()]
        }
    if get_origin(hint) is UnionType:
        return {"anyOf": [of_type(each) for each in get_args(hint)]}
    if get_origin(hint) is tuple:
        return {"type": "array", "items": of_type(get_args(hint)[0])}
    return {"enum": [member.value for member in hint]} if issubclass(hint, Enum) else of_class(hint)


def of_class(kind, **tag):
    fields = attrs.fields(kind)
    return {
        "title": kind.__name__,
        "type": "object",
        "properties": tag | {f.name: of_type(f.type) | BOUNDS.get(f.name, {}) for f in fields},
        "required": [*tag, *(f.name for f in fields if f.default is attrs.NOTHING)],
        "additionalProperties": False,
    }


def derive():
    properties = {
        "format": {"const": FORMAT},
        "version": {"const": VERSION},
        "session": of_class(Header),
        "thoughts": {"type": "array", "items": of_class(Thought)},
        "count": {"type": "integer", "minimum": 0},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A thoughtline session",
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


if __name__ == "__main__":
    PUBLISHED.write_text(json.dumps(derive(), indent=1) + "\n", "utf-8")
