"""Readers for the logs that coding agents write. A class remembers something between lines."""

import re
from collections import OrderedDict
from collections.abc import Iterator

from thoughtline.evidence.results import our_tool
from thoughtline.transcripts.messages import (
    content_blocks,
    function_call,
    function_response,
    named_call,
    openai_responses,
)
from thoughtline.transcripts.records import (
    Call,
    Events,
    Record,
    Result,
    as_text,
    console_text,
    fields,
    label,
    objects,
)

_MOST_SIDECHAIN_LINES = 10_000  # A line's parent is one of its agent's last few.
_CODEX_LINES = ("event_msg", "turn_context", "compacted")
_CLINE_CALL = re.compile(
    r"<(use_mcp_tool|access_mcp_resource|execute_command|read_file|write_to_file|replace_in_file"
    r"|search_files|list_files|list_code_definition_names|browser_action|web_fetch|web_search)>"
    r"(?=\s*<)"
)
_CLINE_PARAMETER = re.compile(r"\s*<(\w+)>")
_CLINE_HEADER = re.compile(r"\[[a-z_]+(?: for .*?)?\] Result:\s*", re.DOTALL)
_CLINE_FAILURES = (
    "Error:",
    "Error executing MCP tool",
    "The tool execution failed",
    "The user denied this operation",
)


class ClaudeCode:
    """A line of a main or sub-agent's log, or of `--output-format stream-json`."""

    def __init__(self) -> None:
        self._agent_of: OrderedDict[str, str] = OrderedDict()

    def read(self, line: Record) -> Events | None:
        kind = line.get("type")
        if kind in ("assistant", "user") and "message" in line:
            agent = label(line.get("agentId") or line.get("parent_tool_use_id"))
            if agent is None and line.get("isSidechain"):
                agent = self._sidechain(line)
            return self._message(line, agent)
        if kind == "progress":
            data = fields(line.get("data"))
            if data.get("type") not in ("agent_progress", "skill_progress"):
                return []
            agent = label(data.get("agentId") or line.get("parentToolUseID"))
            return self._message(fields(data.get("message")), agent)
        if "parentUuid" in line or "leafUuid" in line:
            if line.get("isSidechain") and "agentId" not in line:
                self._sidechain(line)
            return []
        if "parent_tool_use_id" in line:  # The Agent SDK's objects.
            return content_blocks(line.get("content"), label(line["parent_tool_use_id"]))
        return None

    def _message(self, line: Record, agent: str | None) -> Events:
        message = fields(line.get("message"))
        # Each block of a message has a line of its own, and results can come in between.
        return content_blocks(message.get("content"), agent, label(message.get("id")))

    def _sidechain(self, line: Record) -> str:
        """Early versions name no sub-agent, so each goes by the first line of its chain."""
        own, parent = label(line.get("uuid")) or "", label(line.get("parentUuid"))
        agent = self._agent_of.get(parent, "sidechain") if parent else own or "sidechain"
        self._agent_of[own] = agent
        if len(self._agent_of) > _MOST_SIDECHAIN_LINES:
            self._agent_of.popitem(last=False)
        return agent


def claude_code_hook(event: Record) -> Events | None:
    """What a hook is given."""
    if "tool_input" not in event or "tool_name" not in event:
        return [] if "hook_event_name" in event else None
    agent = label(event.get("agent_id"))
    call = named_call(event["tool_name"], event["tool_input"], event.get("tool_use_id"), agent)
    call.conversation = label(event.get("session_id"))  # A project's sessions share its hooks.
    if "tool_response" in event:
        output = event["tool_response"]
        report = fields(output)
        if "stdout" in report:
            output = console_text(report)
        elif "content" in (file := fields(report.get("file"))):
            output = file["content"]
        failed = any(report.get(key) is True for key in ("interrupted", "is_error", "isError"))
        call.result = Result(as_text(output), failed=failed)
    elif "error" in event:
        call.result = Result(as_text(event["error"]), failed=True)
    elif event.get("hook_event_name") == "PermissionRequest":
        return []  # It repeats the call without its id.
    return [call]


