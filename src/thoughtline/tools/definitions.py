"""A tool's declaration in the form that each provider takes."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Literal, get_args

from thoughtline.core.errors import InputError, invalid

Provider = Literal["openai", "openai-responses", "anthropic", "gemini", "mcp"]


def define(
    provider: Provider,
    *,
    name: str,
    description: str,
    schema: dict[str, Any],
    strict: bool,
    output: Mapping[str, str],
    idempotent: bool,
    open_world: bool,
) -> dict[str, Any]:
    if provider not in get_args(Provider):
        raise invalid("provider", f"one of {', '.join(get_args(Provider))}", provider)
    if strict and provider != "gemini":
        _tighten(schema, provider)
    head = {"name": name, "description": description}
    if provider == "anthropic":
        return {**head, "input_schema": schema, **({"strict": True} if strict else {})}
    if provider == "gemini":
        return {**head, "parameters_json_schema": schema}
    if provider == "mcp":
        keys = {**output, "notice": "string"}
        return {
            **head,
            "inputSchema": schema,
            "outputSchema": {
                "type": "object",
                "properties": {key: {"type": kind} for key, kind in keys.items()},
            },
            "annotations": {
                # They change nothing but their own record, so a client may use them in plan mode.
                "readOnlyHint": True,
                "destructiveHint": False,
                "idempotentHint": idempotent,
                "openWorldHint": open_world,
            },
        }
    function = {**head, "parameters": schema, "strict": strict}
    return {"type": "function", **({"function": function} if provider == "openai" else function)}


def _tighten(schema: dict[str, Any], provider: Provider, nested: bool = False) -> None:
    if provider == "anthropic":
        schema.pop("minimum", None)
        schema.pop("maximum", None)
    if schema["type"] == "array":
        schema["items"] = deepcopy(schema["items"])
        _tighten(schema["items"], provider, nested)
    if schema["type"] != "object":
        return
    if "properties" not in schema:
        raise InputError(
            "invalid_value",
            "A strict schema can't hold a dict parameter.",
            "Declare its keys as an attrs class, or pass strict=False.",
        )
    schema["additionalProperties"] = False
    for key, child in schema["properties"].items():
        _tighten(child, provider, nested=True)
        if key in schema["required"] or provider == "mcp":
            continue
        # Anthropic caps optional and nullable parameters separately, so ours use both allowances.
        if provider != "anthropic" or nested or child["type"] == "boolean":
            schema["required"].append(key)
            schema["properties"][key] = _nullable(child, provider)


def _nullable(schema: dict[str, Any], provider: Provider) -> dict[str, Any]:
    if "enum" in schema and provider == "anthropic":  # It takes no list of types beside an enum.
        choices = {key: schema.pop(key) for key in ("type", "enum")}
        return {"anyOf": [choices, {"type": "null"}], **schema}
    choices = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return {**schema, "type": [schema["type"], "null"], **choices}
