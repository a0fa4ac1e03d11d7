"""Which tool and which session each recorded call goes to."""

import pytest
from cli.recordings import (
    CALLS,
    DIALECTS,
    chains,
    claude_code,
    lines,
    replayed,
    step,
    texts,
    thought,
    transcript,
)

from thoughtline.evidence.results import our_tool
from thoughtline.notes import Repair


def tools_of(calls):
    return [session.header.tool for session in replayed(lines(calls))[0]]


def test_the_keys_tell_the_tool():
    calls = [thought(1), CALLS[0], step(1, "S"), {"thought": "R", "task": "Plan"}]
    assert tools_of(calls) == ["sequentialthinking", "deep_reasoning", "thinkdeep", "reason"]
    assert tools_of([thought(1, confidence=0.5)]) == ["deep_reasoning"]
    assert tools_of([{"Thought": "Alone."}]) == ["reason"]


def test_a_chain_stays_together_when_its_keys_slip():
    slipped = {"thought": "T2", "thought_number": "2", "total_thoughts": 5}
    calls = [thought(1, total=5), slipped, {"thought": "T3"}, thought(4, total=5, confidence=0.9)]
    assert chains(lines(calls)) == ["T1 T2 T3 T4"]


def test_interleaved_chains_come_apart():
    calls = [thought(1, "A1"), thought(1, "B1", 4), thought(2, "A2"), thought(2, "B2", 4)]
    assert chains(lines(calls)) == ["A1 A2", "B1 B2"]


def test_a_logs_sub_agents_are_told_apart_even_in_step():
    log = [
        line
        for number, agent in ((1, "A"), (1, "B"), (2, "A"), (2, "B"))
        for line in claude_code(
            "id", "sequentialthinking", thought(number, f"{agent}{number}"), {}, agentId=agent
        )
    ]
    assert chains(lines(log)) == ["A1 A2", "B1 B2"]


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("mcp__sequential-thinking__sequentialthinking", "sequentialthinking"),
        ("thinking_sequential_thinking", "sequentialthinking"),
        ("functions.deep_reasoning", "deep_reasoning"),
        ("cX7a0mcp0reason", "reason"),
        ("mcp_sequential_thinking_recall", "recall"),
        ("mcp__shop__get_failure_reason", None),
        ("mcp__pal__thinkdeep", "thinkdeep"),
        ("mcp__thoughtline__reason", "reason"),
        ("set_reason", None),
        ("mcp__thinkdeep__chat", None),
    ],
)
def test_names_are_known_under_a_prefix(name, tool):
    assert our_tool(name) == tool


@pytest.mark.parametrize("dialect", DIALECTS)
def test_other_tools_and_repeated_history_are_passed_over(dialect):
    log = dialect("other", "notes", {"thought": "Not ours."}, {})
    log += transcript(dialect, "sequentialthinking", [(thought(n), {}) for n in (1, 2)])
    assert chains(lines(log + log)) == ["T1 T2"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_continuation_ids_come_from_the_results(dialect):
    order = [(1, "A"), (1, "B"), (1, "C"), (2, "B"), (2, "A"), (3, "B"), (2, "C"), (4, "B")]
    exchanges = [
        (step(n, f"{who}{n}", f"id-{who}" if n > 1 else None), {"continuation_id": f"id-{who}"})
        for n, who in order
    ]
    sessions, problems = replayed(lines(transcript(dialect, "thinkdeep", exchanges)))
    assert (list(map(texts, sessions)), problems) == (["A1 A2", "B1 B2 B3 B4", "C1 C2"], [])
    assert not any(session.notes(Repair) or session.review for session in sessions)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_reason_handles_come_from_the_results(dialect):
    exchanges = [
        ({"thought": "A1", "task": "A"}, {"session": "aaaa1111"}),
        ({"thought": "B1", "task": "B"}, {"session": "bbbb2222"}),
        ({"thought": "B2", "session": "bbbb2222"}, {"session": "bbbb2222"}),
        ({"thought": "A2", "Session": "AAAA1111"}, {"session": "aaaa1111"}),
        ({"thought": "C1", "continues": "aaaa1111"}, {"session": "cccc3333"}),
        ({"thought": "C2", "session": "cccc3333"}, {"session": "cccc3333"}),
    ]
    sessions, problems = replayed(lines(transcript(dialect, "reason", exchanges)))
    assert (list(map(texts, sessions)), problems) == (["A1 A2", "B1 B2", "C1 C2"], [])
    assert sessions[2].header.parent.id == sessions[0].id


def test_handles_work_without_results():
    calls = [
        step(1, "A1"),
        step(2, "A2", "a"),
        step(1, "B1"),
        step(2, "B2", "b"),
        step(3, "A3", "a"),
    ]
    assert chains(lines(calls)) == ["A1 A2 A3", "B1 B2"]


def test_a_transcript_may_begin_in_mid_session():
    calls = [
        {"thought": "A5", "session": "a"},
        {"thought": "B1", "task": "B"},
        {"thought": "A6", "session": "a"},
    ]
    assert chains(lines(calls)) == ["A5 A6", "B1"]


def test_a_guess_is_made_aloud_and_does_not_fail_the_run(run, home):
    calls = lines([step(1, "A1"), step(1, "B1"), step(2, "A2", "a"), step(2, "B2", "b")])
    assert list(map(texts, replayed(calls)[0])) == ["A1 A2", "B1 B2"]
    (home / "calls").write_text(calls)
    status, _, err = run("replay", "calls")
    assert (status, err.count("\n")) == (0, 1)
    assert "line 3: Warning" in err
