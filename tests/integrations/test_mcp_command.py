"""`thoughtline mcp`, as a client starts it."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from threading import Event

import pytest
from helpers import step
from integrations.scripts import texts
from integrations.wire import THOUGHTLINE_MCP, chat_completion, connect, provider
from mcp import Client, StdioServerParameters
from programs import NODE_FOLDER, node_package, require

from thoughtline.stores import SqliteStore
from thoughtline.tools import SequentialThinking

THINK = "sequentialthinking"
FINAL_STEP = {"step": "It is the proxy.", "findings": "504s", "next_step_required": False}
EVERY_TOOL = {
    THINK: step(1),
    "deep_reasoning": step(1),
    "reason": {"thought": "Stream it.", "task": "Why?", "done": True},
    "thinkdeep": FINAL_STEP,
    "recall": {},
}


@pytest.fixture
def env(tmp_path):
    kept = {
        name: os.environ[name]
        for name in ("PATH", "PYTHONPATH", "SYSTEMROOT")
        if name in os.environ
    }
    return {**kept, "HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "stderr.txt"


@pytest.fixture
def serve(env, log):
    @contextmanager
    def start(*options, **variables):
        with (
            log.open("wb") as stderr,
            connect([*THOUGHTLINE_MCP, *map(str, options)], env | variables, stderr) as wire,
        ):
            yield wire

    return start


def through_typescript(command, env, calls):
    node_package("@modelcontextprotocol/sdk")
    job = {"command": command[0], "args": command[1:], "env": env}
    job["calls"] = [{"name": name, "arguments": arguments} for name, arguments in calls]
    client = [require(shutil.which("node"), "node"), NODE_FOLDER / "mcp_client.mjs"]
    done = subprocess.run(client, input=json.dumps(job).encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_client_drives_every_tool(env, mode):
    command, *args = [*THOUGHTLINE_MCP, "--tools", ",".join(EVERY_TOOL)]

    async def drive():
        server = StdioServerParameters(command=command, args=args, env=env)
        async with Client(server, mode=mode) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == [*EVERY_TOOL]
            return [await client.call_tool(*call) for call in EVERY_TOOL.items()]

    results = asyncio.run(drive())
    assert not any(result.is_error for result in results)
    assert len(results[-1].structured_content["other_sessions"]) == 3


def test_the_typescript_client_drives_every_tool(env):
    calls = [*EVERY_TOOL.items(), (THINK, {})]
    seen = through_typescript([*THOUGHTLINE_MCP, "--tools", *EVERY_TOOL], env, calls)
    *accepted, refused = seen["results"]
    for tool, result in zip(seen["tools"], accepted, strict=True):
        assert result["structuredContent"].keys() <= tool["outputSchema"]["properties"].keys()
    assert refused["isError"]
    assert "thought is missing" in json.loads(refused["content"][0]["text"])["error"]


def test_the_bare_command_replies_as_the_reference_server_does(env):
    chain = [
        step(1, 3, "Só exportações grandes falham 😀"),
        step("2", "3", nextThoughtNeeded="true"),
        step(3, 4, isRevision=True, revisesThought=1),
        step(4, 4, branchFromThought=2, branchId="proxy"),
        step(4, 6, branchFromThought=2, branchId="index"),
        step(5, 3, "Half a pair: \ud83d", branchFromThought=2, branchId="proxy"),
        step(6, 7, "x" * 10_000, needsMoreThoughts=True),
        step(7, 7, nextThoughtNeeded=False),
    ]
    package = node_package("@modelcontextprotocol/server-sequential-thinking")
    ours, reference = (
        through_typescript(command, env, [(THINK, call) for call in chain])
        for command in (THOUGHTLINE_MCP, ["node", str(package / "dist" / "index.js")])
    )
    for mine, theirs in zip(ours["results"], reference["results"], strict=True):
        assert mine["structuredContent"] == theirs["structuredContent"]
        assert json.loads(mine["content"][0]["text"]) == json.loads(theirs["content"][0]["text"])
    assert [tool["name"] for tool in ours["tools"]] == [THINK, "recall"]
    mine, theirs = (seen["tools"][0]["inputSchema"] for seen in (ours, reference))
    assert mine["properties"].keys() == theirs["properties"].keys()


def test_it_says_where_sessions_go_and_draws_thoughts_safely(serve, log, tmp_path):
    with serve() as wire:
        wire.call(THINK, step(1, 3, "Clear\x1b[2J\n┌ 9/9 é", extra=1))
        wire.call(THINK, step(2, 3, branchFromThought=1, branchId="proxy"))
    path = tmp_path / ".thoughtline" / "sessions.db"
    with SqliteStore(path, create=False) as store:
        (summary,) = store.list()
    shown = log.read_text("utf-8")
    assert f"kept in {path}. Conversation: {summary.conversation}\n" in shown
    assert "┌ 1/3\n│ Clear\\x1b[2J\n│ ┌ 9/9 é\n│ (Repaired: Unknown key 'extra'" in shown
    assert "┌ 2/3 · branch · on proxy\n" in shown
    assert wire.process.returncode == 0


def test_it_can_be_quiet_and_write_nothing(serve, log, tmp_path):
    with serve(THOUGHTLINE_STORE="memory", DISABLE_THOUGHT_LOGGING="True") as wire:
        wire.call(THINK, step(1, text="Private"))
    assert "kept in memory" in log.read_text("utf-8")
    assert "Private" not in log.read_text("utf-8")
    assert list(tmp_path.iterdir()) == [log]


def test_only_a_named_conversation_carries_on(serve):
    lengths = []
    for number, options in enumerate([["--conversation", "exports"]] * 2 + [[], []], 1):
        with serve(*options) as wire:
            lengths.append(wire.call(THINK, step(number))["thoughtHistoryLength"])
    assert lengths == [1, 2, 1, 1]


def test_calls_piped_in_are_all_recorded_in_order_before_it_exits(serve, tmp_path):
    with serve("--store", tmp_path / "s.db", "--conversation", "c1") as wire:
        for number in range(1, 41):
            wire.send("tools/call", name=THINK, arguments=step(number, text=str(number)))
        wire.process.stdin.close()
    with SqliteStore(tmp_path / "s.db") as store:
        assert texts(SequentialThinking(store=store), "c1") == [[*map(str, range(1, 41))]]


def test_a_limit_that_is_set_leaves_the_others_as_they_were(serve, tmp_path):
    with serve("--store", tmp_path / "s.db", "--max-thoughts", 1) as wire:
        wire.call(THINK, step(1))
        refused = wire.ask("tools/call", name=THINK, arguments=step(2))
    assert "Max thoughts reached" in refused["content"][0]["text"]
    with SqliteStore(tmp_path / "s.db") as store:
        assert store.open(store.list()[0].id).header.limits.branches == 250


def test_a_stored_lone_surrogate_can_be_recalled(serve, tmp_path):
    with SqliteStore(tmp_path / "s.db") as store:
        SequentialThinking(store=store).call(step(1, text="Half \ud83d"), conversation="c1")
    with serve("--store", tmp_path / "s.db", "--conversation", "c1") as wire:
        assert "Half \ufffd" in wire.call("recall", {"thoughts": [1]})["thoughts"][0].values()


@pytest.mark.parametrize("closed", [False, True])
def test_stderr_that_nobody_reads_stalls_nothing(env, closed):
    with connect([*THOUGHTLINE_MCP, "--store", "memory"], env, subprocess.PIPE) as wire:
        if closed:
            wire.process.stderr.close()
        for number in range(1, 401):
            wire.call(THINK, step(number, text="x" * 5000))
        wire.send(7)  # The SDK logs a malformed request.
        assert "error" in wire.receive()
        assert wire.call("recall", {})["last_number"] == 400
    assert wire.process.returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C can't be sent to one process")
def test_ctrl_c_stops_it_without_a_traceback(serve, log):
    with serve() as wire:
        wire.process.send_signal(signal.SIGINT)
        wire.process.wait(60)
    assert "Traceback" not in log.read_text("utf-8")


def test_a_slow_review_holds_up_no_other_call(serve, log, tmp_path):
    asked, release, requests = Event(), Event(), []

    def review(body):
        requests.append(body)
        asked.set()
        release.wait(60)
        return chat_completion(content="The case holds.")

    (tmp_path / "proxy.conf").write_text("timeout 30s")
    options = ["--tools", "thinkdeep", THINK, "--expert", "openai:small", "--models", "large"]
    options += ["--root", tmp_path, "--expert-timeout", 90]
    arguments = {**FINAL_STEP, "relevant_files": ["proxy.conf"], "model": "large"}
    with (
        provider(review) as url,
        serve(*options, "--expert-url", url, THOUGHTLINE_EXPERT_KEY="k") as wire,
    ):
        assert wire.ask("tools/list")["tools"][0]["annotations"]["openWorldHint"]
        wire.send("tools/call", name="thinkdeep", arguments=arguments)
        assert asked.wait(60)
        assert wire.call(THINK, step(1))["thoughtNumber"] == 1
        release.set()
        assert "The case holds." in str(wire.receive()["result"]["structuredContent"])
    assert requests[0]["model"] == "large"
    assert "timeout 30s" in str(requests[0]["messages"])
    assert "review\n│ The case holds." in log.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--tools", "think"], "one of sequentialthinking, deep_reasoning"),
        (["--max-thoughts", "0"], "thoughts must be a whole number from 1"),
        (["--conversation", ""], "conversation"),
        (["--expert", "openai:small"], "Add thinkdeep to --tools"),
        (["--tools", "thinkdeep", "--expert-timeout", "5"], "Name a model with --expert"),
        (["--tools", "thinkdeep", "--expert", "anthropic:large"], "ANTHROPIC_API_KEY"),
    ],
)
def test_a_bad_option_is_explained_in_one_line(env, options, says):
    command = [*THOUGHTLINE_MCP, *options]
    done = subprocess.run(command, env=env, input="", capture_output=True, text=True)
    assert (done.returncode != 0, done.stdout) == (True, "")
    (line,) = done.stderr.splitlines()
    assert says in line
