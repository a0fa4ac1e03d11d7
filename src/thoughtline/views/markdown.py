"""A session as a report for a pull request."""

from collections.abc import Iterable, Iterator

from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Kind
from thoughtline.escaping import for_markdown
from thoughtline.views import details
from thoughtline.views.outline import NO_ANSWER, Entry, Outline, Tag, ending, excerpt


def to_markdown(session: Session) -> str:
    """The answer and the audit, then the brief, thoughts, hypotheses, issues and reviews."""
    outline = Outline(session)
    answer, audit = outline.session.conclusion, outline.audit
    sections: dict[str, Iterable[str]] = {
        "Answer": [for_markdown(answer.text) if answer else NO_ANSWER],
        "Audit": [
            "**Passed**\n" if audit.passed else "**Failed**\n",
            *(_item(f"{found.severity} `{found.code}`", found.advice) for found in audit.findings),
        ],
        "Brief": [_item(*detail) for detail in outline.brief],
        "Thoughts": _thoughts(
            outline, [e for e in outline.entries if e.thought.kind is not Kind.REVIEW]
        ),
        "Branches": _branches(outline),
        "Hypotheses": _hypotheses(outline),
        "Issues": [
            _item(f"{issue.severity or 'unrated'}, thought {outline.name(t.number)}", issue.text)
            for issue, t in outline.issues()
        ],
        "Review": _thoughts(outline, outline.reviews()),
    }
    blocks = [f"# {for_markdown(outline.title)}", for_markdown(" · ".join(outline.facts()))]
    for heading, lines in sections.items():
        if body := "\n".join(lines).strip():
            blocks += [f"## {heading}", body]
    return "\n\n".join(blocks) + "\n"


def _thoughts(outline: Outline, entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        thought = entry.thought
        fate = f", {outline.spell(entry.fate)}" if entry.fate else ""
        yield _item(outline.name(thought.number) + fate, thought.text)
        place = [] if thought.branch == MAIN else [Tag(f"on branch {thought.branch}")]
        if tags := place + entry.tags:
            yield f"  - {for_markdown(outline.spell(tags))}"
        for caption, text in details.of_thought(thought):
            yield f"  - {caption}: {for_markdown(text)}"


def _branches(outline: Outline) -> Iterator[str]:
    for branch in outline.branches.values():
        reason = f" ({excerpt(branch.reason)})" if branch.reason else ""
        yield _item(outline.spell([ending(branch)]), branch.name + reason)


def _hypotheses(outline: Outline) -> Iterator[str]:
    for case in outline.cases():
        hypothesis = case.hypothesis
        yield _item(f"{hypothesis.id}, {hypothesis.status}", hypothesis.statement)
        yield f"  - {outline.spell(case.tags)}"
        for caption, source, text in case.record:
            yield f"  - {caption}, {outline.spell([source])}: {for_markdown(text)}"


def _item(caption: str, text: str) -> str:
    return f"- **{caption}:** {for_markdown(text)}"
