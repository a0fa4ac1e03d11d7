"""An MCP server for any tools, on the official SDK."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version
from typing import Any, cast

from thoughtline.core.errors import InputError, preview
from thoughtline.core.header import random_id
from thoughtline.core.validation import short_text
from thoughtline.extras import needs_extra
from thoughtline.integrations.common import by_name, check_finder, conversation_name
from thoughtline.integrations.pipes import requests, without_lone_surrogates
from thoughtline.tools import BaseTool, Reply

with needs_extra("mcp"):
    from mcp import types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server

__all__ = ["create_server", "serve_stdio"]

Context = ServerRequestContext[Any, Any]


def create_server(*tools: BaseTool[Any], conversation: Callable[[Context], object]) -> Server[Any]:
    """A server for any transport. `conversation` says whose request this is: MCP does not."""
    check_finder(conversation)
    named = by_name(tools)
    listed = [types.Tool.model_validate(tool.definition("mcp")) for tool in named.values()]

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in named:
            problem = f"There is no tool {preview(params.name)}. Call one of {', '.join(named)}."
            return _refusal("unknown_tool", problem)
        try:
            name = conversation_name(conversation(context))
        except InputError as error:
            return _refusal(error.code, f"Nothing was recorded. Tell the user: {error}")
        # No call id: a client numbers its retry afresh, so only the content can identify one.
        return _result(await named[params.name].acall(params.arguments or {}, conversation=name))

    return Server(
        "thoughtline",
        version=version("thoughtline"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(*tools: BaseTool[Any], conversation: str | None = None) -> None:
    """Serve one client until it hangs up, in a new conversation unless one is named."""
    name = random_id() if conversation is None else short_text("conversation", conversation)
    server = create_server(*tools, conversation=lambda _: name)

    async def lines() -> AsyncIterator[str]:
        async for line in requests():
            yield line
        # The SDK cancels calls in flight as input ends. Let them reach the store and be answered.
        await _let_others_run()
        for tool in tools:
            await tool.store.in_order(name, lambda: None)
        await _let_others_run()

    async def serve() -> None:
        try:
            async with stdio_server(cast(Any, lines())) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except ExceptionGroup:
            # Ctrl-C closes the SDK's streams under its own reader, which then fails.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            raise

    asyncio.run(serve())


async def _let_others_run() -> None:
    for _ in range(20):  # Many turns of the loop, so that a busy machine can't use up the pause.
        await asyncio.sleep(0.003)


def _refusal(code: str, message: str) -> types.CallToolResult:
    return _result(Reply({"error": message, "status": "failed"}, code=code))


def _result(reply: Reply) -> types.CallToolResult:
    text = reply.text
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=text)]
    if reply.is_error:
        return types.CallToolResult(content=content, is_error=True)
    mended = without_lone_surrogates(text)
    data = reply.data if mended is text else json.loads(mended)
    return types.CallToolResult(content=content, structured_content=data)
