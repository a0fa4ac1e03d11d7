"""Each framework's real agent loop, around its own scripted model."""

import json

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from thoughtline.integrations import langchain as for_langchain
from thoughtline.integrations import openai_agents as for_openai_agents
from thoughtline.integrations import pydantic_ai as for_pydantic_ai

agents.set_tracing_disabled(True)

ANSWER = "Stream the export."


def bash(command: str) -> str:
    """Run a command."""
    return {"pytest": "1 failed, 41 passed in 3.2s", "df": "/dev/sda1 100% /var"}[command]


class ChatModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


class LangChain:
    as_tools = staticmethod(for_langchain.as_tools)
    bash = tool(bash)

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
    bash = pydantic_ai.Tool(bash)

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
    bash = agents.function_tool(bash)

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


class Chat:
    """One conversation, which can be carried on from any point that it has reached.

    `say(script, at)` returns the new replies. Afterwards `points[n]` is the point after the
    script's nth turn, and `points[-1]` is the end.
    """

    def __init__(self, *tools):
        self.tools = [*self.stack.as_tools(*tools), self.stack.bash]

    def say(self, script, at=None):
        replies = self.carry_on(script, at)
        count = sum(map(len, script))
        return [json.loads(text) if text[0] == "{" else text for text in replies[-count:]]


class LangChainChat(Chat):
    stack = LangChain

    def __init__(self, *tools):
        super().__init__(*tools)
        self.saver = InMemorySaver()

    def carry_on(self, script, at):
        run, thread = LangChain(self.tools, script, checkpointer=self.saver), LangChain.config("c1")
        question = None if at and run.agent.get_state(at).next else {"messages": ["Why?"]}
        replies = run.replies(run.agent.invoke(question, at or thread))
        state, self.points = run.agent.get_state(thread), []
        while len(self.points) < len(script) + 2:
            if state.next in ((), ("model",)):
                self.points.insert(0, state.config)
            state = run.agent.get_state(state.parent_config)
        return replies


class PydanticAIChat(Chat):
    stack, points = PydanticAI, (None,)

    def carry_on(self, script, at):
        run, history = PydanticAI(self.tools, script), at or self.points[-1]
        question = None if history and history[-1].kind == "request" else "Why?"
        result = run.agent.run_sync(question, message_history=history, conversation_id="c1")
        messages = result.all_messages()
        ends = [end for end, message in enumerate(messages, 1) if message.kind == "request"]
        self.points = [*(messages[:end] for end in ends[-len(script) - 1 :]), messages]
        return run.replies(result)


class OpenAIAgentsChat(Chat):
    stack, points = OpenAIAgents, ([],)

    def carry_on(self, script, at):
        run, items = OpenAIAgents(self.tools, script), at or self.points[-1]
        if not items or items[-1].get("role") == "assistant":
            items = [*items, {"role": "user", "content": "Why?"}]
        result = agents.Runner.run_sync(run.agent, items, context={"conversation_id": "c1"})
        after, self.points = result.to_input_list(), [items]
        for turn in script:
            self.points.append(after[: len(self.points[-1]) + 2 * len(turn)])
        self.points.append(after)
        return run.replies(result)


CHATS = [LangChainChat, PydanticAIChat, OpenAIAgentsChat]
STACKS = [LangChain, PydanticAI, OpenAIAgents]
