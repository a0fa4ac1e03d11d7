"""What a model is sent in a whole run, and how many calls it makes, beside the reference server.

One scripted debugging task goes to each server over stdio. A model is sent every tool's name,
description and parameters with each request: one for each call, and one more to answer the user.
Needs the mcp extra, node, and `npm install` in tests/node.
"""

import json
import os
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from integrations.wire import THOUGHTLINE_MCP, connect  # noqa: E402
from programs import REFERENCE_SERVER  # noqa: E402
from timing import print_comparison  # noqa: E402

from thoughtline.tools import Reason  # noqa: E402

TASK = "Why do large exports fail?"
QUOTE = "upstream timed out after 30s"
STEPS = [
    "Exports of more than 50,000 rows fail, and smaller ones never do.",
    "Each failure comes 30 seconds after the request, so something in between may give up.",
    "The proxy's log has a time-out for every failed export, and none for the others.",
    "The proxy gives up after 30 seconds. Stream the export, so that bytes flow before then.",
]
NUMBERED = [
    {"thought": text, "thoughtNumber": n, "totalThoughts": 4, "nextThoughtNeeded": n < 4}
    for n, text in enumerate(STEPS, 1)
]
REASONED = [
    {"thought": STEPS[0], "task": TASK},
    {"thought": STEPS[1], "hypothesis": "The proxy times out."},
    {"thought": STEPS[2], "hypothesis_id": "hyp_001", "verdict": "supports", "quotes": [QUOTE]},
    {"thought": STEPS[3], "cites": [3], "done": True},
]
AT_ONCE = [{"thought": STEPS[3], "task": TASK, "quotes": [QUOTE], "done": True}]


def rows():
    theirs = run(REFERENCE_SERVER, "sequentialthinking", NUMBERED)
    ours = [*THOUGHTLINE_MCP, "--store", "memory"]
    for what, options, tool, calls in (
        ("`sequentialthinking` and `recall`", [], "sequentialthinking", NUMBERED),
        ("Gated `reason` and `recall`", ["--require-gates"], "reason", REASONED),
    ):
        for measure, amount in run([*ours, *options], tool, calls).items():
            unit = "calls" if measure == "calls" else "chars"
            yield f"{what}, four steps: {measure}", amount, "npm", theirs[measure], unit, None
    calls = run([*ours, "--require-gates"], "reason", AT_ONCE)["calls"]
    yield "Calls to an answer that passes the gate", calls, "the least", 1, "calls", 1
    for planning, most in ((True, 3_600), (False, 1_800)):
        definition = Reason(require_gates=True, planning=planning).definition("mcp")
        what = f"Gated `reason`'s definition, `planning={planning}`"
        yield what, size_for_the_model(definition), "its allowance", most, "chars", 1


def run(command, tool, calls):
    """A refused call stops the benchmark, since each of these runs is an honest one."""
    replies, session = [], {}
    with connect(command, os.environ) as wire:
        definitions = sum(map(size_for_the_model, wire.ask("tools/list")["tools"]))
        for arguments in calls:
            result = wire.ask("tools/call", name=tool, arguments=arguments | session)
            assert not result.get("isError"), result
            replies.append(len(result["content"][0]["text"]))
            if tool == "reason":
                session = {"session": result["structuredContent"]["session"]}
    assert tool != "reason" or result["structuredContent"]["audit"]["passed"]
    # Each request also carries the replies so far.
    requests = [definitions + sum(replies[:made]) for made in range(len(replies) + 1)]
    return {
        "definitions": definitions,
        "replies": sum(replies),
        "both, over every request": sum(requests),
        "calls": len(replies),
    }


def size_for_the_model(entry):
    """Clients keep the output schema and the annotations to themselves."""
    sent = {key: entry[key] for key in ("name", "description", "inputSchema")}
    return len(json.dumps(sent, separators=(",", ":"), ensure_ascii=False))


if __name__ == "__main__":
    print_comparison(rows())
