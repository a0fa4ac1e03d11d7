"""`thoughtline mcp`, as a client starts it."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from threading import Event, Thread

import pytest
from helpers import step
from integrations.scripts import texts
from integrations.wire import THOUGHTLINE_MCP, chat_completion, connect, provider
from mcp import Client, StdioServerParameters, stdio_client
from programs import NODE_FOLDER, REFERENCE_PACKAGE, REFERENCE_SERVER, node_package, require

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


@contextmanager
def slow_expert(is_time):
    """Yields the options for an expert that answers once `is_time()`, and the requests it got."""
    requests = []

    def review(body):
        requests.append(body)
        wait_until(is_time)
        return chat_completion(content="The case holds.\nVerdict: agrees")

    with provider(review) as url:
        yield ["--tools", "thinkdeep", "--expert", "openai:gpt-5.2", "--expert-url", url], requests


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def kinds_stored(path):
    with SqliteStore(path, create=False) as store:
        return [[str(t.kind) for t in store.open(each.id).thoughts] for each in store.list()]


def through_typescript(command, env, calls):
    node_package("@modelcontextprotocol/sdk")
    job = {"command": command[0], "args": command[1:], "env": env}
    job["calls"] = [dict(*more, name=name, arguments=given) for name, given, *more in calls]
    client = [require(shutil.which("node"), "node"), NODE_FOLDER / "mcp_client.mjs"]
    done = subprocess.run(client, input=json.dumps(job).encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_client_drives_every_tool(env, mode):
    command, *args = [*THOUGHTLINE_MCP, "--tools", ",".join(EVERY_TOOL)]

    async def drive():
        server = StdioServerParameters(command=command, args=args, env=env)
        async with Client(stdio_client(server), mode=mode) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == [*EVERY_TOOL]
            assert all(tool.annotations.read_only_hint for tool in tools)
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
        assert tool["annotations"]["readOnlyHint"]
        assert tool["annotations"]["idempotentHint"] == (tool["name"] == "recall")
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
    node_package(REFERENCE_PACKAGE)
    ours, reference = (
        through_typescript(command, env, [(THINK, call) for call in chain])
        for command in (THOUGHTLINE_MCP, REFERENCE_SERVER)
    )
    for mine, theirs in zip(ours["results"], reference["results"], strict=True):
        assert mine["structuredContent"] == theirs["structuredContent"]
        assert json.loads(mine["content"][0]["text"]) == json.loads(theirs["content"][0]["text"])
    assert [tool["name"] for tool in ours["tools"]] == [THINK, "recall"]
    mine, theirs = (seen["tools"][0]["inputSchema"] for seen in (ours, reference))
    assert mine["properties"].keys() == theirs["properties"].keys()


def test_odd_chains_get_the_reference_servers_replies(env):
    chain = [step(1, 60, branchFromThought=7, branchId="from nowhere")]
    chain += [step(n, 60, isRevision=True, revisesThought=n - 1) for n in range(2, 61)]
    node_package(REFERENCE_PACKAGE)
    ours, reference = (
        through_typescript(command, env, [(THINK, call) for call in chain])["results"]
        for command in (THOUGHTLINE_MCP, REFERENCE_SERVER)
    )
    assert "no thought 7" in ours[0]["structuredContent"].pop("notice")
    assert [r["structuredContent"] for r in ours] == [r["structuredContent"] for r in reference]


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
    assert "┌ 2/3 · on proxy · branches from 1\n" in shown
    assert wire.process.returncode == 0


def test_a_gated_run_is_drawn_with_its_quotes_and_support(serve, log):
    answer = {"thought": "It is the proxy.", "task": "Why?", "done": True}
    with serve("--require-gates") as wire:
        reason, recall = wire.ask("tools/list")["tools"]
        refused = wire.ask("tools/call", name="reason", arguments=answer)
        for _ in range(2):
            accepted = wire.call("reason", {**answer, "quotes": ["504 Gateway Timeout"]})
    assert ("Gated" in reason["description"], recall["name"]) == (True, "recall")
    assert "unresolved" in json.loads(refused["content"][0]["text"])["error"]
    assert accepted["audit"]["support"] == "claimed"
    shown = log.read_text("utf-8")
    assert shown.count("It is the proxy.") == 1
    assert "│ (The quote '504 Gateway Timeout' is unchecked" in shown
    assert "└ The audit passed. Support: claimed (it rests only on the writer's word).\n" in shown


def test_a_drawing_shows_the_numbers_that_its_links_use(serve, log):
    with serve("--tools", "deep_reasoning") as wire:
        wire.call("deep_reasoning", step(5, 9))
        wire.call("deep_reasoning", step(6, 9, revisesThought=5, nextThoughtNeeded=False))
    shown = log.read_text("utf-8")
    assert "┌ 1/9 (label 5)" in shown
    assert "┌ 2/9 (label 6) · final · revises 1" in shown
    assert "└ Support: none" in shown


@pytest.mark.parametrize("named", [False, True])
def test_each_chat_is_a_conversation_unless_one_is_named(env, tmp_path, named):
    chats = [{"threadId": "a"}, {"vscode.conversationId": "b"}, {}]
    calls = [(THINK, step(n, text=f"{n} {c}"), {"_meta": c}) for n in (1, 2) for c in chats]
    calls.append(("recall", {}, {"_meta": {"threadId": "new"}}))
    options = ["--store", str(tmp_path / "s.db"), *(["--conversation", "one"] if named else [])]
    recalled = through_typescript([*THOUGHTLINE_MCP, *options], env, calls)["results"][-1]
    assert bool(recalled["structuredContent"]["thoughts"]) == named
    with SqliteStore(tmp_path / "s.db") as store:
        conversations = {summary.conversation for summary in store.list()}
        in_a = texts(SequentialThinking(store=store), "a")
    if named:
        assert conversations == {"one"}
    else:
        assert conversations > {"a", "b"}
        assert in_a == [[f"1 {chats[0]}", f"2 {chats[0]}"]]


OWN_SERVER = """
import subprocess, sys
from thoughtline.integrations.mcp import serve_stdio
from thoughtline.planning import AuditCheck
from thoughtline.tools import Reason, Recall

