"""The engine, the tools and JSON beside chain-of-thought-tool ("cot")."""

import compileall
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from importlib import import_module
from pathlib import Path

from chain_of_thought import ChainOfThought
from timing import ROOMY, best, chains, plain_call, print_comparison, texts

from thoughtline import Session
from thoughtline.serializers import JsonSerializer
from thoughtline.tools import DeepReasoning, Reason, SequentialThinking, ThinkDeep

TOOLS = (SequentialThinking, DeepReasoning, ThinkDeep, Reason)


def with_cot(chain):
    peer = ChainOfThought()
    for number, text in enumerate(chain, 1):
        peer.add_step(
            thought=text,
            step_number=number,
            total_steps=len(chain),
            next_step_needed=number < len(chain),
        )
    return peer


def with_session(chain):
    session = Session(limits=ROOMY)
    for text in chain:
        session.think(text)
    return session


def repeat(build, length):
    every = texts(400)
    parts = [every[start : start + length] for start in range(0, 400, length)]
    return lambda: [build(part) and None for part in parts]


def speed():
    for length in (8, 50):
        tools = [kind() for kind in TOOLS]
        works = [chains(tool, length) for tool in tools]
        cot, think, *calls = best(
            repeat(with_cot, length), repeat(with_session, length), *works, per=400, rounds=40
        )
        yield f"`Session.think`, chains of {length}", think, "cot", cot, "µs", 1 / 4
        for tool, call in zip(tools, calls, strict=True):
            target = 1 / 2 if isinstance(tool, SequentialThinking) else None  # The rest do more.
            yield f"`{tool.name}` call, chains of {length}", call, "cot", cot, "µs", target


def recorded(path):
    logs = [json.loads(line)["calls"] for line in Path(path).read_bytes().splitlines()]
    steps = [[call["thought"] for call in log if "thought" in call] for log in logs]

    def ours():
        tool = SequentialThinking()
        for number, log in enumerate(logs):
            for call in log:
                tool.call(call, conversation=str(number))

    mine, cot = best(
        ours, lambda: [with_cot(log) and None for log in steps], per=sum(map(len, logs))
    )
    yield "`sequentialthinking` call, recorded logs", mine, "cot", cot, "µs", 1 / 2


def flatness():
    sample = texts(20)

    def around(kind, place):
        tool = kind(limits=ROOMY)
        calls = [plain_call(tool, sample[n % 20], n, 10**6) for n in range(1, place + 6)]
        for call in calls[:-10]:
            tool.call(call, conversation="c")
        start = time.perf_counter()
        for call in calls[-10:]:
            tool.call(call, conversation="c")
        return (time.perf_counter() - start) * 1e5

    for kind in TOOLS:
        late, early = map(
            min, zip(*[(around(kind, 10_000), around(kind, 10)) for _ in range(9)], strict=True)
        )
        yield f"`{kind.name}`, 10,000th call", late, "its 10th", early, "µs", 1.5


def memory():
    def bytes_each(build, chain):
        build(chain)
        tracemalloc.start()
        kept = [build(chain) for _ in range(4)]
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size / len(kept) / len(chain)

    for length in (8, 50, 1000):
        chain = texts(length)
        ours, theirs = bytes_each(with_session, chain), bytes_each(with_cot, chain)
        yield f"Memory a thought, chains of {length:,}", ours, "cot", theirs, "B", 0.5


def imports():
    def time_of(statement):
        program = f"from time import perf_counter as t; s = t(); {statement}; print(t() - s)"
        return float(subprocess.check_output([sys.executable, "-c", program])) * 1000

    # Not every installer compiles, and compiling is no part of importing.
    for name in ("attr", "attrs", "chain_of_thought", "thoughtline"):
        compileall.compile_dir(import_module(name).__path__[0], quiet=1)
    statements = ("import chain_of_thought", "import thoughtline", "import thoughtline.tools")
    rounds = [[time_of(statement) for statement in statements] for _ in range(15)]
    cot, core, tools = map(min, zip(*rounds, strict=True))
    yield "`import thoughtline`", core, "cot", cot, "ms", 1
    yield "`import thoughtline.tools`", tools, "cot", cot, "ms", None


def json_round_trip():
    chain = texts(100)  # cot exports no more than this.
    session, peer, serializer = with_session(chain), with_cot(chain), JsonSerializer()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "chain.json")

        def ours():
            file.write_bytes(serializer.dumps(session))
            assert serializer.loads(file.read_bytes()).count == 100

        def theirs():
            peer.export_chain(str(file))
            assert ChainOfThought().import_chain(str(file))["status"] == "success"

        mine, cot = best(ours, theirs, per=100)
    yield "JSON file out and in, a thought", mine, "cot", cot, "µs", 0.5


def rows():
    for measure in (speed, flatness, memory, imports, json_round_trip):
        yield from measure()


if __name__ == "__main__":
    print_comparison(rows())
