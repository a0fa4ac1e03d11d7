"""Looking a quote up, beside a bare `in` over the same results."""

import json
import random

from timing import WORDS, best

from thoughtline.evidence import Observation, look_up

MB = 1_000_000
REAL = "FAILED tests/test_upload.py::test_large_body - assert 413 == 200"
QUOTES = (
    ("found", REAL, "found", 5),
    ("found, spaced another way", REAL.replace(" - ", "\n  - "), "found", 5),
    ("found, with a skip", "FAILED tests/test_upload.py ... assert 413 == 200", "found", 5),
    ("invented", "All 214 checks passed without warnings", "missing", 20),
    ("one digit wrong", REAL.replace("413", "418"), "missing", 20),
)
AWKWARD = (
    ("16,000 skips", "a ... " * 16_000 + "b", "a " * (MB // 2) + "c"),
    ("only dots", "." * 100_000, "." * MB),
    ("a long repeat that never ends on a word", "ab " * 30_000 + "a", "ab " * (MB // 3)),
    ("one letter, in one long word", "a", "a" * MB),
)


def log(size, seed):
    draw = random.Random(seed)
    lines, length = [], 0
    while length < size:
        words = " ".join(draw.choices(WORDS, k=6))
        lines.append(f"12:{draw.randrange(60):02} INFO {words} in {draw.randrange(900)} ms")
        length += len(lines[-1]) + 1
    return lines


def results(size, count, wrap=str):
    """`count` logs. The real line is near the end of the oldest, where it is found last."""
    logs = [log(size // count, seed) for seed in range(count)]
    logs[0].insert(-3, REAL)
    return [
        Observation("bash", {"command": f"cat {number}.log"}, wrap("\n".join(lines)))
        for number, lines in enumerate(logs)
    ]


def timed(quote, seen):
    return best(lambda: look_up(quote, seen), lambda: [quote in each.output for each in seen])


def rows():
    shapes = {
        "100 results": results(MB, 100),
        "one result": results(MB, 1),
        "100 JSON results": results(MB, 100, lambda text: json.dumps({"stdout": text})),
    }
    for shape, seen in shapes.items():
        for kind, quote, status, target in QUOTES:
            if look_up(quote, seen).status != status:
                raise AssertionError((shape, kind))
            ours, bare = timed(quote, seen)
            yield f"A quote in 1 MB, {shape}: {kind}", ours, "`in`", bare, "µs", target
    # With no rare ASCII word to search for first, every result has to be read closely.
    russian = results(MB, 100, lambda text: text.replace("replica", "реплика"))
    for kind, quote, seen in (
        ("only common words", "ms ms INFO", shapes["100 results"]),
        ("no ASCII", "ошибка соединения", russian),
    ):
        ours, bare = timed(quote, seen)
        yield f"A quote in 1 MB, 100 results: missing, {kind}", ours, "`in`", bare, "µs", 20
    small, large = shapes["100 results"], results(10 * MB, 1000)
    for kind, quote, _, _ in (QUOTES[0], QUOTES[-1]):
        ours, tenth = timed(quote, large)[0], timed(quote, small)[0]
        yield f"A quote in 10 MB: {kind}", ours, "ten times 1 MB", 10 * tenth, "µs", 1.5
    for kind, quote, output in AWKWARD:
        ours, tenth = best(
            *(
                lambda quote=quote, output=output, part=part: look_up(
                    quote[len(quote) - len(quote) // part - 1 :] if part > 1 else quote,
                    [Observation("bash", None, output[: len(output) // part])],
                )
                for part in (1, 10)
            ),
            per=1000,
            rounds=3,
        )
        yield f"An awkward quote in 1 MB: {kind}", ours, "ten times a tenth", 10 * tenth, "ms", 2
