"""A session as one page that runs no script and makes no request."""

from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import TypeAlias

import attrs

from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, BranchStatus, Kind
from thoughtline.escaping import for_terminal
from thoughtline.planning import AuditCheck
from thoughtline.planning.wording import Tag, branch_ending
from thoughtline.views.outline import Entry, Outline, ShownQuote, excerpt

# More would crowd out the text on a phone. Branches that find none free share one, with no lines.
MOST_COLUMNS = 7

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_VOID = frozenset({"base", "meta"})
_FINDINGS_IN_VIEW = 5
_QUOTES_IN_VIEW = 3
_MOST_TICKS = 8
_CROWDED = 60  # With more points than this, the chart draws them smaller.


def to_html(session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()) -> str:
    """A self-contained page: the answer and the audit, then how the session got there.

    Args:
        session: The session.
        add: Checks of your own, for the audit that it shows.
        drop: The codes of checks to leave out of that audit.

    Raises:
        InputError: `session` is not a Session, or `audit` refuses `add` or `drop`.
    """
    return _Page(Outline(session, add, drop)).document()


def to_notebook(
    session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()
) -> str:
    """The page in a sandboxed frame, which keeps its styles and the notebook's apart.

    The arguments and errors are those of `to_html`.
    """
    outline = Outline(session, add, drop)
    # Without a base, a link to a thought would load the notebook's own address in the frame.
    page = _Page(outline).document(element("base", href="about:srcdoc"))
    style = "width:100%;height:36rem;border:1px solid #8886;border-radius:8px;resize:vertical"
    return element("iframe", srcdoc=page, sandbox="", title=outline.title, style=style).source


# Markup that is escaped by construction: a `str` is always text, and only `element` makes markup


@attrs.frozen
class Markup:
    source: str


Content: TypeAlias = "Markup | str | Iterable[Content] | None"


def element(name: str, css: str = "", /, *content: Content, **attributes: object) -> Markup:
    """An element of class `css`. In an attribute's name, `_` stands for `-`."""
    opening = f'{name} class="{escape(css)}"' if css else name
    for key, value in attributes.items():
        opening += f' {key.replace("_", "-")}="{escape(for_terminal(str(value)))}"'
    if name in _VOID:
        return Markup(f"<{opening}>")
    return Markup(f"<{opening}>{''.join(map(_source, content))}</{name}>")


def _source(content: Content) -> str:
    if isinstance(content, Markup):
        return content.source
    if isinstance(content, str):
        return escape(for_terminal(content), quote=False)
    return "".join(map(_source, content or ()))


# The page


