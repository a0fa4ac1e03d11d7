"""Tools for pydantic-ai."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any

from thoughtline.extras import needs_extra
from thoughtline.integrations.common import (
    Call,
    agent_name,
    by_name,
    check_finder,
    conversation_name,
    history_of,
    last_recorded,
    position_in,
    results_in,
)
from thoughtline.tools import BaseTool
from thoughtline.tools import Tool as RecordingTool
from thoughtline.tools.base import THE_START, History

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext, Tool
    from pydantic_ai.exceptions import ToolFailed, UserError
    from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturnPart, UserPromptPart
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
            name = conversation_name(conversation(context))
            agent, messages, history = _agent_name(context), _seen(context), None
            if isinstance(tool, RecordingTool):
                history = await _history(tool, context, arguments, name, agent)
            reply = await tool.acall(
                arguments,
                conversation=name,
                call_id=context.tool_call_id,
                agent=agent,
                observed=results_in(islice(messages, len(messages) - 1), named)
                if messages
                else None,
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


def _agent_name(context: RunContext[Any]) -> str | None:
    name = context.agent.name if context.agent else None
    return None if name == _UNNAMED else agent_name(name)


def _seen(context: RunContext[Any]) -> Sequence[ModelMessage]:
    """The messages up to the response that made this call. They are empty if they can't be seen."""
    try:
        messages = context.messages
    except UserError:  # A durable engine, such as Temporal, does not send them to a tool.
        return ()
    end = len(messages)
    while end and messages[end - 1].kind != "response":
        end -= 1
    return messages if end == len(messages) else messages[:end]


async def _history(
    tool: BaseTool[Any],
    context: RunContext[Any],
    arguments: dict[str, Any],
    conversation: str,
    agent: str | None,
) -> History | None:
    messages = _seen(context)
    batch = _calls(messages[-1], tool.name) if messages else []
    position = position_in(batch, (context.tool_call_id or "", arguments))
    if position is None:
        return None
    history = history_of(batch, position, _accepted_calls(messages, tool.name))
    if any(_accepted_calls(messages, tool.name)) or (cut := _cut_at(messages, context)) is None:
        return history
    look = partial(last_recorded, tool, conversation, agent)
    moment = await tool.store.in_order(conversation, look)
    return [*(history or ()), THE_START] if moment is not None and moment > cut else history


def _calls(message: ModelMessage, name: str) -> list[Call]:
    return [
        (part.tool_call_id, part.args or {})
        for part in message.parts
        if isinstance(part, ToolCallPart) and part.tool_name == name
    ]


def _accepted_calls(messages: Sequence[ModelMessage], name: str) -> Iterator[Call]:
    """The calls to a tool that were answered, and not with a refusal. The newest comes first."""
    accepted: set[str] = set()
    for message in reversed(messages):
        if message.kind == "request":
            returns = (part for part in message.parts if isinstance(part, ToolReturnPart))
            accepted.update(part.tool_call_id for part in returns if part.outcome == "success")
        else:
            yield from (call for call in reversed(_calls(message, name)) if call[0] in accepted)
            accepted.clear()


def _cut_at(messages: Sequence[ModelMessage], context: RunContext[Any]) -> float | None:
    """The time at which the history that this run was given ends, if that is certain.

    Trimming and summarising keep the newest messages. So a thought that is newer than this, and
    is not in the messages, was rewound.
    """
    responses = [index for index, each in enumerate(messages) if each.kind == "response"]
    own = [index for index in responses if messages[index].run_id == context.run_id]
    if not own or len(own) != context.run_step or own[0] == 0:
        return None
    if len(own) < len(responses):
        last = messages[responses[-len(own) - 1]]
        # A program may put the same examples before every run.
        is_from_here = last.conversation_id == context.conversation_id
        return last.timestamp.timestamp() if is_from_here and last.timestamp else None
    prompts = (part for part in messages[own[0] - 1].parts if isinstance(part, UserPromptPart))
    return max((prompt.timestamp.timestamp() for prompt in prompts), default=None)
