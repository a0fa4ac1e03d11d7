"""However a file of calls is laid out or damaged."""

import json
import tracemalloc

import pytest
from cli.recordings import (
    CALLS,
    EXAMPLE,
    anthropic,
    chains,
    claude_code,
    lines,
    replayed,
    texts,
    thought,
)
from hypothesis import given
from hypothesis import strategies as st

from thoughtline.transcripts import json_stream

THREE = [thought(1, "缓存\u2028one"), thought(2), thought(3)]
LAYOUTS = {
    "lines": lines,
    "blank lines and indentation": lambda calls: "\n" + lines(calls).replace("\n", " \n\n\t "),
    "no last line end": lambda calls: lines(calls).rstrip(),
    "array": lambda calls: json.dumps(calls, ensure_ascii=False),
    "indented array, sorted keys": lambda calls: json.dumps(calls, indent=4, sort_keys=True),
    "indented objects": lambda calls: "\n".join(json.dumps(call, indent="\t") for call in calls),
    "joined files": lambda calls: "".join(f"\ufeff{lines([call])}" for call in calls),
    "request": lambda calls: json.dumps(
        {
            "max_tokens": 1234567,
            "messages": [m for c in calls for m in anthropic("id", "deep_reasoning", c, {})],
            "tools": [{"name": "deep_reasoning", "input_schema": {}}],
        },
        indent=1,
    ),
}


@pytest.fixture(params=[None, 7])
def any_buffer(request, monkeypatch):
    """A tiny buffer puts its end inside every kind of token."""
    if request.param:
        monkeypatch.setattr(json_stream, "_CHUNK", request.param)
        monkeypatch.setattr(json_stream, "_LARGE_OBJECT", 40)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_every_layout_reads_the_same(layout, mark, end, any_buffer):
    for calls in (THREE, CALLS):
        data = mark + LAYOUTS[layout](calls).replace("\n", end)
        assert chains(data) == [" ".join(call["thought"] for call in calls)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"not json", "is not JSON"),
        (b"[INFO] starting", "is not JSON"),
        (b'{"thought": "cut', "cut short"),
        (b'{"thought": "cut", "x":', "cut short"),
        (b'{"thought": "caf\xe9"}', "not UTF-8"),
        (b"42", "not a JSON object"),
        (b'{"level": "info"}', "no call or message"),
        (b'{"thought": " ", "thoughtNumber": 2}', "thought is missing or blank"),
        (b'{"thought":' + b"[" * 100_000, "nests too deep"),
        (b'{"thought":' + b"9" * 100_000 + b"}", "huge number"),
        (b'{"content":' + b"[" * 50 + b"]" * 50 + b"}", "nests deeper than 32"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named_and_the_rest_run(line, cause):
    data = lines([thought(1)]).encode() + b"\n" + line + b"\n"
    [session], problems = replayed(data + lines([thought(2), thought(3)]).encode() + b"}")
    assert texts(session) == "T1 T2 T3"
    assert [problem.split(":")[0].split(",")[0] for problem in problems] == ["line 3", "line 6"]
    assert cause in problems[0]


def test_a_bad_item_in_an_indented_array_costs_only_itself():
    data = json.dumps([thought(1), thought(2, extra=[{"a": 1}]), thought(3)], indent=2)
    [session], [problem] = replayed(data.replace('"T2"', "T2"))
    assert texts(session) == "T1 T3"
    assert problem == "line 8: It is cut short, or is not JSON (Expecting value, on line 9)."


def test_an_array_on_one_line_names_the_item():
    _, [problem] = replayed(json.dumps([thought(1), thought(0), thought(2)]))
    assert problem.startswith("line 1, item 2: sequentialthinking refused it")


@pytest.mark.parametrize("layout", ["array", "indented array, sorted keys", "request"])
def test_a_document_cut_anywhere_is_reported(layout, any_buffer):
    data = LAYOUTS[layout](THREE[:2]).encode()
    assert [end for end in range(1, len(data), 3) if not replayed(data[:end])[1]] == []


def test_utf_16_is_named():
    sessions, problems = replayed(lines(THREE).encode("utf-16"))
    assert sessions == []
    assert {problem.partition(": ")[2] for problem in problems} == {
        "It is not UTF-8. Save the file as UTF-8."
    }


def test_a_line_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_CALL", 2_000_000)
    data = lines([thought(1), thought(2, "x" * 3_000_000), thought(2)])
    [session], problems = replayed(data)
    assert texts(session) == "T1 T2"
    assert problems == ["line 2: It is over the limit of 2,000,000 characters."]


KEYS = "thought step name input arguments function content role id call_id session output agentId"
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "", "x", "reason", "thinkdeep", "{}", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
)


@given(st.lists(VALUES, max_size=5), st.binary(max_size=20))
def test_anything_is_run_or_reported_without_spoiling_the_next_line(values, noise):
    data = lines(values).encode() + b"x" + noise.replace(b"[", b"") + b"\n"
    sessions, problems = replayed(data + lines([thought(1, "Last.")]).encode())
    assert problems
    assert sessions[-1].last.text == "Last."


@pytest.mark.parametrize(
    ("start", "between", "end"), [("", "\n", ""), ("[", ",", "]"), ('{"messages":[', ",", "]}")]
)
def test_100_mb_is_read_in_flat_memory(start, between, end, home, run):
    file = home / "long.json"
    with file.open("w") as out:
        out.write(start)
        for count in range(2000):
            log = claude_code(f"read-{count}", "Read", {"file": "a.py"}, "x" * 50_000)
            if count % 500 == 0:
                log += claude_code(f"think-{count}", "sequentialthinking", thought(1), {})
            out.write(between * bool(count) + between.join(map(json.dumps, log)))
        out.write(end)
    assert file.stat().st_size > 100_000_000
    run("replay", EXAMPLE)  # So that imports are not counted.
    tracemalloc.start()
    try:
        status, out, err = run("replay", file)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        file.unlink()
    assert (status, out.count("Session: "), err) == (0, 4, "")
    assert peak < 8_000_000
