"""Readers for providers' and frameworks' messages, and for plain calls. No SDK is imported."""

import re
from typing import Any

from thoughtline.transcripts.records import (
    ADJACENT,
    Call,
    Events,
    Record,
    Result,
    as_text,
    console_text,
    fields,
    json_text,
    label,
    letters,
    objects,
    parsed,
)

_COUNTER_KEYS = {"thoughtnumber", "nextthoughtneeded"}
_THINKDEEP_KEYS = {"findings", "totalsteps", "nextsteprequired"}

# The Responses API has no flag for a failed function. These are how Codex reports an exit code,
# in its three layouts, and how the Agents SDK reports an exception.
_FAILURE_HEADER = re.compile(
    r"Exit code: -?[1-9]"
    r"|(?:(?:Chunk ID|Wall time): .*\n){1,2}Process exited with code -?[1-9]"
    r"|An error occurred while (?:running the tool|parsing tool arguments)"
)
_FAILURE_TRAILER = re.compile(r'"metadata": ?\{[^{}]*"exit_code": ?-?[1-9][^{}]*\}\}$')
_TRAILER_LENGTH = 120
#: For each kind of call in the Responses API, the field that holds its arguments.
_ARGUMENTS_IN = {
    "function_call": "arguments",
    "mcp_call": "arguments",
    "custom_tool_call": "input",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "code_interpreter_call": "code",
    "file_search_call": "queries",
}
#: For the calls that OpenAI runs itself, the field that holds the result.
_RESULT_IN = {
    "mcp_call": "output",
    "code_interpreter_call": "outputs",
    "file_search_call": "results",
}


def named_call(
    name: object, arguments: Any, id: object, agent: str | None = None, turn: str | None = None
) -> Call:
    """A call as the model meant it. Cline sends every MCP call through one tool of its own."""
    arguments = parsed(arguments)
    if name == "use_mcp_tool" and "tool_name" in (wrapper := fields(arguments)):
        name, arguments = wrapper["tool_name"], parsed(wrapper.get("arguments"))
    return Call(label(name) or "unknown", arguments, label(id), agent, turn)


def anthropic(message: Record) -> Events | None:
    """A message of the Messages API, or one of its blocks."""
    if "role" in message:
        return content_blocks(message.get("content"))
    return content_blocks([message]) if message.get("type") in ("tool_use", "tool_result") else None


def content_blocks(content: object, agent: str | None = None, turn: str | None = None) -> Events:
    """Known by their fields: each server tool has a type of its own, and the Agent SDK has none."""
    events: Events = []
    for block in objects(content):
        if "tool_use_id" in block:
            output, failed = block.get("content"), block.get("is_error") is True
            if not isinstance(output, (str, list)):  # A server tool's.
                report = fields(output)
                failed = failed or "error_code" in report or bool(report.get("return_code"))
                output = console_text(report) if "stdout" in report else output
            events.append(Result(as_text(output), label(block["tool_use_id"]), failed, None, agent))
        elif "input" in block and "name" in block:
            events.append(named_call(block["name"], block["input"], block.get("id"), agent, turn))
    return events


def openai_chat(message: Record) -> Events | None:
    """A message of the Chat Completions API."""
    if message.get("role") in ("tool", "function"):
        failed = message.get("status") == "error" or message.get("is_error") is True
        name = label(message.get("name") or message.get("tool_name"))
        id = label(message.get("tool_call_id"))
        return [Result(as_text(message.get("content")), id, failed, name)]
    if "role" in message and (calls := message.get("tool_calls")):
        return [function_call(call) for call in objects(calls)]
    if "role" in message and (call := message.get("function_call")):
        return [function_call(fields(call))]
    return None


def function_call(call: Record) -> Call:
    """One of a message's `tool_calls`, in OpenAI's layout or LangChain's."""
    inner = fields(call.get("function") or call.get("custom")) or call
    arguments = inner.get("arguments", inner.get("args", inner.get("input")))
    return named_call(inner.get("name"), arguments, call.get("call_id") or call.get("id"))


def openai_responses(item: Record, agent: str | None = None) -> Events | None:
    """An item of the Responses API."""
    kind = item.get("type")
    if not isinstance(kind, str):
        return None
    id = label(item.get("call_id") or item.get("id"))
    if kind in _ARGUMENTS_IN:
        arguments, name = item.get(_ARGUMENTS_IN[kind]), item.get("name")
        arguments = fields(arguments) or arguments
        call = named_call(name or kind.removesuffix("_call"), arguments, id, agent, ADJACENT)
        if kind in _RESULT_IN:
            output, error = item.get(_RESULT_IN[kind]), item.get("error")
            if output is not None or error:
                failed = bool(error) or item.get("status") == "failed"
                call.result = Result(as_text(output or error), failed=failed)
        return [call]
    if kind.endswith("_call_output"):
        output, failed = _call_output(kind, item.get("output"))
        failed = failed or item.get("status") in ("failed", "incomplete")
        if kind != "local_shell_call_output":  # Only that one gives the call's id as its own.
            id = label(item.get("call_id"))
        return [Result(output, id, failed, label(item.get("name")), agent)]
    return [] if kind.endswith("_call") or kind in ("reasoning", "mcp_approval_request") else None


