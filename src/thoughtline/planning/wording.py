"""The words for a thought's links, a hypothesis' standing, a quote's status and other notes.

Replies, `recall`, the views, the server's log and the expert's prompt all take them from here.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

import attrs

from thoughtline.core.notes import Issue, Quote, QuoteStatus, Risk, Severity, Task, TextNote
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Branch, Hypothesis, HypothesisStatus, Kind, Thought, clip

_MISSING = "missing from every tool result"


@attrs.frozen
class Tag:
    """A few words, then the numbers of the thoughts that they point to.

    `topic` lets a reader that shows something in its own way leave that tag out.
    """

    words: str
    thoughts: tuple[int, ...] = ()
    topic: str = ""


def links_of(thought: Thought) -> Iterator[Tag]:
    """What a thought says of itself: its kind, place, links, author, mode and confidence."""
    if thought.kind is Kind.REVIEW:
        yield Tag("review of", thought.cites, "kind")
        return
    said_by_a_link = {"revision": thought.revises, "branch": thought.origin}
    if thought.unresolved:
        yield Tag("unresolved", topic="kind")
    elif thought.kind is not Kind.REGULAR and not said_by_a_link.get(thought.kind):
        yield Tag(thought.kind, topic="kind")
    if thought.final and thought.kind is not Kind.CONCLUSION:
        yield Tag("final", topic="final")
    if thought.branch != MAIN:
        yield Tag(f"on {clip(thought.branch)}", topic="branch")
    if thought.origin:
        yield Tag("branches from", (thought.origin,), "origin")
    if thought.revises:
        yield Tag("revises", (thought.revises,), "revises")
    if thought.cites:
        yield Tag("cites", thought.cites, "cites")
    if thought.agent:
        yield Tag(f"by {clip(thought.agent)}", topic="agent")
    if thought.mode:
        yield Tag(thought.mode, topic="mode")
    if thought.confidence is not None:
        yield Tag(f"confidence {thought.confidence:.2f}", topic="confidence")


def fate_of(session: Session, thought: Thought) -> Iterator[Tag]:
    """What later thoughts have withdrawn it: a discard, a revision, or both."""
    if ended_by := session.discarded_by(thought.number):
        yield Tag("discarded by", (ended_by.number,), "fate")
    if ended_by := session.revised_by(thought.number):
        yield Tag("revised by", (ended_by.number,), "fate")


def doubts_of(session: Session) -> dict[int, Tag]:
    """For each thought in doubt, by number: the ones that it cites which put it there."""
    doubtful = {thought.number for thought in session.in_doubt()}
    ended = cache(session.ending_of)
    tags = {}
    for number in doubtful:
        causes = tuple(n for n in session.cited_by(number) if n in doubtful or ended(n))
        tags[number] = Tag("in doubt: rests on" if causes else "in doubt", causes, "doubt")
    return tags


def branch_ending(branch: Branch) -> Tag:
    """How a branch ended, if it has."""
    if branch.closed_by is None:
        return Tag("still open")
    return Tag(f"{branch.status} by", (branch.closed_by,))


def spell(tags: Iterable[Tag], name: Callable[[int], object] = str) -> list[str]:
    """Each tag as text. `name` says what to call the thought with a given number."""
    return [
        f"{tag.words} {', '.join(str(name(number)) for number in tag.thoughts)}".rstrip()
        for tag in tags
    ]


def hypothesis_status(session: Session, hypothesis: Hypothesis) -> str:
    """Its status, without calling anything verified that is only the writer's word."""
    if hypothesis.status is not HypothesisStatus.VERIFIED:
        return str(hypothesis.status)
    quotes = session.thought(hypothesis.verdicts[-1]).notes_of(Quote)
    found = any(quote.is_observation for quote in quotes)
    return "supported, with a quote" if found else "said to be supported"


def quote_status(quote: Quote, *, nearest: bool = True) -> str:
    """Where a quote was found, or why it does not count. It follows the word "is".

    A reader that shows `quote_parts` passes `nearest=False`, since those have that line whole.
    """
    if quote.status is QuoteStatus.UNCHECKED:
        return "unchecked: no tool results were given to look in"
    if quote.status is QuoteStatus.MISSING:
        if quote.typed:
            return "missing: it was typed into a call, so it is not evidence"
        if nearest and quote.nearest:
            return f"{_MISSING}; the nearest line is {quoted(quote.nearest, 200)}"
        return _MISSING
    source = f"in a result of {clip(quote.tool or 'a tool')}"
    if quote.status is QuoteStatus.OUTDATED:
        rerun = "failed, and lacks it" if quote.rerun_failed else "lacks it"
        return f"outdated: it was {source}, but a later run {rerun}"
    if quote.rerun_failed:
        return f"found {source}, but that call now fails"
    return f"found {source}" + (", which failed" if quote.failed else "")


def quote_with_source(quote: Quote) -> str:
    """A quote's whole line, or else its text, after the call that gave it."""
    call = f"{quote.tool}({quote.arguments or ''}) gave " if quote.tool else ""
    flaw = "" if quote.status is QuoteStatus.FOUND else f" ({quote.status})"
    if quote.rerun_failed or quote.failed:
        flaw += " (a later run failed)" if quote.rerun_failed else " (the call failed)"
    return f'{call}"{quote.context or quote.text}"{flaw}'


def quote_parts(quote: Quote) -> list[tuple[str, str]]:
    """A quote's text, its call and its whole line, each after a caption, where it has them."""
    call = quote.tool and f"{quote.tool}({quote.arguments or ''})"
    parts = {
        "Quoted": quote.text,
        "Call": f"{call}, id {quote.call_id}" if call and quote.call_id else call,
        "Line": quote.context,
        "Nearest line": quote.nearest,
    }
    return [(caption, text) for caption, text in parts.items() if text]


def task_line(task: Task) -> str:
    return f"{task.id}: {task.text}" + (f" (after {', '.join(task.after)})" if task.after else "")


def risk_line(risk: Risk) -> str:
    return f"{risk.text} (mitigation: {risk.mitigation or 'none recorded'})"


def texts_of(session: Session, kind: type[TextNote]) -> list[str]:
    return [note.text.strip() for _, note in session.standing(kind)]


def issues_of(session: Session) -> list[tuple[int, Issue]]:
    """The standing issues with their thoughts' numbers, worst first."""
    worst_first = [*Severity, None]
    return sorted(session.standing(Issue), key=lambda stated: worst_first.index(stated[1].severity))


def quoted(text: str, width: int = 60) -> str:
    """The start of a writer's text, on one line and set apart from our own words."""
    return repr(clip(text, width))
