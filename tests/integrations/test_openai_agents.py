import asyncio
import json
from types import SimpleNamespace

import agents
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from integrations.scripts import RECALL, TESTS, Call, reasoning, texts
from integrations.stacks import OpenAIAgents

from thoughtline.integrations.openai_agents import as_tools
from thoughtline.notes import Quote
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


def quoting(text):
    return reasoning(9, task="Do they pass?", quotes=[text], done=True)


def test_an_agents_own_hooks_are_all_still_called_once():
    class Counting(agents.AgentHooks):
        def __init__(self):
            self.heard = []

    def hook(name):
        async def heard(self, *arguments):
            self.heard.append(name)

        return heard

    for name in ("start", "llm_start", "llm_end", "tool_start", "tool_end", "end"):
        setattr(Counting, f"on_{name}", hook(name))
    run = OpenAIAgents(as_tools(Reason(), Recall(Reason().store)), [BATCH[:1]], hooks=Counting())
    run.run("c1")
    turn = ["llm_start", "llm_end"]
    assert run.agent.hooks.heard == ["start", *turn, "tool_start", "tool_end", *turn, "end"]
    assert run.agent.clone(name="Copy").hooks is run.agent.hooks


@pytest.mark.parametrize("how", ["streamed", "kept by OpenAI"])
def test_results_are_seen_however_the_run_is_made(how):
    reason = Reason(require_observed=True)
    script = [[TESTS], [reasoning(1)], [quoting("41 passed")]]
    agent = OpenAIAgents([*as_tools(reason), OpenAIAgents.bash], script).agent

    async def stream():
        async for _ in (result := agents.Runner.run_streamed(agent, "Why?")).stream_events():
            pass
        return result

    if how == "streamed":
        result = asyncio.run(stream())
    else:
        result = agents.Runner.run_sync(agent, "Why?", conversation_id="conv_1")
    assert json.loads(result.new_items[-2].output)["audit"]["support"] == "observed"


@pytest.mark.parametrize(("as_json", "status"), [(False, "found"), (True, "unchecked")])
def test_an_approved_call_is_looked_up_unless_its_run_was_rebuilt(as_json, status):
    reason = Reason()
    (tool,) = as_tools(reason)
    tool.needs_approval = True
    run = OpenAIAgents([tool, OpenAIAgents.bash], [[TESTS], [quoting("41 passed")]])
    run.run("c1")
    state = run.result.to_state()
    if as_json:
        state = asyncio.run(agents.RunState.from_json(run.agent, state.to_json()))
    state.approve(*state.get_interruptions())
    agents.Runner.run_sync(run.agent, state)
    thought = reason.sessions("c1")[0].last
    assert (thought.notes_of(Quote)[0].status, thought.agent) == (status, "Planner")


def test_a_call_that_is_approved_late_forks_nothing():
    async def first_of_the_batch(context, arguments, call_id):
        return call_id == "call_2"

    reason = Reason()
    (tool,) = as_tools(reason)
    tool.needs_approval = first_of_the_batch
    run = OpenAIAgents([tool], [BATCH[:1], BATCH[1:3], [reasoning(4)]])
    run.run("c1")
    state = run.result.to_state()
    state.approve(*run.result.interruptions)
    agents.Runner.run_sync(run.agent, state)
    assert texts(reason, "c1") == [["Step 1.", "Step 3.", "Step 2.", "Step 4."]]


def test_an_agent_that_a_batch_calls_twice_keeps_two_sessions():
    class Worker(agents.Model):
        both = asyncio.Barrier(2)
        stream_response = None

        async def get_response(self, system_instructions, input, *arguments, **options):
            await self.both.wait()
            topic, turn = input[0]["content"], len(input) // 2
            script = [[reasoning(n, thought=f"{topic} {n}")] for n in (1, 2)][turn:]
            model = OpenAIAgents.model(script)
            return await model.get_response(system_instructions, input, *arguments, **options)

    reason = Reason()
    worker = agents.Agent("Worker", model=Worker(), tools=as_tools(reason))
    batch = [Call("work", {"input": topic}, topic) for topic in ("dns", "disk")]
    OpenAIAgents([worker.as_tool("work", "Look into it.")], [batch]).run("c1")
    assert sorted(texts(reason, "c1")) == [["disk 1", "disk 2"], ["dns 1", "dns 2"]]
    first, second = sorted(session.last.agent for session in reason.sessions("c1"))
    assert (first, second[:7]) == ("Worker", "Worker ")


def test_an_agent_that_is_called_again_later_has_the_same_name():
    reason = Reason()
    turns = [[function_call(c.name, c.json, call_id=c.id)] for c in BATCH[:2]]
    model = ScriptedModel([each for turn in turns for each in (turn, [assistant_message("Ok.")])])
    worker = agents.Agent("Worker", model=model, tools=as_tools(reason))
    script = [[reasoning(7)], *([Call("work", {"input": "Go."}, id)] for id in "ab")]
    OpenAIAgents([*as_tools(reason), worker.as_tool("work", "Work.")], script).run("c1")
    assert texts(reason, "c1") == [["Step 7."], ["Step 1.", "Step 2."]]
    assert [session.last.agent for session in reason.sessions("c1")] == ["Planner", "Worker"]
