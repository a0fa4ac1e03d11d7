"""A session as a Mermaid flowchart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from thoughtline.core.session import Session
from thoughtline.core.values import Kind
from thoughtline.escaping import for_terminal
from thoughtline.planning import AuditCheck
from thoughtline.planning.wording import Tag
from thoughtline.views.outline import Entry, Outline, Tone, counted, excerpt, origin_of

# Mermaid refuses a chart of more than 500 edges or 50,000 characters.
_MOST_EDGES = 500
_MOST_CHARACTERS = 49_000
_TEXT_WIDTH = 60
_MOST_LINKED = 3  # Thoughts named by one tag.
_SYNTAX = re.compile(
    r"[^\w ,.?'·…-]|_"  # Spelled as a character code, anything is only text.
    r"|(?<=www)\."  # It would start a link.
    r"|(?<=direction) ",  # "direction TB" is a command even inside quotes.
    re.IGNORECASE,
)


def to_mermaid(
    session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()
) -> str:
    """The graph of branches, revisions and consolidations, and the audit, with no code fence.

    A session too large for Mermaid to draw keeps its latest thoughts, and says so.

    Args:
        session: The session.
        add: Checks of your own, for the audit that it shows.
        drop: The codes of checks to leave out of that audit.

    Raises:
        InputError: `session` is not a Session, or `audit` refuses `add` or `drop`.
    """
    outline = Outline(session, add, drop)
    leaving = _edges(outline)
    nodes = [_audit_node(outline)]  # Both lists are built from the end.
    edges = [f"t{last.number} -.- audit"] if (last := outline.session.last) else []
    size = len(nodes[0].encode())
    for entry in reversed(outline.entries):
        number = entry.thought.number
        node, own = _node(outline, entry), leaving[number]
        size += sum(len(line.encode()) + 3 for line in (node, *own))
        if size > _MOST_CHARACTERS or len(edges) + len(own) > _MOST_EDGES:
            nodes.append(f'earlier["{counted(number, "earlier thought")} left out"]')
            break
        nodes.append(node)
        edges += reversed(own)
    if not outline.entries:
        nodes.append('empty["No thoughts yet"]')
    lines = [
        *reversed(nodes),
        *reversed(edges),
        "classDef retired stroke-dasharray:4 4,opacity:0.6",
        "classDef final stroke-width:3px",
        "classDef good stroke:#17743a,stroke-width:3px",
        "classDef unsure stroke:#b87400,stroke-width:3px",
        "classDef bad stroke:#c0262d,stroke-width:3px",
    ]
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _edges(outline: Outline) -> defaultdict[int, list[str]]:
    """The arrows that leave each thought. All of them point to later thoughts."""
    leaving: defaultdict[int, list[str]] = defaultdict(list)
    tips: dict[str, int] = {}

    def link(start: int | None, arrow: str, end: int) -> None:
        if start and start != end:
            leaving[start].append(f"t{start} {arrow} t{end}")

    for entry in outline.entries:
        thought, number = entry.thought, entry.thought.number
        if thought.kind is Kind.REVIEW:
            link(thought.cites[0], "-. reviewed by .->", number)
            continue
        link(thought.origin or tips.get(thought.branch), "-->", number)
        if revision := outline.session.revised_by(number):
            link(number, "-. revised by .->", revision.number)
        tips[thought.branch] = number
    for branch in outline.branches.values():
        if branch.closed_by:
            arrow = "== kept ==>" if branch.status == "kept" else "-. discarded .-x"
            link(tips[branch.name], arrow, branch.closed_by)
    return leaving


def _node(outline: Outline, entry: Entry) -> str:
    thought = entry.thought
    heading = outline.spell(_tags(outline, entry))
    label = f"{_quote(heading)}<br/>{_quote(excerpt(thought.text, _TEXT_WIDTH))}"
    is_answer = thought.final and not _is_unresolved(outline, entry)
    shape = f'(["{label}"])' if is_answer else f'["{label}"]'
    styles = {
        "retired": not entry.live,
        Tone.BAD: entry.has_missing_quote,
        Tone.UNSURE: bool(entry.fate),
        "final": is_answer,
    }
    style = next((f":::{name}" for name, holds in styles.items() if holds), "")
    return f"t{thought.number}{shape}{style}"


def _is_unresolved(outline: Outline, entry: Entry) -> bool:
    ran_out = outline.unresolved and entry.thought is outline.session.conclusion
    return entry.thought.unresolved or ran_out


def _tags(outline: Outline, entry: Entry) -> Iterator[Tag]:
    """What the arrows can't say of a thought."""
    yield Tag("Thought", (entry.thought.number,))
    yield from (tag for tag in entry.links if tag.topic in ("branch", "agent"))
    if entry.thought.hypothesis:
        yield Tag(entry.thought.hypothesis)
    if _is_unresolved(outline, entry):
        yield Tag("unresolved")
    yield from (Tag(tag.words, tag.thoughts[:_MOST_LINKED]) for tag in entry.fate)
    yield from map(Tag, dict.fromkeys(f"quote {shown.quote.status}" for shown in entry.quotes))


def _audit_node(outline: Outline) -> str:
    lines = [outline.audit.headline]
    if outline.session.header.parent:
        caption, source = origin_of(outline.session.header.parent)
        lines.append(f"{caption} {excerpt(source, _TEXT_WIDTH)}")
    return f'audit[["{"<br/>".join(map(_quote, lines))}"]]:::{outline.tone}'


def _quote(text: str) -> str:
    return _SYNTAX.sub(lambda found: f"#{ord(found[0])};", for_terminal(text))
