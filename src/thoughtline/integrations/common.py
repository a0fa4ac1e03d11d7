"""What every integration asks of its tools and of a conversation's name."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, invalid
from thoughtline.tools import BaseTool


def by_name(tools: Sequence[BaseTool[Any]]) -> dict[str, BaseTool[Any]]:
    named: dict[str, BaseTool[Any]] = {}
    for tool in tools:
        if not isinstance(tool, BaseTool):
            raise invalid("Each argument", "one tool, such as Reason()", tool)
        if named.setdefault(tool.name, tool) is not tool:
            raise InputError("invalid_value", f"Two tools are named {tool.name}.", "Pass only one.")
    return named


def input_schema(tool: BaseTool[Any]) -> dict[str, Any]:
    schema: dict[str, Any] = tool.definition("mcp")["inputSchema"]
    return schema


def check_finder(conversation: object) -> None:
    """A fixed name would put every user in one conversation, so only a function will do."""
    if not callable(conversation):
        raise invalid("conversation", "a function that names a call's conversation", conversation)


def conversation_name(found: object, remedy: str = "Have `conversation` return one.") -> str:
    if found is None or found == "":
        raise InputError("no_conversation", "This call has no conversation id.", remedy)
    return v.short_text("conversation", str(found) if type(found) in (int, UUID) else found)
