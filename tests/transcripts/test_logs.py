"""Agents' logs, and what holds for every format."""

import json
import subprocess
import sys
import time
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transcripts import generated, logs
from transcripts.logs import FORMATS, Use, expected, write

from thoughtline import FormatError, InputError
from thoughtline.evidence import Observation
from thoughtline.transcripts import Call, Result, observations

RUN = [
    [Use("c1", "bash", {"command": "pytest"}, "Error:\n1 failed", True)],
    [Use("c2", "read", {"path": "a.py"}, "x = 1"), Use("c3", "read", {"path": "b.py"}, "缓存")],
    [Use("c4", "bash", {"command": "pytest"}, "42 passed")],
]
THINKING = [Use("t1", "mcp__thoughtline__reason", {"thought": "42 passed"}, "{}")]


def outputs(source):
    return [each.output for each in observations(source)]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_gives_every_result_but_our_own(format, tmp_path):
    records = list(format([*RUN, THINKING]))
    assert list(observations(write(tmp_path / "log", records))) == expected(RUN)
    assert list(observations(records)) == expected(RUN)
    assert list(observations(json.dumps(records, indent=2))) == expected(RUN)


@pytest.mark.parametrize("format", FORMATS)
def test_a_resumed_log_joined_to_its_start_counts_each_call_once(format, tmp_path):
    path = write(tmp_path / "log", format(RUN[:2]), format(RUN), format(RUN))
    assert list(observations(path)) == expected(RUN)


def test_progress_lines_and_the_sub_agents_own_file_count_once_whatever_the_key_order(tmp_path):
    use = Use("toolu_01A2b3C4d5E6", "grep", {"pattern": "x", "path": "."}, "a.py")
    reordered = use._replace(arguments={"path": ".", "pattern": "x"})
    main = logs.claude_code_progress([[use]])
    path = write(tmp_path / "log", main, logs.claude_code([[reordered]], agentId="a1"))
    assert outputs(path) == ["a.py"]


def test_a_log_of_growing_requests_counts_each_call_once(tmp_path):
    requests = [{"messages": list(logs.anthropic(RUN[:end]))} for end in (1, 2, 3)]
    assert list(observations(write(tmp_path / "log", requests))) == expected(RUN)


@pytest.mark.parametrize("format", [logs.anthropic, logs.codex, logs.gemini_checkpoint, logs.atif])
def test_ids_that_start_again_each_turn_keep_their_own_results(format):
    run = [
        [Use("call_0", "bash", {"command": "pytest"}, "1 failed")],
        [Use("call_0", "edit", {"path": "a.py"}, "Done."), Use("call_1", "ls", {}, "a.py")],
        [Use("call_0", "bash", {"command": "pytest"}, "42 passed")],
        [Use("call_0", "bash", {"command": "pytest"}, "1 failed")],
    ]
    assert list(observations(list(format(run)))) == expected(run)


def test_a_failure_that_returns_under_a_restarted_counter_is_no_copy():
    failure = [Use("call_0", "bash", {"command": "make test"}, "FAIL")]
    run = [failure, [Use("call_1", "bash", {"command": "make test"}, "All passed")], failure]
    messages = list(logs.anthropic(run))
    assert list(observations(messages)) == expected(run)
    assert list(observations({"messages": messages})) == expected(run)


def test_an_unanswered_call_does_not_take_the_result_of_a_later_one_with_its_id():
    lost, _ = logs.anthropic([[Use("call_0", "deploy", {}, "")]])
    run = [[Use("call_0", "ls", {}, "a.py")]]
    assert list(observations([lost, *logs.anthropic(run)])) == expected(run)


def test_sub_agents_with_the_same_ids_keep_their_own_results():
    first = logs.claude_code([[Use("c", "ls", {"path": "a"}, "A")]], agentId="a")
    second = logs.claude_code([[Use("c", "ls", {"path": "b"}, "B")]], agentId="b")
    interleaved = [line for pair in zip(first, second, strict=True) for line in pair]
    found = [(each.arguments["path"], each.output) for each in observations(interleaved)]
    assert found == [("a", "A"), ("b", "B")]


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Exit code: 1\nWall time: 0.1 seconds\nOutput:\nboom", True),
        ("Exit code: 0\nWall time: 0.1 seconds\nOutput:\nExit code: 1", False),
        ("Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\n", True),
        ('{"output":"boom","metadata":{"exit_code":1,"duration_seconds":0.1}}', True),
        ('{"output":"fine","metadata":{"exit_code":0,"duration_seconds":0.1}}', False),
    ],
)
def test_codex_gives_a_commands_exit_code_in_its_output(output, failed):
    [found] = observations(list(logs.codex([[Use("c", "shell", {}, output)]])))
    assert found.failed is failed


