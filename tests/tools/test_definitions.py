"""Each definition against its SDK's own types and its provider's limits."""

import json
import re
from copy import deepcopy
from typing import Any, get_args

import anthropic
import attrs
import mcp
import pytest
from agents.strict_schema import ensure_strict_json_schema
from google.genai import types as gemini
from helpers import refusal
from jsonschema import Draft202012Validator
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

from thoughtline.stores import MemoryStore
from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep
from thoughtline.tools.definitions import Provider

TOOLS = [SequentialThinking(), DeepReasoning(), Reason(), ThinkDeep(), Recall(MemoryStore())]
SDK_TYPES = {
    "openai": ChatCompletionFunctionToolParam,
    "openai-responses": FunctionToolParam,
    "anthropic": anthropic.types.ToolParam,
    "gemini": gemini.FunctionDeclaration,
    "mcp": mcp.types.Tool,
}
SCHEMA_KEYS = ("parameters", "input_schema", "parameters_json_schema", "inputSchema")

each_tool = pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
each_provider = pytest.mark.parametrize("provider", get_args(Provider))
strict_or_not = pytest.mark.parametrize("strict", [False, True])


def schema_of(tool, provider, strict):
    definition = tool.definition(provider, strict=strict)
    definition = definition.get("function", definition)
    return next(definition[key] for key in SCHEMA_KEYS if key in definition)


def walk(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    for child in [*children, schema["items"]] if "items" in schema else children:
        yield from walk(child)


def least(schema):
    """The emptiest value that a schema allows, but with an item in each list."""
    if "anyOf" in schema or "null" in schema["type"]:
        return None
    if schema["type"] == "object":
        return {key: least(schema["properties"][key]) for key in schema["required"]}
    if schema["type"] == "array":
        return [least(schema["items"])]
    plain = {"string": "Some text.", "integer": 1, "number": 1, "boolean": True}
    return schema["enum"][0] if "enum" in schema else plain[schema["type"]]


@each_tool
@each_provider
@strict_or_not
def test_the_sdks_own_type_takes_it_whole(tool, provider, strict):
    definition = tool.definition(provider, strict=strict)
    adapter = TypeAdapter(SDK_TYPES[provider])
    read = adapter.validate_python(definition)
    if not isinstance(read, dict):
        read = read.model_dump(by_alias=provider == "mcp", exclude_unset=True)
    assert json.loads(json.dumps(read, default=list)) == definition
    Draft202012Validator.check_schema(schema_of(tool, provider, strict))


@each_tool
@each_provider
@strict_or_not
def test_the_reader_takes_what_the_schema_allows_without_repair(tool, provider, strict):
    schema = schema_of(tool, provider, strict)
    call = least(schema)
    Draft202012Validator(schema).validate(call)
    reply = tool.call(call, conversation=f"{provider} {strict}")
    assert not reply.is_error
    assert tool.name == "recall" or "notice" not in reply.data


@each_tool
def test_a_description_is_short_and_says_when(tool):
    assert re.fullmatch(r"[a-zA-Z_][\w-]{0,63}", tool.name)
    assert len(tool.description) <= 1024
    assert "Use it" in tool.description
    assert "Do not use it" in tool.description
    abilities = getattr(tool, "abilities", ())
    assert "revise" not in abilities or "When a step proves wrong" in tool.description
    assert "branch" not in abilities or "give each a branch" in tool.description


@each_tool
@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_openai_finds_nothing_to_make_stricter(tool, provider):
    schema = schema_of(tool, provider, True)
    tightened = ensure_strict_json_schema(deepcopy(schema))
    for ours, theirs in zip(walk(schema), walk(tightened), strict=True):
        assert sorted(ours.get("required", [])) == sorted(theirs.get("required", []))
        assert ours.get("additionalProperties") == theirs.get("additionalProperties")
    # Left out, it would mean strict to the Responses API.
    assert '"strict": false' in json.dumps(tool.definition(provider))


@each_tool
def test_anthropic_finds_nothing_that_it_does_not_support(tool):
    schema = schema_of(tool, "anthropic", True)
    supported = anthropic.transform_schema(schema)
    for ours, theirs in zip(walk(schema), walk(supported), strict=True):
        assert ours.get("description") == theirs.get("description")  # Where it moves the rest.
        assert ours.get("additionalProperties") == theirs.get("additionalProperties")
        assert "enum" not in ours or ours["type"] == "string"


@pytest.mark.parametrize("tools", [*([tool] for tool in TOOLS), [TOOLS[2], TOOLS[4]]], ids=str)
def test_they_fit_anthropics_strict_limits(tools):
    parts = [part for tool in tools for part in walk(schema_of(tool, "anthropic", True))]
    assert sum(len(p["properties"]) - len(p["required"]) for p in parts if "required" in p) <= 24
    assert sum("anyOf" in part or isinstance(part["type"], list) for part in parts) <= 16


@each_tool
@strict_or_not
def test_gemini_gets_only_plain_types(tool, strict):
    schema = schema_of(tool, "gemini", strict)
    gemini.JSONSchema.model_validate(schema)
    assert all(isinstance(part["type"], str) for part in walk(schema))


def test_the_mcp_entry_is_half_the_reference_servers():
    entry = SequentialThinking().definition("mcp")
    assert len(json.dumps(entry, separators=(",", ":"))) <= 2300


def test_annotations_tell_the_truth():
    def having(hint, tools):
        return [tool.name for tool in tools if tool.definition("mcp")["annotations"][hint]]

    assert having("readOnlyHint", TOOLS) == [tool.name for tool in TOOLS]
    assert having("idempotentHint", TOOLS) == ["recall"]
    assert having("destructiveHint", TOOLS) == having("openWorldHint", TOOLS) == []
    assert having("openWorldHint", [ThinkDeep(expert=str)]) == ["thinkdeep"]


@each_provider
def test_changing_a_definition_changes_no_later_one(provider):
    before = json.dumps(Reason().definition(provider))
    for part in list(walk(schema_of(Reason(), provider, False))):
        part.get("enum", []).clear()
        part.clear()
    assert json.dumps(Reason().definition(provider)) == before


def test_an_unknown_provider_is_refused():
    with refusal("invalid_value", "one of openai, openai-responses"):
        Reason().definition("claude")


def test_a_free_form_object_cannot_be_strict():
    @attrs.define
    class Parameters:
        extra: dict[str, Any]

    class Loose(SequentialThinking):
        parameters = Parameters

    assert schema_of(Loose(), "openai", False)["properties"] == {"extra": {"type": "object"}}
    with refusal("invalid_value", "strict=False"):
        Loose().definition("openai", strict=True)
