"""What counts as the same text. Each case runs on a short result, and deep in a long one."""

import json
import time
import unicodedata

import pytest

from thoughtline.evidence import Observation, look_up

FILLER = "nothing to see on this line\n" * 3000


def find(quote, output):
    return look_up(quote, [Observation("bash", {"command": "run"}, output)])


FOUND = [
    ("test_b ... ok", "test_a (m.C) ... FAIL\ntest_b (m.C) ... ok"),
    ("test_a ... Ran 2 tests", "test_a ... FAIL\ntest_b ... ok\nRan 2 tests"),
    ("12 passed", "1 failed, 12 passed in 0.5s"),
    ("a b c", "a \t b\r\n\n c"),
    ("a\n   b", "a b"),
    ("a b", "a\u00a0b"),
    ("left right", "left" + " " * 20_000 + "right"),
    ("left rightmost", "left" + "\n  7\t" * 5_000 + "rightmost"),
    ("12 passed", "\x1b[1;32m12 passed\x1b[0m"),
    ("passed", "\x1b[01;31m\x1b[Kpass\x1b[m\x1b[Ked"),
    ("ok then", "ok\x1b(B\x1b[m then"),
    ("see a.py now", "see \x1b]8;;file:///a.py\x1b\\a.py\x1b]8;;\x1b\\ now"),
    ("\x1b[32m12 passed\x1b[0m", "12 passed"),
    ("Zürich", unicodedata.normalize("NFD", "in Zürich")),
    (unicodedata.normalize("NFD", "Zürich"), "in Zürich"),
    ("300 \u212a", "at 300 \u212a"),
    ("命中率下降", "缓存命中率下降到了"),
    ("42", "通过了42个"),
    ("done", "\u2714\ufe0fdone"),
    ("नमस्ते", "नमस्ते दुनिया"),
    ("smile 😀", "smile 😀"),
    ("<a href='/x'>", r"\u003ca href=\'\/x\'\u003E"),
    ("12 passed", repr({"out": "ran\n\x1b[32m12 passed"})),
    ('say "hi"\\nbye', 'say "hi"\nbye'),
    ('print("a\\n")', 'print("a\\n")'),
    ("test_a.py FAILED", "tests\\test_a.py FAILED"),
    ("C:\\temp\\new", "in C:\\temp\\new"),
    *(
        ("if a:\n  return b", f"{gutter.format(9)}if a:\n{gutter.format(10)}  return b")
        for gutter in (
            "{:6}\t",
            "{:6}→",
            "{}:",
            "{}: ",
            "{}-",
            "{:3} | ",
            "{}│",
            "L{}: ",
            "a.py:{}:",
        )
    ),
    ("9:if a: 10:pass", "1→9:if a:\n2→10:pass"),
    ("if a: pass", "1→9:if a:\n2→10:pass"),
    ("a b", "1:a\r2:b"),
    ("438: if a", "438:    if a"),
    ("   12→if a", "if a"),
    ("9: if a:\n10: pass", "     9\tif a:\n    10\tpass"),
    ("one ... three", "one two three"),
    ("one…three", "one\ntwo\nthree"),
    ("one [...] three", "one two three"),
    ("... two ...", "one two three"),
    ("first ... last", "first\n" + FILLER + "last"),
    ("2 passed", "12 passed, then 2 passed"),
    ("a a b", "xa a a b"),
    ("ab ab a", "ab ab ab ab ab a"),
    ("5 passed", "...5 passed"),
    ("it took 5", "it took 5. Then"),
    ("17,20", "5,17,20"),
    ("05", "2024-05-21"),
    ("-5 degrees", "at -5 degrees"),
    ("abc", "b'abc'"),
    ("[]", "[]"),
    ('"passed":42,"failed":0', '{"passed": 42, "failed": 0}'),
    ('"at": "10:30, UTC", "rows": [1, 2]', '{"at":"10:30, UTC","rows":[1,2]}'),
    ('"passed":42 ... "rows":[1,2]', '{"passed": 42, "failed": 0, "rows": [1, 2]}'),
    ("x +", "x +\u0301"),
]
MISSING = [
    ('"passed":4', '{"passed": 42}'),
    ('"rows":"1,2"', '{"rows": "1, 2"}'),
    ("test_a ... ok", "test_a ... FAIL\ntest_b ... ok"),
    ("test_a ... ok", "test_a (m.C) ... FAIL\ntest_b (m.C) ... ok"),
    ("2 passed", "12 passed"),
    ("2 passed", "\x1b[1m1\x1b[0m2 passed"),
    ("passed in 0.5", "passed in 0.52s"),
    ("passed in 0", "passed in 0.52"),
    ("52 s", "0.52 s"),
    ("5 s", "in .5 s"),
    ("000 rows", "1,000 rows"),
    ("rows: 1", "rows: 1,000"),
    ("5 degrees", "at -5 degrees"),
    ("5 off", "1e-5 off"),
    ("by 1e", "by 1e-5"),
    ("valid header", "invalid header"),
    ("valid " * 9 + "x", "in" + "valid " * 9 + "x"),
    ("passed", "test_passed"),
    ("we can", "we can't"),
    ("not able", "notable"),
    ("Health: Red", "health: red"),
    ("cafe", unicodedata.normalize("NFD", "café")),
    ("नमस", "नमस्ते"),
    ("ते", "नमस्ते"),
    ("नमस्ते", "नमस्तें"),
    ("ab", "abx abab - - - -"),
    ("a b", "1→2→3→a\n4→5→6→b"),
    ("102", "10²"),
    ("C:\\temp", "C:\\remp"),
    ("500: server error", "404: server error"),
    ("500: server error", "server error"),
    ("42\tpassed", "41\tpassed"),
    ("1: a\n5: b", "a\nb"),
    ("b.py:1: x\nb.py:2: y", "a.py:1: x\na.py:2: y"),
    ("at 30 sharp", "at\n12:30 sharp"),
    ("a b", "a 12: b"),
    ("three ... one", "one two three"),
    ("one ... one", "one two three"),
    ("4 ... passed", "42 passed"),
    ("42 ... assed", "42 passed"),
    ("...", "wait... more"),
    ("… ...", "… ..."),
    ("\x1b[0m", "\x1b[0m"),
]
WRAPPERS = {
    "alone": lambda output: output,
    "in a long result": lambda output: f"{FILLER}{output}\n{FILLER}",
    "in JSON": lambda output: json.dumps({"stdout": f"\n{output}"}),
    "in long JSON": lambda output: json.dumps([{"stdout": f"{FILLER}{output}\n{FILLER}"}]),
}


