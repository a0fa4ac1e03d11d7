import asyncio
from copy import deepcopy

import pytest
from integrations.scripts import EVENTFUL, reasoning, texts
from integrations.stacks import PydanticAI
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)

from thoughtline.integrations.pydantic_ai import as_tools
from thoughtline.tools import Reason

SUPPORTS = {"hypothesis_id": "hyp_001", "verdict": "supports"}
PROMPT = [UserPromptPart("Go on.")]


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


class TestAHistoryWithNoCallToTheTool:
    @pytest.fixture(autouse=True)
    def _first_timeline(self, store):
        self.reason = Reason(store=store, require_gates=True)

    def run(self, script, question="Why?", history=None, **options):
        agent = Agent(PydanticAI.model(script), tools=as_tools(self.reason), **options)
        result = agent.run_sync(question, message_history=history, conversation_id="c1")
        return result.all_messages()

    def investigate(self, history=None):
        script = [[reasoning(1, hypothesis="The pool")], [reasoning(2, **SUPPORTS)]]
        return self.run(script, history=history)

    def finishes(self, *arguments, **options):
        script = [[reasoning(number, done=True)] for number in (3, 4)]
        self.run(script, *arguments, **options)
        return self.reason.sessions("c1")[0].finished

    def test_it_is_rewound_if_the_same_question_is_answered_again(self):
        assert not self.finishes(None, self.investigate()[:1])

    def test_it_is_rewound_if_it_ends_before_the_turn_that_thought(self):
        greeting = self.run([], "Hello.")
        self.investigate(greeting)
        assert not self.finishes("Why?", greeting)

    def test_it_is_not_if_it_was_trimmed(self):
        messages = self.investigate(self.run([], "Hello."))
        assert self.finishes("So?", [*messages[:2], messages[-1]])

    def test_it_is_not_if_it_was_trimmed_within_the_run(self):
        async def trim(messages):
            return messages if len(messages) < 4 else [*messages[:2], ModelRequest(PROMPT)]

        script = [[reasoning(1)], [reasoning(2)]]
        self.run(script, history=self.run([], "Hello."), capabilities=[ProcessHistory(trim)])
        assert texts(self.reason, "c1") == [["Step 1.", "Step 2."]]

    def test_it_is_not_if_it_holds_the_programs_examples(self):
        examples = [ModelRequest(PROMPT), ModelResponse([TextPart("Like this.")])]
        self.investigate(deepcopy(examples))
        assert self.finishes("So?", examples)
