"""What there is to say about a session. Each view only lays it out."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto

import attrs

from thoughtline.core import notes as n
from thoughtline.core.errors import invalid
from thoughtline.core.header import Header, Parent
from thoughtline.core.metadata import Metadata
from thoughtline.core.session import Session
from thoughtline.core.values import Hypothesis, HypothesisStatus, Kind, Thought, clip
from thoughtline.escaping import to_json
from thoughtline.planning import AuditCheck, Support, confidence_report, wording
from thoughtline.planning.answers import Basis
from thoughtline.planning.audits import judge
from thoughtline.planning.scores import hypothesis_scores
from thoughtline.planning.wording import Tag

TITLE_WIDTH = 120
EXCERPT_WIDTH = 160
_LONGEST_IMAGE_PATH = 200
_SIDES = {True: "Evidence for", False: "Evidence against", None: "Evidence"}

Detail = tuple[str, str]  # Our caption, and the writer's or a tool's text.


class Tone(StrEnum):
    """How an audit or a quote looks. Only what a tool was seen to return is ever `good`."""

    GOOD = auto()
    UNSURE = auto()
    BAD = auto()

    @property
    def mark(self) -> str:
        """A sign that says the same as its colour."""
        return {"good": "✓", "unsure": "!", "bad": "✗"}[self]


@attrs.frozen
class ShownQuote:
    """A quote. Its `heading` gives the status, and its `details` the text, call and line."""

    quote: n.Quote
    tone: Tone
    heading: str
    details: list[Detail]


@attrs.frozen
class Entry:
    """A thought as it stands now. `fate` says how it was revised, discarded or put in doubt."""

    thought: Thought
    live: bool
    fate: list[Tag]
    links: list[Tag]
    details: list[Detail]
    quotes: list[ShownQuote]

    @property
    def links_but_branch(self) -> list[Tag]:
        """Its links, for a view that draws the branches."""
        return [tag for tag in self.links if tag.topic != "branch"]

    @property
    def has_missing_quote(self) -> bool:
        """Whether it quotes something that no tool returned."""
        return any(shown.quote.status is n.QuoteStatus.MISSING for shown in self.quotes)


@attrs.frozen
class Ending:
    """How the session ends: with an answer, unresolved, or not yet.

    Attributes:
        heading: "Answer", or "Unresolved" for an ending that is no solution.
        remark: What a reader must know before the text.
        entry: The final thought.
        details: For an unresolved ending, what was ruled out and what is still unknown.
        quotes: The quotes that it rests on, bad ones first.
    """

    heading: str
    remark: str | None
    entry: Entry | None
    details: list[Detail]
    quotes: list[ShownQuote]


@attrs.frozen
class Case:
    """A hypothesis, and for each piece of evidence and verdict: its side, thought and excerpt."""

    hypothesis: Hypothesis
    status: str
    tags: list[Tag]
    record: list[tuple[str, Tag, str]]


class Outline:
    """A session and its audit, in the words that every view shares."""

    def __init__(
        self, session: Session, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()
    ) -> None:
        if not isinstance(session, Session):
            raise invalid("The thing to show", "a Session", session)
        self._basis = basis = Basis(session)
        self.session = session = basis.session  # A copy, since another thread may be writing.
        self.audit = judge(basis, add, drop)
        self.branches = session.branches
        self._doubts = wording.doubts_of(session)
        self._standing_quotes: defaultdict[int, list[n.Quote]] = defaultdict(list)
        for number, quote in basis.all_quotes:
            self._standing_quotes[number].append(quote)
        self.entries = [self._entry(thought) for thought in session.thoughts]
        self.title = excerpt(session.title, TITLE_WIDTH) or "An empty session"
        self.brief = details_of_header(session.header)
        if session.brief and session.brief.task != self.title:
            self.brief.insert(0, ("Task", session.brief.task))
        self.confidence = confidence_report(session)

    def name(self, number: int) -> str:
        """A thought's number and, where it differs, the label that its writer gave it."""
        ref = self.entries[number - 1].thought.ref
        return str(number) if ref == number else f"{number} (label {ref})"

    def spell(self, tags: Iterable[Tag]) -> str:
        return " · ".join(wording.spell(tags, self.name))

    @property
    def unresolved(self) -> bool:
        return self.audit.support is Support.UNRESOLVED

    @property
    def tone(self) -> Tone:
        """How the audit looks."""
        if not self.audit.passed:
            return Tone.BAD
        return Tone.GOOD if self.audit.support is Support.OBSERVED else Tone.UNSURE

    def facts(self) -> list[str]:
        session, score = self.session, self.confidence.score
        found = [
            "unresolved" if self.unresolved else "finished" if session.finished else "unfinished",
            counted(session.count, "thought"),
            counted(len(self.branches), "branch", "branches") if self.branches else None,
            None if score is None else f"confidence {score:.2f}",
            session.header.tool,
            moment(session.header.created),
            session.id,
        ]
        return [fact for fact in found if fact]

    def missing_quotes(self) -> list[Tag]:
        """Where the missing quotes are, even in thoughts that the audit no longer counts."""
        entries = [entry for entry in self.entries if entry.has_missing_quote]
        tags = []
        for live, place in ((True, "thought"), (False, "withdrawn thought")):
            if numbers := tuple(e.thought.number for e in entries if e.live is live):
                words = (
                    f"Missing quotes in {place}s" if numbers[1:] else f"Missing quote in {place}"
                )
                tags.append(Tag(words, numbers))
        return tags

    def ending(self) -> Ending:
        final = self.session.conclusion
        if final is None:
            return Ending("Answer", "None yet: the session is unfinished.", None, [], [])
        entry = self.entries[final.number - 1]
        quotes = [*map(_shown, self._basis.quotes)]
        if not self.unresolved:
            remark = None if self.audit.passed else "This answer failed the audit."
            return Ending("Answer", remark, entry, [], quotes)
        details = [
            ("Ruled out", hypothesis.statement)
            for hypothesis in self._basis.all_hypotheses.values()
            if hypothesis.status is HypothesisStatus.REFUTED
        ]
        details += [("Still unknown", gap) for gap in self.session.gaps()]
        remark = "The task was not settled, so this is not a solution."
        return Ending("Unresolved", remark, entry, details, quotes)

    def cases(self) -> list[Case]:
        session, hypotheses = self.session, self._basis.all_hypotheses
        records: defaultdict[str | None, list[tuple[str, Tag, str]]] = defaultdict(list)
        for thought in session.thoughts:
            for note in thought.notes:
                if isinstance(note, n.Evidence):
                    side = _SIDES[note.supports]
                elif isinstance(note, n.Verdict):
                    side = note.outcome.capitalize()
                else:
                    continue
                words = "revised thought" if session.revised_by(thought.number) else "thought"
                source = Tag(words, (thought.number,))
                records[note.hypothesis].append((side, source, excerpt(thought.text)))
        scores = hypothesis_scores(session, hypotheses.values())
        return [
            Case(
                hypothesis,
                wording.hypothesis_status(session, hypothesis),
                [*_hypothesis_tags(hypothesis, scores.get(id))],
                records[id],
            )
            for id, hypothesis in hypotheses.items()
        ]

    def issues(self) -> list[tuple[n.Issue, str, Tag]]:
        """The standing issues, worst first, each with its rating and the thought that gave that."""
        return [
            (issue, issue.rating or "unrated", Tag("thought", (number,)))
            for number, issue in wording.issues_of(self.session)
        ]

    def reviews(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.thought.kind is Kind.REVIEW]

    def _entry(self, thought: Thought) -> Entry:
        fate = [*wording.fate_of(self.session, thought)]
        live = not fate
        if thought.number in self._doubts:
            fate.append(self._doubts[thought.number])
        if thought.kind is Kind.REVIEW and thought is not self.session.review:
            fate.append(Tag("no longer current"))
        # A live thought's issues are listed once, as they now stand, by `issues`.
        apart = (n.Quote, n.Issue) if live else (n.Quote,)
        notes = [note for note in thought.notes if not isinstance(note, apart)]
        quotes = self._standing_quotes.get(thought.number) or thought.notes_of(n.Quote)
        return Entry(
            thought=thought,
            live=live,
            fate=fate,
            links=[*wording.links_of(thought)],
            details=details_of_thought(thought, notes),
            quotes=[*map(_shown, dict.fromkeys(quotes))],
        )


