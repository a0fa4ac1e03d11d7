"""Tools for LangChain and LangGraph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from thoughtline.core.errors import InputError
from thoughtline.extras import needs_extra
from thoughtline.integrations.common import by_name, check_finder, conversation_name, input_schema
from thoughtline.integrations.ordering import PATIENCE, Order, Place
from thoughtline.tools import BaseTool, Reply

with needs_extra("langchain"):
    from langchain_core.messages import AIMessage, ToolCall, ToolMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolArg, StructuredTool, ToolException

__all__ = ["as_tools"]

# LangGraph fills in the parameter named `runtime`. Without LangGraph there is none.
_Runtime = Annotated[Any, InjectedToolArg]


def _thread_id(config: RunnableConfig) -> str:
    remedy = 'Invoke with config={"configurable": {"thread_id": ...}}, one id per conversation.'
    return conversation_name(config.get("configurable", {}).get("thread_id"), remedy)


def as_tools(
    *tools: BaseTool[Any],
    conversation: Callable[[RunnableConfig], object] = _thread_id,
    patience: float = PATIENCE,
) -> list[StructuredTool]:
    """LangChain tools whose conversation is the `thread_id`, or what `conversation` returns.

    Calls to them in one batch run in order. Each waits `patience` seconds for an earlier one that
    has not begun.
    """
    check_finder(conversation)
    named, order = by_name(tools), Order(patience)

    def line_up(name: str, call: ToolCall, runtime: Any) -> tuple[Place, list[Place]]:
        batch = [each for each in _batch(runtime, call["id"]) if each["name"] in named]
        same_id = [index for index, each in enumerate(batch) if each["id"] == call["id"]]
        if len(batch) < 2 or not same_id:
            return Place(), []
        # Some providers repeat ids, within a batch and from one batch to the next.
        own = next((i for i in same_id if batch[i]["args"] == call["args"]), same_id[0])
        step = runtime.execution_info and runtime.execution_info.checkpoint_id
        places = [order.place((name, step, i, batch[i]["id"])) for i in range(own + 1)]
        return places.pop(), places

    def adapt(tool: BaseTool[Any]) -> StructuredTool:
        def run(call: ToolCall, config: RunnableConfig, runtime: _Runtime) -> str:
            name = conversation_name(conversation(config))
            with order.turn(*line_up(name, call, runtime)):
                return _answer(tool.call(call["args"], conversation=name, call_id=call["id"]))

        async def arun(call: ToolCall, config: RunnableConfig, runtime: _Runtime) -> str:
            name = conversation_name(conversation(config))
            async with order.async_turn(*line_up(name, call, runtime)):
                reply = await tool.acall(call["args"], conversation=name, call_id=call["id"])
                return _answer(reply)

        schema = input_schema(tool)
        if "runtime" in schema["properties"]:
            problem = f"LangGraph would overwrite {tool.name}'s parameter `runtime`."
            raise InputError("invalid_value", problem, "Give it another name.")
        return _WholeCallTool(
            name=tool.name,
            description=tool.description,
            args_schema=schema,
            func=run,
            coroutine=arun,
            handle_tool_error=True,
        )

    return [adapt(tool) for tool in named.values()]


class _WholeCallTool(StructuredTool):
    """Passes the call on whole: as keywords, a model's `config` or `self` would clash."""

    def _to_args_and_kwargs(
        self, tool_input: Any, tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        runtime = None
        if isinstance(tool_input, dict) and hasattr(tool_input.get("runtime"), "state"):
            tool_input = tool_input.copy()
            runtime = tool_input.pop("runtime")
        call = ToolCall(name=self.name, args=tool_input, id=tool_call_id)
        return (), {"call": call, "runtime": runtime}


def _answer(reply: Reply) -> str:
    if reply.is_error:
        raise ToolException(reply.text)
    return reply.text


def _batch(runtime: Any, call_id: str | None) -> Sequence[ToolCall]:
    """The unanswered calls of the message that made this one, wherever the state keeps it."""
    state = runtime.state if runtime else []
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {"": state})
    for messages in fields.values():
        answered = set()
        for message in reversed(messages) if isinstance(messages, list) else ():
            if isinstance(message, ToolMessage):
                answered.add(message.tool_call_id)
            elif isinstance(message, AIMessage):
                if any(call["id"] == call_id for call in message.tool_calls):
                    return [call for call in message.tool_calls if call["id"] not in answered]
                break
    return ()
