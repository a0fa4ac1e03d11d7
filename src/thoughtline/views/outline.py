"""What there is to say about a session. Each view only lays it out."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import attrs

from thoughtline.core.errors import invalid
from thoughtline.core.notes import Evidence, Issue, Severity, Verdict
from thoughtline.core.session import Session
from thoughtline.core.values import Branch, Hypothesis, Kind, Thought, clip
from thoughtline.planning import Audit, audit, confidence_report, hypothesis_score
from thoughtline.views import details

TITLE_WIDTH = 120
EXCERPT_WIDTH = 160
NO_ANSWER = "None yet: the session is unfinished."


@attrs.frozen
class Tag:
    """A few words, then the numbers of the thoughts that they point to."""

    words: str
    thoughts: tuple[int, ...] = ()


@attrs.frozen
class Entry:
    """A thought as it stands now. `fate` says how it was revised, discarded or made stale."""

    thought: Thought
    live: bool
    fate: list[Tag]
    tags: list[Tag]


@attrs.frozen
class Case:
    """A hypothesis, and for each piece of evidence and verdict: its side, thought and excerpt."""

    hypothesis: Hypothesis
    tags: list[Tag]
    record: list[tuple[str, Tag, str]]


class Outline:
    def __init__(self, session: Session) -> None:
        if not isinstance(session, Session):
            raise invalid("The thing to show", "a Session", session)
        self.session = session = session.snapshot()  # Another thread may still be writing.
        self.branches = session.branches
        thoughts = session.thoughts
        self._revised_by = {t.revises: t.number for t in thoughts if t.revises}
        self._stale = {thought.number for thought in session.stale()}
        self.entries = [self._entry(thought) for thought in thoughts]
        self.title = excerpt(session.title, TITLE_WIDTH) or "An empty session"
        self.brief = details.of_header(session.header)
        if session.brief and session.brief.task != self.title:
            self.brief.insert(0, ("Task", session.brief.task))
        self.confidence = confidence_report(session)

    def name(self, number: int) -> str:
        """A thought's number and, where it differs, the label that its writer gave it."""
        ref = self.entries[number - 1].thought.ref
        return str(number) if ref == number else f"{number} (label {ref})"

    def spell(self, tags: Iterable[Tag]) -> str:
        return " · ".join(
            [f"{tag.words} {', '.join(map(self.name, tag.thoughts))}".rstrip() for tag in tags]
        )

    @cached_property
    def audit(self) -> Audit:
        return audit(self.session)

    def facts(self) -> list[str]:
        session, score = self.session, self.confidence.score
        found = [
            "finished" if session.finished else "unfinished",
            counted(session.count, "thought"),
            counted(len(self.branches), "branch", "branches") if self.branches else None,
            None if score is None else f"confidence {score:.2f}",
            session.header.tool,
            moment(session.header.created),
            session.id,
        ]
        return [fact for fact in found if fact]

    def cases(self) -> list[Case]:
        records: defaultdict[str | None, list[tuple[str, Tag, str]]] = defaultdict(list)
        for thought in self.session.thoughts:
            for note in thought.notes:
                if isinstance(note, Evidence):
                    side = details.SIDES[note.supports]
                elif isinstance(note, Verdict):
                    side = note.outcome.capitalize()
                else:
                    continue
                # Only revising withdraws an observation. Discarding its branch does not.
                words = "revised thought" if thought.number in self._revised_by else "thought"
                source = Tag(words, (thought.number,))
                records[note.hypothesis].append((side, source, excerpt(thought.text)))
        return [
            Case(hypothesis, list(self._hypothesis_tags(hypothesis)), records[id])
            for id, hypothesis in self.session.hypotheses.items()
        ]

    def issues(self) -> list[tuple[Issue, Thought]]:
        """The live thoughts' issues, worst first, each once however often it was repeated."""
        found = {issue: t for t in reversed(self.session.live()) for issue in t.notes_of(Issue)}
        worst_first = [*Severity, None]
        return sorted(found.items(), key=lambda i: (worst_first.index(i[0].severity), i[1].number))

    def reviews(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.thought.kind is Kind.REVIEW]

    def _hypothesis_tags(self, hypothesis: Hypothesis) -> Iterator[Tag]:
        if hypothesis.thought is None:
            yield Tag("carried over")
        else:
            yield Tag("proposed in", (hypothesis.thought,))
        if hypothesis.replaced_by:
            yield Tag(f"replaced by {hypothesis.replaced_by}")
        if (score := hypothesis_score(self.session, hypothesis.id)) is not None:
            yield Tag(f"confidence {score:.2f}")

    def _entry(self, thought: Thought) -> Entry:
        number, fate = thought.number, []
        ender = self.session.retired_by(number)
        if ender and ender.revises != number:
            fate.append(Tag("discarded by", (ender.number,)))
        if number in self._revised_by:
            fate.append(Tag("revised by", (self._revised_by[number],)))
        if number in self._stale:
            replaced = (n for n in thought.cites if self._revised_by.get(n, 0) > number)
            fate.append(Tag("stale: rests on replaced", tuple(replaced)))
        if thought.kind is Kind.REVIEW and thought is not self.session.review:
            fate.append(Tag("no longer current"))
        return Entry(thought, ender is None, fate, list(_tags(thought)))


def _tags(thought: Thought) -> Iterator[Tag]:
    if thought.kind is Kind.REVIEW:
        yield Tag("review of", thought.cites)
        return
    said_by_a_link = {"revision": thought.revises, "branch": thought.origin}
    if thought.kind is not Kind.REGULAR and not said_by_a_link.get(thought.kind):
        yield Tag(thought.kind)
    if thought.final and thought.kind is not Kind.CONCLUSION:
        yield Tag("final")
    if thought.origin:
        yield Tag("branches from", (thought.origin,))
    if thought.revises:
        yield Tag("revises", (thought.revises,))
    if thought.cites:
        yield Tag("cites", thought.cites)
    if thought.mode:
        yield Tag(thought.mode)
    if thought.confidence is not None:
        yield Tag(f"confidence {thought.confidence:.2f}")


def ending(branch: Branch) -> Tag:
    """How a branch ended, if it has."""
    return (
        Tag(f"{branch.status} by", (branch.closed_by,)) if branch.closed_by else Tag("still open")
    )


def excerpt(text: str, width: int = EXCERPT_WIDTH) -> str:
    """The start of a text, on one line."""
    return clip(" ".join(text.split(maxsplit=width)), width)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))