class Codex:
    """A line of a rollout file, or of `codex exec --json`."""

    def __init__(self) -> None:
        self._agent: str | None = None
        self._failed: dict[str | None, bool] = {}  # By id, for each call that awaits its output.

    def read(self, line: Record) -> Events | None:
        kind = line.get("type")
        if kind == "response_item":
            events = openai_responses(fields(line.get("payload")), self._agent) or []
            for event in events:
                if isinstance(event, Call):
                    self._failed[event.id] = False
                elif self._failed.pop(event.id, False):
                    event.failed = True
            return events
        if kind == "event_msg" and fields(line.get("payload")).get("type") == "mcp_tool_call_end":
            return self._mcp_call_ended(line["payload"])
        if kind == "session_meta":
            meta = fields(line.get("payload"))
            spawned = "subagent" in fields(meta.get("source"))
            self._agent = label(meta.get("id")) if spawned else None
            return []
        if kind == "item.completed":
            return list(self._completed(fields(line.get("item"))))
        if kind in _CODEX_LINES or "record_type" in line:
            return []
        # The first rollout files had a bare header, and then bare items.
        return [] if "instructions" in line and "timestamp" in line and "id" in line else None

    def _mcp_call_ended(self, event: Record) -> Events:
        """Only this event says that an MCP call failed, or that the model's script made one."""
        id, outcome = label(event.get("call_id")), fields(event.get("result"))
        reply, sent = fields(outcome.get("Ok")), fields(event.get("invocation"))
        failed = "Err" in outcome or reply.get("isError") is True
        if id in self._failed:
            self._failed[id] = failed
            return []
        call = named_call(sent.get("tool"), sent.get("arguments"), id, self._agent)
        call.result = Result(as_text(reply.get("content")), failed=failed)
        # The model saw only what its script printed of any other tool's result.
        return [call] if our_tool(call.tool) else []

    def _completed(self, item: Record) -> Iterator[Call]:
        if item.get("type") == "command_execution":
            call = named_call("shell", {"command": item.get("command")}, item.get("id"))
            output = item.get("aggregated_output")
        elif item.get("type") == "mcp_tool_call":
            call = named_call(item.get("tool"), item.get("arguments"), item.get("id"))
            error = fields(item.get("error")).get("message")
            output = fields(item.get("result")).get("content", error)
        else:
            return
        failed = item.get("status") != "completed" or bool(item.get("exit_code"))
        call.result = Result(as_text(output), failed=failed)
        yield call


class GeminiCli:
    """A session as one object or as lines, or a line of `--output-format stream-json`."""

    def __init__(self) -> None:
        self._agent: str | None = None

    def read(self, record: Record) -> Events | None:
        kind = record.get("type")
        if kind == "gemini":
            return self._calls([record]) if "toolCalls" in record else []
        if "projectHash" in record:
            spawned = record.get("kind") == "subagent"
            self._agent = label(record.get("sessionId")) if spawned else None
            return self._calls(record.get("messages"))
        if "$set" in record or "$rewindTo" in record or "$patch" in record:
            messages = fields(record.get("$set")).get("messages")
            return self._calls(messages) if messages else []
        if "tool_id" not in record or kind not in ("tool_use", "tool_result"):
            return None
        if kind == "tool_use":
            name, arguments = record.get("tool_name"), record.get("parameters")
            return [named_call(name, arguments, record["tool_id"])]
        output = record.get("output") or fields(record.get("error")).get("message")
        return [Result(as_text(output), label(record["tool_id"]), record.get("status") == "error")]

    def _calls(self, messages: object) -> Events:
        events: Events = []
        for message in objects(messages):
            turn = label(message.get("id"))
            for each in objects(message.get("toolCalls")):
                name, id = each.get("name"), each.get("id")
                call = named_call(name, each.get("args"), id, self._agent, turn)
                failed = each.get("status") in ("error", "cancelled")
                if failed or each.get("result") is not None:
                    call.result = self._result(each.get("result"), failed)
                events.append(call)
        return events

    def _result(self, parts: object, failed: bool) -> Result:
        texts = []
        for part in parts if isinstance(parts, list) else [parts]:
            if answer := fields(fields(part).get("functionResponse")):
                result = function_response(answer)
                texts.append(result.output)
                failed = failed or result.failed
            else:
                texts.append(part if isinstance(part, str) else as_text(fields(part).get("text")))
        return Result("\n".join(filter(None, texts)), failed=failed)


