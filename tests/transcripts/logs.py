"""Each format's way of writing a run. A run is a list of turns, and a turn a list of `Use`s."""

import json
from collections import namedtuple

from thoughtline.evidence import Observation

Use = namedtuple("Use", "id tool arguments output failed", defaults=[False])


def expected(run):
    return [Observation(u.tool, u.arguments, u.output, u.failed, u.id) for t in run for u in t]


def tool_use(use):
    return {"type": "tool_use", "id": use.id, "name": use.tool, "input": use.arguments}


def tool_result(use):
    content = [{"type": "text", "text": use.output}]
    return {
        "type": "tool_result",
        "tool_use_id": use.id,
        "content": content,
        "is_error": use.failed,
    }


def anthropic(run):
    for turn in run:
        yield {"role": "assistant", "content": [tool_use(use) for use in turn]}
        yield {"role": "user", "content": [tool_result(use) for use in turn]}


def claude_code(run, **more):
    """Each block has a line, and a result can come before the message's next block."""
    yield {"type": "file-history-snapshot", "snapshot": {}}
    for turn in run:
        for use in turn:
            call = {"id": f"msg-{turn[0].id}", "role": "assistant", "content": [tool_use(use)]}
            answer = {"role": "user", "content": [tool_result(use)]}
            for message in (call, answer):
                yield {"parentUuid": None, "type": message["role"], "message": message, **more}


def claude_code_progress(run, agent="a1"):
    for line in claude_code(run):
        data = {"type": "agent_progress", "agentId": agent, "message": line}
        yield {"parentUuid": None, "type": "progress", "data": data}


def claude_code_stream(run, agent=None):
    yield {"type": "system", "subtype": "init", "tools": ["Bash"]}
    for message in anthropic(run):
        yield {"type": message["role"], "message": message, "parent_tool_use_id": agent}
    yield {"type": "result", "subtype": "success", "result": "Done."}


def claude_code_hooks(run, session="s", **more):
    for use in (use for turn in run for use in turn):
        event = {"session_id": session, "tool_name": use.tool, "tool_input": use.arguments, **more}
        event["tool_use_id"] = use.id
        yield event | {"hook_event_name": "PreToolUse"}
        if use.failed:
            yield event | {"hook_event_name": "PostToolUseFailure", "error": use.output}
        else:
            response = {"stdout": use.output, "stderr": "", "interrupted": False}
            yield event | {"hook_event_name": "PostToolUse", "tool_response": response}


def codex(run):
    yield {"type": "session_meta", "payload": {"id": "s", "source": "cli"}}
    for turn in run:
        for use in turn:
            call = {"type": "function_call", "call_id": use.id, "name": use.tool}
            call["arguments"] = json.dumps(use.arguments)
            yield {"type": "response_item", "payload": call}
        for use in turn:
            end = {"type": "mcp_tool_call_end", "call_id": use.id}
            yield {
                "type": "event_msg",
                "payload": end | {"result": {"Ok": {"isError": use.failed}}},
            }
            output = {"type": "function_call_output", "call_id": use.id, "output": use.output}
            yield {"type": "response_item", "payload": output}


def codex_exec(run):
    yield {"type": "thread.started", "thread_id": "s"}
    for use in (use for turn in run for use in turn):
        item = {"id": use.id, "type": "mcp_tool_call", "tool": use.tool, "arguments": use.arguments}
        yield {"type": "item.started", "item": item | {"status": "in_progress"}}
        item["result"] = {"content": [{"type": "text", "text": use.output}]}
        item["status"] = "failed" if use.failed else "completed"
        yield {"type": "item.completed", "item": item}


def function_response(use):
    response = {"error" if use.failed else "output": use.output}
    return {"functionResponse": {"id": use.id, "name": use.tool, "response": response}}


def gemini_checkpoint(run):
    """Its calls have no ids, though their results do."""
    for turn in run:
        calls = [{"functionCall": {"name": use.tool, "args": use.arguments}} for use in turn]
        yield {"role": "model", "parts": calls}
        yield {"role": "user", "parts": [function_response(use) for use in turn]}


def gemini_session_lines(run):
    """A message is written again each time that it changes."""
    yield {"sessionId": "s", "projectHash": "p"}
    for turn in run:
        message = {"id": f"m-{turn[0].id}", "type": "gemini"}
        message["content"] = [{"text": "Hm.", "thought": True}]
        yield message
        calls = [{"id": use.id, "name": use.tool, "args": use.arguments} for use in turn]
        yield message | {"toolCalls": calls}
        done = [
            call | {"result": [function_response(use)], "status": "error" if use.failed else "ok"}
            for call, use in zip(calls, turn, strict=True)
        ]
        yield message | {"toolCalls": done}
        yield {"$set": {"lastUpdated": "now"}}
        yield {"$patch": {"removeIds": []}}


def gemini_session(run):
    header, *rest = gemini_session_lines(run)
    yield header | {"messages": list({each["id"]: each for each in rest if "id" in each}.values())}


def gemini_stream(run):
    yield {"type": "init", "session_id": "s"}
    for turn in run:
        for use in turn:
            call = {"tool_name": use.tool, "parameters": use.arguments}
            yield {"type": "tool_use", "tool_id": use.id, **call}
        for use in turn:
            status = "error" if use.failed else "success"
            yield {"type": "tool_result", "tool_id": use.id, "status": status, "output": use.output}


def cline(run):
    def wrapped(use):
        arguments = {"server_name": "x", "tool_name": use.tool}
        arguments["arguments"] = json.dumps(use.arguments)
        output = f"[use_mcp_tool for 'x'] Result:\n{use.output}"
        return Use(use.id, "use_mcp_tool", arguments, output)

    return anthropic([[wrapped(use) for use in turn] for turn in run])


def trae_agent(run):
    steps, interactions = [], []
    for number, turn in enumerate(run, 1):
        calls = [{"call_id": u.id, "name": u.tool, "arguments": u.arguments} for u in turn]
        results = [
            {"call_id": u.id, "success": not u.failed, "error" if u.failed else "result": u.output}
            for u in turn
        ]
        interactions.append({"response": {"tool_calls": calls}})
        step = {"step_number": number, "llm_response": {"tool_calls": calls}, "tool_calls": calls}
        steps.append(step | {"tool_results": results})
    yield {"task": "Why?", "llm_interactions": interactions, "agent_steps": steps}


def atif(run, **extra):
    steps = []
    for number, turn in enumerate(run, 1):
        calls = [
            {"tool_call_id": u.id, "function_name": u.tool, "arguments": u.arguments} for u in turn
        ]
        results = [
            {
                "source_call_id": u.id,
                "content": u.output,
                "extra": {"tool_result_is_error": u.failed},
            }
            for u in turn
        ]
        step = {"step_id": number, "source": "agent", "message": "", "extra": extra}
        steps.append(step | {"tool_calls": calls, "observation": {"results": results}})
    yield {"schema_version": "ATIF-v1.7", "agent": {"name": "a", "version": "1"}, "steps": steps}


FORMATS = [
    anthropic,
    claude_code,
    claude_code_progress,
    claude_code_stream,
    claude_code_hooks,
    codex,
    codex_exec,
    gemini_checkpoint,
    gemini_session,
    gemini_session_lines,
    gemini_stream,
    cline,
    trae_agent,
    atif,
]


def write(path, *logs):
    path.write_text("".join(f"{json.dumps(record)}\n" for log in logs for record in log), "utf-8")
    return path
