"""What holds in every framework."""

import asyncio
import json
import subprocess
import sys

import pytest
from helpers import refusal, step
from integrations.scripts import EVENTFUL, Call, check_eventful, reasoning, texts, thinking
from integrations.stacks import ANSWER, STACKS, LangChain, OpenAIAgents, PydanticAI

from thoughtline.testing import ScriptedExpert
from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep

each_stack = pytest.mark.parametrize("stack", STACKS)


@each_stack
def test_a_chain_survives_a_slip_refusals_and_a_batch(stack, store, drive):
    reason = Reason(store=store)
    replies = drive(stack(stack.as_tools(reason, Recall(store)), EVENTFUL), "c1")
    check_eventful(reason, "c1", replies)


@each_stack
def test_a_long_batch_keeps_its_order(stack, store, drive):
    tool = Reason(store=store)
    drive(stack(stack.as_tools(tool), [[reasoning(number) for number in range(40)]]), "c1")
    assert texts(tool, "c1") == [[f"Step {number}." for number in range(40)]]


@each_stack
def test_two_conversations_at_once_stay_apart(stack, store):
    tool = SequentialThinking(store=store)
    shared = stack.as_tools(tool)

    def chat(name):
        script = [[thinking(n, f"{name} {n}") for n in batch] for batch in ([1], [2, 3], [4])]
        return stack(shared, script).arun(name)

    async def both():
        await asyncio.gather(chat("left"), chat("right"))

    asyncio.run(both())
    for name in ("left", "right"):
        assert texts(tool, name) == [[f"{name} {number}" for number in range(1, 5)]]


@each_stack
def test_the_call_id_tells_a_retry_from_a_repeat(stack, drive):
    tool = Reason()
    script = [[reasoning(1)], [reasoning(1)._replace(id="another")], [reasoning(2)]]
    for _ in range(2):
        drive(stack(stack.as_tools(tool), script), "c1")
    assert texts(tool, "c1") == [["Step 1.", "Step 1.", "Step 2."]]


@each_stack
def test_the_other_tools_work_and_a_review_comes_back(stack, store, drive):
    tools = DeepReasoning(store=store), ThinkDeep(store=store, expert=ScriptedExpert("Sound."))
    final = {"step": "It is the proxy.", "findings": "504s", "next_step_required": False}
    script = [[Call("deep_reasoning", step(1), "a"), Call("thinkdeep", final, "b")]]
    first, second = drive(stack(stack.as_tools(*tools), script), "c1")
    assert json.loads(first)["status"] == "success"
    assert "Sound." in str(json.loads(second)["expert_analysis"])


@each_stack
def test_keys_that_clash_with_python_names_are_only_slips(stack, drive):
    tool = SequentialThinking()
    keys = dict.fromkeys(["self", "config", "context", "call", "callbacks", "run_manager"], 1)
    (reply,) = drive(stack(stack.as_tools(tool), [[thinking(1, **keys)]]), "c1")
    assert all(f"Unknown key '{key}'" in json.loads(reply)["notice"] for key in keys)


@pytest.mark.parametrize("stack", [PydanticAI, OpenAIAgents])
def test_arguments_that_are_no_object_do_not_end_the_run(stack):
    tool = Reason()
    broken = [[Call("reason", text, text)] for text in ('{"thought": ', "[1]", "3")]
    stack(stack.as_tools(tool), [*broken, [reasoning(1)]]).run("c1")
    assert texts(tool, "c1") == [["Step 1."]]


@each_stack
def test_a_function_can_name_the_conversation(stack):
    tool = Reason()
    stack(stack.as_tools(tool, conversation=lambda _: 41), [[reasoning(1)]]).run("c1")
    assert (texts(tool, "41"), texts(tool, "c1")) == ([["Step 1."]], [])


@each_stack
def test_a_function_that_finds_no_conversation_ends_the_run(stack):
    tool = Reason()
    with pytest.raises(Exception, match="no conversation id"):
        stack(stack.as_tools(tool, conversation=lambda _: None), [[reasoning(1)]]).run("c1")
    assert tool.store.list() == []


@each_stack
def test_mistakes_in_setting_up_are_named(stack):
    with refusal("invalid_value", "one tool, such as Reason()"):
        stack.as_tools([Reason()])
    with refusal("invalid_value", "Two tools are named reason"):
        stack.as_tools(Reason(), Reason())
    with refusal("invalid_value", "must be a function"):
        stack.as_tools(Reason(), conversation="everyone")


@pytest.mark.parametrize(
    ("function", "stack"),
    [
        ("ask_langchain", LangChain),
        ("ask_pydantic_ai", PydanticAI),
        ("ask_openai_agents", OpenAIAgents),
    ],
)
def test_the_manuals_agents_run(page, function, stack):
    names = page("agents.md", until="## A loop of your own")
    assert names[function](stack.model(EVENTFUL), "Why?", "c1") == ANSWER
    assert [session.count for session in names["reason"].sessions("c1")] == [5]


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("langchain", "langchain_core", "langchain"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("openai_agents", "agents", "openai-agents"),
        ("mcp", "mcp", "mcp"),
    ],
)
def test_a_missing_extra_is_named(module, package, extra):
    code = f"import sys; sys.modules[{package!r}] = None; import thoughtline.integrations.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"thoughtline[{extra}]" in done.stderr