def test_clines_older_calls_are_xml_in_the_text():
    call = "I will test.\n<execute_command>\n<command>pytest</command>\n</execute_command>"
    texts = ["[execute_command for 'pytest'] Result:", "42 passed", "<environment_details>"]
    history = [
        {"role": "assistant", "content": [{"type": "text", "text": call}]},
        {"role": "user", "content": [{"type": "text", "text": text} for text in texts]},
    ]
    found = Observation("execute_command", {"command": "pytest"}, "42 passed")
    assert list(observations(history)) == [found]


def test_an_atif_trajectory_holds_its_sub_agents():
    [outer], [inner] = logs.atif(RUN[:1]), logs.atif(RUN[1:])
    outer["subagent_trajectories"] = [inner | {"trajectory_id": "helper"}]
    assert list(observations(outer)) == expected(RUN)


def test_nothing_is_read_until_a_result_is_asked_for(tmp_path):
    history = []
    later, missing = observations(history), observations(tmp_path / "missing")
    history += logs.anthropic(RUN)
    assert list(later) == expected(RUN)
    with pytest.raises(FileNotFoundError):
        next(missing)


def test_a_long_log_is_streamed(tmp_path):
    run = ([Use(f"toolu_{n:012}", "read", {"path": n}, "x" * 20_000)] for n in range(1500))
    path = write(tmp_path / "log", logs.claude_code(run))
    tracemalloc.start()
    count = sum(1 for _ in observations(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (count, peak < path.stat().st_size / 10) == (1500, True)


def test_no_sdk_and_no_tool_is_imported():
    code = "import sys, thoughtline.transcripts as t; [*t.observations([{}])]; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unwanted = {"anthropic", "openai", "pydantic", "langchain_core", "thoughtline.tools"}
    assert unwanted.isdisjoint(loaded)


@pytest.mark.parametrize("text", ["# Chat\n\nHello.\n" * 50, "a,b\n1,2\n", '{"level": "info"}\n'])
def test_an_unknown_format_is_refused_with_the_known_ones(text, tmp_path):
    (tmp_path / "log").write_text(text)
    with pytest.raises(FormatError, match=r"this format is not known.*Claude Code, Codex"):
        outputs(tmp_path / "log")


def test_a_line_cut_short_costs_only_itself_and_is_told(tmp_path):
    path = write(tmp_path / "log", logs.claude_code(RUN))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.warns(UserWarning, match="line 9: It is cut short"):
        assert list(observations(path)) == expected(RUN[:2])


@pytest.mark.parametrize("source", [None, 5, sys.stderr])
def test_what_is_neither_messages_nor_a_path_is_refused(source):
    with pytest.raises(InputError, match="a list of messages or a path"):
        outputs(source)


def test_a_users_reader_is_asked_first_and_shares_the_pairing():
    def reader(line):
        if "ran" in line:
            return [Call(line["ran"], {}, line["n"])]
        return [Result(line["printed"], line["n"])] if "printed" in line else None

    history = [
        {"ran": "ls", "n": "1", "role": "x"},
        *logs.anthropic(RUN),
        {"printed": "a", "n": "1"},
    ]
    found = list(observations(history, readers=[reader]))
    assert found == [*expected(RUN), Observation("ls", {}, "a", id="1")]


@pytest.mark.parametrize("reader", ["text", lambda _: ["ls"], lambda _: [Result(5)]])
def test_a_faulty_reader_is_named(reader):
    with pytest.raises(InputError, match=r"reader|Result\.output"):
        list(observations([{"a": 1}], readers=[reader]))


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("format", FORMATS)
@given(data=st.data())
def test_a_field_of_the_wrong_type_never_crashes_a_reader(format, data):
    records = json.loads(json.dumps(list(format(RUN[:2]))))
    spots = list(places(records))
    holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    holder[key] = data.draw(st.sampled_from([None, 1, True, "", "x", [], [[1]], {}, {"a": []}]))
    for each in observations(records):
        assert (type(each.tool), type(each.output), type(each.failed)) == (str, str, bool)


def test_results_with_no_id_answer_the_last_turns_calls_in_order():
    run = [[Use("c1", "deploy", {}, "")], [Use("c2", "ls", {}, "a"), Use("c3", "pwd", {}, "/")]]
    [trajectory] = logs.atif(run)
    first, second = trajectory["steps"]
    del first["observation"]
    for result in second["observation"]["results"]:
        del result["source_call_id"]
    assert list(observations(trajectory)) == expected(run[1:])


def test_a_damaged_log_is_read_or_clearly_refused():
    outcomes = {outcome for _, outcome in map(generated.check, range(600))}
    assert outcomes == {"read", "read in part", "refused", "replayed", "problems reported"}


@pytest.mark.parametrize("id", [None, "same"])
def test_a_huge_turn_whose_results_name_no_call_takes_linear_time(id):
    def seconds(count):
        calls = [logs.tool_use(Use(id, "bash", {"n": n}, "")) for n in range(count)]
        results = [{"role": "tool", "name": "other", "tool_call_id": id, "content": "x"}] * count
        start = time.process_time()
        outputs([{"role": "assistant", "content": calls}, *results])
        return time.process_time() - start

    assert seconds(8000) < 25 * seconds(1000)
