"""Tools for LangChain and LangGraph."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any

from typing_extensions import override

from thoughtline.core.errors import InputError
from thoughtline.extras import needs_extra
from thoughtline.integrations.common import (
    Call,
    by_name,
    check_finder,
    conversation_name,
    history_of,
    last_recorded,
    position_in,
    results_in,
)
from thoughtline.integrations.ordering import PATIENCE, FirstCome, Order, Place
from thoughtline.tools import BaseTool, Reply, Tool
from thoughtline.tools.base import THE_START, History
from thoughtline.tools.parameters import means_absent

with needs_extra("langchain"):
    from langchain_core.messages import ToolCall
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolArg, StructuredTool, ToolException

    from thoughtline.integrations import graph_state

__all__ = ["as_tools"]

# LangGraph fills in the parameter named `runtime`. Without LangGraph there is none.
_Runtime = Annotated[Any, InjectedToolArg]
_Answer = tuple[str, dict[str, Any] | None]


def _thread_id(config: RunnableConfig) -> str:
    remedy = 'Invoke with config={"configurable": {"thread_id": ...}}, one id per conversation.'
    return conversation_name(config.get("configurable", {}).get("thread_id"), remedy)


def as_tools(
    *tools: BaseTool[Any],
    conversation: Callable[[RunnableConfig], object] = _thread_id,
    patience: float = PATIENCE,
) -> list[StructuredTool]:
    """Adapt tools for an agent or a `ToolNode`. They see its results, history and sub-graph.

    Args:
        tools: The tools, each with a name of its own. A batch's calls to them run in order.
        conversation: Names a call's conversation. By default, that is the `thread_id`.
        patience: How many seconds a call waits for an earlier one of its batch to begin.

    Raises:
        InputError: An argument has the wrong type, two tools have the same name, or one has a
            parameter named `runtime`.
    """
    check_finder(conversation)
    named, order = by_name(tools), Order(patience)

    def adapt(tool: BaseTool[Any]) -> StructuredTool:
        schema = _with_a_way_to_say_none(tool.schema())
        if "runtime" in schema["properties"]:
            problem = f"LangGraph would overwrite {tool.name}'s parameter `runtime`."
            raise InputError("invalid_value", problem, "Give it another name.")

        def situate(call: ToolCall, config: RunnableConfig, runtime: Any) -> _GraphCall:
            name = conversation_name(conversation(config))
            return _GraphCall(tool, schema, named, call, config, runtime, name)

        def run(call: ToolCall, config: RunnableConfig, runtime: _Runtime) -> _Answer:
            made = situate(call, config, runtime)
            with order.turn(*made.line_up(order)):
                if made.may_be_rewound:
                    made.ask_the_checkpoints()
                return made.answer(tool.call(made.arguments, **made.keywords()))

        async def arun(call: ToolCall, config: RunnableConfig, runtime: _Runtime) -> _Answer:
            made = situate(call, config, runtime)
            async with order.async_turn(*made.line_up(order)):
                if made.may_be_rewound:
                    await asyncio.to_thread(made.ask_the_checkpoints)
                return made.answer(await tool.acall(made.arguments, **made.keywords()))

        return _WholeCallTool(
            name=tool.name,
            description=tool.description,
            args_schema=schema,
            func=run,
            coroutine=arun,
            response_format="content_and_artifact",
            handle_tool_error=True,
        )

    return [adapt(tool) for tool in named.values()]


class _GraphCall:
    """One call, with what the graph around it can tell."""

    def __init__(
        self,
        tool: BaseTool[Any],
        schema: Mapping[str, Any],
        named: Mapping[str, BaseTool[Any]],
        call: ToolCall,
        config: RunnableConfig,
        runtime: Any,
        conversation: str,
    ) -> None:
        self._tool, self._schema, self._named = tool, schema, named
        self._call, self._config, self._conversation = call, config, conversation
        self.arguments = _without_fillers(call["args"], schema)
        self._messages = runtime and graph_state.Messages.find(runtime.state, call["id"])
        # It is kept with the store, since each copy of a sub-graph may adapt the tools for itself.
        claims = vars(tool.store).setdefault("_sub_graph_names", FirstCome())
        self._sub_graph = graph_state.SubGraph.find(config, self._messages, claims)
        self._agent = self._sub_graph.agent if self._sub_graph else None
        self._history: History | None = None
        self.may_be_rewound = False
        if self._messages and isinstance(tool, Tool):
            self._read_history(self._messages)

    def line_up(self, order: Order) -> tuple[Place, list[Place]]:
        """The call's place in its batch, and the places before it."""
        unanswered = self._messages.unanswered() if self._messages else ()
        batch = [_pair(each) for each in unanswered if each["name"] in self._named]
        own = position_in(batch, _pair(self._call))
        if len(batch) < 2 or own is None:
            return Place(), []
        step = self._conversation, *graph_state.checkpoint_ids(self._config).values()
        places = [order.place((step, index, batch[index][0])) for index in range(own + 1)]
        return places.pop(), places

    def ask_the_checkpoints(self) -> None:
        """Find out whether the lack of earlier calls means that the thread was rewound."""
        moment = last_recorded(self._tool, self._conversation, self._agent)
        in_sub_graph = self._sub_graph is not None
        if moment is not None and graph_state.is_abandoned(self._config, moment, in_sub_graph):
            self._history = [*(self._history or ()), THE_START]

    def keywords(self) -> dict[str, Any]:
        messages = self._messages
        return {
            "conversation": self._conversation,
            "call_id": self._call["id"],
            "agent": self._agent,
            "observed": messages and results_in(islice(messages.all, messages.end), self._named),
            "history": self._history,
        }

    def answer(self, reply: Reply) -> _Answer:
        if reply.is_error:
            raise ToolException(reply.text)
        return reply.text, self._sub_graph.mark() if self._sub_graph else None

    def _read_history(self, messages: graph_state.Messages) -> None:
        name = self._tool.name

        def older() -> Iterator[Call]:
            return map(self._as_read, graph_state.accepted_calls(messages, name, self._agent))

        batch = [self._as_read(each) for each in messages.batch if each["name"] == name]
        position = position_in(batch, self._as_read(self._call))
        if position is not None:
            self._history = history_of(batch, position, older())
            can_ask = graph_state.checkpointer_of(self._config) is not None
            self.may_be_rewound = can_ask and not any(older())

    def _as_read(self, call: ToolCall) -> Call:
        return call["id"] or "", _without_fillers(call["args"], self._schema)


