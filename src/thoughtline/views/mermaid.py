"""A session as a Mermaid flowchart."""

import re
from collections import defaultdict

from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Kind
from thoughtline.escaping import for_terminal
from thoughtline.views.outline import Entry, Outline, Tag, counted, excerpt

# Mermaid refuses a chart of more than 500 edges or 50,000 characters.
_MOST_EDGES = 500
_MOST_CHARACTERS = 49_000
_TEXT_WIDTH = 60
_NAME_WIDTH = 24
_SYNTAX = re.compile(
    r"[^\w ,.?'·…-]|_"  # Spelled as a character code, anything is only text.
    r"|(?<=www)\."  # It would start a link.
    r"|(?<=direction) ",  # "direction TB" is a command even inside quotes.
    re.IGNORECASE,
)


def to_mermaid(session: Session) -> str:
    """The graph of branches, revisions and consolidations, without a code fence.

    A session too large for Mermaid to draw keeps its latest thoughts, and says so.
    """
    outline = Outline(session)
    leaving = _edges(outline)
    nodes: list[str] = []
    edges: list[str] = []
    size = 0
    for entry in reversed(outline.entries):
        number = entry.thought.number
        node, own = _node(outline, entry), leaving[number]
        size += sum(len(line.encode()) + 3 for line in (node, *own))
        if size > _MOST_CHARACTERS or len(edges) + len(own) >= _MOST_EDGES:
            nodes.append(f'earlier["{counted(number, "earlier thought")} left out"]')
            break
        nodes.append(node)
        edges += reversed(own)
    lines = [
        *reversed(nodes or ['empty["No thoughts yet"]']),
        *reversed(edges),
        "classDef retired stroke-dasharray:4 4,opacity:0.6",
        "classDef final stroke-width:3px",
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
        link(thought.revises, "-. revised by .->", number)
        tips[thought.branch] = number
    for branch in outline.branches.values():
        if branch.closed_by:
            arrow = "== kept ==>" if branch.status == "kept" else "-. discarded .-x"
            link(tips[branch.name], arrow, branch.closed_by)
    return leaving


def _node(outline: Outline, entry: Entry) -> str:
    thought = entry.thought
    tags = [Tag("Thought", (thought.number,))]
    if thought.branch != MAIN:
        tags.append(Tag(f"on {excerpt(thought.branch, _NAME_WIDTH)}"))
    if thought.hypothesis:
        tags.append(Tag(thought.hypothesis))
    tags += [Tag(fate.words, fate.thoughts[:3]) for fate in entry.fate]
    label = f"{_quote(outline.spell(tags))}<br/>{_quote(excerpt(thought.text, _TEXT_WIDTH))}"
    style = ":::retired" if not entry.live else ":::final" if thought.final else ""
    shape = f'(["{label}"])' if thought.final else f'["{label}"]'
    return f"t{thought.number}{shape}{style}"


def _quote(text: str) -> str:
    return _SYNTAX.sub(lambda found: f"#{ord(found[0])};", for_terminal(text))