class _Page:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.columns = Columns(outline)

    def document(self, base: Markup | None = None) -> str:
        outline = self.outline
        head = element(
            "head",
            "",
            element("meta", charset="utf-8"),
            element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
            element("meta", name="viewport", content="width=device-width, initial-scale=1"),
            base,
            element("title", "", outline.title),
            element("style", "", Markup(Path(__file__).with_name("page.css").read_text("utf-8"))),
        )
        candidates: dict[str, Content] = {
            "Brief": _details(outline.brief),
            "Thoughts": self.thoughts(),
            "Hypotheses": list(self.hypotheses()),
            "Confidence": self.confidence(),
            "Issues": list(self.issues()),
            "Review": list(self.reviews()),
        }
        sections = {name: content for name, content in candidates.items() if content}
        body = element(
            "main",
            "",
            element("h1", "", outline.title),
            element("p", "facts", _spaced(element("span", "", fact) for fact in outline.facts())),
            element("div", "" if outline.audit.findings else "pair", self.answer(), self.audit()),
            element(
                "nav", "", _spaced(element("a", "", n, href=f"#{n.lower()}") for n in sections)
            ),
            (_section(name, "", content) for name, content in sections.items()),
        )
        return f"<!doctype html>\n{element('html', '', head, body, lang='en').source}\n"

    def answer(self) -> Markup:
        ending, review = self.outline.ending(), self.outline.session.review
        if ending.entry is None:
            return _section(ending.heading, "card", element("p", "quiet", ending.remark))
        final = ending.entry.thought
        tags = [Tag("thought", (final.number,)), *ending.entry.fate]
        tags += [tag for tag in ending.entry.links if tag.topic in ("agent", "confidence")]
        if review:
            tags.append(Tag("reviewed in", (review.number,)))
        return _section(
            ending.heading,
            f"card {self.outline.tone}",
            element("p", "remark", ending.remark) if ending.remark else None,
            _text(final.text),
            self.tags(tags),
            _details(ending.details),
            _first_of([*map(_quote, ending.quotes)], _QUOTES_IN_VIEW),
        )

    def audit(self) -> Markup:
        audit = self.outline.audit
        findings = [
            element(
                "div",
                "finding",
                _badge(found.severity, found.severity),
                f" {found.advice} ",
                self.tags([Tag(found.code, found.thoughts)]),
            )
            for found in audit.findings
        ]
        result = f"{'Passed' if audit.passed else 'Failed'}, support: {audit.support}"
        return _section(
            "Audit",
            f"card {self.outline.tone}",
            element("p", "result", result),
            element("p", "quiet", f"{audit.support.meaning.capitalize()}."),
            (element("p", "remark bad", self.tag(tag)) for tag in self.outline.missing_quotes()),
            _first_of(findings, _FINDINGS_IN_VIEW),
        )

    def thoughts(self) -> Markup | None:
        if not self.outline.entries:
            return None
        widest = max(self.columns.of_branch.values())
        return element("ol", "graph", map(self.row, self.outline.entries), style=f"--last:{widest}")

    def row(self, entry: Entry) -> Markup:
        thought, outline = entry.thought, self.outline
        number, column = thought.number, self.columns.of_branch[thought.branch]
        tags, chip = entry.links_but_branch, None
        if thought.branch != MAIN:
            chip = element("span", "chip", thought.branch)
            if (branch := outline.branches[thought.branch]).opened_by == number and entry.live:
                tags = [*tags, branch_ending(branch)]
        heading = element(
            "header",
            "",
            element("a", "number", outline.name(number), href=f"#t{number}"),
            chip,
            self.tags(entry.fate, "fate"),
            self.tags(tags),
        )
        said: Content = [_text(thought.text), _details(entry.details), map(_quote, entry.quotes)]
        if thought.kind is Kind.REVIEW:  # It is long, and has a section of its own.
            said = element("p", "", element("a", "", excerpt(thought.text), href=f"#r{number}"))
        is_answer = thought is outline.session.conclusion and not outline.unresolved
        states = {"retired": not entry.live, "final": is_answer}
        return element(
            "li",
            " ".join([f"column{column}", *(state for state, holds in states.items() if holds)]),
            map(_stroke, self.columns.strokes[number]),
            element("i", "dot"),
            element("article", "", heading, said),
            id=f"t{number}",
        )

    def hypotheses(self) -> Iterator[Markup]:
        for case in self.outline.cases():
            hypothesis = case.hypothesis
            name = element("b", "", hypothesis.id)
            status = _badge(case.status, "refuted" if hypothesis.status == "refuted" else "")
            heading = element("header", "", name, status, self.tags(case.tags))
            record = [
                (caption, [text, " ", self.tags([source])]) for caption, source, text in case.record
            ]
            yield element("div", "card", heading, _text(hypothesis.statement), _details(record))

    def confidence(self) -> Markup | None:
        if not (chart := _confidence_chart(self.outline)):
            return None
        report, tags = self.outline.confidence, []
        if report.score is not None:
            summary = filter(None, (f"{report.score:.2f} overall", report.band, report.trend))
            tags.append(Tag(", ".join(summary)))
        if report.weakest:
            tags.append(Tag("lowest at", (report.weakest.number,)))
        if drop := report.largest_drop:
            tags.append(Tag(f"largest drop, {drop.size:.2f}, at", (drop.after.number,)))
        key = "By thought number. A hollow point was revised or discarded, and does not count."
        return element(
            "figure", "card", self.tags(tags), chart, element("figcaption", "quiet", key)
        )

    def issues(self) -> Iterator[Markup]:
        for issue, rating, source in self.outline.issues():
            heading = element("header", "", _badge(rating, issue.severity), self.tags([source]))
            yield element("div", "card", heading, _text(issue.text))

    def reviews(self) -> Iterator[Markup]:
        for entry in self.outline.reviews():
            thought = entry.thought
            heading = element("header", "", self.tags(entry.fate, "fate"), self.tags(entry.links))
            said = _details(entry.details), _text(thought.text)
            yield element("div", "card", heading, said, id=f"r{thought.number}")

    def tags(self, tags: list[Tag], css: str = "tags") -> Markup | None:
        return element("p", css, _spaced(map(self.tag, tags))) if tags else None

    def tag(self, tag: Tag) -> Markup:
        links = [
            (
                ", " if place else " ",
                element("a", "", self.outline.name(number), href=f"#t{number}"),
            )
            for place, number in enumerate(tag.thoughts)
        ]
        return element("span", "", tag.words, links)


def _section(name: str, css: str, *content: Content) -> Markup:
    return element("section", css, element("h2", "", name), content, id=name.lower())


def _text(text: str) -> Markup:
    return element("p", "text", text, dir="auto")


def _badge(words: str, css: str | None) -> Markup:
    return element("span", f"badge {css}" if css else "badge", words)


def _quote(shown: ShownQuote) -> Markup:
    parts: dict[str, Content] = dict(shown.details)
    if marked := _marked(shown.quote.context or "", shown.quote.text):
        parts["Line"] = marked
        del parts["Quoted"]  # The highlight shows it.
    rows = [(caption, element("code", "", said)) for caption, said in parts.items()]
    heading = element("p", "result", shown.heading)
    return element("div", f"quote {shown.tone}", heading, _details(rows))


def _marked(line: str, quoted: str) -> Content:
    """The line with the quote highlighted, or None unless it has it letter for letter."""
    before, found, after = line.partition(quoted)
    if not found or before[-1:].isalnum() or after[:1].isalnum() or quoted in after:
        return None  # Where there is a choice, only the look-up knows which place matched.
    return before, element("mark", "", found), after