def _hypothesis_tags(hypothesis: Hypothesis, score: float | None) -> Iterator[Tag]:
    if hypothesis.thought is None:
        yield Tag("carried over")
    else:
        yield Tag("proposed in", (hypothesis.thought,))
    if hypothesis.replaced_by:
        yield Tag(f"replaced by {hypothesis.replaced_by}")
    if score is not None:
        yield Tag(f"confidence {score:.2f}")


def _shown(quote: n.Quote) -> ShownQuote:
    if quote.status is n.QuoteStatus.MISSING or quote.rerun_failed:
        tone = Tone.BAD
    elif quote.status is n.QuoteStatus.FOUND and not quote.failed:
        tone = Tone.GOOD
    else:
        tone = Tone.UNSURE
    status = wording.quote_status(quote, nearest=False)
    return ShownQuote(quote, tone, f"Quote {status}", wording.quote_parts(quote))


# Notes and the brief, as captioned lines


def details_of_header(header: Header) -> list[Detail]:
    """The terms that a session started with, besides the task, and where it came from."""
    found: list[tuple[str, str | None]] = []
    if brief := header.brief:
        found.append(("Context", brief.context))
        found += [("Constraint", text) for text in brief.constraints]
        found += [("Success criterion", text) for text in brief.success_criteria]
        found += [("What failed before", brief.failure_context), ("Depth", brief.depth)]
    if parent := header.parent:
        found.append(origin_of(parent))
        for note in (*map(n.Gap, parent.gaps), *parent.notes):
            found += [(f"{caption}, carried over", text) for caption, text in _of_note(note)]
    return [(caption, text) for caption, text in found if text] + _of_metadata(header.metadata)


