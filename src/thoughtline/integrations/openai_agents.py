"""Tools for the OpenAI Agents SDK."""

from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

from thoughtline.core.header import random_id
from thoughtline.extras import needs_extra
from thoughtline.integrations.common import by_name, check_finder, conversation_name, input_schema
from thoughtline.integrations.ordering import PATIENCE, Order, Place
from thoughtline.tools import BaseTool

with needs_extra("openai-agents"):
    from agents import (
        FunctionTool,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
    )
    from agents.tool_context import ToolContext

__all__ = ["as_tools"]


class _Run:
    """A run's own conversation id, and its unanswered calls in the model's order."""

    def __init__(self, id: str) -> None:
        self.id = id
        self.line: dict[ToolContext[Any], Place] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Run, (self.id,)  # A resumed run is a deep copy: same id, no calls in flight.


def _run_of(context: ToolContext[Any]) -> _Run:
    # A run has no id. Its usage is the one object that all its calls, and no others, share.
    run: _Run = vars(context.usage).setdefault("_thoughtline_run", _Run(random_id()))
    return run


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
) -> list[FunctionTool]:
    """Function tools whose conversation is the context's `conversation_id`, or else the run.

    `conversation` names it some other way. Calls to them in one batch run in order. Each waits
    `patience` seconds for an earlier one that has not begun.
    """
    check_finder(conversation)
    order = Order(patience)

    def adapt(tool: BaseTool[Any]) -> FunctionTool:
        async def run(context: ToolContext[Any], arguments: str) -> str:
            name = conversation_name(conversation(context))
            line = _run_of(context).line
            own = line.setdefault(context, Place())
            before = takewhile(lambda call: call is not context, line)
            earlier = {call: line[call] for call in before if call.agent is context.agent}
            async with order.async_turn(own, [*earlier.values()]):
                for call in earlier:  # Each has ended or been passed over.
                    line.pop(call, None)
                reply = await tool.acall(arguments, conversation=name, call_id=context.tool_call_id)
                line.pop(context, None)
                return reply.text

        return FunctionTool(
            tool.name,
            tool.description,
            input_schema(tool),
            run,
            strict_json_schema=False,
            tool_input_guardrails=[ToolInputGuardrail(_join_line, "thoughtline_order")],
        )

    return [adapt(tool) for tool in by_name(tools).values()]