def _pair(call: ToolCall) -> Call:
    return call["id"] or "", call["args"]


class _WholeCallTool(StructuredTool):
    """Passes the call on whole: as keywords, a model's `config` or `self` would clash."""

    @override
    def _to_args_and_kwargs(
        self, tool_input: Any, tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        runtime = None
        if isinstance(tool_input, dict) and hasattr(tool_input.get("runtime"), "state"):
            tool_input = tool_input.copy()
            runtime = tool_input.pop("runtime")
        call = ToolCall(name=self.name, args=tool_input, id=tool_call_id)
        return (), {"call": call, "runtime": runtime}


# With a `response_format`, LangChain makes every parameter required, and none of them nullable.


def _with_a_way_to_say_none(schema: dict[str, Any]) -> dict[str, Any]:
    for key, child in schema.get("properties", {}).items():
        if key not in schema["required"] and "none" not in child.get("enum", ["none"]):
            child["enum"] = [*child["enum"], "none"]
        _with_a_way_to_say_none(child.get("items", child))
    return schema


def _without_fillers(value: Any, schema: Mapping[str, Any]) -> Any:
    """A call that has every key, less the optional ones that hold only a zero or "none"."""
    if isinstance(value, list) and "items" in schema:
        return [_without_fillers(item, schema["items"]) for item in value]
    properties = schema.get("properties")
    if not (properties and isinstance(value, dict) and value.keys() == properties.keys()):
        return value
    return {
        key: _without_fillers(each, properties[key])
        for key, each in value.items()
        if key in schema["required"] or not _is_filler(each, properties[key])
    }


def _is_filler(value: object, schema: Mapping[str, Any]) -> bool:
    if isinstance(value, list):
        return bool(value) and all(_is_filler(item, schema.get("items", {})) for item in value)
    if isinstance(value, str):  # The reader knows whether "none" is one of a parameter's choices.
        return "enum" not in schema and (means_absent(value) or value in ("n/a", "N/A"))
    return type(value) in (int, float) and value == 0
