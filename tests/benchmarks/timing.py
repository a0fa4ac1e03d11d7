"""What the benchmarks share: fair timing, inputs, and table rows."""

import gc
import random
import time

from thoughtline import Limits

ROOMY = Limits(thoughts=1_000_000, branches=1_000_000)
WORDS = ("queue", "lock", "replica", "index", "because", "when", "only", "fails", "the", "a")


def texts(count, length=400):
    draw = random.Random(count)
    return [" ".join(draw.choices(WORDS, k=length))[: length - 1] + "." for _ in range(count)]


def seconds(work):
    gc.collect()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(*works, per=1, rounds=15):
    """Microseconds for each work, the best of interleaved rounds, divided by `per`."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [min(column) * 1e6 / per for column in zip(*times, strict=True)]


def plain_call(tool, text, number, total):
    more = number < total
    return {
        "sequentialthinking": {
            "thought": text,
            "thoughtNumber": number,
            "totalThoughts": total,
            "nextThoughtNeeded": more,
        },
        "deep_reasoning": {
            "thought": text,
            "thought_number": number,
            "total_thoughts": total,
            "next_thought_needed": more,
        },
        "thinkdeep": {
            "step": text,
            "step_number": number,
            "total_steps": total,
            "next_step_required": more,
            "findings": text[:80],
            "use_assistant_model": False,
        },
        "reason": {"thought": text, "done": not more},
    }[tool.name]


def chains(tool, length, conversation="c"):
    calls = [plain_call(tool, text, n % length + 1, length) for n, text in enumerate(texts(400))]

    def work():
        for call in calls:
            if tool.call(call, conversation=conversation).code:
                raise AssertionError(call)

    return work


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_comparison(rows):
    """Print (what, ours, baseline's name, baseline, unit, highest allowed ratio) rows."""
    print("| Work | Ours | Beside | Theirs | Ours ÷ theirs | Target |\n|---|--:|---|--:|--:|---|")
    for what, ours, name, theirs, unit, target in rows:
        ratio = ours / theirs
        verdict = (
            "" if target is None else f"{target:.3g}{'' if ratio <= target else ', **missed**'}"
        )
        cells = (what, f"{figure(ours)} {unit}", name, f"{figure(theirs)} {unit}", f"{ratio:.2f}")
        print(f"| {' | '.join(cells)} | {verdict} |", flush=True)
