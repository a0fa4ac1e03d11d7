"""Every feature, through each interface, as a session grows. Flat rows are linear jobs."""

import asyncio
import contextlib
import io
import json
import random
import tempfile
from itertools import count
from pathlib import Path

from postgres import Server, find_programs
from timing import ROOMY, best, figure, plain_call, texts

from thoughtline import Session, cli, planning, serializers, views
from thoughtline.evidence import Observation
from thoughtline.expert import review
from thoughtline.notes import Check, Gap, Task
from thoughtline.stores import MemoryStore, PostgresStore, SqliteStore
from thoughtline.tools import DeepReasoning, Reason, Recall, SequentialThinking, ThinkDeep

SIZES = (5, 50, 500, 10_000)
TEXTS = texts(100)
NAMES = map(str, count())
VARIATIONS = {
    "sequentialthinking": lambda n: [
        {"revisesThought": n - 1},
        {"branchFromThought": 1, "branchId": f"b{n % 9}"},
    ],
    "deep_reasoning": lambda n: [
        {"revises_thought": n - 1},
        {"branch_id": f"b{n % 9}"},
        {"confidence": "0.6"},
    ],
    "thinkdeep": lambda n: [
        {"backtrack_from_step": n - 1},
        {"hypothesis": f"Theory {n}.", "files_checked": ["a.py", "b.py"]},
    ],
    "reason": lambda n: [
        {"revises": n - 1},
        {"branch": f"b{n % 9}"},
        {"hypothesis": f"Claim {n}.", "cites": [n - 1]},
    ],
}


def mixed_calls(tool, size):
    """About half plain; the rest revise, branch, or arrive sloppy."""
    draw = random.Random(size)
    for number in range(1, size + 1):
        call = plain_call(tool, TEXTS[number % 100], number, size)
        if number % 3 == 2:
            call |= draw.choice(VARIATIONS[tool.name](number))
        elif number % 6 == 3:
            call = {key.upper(): str(value) for key, value in call.items()} | {"mood": "calm"}
        yield call


def build(size, session=None):
    """A session that uses every verb, round and round."""
    s = session or Session("Task", limits=ROOMY)
    verbs = (
        lambda text, n: s.think(
            text, confidence=0.5, notes=[Task(f"t{n}", "Work.", [f"t{n - 10}"] * (n > 10))]
        ),
        lambda text, n: s.propose(text, confidence=0.6),
        lambda text, n: s.branch(f"b{n}", text),
        lambda text, n: s.add_evidence(
            text, supports=s.thought(n - 2).hypothesis, branch=f"b{n - 1}"
        ),
        lambda text, n: s.verify(
            s.thought(n - 3).hypothesis, text, verdict="supports", cites=[n - 1]
        ),
        lambda text, n: s.think(text, metadata={"ticket": n}),
        lambda text, n: s.revise(n - 1, text, notes=[Gap(f"Gap {n}")]),
        lambda text, n: s.consolidate(text, keep=[f"b{n - 5}"]),
        lambda text, n: s.think(text, notes=[Check("constraints", True, "Fine.")]),
        lambda text, n: s.conclude(text, cites=[n - 1, max(n - 10, 1)], confidence=0.9),
    )
    for number in range(1, size + 1):
        verbs[(number - 1) % 10](TEXTS[number % 100], number)
    return s


def calling(kind, store, size, agent=None, **options):
    tool = kind(store=store, limits=ROOMY, **options)
    calls = list(mixed_calls(tool, size))

    def work():
        name = next(NAMES)
        assert not any(tool.call(call, conversation=name, agent=agent).is_error for call in calls)

    return work


def investigating(store, size):
    """A gated run with call ids, in which each step quotes one of 20 results and cites the last."""
    tool = Reason(require_observed=True, store=store, limits=ROOMY)
    seen = [Observation("bash", f"run {n}", f"{TEXTS[n]}\ncase {n} passed") for n in range(20)]
    calls = [
        plain_call(tool, TEXTS[n % 100], n, size)
        | {"quotes": [f"case {n % 20} passed"], "cites": [n - 1]}
        for n in range(1, size + 1)
    ]

    def work():
        name = next(NAMES)
        for number, call in enumerate(calls):
            reply = tool.call(call, conversation=name, call_id=f"call_{number}", observed=seen)
        assert reply.data["audit"]["support"] == "observed"

    return work


def chain_in_doubt(size):
    """Each thought cites the one before, and then the first is revised."""
    session = Session("Task", limits=ROOMY)
    for number in range(size - 1):
        session.think(TEXTS[number % 100], cites=[number] if number else [])
    session.revise(1, "It was not so.")
    return session


