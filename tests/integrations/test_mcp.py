"""The server as a library, under the official Python client."""

import asyncio
import json
import re
import socket
from argparse import ArgumentParser
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn
from helpers import refusal
from hypothesis import given
from hypothesis import strategies as st
from integrations.scripts import EVENTFUL, check_eventful, texts
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from thoughtline.cli.mcp import add_mcp_arguments
from thoughtline.integrations.mcp import create_server, per_chat
from thoughtline.integrations.pipes import without_lone_surrogates
from thoughtline.tools import Reason, Recall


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


def test_a_tool_that_requires_observed_results_can_not_be_served():
    with refusal("no_observations", "require_gates=True"):
        create_server(Reason(require_observed=True), conversation=lambda _: "c1")


def test_a_hosts_own_function_wins_over_the_chat_id():
    reason = Reason()

    async def drive():
        async with Client(create_server(reason, conversation=lambda _: "c1")) as client:
            await client.call_tool("reason", {"thought": "Mine."}, meta={"threadId": "c2"})

    asyncio.run(drive())
    assert [summary.conversation for summary in reason.store.list()] == ["c1"]


def test_a_chat_id_that_is_too_long_is_refused_with_the_reason():
    reason = Reason()

    async def drive():
        async with Client(create_server(reason, conversation=per_chat(lambda _: "left"))) as client:
            return await client.call_tool("reason", {"thought": "A"}, meta={"threadId": "x" * 999})

    result = asyncio.run(drive())
    assert result.is_error
    assert "over the limit of 1,000 characters" in result.content[0].text
    assert not reason.store.list()


def conversation_of(user, chat):
    return per_chat(lambda _: user)(SimpleNamespace(meta={"threadId": chat}))


def test_no_two_users_or_chats_share_a_conversation():
    names = {*map("".join, product(["", "a", "/", "%2F", "%", "@", "\ud83d"], repeat=3))}
    pairs = [*product(names - {""}, names)]
    assert len({conversation_of(*pair) for pair in pairs}) == len(pairs)


@pytest.mark.parametrize("chat", [None, "", " ", True, {"id": 1}])
def test_a_chat_id_that_names_nothing_is_no_chat_id(chat):
    assert conversation_of("left", chat) == "left"


def test_a_chat_id_does_not_stand_in_for_a_user():
    with refusal("no_conversation", "who is calling"):
        conversation_of(None, "left")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_manuals_http_server_keeps_users_and_chats_apart(page, store, mode):
    app = page("mcp.md")["make_app"](store, {"left-key": "left", "right-key": "right"})
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))

    async def call(url, user, chat, name, arguments):
        headers = {"authorization": f"Bearer {user}-key"}
        async with (
            httpx2.AsyncClient(headers=headers) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            result = await client.call_tool(name, arguments, meta={"threadId": chat})
        return result.structured_content

    async def drive(listener):
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        try:
            await call(url, "left", "1", "reason", {"thought": "Private."})
            assert "Private." in str(await call(url, "left", "1", "recall", {}))
            for user, chat in [("left", "2"), ("right", "1"), ("right", "left/1")]:
                assert (await call(url, user, chat, "recall", {}))["thoughts"] == []
            async with httpx2.AsyncClient() as http:
                for headers in ({}, {"authorization": "Bearer left"}):
                    assert (await http.post(url, headers=headers, json={})).status_code == 401
        finally:
            server.should_exit = True
            await serving

    with socket.create_server(("127.0.0.1", 0)) as listener:
        asyncio.run(drive(listener))
    assert texts(Reason(store=store), "left/1") == [["Private."]]


def test_the_manuals_client_settings_are_options_that_the_command_takes():
    page = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text("utf-8")
    blocks = [json.loads(block) for block in re.findall(r"```json\n(.*?)```", page, re.S)]
    servers = [server for block in blocks for server in block["mcpServers"].values()]
    assert len(servers) == 3
    parser = ArgumentParser()
    add_mcp_arguments(parser)
    for server in servers:
        assert server["args"][0] == "mcp"
        assert parser.parse_known_args(server["args"][1:])[1] == []


@given(st.lists(st.sampled_from(["\\", "\\ud83d", "\ud83d", "\ude00", "😀", "한", "u", '"'])))
def test_only_lone_surrogates_are_replaced(parts):
    text = "".join(parts)
    expected = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    assert json.loads(without_lone_surrogates(json.dumps(text))) == expected
