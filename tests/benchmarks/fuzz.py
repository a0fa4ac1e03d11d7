"""Coverage-guided fuzzing: fuzz.py TARGET FOLDER [RUNS]. Only a clear refusal may come out."""

import io
import json
import re
import sys
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["thoughtline"]):
    from thoughtline import Brief, FormatError, InputError, Limits, planning, serializers, views
    from thoughtline.cli.recorded_calls import Replay
    from thoughtline.evidence import Observation
    from thoughtline.stores import MemoryStore
    from thoughtline.testing import sample_sessions
    from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep
    from thoughtline.transcripts.log import Log

ROOT = Path(__file__).parents[2]
TOOLS = (SequentialThinking, DeepReasoning, ThinkDeep, Reason)
SCHEMAS = {
    tool.name: tool.schema() for tool in (*(kind() for kind in TOOLS), Recall(MemoryStore()))
}
KEYS = sorted({key for schema in SCHEMAS.values() for key in schema["properties"]})
SETTINGS = [
    *(
        (kind, options)
        for kind in TOOLS
        for options in ({}, {"strict": True}, {"redact": str.upper})
    ),
    (Reason, {"require_gates": True}),
    (Reason, {"require_gates": True, "planning": False}),
]
PASSED, FAILED = Observation("run", "", "a", id="1"), Observation("run", "", "b", failed=True)
OBSERVED = [None, [], [PASSED], [PASSED, FAILED]]
OUTCOMES = Counter()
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


def check(reply):
    """A reply is bounded JSON, and a refusal says in a sentence what was wrong."""
    assert json.loads(reply.text.encode()) == reply.data
    assert len(reply.text) <= 60_000
    if reply.is_error:
        assert reply.thought is None
        assert re.fullmatch(r"\S+ .*[.?]", reply.data["error"], re.DOTALL), reply.data
    OUTCOMES[reply.tool, reply.code or "accepted"] += 1
    return reply


def arguments(data):
    """Raw bytes as the one call of each tool or, since few are JSON, as one value in that."""
    store = MemoryStore()
    if data and data[0] != ord("{"):
        value = data[1:].decode(errors="surrogateescape")
        data = {"thought": "a", "step": "a", KEYS[data[0] % len(KEYS)]: value}
    replies = [check(kind(store=store).call(data, conversation="c")) for kind in TOOLS]
    assert len(store.list()) == sum(not reply.is_error for reply in replies)
    check(Recall(store).call(data, conversation="c"))


def calls(data):
    """A conversation with one tool and with recall, under any settings."""
    source = atheris.FuzzedDataProvider(data)
    pick = source.PickValueInList
    kind, options = pick(SETTINGS)
    tool = kind(limits=pick([None, None, Limits(thoughts=3, branches=1, revisions=1)]), **options)
    recall = Recall(tool.store, budget=pick([500, 6000]))
    made, issued = set(), {}
    while source.remaining_bytes():
        action, agent = source.ConsumeIntInRange(0, 15), pick([None, None, "a"])
        if action == 15:
            tool.start(pick(["a", Brief("a", context="b")]), conversation="c", agent=agent)
            continue
        callee = recall if action == 14 else tool
        call = value_for(SCHEMAS[callee.name], source)
        if isinstance(call, dict):  # No fuzzer could guess a handle or a token.
            call = {k: issued.get(k, v) if v == "a" else v for k, v in call.items()}
        keywords = {"call_id": pick([None, "0", str(len(made))]), "observed": pick(OBSERVED)}
        reply = check(callee.call(call, conversation="c", agent=agent, **keywords))
        if reply.thought:
            assert reply.repeated == ((reply.session_id, reply.thought.number) in made)
            made.add((reply.session_id, reply.thought.number))
            handle, token = reply.data.get("session"), reply.data.get("continuation_id")
            issued = {"session": handle, "continues": handle, "continuation_id": token}
        if options.get("require_gates") and "audit" in reply.data and not reply.repeated:
            assert reply.data["audit"]["passed"] or reply.thought.unresolved
    check(recall.call({}, conversation="c"))
    sessions = tool.sessions("c")
    shared = sum(s.header.parent.forked_at or 0 for s in sessions if s.header.parent)
    assert sum(session.count for session in sessions) == len(made) + shared
    if sessions and len(data) % 8 == 0:
        use(sessions[-1])


def argument_seeds():
    def example(schema):
        if "properties" in schema:
            return {key: example(each) for key, each in schema["properties"].items()}
        if "items" in schema:
            return [example(schema["items"])]
        return schema.get("enum", [{"string": "a", "boolean": True}.get(schema["type"], 1)])[0]

    for schema in SCHEMAS.values():
        for key, value in example(schema).items():
            yield json.dumps({"thought": "a", "step": "a", key: value}).encode()
            yield bytes([KEYS.index(key)]) + json.dumps(value).strip('"').encode()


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
        "arguments": lambda: (arguments, [*argument_seeds()], 300),
        "calls": lambda: (calls, [bytes(range(160))], 160),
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
        "-seed=1",
        "-timeout=10",
        "-rss_limit_mb=1024",
        "-len_control=0",
    ]
    inputs = count(1)

    def counted(data):
        target(data)
        if next(inputs) == int(runs):  # The fuzzer exits without unwinding.
            for (tool, outcome), times in sorted(OUTCOMES.items()):
                print(f"{tool:20}{outcome:20}{times:>10,}", flush=True)

    atheris.Setup([sys.argv[0], str(folder), *options], counted)
    atheris.Fuzz()
