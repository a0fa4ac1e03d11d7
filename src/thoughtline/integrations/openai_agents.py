"""Tools for the OpenAI Agents SDK.

The SDK shows a tool neither the run's items nor which run it is in. It shows both to an agent's
hooks, so the tools put hooks of their own in front of those of each agent that offers them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from threading import Lock
from typing import Any

import attrs
from typing_extensions import override

from thoughtline.core.header import random_id
from thoughtline.extras import needs_extra
from thoughtline.integrations.common import (
    Call,
    agent_name,
    by_name,
    check_finder,
    conversation_name,
    history_of,
    position_in,
    results_in,
    short_hash,
)
from thoughtline.integrations.ordering import PATIENCE, Order, Place
from thoughtline.tools import BaseTool
from thoughtline.tools.base import History
from thoughtline.transcripts.records import fields

with needs_extra("openai-agents"):
    from agents import (
        Agent,
        AgentBase,
        AgentHooks,
        FunctionTool,
        ModelResponse,
        RunContextWrapper,
        Tool,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
        TResponseInputItem,
    )
    from agents.tool_context import ToolContext

__all__ = ["as_tools"]

_ADDING_HOOKS = Lock()

#: An agent's name and, if it is running as a tool, the call to it.
_Activity = tuple[str, Call | None]


@attrs.frozen(eq=False)
class _Exchange:
    """A request to the model, and what it answered."""

    agent: str
    sent: Sequence[Any]
    answer: Sequence[Any] = ()

    def history(self, context: ToolContext[Any]) -> History | None:
        batch = [*_calls(self.answer, context.tool_name)]
        position = position_in(batch, (context.tool_call_id, context.tool_arguments))
        older = _calls(reversed(self.sent), context.tool_name)
        return None if position is None else history_of(batch, position, older)


@attrs.define(eq=False)
class _Run:
    """What a run shares with the agents that it calls as tools.

    Attributes:
        id: Its own conversation id.
        line: Its unanswered calls, in the model's order.
        latest: The last exchange of each agent that is running.
    """

    id: str
    line: dict[ToolContext[Any], Place] = attrs.Factory(dict)
    latest: dict[_Activity, _Exchange] = attrs.Factory(dict)

    def exchange_of(self, context: ToolContext[Any]) -> _Exchange | None:
        """The exchange in which the model made this call. In a resumed run, the call is a copy."""
        call = context.tool_call
        same = [exchange for exchange in self.latest.values() if call in exchange.answer]
        identical = (each for each in same if any(item is call for item in each.answer))
        return next(identical, same[0] if same else None)

    def name_for(self, activity: _Activity) -> str:
        """The agent's name, with a suffix if another call is running that agent too."""
        name, call = activity
        is_taken = any(exchange.agent == name for exchange in self.latest.values())
        return f"{name} {short_hash(str(call))}" if call and is_taken else name

    def __deepcopy__(self, memo: object) -> "_Run":
        return _Run(self.id, latest=self.latest.copy())  # A resumed run has no calls in flight.

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return _Run, (self.id,)


def _run_of(context: RunContextWrapper[Any]) -> _Run:
    # A run has no id. Its usage is the one object that all its calls, and no others, share.
    shared = vars(context.usage)
    run: _Run = shared.get("_thoughtline_run") or _Run(random_id())
    shared["_thoughtline_run"] = run
    return run


