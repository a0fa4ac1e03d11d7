"""Whether one text has a quote, and on which lines.

A text can be read in several ways: with its escapes undone or not, and with its line numbers or
without. A quote matches if any one reading has it. Making the readings costs far more than a
plain search, so they are made only of the passages that hold the quote's *key words*: the parts
of it that every reading spells alike.
"""

import re
import sys
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise, zip_longest

MAX_LINES = 10
MAX_LINE = 500

# The share of a quote's pairs of letters that a line has.
_ALIKE, _NEARLY_EQUAL = 0.4, 0.9
_RECENT = 250_000

_SHORT = 32
_KEY_WORDS = 6
_KEY_WORD = re.compile(r"[\w.,:;()\[\]{}*%#@!?$^|~-]{1,32}", re.ASCII)
NESTING = 2  # JSON inside JSON, or a numbered view of numbered lines.

_TERMINAL_CODE = r"(?:\[[0-?]*+[ -/]*+[@-~]|\(B|\]\d+;[^\x07\x1b\\\n]*+(?:\x07|\x1b\\))"
_COLOUR = re.compile(rf"\x1b{_TERMINAL_CODE}")
_ESCAPED_COLOUR = re.compile(rf"\\\\{{0,7}}u001b{_TERMINAL_CODE}")
_JSON_START = re.compile(r'\s*+(?:\[[\s\[]*+"|[\s\[]*+\{\s*+"|"[^\n]*"\s*+\Z)')
_ESCAPE = re.compile(
    r"""\\(?:["'/\\bfnrt]|x[0-9a-f]{2}"""
    r"|u(?i:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|[0-9a-f]{4}))"
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
# As cat -n, grep -n, compilers and agents' file viewers print them. 12:30 and 2027-01 are not.
_GUTTER = re.compile(
    r"^ *+(?:(?P<path>[\w/-]*+\.[\w./-]+?[:-])|L)?(?P<number>\d{1,9})"
    r"(?:[\t→]| *+[|│]|[:-](?!\d))",
    re.MULTILINE,
)
_JSON_MEMBER = re.compile(r'":\s*+(?:["\[{\d-]|true|false|null)')
_STRING_OR_SEPARATOR = re.compile(r'("(?:[^"\\]|\\.)*+"?)|([:,])\s*+')
_SKIP = re.compile(r"\[(?:\.\.\.|…)\]|\.{3,}|…")
_OWN_DOTS = (" ... ", " … ")
_SPACE = re.compile(r"\s")

# The scripts that put no spaces between words, where a quote may start at any letter.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W{_UNSPACED}\uff66-\uff9f\U00020000-\U0003ffff]"
_REST_OF_WORD = re.compile(rf"(?<={_LETTER}){_LETTER}+")
_INSIDE = re.compile(
    rf"""
      (?<={_LETTER}) (?= {_LETTER} | ['\u2019]t\b )    # pass|ed, can|'t
    | (?<=\d) (?= \.\d | ,\d{{3}}(?!\d) )              # 0|.5, 1|,000
    | (?<=\d,) (?= \d{{3}}(?!\d) )                     # 1,|000
    | (?<=\d\.) (?=\d)                                 # 0.|5
    | (?<=[-\u2212.]) (?<![\w.)\]-].) (?=\.?\d)        # -|5, .|5
    | (?<=\d[eE]) (?=[-+]\d) | (?<=\d[eE][-+]) (?=\d)  # 1e|-5, 1e-|5
    """,
    re.VERBOSE,
)

Span = tuple[int, int]


def without_colours(text: str) -> str:
    """`text` without a terminal's colour codes, whether they are raw or escaped for JSON."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\\" in text and "\\u001b[" in text:
        text = _ESCAPED_COLOUR.sub("", text)
    return text


def _character(escape: re.Match[str]) -> str:
    code = escape[0][1:]
    if len(code) == 1:
        return _CONTROLS.get(code, code)
    if code[0] == "x":
        return chr(int(code[1:], 16))
    return bytes.fromhex(code[1:5] + code[7:]).decode("utf-16-be", "surrogatepass")


def unescaped(text: str) -> str:
    """`text` with its escapes undone. Unlike `json.loads`, this takes a part of a document."""
    return without_colours(_ESCAPE.sub(_character, text)) if "\\" in text else text


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _composed(text: str) -> str:
    # Not NFKC, which would turn 10² into 102.
    return unicodedata.normalize("NFC", text)


def _splits_a_word(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    if _INSIDE.match(text, at):
        return True
    # To `re`, an accent or a vowel sign is no part of a word.
    before, after = text[at - 1], text[at]
    return (_is_mark(after) and (before.isalnum() or _is_mark(before))) or (
        _is_mark(before) and re.match(_LETTER, after) is not None
    )


def _is_mark(character: str) -> bool:
    # The selector that follows an emoji is a mark too, but of no word.
    return character != "\ufe0f" and unicodedata.category(character)[0] == "M"


def _first(text: str, piece: str, start: int) -> int:
    """Where `piece` first stands as whole words from `start` on, or -1."""
    at = text.find(piece, start)
    step = len(piece)
    while at >= 0:
        end = at + len(piece)
        if len(piece) <= _SHORT and (rest := _REST_OF_WORD.match(text, at)):
            at, step = text.find(piece, rest.end()), len(piece)
        elif not (_splits_a_word(text, end) or _splits_a_word(text, at)):
            break
        elif step < len(piece) and text.startswith(piece[-step:], end):
            # The text repeats itself. Comparing the whole piece at each step would be quadratic.
            at += step
        else:
            following = text.find(piece, at + 1)
            at, step = following, following - at
    return at


def _in_order(text: str, pieces: Sequence[str], start: int = 0) -> list[Span] | None:
    """Where each piece first stands, after the one before it."""
    spans = []
    for piece in pieces:
        at = _first(text, piece, start)
        if at < 0:
            return None
        start = at + len(piece)
        spans.append((at, start))
    return spans


def _excerpt(line: str, start: int, end: int) -> str:
    """`line` within `MAX_LINE` characters, keeping the part from `start` to `end` in view."""
    if len(line) <= MAX_LINE:
        return line
    width = MAX_LINE - 2
    start = max(0, min(start - max(0, width - (end - start)) // 2, len(line) - width))
    end = start + width
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"


class _Reading:
    """One way to read a passage. `shown` has the same lines as `text`, with their numbers."""

    def __init__(self, text: str, shown: str) -> None:
        self._text = text
        self._shown = shown
        self._flat = _on_one_line(text)

    def find(self, pieces: Sequence[str]) -> str | None:
        """The lines that hold the pieces, if they are all here."""
        spans = _in_order(self._flat, pieces)
        if spans is None:
            return None
        lines = [
            (flat, shown.strip())
            for line, shown in zip(self._text.split("\n"), self._shown.split("\n"), strict=True)
            if (flat := _on_one_line(line))
        ]
        starts = [0, *accumulate(len(flat) + 1 for flat, _ in lines)]
        if len(pieces) > 1:
            # The first piece may also stand, by chance, long before the line that was meant.
            last_line = starts[bisect_right(starts, spans[-1][0]) - 1]
            spans = _in_order(self._flat, pieces, last_line) or spans
            if self._joins_two_reports(spans, starts):
                return None
        matched: dict[int, Span] = {}
        for start, end in spans:
            for number in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
                matched.setdefault(number, (start - starts[number], end - starts[number]))
        kept = []
        for number, span in matched.items():
            flat, shown = lines[number]
            kept.append(shown if len(shown) <= MAX_LINE else _excerpt(flat, *span))
        if len(kept) > MAX_LINES:
            kept[MAX_LINES // 2 : MAX_LINES // 2 + 1 - MAX_LINES] = ["…"]
        return "\n".join(kept)

    def _joins_two_reports(self, spans: Sequence[Span], starts: Sequence[int]) -> bool:
        """Whether a skip stands for a tool's own dots, but goes on from those of a later line.

        Test runners print "test_a ... FAIL" and "test_b ... ok", which is not "test_a ... ok".
        """
        for (_, end), (start, _) in pairwise(spans):
            next_line = starts[bisect_right(starts, end - 1)]
            if start >= next_line and self._flat.endswith(_OWN_DOTS, 0, start):
                line = self._flat[end - 1 : next_line]
                if any(dots in line for dots in _OWN_DOTS):
                    return True
        return False


class Query:
    """A quote, made ready to be searched for.

    Attributes:
        text: The quote without colour codes or outer white space.
        wordings: The ways to read it, most literal first. Each is the pieces between its skips.
        unescaped: Further wordings, with its own escapes undone.
        key_words: Text that any result which has the quote spells just so, longest first.
    """

    def __init__(self, quote: str) -> None:
        self.text = without_colours(quote).strip()
        self.wordings = _wordings(self.text)
        self.unescaped = _wordings(unescaped(self.text)) if "\\" in self.text else []
        # The last wording has had the most taken out of it.
        self._pieces = (self.unescaped or self.wordings or [[""]])[-1]
        self.key_words = self._key_words(" ".join(self._pieces))

    def _key_words(self, text: str) -> list[str]:
        words = sorted(dict.fromkeys(_KEY_WORD.findall(text)), key=len, reverse=True)
        return [word for word in words[:_KEY_WORDS] if word in self.text]

    def may_be_in(self, text: str) -> bool:
        """A quick test that rules most texts out."""
        return all(word in text for word in self.key_words)

    def places(self, text: str) -> Iterator[Span]:
        """The parts of a long text to read, cheapest first. The last covers every match."""
        at = text.find(self.text)
        if at >= 0:
            yield at, at
        start, end = 0, len(text)
        firsts, lasts = self._key_words(self._pieces[0]), self._key_words(self._pieces[-1])
        for first, last in zip_longest(firsts, lasts, fillvalue=""):
            at = text.find(first)
            if at < 0:
                return
            start, end = max(start, at), min(end, text.rfind(last))
            if end - start < MAX_LINE:
                break
        yield start, end


def _wordings(quote: str) -> list[list[str]]:
    quote = _composed(quote)
    texts = [quote, _GUTTER.sub("", quote)] if _is_numbered(quote) else [quote]
    if _JSON_MEMBER.search(quote):
        # Where a provider is given a result as an object, its spacing in the prompt is unknown.
        texts += [_respaced(texts[-1], space) for space in ("", " ")]
    wordings = []
    for text in texts:
        pieces = [piece for part in _SKIP.split(text) if (piece := _on_one_line(part))]
        if pieces:
            whole = [_on_one_line(text)]  # Its dots may be the tool's own.
            wordings += [whole] if pieces == whole else [whole, pieces]
    return wordings


def _respaced(json: str, space: str) -> str:
    return _STRING_OR_SEPARATOR.sub(lambda found: found[1] or found[2] + space, json)


def _is_numbered(quote: str) -> bool:
    """Whether a quote's leading numbers are surely line numbers. In "404: gone" they are not."""
    gutters = list(_GUTTER.finditer(quote))
    if not gutters or any(gutter["path"] for gutter in gutters):
        return False
    if len(gutters) == 1:
        return gutters[0][0].endswith("→")
    return all(int(a["number"]) + 1 == int(b["number"]) for a, b in pairwise(gutters))


class Searchable:
    """A text without colour codes, which keeps the readings made of it for the next quote."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._readings: dict[tuple[str, str], _Reading] = {}

    @cached_property
    def _is_json(self) -> bool:
        return _JSON_START.match(self._text) is not None

    def find(self, query: Query) -> str | None:
        """The whole lines that match `query`, within `MAX_LINES` and `MAX_LINE`, or None."""
        margin = len(query.text) + MAX_LINE
        if len(self._text) <= 4 * margin:
            return self._find_in(self._text, query)
        for start, end in query.places(self._text):
            if lines := self._find_in(self._passage(start, end, margin), query):
                return lines
        return None

    def line_at(self, at: int, word: str) -> str:
        """The line that has `word` at offset `at`, as a person would read it."""
        start = max(0, at - MAX_LINE)
        before = self._text[start:at]
        after = self._text[at : at + len(word) + MAX_LINE]
        if self._is_json:
            before, after = unescaped(before), unescaped(after)
        before = before.rpartition("\n")[2].lstrip()
        line = before + after.partition("\n")[0].rstrip()
        return _excerpt(line, len(before), len(before) + len(word))

    def _find_in(self, passage: str, query: Query) -> str | None:
        if not query.may_be_in(passage):
            return None
        if self._is_json:
            passage = unescaped(passage)
        # Escapes are undone on one side only. On both, C:\temp would match C:\remp.
        wordings = query.wordings + query.unescaped
        for _ in range(NESTING + 1):
            text = _composed(passage)
            # Key words are ASCII. Now that the spelling is settled, any word can rule a text out.
            possible = [each for each in wordings if max(each[0].split(), key=len) in text]
            for reading in self._read(text) if possible else ():
                for pieces in possible:
                    if lines := reading.find(pieces):
                        return lines
            if passage == (passage := unescaped(passage)):
                break
            wordings = query.wordings
        return None

    def _read(self, passage: str) -> Iterator[_Reading]:
        text = shown = passage.replace("\r\n", "\n").replace("\r", "\n")
        for _ in range(NESTING + 1):
            if (text, shown) not in self._readings:
                self._readings[text, shown] = _Reading(text, shown)
            yield self._readings[text, shown]
            text, gutters = _GUTTER.subn("", text)
            if not gutters:
                break

    def _passage(self, start: int, end: int, margin: int) -> str:
        """The text from `start` to `end`, and `margin` characters more in any reading."""
        text = self._text
        start = _widened(text, start, -margin)
        end = _widened(text, end, margin)
        return f"{'…' if start else ''}{text[start:end]}{' …' if end < len(text) else ''}"


def _widened(text: str, at: int, margin: int) -> int:
    """A cut between words, at least `margin` characters from `at` however the text is read."""
    reach = 2 * margin
    while 0 < at + reach < len(text):
        if space := _SPACE.search(text, at + reach, at + reach + abs(reach) // 2):
            cut = space.start()
            between = text[min(at, cut) : max(at, cut)]
            if len(_barest(between)) >= abs(margin):
                return cut
        reach *= 2
    return 0 if margin < 0 else len(text)


def _barest(text: str) -> str:
    for _ in range(NESTING + 1):
        text = unescaped(text)
    text = _composed(text).replace("\r", "\n")
    for _ in range(NESTING):
        text = _GUTTER.sub("", text)
    return _on_one_line(text)


def similar_lines(query: Query, texts: Sequence[str]) -> list[tuple[int, str]]:
    """Lines that are like the quote, best first, each with the index of its text.

    So that this costs a handful of plain searches, only a few lines are compared: the latest that
    have half of the quote, and those in the last `_RECENT` characters with one of its long words.
    """
    parts = [part.strip() for line in query.text.split("\n") for part in _SKIP.split(line)]
    parts = [part[:MAX_LINE] for part in parts if part]
    if len(parts) > 1:  # The part to show is the one that went wrong.
        wrong = (part for part in parts[:5] if not any(part in text for text in texts))
        parts = [next(wrong, parts[0])]
    if not parts:
        return []
    wanted = parts[0]
    half = len(wanted) // 2
    words = sorted(re.findall(r"\w{2,32}", wanted), key=len, reverse=True)[:3]
    # A word is looked for without its capital, which is easy to get wrong.
    probes = dict.fromkeys((word[word.istitle() :] for word in words), _RECENT)
    probes = dict.fromkeys((wanted[:half][:32], wanted[half:][-32:]), sys.maxsize) | probes
    pairs = _letter_pairs(wanted)
    ranks: dict[tuple[int, str], tuple[float, int, int]] = {}
    for probe in filter(str.strip, probes):
        for index, at in islice(_latest_places(probe, texts, probes[probe]), 4):
            line = Searchable(texts[index]).line_at(at, probe)
            others = _letter_pairs(line)
            likeness = len(pairs & others) / len(pairs)
            if line and likeness >= _ALIKE:
                ranks[index, line] = likeness, index, -len(others)
        if any(likeness >= _NEARLY_EQUAL for likeness, _, _ in ranks.values()):
            break
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _latest_places(word: str, texts: Sequence[str], reach: int) -> Iterator[tuple[int, int]]:
    """Each text and offset that has `word`, newest first, within the last `reach` characters."""
    for index in reversed(range(len(texts))):
        at = len(texts[index])
        start = max(0, at - reach)
        reach -= at
        while (at := texts[index].rfind(word, start, at)) >= 0:
            yield index, at
        if reach <= 0:
            break


def _letter_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(f" {_on_one_line(text).casefold()} "))
