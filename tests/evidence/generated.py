"""Seeded inputs for `look_up`, for the tests and for a long run: generated.py [INPUTS]."""

import json
import random
import sys
import time
import unicodedata

import attrs

from thoughtline import ReasoningError
from thoughtline.evidence import Observation, Results, look_up

WORDS = ("a", "ab", "ba", "ok", "1", "12", "21", "é", "Zürich", "ошибка", '"x"', "c:\\t", "😀")
GUTTERS = ("", "", "{:6}\t", "{}→", "{}: ", "{:4} | ")
JUNK = (
    *WORDS,
    *" \t\n\r\x00\x07\x1b\\\"'[]{}.,:-→…|\ud800\udc00\u0301\u2028\ufe0f命",
    *("...", "[...]", "\x1b[0m", "\\u001b[0m", "\x1b]8;;", "\\n", "\\u", "\\ud83d", "\\x", "0041"),
    *('{"a": "', '"}', "\n  7\t", "\n8→", "\na.py:9:", "1e-5", "1,000", " " * 700, "ab " * 300),
)


def holds(words, pieces):
    """The rule, on lists of words: each piece is a run of them, after the one before."""
    start = 0
    for piece in pieces:
        places = [at for at in range(start, len(words)) if words[at : at + len(piece)] == piece]
        if not places:
            return False
        start = places[0] + len(piece)
    return True


def disguised(words, draw):
    """The words as a tool might print them."""
    gutter, colours = draw.choice(GUTTERS), draw.random() < 0.3
    text, line = gutter.format(1), 1
    for word in words:
        if colours and "\\" not in word and draw.random() < 0.3:
            word = f"\x1b[1;31m{word[0]}\x1b[0m{word[1:]}"
        space = draw.choice([" ", " ", " ", "  ", " " * 300, " \n", " \r\n", " \n\n"])
        line += "\n" in space
        text += word + space + (gutter.format(line) if "\n" in space else "")
    text = unicodedata.normalize(draw.choice(["NFC", "NFD"]), text)
    for _ in range(draw.choice([0, 0, 1, 2])):
        text = json.dumps({"out": f"\n{text}"}, ensure_ascii=draw.random() < 0.5)
    return text


def check_against_the_rule(seed):
    """However a result is disguised, its words alone decide. Returns the status."""
    draw = random.Random(seed)
    words = draw.choices(WORDS, k=draw.choice([5, 30, 200]))
    # Rare words let a long result be read in part.
    for rare in draw.choices(["rarely", "seldom", "once"], k=3):
        words.insert(draw.randrange(len(words)), rare)
    pieces = []
    for _ in range(draw.choice([1, 1, 2, 3])):
        at = draw.choice([draw.randrange(len(words)), words.index(rare)])
        piece = words[max(0, at - draw.randrange(9)) : at + draw.randrange(1, 9)]
        if draw.random() < 0.3:
            piece[draw.randrange(len(piece))] = draw.choice(WORDS)
        pieces.append(piece)
    quote = draw.choice([" ... ", "…"]).join(" ".join(piece) for piece in pieces)
    status = look_up(quote, [Observation("t", None, disguised(words, draw))]).status
    # Line numbers may be quoted too, and an escape may be undone, so those cases prove nothing.
    if holds(words, pieces):
        assert status == "found", (seed, quote)
    elif not any(word.isdigit() or "\\" in word for piece in pieces for word in piece):
        assert status == "missing", (seed, quote)
    return status


def check_junk(seed):
    """Any text gets a small, storable Quote or a clear refusal. Returns which."""
    draw = random.Random(seed)

    def junk(most):
        return "".join(draw.choices(JUNK, k=draw.randrange(most)))

    calls = [junk(4), {"command": junk(4)}, {junk(2): [junk(3)]}, None]
    seen = [
        Observation(junk(2), draw.choice(calls), junk(40), draw.random() < 0.3, junk(2))
        for _ in range(draw.randrange(4))
    ]
    text = junk(8)
    if seen and draw.random() < 0.7:
        output = draw.choice(seen).output
        text = output[(at := draw.randrange(len(output) + 1)) : at + draw.choice([5, 40, 2000])]
    results = Results(iter(seen))
    try:
        quote = results.look_up(text)
    except ReasoningError as error:
        assert error.code == "blank_text" and not text.strip(), seed
        return "refused"
    for each in (quote, results.look_again(quote), Results(seen[-1:]).look_again(quote)):
        assert each.text == text, seed
        kept = [value for value in attrs.astuple(each)[1:] if isinstance(value, str)]
        assert b"\x00" not in "".join(kept).encode(), seed
        lines = [*(each.context or "").split("\n"), each.nearest or ""]
        assert len(lines) <= 11 and max(map(len, lines)) <= 500, seed
        assert (each.context is None) == (each.status == "missing"), seed
    assert results.look_up(text) == quote, seed
    whole = f"{junk(12)} word\n{junk(12)}"
    assert look_up(whole, [Observation("t", None, whole)]).status == "found", seed
    return quote.status


if __name__ == "__main__":
    import resource
    from collections import Counter

    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (1800, 1800))
    inputs = int([*sys.argv[1:], 250_000][0])
    for check, count in ((check_junk, inputs), (check_against_the_rule, inputs // 10)):
        outcomes, slowest = Counter(), 0.0
        for seed in range(count):
            start = time.process_time()
            outcomes[str(check(seed))] += 1
            slowest = max(slowest, time.process_time() - start)
        print(f"{check.__name__}: {dict(outcomes)}, slowest {slowest * 1000:.0f} ms")