def origin_of(parent: Parent) -> Detail:
    """The session that this one is a fork of, or carries on from."""
    if parent.forked_at is None:
        return "Carries on from", parent.id
    return "Forked from", f"{parent.id}, after {counted(parent.forked_at, 'thought')}"


def details_of_thought(thought: Thought, notes: Iterable[n.Note]) -> list[Detail]:
    """These notes of a thought, and its metadata."""
    found = []
    for note in notes:
        if isinstance(note, n.Proposal):
            claim = _join(thought.hypothesis, note.statement)
            found.append(("Proposes", claim + _aside("replaces", note.replaces)))
        elif isinstance(note, n.NeedsMore):
            found.append(("Estimate", f"too low, now {thought.total}"))
        else:
            found += _of_note(note)
    return found + _of_metadata(thought.metadata)


def _of_metadata(metadata: Metadata) -> list[Detail]:
    return [("Metadata", to_json(metadata.to_dict()))] if metadata else []


def _of_note(note: n.Note) -> Iterator[Detail]:
    """Nothing for `Unresolved`, which a thought's links say."""
    match note:
        case n.Evidence(source, hypothesis, supports, reliability):
            doubt = _aside("reliability", f"{reliability:g}" if reliability < 1 else None)
            yield _SIDES[supports], _join(hypothesis, source or "no source given") + doubt
        case n.Verdict(hypothesis, outcome):
            yield "Verdict", f"{outcome} {'on ' * (outcome == 'inconclusive')}{hypothesis}"
        case n.Closure(branch, kept, reason):
            yield "Keeps" if kept else "Discards", _join(branch, reason)
        case n.Review(verdict, reviewer, omitted):
            yield "Opinion", _words(verdict or "none stated") + _aside("from", reviewer)
            yield from (("Not shown to the reviewer", text) for text in omitted)
        case n.Gap(text, closed):
            yield "Gap closed" if closed else "Gap", text
        case n.Risk():
            yield "Risk", wording.risk_line(note)
        case n.Issue(text):
            yield "Issue", text + _aside("severity", note.rating)
        case n.TextNote(text):
            yield _words(n.NOTE_TYPES[type(note)]).capitalize(), text
        case n.Quote():
            yield from wording.quote_parts(note)
        case n.File(path, relevant):
            yield "Relevant file" if relevant else "File", path
        case n.Image(source):
            embedded = f"{clip(source, 32)} ({len(source):,} characters)"
            yield "Image", source if len(source) <= _LONGEST_IMAGE_PATH else embedded
        case n.Decision():
            for part in ("context", "objective", "decision", "next_step"):
                if text := getattr(note, part):
                    yield _words(part).capitalize(), text
        case n.Check(aspect, passed, reason, item):
            subject = _words(aspect) + (f", {item}" if item else "")
            yield "Check passed" if passed else "Check failed", _join(subject, reason)
        case n.Task():
            yield "Task", wording.task_line(note)


def _join(subject: str | None, text: str | None) -> str:
    return ": ".join(filter(None, (subject, text)))


def _aside(lead: str, text: str | None) -> str:
    return f" ({lead} {text})" if text else ""


def _words(name: str) -> str:
    return name.replace("_", " ")


# Short forms, which the command line uses too


def excerpt(text: str, width: int = EXCERPT_WIDTH) -> str:
    """The start of a text, on one line."""
    return clip(" ".join(text.split(maxsplit=width)), width)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))
