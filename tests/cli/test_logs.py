"""`replay` on agents' logs."""

import json
import re
import subprocess
import sys

import pytest
from cli.recordings import chains, lines, replayed, thought
from transcripts import logs
from transcripts.logs import FORMATS, Use, write

from thoughtline.cli import recorded_calls
from thoughtline.notes import Quote
from thoughtline.stores import SqliteStore

THINK = "mcp__thinking__sequentialthinking"
OTHER = [Use("c0", "bash", {"command": "ls"}, "a.py")]


def chain(name="T", total=2):
    return [
        [Use(f"{name}{n}", THINK, thought(n, f"{name}{n}", total), "{}")]
        for n in range(1, total + 1)
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_replays_once_though_it_is_joined_to_a_copy(format):
    assert chains(lines(format([OTHER, *chain()])) * 2) == ["T1 T2"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_call_that_the_original_server_refused_is_skipped_and_counted(format, run, home):
    refused = Use("bad", THINK, {"thought": "Lost."}, "Error:\nNo number.", True)
    status, out, err = run("replay", write(home / "log", format([[refused], *chain()])), "--audit")
    assert (status, out.count("Session: "), "Lost." in out) == (0, 1, False)
    assert err == "thoughtline: Skipped 1 call that the original server refused.\n"


FAILURE = json.dumps({"error": "Invalid thought.", "status": "failed"}, indent=2)


@pytest.mark.parametrize(
    ("output", "refused"),
    [
        (FAILURE, True),
        (json.dumps([{"type": "text", "text": FAILURE}]), True),
        ('{"status": "thinkdeep_failed", "error": "No findings."}', True),
        ("MCP error -32602: Input validation error", True),
        ('{"error": null, "thoughtNumber": 1}', False),
        ('{"status": "complete", "expert_analysis": {"error": "Timed out."}}', False),
        ('{"thoughtNumber": 1, "branches": ["error"]}', False),
    ],
)
def test_a_refusal_is_known_by_its_text_where_nothing_flags_it(output, refused):
    log = logs.codex([[Use("c", THINK, thought(1), output)]])
    assert chains(lines(log)) == ([] if refused else ["T1"])


@pytest.mark.parametrize(
    "format",
    [
        lambda run, name: logs.claude_code(run, agentId=name),
        logs.claude_code_progress,
        logs.claude_code_stream,
        lambda run, name: logs.claude_code_hooks(run, agent_id=name),
        lambda run, name: logs.claude_code_hooks(run, session=name),
        lambda run, name: logs.atif(run, is_sidechain=True, agent_id=name),
    ],
)
def test_sub_agents_and_a_hook_logs_sessions_stay_apart(format):
    order = [("A", 0), ("B", 0), ("B", 1), ("A", 1), ("A", 2), ("B", 2)]
    log = [line for name, n in order for line in format([chain(name, 3)[n]], name)]
    assert chains(lines(log)) == ["A1 A2 A3", "B1 B2 B3"]


def test_calls_run_in_the_order_made_whatever_the_order_of_their_results():
    calls, results = logs.anthropic([[use for [use] in chain(total=3)]])
    results["content"] = results["content"][:0:-1]
    assert chains(lines([calls, results])) == ["T1 T2 T3"]


def test_a_call_made_by_a_codex_script_is_replayed():
    end = {"type": "mcp_tool_call_end", "call_id": "exec-1", "result": {"Ok": {"content": []}}}
    end["invocation"] = {"server": "x", "tool": "sequentialthinking", "arguments": thought(1)}
    assert chains(lines([{"type": "event_msg", "payload": end}])) == ["T1"]


def test_no_thought_is_lost_to_a_limit_unless_one_is_asked_for(run, home):
    calls = [thought(n, total=60, confidence=0.5) for n in range(1, 61)]
    status, out, err = run("replay", write(home / "log", calls))
    assert (status, "60 thoughts" in out, "deep_reasoning" in out, err) == (0, True, True, "")
    status, out, err = run("replay", "log", "--max-thoughts", 55)
    assert (status, "56 thoughts" in out) == (1, True)  # The answer is always taken.
    assert "line 56: deep_reasoning refused it: It is over --max-thoughts." in err


def test_an_unknown_format_differs_from_a_log_with_no_thinking_call(run, home):
    export = f"# Chat\n\n```json\n{json.dumps(thought(1))}\n```\n" + "**User:** Hello.\n" * 20_000
    (home / "chat.md").write_text(export)
    status, out, err = run("replay", "chat.md")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert re.search("this format is not known.*Codex.*ATIF", err)
    status, out, err = run("replay", write(home / "log", logs.codex([OTHER])))
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "this log holds no thinking call" in err


def test_only_the_first_ten_problems_are_listed(run, home):
    (home / "log").write_text(lines([thought(1), thought(0)]) + '{"thought": "cut\n' * 500)
    status, _, err = run("replay", "log")
    assert (status, re.findall(r"line (\d+)", err)) == (1, [str(n) for n in range(2, 12)])
    assert err.endswith("log has 491 more problems.\n")


@pytest.mark.parametrize(
    ("added", "committed", "says"),
    [
        (0, False, "No session was stored."),
        (2, False, "Stored 2 of 4 sessions."),
        (2, True, "Stored 3 of 4 sessions."),
    ],
)
def test_an_interrupted_replay_says_how_much_it_kept(
    added, committed, says, run, home, monkeypatch
):
    real = SqliteStore.add

    def add(store, session):
        last = len(store.list()) == added
        if committed or not last:
            real(store, session)
        if last:
            raise KeyboardInterrupt

    monkeypatch.setattr(SqliteStore, "add", add)
    log = write(home / "log", [thought(1, name, total=1) for name in "ABCD"])
    assert run("replay", log, "--store", "s.db") == (130, "", f"thoughtline: Stopped. {says}\n")
    with SqliteStore("s.db") as store:
        assert len(store.list()) == added + committed


def ran(id, output):
    return Use(id, "bash", {"command": id}, output)


def quoting(id, *quotes):
    return Use(id, "reason", {"thought": "See.", "task": id, "quotes": list(quotes)}, "{}")


def statuses():
    with SqliteStore("s.db") as store:
        sessions = [store.open(summary.id) for summary in store.list()]
    quotes = [quote for each in sessions for quote in each.thoughts[0].notes_of(Quote)]
    return {quote.text: quote.status for quote in quotes}


@pytest.mark.parametrize(
    "format", [logs.anthropic, logs.claude_code, logs.codex, logs.gemini_session, logs.atif]
)
def test_quotes_are_looked_up_in_what_came_before_their_batch(format, run, home):
    call = quoting("q", "came earlier", "same batch", "came later")
    turns = [[ran("a", "came earlier")], [ran("b", "same batch"), call], [ran("c", "came later")]]
    run("replay", write(home / "log", format(turns)), "--store", "s.db")
    assert statuses() == {"came earlier": "found", "same batch": "missing", "came later": "missing"}


def test_an_agent_sees_only_its_own_results_even_through_a_pipe():
    main = logs.claude_code([[ran("a", "the main agent's")]])
    turns = [[ran("b", "its own")], [quoting("q", "its own", "the main agent's")]]
    command = [sys.executable, "-m", "thoughtline", "replay", "-", "--store", "s.db"]
    log = lines([*main, *logs.claude_code_progress(turns)])
    done = subprocess.run(command, input=log.encode(), capture_output=True)
    assert (done.stderr, statuses()) == (b"", {"its own": "found", "the main agent's": "missing"})


def test_quotes_are_unchecked_in_a_log_with_no_results(run, home):
    run("replay", write(home / "log", [quoting("q", "42 passed").arguments]), "--store", "s.db")
    assert statuses() == {"42 passed": "unchecked"}


def test_results_that_no_context_could_still_hold_are_let_go(run, home, monkeypatch):
    monkeypatch.setattr(recorded_calls, "_CONTEXT_CHARACTERS", 1000)
    turns = [[ran("a", "long ago")], [ran("b", "x " * 600)], [ran("c", "just now")]]
    turns.append([quoting("q", "long ago", "just now")])
    run("replay", write(home / "log", logs.anthropic(turns)), "--store", "s.db")
    assert statuses() == {"long ago": "missing", "just now": "found"}


def test_a_thought_names_its_sub_agent():
    [session], _ = replayed(lines(logs.claude_code_progress(chain(), "researcher")))
    assert [each.agent for each in session.thoughts] == ["researcher", "researcher"]


@pytest.mark.parametrize("start", ["two\nlines\x1b[2J", "half \ud83d", "long " * 300])
def test_any_name_in_a_log_becomes_a_printable_one_of_its_own(start):
    order = [("A", 0), ("B", 0), ("B", 1), ("A", 1)]
    log = [line for x, n in order for line in logs.claude_code_progress([chain(x)[n]], start + x)]
    assert chains(lines(log)) == ["A1 A2", "B1 B2"]
    names = {session.last.agent for session in replayed(lines(log))[0]}
    assert [name.isprintable() and len(name) <= 1000 for name in names] == [True, True]
