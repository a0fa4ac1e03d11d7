import asyncio
import json
from threading import Event
from typing import Annotated, TypedDict

import attrs
import pytest
from helpers import refusal, step
from integrations.scripts import EVENTFUL, RECALL, reasoning, texts
from integrations.stacks import LangChain
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from thoughtline.integrations.langchain import as_tools
from thoughtline.tools import Reason, Recall, SequentialThinking

BATCH = [reasoning(1), reasoning(2), reasoning(3), RECALL]
CONFIG = LangChain.config("c1")
FOREVER = 3600


class LastFirst(AgentMiddleware):
    """Lets each call through only after the next one."""

    def __init__(self):
        self.passed = [Event() for _ in BATCH]

    def hold(self, request):
        index = [call.id for call in BATCH].index(request.tool_call["id"])
        for later in self.passed[index + 1 :]:
            later.wait()
        return self.passed[index]

    def wrap_tool_call(self, request, handler):
        self.hold(request).set()
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        (await asyncio.to_thread(self.hold, request)).set()
        return await handler(request)


class RejectFirst(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        if request.tool_call["id"] == "call_1":
            return ToolMessage("No.", tool_call_id="call_1")
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        result = self.wrap_tool_call(request, handler)
        return result if isinstance(result, ToolMessage) else await result


class AskFirst(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        if request.tool_call["id"] == "call_1":
            interrupt("May it run?")
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


def stack(reason, patience, **options):
    return LangChain(as_tools(reason, Recall(reason.store), patience=patience), [BATCH], **options)


def test_a_batch_that_arrives_backwards_runs_forwards(store, drive):
    reason = Reason(store=store)
    *_, recalled = drive(stack(reason, FOREVER, middleware=[LastFirst()]), "c1")
    assert texts(reason, "c1") == [["Step 1.", "Step 2.", "Step 3."]]
    assert json.loads(recalled)["last_number"] == 3


def test_a_tool_node_keeps_order_whatever_its_messages_are_called():
    class State(TypedDict):
        notes: list
        chat: Annotated[list, add_messages]

    reason = Reason()
    tools = as_tools(reason, Recall(reason.store), patience=FOREVER)
    node = ToolNode(tools, messages_key="chat", wrap_tool_call=LastFirst().wrap_tool_call)
    graph = StateGraph(State).add_node(node).set_entry_point("tools").compile()
    graph.invoke({"notes": ["a"], "chat": LangChain.model([BATCH]).responses[:1]}, CONFIG)
    assert texts(reason, "c1") == [["Step 1.", "Step 2.", "Step 3."]]


def test_ids_that_a_provider_repeats_do_not_upset_the_order(drive):
    reason = Reason()
    script = [[reasoning(n)._replace(id="call_0") for n in range(s, s + 20)] for s in (0, 20)]
    drive(LangChain(as_tools(reason, patience=FOREVER), script), "c1")
    assert texts(reason, "c1") == [[f"Step {number}." for number in range(40)]]


def test_a_call_that_middleware_rejects_is_passed_over_and_not_run(drive):
    reason = Reason()
    drive(stack(reason, 0.05, middleware=[RejectFirst()]), "c1")
    assert sorted(*texts(reason, "c1")) == ["Step 2.", "Step 3."]


def test_one_worker_is_enough():
    reason = Reason()
    stack(reason, FOREVER).agent.invoke({"messages": ["Why?"]}, {**CONFIG, "max_concurrency": 1})
    assert texts(reason, "c1") == [["Step 1.", "Step 2.", "Step 3."]]


def test_nothing_waits_for_a_call_that_a_person_rejected(drive):
    reason = Reason()
    review = HumanInTheLoopMiddleware({"reason": True})
    run = stack(reason, FOREVER, middleware=[review], checkpointer=InMemorySaver())
    drive(run, "c1")
    decisions = [{"type": "reject"}, {"type": "approve"}, {"type": "approve"}]
    run.agent.invoke(Command(resume={"decisions": decisions}), CONFIG)
    assert texts(reason, "c1") == [["Step 2.", "Step 3."]]


def test_an_interrupted_call_is_recorded_only_once_approved(drive):
    reason = Reason()
    review = AskFirst()
    tools = as_tools(reason, Recall(reason.store), patience=0.05)
    script = [[reasoning(1), RECALL]]
    run = LangChain(tools, script, middleware=[review], checkpointer=InMemorySaver())
    drive(run, "c1")
    assert texts(reason, "c1") == []
    run.agent.invoke(Command(resume=True), CONFIG)
    assert texts(reason, "c1") == [["Step 1."]]


def test_a_replayed_checkpoint_records_nothing_twice(store):
    reason = Reason(store=store)
    delivered = []
    tools = as_tools(reason, conversation=lambda config: delivered.append(config) or "c1")
    script = [[reasoning(1)], [reasoning(2), reasoning(3)], [reasoning(4)]]
    run = LangChain(tools, script, checkpointer=InMemorySaver())
    first = run.run("c1")
    history = run.agent.get_state_history(CONFIG)
    (before_batch,) = [state for state in history if state.next == ("tools", "tools")]
    replayed = run.agent.invoke(None, before_batch.config, interrupt_after=["tools"])
    assert run.replies(replayed) == first[:3]
    assert len(delivered) == 6
    assert texts(reason, "c1") == [["Step 1.", "Step 2.", "Step 3.", "Step 4."]]


def test_a_refusal_is_marked_as_an_error():
    run = LangChain(as_tools(Reason()), EVENTFUL[:2])
    run.run("c1")
    replies = [each for each in run.result["messages"] if isinstance(each, ToolMessage)]
    assert [reply.status for reply in replies] == ["success", "error"]


def test_a_run_with_no_thread_id_is_told_how_to_give_one():
    with refusal("no_conversation", "thread_id"):
        stack(Reason(), 0).agent.invoke({"messages": ["Why?"]})


def test_a_tool_can_be_invoked_outside_a_graph():
    (tool,) = as_tools(SequentialThinking())
    assert json.loads(tool.invoke(step(1), CONFIG))["thoughtNumber"] == 1


def test_the_model_is_shown_our_definition():
    expected = Reason().definition("openai")["function"]
    del expected["strict"]
    for choice in ("depth", "verdict"):
        expected["parameters"]["properties"][choice]["enum"].append("none")
    assert convert_to_openai_tool(*as_tools(Reason()))["function"] == expected


def test_a_parameter_named_runtime_is_refused():
    @attrs.define
    class Parameters:
        runtime: str

    class Clashing(SequentialThinking):
        parameters = Parameters

    with refusal("invalid_value", "another name"):
        as_tools(Clashing())


@pytest.mark.parametrize("patience", [-1, "2", float("nan"), True])
def test_patience_must_be_seconds(patience):
    with refusal("invalid_value", "patience"):
        as_tools(Reason(), patience=patience)
