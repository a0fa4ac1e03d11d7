"""Each framework's real agent loop, around its own scripted model."""

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from thoughtline.integrations import langchain as for_langchain
from thoughtline.integrations import openai_agents as for_openai_agents
from thoughtline.integrations import pydantic_ai as for_pydantic_ai

agents.set_tracing_disabled(True)

ANSWER = "Stream the export."


class ChatModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


class LangChain:
    as_tools = staticmethod(for_langchain.as_tools)

    def __init__(self, tools, script, **options):
        self.agent = create_agent(self.model(script), tools, **options)

    @staticmethod
    def model(script):
        turns = [[{"name": c.name, "args": c.arguments, "id": c.id} for c in t] for t in script]
        return ChatModel(
            responses=[*(AIMessage("", tool_calls=turn) for turn in turns), AIMessage(ANSWER)]
        )

    @staticmethod
    def config(conversation):
        return {"configurable": {"thread_id": conversation}}

    def run(self, conversation):
        return self.replies(self.agent.invoke({"messages": ["Why?"]}, self.config(conversation)))

    async def arun(self, conversation):
        config = self.config(conversation)
        return self.replies(await self.agent.ainvoke({"messages": ["Why?"]}, config))

    def replies(self, result):
        self.result = result
        return [each.content for each in result["messages"] if isinstance(each, ToolMessage)]


class PydanticAI:
    as_tools = staticmethod(for_pydantic_ai.as_tools)

    def __init__(self, tools, script):
        self.agent = pydantic_ai.Agent(self.model(script), tools=tools)

    @staticmethod
    def model(script):
        turns = iter(script)

        async def respond(messages, info):
            calls = [ToolCallPart(*call) for call in next(turns, [])]
            return ModelResponse(calls or [TextPart(ANSWER)])

        return FunctionModel(respond)

    def run(self, conversation):
        return self.replies(self.agent.run_sync("Why?", conversation_id=conversation))

    async def arun(self, conversation):
        return self.replies(await self.agent.run("Why?", conversation_id=conversation))

    def replies(self, result):
        self.result = result
        parts = [part for message in result.all_messages() for part in message.parts]
        return [part.content for part in parts if isinstance(part, ToolReturnPart)]


class OpenAIAgents:
    as_tools = staticmethod(for_openai_agents.as_tools)

    def __init__(self, tools, script, **options):
        self.agent = agents.Agent("Planner", model=self.model(script), tools=tools, **options)

    @staticmethod
    def model(script):
        turns = [[function_call(c.name, c.json, call_id=c.id) for c in turn] for turn in script]
        return ScriptedModel([*turns, [assistant_message(ANSWER)]])

    def run(self, conversation):
        context = {"conversation_id": conversation}
        return self.replies(agents.Runner.run_sync(self.agent, "Why?", context=context))

    async def arun(self, conversation):
        context = {"conversation_id": conversation}
        return self.replies(await agents.Runner.run(self.agent, "Why?", context=context))

    def replies(self, result):
        self.result = result
        return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


STACKS = [LangChain, PydanticAI, OpenAIAgents]