def _call_output(kind: str, output: object) -> tuple[str, bool]:
    if kind == "shell_call_output" and (commands := objects(output)):
        outcomes = [fields(command.get("outcome")) for command in commands]
        failed = any(each.get("type") == "timeout" or each.get("exit_code") for each in outcomes)
        return "\n".join(map(console_text, commands)), failed
    text = as_text(output)
    trailer = text.endswith("}}") and _FAILURE_TRAILER.search(text[-_TRAILER_LENGTH:])
    return text, bool(trailer or _FAILURE_HEADER.match(text))


def gemini(content: Record) -> Events | None:
    """A `Content` of the Gemini API, with the REST API's names or the SDK's."""
    if "parts" not in content:
        return None
    events: Events = []
    for part in objects(content["parts"]):
        if call := fields(part.get("functionCall") or part.get("function_call")):
            name, id = call.get("name"), call.get("id")
            events.append(named_call(name, call.get("args"), id, turn=ADJACENT))
        elif answer := fields(part.get("functionResponse") or part.get("function_response")):
            events.append(function_response(answer))
        elif code := fields(part.get("executableCode") or part.get("executable_code")):
            events.append(Call("code_execution", {"code": code.get("code")}))
        elif run := fields(part.get("codeExecutionResult") or part.get("code_execution_result")):
            failed = run.get("outcome") != "OUTCOME_OK"
            events.append(Result(as_text(run.get("output")), None, failed, "code_execution"))
    return events


def function_response(answer: Record) -> Result:
    """Gemini's result is an object, whose keys `output` and `error` have a set meaning."""
    output = answer.get("response")
    response = fields(output)
    if len(response) == 1 and not response.keys().isdisjoint(("output", "result", "error")):
        [output] = response.values()
    text, name = as_text(output), label(answer.get("name"))
    failed = bool(response.get("error"))
    if name == "run_shell_command":  # Gemini CLI puts the exit code after what was printed.
        _, found, code = text.rpartition("\nExit Code: ")
        failed = failed or bool(found and re.match("-?[1-9]", code))
    return Result(text, label(answer.get("id")), failed, name)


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
    parts = message["parts"]
    for index, part in enumerate(objects(parts)):
        kind, name, id = part.get("part_kind"), part.get("tool_name"), part.get("tool_call_id")
        if kind in ("tool-call", "builtin-tool-call"):
            events.append(named_call(name, part.get("args"), id))
        elif kind in ("tool-return", "builtin-tool-return", "retry-prompt") and name:
            failed = kind == "retry-prompt" or part.get("outcome", "success") != "success"
            output = _as_pydantic_ai_sends(parts[index], part.get("content"), failed)
            events.append(Result(output, label(id), failed, label(name)))
    return events


def _as_pydantic_ai_sends(part: Any, content: object, failed: bool) -> str:
    """A part keeps the tool's own value, which may have fields that the model is never shown."""
    if isinstance(content, str) or failed:
        return as_text(content)
    if hasattr(part, "model_response_str"):
        return str(part.model_response_str())
    return "" if content is None else json_text(content, separators=(",", ":"))


def openai_agents(item: Record) -> Events | None:
    """A run item, which wraps an item of the Responses API."""
    return openai_responses(fields(item["raw_item"])) or [] if "raw_item" in item else None


def plain_calls(record: Record) -> Events | None:
    """A name with arguments, or a result with its call's id."""
    inner = fields(record.get("function")) or record
    if label(inner.get("name")) and not inner.keys().isdisjoint(("arguments", "args", "input")):
        call = function_call(record)
        if record.get("output") is not None:
            call.result = Result(as_text(record["output"]))
        return [call]
    if id := label(record.get("tool_call_id") or record.get("call_id")):
        return [Result(as_text(record.get("content", record.get("output"))), id)]
    return None


def bare_arguments(record: Record) -> Events | None:
    """The arguments of a call to a thinking tool, with no name."""
    values = {letters(key): value for key, value in record.items() if isinstance(key, str)}
    # Many other logs number their steps, and Gemini marks a part with `"thought": true`.
    steps = [values[key] for key in ("step", "stepnumber") if key in values]
    if (
        not isinstance(values.get("thought", False), bool)
        or not _COUNTER_KEYS.isdisjoint(values)
        or (steps and not _THINKDEEP_KEYS.isdisjoint(values))
        or any(type(step) is not int for step in steps)
    ):
        return [Call("", record)]
    return None
