"""A session as one page that runs no script and makes no request."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Kind
from thoughtline.views import details
from thoughtline.views.chart import confidence_chart
from thoughtline.views.lanes import Lanes, Stroke
from thoughtline.views.markup import Content, Markup, element
from thoughtline.views.outline import NO_ANSWER, Entry, Outline, Tag, ending, excerpt

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_FINDINGS_IN_VIEW = 5


def to_html(session: Session) -> str:
    """A self-contained page: the answer and the audit, then how the session got there."""
    return _Page(Outline(session)).document()


def to_notebook(session: Session) -> str:
    """The page in a sandboxed frame, which keeps its styles and the notebook's apart."""
    outline = Outline(session)
    # Without a base, a link to a thought would load the notebook's own address in the frame.
    page = _Page(outline).document(element("base", href="about:srcdoc"))
    style = "width:100%;height:36rem;border:1px solid #8886;border-radius:8px;resize:vertical"
    return element("iframe", srcdoc=page, sandbox="", title=outline.title, style=style).source


class _Page:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.lanes = Lanes(outline)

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
        session = self.outline.session
        if not (answer := session.conclusion):
            return _section("Answer", "card", element("p", "quiet", NO_ANSWER))
        tags = [Tag("thought", (answer.number,)), *self.outline.entries[answer.number - 1].fate]
        if answer.confidence is not None:
            tags.append(Tag(f"confidence {answer.confidence:.2f}"))
        if session.review:
            tags.append(Tag("reviewed in", (session.review.number,)))
        return _section("Answer", "card", _text(answer.text), self.tags(tags))

    def audit(self) -> Markup:
        audit = self.outline.audit
        findings = [
            element(
                "div",
                "finding",
                _badge(found.severity),
                f" {found.advice} ",
                self.tags([Tag(found.code, found.thoughts)]),
            )
            for found in audit.findings
        ]
        more = None
        if rest := findings[_FINDINGS_IN_VIEW:]:
            more = element("details", "", element("summary", "", f"{len(rest):,} more"), rest)
        result = "passed" if audit.passed else "failed"
        return _section(
            "Audit",
            f"card {result}",
            element("p", "result", result.capitalize()),
            findings[:_FINDINGS_IN_VIEW] or element("p", "quiet", "No check found a fault."),
            more,
        )

    def thoughts(self) -> Markup | None:
        if not self.outline.entries:
            return None
        widest = max(self.lanes.of_branch.values())
        return element("ol", "graph", map(self.row, self.outline.entries), style=f"--last:{widest}")

    def row(self, entry: Entry) -> Markup:
        thought, outline = entry.thought, self.outline
        number, lane = thought.number, self.lanes.of_branch[thought.branch]
        tags, chip = entry.tags, None
        if thought.branch != MAIN:
            chip = element("span", "chip", thought.branch)
            if (branch := outline.branches[thought.branch]).opened_by == number and entry.live:
                tags = [*tags, ending(branch)]
        heading = element(
            "header",
            "",
            element("a", "number", outline.name(number), href=f"#t{number}"),
            chip,
            self.tags(entry.fate, "fate"),
            self.tags(tags),
        )
        said: Content = [_text(thought.text), _details(details.of_thought(thought))]
        if thought.kind is Kind.REVIEW:  # It is long, and has a section of its own.
            said = element("p", "", element("a", "", excerpt(thought.text), href=f"#r{number}"))
        states = {"retired": not entry.live, "final": thought.final}
        return element(
            "li",
            " ".join([f"lane{lane}", *(state for state, holds in states.items() if holds)]),
            map(_stroke, self.lanes.strokes[number]),
            element("i", "dot"),
            element("article", "", heading, said),
            id=f"t{number}",
        )

    def hypotheses(self) -> Iterator[Markup]:
        for case in self.outline.cases():
            hypothesis = case.hypothesis
            name = element("b", "", hypothesis.id)
            heading = element("header", "", name, _badge(hypothesis.status), self.tags(case.tags))
            record = [
                (caption, [text, " ", self.tags([source])]) for caption, source, text in case.record
            ]
            yield element("div", "card", heading, _text(hypothesis.statement), _details(record))

    def confidence(self) -> Markup | None:
        if not (chart := confidence_chart(self.outline)):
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
        for issue, thought in self.outline.issues():
            source = self.tags([Tag("thought", (thought.number,))])
            heading = element("header", "", _badge(issue.severity or "unrated"), source)
            yield element("div", "card", heading, _text(issue.text))

    def reviews(self) -> Iterator[Markup]:
        for entry in self.outline.reviews():
            thought = entry.thought
            heading = element("header", "", self.tags(entry.fate, "fate"), self.tags(entry.tags))
            said = _details(details.of_thought(thought)), _text(thought.text)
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


def _badge(word: str) -> Markup:
    return element("span", f"badge {word}", word)


def _details(pairs: Iterable[tuple[str, Content]]) -> Markup | None:
    rows = [(element("dt", "", caption), element("dd", "", said)) for caption, said in pairs]
    return element("dl", "", rows) if rows else None


def _spaced(items: Iterable[Markup]) -> Content:
    return [(item, " ") for item in items]


def _stroke(stroke: Stroke) -> Markup:
    css = f"{stroke.shape} lane{stroke.lane}"
    if stroke.to == stroke.lane:
        return element("i", css)
    side = "right" if stroke.lane > stroke.to else "left"
    return element("i", f"{css} {side}", style=f"--to:{stroke.to}")
