"""Seeded, damaged logs for the readers. A long run: python -m transcripts.generated [INPUTS]."""

import io
import json
import random
import sys
import time
import warnings

from transcripts import logs
from transcripts.logs import Use

from thoughtline import FormatError, InputError
from thoughtline.cli.recorded_calls import Replay, SeenResults
from thoughtline.transcripts import observations
from thoughtline.transcripts.log import Log

COUNTERS = {"thoughtNumber": 1, "totalThoughts": 2, "nextThoughtNeeded": True}
STEP = {"step_number": 1, "total_steps": 2, "next_step_required": True, "findings": "Slow."}
USES = [
    Use("c1", "bash", {"command": "pytest"}, "Error:\n1 failed, 41 passed", True),
    Use("toolu_0123456789", "run_shell_command", {"command": "ls"}, "缓存\nExit Code: 0"),
    Use("c2", "mcp__x__reason", {"thought": "a", "quotes": ["41 passed"]}, '{"session": "h"}'),
    Use("c3", "reason", {"thought": "b", "session": "h", "done": True}, "{}"),
    Use("c4", "sequentialthinking", {"thought": "c", **COUNTERS}, "{}"),
    Use("c5", "thinkdeep", {"step": "d", "continuation_id": "t", **STEP}, "{}"),
]
JUNK = (
    *(None, True, False, 0, -1, 2.5, 10**30, float("nan"), float("inf")),
    *("", " ", "a", "\x00", "\ud800", "\x1b[2J", "{", '{"a": 1}', "x" * 300),
    *([], {}, [None], [[]], [{}], {"a": []}, {"type": []}, [{"type": {}}]),
)
STRAY_BYTES = (
    *(bytes([byte]) for byte in b'{}[]",:\\\n\r \x00\xff#'),
    *(b"\xef\xbb\xbf", b"\\ud800", b"1e999", b"9" * 5000, b"[" * 2000, b'{"input":' * 200),
)


def messages(run):
    """The layouts of messages that `logs` lacks, mixed as one file may mix them."""
    for id, name, arguments, output, _ in (use for turn in run for use in turn):
        function = {"name": name, "arguments": json.dumps(arguments)}
        xml = f"<use_mcp_tool><tool_name>{name}</tool_name><arguments>{function['arguments']}"
        part = {"tool_name": name, "tool_call_id": f"p{id}"}
        yield [
            {"role": "assistant", "tool_calls": [{"id": id, "function": function}]},
            {"role": "tool", "tool_call_id": id, "content": output},
        ]
        yield [
            {"raw_item": {"type": "function_call", "call_id": f"r{id}", **function}},
            {"type": "shell_call_output", "call_id": f"r{id}", "output": [{"stdout": output}]},
        ]
        yield [
            {"type": "ai", "data": {"tool_calls": [{"id": id, "name": name, "args": arguments}]}},
            {"lc": 1, "type": "constructor", "kwargs": {"type": "tool", "tool_call_id": id}},
        ]
        yield [
            {"kind": "response", "parts": [{"part_kind": "tool-call", "args": arguments, **part}]},
            {"kind": "request", "parts": [{"part_kind": "tool-return", "content": output, **part}]},
        ]
        yield [
            {"role": "assistant", "content": f"{xml}</arguments></use_mcp_tool>"},
            {"role": "user", "content": [{"text": f"[use_mcp_tool] Result:\n{output}"}]},
        ]
        yield [{"name": name, "arguments": arguments, "output": output}, arguments]


def places(value):
    """Each container with each of its keys, at any depth."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def copy(value):
    return json.loads(json.dumps(value))


def damaged_records(draw):
    run = [draw.choices(USES, k=draw.randint(1, 2)) for _ in range(draw.randint(1, 2))]
    if draw.random() < 0.3:
        records = copy([each for pair in draw.sample([*messages(run)], 3) for each in pair])
    else:
        records = copy([*draw.choice(logs.FORMATS)(run)])
    spots = [(holder, key, holder[key]) for holder, key in places(records)]
    for holder, key, _ in draw.choices(spots, k=draw.randint(0, 4)):
        _, other_key, other = draw.choice(spots)
        change = draw.randrange(4)
        if change == 0 and isinstance(holder, dict):
            holder.pop(key, None)
        elif change == 1 and isinstance(holder, dict):
            holder[str(other_key)] = copy(other)
        else:
            holder[key] = copy(other if change == 2 else draw.choice(JUNK))
    return records


def damaged_file(records, draw):
    if draw.random() < 0.6:
        text = draw.choice(("\n", "\r\n", "\n\n")).join(map(json.dumps, records))
    else:
        whole = draw.choice((records, {"messages": records}))
        text = json.dumps(whole, indent=draw.choice((None, None, 1)))
    data = bytearray(text.encode())
    for _ in range(draw.choice((0, 0, 1, 3))):
        at = draw.randrange(len(data) + 1)
        lost = draw.choice((0, 1, 20, len(data)))
        data[at : at + lost] = draw.choice((b"", *STRAY_BYTES))
    return bytes(data)


def observe(source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seen in observations(source):
            assert isinstance(seen.tool, str) and isinstance(seen.output, str)
            assert isinstance(seen.failed, bool) and isinstance(seen.id, str | None)
    assert len(caught) <= 1
    return "read in part" if caught else "read"


def replay(data):
    log = Log()
    run = Replay(log)
    calls = run.select(log.read_file(io.BytesIO(data), "log"))
    seen = SeenResults(calls, Log().read_file(io.BytesIO(data), "log"))
    for call in calls:
        run.run(call, seen.before(call))
    assert all(problem.message for problem in log.problems)
    return "problems reported" if log.problem_count else "replayed"


def check(seed):
    """The way in that this seed takes, and how it ends. Only a clear refusal may be raised."""
    draw = random.Random(seed)
    records = damaged_records(draw)
    way = ("messages", "file", "replay")[seed % 3]
    source = records if way == "messages" else damaged_file(records, draw)
    try:
        return way, (replay if way == "replay" else observe)(source)
    except (FormatError, InputError) as error:
        assert way != "messages" and error.code in ("not_json", "unknown_format"), seed
        assert 0 < len(str(error).encode()) < 500, seed
        return way, "refused"
    except Exception as error:
        error.add_note(f"The seed is {seed}.")
        raise


if __name__ == "__main__":
    import resource
    from collections import Counter

    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (1800, 1800))
    outcomes, slowest = Counter(), 0.0
    for seed in range(int([*sys.argv[1:], 300_000][0])):
        start = time.process_time()
        outcomes[check(seed)] += 1
        slowest = max(slowest, time.process_time() - start)
    for (way, outcome), count in sorted(outcomes.items()):
        print(f"{way}, {outcome}: {count:,}")
    print(f"The slowest took {slowest * 1000:.0f} ms.")
    assert slowest < 1
