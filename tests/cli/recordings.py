"""Calls, and the transcripts that different clients would write for them."""

import io
import json
from pathlib import Path

from thoughtline import FormatError
from thoughtline.cli.recorded_calls import Replay
from thoughtline.transcripts.log import Log

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE = DOCS / "examples" / "checkout.jsonl"
BARE_CALLS = Path(__file__).with_name("bare_calls.jsonl")
CALLS = [json.loads(line) for line in BARE_CALLS.read_text("utf-8").splitlines()]


def thought(number, text=None, total=3, **more):
    counters = {"thoughtNumber": number, "totalThoughts": total}
    return {"thought": text or f"T{number}", **counters, "nextThoughtNeeded": number < total} | more


def step(number, text, token=None, total=3):
    counters = {"step_number": number, "total_steps": total, "next_step_required": number < total}
    return {"step": text, **counters, "findings": "Some.", "continuation_id": token}


def lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def anthropic(id, name, arguments, result):
    use = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    content = [{"type": "text", "text": json.dumps(result)}]
    return [
        {"role": "assistant", "content": [{"type": "text", "text": "Let me think."}, use]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": id, "content": content}],
        },
    ]


def openai(id, name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": json.dumps(result, indent=2)},
    ]


def responses(id, name, arguments, result):
    call = {"type": "function_call", "id": f"item-{id}", "call_id": id, "name": name}
    return [
        call | {"arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": id, "output": json.dumps(result)},
    ]


def hosted_mcp(id, name, arguments, result):
    call = {"type": "mcp_call", "id": id, "name": name, "arguments": json.dumps(arguments)}
    return [call | {"output": json.dumps(result)}]


def claude_code(id, name, arguments, result, **more):
    messages = anthropic(id, f"mcp__my-server__{name}", arguments, result)
    log = [{"type": m["role"], "sessionId": "s", "message": m, **more} for m in messages]
    return [{"type": "summary", "summary": "Work so far"}, *log]


DIALECTS = [anthropic, openai, responses, hosted_mcp, claude_code]


def transcript(dialect, name, exchanges):
    return [
        message
        for count, (arguments, result) in enumerate(exchanges)
        for message in dialect(f"call-{count}", name, arguments, result)
    ]


def replayed(data):
    """The sessions, and the problems."""
    log = Log()
    replay = Replay(log)
    stream = io.BytesIO(data.encode() if isinstance(data, str) else data)
    try:
        for call in replay.select(log.read_file(stream, "log")):
            replay.run(call)
    except FormatError as error:
        return [], [str(error)]
    return list(replay.sessions.values()), [str(problem) for problem in log.problems]


def chains(data):
    sessions, problems = replayed(data)
    assert problems == []
    return [texts(session) for session in sessions]


def texts(session):
    return " ".join(each.text for each in session.thoughts)