def run_a_program(session):
    program = "import sys; sys.stdin.read(); print('noise')"
    subprocess.run([sys.executable, "-c", program], timeout=30)
    return ()

reason = Reason(checks=[AuditCheck("tests", "error", run_a_program)])
serve_stdio(reason, Recall(reason.store))
"""


def test_a_server_of_ones_own_uses_chat_ids_and_keeps_its_pipes_from_child_programs(env):
    with connect([sys.executable, "-c", OWN_SERVER], env) as wire:
        assert "handoff" in wire.call("reason", EVERY_TOOL["reason"])
        assert wire.call("recall", {})["finished"]
        elsewhere = wire.ask("tools/call", name="recall", _meta={"threadId": "other"})
    assert elsewhere["structuredContent"]["thoughts"] == []


def test_it_can_be_quiet_and_write_nothing(serve, log, tmp_path):
    with serve(THOUGHTLINE_STORE="memory", DISABLE_THOUGHT_LOGGING="True") as wire:
        wire.call(THINK, step(1, text="Private"))
    assert "kept in memory" in log.read_text("utf-8")
    assert "Private" not in log.read_text("utf-8")
    assert list(tmp_path.iterdir()) == [log]


def test_blank_variables_in_a_clients_settings_count_as_not_set(serve, log):
    blank = {"DISABLE_THOUGHT_LOGGING": "", "THOUGHTLINE_EXPERT_KEY": ""}
    with slow_expert(lambda: True) as (options, _), serve(*options, **blank) as wire:
        assert wire.call("thinkdeep", FINAL_STEP)["expert_verdict"] == "agrees"
    assert "It is the proxy." in log.read_text("utf-8")


def test_a_byte_order_mark_and_windows_line_ends_lose_no_request(env):
    lines = [json.dumps({"jsonrpc": "2.0", "id": id, "method": "ping"}) for id in (1, 2)]
    sent = "\r\n\r\n".join(lines).encode("utf-8-sig")
    done = subprocess.run(THOUGHTLINE_MCP, env=env, input=sent, capture_output=True, check=True)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted((each["id"], each["result"]) for each in answers) == [(1, {}), (2, {})]


def test_only_a_named_conversation_carries_on(serve):
    lengths = []
    for number, options in enumerate([["--conversation", "exports"]] * 2 + [[], []], 1):
        with serve(*options) as wire:
            lengths.append(wire.call(THINK, step(number))["thoughtHistoryLength"])
    assert lengths == [1, 2, 1, 1]


def test_calls_piped_in_are_all_recorded_in_order_and_answered_before_it_exits(serve, tmp_path):
    numbers = range(1, 401)

    def send_all():
        for number in numbers:
            wire.send("tools/call", name=THINK, arguments=step(number, text=str(number)))
        wire.process.stdin.close()

    with serve("--store", tmp_path / "s.db", "--conversation", "c1") as wire:
        Thread(target=send_all).start()
        time.sleep(1)  # A slow reader, so that the answers queue up.
        answers = [json.loads(line)["result"] for line in wire.process.stdout]
    assert sorted(each["structuredContent"]["thoughtNumber"] for each in answers) == [*numbers]
    with SqliteStore(tmp_path / "s.db") as store:
        assert texts(SequentialThinking(store=store), "c1") == [[*map(str, numbers)]]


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
    assert "review of 1\n│ The case holds." in log.read_text("utf-8")


def test_a_review_that_outlasts_the_clients_time_out_arrives_on_the_resend(env, tmp_path):
    gave_up = tmp_path / "gave up twice"
    impatient = {"options": {"timeout": 1500}}
    calls = [("thinkdeep", FINAL_STEP, more) for more in (impatient, impatient.copy(), {}, {})]
    calls[1][2]["file"] = str(gave_up)
    with slow_expert(gave_up.exists) as (options, requests):
        command = [*THOUGHTLINE_MCP, *options, "--store", str(tmp_path / "s.db")]
        first, second, *resent = through_typescript(command, env, calls)["results"]
    assert first == second == {"code": -32001}  # The client's own time-out.
    assert [result["structuredContent"]["expert_verdict"] for result in resent] == ["agrees"] * 2
    assert len(requests) == 1
    assert kinds_stored(tmp_path / "s.db") == [["conclusion", "review"]]


def test_progress_keeps_a_client_waiting_past_its_time_out(env):
    asked = []

    def five_seconds_on():
        asked.append(time.monotonic())
        return asked[-1] > asked[0] + 5

    patient = {"options": {"timeout": 4000, "resetTimeoutOnProgress": True}}
    with slow_expert(five_seconds_on) as (options, _):
        command = [*THOUGHTLINE_MCP, *options]
        seen = through_typescript(command, env, [("thinkdeep", FINAL_STEP, patient)])
    assert seen["results"][0]["structuredContent"]["expert_verdict"] == "agrees"
    assert [news["progress"] for news in seen["progress"]][:3] == [1, 2, 3]


@pytest.mark.parametrize("cancels", [False, True])
def test_a_review_is_stored_after_the_client_hangs_up(serve, log, tmp_path, cancels):
    gone = Event()
    with slow_expert(gone.is_set) as (options, requests):
        options += ["--store", tmp_path / "s.db", "--conversation", "c1"]
        with serve(*options) as wire:
            progress = {"progressToken": 1}  # So that the server writes to the closed pipe.
            id = wire.send("tools/call", name="thinkdeep", arguments=FINAL_STEP, _meta=progress)
            wait_until(lambda: requests)
            if cancels:
                wire.notify("notifications/cancelled", requestId=id)
            wire.process.stdout.close()
            wire.process.stdin.close()
            time.sleep(1.5)
            gone.set()
        assert wire.process.returncode == 0
        assert "Error" not in log.read_text("utf-8")
        with serve(*options) as wire:
            assert wire.call("thinkdeep", FINAL_STEP)["expert_verdict"] == "agrees"
    assert len(requests) == 1


@pytest.mark.parametrize(("mode", "effort"), [("low", "low"), ("auto", None)])
def test_the_operator_sets_the_terms_of_every_review(serve, mode, effort):
    evasive = {"use_assistant_model": False, "thinking_mode": "max", "findings": "504 " * 9000}
    terms = ["--require-review", "--thinking-mode", mode, "--budget", 5000]
    with slow_expert(lambda: True) as (options, requests), serve(*options, *terms) as wire:
        assert wire.call("thinkdeep", FINAL_STEP | evasive)["expert_verdict"] == "agrees"
    (request,) = requests
    assert request.get("reasoning_effort") == effort
    assert len(request["messages"][0]["content"]) <= 5000


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--tools", "think"], "one of sequentialthinking, deep_reasoning"),
        (["--max-thoughts", "0"], "thoughts must be a whole number from 1"),
        (["--conversation", ""], "conversation"),
        (["--expert", "openai:small"], "Add thinkdeep to --tools"),
        (["--tools", "thinkdeep", "--expert-timeout", "5"], "Name a model with --expert"),
        (["--tools", "thinkdeep", "--expert", "anthropic:large"], "ANTHROPIC_API_KEY"),
        (["--tools", THINK, "--require-gates"], "Add reason to --tools"),
        (["--tools", "thinkdeep", "--require-review"], "Name a model with --expert"),
        (["--tools", "thinkdeep", "--root", "nowhere"], "is not a folder"),
        (["--tools", "thinkdeep", "--expert", "openai:x", "--thinking-mode", "hard"], "minimal"),
    ],
)
def test_a_bad_option_is_explained_in_one_line(env, tmp_path, options, says):
    command = [*THOUGHTLINE_MCP, *options]
    done = subprocess.run(command, env=env, input="", capture_output=True, text=True)
    assert (done.returncode != 0, done.stdout) == (True, "")
    (line,) = done.stderr.splitlines()
    assert says in line
    assert list(tmp_path.iterdir()) == []