def label(value):
    return ascii(value[:24])


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(("quote", "output"), FOUND, ids=label)
def test_found(quote, output, wrapper):
    assert find(quote, WRAPPERS[wrapper](output)).status == "found"


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(("quote", "output"), MISSING, ids=label)
def test_missing(quote, output, wrapper):
    assert find(quote, WRAPPERS[wrapper](output)).status == "missing"


def test_json_may_be_quoted_as_it_stands_or_as_it_reads():
    text = 'ran\n"Zürich" in C:\\new'
    once = json.dumps({"out": text})
    twice = json.dumps({"content": once})
    for quote, output in [(text, once), (once, once), (text, twice), (once, twice), (twice, twice)]:
        assert find(quote, output).status == "found"
    assert find(text, once[:-2]).status == "found"
    assert find(text, f"Result: {once}").status == "found"
    assert find(text, json.dumps([twice])).status == "found"


@pytest.mark.parametrize("wrap", [str, lambda text: [text], lambda text: {"a": text}])
def test_an_escape_in_json_does_not_end_a_word(wrap):
    assert find("caf", json.dumps(wrap("café"))).status == "missing"


def test_escapes_are_undone_three_levels_deep_and_no_further():
    output, statuses = "a\nb", []
    for _ in range(4):
        output = json.dumps([output])
        statuses.append(find("a b", output).status)
    assert statuses == ["found", "found", "found", "missing"]


def test_both_ends_of_a_long_result_are_read():
    output = f"first line\n{FILLER}last line"
    assert [find(quote, output).context for quote in ("first", "last")] == [
        "first line",
        "last line",
    ]


@pytest.mark.parametrize("levels", [0, 2, 3])
@pytest.mark.parametrize("word", ["o" + " \n" * 40, unicodedata.normalize("NFD", "ệệệệệệ ")])
def test_a_match_is_followed_however_much_room_its_spelling_takes(word, levels):
    for middle in (f"{word * 400}rarest ", f"rarest {word * 400}"):
        output = f"{FILLER} {middle}{FILLER}"
        for _ in range(levels):
            output = json.dumps([output], ensure_ascii=False)
        quote = unicodedata.normalize("NFC", " ".join(middle.split()))
        assert find(quote, output).status == "found"


class TestTheLinesThatAreKept:
    def test_only_an_end_that_was_cut_is_marked(self):
        line = "first" + " x" * 400 + " last"
        assert find("first", line).context == line[:498] + "…"
        assert find("last", line).context == "…" + line[-498:]

    @pytest.mark.parametrize("wrapper", WRAPPERS)
    def test_the_whole_line_and_no_other(self, wrapper):
        output = WRAPPERS[wrapper]("secret\n\n\x1b[31m1 failed,  41 passed\x1b[0m\r\nsecret")
        assert find("41 passed", output).context == "1 failed,  41 passed"

    def test_line_numbers_are_shown(self):
        assert find("b c", "1→a\n2→b\n3→c\n4→d").context == "2→b\n3→c"

    def test_skipped_lines_are_not_kept(self):
        assert find("a ... c", "a 1\nsecret\nc 2").context == "a 1\nc 2"

    def test_one_line_is_preferred_to_two(self):
        assert find("test_a ... ok", "test_a is next\ntest_a ... ok").context == "test_a ... ok"
        assert find("got ... 3", "got up\ngot 2 of 3").context == "got 2 of 3"

    def test_a_huge_line_is_cut_around_the_match(self):
        output = "line\n" * 100 + "x " * 300 + "1 failed, 41 passed" + " y" * 500_000
        context = find("41 passed", output).context
        assert len(context) == 500
        assert context[0] == context[-1] == "…"
        assert "x 1 failed, 41 passed y" in context

    def test_many_lines_are_cut_in_the_middle(self):
        output = "\n".join("abcdefghijklmnop")
        assert find(output, output).context.split() == [*"abcde…mnop"]
        assert find(output[:19], output).context == output[:19]


@pytest.mark.parametrize(
    ("quote", "output"),
    [
        ("a ... " * 16_000 + "b", "b " + "a " * 100_000),
        ("... " * 25_000, ". " * 100_000),
        ("ab " * 30_000 + "a", "ab " * 100_000),
        ("b " + "ab " * 30_000, "ab " * 100_000),
        ("a" * 50_000, "a" * 200_000),
        ("a", "a" * 1_000_000),
        ("x y", "y x" + "\\" * 200_000 + "\\u001b["),
        ("x y", "y x\n" + "a." * 100_000),
        ("x y", "y x" + "\x1b]8;" * 50_000),
        ("x y", '"y x' + '"  ' * 100_000 + "z"),
    ],
    ids=label,
)
def test_no_quote_is_slow(quote, output):
    start = time.process_time()
    assert find(quote, output).status == "missing"
    assert time.process_time() - start < 2  # A quadratic search takes minutes.
