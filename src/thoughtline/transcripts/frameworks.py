"""Readers for agent frameworks' messages. None of the frameworks is imported."""

from thoughtline.transcripts.apis import function_call, named_call, openai_responses
from thoughtline.transcripts.records import Events, Record, Result, as_text, fields, label, objects


def langchain(message: Record) -> Events | None:
    """A message, as an object or as `model_dump`, `messages_to_dict` or `dumpd` writes it."""
    kind = message.get("type")
    if kind == "constructor" and "lc" in message:
        message = fields(message.get("kwargs"))
        kind = message.get("type")
    if kind in ("ai", "AIMessageChunk"):
        message = fields(message.get("data")) or message
        calls = (*objects(message.get("tool_calls")), *objects(message.get("invalid_tool_calls")))
        return [function_call(call) for call in calls]
    if kind in ("tool", "ToolMessageChunk"):
        message = fields(message.get("data")) or message
        if "tool_call_id" not in message:
            return None
        id, name = label(message["tool_call_id"]), label(message.get("name"))
        return [Result(as_text(message.get("content")), id, message.get("status") == "error", name)]
    return [] if kind == "human" else None


def pydantic_ai(message: Record) -> Events | None:
    """A `ModelRequest` or a `ModelResponse`."""
    if "parts" not in message or message.get("kind") not in ("request", "response"):
        return None
    events: Events = []
    for part in objects(message["parts"]):
        kind, name, id = part.get("part_kind"), part.get("tool_name"), part.get("tool_call_id")
        if kind in ("tool-call", "builtin-tool-call"):
            events.append(named_call(name, part.get("args"), id))
        elif kind in ("tool-return", "builtin-tool-return", "retry-prompt") and name:
            failed = kind == "retry-prompt" or part.get("outcome", "success") != "success"
            events.append(Result(as_text(part.get("content")), label(id), failed, label(name)))
    return events


def openai_agents(item: Record) -> Events | None:
    """A run item, which wraps an item of the Responses API."""
    return openai_responses(fields(item["raw_item"])) or [] if "raw_item" in item else None
