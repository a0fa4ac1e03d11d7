"""Tools for pydantic-ai."""

import sys
from collections.abc import Callable, Container, Iterable
from itertools import islice
from operator import attrgetter
from typing import Any

from thoughtline.evidence import Observation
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
)
from thoughtline.tools import BaseTool
from thoughtline.tools.base import History

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext, Tool
    from pydantic_ai.exceptions import ToolFailed, UserError
    from pydantic_ai.messages import ModelMessage, ToolCallPart
    from pydantic_core import SchemaValidator, core_schema

__all__ = ["as_tools"]

# pydantic-ai names an agent after its variable, and calls one with no name this too.
_UNNAMED = "agent"


def as_tools(
    *tools: BaseTool[Any],
    conversation: Callable[[RunContext[Any]], object] = attrgetter("conversation_id"),
) -> list[Tool[Any]]:
    """Adapt tools for an `Agent`. They see the run's results, its history and the agent's name.

    Args:
        tools: The tools, each with a name of its own.
        conversation: Names a call's conversation. By default, that is the `conversation_id`.

    Raises:
        InputError: An argument has the wrong type, or two tools have the same name.
    """
    check_finder(conversation)
    named = by_name(tools)

    def adapt(tool: BaseTool[Any]) -> Tool[Any]:
        async def run(context: RunContext[Any], /, **arguments: Any) -> str:
            name = context.agent.name if context.agent else None
            observed, history = _seen(context, arguments, named)
            reply = await tool.acall(
                arguments,
                conversation=conversation_name(conversation(context)),
                call_id=context.tool_call_id,
                agent=None if name == _UNNAMED else agent_name(name),
                observed=observed,
                history=history,
            )
            if reply.is_error:
                raise ToolFailed(reply.text)
            return reply.text

        adapted: Tool[Any] = Tool.from_schema(
            run, tool.name, tool.description, tool.schema(), takes_ctx=True, sequential=True
        )
        adapted.strict = False
        adapted.max_retries = sys.maxsize  # Broken JSON is a refusal too. UsageLimits ends a run.
        # Otherwise JSON that is not an object would end the run with a TypeError.
        adapted.function_schema.validator = SchemaValidator(core_schema.dict_schema())
        return adapted

    return [adapt(tool) for tool in named.values()]


def _seen(
    context: RunContext[Any], arguments: dict[str, Any], ours: Container[str]
) -> tuple[Iterable[Observation] | None, History | None]:
    """The results and the calls that the model had before it when it made this call."""
    try:
        messages = context.messages
    except UserError:  # A durable engine, such as Temporal, does not send them to a tool.
        return None, None
    backwards = range(len(messages) - 1, -1, -1)
    end = next((index for index in backwards if messages[index].kind == "response"), None)
    if end is None:
        return None, None
    name = context.tool_name
    batch = _calls(messages[end], name)
    position = position_in(batch, (context.tool_call_id or "", arguments))
    older = (call for i in range(end - 1, -1, -1) for call in _calls(messages[i], name)[::-1])
    history = None if position is None else history_of(batch, position, older)
    return results_in(islice(messages, end), ours), history


def _calls(message: ModelMessage, name: str | None) -> list[Call]:
    return [
        (part.tool_call_id, part.args or {})
        for part in message.parts
        if isinstance(part, ToolCallPart) and part.tool_name == name
    ]
