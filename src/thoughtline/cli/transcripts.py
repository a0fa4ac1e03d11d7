"""The tool calls and results in a file of bare calls, a message list or an agent's log."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import attrs

from thoughtline.cli.json_stream import MESSAGE_LISTS, Problem, Record, read_records
from thoughtline.core.errors import InputError
from thoughtline.core.limits import MAX_DEPTH
from thoughtline.tools.parameters import squash

#: Any one of these marks an object as the bare arguments of a call.
_ARGUMENTS = {"thought", "thoughtnumber", "nextthoughtneeded", "step", "stepnumber"}
_CONTAINERS = (*MESSAGE_LISTS, "message", "content", "tool_calls", "choices", "output")
_RECORD_KEYS = {*_CONTAINERS, "role", "type", "name", "function"}
_ANSWERED_IDS = ("tool_use_id", "tool_call_id", "call_id")


@attrs.frozen
class Call:
    """`name` is None for bare arguments. `agent` tells a log's sub-agents apart."""

    place: str
    arguments: Any
    name: str | None = None
    id: str | None = None
    agent: str | None = None


@attrs.frozen
class Result:
    """What the original run answered to the call with this id."""

    id: str
    content: Any


def read_transcript(stream: BinaryIO) -> Iterator[Call | Result | Problem]:
    for record in read_records(stream):
        if isinstance(record, Problem):
            yield record
            continue
        value = record.value
        if value.get("format") == "thoughtline":
            problem = "This is a saved session, not a list of calls."
            raise InputError("not_calls", problem, "Use 'thoughtline show'.")
        if "role" not in value and not _ARGUMENTS.isdisjoint(map(squash, value)):
            yield Call(record.place, value)
        elif _RECORD_KEYS.isdisjoint(value):
            message = "It is no call or message. A call needs 'thought' or 'step'."
            yield Problem(record.place, message)
        else:
            yield from _search(value, record, MAX_DEPTH)


def _search(value: object, record: Record, depth: int) -> Iterator[Call | Result | Problem]:
    if not isinstance(value, list | dict):
        return
    if not depth:
        yield Problem(record.place, f"It nests deeper than {MAX_DEPTH} levels.")
    elif isinstance(value, list):
        for item in value:
            yield from _search(item, record, depth - 1)
    elif call := _as_call(value, record):
        yield call
        if call.id and "output" in value:  # A hosted MCP call carries its own result.
            yield Result(call.id, value["output"])
    elif id := _first_text(value, *_ANSWERED_IDS):
        yield Result(id, value.get("content", value.get("output")))
    else:
        for key in _CONTAINERS:
            yield from _search(value.get(key), record, depth - 1)


def _as_call(value: dict[str, Any], record: Record) -> Call | None:
    function = value["function"] if isinstance(value.get("function"), dict) else value
    name = _first_text(function, "name")
    if not name or not ("arguments" in function or "input" in function):
        return None
    arguments = function.get("arguments", function.get("input"))
    id, agent = _first_text(value, "call_id", "id"), _first_text(record.value, "agentId")
    return Call(record.place, arguments, name, id, agent)


def _first_text(value: dict[str, Any], *keys: str) -> str | None:
    return next((found for key in keys if isinstance(found := value.get(key), str)), None)
