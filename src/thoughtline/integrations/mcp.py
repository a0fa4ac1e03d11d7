"""An MCP server for any tools, on the official SDK."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from importlib.metadata import version
from itertools import count
from typing import Any, cast
from urllib.parse import quote

from thoughtline.core.errors import InputError, LimitError, preview
from thoughtline.core.header import random_id
from thoughtline.core.validation import function, short_text
from thoughtline.extras import needs_extra
from thoughtline.integrations.common import by_name, check_finder, conversation_name
from thoughtline.integrations.pipes import requests, without_lone_surrogates
from thoughtline.tools import BaseTool, Reply

with needs_extra("mcp"):
    from mcp import types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server

__all__ = ["chat_id", "create_server", "per_chat", "serve_stdio"]

Context = ServerRequestContext[Any, Any]
Finder = Callable[[Context], object]

_CHAT_ID_KEYS = ("threadId", "vscode.conversationId")  # Codex's, and VS Code's.
_PROGRESS_SECONDS = 1


def serve_stdio(*tools: BaseTool[Any], conversation: str | Finder | None = None) -> None:
    """Serve one client until it hangs up, then finish the calls and reviews that are under way.

    Args:
        tools: The tools to serve.
        conversation: The name of the conversation for every call, or a function as for
            `create_server`. By default it is the client's `chat_id`, and calls that have none
            share a new conversation.

    Raises:
        InputError: As for `create_server`, or the name is blank.
    """
    if conversation is None:
        conversation = chat_id_or(random_id())
    elif not callable(conversation):
        conversation = _always(short_text("conversation", conversation))
    asyncio.run(_serve_stdio(_Calls(tools, conversation)))


def create_server(*tools: BaseTool[Any], conversation: Finder) -> Server[Any]:
    """The SDK's low-level server, for any transport.

    Args:
        tools: The tools to serve.
        conversation: Takes the SDK's request context, and names the call's conversation. If it
            returns None, the call is refused. See `per_chat` for a server with several users.

    Raises:
        InputError: Two tools have one name, a tool requires observed results, or
            `conversation` is not a function.
    """
    return _Calls(tools, conversation).server()


def chat_id(context: Context) -> str | None:
    """The id of the chat that a request comes from, if its client sends one in `_meta`.

    A client can send any id that it likes, so this says nothing about who the user is.
    """
    meta = cast("dict[str, object]", context.meta or {})
    for key in _CHAT_ID_KEYS:
        if type(found := meta.get(key)) in (str, int) and str(found).strip():
            return str(found)
    return None


def chat_id_or(fallback: str) -> Finder:
    """Trusts the client, so it is only for a server that has one user."""
    return lambda context: chat_id(context) or fallback


def _always(name: str) -> Finder:
    return lambda _: name


def per_chat(user: Finder) -> Finder:
    """A `conversation` function that keeps users apart, and each user's chats apart.

    The conversation is "user/chat id", or just "user" if the client sends no id. The user's
    name is percent-encoded, so no chat id can spell another user's conversation.

    Args:
        user: Takes the request context, and returns the authenticated user's id. If it returns
            None, the call is refused.

    Raises:
        InputError: `user` is not a function.
    """
    function("user", user)

    def find(context: Context) -> str:
        name = conversation_name(user(context), "The server could not tell who is calling.")
        owner = quote(name, safe="@", errors="surrogatepass")
        return f"{owner}/{chat}" if (chat := chat_id(context)) else owner

    return find


class _Calls:
    """Answers a server's requests, and knows which are still under way."""

    def __init__(self, tools: Sequence[BaseTool[Any]], conversation: Finder) -> None:
        check_finder(conversation)
        self._conversation = conversation
        self._tools = by_name(tools)
        for tool in tools:
            if tool.needs_observed:
                raise InputError(
                    "no_observations",
                    f"{tool.name} requires an observed answer, but an MCP server is never shown "
                    "the results of the client's other tools.",
                    "Use require_gates=True in place of require_observed=True.",
                )
        self._listed = [
            types.Tool.model_validate(tool.definition("mcp")) for tool in self._tools.values()
        ]
        self._under_way: set[asyncio.Task[Any]] = set()

    def server(self) -> Server[Any]:
        return Server(
            "thoughtline",
            version=version("thoughtline"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def finish(self) -> None:
        """Wait until every call has run and been answered, even one whose client gave up."""
        while self._under_way:
            await asyncio.wait(self._under_way)

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=self._listed)

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        self._keep(asyncio.current_task())  # The SDK sends the answer from this task.
        if (tool := self._tools.get(params.name)) is None:
            known = ", ".join(self._tools)
            return _refusal(
                "unknown_tool", f"There is no tool {preview(params.name)}. Call one of {known}."
            )
        try:
            name = conversation_name(self._conversation(context))
        except (InputError, LimitError) as error:
            return _refusal(error.code, f"Nothing was recorded. Tell the user: {error}")
        # A task of its own, which the SDK does not cancel when the client gives up or hangs up.
        # No call id: a client numbers its retry afresh, so only the content can identify one.
        call = asyncio.create_task(tool.acall(params.arguments or {}, conversation=name))
        self._keep(call)
        for seconds in count(_PROGRESS_SECONDS, _PROGRESS_SECONDS):
            await asyncio.wait([call], timeout=_PROGRESS_SECONDS)
            if call.done():
                break
            # Some clients start their time-out again on progress. Only those that ask get it.
            await context.session.report_progress(seconds, message=f"{tool.name} is still working.")
        return _result(call.result())

    def _keep(self, task: asyncio.Task[Any] | None) -> None:
        if task is not None:
            self._under_way.add(task)
            task.add_done_callback(self._under_way.discard)


async def _serve_stdio(calls: _Calls) -> None:
    async def lines() -> AsyncIterator[str]:
        async for line in requests():
            yield line
        # The SDK stops answering as soon as input ends, so the end is held back.
        for _ in range(20):  # Many turns of the loop, for the last lines to reach their handlers.
            await asyncio.sleep(0.001)
        await calls.finish()

    server = calls.server()
    try:
        async with stdio_server(cast(Any, lines())) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    except ExceptionGroup as errors:
        # Ctrl-C closes the SDK's streams under its own reader, which then fails.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        if errors.subgroup(ConnectionError) is None:
            raise
    await calls.finish()  # The client has stopped reading, but a review is worth storing.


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