class Cline:
    """Anthropic messages in which a call may be XML in the text, and a result has a header."""

    def __init__(self) -> None:
        self._awaited: str | None = None  # The tool that the last message called in XML.

    def read(self, message: Record) -> Events | None:
        role, content = message.get("role"), message.get("content")
        if role not in ("assistant", "user") or message.get("tool_calls") or "parts" in message:
            return None
        awaited, self._awaited = self._awaited, None
        if events := content_blocks(content):
            for event in events:
                if isinstance(event, Result) and (header := _CLINE_HEADER.match(event.output)):
                    event.output = event.output[header.end() :]
                    event.failed = event.failed or event.output.startswith(_CLINE_FAILURES)
            return events
        if role == "assistant":
            if call := self._call("\n".join(self._texts(content))):
                self._awaited = call.tool
                return [call]
        elif awaited:
            texts = iter(self._texts(content))
            for text in texts:
                if header := _CLINE_HEADER.match(text):
                    output = text[header.end() :] or next(texts, "")
                    return [Result(output, None, output.startswith(_CLINE_FAILURES), awaited)]
        return None

    def _texts(self, content: object) -> list[str]:
        if isinstance(content, str):
            return [content]
        return [as_text(block["text"]) for block in objects(content) if "text" in block]

    def _call(self, text: str) -> Call | None:
        """Cline runs only the first call of a message."""
        if not (opened := _CLINE_CALL.search(text)):
            return None
        body, closed, _ = text[opened.end() :].partition(f"</{opened[1]}>")
        arguments, at = {}, 0
        while closed and (parameter := _CLINE_PARAMETER.match(body, at)):
            closing = f"</{parameter[1]}>"
            if (end := body.find(closing, parameter.end())) < 0:
                break
            arguments[parameter[1]], at = body[parameter.end() : end].strip(), end + len(closing)
        return named_call(opened[1], arguments, None) if arguments else None


def trae_agent(trajectory: Record) -> Events | None:
    """A trajectory file, which holds each call as the model sent it and again as a step."""
    if "agent_steps" not in trajectory:
        return None
    events: Events = []
    for number, step in enumerate(objects(trajectory["agent_steps"])):
        events += _trae_calls(step.get("tool_calls"), f"step {number}")
        for result in objects(step.get("tool_results")):
            streams = {"stdout": result.get("result"), "stderr": result.get("error")}
            failed = result.get("success") is False
            events.append(Result(console_text(streams), label(result.get("call_id")), failed))
    # A run that was stopped has calls that never became a step.
    made = {event.id for event in events}
    for number, interaction in enumerate(objects(trajectory.get("llm_interactions"))):
        sent = _trae_calls(fields(interaction.get("response")).get("tool_calls"), f"reply {number}")
        events += [call for call in sent if call.id not in made]
    return events


def _trae_calls(calls: object, turn: str) -> list[Call]:
    found = [function_call(call) for call in objects(calls)]
    for call in found:
        call.turn = turn
    return found


def atif(trajectory: Record) -> Events | None:
    """A trajectory in Harbor's Agent Trajectory Interchange Format."""
    version = trajectory.get("schema_version")
    if isinstance(version, str) and version.startswith("ATIF"):
        return list(_atif_steps(trajectory, None))
    return None


def _atif_steps(trajectory: Record, owner: str | None) -> Iterator[Call | Result]:
    """The format has no field for a failure or a step's agent. Harbor puts them in `extra`."""
    for number, step in enumerate(objects(trajectory.get("steps"))):
        calls, turn = objects(step.get("tool_calls")), f"step {number}"
        extra, agent = fields(step.get("extra")), owner
        if extra.get("is_sidechain"):
            agent = label(extra.get("agent_id")) or "sidechain"
        for call in calls:
            name, id = call.get("function_name"), call.get("tool_call_id")
            yield named_call(name, call.get("arguments"), id, agent, turn)
        for result in objects(fields(step.get("observation")).get("results")) if calls else ():
            failed = fields(result.get("extra") or extra).get("tool_result_is_error") is True
            id = label(result.get("source_call_id"))
            yield Result(as_text(result.get("content")), id, failed, None, agent)
    for inner in objects(trajectory.get("subagent_trajectories")):
        name = label(inner.get("trajectory_id")) or "sub-agent"
        yield from _atif_steps(inner, f"{owner}/{name}" if owner else name)
