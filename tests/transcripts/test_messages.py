"""Messages made by the real SDKs and frameworks, as objects and as the JSON that they write."""

import json
from datetime import datetime

import agents
import anthropic.types
import pydantic
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from google.genai import types as gemini
from langchain.agents import create_agent
from langchain_core import load, messages, tools
from langchain_core.language_models import FakeMessagesListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from openai.types import chat, responses
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from thoughtline.evidence import Observation
from thoughtline.transcripts import observations

ARGUMENTS = {"path": "tests"}
PASSED = Observation("run_tests", ARGUMENTS, "42 passed", id="c1")


def read(history):
    return list(observations(history))


def as_json(history, **options):
    return json.dumps(history, default=lambda model: model.model_dump(mode="json", **options))


def assert_passed_then_failed(*forms):
    for form in forms:
        passed, failed = read(form)
        assert passed == PASSED
        assert (failed.arguments, failed.failed, failed.id) == ({"path": "gone"}, True, "c2")


def test_anthropic():
    use = anthropic.types.ToolUseBlock(type="tool_use", id="c1", name="run_tests", input=ARGUMENTS)
    usage = anthropic.types.Usage(input_tokens=1, output_tokens=1)
    reply = anthropic.types.Message(
        id="m", type="message", role="assistant", model="m", content=[use], usage=usage
    )
    picture = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    content = [{"type": "text", "text": "42 passed"}, picture]
    result = {"type": "tool_result", "tool_use_id": "c1", "content": content}
    for call in (reply, {"role": "assistant", "content": reply.content}):
        history = [{"role": "user", "content": "Why?"}, call, {"role": "user", "content": [result]}]
        assert read(history) == read(as_json(history)) == [PASSED]


def test_anthropics_own_tools():
    use = anthropic.types.ServerToolUseBlock(
        type="server_tool_use", id="s1", name="bash_code_execution", input={"command": "false"}
    )
    printed = {"stdout": "out", "stderr": "err", "return_code": 1, "content": []}
    result = anthropic.types.BashCodeExecutionToolResultBlock(
        type="bash_code_execution_tool_result",
        tool_use_id="s1",
        content={"type": "bash_code_execution_result", **printed},
    )
    [found] = read([{"role": "assistant", "content": [use, result]}])
    assert (found.output, found.failed) == ("out\nerr", True)


def test_openai_chat_completions():
    function = {"name": "run_tests", "arguments": json.dumps(ARGUMENTS)}
    call = {"id": "c1", "type": "function", "function": function}
    reply = chat.ChatCompletionMessage(role="assistant", tool_calls=[call])
    history = [reply, {"role": "tool", "tool_call_id": "c1", "content": "42 passed"}]
    assert read(history) == read(as_json(history)) == [PASSED]


def test_openai_responses():
    named = {"name": "run_tests", "arguments": json.dumps(ARGUMENTS)}
    history = [
        responses.ResponseFunctionToolCall(type="function_call", id="fc", call_id="c1", **named),
        {"type": "function_call_output", "call_id": "c1", "output": "42 passed"},
        responses.response_output_item.McpCall(
            type="mcp_call", id="c2", server_label="x", output="41 passed", **named
        ),
    ]
    hosted = Observation("run_tests", ARGUMENTS, "41 passed", id="c2")
    assert read(history) == read(as_json(history)) == [PASSED, hosted]


def test_gemini_pairs_calls_without_ids_by_name_and_order():
    part = gemini.Part
    calls = [part.from_function_call(name="run_tests", args={"path": path}) for path in "ab"]
    replies = [{"result": "42 passed"}, {"error": "No such folder."}]
    results = [part.from_function_response(name="run_tests", response=each) for each in replies]
    history = [gemini.ModelContent(calls), gemini.UserContent(results)]
    for form in (history, as_json(history), as_json(history, by_alias=True, exclude_none=True)):
        assert read(form) == [
            Observation("run_tests", {"path": "a"}, "42 passed"),
            Observation("run_tests", {"path": "b"}, "No such folder.", failed=True),
        ]


def runner(error):
    def run_tests(path: str) -> str:
        """Run the tests in a folder."""
        if path == "gone":
            raise error("No such folder.")
        return "42 passed"

    return run_tests


SCRIPT = [("run_tests", ARGUMENTS, "c1"), ("run_tests", {"path": "gone"}, "c2")]


def test_langchain_and_langgraph():
    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **options):
            return self

    calls = [{"name": name, "args": args, "id": id} for name, args, id in SCRIPT]
    replies = [
        *(messages.AIMessage("", tool_calls=[c]) for c in calls),
        messages.AIMessage("Done."),
    ]
    tool = tools.StructuredTool.from_function(runner(tools.ToolException), handle_tool_error=True)
    agent = create_agent(Model(responses=replies), [tool], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    state = agent.invoke({"messages": ["Why?"]}, config)
    history = state["messages"]
    assert_passed_then_failed(
        history,
        state,
        agent.get_state(config),
        as_json(state),
        json.dumps(messages.messages_to_dict(history)),
        load.dumps(history),
    )
    assert read(messages.convert_to_openai_messages(history))[0] == PASSED


def test_pydantic_ai():
    parts = iter([*(ToolCallPart(*call) for call in SCRIPT), TextPart("Done.")])
    model = FunctionModel(lambda *_: ModelResponse([next(parts)]))
    result = pydantic_ai.Agent(model, tools=[runner(pydantic_ai.ModelRetry)]).run_sync("Why?")
    assert_passed_then_failed(result.all_messages(), result.all_messages_json())


def test_openai_agents():
    agents.set_tracing_disabled(True)
    turns = [[function_call(name, json.dumps(args), call_id=id)] for name, args, id in SCRIPT]
    model = ScriptedModel([*turns, [assistant_message("Done.")]])
    agent = agents.Agent("Tester", model=model, tools=[agents.function_tool(runner(OSError))])
    result = agents.Runner.run_sync(agent, "Why?")
    items = result.to_input_list()
    assert_passed_then_failed(result, result.new_items, items, json.dumps(items))


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"passed": 42, "name": "缓存"}, '{"passed": 42, "name": "缓存"}'),
        ([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], "a\nb"),
        ([{"type": "invoice", "total": 5}], '[{"type": "invoice", "total": 5}]'),
        (None, ""),
    ],
)
def test_a_result_that_is_not_text_becomes_text(content, text):
    call = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "query"}}]}
    result = {"role": "tool", "tool_call_id": "c1", "content": content}
    assert [each.output for each in read([call, result])] == [text]


def test_pydantic_ais_results_are_the_text_that_the_model_was_sent():
    class Account(pydantic.BaseModel):
        since: datetime = datetime.fromisoformat("2027-01-02 03:04")
        plans: list[int] = [1, 2]
        password: str = pydantic.Field("hunter2", exclude=True)

    call = ModelResponse([ToolCallPart("query", {}, "c1")])
    result = pydantic_ai.ModelRequest([pydantic_ai.ToolReturnPart("query", Account(), "c1")])
    sent = '{"since":"2027-01-02T03:04:00","plans":[1,2]}'
    for source in ([call, result], pydantic_ai.ModelMessagesTypeAdapter.dump_json([call, result])):
        assert [each.output for each in read(source)] == [sent]


def test_observations_can_be_read_more_than_once():
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Done."}
    seen = observations(
        [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    )
    assert [each.output for each in (*seen, *seen, next(seen))] == ["Done."] * 3
