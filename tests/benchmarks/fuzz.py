"""Coverage-guided fuzzing: fuzz.py TARGET FOLDER [RUNS]. Only a clear refusal may come out."""

import io
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["thoughtline"]):
    from thoughtline import FormatError, InputError, planning, serializers, views
    from thoughtline.cli.recorded_calls import Replay
    from thoughtline.stores import MemoryStore
    from thoughtline.testing import sample_sessions
    from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep
    from thoughtline.transcripts.log import Log

ROOT = Path(__file__).parents[2]
TOOLS = (SequentialThinking, DeepReasoning, ThinkDeep, Reason)
SCHEMAS = [kind().definition("mcp")["inputSchema"] for kind in TOOLS]
VALUES = [
    None,
    True,
    False,
    0,
    1,
    1,
    2,
    2,
    3,
    -1,
    0.5,
    10**9,
    10**30,
    float("nan"),
    "",
    " ",
    "1",
    "a",
    "b",
    "main",
    "hyp_001",
    "\ud800",
    "[",
    [],
    {},
    ["a"],
]


def value_for(schema, source):
    """Mostly the right shape, so that calls get past the reader and reach the rules."""
    choice = source.ConsumeIntInRange(0, 9)
    if choice == 9:
        return source.ConsumeUnicode(8)
    if choice < 8:
        if "enum" in schema:
            return source.PickValueInList(schema["enum"])
        if "items" in schema:
            return [value_for(schema["items"], source) for _ in range(choice % 3)]
        if "properties" in schema:
            extra = [source.PickValueInList([*schema["properties"]]) for _ in range(choice)]
            return {
                key: value_for(schema["properties"][key], source)
                for key in schema["required"] + extra
            }
        usual = {"string": ["a", "b", "hyp_001"], "boolean": [True, False]}.get(
            schema["type"], [1, 2, 3]
        )
        return source.PickValueInList(usual)
    return source.PickValueInList(VALUES)


def use(session):
    """Whatever got in must be judged, shown and saved without fault."""
    planning.handoff(session).markdown().encode()
    for view in (views.to_text, views.to_html):
        view(session).encode()
    serializer = serializers.JsonSerializer()
    saved = serializer.dumps(session)
    assert serializer.dumps(serializer.loads(saved)) == saved


def calls(data):
    source = atheris.FuzzedDataProvider(data)
    index = source.ConsumeIntInRange(0, len(TOOLS) - 1)
    tool, recorded = TOOLS[index](store=MemoryStore()), 0
    replies = [tool.call(data, conversation="raw")]
    while source.remaining_bytes():
        replies.append(reply := tool.call(value_for(SCHEMAS[index], source), conversation="c"))
        recorded += not (reply.is_error or reply.repeated)
    replies.append(Recall(tool.store, budget=500).call({}, conversation="c"))
    assert all(json.loads(reply.text.encode()) == reply.data for reply in replies)
    sessions = tool.sessions("c")
    assert sum(session.count for session in sessions) == recorded
    if sessions and len(data) % 8 == 0:
        use(sessions[-1])


def transcripts(data):
    log = Log()
    replay = Replay(log)
    with suppress(FormatError, InputError):
        for call in replay.select(log.read_file(io.BytesIO(data), "log")):
            replay.run(call)


def loader(serializer):
    def load(data):
        try:
            session = serializer.loads(data)
        except FormatError as error:
            str(error).encode()
        else:
            use(session)

    return load, [serializer.dumps(session) for session in sample_sessions()], 5000


def transcript_seeds():
    lines = (ROOT / "tests/cli/bare_calls.jsonl").read_bytes().splitlines()
    use = {
        "type": "tool_use",
        "id": "1",
        "name": "mcp__x__reason",
        "input": {"thought": "a", "session": "h"},
    }
    result = {"type": "tool_result", "tool_use_id": "1", "content": '{"session": "h"}'}
    function = {"name": "thinkdeep", "arguments": '{"step": "a", "continuation_id": "t"}'}
    messages = [
        {"role": "assistant", "content": [use]},
        {"message": {"content": [result]}},
        {"role": "assistant", "tool_calls": [{"id": "2", "function": function}]},
    ]
    return [
        b"\n".join(lines),
        b"[%s]" % b",".join(lines),
        json.dumps({"messages": messages}).encode(),
    ]


if __name__ == "__main__":
    name, folder, runs = sys.argv[1], Path(sys.argv[2], sys.argv[1]), [*sys.argv[3:], "250000"][0]
    target, seeds, longest = {
        "calls": lambda: (calls, [b'{"thought": "a", "thoughtNumber": 1}'], 160),
        "json": lambda: loader(serializers.JsonSerializer()),
        "jsonl": lambda: loader(serializers.JsonLinesSerializer()),
        "yaml": lambda: loader(serializers.YamlSerializer()),
        "transcripts": lambda: (transcripts, transcript_seeds(), 2000),
    }[name]()
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
    words = {word.decode() for seed in seeds for word in re.findall(rb"\w{2,20}", seed)} | {
        "null",
        "1e999",
        "[]",
        "{}",
    }
    dictionary = folder.with_suffix(".dict")
    dictionary.write_text("".join(f'"{word}"\n' for word in sorted(words)))
    options = [
        f"-runs={runs}",
        f"-max_len={longest}",
        f"-dict={dictionary}",
        f"-artifact_prefix={folder}-",
        "-timeout=10",
        "-len_control=0",
    ]
    atheris.Setup([sys.argv[0], str(folder), *options], target)
    atheris.Fuzz()
