"""A session as a tree, for terminals and logs."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

from thoughtline.core import validation as v
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, Branch
from thoughtline.escaping import for_terminal
from thoughtline.planning import AuditCheck
from thoughtline.planning.wording import branch_ending
from thoughtline.views.outline import Entry, Outline, ShownQuote, Tone

_DEEPEST = 8  # Branches nested further are not indented more; their tags name the origin.
_NARROWEST = 20
_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "31", "32", "33", "36"
_COLORS = {Tone.GOOD: _GREEN, Tone.UNSURE: _YELLOW, Tone.BAD: _RED}


def to_text(
    session: Session,
    *,
    width: int | None = None,
    color: bool = False,
    add: Iterable[AuditCheck] = (),
    drop: Iterable[str] = (),
) -> str:
    """The thoughts as a tree, then the hypotheses, the issues and the audit.

    Args:
        session: The session.
        width: Where to wrap lines. By default they are not wrapped.
        color: Whether to add terminal colours.
        add: Checks of your own, for the audit that it shows.
        drop: The codes of checks to leave out of that audit.

    Raises:
        InputError: `session` is not a Session, `width` is not a positive whole number, or
            `audit` refuses `add` or `drop`.
    """
    if width is not None:
        v.counter("width", width)
    return _Writer(Outline(session, add, drop), width, color).write()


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
                heading = f"branch {item.name} · {outline.spell([branch_ending(item)])}"
                self.add(f"{rail}├─╮ ", heading, _CYAN, f"{rail}│ │    ")
        self.hypotheses()
        self.issues()
        if outline.unresolved:
            self.unresolved()
        self.audit()
        return "\n".join(self.lines) + "\n"

    def thought(self, rail: str, entry: Entry) -> None:
        thought = entry.thought
        lead = f"{rail}{'●' if entry.live else '○'} {self.outline.name(thought.number):<2} "
        # Text sits to the right of every mark of ours, so it can't pass for one.
        below = f"{rail}│    "
        is_answer = thought is self.outline.session.conclusion and self.outline.audit.passed
        self.add(lead, thought.text, _DIM if not entry.live else _BOLD if is_answer else "", below)
        if tags := entry.fate + entry.links_but_branch:
            style = _YELLOW if entry.live and entry.fate else _DIM
            self.add(f"{rail}│  · ", self.outline.spell(tags), style, below)
        for caption, text in entry.details:
            self.add(f"{rail}│  · ", f"{caption}: {text}", _DIM, below)
        for quote in entry.quotes:
            self.quote(f"{rail}│  ", quote)

    def quote(self, rail: str, shown: ShownQuote) -> None:
        self.add(f"{rail}{shown.tone.mark} ", shown.heading, _COLORS[shown.tone], f"{rail}  ")
        for caption, text in shown.details:
            self.add(f"{rail}┆ ", f"{caption}: {text}", below=f"{rail}┆   ")

    def hypotheses(self) -> None:
        outline = self.outline
        if cases := outline.cases():
            self.heading("Hypotheses", _BOLD)
        for case in cases:
            self.add("  ", f"{case.hypothesis.id} {case.status}: {case.hypothesis.statement}")
            self.add("    · ", outline.spell(case.tags), _DIM)
            for caption, source, text in case.record:
                self.add("    · ", f"{caption}, {outline.spell([source])}: {text}", _DIM)

    def issues(self) -> None:
        if issues := self.outline.issues():
            self.heading("Issues", _BOLD)
        for issue, rating, source in issues:
            self.add("  ", f"{rating}, {self.outline.spell([source])}: {issue.text}")

    def unresolved(self) -> None:
        ending = self.outline.ending()
        self.heading(f"{ending.heading}. {ending.remark}", _BOLD)
        for caption, text in ending.details:
            self.add("  · ", f"{caption}: {text}")

    def audit(self) -> None:
        outline = self.outline
        self.heading(outline.audit.headline, _COLORS[outline.tone])
        for tag in outline.missing_quotes():
            self.add(f"  {Tone.BAD.mark} ", outline.spell([tag]), _RED)
        for finding in outline.audit.findings:
            self.add("  ", str(finding))

    def heading(self, text: str, style: str) -> None:
        self.lines.append("")
        self.add("", text, style)

    def add(self, lead: str, text: str, style: str = "", below: str = " " * 6) -> None:
        """Write `text` after `lead`, and its further lines after `below`."""
        lines = for_terminal(text).split("\n")
        if self.width:
            width = max(self.width - max(len(lead), len(below)), _NARROWEST)
            lines = [part for line in lines for part in _wrap(line, width)]
        for line in lines:
            painted = f"\x1b[{style}m{line}\x1b[0m" if style and self.color else line
            self.lines.append(lead + painted if line else lead.rstrip())
            lead = below


def _wrap(line: str, width: int) -> list[str]:
    if len(line) <= width:
        return [line]
    return textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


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