def awaiting(runner, store, size, **options):
    tool = SequentialThinking(store=store, limits=ROOMY, **options)
    calls = list(mixed_calls(tool, size))

    async def work(name):
        for call in calls:
            assert not (await tool.acall(call, conversation=name)).is_error

    return lambda: runner.run(work(next(NAMES)))


def command(*arguments):
    def work():
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            assert cli.main([*map(str, arguments)]) == 0

    return work


def features(size, stores, runner, folder):
    session = build(size)
    yield "`Session`, all verbs", lambda: build(size)
    for kind in (SequentialThinking, DeepReasoning, ThinkDeep, Reason):
        yield f"`{kind.name}` call", calling(kind, MemoryStore(), size)
    yield "`reason` call, gated, with a quote", investigating(MemoryStore(), size)
    yield "The same, SQLite", investigating(stores["SQLite"], size)
    yield "`reason` call, with `agent`", calling(Reason, MemoryStore(), size, agent="a")
    yield "`reason` call, with `redact`", calling(Reason, MemoryStore(), size, redact=str.lower)
    yield "`acall`, with `on_reply`", awaiting(runner, MemoryStore(), size, on_reply=repr)
    for name, store in stores.items():
        if name != "memory":
            yield f"`call`, {name}", calling(SequentialThinking, store, size)
            yield f"All verbs, {name}", lambda store=store: build(size, store.create(limits=ROOMY))
            id = store.add(session).id
            yield f"`open`, {name}", lambda store=store, id=id: store.open(id)
        yield f"`acall`, {name}", awaiting(runner, store, size)
    recall = Recall(MemoryStore())
    build(size, recall.store.create(limits=ROOMY, conversation="c"))
    yield "`recall` digest", lambda: recall.call({}, conversation="c")
    for judge in (planning.audit, planning.confidence_report, planning.rank_hypotheses):
        yield f"`{judge.__name__}`", lambda judge=judge: judge(session)
    yield "`in_doubt`, every thought", chain_in_doubt(size).in_doubt
    yield "`fork`", session.fork
    attempts = [session.fork() for _ in range(3)]
    for attempt in attempts:
        attempt.conclude("The answer.")
    yield "`compare`, three attempts", lambda: planning.compare(attempts, key=lambda s: s.last.text)
    yield "`to_data` of a handoff", lambda plan=planning.handoff(session): serializers.to_data(plan)  # noqa: B008
    yield "`handoff` as Markdown", lambda: planning.handoff(session).markdown()
    yield "`review`, less the model", lambda: review(session.snapshot(), lambda request: "Fine.")
    for kind in (
        serializers.JsonSerializer,
        serializers.JsonLinesSerializer,
        serializers.YamlSerializer,
    ):
        yield f"`{kind.__name__}`, out and in", lambda s=kind(): s.loads(s.dumps(session))  # noqa: B008
    for view in (views.to_text, views.to_markdown, views.to_mermaid, views.to_html):
        yield f"`{view.__name__}`", lambda view=view: view(session)
    log, length = Path(folder, f"{size}.jsonl"), min(size, 500)
    log.write_text(
        "\n".join(map(json.dumps, [*mixed_calls(SequentialThinking, length)] * (size // length)))
    )
    yield "`thoughtline replay`", command("replay", log)
    stored = (session.id, "--store", stores["SQLite"].path)
    yield "`thoughtline show`", command("show", *stored)
    yield "`thoughtline export`, HTML", command("export", *stored, "--format", "html")


def print_growth():
    table = {}
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        runner = stack.enter_context(asyncio.Runner())
        stores = {
            "memory": MemoryStore(),
            "SQLite": stack.enter_context(SqliteStore(Path(folder, "a.db"))),
        }
        if programs := find_programs():
            url = stack.enter_context(Server(programs, fsync=True)).new_database()
            stores["PostgreSQL"] = stack.enter_context(PostgresStore(url))
        for size in SIZES:
            repeats = max(1, 200 // size)
            for name, work in features(size, stores, runner, folder):
                (each,) = best(
                    lambda work=work, n=repeats: [work() and None for _ in range(n)],
                    per=size * repeats,
                    rounds=2 if size > 500 else 5,
                )
                table.setdefault(name, []).append(each)
    print(f"| µs a thought | {' | '.join(f'{size:,}' for size in SIZES)} |")
    print(f"|---|{'--:|' * len(SIZES)}")
    for name, figures in table.items():
        print(f"| {name} | {' | '.join(map(figure, figures))} |")


if __name__ == "__main__":
    print_growth()
