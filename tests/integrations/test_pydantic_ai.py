import asyncio

from integrations.scripts import EVENTFUL, reasoning, texts
from integrations.stacks import PydanticAI
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ToolReturnPart

from thoughtline.integrations.pydantic_ai import as_tools
from thoughtline.tools import Reason


def test_a_conversation_follows_the_message_history():
    reason = Reason()
    tools = as_tools(reason)
    first = PydanticAI(tools, [[reasoning(1)]]).agent.run_sync("Why?")
    PydanticAI(tools, [[reasoning(2)]]).agent.run_sync("So?", message_history=first.all_messages())
    PydanticAI(tools, [[reasoning(3)]]).agent.run_sync("Something else?")
    assert texts(reason, first.conversation_id) == [["Step 1.", "Step 2."]]


def test_a_refusal_is_marked_as_failed():
    run = PydanticAI(as_tools(Reason()), EVENTFUL[:2])
    run.run("c1")
    parts = [part for message in run.result.all_messages() for part in message.parts]
    assert [p.outcome for p in parts if isinstance(p, ToolReturnPart)] == ["success", "failed"]


def test_a_denied_call_holds_up_no_other():
    reason = Reason()
    (tool,) = as_tools(reason)
    tool.requires_approval = True
    agent = PydanticAI([tool], [[reasoning(1), reasoning(2), reasoning(3)]]).agent
    paused = agent.run_sync("Why?", output_type=[str, DeferredToolRequests])
    answers = DeferredToolResults(approvals={"call_1": False, "call_2": True, "call_3": True})
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=answers)
    assert texts(reason, paused.conversation_id) == [["Step 2.", "Step 3."]]


def test_a_slow_call_is_not_overtaken(drive):
    class SlowToStart(Reason):
        async def acall(self, arguments, **options):
            for _ in range(200 if options["call_id"] == "call_1" else 0):
                await asyncio.sleep(0)
            return await super().acall(arguments, **options)

    reason = SlowToStart()
    drive(PydanticAI(as_tools(reason), [[reasoning(1), reasoning(2)]]), "c1")
    assert texts(reason, "c1") == [["Step 1.", "Step 2."]]


def test_agents_that_share_a_conversation_go_by_their_names():
    reason = Reason()
    for name, number in (("left", 1), ("right", 2), (None, 3), ("left", 4)):
        agent = Agent(PydanticAI.model([[reasoning(number)]]), tools=as_tools(reason), name=name)
        agent.run_sync("Why?", conversation_id="c1")
    assert texts(reason, "c1") == [["Step 1.", "Step 4."], ["Step 2."], ["Step 3."]]
    assert [session.last.agent for session in reason.sessions("c1")] == ["left", "right", None]
