"""A session as a report for a pull request."""

from collections.abc import Iterable, Iterator

from thoughtline.core.session import Session
from thoughtline.core.values import Kind
from thoughtline.escaping import for_markdown
from thoughtline.planning import AuditCheck
from thoughtline.planning.wording import branch_ending
from thoughtline.views.outline import Ending, Entry, Outline, ShownQuote, Tone, excerpt


def to_markdown(
    session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()
) -> str:
    """The answer and the audit, then the brief, thoughts, hypotheses, issues and reviews.

    Args:
        session: The session.
        add: Checks of your own, for the audit that it shows.
        drop: The codes of checks to leave out of that audit.

    Raises:
        InputError: `session` is not a Session, or `audit` refuses `add` or `drop`.
    """
    outline = Outline(session, add, drop)
    ending = outline.ending()
    sections: dict[str, Iterable[str]] = {
        ending.heading: _ending(ending),
        "Audit": _audit(outline),
        "Brief": [_item(*detail) for detail in outline.brief],
        "Thoughts": _thoughts(
            outline, [e for e in outline.entries if e.thought.kind is not Kind.REVIEW]
        ),
        "Branches": _branches(outline),
        "Hypotheses": _hypotheses(outline),
        "Issues": [
            _item(f"In {outline.spell([source])}, {for_markdown(rating)}", issue.text)
            for issue, rating, source in outline.issues()
        ],
        "Review": _thoughts(outline, outline.reviews()),
    }
    blocks = [f"# {for_markdown(outline.title)}", for_markdown(" · ".join(outline.facts()))]
    for heading, lines in sections.items():
        if body := "\n".join(lines).strip():
            blocks += [f"## {heading}", body]
    return "\n\n".join(blocks) + "\n"


def _ending(ending: Ending) -> Iterator[str]:
    if ending.remark:
        yield f"**{ending.remark}**\n"
    if ending.entry:
        yield f"{for_markdown(ending.entry.thought.text)}\n"
    yield from (_item(*detail) for detail in ending.details)
    for quote in ending.quotes:
        yield from _quote(quote, indent="")


def _audit(outline: Outline) -> Iterator[str]:
    yield f"**{outline.audit.headline}**\n"
    for tag in outline.missing_quotes():
        yield f"- {Tone.BAD.mark} **{outline.spell([tag])}**"
    for finding in outline.audit.findings:
        yield _item(f"{finding.severity} {for_markdown(finding.code)}", finding.advice)


def _thoughts(outline: Outline, entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        fate = f", {outline.spell(entry.fate)}" if entry.fate else ""
        yield _item(outline.name(entry.thought.number) + fate, entry.thought.text)
        if entry.links:
            yield f"  - {for_markdown(outline.spell(entry.links))}"
        for caption, text in entry.details:
            yield f"  - {caption}: {for_markdown(text)}"
        for quote in entry.quotes:
            yield from _quote(quote, indent="  ")


def _quote(shown: ShownQuote, indent: str) -> Iterator[str]:
    heading = for_markdown(shown.heading)
    if shown.tone is Tone.BAD:
        heading = f"<b>{heading}</b>"  # Asterisks fail next to the punctuation of a tool's name.
    yield f"{indent}- {shown.tone.mark} {heading}"
    for caption, text in shown.details:
        yield f"{indent}  - {caption}: <code>{for_markdown(text)}</code>"


def _branches(outline: Outline) -> Iterator[str]:
    for branch in outline.branches.values():
        reason = f" ({excerpt(branch.reason)})" if branch.reason else ""
        yield _item(outline.spell([branch_ending(branch)]), branch.name + reason)


def _hypotheses(outline: Outline) -> Iterator[str]:
    for case in outline.cases():
        yield _item(f"{case.hypothesis.id}, {case.status}", case.hypothesis.statement)
        yield f"  - {outline.spell(case.tags)}"
        for caption, source, text in case.record:
            yield f"  - {caption}, {outline.spell([source])}: {for_markdown(text)}"


def _item(caption: str, text: str) -> str:
    return f"- **{caption}:** {for_markdown(text)}"
