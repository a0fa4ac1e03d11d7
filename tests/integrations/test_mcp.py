"""The server as a library, under the official Python client."""

import asyncio
import json
import socket

import httpx2
import pytest
import uvicorn
from helpers import refusal, step
from hypothesis import given
from hypothesis import strategies as st
from integrations.scripts import EVENTFUL, check_eventful, texts
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from thoughtline.integrations.mcp import create_server
from thoughtline.integrations.pipes import without_lone_surrogates
from thoughtline.tools import Reason, Recall, SequentialThinking


def call_all(tools, turns, mode="legacy"):
    async def drive():
        async with Client(create_server(*tools, conversation=lambda _: "c1"), mode=mode) as client:
            results = []
            for turn in turns:
                results += await asyncio.gather(*(client.call_tool(*call[:2]) for call in turn))
            return results

    return asyncio.run(drive())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_chain_survives_a_slip_refusals_and_a_batch(store, mode):
    reason = Reason(store=store)
    results = call_all([reason, Recall(store)], EVENTFUL, mode)
    check_eventful(reason, "c1", [result.content[0].text for result in results])
    assert [result.is_error for result in results[:4]] == [False, True, True, False]
    assert results[-1].structured_content == json.loads(results[-1].content[0].text)


def test_an_unknown_tool_is_answered_with_the_known_ones():
    (result,) = call_all([Reason()], [[("think", None)]])
    assert result.is_error
    assert "Call one of reason" in result.content[0].text


def test_a_server_must_be_told_how_to_tell_conversations_apart():
    with pytest.raises(TypeError, match="conversation"):
        create_server(Reason())
    with refusal("invalid_value", "must be a function"):
        create_server(Reason(), conversation="everyone")


def test_the_manuals_http_server_keeps_clients_apart(page, store):
    server = uvicorn.Server(uvicorn.Config(page("mcp.md")["make_app"](store), log_config=None))

    async def chat(url, name):
        async with (
            httpx2.AsyncClient(headers={"x-conversation": name} if name else {}) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            calls = [step(number, text=f"{name} {number}") for number in (1, 2)]
            return [await client.call_tool("sequentialthinking", call) for call in calls][-1]

    async def drive(listener):
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        try:
            return await asyncio.gather(*(chat(url, name) for name in ("left", "right", None)))
        finally:
            server.should_exit = True
            await serving

    with socket.create_server(("127.0.0.1", 0)) as listener:
        *_, nameless = asyncio.run(drive(listener))
    assert nameless.is_error
    assert "no conversation id" in nameless.content[0].text
    assert len(store.list()) == 2
    for name in ("left", "right"):
        assert texts(SequentialThinking(store=store), name) == [[f"{name} 1", f"{name} 2"]]


@given(st.lists(st.sampled_from(["\\", "\\ud83d", "\ud83d", "\ude00", "😀", "한", "u", '"'])))
def test_only_lone_surrogates_are_replaced(parts):
    text = "".join(parts)
    expected = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    assert json.loads(without_lone_surrogates(json.dumps(text))) == expected
