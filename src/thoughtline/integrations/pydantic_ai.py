"""Tools for pydantic-ai."""

import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from thoughtline.extras import needs_extra
from thoughtline.integrations.common import by_name, check_finder, conversation_name, input_schema
from thoughtline.tools import BaseTool

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext, Tool
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_core import SchemaValidator, core_schema

__all__ = ["as_tools"]


def as_tools(
    *tools: BaseTool[Any],
    conversation: Callable[[RunContext[Any]], object] = attrgetter("conversation_id"),
) -> list[Tool[Any]]:
    """pydantic-ai tools whose conversation is the run's, or what `conversation` returns."""
    check_finder(conversation)

    def adapt(tool: BaseTool[Any]) -> Tool[Any]:
        async def run(context: RunContext[Any], /, **arguments: Any) -> str:
            name = conversation_name(conversation(context))
            reply = await tool.acall(arguments, conversation=name, call_id=context.tool_call_id)
            if reply.is_error:
                raise ToolFailed(reply.text)
            return reply.text

        adapted: Tool[Any] = Tool.from_schema(
            run,
            tool.name,
            tool.description,
            input_schema(tool),
            takes_ctx=True,
            sequential=True,
            strict=False,
            max_retries=sys.maxsize,  # Broken JSON is a refusal too. UsageLimits bounds the run.
        )
        # Otherwise JSON that is not an object would end the run with a TypeError.
        adapted.function_schema.validator = SchemaValidator(core_schema.dict_schema())
        return adapted

    return [adapt(tool) for tool in by_name(tools).values()]
