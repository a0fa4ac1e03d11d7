"""The manual's recipes, each in its real framework."""

import asyncio
import json
import os

import claude_agent_sdk as claude
import fastmcp
import pytest
from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from integrations.scripts import Call, quoting, reasoning, texts
from integrations.wire import provider

from thoughtline.notes import Quote

SUMMARY = "1 failed, 41 passed in 3.2s"


@pytest.fixture
def names(page):
    return page("agents.md")


def script_after(tests):
    unseen, invented = quoting("41 passed", "unseen"), quoting("42 passed", "invented")
    return [[tests, unseen], [invented], [quoting("41 passed", "true")]]


def check(replies):
    assert "missing" in replies["unseen"]["error"]
    assert "missing" in replies["invented"]["error"]
    assert replies["true"]["audit"]["support"] == "observed"


def streamed(turn):
    """A turn as the events of Anthropic's Messages API."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": os.urandom(8).hex(), "role": "assistant", "model": "m", "content": []}
    events = [("message_start", {"message": {**message, "type": "message", "usage": usage}})]
    blocks = [
        (
            {"type": "tool_use", "id": call.id, "name": call.name, "input": {}},
            {"type": "input_json_delta", "partial_json": call.json},
        )
        for call in turn
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})]
    for index, (block, delta) in enumerate(blocks):
        events += [
            ("content_block_start", {"index": index, "content_block": block}),
            ("content_block_delta", {"index": index, "delta": delta}),
            ("content_block_stop", {"index": index}),
        ]
    end = {"delta": {"stop_reason": "tool_use" if turn else "end_turn"}, "usage": usage}
    events += [("message_delta", end), ("message_stop", {})]
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events
    )


@pytest.mark.parametrize("exit_code", [0, 1])
def test_the_claude_agent_sdk_looks_quotes_up(names, tmp_path, monkeypatch, exit_code):
    (tmp_path / "tests.sh").write_text(f"echo '{SUMMARY}'; exit {exit_code}")
    script = script_after(Call("Bash", {"command": "sh tests.sh"}, "tests"))
    turns, replies = iter(script), {}

    def respond(body):
        if not body.get("tools"):  # Claude Code's own errands.
            return streamed([])
        known = {"reason": "mcp__thoughtline__reason"}
        return streamed([c._replace(name=known.get(c.name, c.name)) for c in next(turns, [])])

    async def run(options):
        async for message in claude.query(prompt="Do the tests pass?", options=options):
            for block in message.content if isinstance(message, claude.UserMessage) else ():
                if isinstance(block, claude.ToolResultBlock) and block.tool_use_id != "tests":
                    text = block.content if block.is_error else block.content[0]["text"]
                    # Claude Code may add words of its own.
                    replies[block.tool_use_id], _ = json.JSONDecoder().raw_decode(text)

    # The SDK's Claude Code inherits the environment, and must find no account or settings there.
    for name in os.environ.keys() - {"PATH", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    options = names["claude_options"]("c1")
    options.allowed_tools.append("Bash")
    options.setting_sources = []
    with provider(respond) as url:
        options.env = {
            **dict.fromkeys(["HOME", "CLAUDE_CONFIG_DIR", "TMPDIR"], str(tmp_path)),
            **dict.fromkeys(["ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"], url),
            "NO_PROXY": "127.0.0.1",
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        asyncio.run(run(options))
    check(replies)
    (quote,) = names["reason"].sessions("c1")[-1].last.notes_of(Quote)
    assert (quote.tool, quote.context, quote.failed) == ("Bash", SUMMARY, bool(exit_code))


def test_google_adk_looks_quotes_up(names):
    turns, offered = iter(script_after(Call("run_tests", {}, "tests"))), []

    def run_tests() -> str:
        """Run the tests."""
        return SUMMARY

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            offered[:] = llm_request.config.tools[0].function_declarations
            turn = next(turns, [])
            calls = [types.FunctionCall(name=c.name, args=c.arguments, id=c.id) for c in turn]
            parts = [types.Part(function_call=call) for call in calls] or [types.Part(text="Done.")]
            yield LlmResponse(content=types.Content(role="model", parts=parts))

    agent = LlmAgent(
        name="planner", model=Scripted(model="m"), tools=[names["adk_tool"], run_tests]
    )
    run = InMemoryRunner(agent).run_debug("Why?", user_id="u", session_id="s", quiet=True)
    events = asyncio.run(run)
    check({each.id: each.response for event in events for each in event.get_function_responses()})
    assert offered[0].parameters_json_schema == names["reason"].schema()
    assert names["reason"].sessions(repr(("u", "s")))[-1].last.agent == "planner"


def test_fastmcp_keeps_a_chain_repairs_a_slip_and_marks_a_refusal(names):
    async def run():
        async with fastmcp.Client(names["server"]) as client:
            (listed,) = await client.list_tools()
            assert listed.input_schema == names["reason"].schema()
            calls = reasoning(1, confidence="0.5").arguments, {}, reasoning(2).arguments
            return [await client.call_tool("reason", each, raise_on_error=False) for each in calls]

    results = asyncio.run(run())
    assert [result.is_error for result in results] == [False, True, False]
    assert "thought is missing" in results[1].content[0].text
    assert texts(names["reason"], names["CONVERSATION"]) == [["Step 1.", "Step 2."]]
