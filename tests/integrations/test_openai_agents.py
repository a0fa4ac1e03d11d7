import asyncio
import json
from types import SimpleNamespace

import agents
from integrations.scripts import RECALL, reasoning, texts
from integrations.stacks import OpenAIAgents

from thoughtline.integrations.openai_agents import as_tools
from thoughtline.tools import Reason, Recall

BATCH = [reasoning(1), reasoning(2), reasoning(3), RECALL]


class LastFirst(agents.AgentHooks):
    async def on_tool_start(self, context, agent, tool):
        later_calls = [call.id for call in reversed(BATCH)].index(context.tool_call_id)
        for _ in range(100 * later_calls):
            await asyncio.sleep(0)


def test_hooks_that_shuffle_a_batch_do_not_shuffle_the_record(store, drive):
    reason = Reason(store=store)
    tools = as_tools(reason, Recall(store), patience=3600)
    *_, recalled = drive(OpenAIAgents(tools, [BATCH], hooks=LastFirst()), "c1")
    assert texts(reason, "c1") == [["Step 1.", "Step 2.", "Step 3."]]
    assert json.loads(recalled)["last_number"] == 3


def test_a_call_that_a_guardrail_rejects_is_passed_over(drive):
    @agents.tool_input_guardrail
    def reject_first(data):
        output = agents.ToolGuardrailFunctionOutput
        return output.reject_content("No.") if "1" in data.context.tool_call_id else output.allow()

    reason = Reason()
    (tool,) = as_tools(reason, patience=0.05)
    tool.tool_input_guardrails.append(reject_first)
    drive(OpenAIAgents([tool], [BATCH[:3], [reasoning(4)]]), "c1")
    assert texts(reason, "c1") == [["Step 2.", "Step 3.", "Step 4."]]


def test_a_run_keeps_its_own_conversation_across_an_approval():
    async def second_call(context, arguments, call_id):
        return call_id == "call_2"

    reason = Reason()
    (tool,) = as_tools(reason, patience=3600)
    tool.needs_approval = second_call
    run = OpenAIAgents([tool], [BATCH[:3]])
    run.run(None)
    state = run.result.to_state()
    json.dumps(state.to_json())
    state.approve(*run.result.interruptions)
    agents.Runner.run_sync(run.agent, state)
    (summary,) = reason.store.list()
    assert texts(reason, summary.conversation) == [["Step 1.", "Step 3.", "Step 2."]]


def test_runs_with_no_id_are_each_a_conversation():
    reason = Reason()
    tools = as_tools(reason)
    for _ in range(2):
        run = OpenAIAgents(tools, [[reasoning(1)], [reasoning(2)]])
        agents.Runner.run_sync(run.agent, "Why?")
    first, second = reason.store.list()
    assert (first.count, second.count) == (2, 2)
    assert first.conversation != second.conversation


def test_a_streamed_run_takes_the_id_from_a_context_object():
    reason = Reason()
    agent = OpenAIAgents(as_tools(reason), [BATCH[:3]]).agent

    async def stream():
        context = SimpleNamespace(conversation_id="c1")
        async for _ in agents.Runner.run_streamed(agent, "Why?", context=context).stream_events():
            pass

    asyncio.run(stream())
    assert texts(reason, "c1") == [["Step 1.", "Step 2.", "Step 3."]]