class _Watcher(AgentHooks[Any]):
    """Notes what the model is sent and what it answers, and passes all on to the agent's hooks."""

    def __init__(self, theirs: AgentHooks[Any]) -> None:
        self._theirs = theirs
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Watcher):
                setattr(self, name, getattr(theirs, name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._theirs, name)

    @override
    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        run, activity, sent = _run_of(context), _activity(context, agent), input_items
        before = run.latest.get(activity)
        if before and sent and str(fields(sent[0]).get("type")).endswith("_call_output"):
            sent = [*before.sent, *before.answer, *sent]  # OpenAI keeps the rest of the items.
        run.latest[activity] = _Exchange(before.agent if before else run.name_for(activity), sent)
        await self._theirs.on_llm_start(context, agent, system_prompt, input_items)

    @override
    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        latest, activity = _run_of(context).latest, _activity(context, agent)
        if any(str(fields(item).get("type")).endswith("_call") for item in response.output):
            if activity in latest:
                latest[activity] = attrs.evolve(latest[activity], answer=response.output)
        else:  # It has finished.
            latest.pop(activity, None)
        await self._theirs.on_llm_end(context, agent, response)


def _watch(context: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
    """A tool's `is_enabled`, which is the one thing of ours that runs before each request."""
    with _ADDING_HOOKS:
        if isinstance(agent, Agent) and not isinstance(agent.hooks, _Watcher):
            agent.hooks = _Watcher(agent.hooks or AgentHooks())
    return True


def _activity(context: RunContextWrapper[Any], agent: Agent[Any]) -> _Activity:
    if isinstance(context, ToolContext):
        return agent.name, (context.tool_call_id, context.tool_arguments)
    return agent.name, None


def _calls(items: Iterable[Any], name: str) -> Iterator[Call]:
    for item in map(fields, items):
        if item.get("type") == "function_call" and item.get("name") == name:
            yield item["call_id"], item["arguments"]


def _context_or_run(context: ToolContext[Any]) -> object:
    own = context.context
    if isinstance(own, Mapping):
        found = own.get("conversation_id")
    else:
        found = getattr(own, "conversation_id", None)
    return _run_of(context).id if found in (None, "") else found


def _join_line(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    """Guardrails begin in the model's order. Hooks come next, and may shuffle the batch."""
    _run_of(data.context).line[data.context] = Place()
    return ToolGuardrailFunctionOutput.allow()


def as_tools(
    *tools: BaseTool[Any],
    conversation: Callable[[ToolContext[Any]], object] = _context_or_run,
    patience: float = PATIENCE,
) -> list[Tool]:
    """Adapt tools for an `Agent`. They see the run's results, its history and the agent's name.

    Args:
        tools: The tools, each with a name of its own.
        conversation: Names a call's conversation. By default, that is the context's
            `conversation_id`, or else the run.
        patience: How many seconds a call waits for an earlier one of its batch to begin.

    Returns:
        A `FunctionTool` for each, typed as `Agent` takes them.

    Raises:
        InputError: An argument has the wrong type, or two tools have the same name.
    """
    check_finder(conversation)
    named, order = by_name(tools), Order(patience)

    def adapt(tool: BaseTool[Any]) -> FunctionTool:
        async def invoke(context: ToolContext[Any], arguments: str) -> str:
            name = conversation_name(conversation(context))
            run = _run_of(context)
            line, exchange = run.line, run.exchange_of(context)
            agent = exchange.agent if exchange else getattr(context.agent, "name", None)
            own = line.setdefault(context, Place())
            before = takewhile(lambda call: call is not context, line)
            earlier = {call: line[call] for call in before if call.agent is context.agent}
            async with order.async_turn(own, [*earlier.values()]):
                for call in earlier:  # Each has ended or been passed over.
                    line.pop(call, None)
                reply = await tool.acall(
                    arguments,
                    conversation=name,
                    call_id=context.tool_call_id,
                    agent=agent_name(agent),
                    observed=results_in(exchange.sent, named) if exchange else None,
                    history=exchange.history(context) if exchange else None,
                )
                line.pop(context, None)
                return reply.text

        return FunctionTool(
            tool.name,
            tool.description,
            tool.schema(),
            invoke,
            strict_json_schema=False,
            is_enabled=_watch,
            tool_input_guardrails=[ToolInputGuardrail(_join_line, "thoughtline_order")],
        )

    return [adapt(tool) for tool in named.values()]
