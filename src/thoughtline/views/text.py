"""A session as a tree, for terminals and logs."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from thoughtline.core import validation as v
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Branch
from thoughtline.escaping import for_terminal
from thoughtline.views import details
from thoughtline.views.outline import Entry, Outline, ending

_DEEPEST = 8  # Branches nested further are not indented more; their tags name the origin.
_NARROWEST = 20
_BOLD, _DIM, _RED, _GREEN, _CYAN = "1", "2", "31", "32", "36"


def to_text(session: Session, *, width: int | None = None, color: bool = False) -> str:
    """The thoughts as a tree, then the hypotheses and the audit. Lines wrap at `width`."""
    if width is not None:
        v.counter("width", width)
    return _Writer(Outline(session), width, color).write()


class _Writer:
    def __init__(self, outline: Outline, width: int | None, color: bool) -> None:
        self.outline, self.width, self.color = outline, width, color
        self.lines: list[str] = []

    def write(self) -> str:
        outline = self.outline
        self.add("Session: ", outline.title, _BOLD)
        self.add("  ", " · ".join(outline.facts()), _DIM)
        for caption, text in outline.brief:
            self.add("  · ", f"{caption}: {text}")
        if outline.entries:
            self.lines.append("")
        for depth, item in _walk(outline):
            if isinstance(item, Entry):
                self.thought("│ " * min(depth, _DEEPEST), item)
            else:
                rail = "│ " * (min(depth, _DEEPEST) - 1)
                heading = f"branch {item.name} · {outline.spell([ending(item)])}"
                self.add(f"{rail}├─╮ ", heading, _CYAN, f"{rail}│ │    ")
        self.hypotheses()
        self.audit()
        return "\n".join(self.lines) + "\n"

    def thought(self, rail: str, entry: Entry) -> None:
        thought = entry.thought
        lead = f"{rail}{'●' if entry.live else '○'} {self.outline.name(thought.number):<2} "
        # Text sits to the right of every mark of ours, so it can't pass for one.
        below = f"{rail}│    "
        style = _DIM if not entry.live else _BOLD if thought.final else ""
        self.add(lead, thought.text, style, below)
        if tags := entry.fate + entry.tags:
            self.add(f"{rail}│  · ", self.outline.spell(tags), _DIM, below)
        for caption, text in details.of_thought(thought):
            self.add(f"{rail}│  · ", f"{caption}: {text}", _DIM, below)

    def hypotheses(self) -> None:
        outline = self.outline
        if cases := outline.cases():
            self.heading("Hypotheses", _BOLD)
        for case in cases:
            hypothesis = case.hypothesis
            self.add("  ", f"{hypothesis.id} {hypothesis.status}: {hypothesis.statement}")
            self.add("    · ", outline.spell(case.tags), _DIM)
            for caption, source, text in case.record:
                self.add("    · ", f"{caption}, {outline.spell([source])}: {text}", _DIM)

    def audit(self) -> None:
        audit = self.outline.audit
        self.heading(*(("Audit passed", _GREEN) if audit.passed else ("Audit failed", _RED)))
        for finding in audit.findings:
            self.add("  ", str(finding))

    def heading(self, text: str, style: str) -> None:
        self.lines.append("")
        self.add("", text, style)

    def add(self, lead: str, text: str, style: str = "", below: str = " " * 6) -> None:
        """Write `text` after `lead`, and its further lines after `below`."""
        lines = for_terminal(text).split("\n")
        if self.width:
            room = max(self.width - max(len(lead), len(below)), _NARROWEST)
            lines = [part for line in lines for part in _wrap(line, room)]
        for line in lines:
            painted = f"\x1b[{style}m{line}\x1b[0m" if style and self.color else line
            self.lines.append(lead + painted if line else lead.rstrip())
            lead = below


def _wrap(line: str, room: int) -> list[str]:
    if len(line) <= room:
        return [line]
    return textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False)


def _walk(outline: Outline) -> Iterator[tuple[int, Entry | Branch]]:
    """Each thought and branch with its depth. A branch comes right after its origin."""
    members: defaultdict[str, list[Entry]] = defaultdict(list)
    forks: defaultdict[int | None, list[Branch]] = defaultdict(list)
    for entry in outline.entries:
        members[entry.thought.branch].append(entry)
    for branch in outline.branches.values():
        forks[branch.origin].append(branch)
    pending: list[tuple[int, Entry | Branch]] = [(0, entry) for entry in reversed(members[MAIN])]
    pending += [(1, branch) for branch in reversed(forks[None])]
    while pending:
        depth, item = pending.pop()
        yield depth, item
        if isinstance(item, Entry):
            pending += [(depth + 1, fork) for fork in reversed(forks.get(item.thought.number, ()))]
        else:
            pending += [(depth, entry) for entry in reversed(members[item.name])]