def _first_of(items: list[Markup], most: int) -> Content:
    """The first items, and the rest behind a click."""
    if rest := items[most:]:
        summary = element("summary", "", f"{len(rest):,} more")
        return items[:most], element("details", "", summary, rest)
    return items


def _details(pairs: Iterable[tuple[str, Content]]) -> Markup | None:
    rows = [(element("dt", "", caption), element("dd", "", said)) for caption, said in pairs]
    return element("dl", "", rows) if rows else None


def _spaced(items: Iterable[Markup]) -> Content:
    return [(item, " ") for item in items]


# The graph of thoughts


@attrs.frozen
class Stroke:
    """A piece of line in one row. A fork or a merge bends between `column` and column `to`."""

    shape: str
    column: int
    to: int


class Columns:
    """Where the lines run. Column 0 is main, and a branch takes a column that is free."""

    def __init__(self, outline: Outline) -> None:
        self.of_branch = {MAIN: 0}
        self.strokes: list[list[Stroke]] = [[] for _ in range(len(outline.entries) + 1)]
        branch_of = {entry.thought.number: entry.thought.branch for entry in outline.entries}
        last = {name: number for number, name in branch_of.items()}
        if MAIN in last:
            first = next(number for number, name in branch_of.items() if name == MAIN)
            self._run(0, first, last[MAIN], Stroke("below", 0, 0), Stroke("above", 0, 0))
        busy_until = dict.fromkeys(range(1, MOST_COLUMNS), 0)
        spans = []
        for branch in outline.branches.values():
            merges = branch.status is BranchStatus.KEPT
            end = max(last[branch.name], (merges and branch.closed_by) or 0)
            # With no room for a line all the way from its origin, a branch starts in mid-air.
            starts = (branch.origin or branch.opened_by, branch.opened_by)
            free = (
                (s, column) for s in starts for column, until in busy_until.items() if until < s
            )
            start, column = next(free, (end, MOST_COLUMNS))
            self.of_branch[branch.name] = column
            if column in busy_until:
                busy_until[column] = end
                spans.append((column, start, end))
        for column, start, end in spans:
            source, target = (self.of_branch[branch_of[number]] for number in (start, end))
            top = Stroke("below" if source == column else "fork", column, source)
            bottom = Stroke("above" if target == column else "merge", column, target)
            self._run(column, start, end, top, bottom)

    def _run(self, column: int, start: int, end: int, top: Stroke, bottom: Stroke) -> None:
        if start == end:
            return
        through = Stroke("through", column, column)
        for number in range(start + 1, end):
            self.strokes[number].append(through)
        self.strokes[start].append(top)
        self.strokes[end].append(bottom)


def _stroke(stroke: Stroke) -> Markup:
    css = f"{stroke.shape} column{stroke.column}"
    if stroke.to == stroke.column:
        return element("i", css)
    side = "right" if stroke.column > stroke.to else "left"
    return element("i", f"{css} {side}", style=f"--to:{stroke.to}")


# The chart


def _confidence_chart(outline: Outline) -> Markup | None:
    """SVG, if a confidence is stated. Positions are percentages, so text keeps its size."""
    count = len(outline.entries)
    stated = [
        (e, e.thought.confidence) for e in outline.entries if e.thought.confidence is not None
    ]
    if not stated:
        return None

    def across(number: int) -> str:
        return f"{100 * (number - 0.5) / count:.2f}"

    line, points = [], []
    for entry, confidence in stated:
        number = entry.thought.number
        x, y = across(number), f"{100 * (1 - confidence):.1f}"
        if entry.live:
            line.append(f"{x},{y}")
        tags = [Tag("Thought", (number,)), Tag(f"confidence {confidence:.2f}"), *entry.fate]
        point = element(
            "circle",
            "" if entry.live else "retired",
            element("title", "", outline.spell(tags)),
            cx=f"{x}%",
            cy=f"{y}%",
            r=2.5 if len(stated) > _CROWDED else 5,
        )
        points.append(element("a", "", point, href=f"#t{number}", tabindex=-1))
    step = -(-count // _MOST_TICKS)
    ticks = (
        element("text", "tick", str(number), x=f"{across(number)}%", y="100%", dy=20)
        for number in range(step, count + 1, step)
    )
    stretched = element(
        "svg",
        "",
        element("polyline", points=" ".join(line)),
        viewBox="0 0 100 100",
        preserveAspectRatio="none",
    )
    description = "Stated confidence, from 0 to 1, by thought number"
    return element(
        "svg", "chart", _grid(), ticks, stretched, points, role="img", aria_label=description
    )


def _grid() -> Iterator[Markup]:
    for level in (0, 0.25, 0.5, 0.75, 1):
        y = f"{100 * (1 - level):g}%"
        yield element("line", x1=0, x2="100%", y1=y, y2=y)
        yield element("text", "level", f"{level:g}", x=-8, y=y, dy=4)
