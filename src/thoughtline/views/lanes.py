"""Where the lines of the commit graph run. Lane 0 is main; a branch takes a lane that is free."""

import attrs

from thoughtline.core.values import MAIN, BranchStatus
from thoughtline.views.outline import Outline

# More would crowd out the text on a phone. Branches that find none free share one, with no lines.
MOST_LANES = 7


@attrs.frozen
class Stroke:
    """A piece of line in one row. A fork or a merge bends between `lane` and lane `to`."""

    shape: str
    lane: int
    to: int


class Lanes:
    def __init__(self, outline: Outline) -> None:
        self.of_branch = {MAIN: 0}
        self.strokes: list[list[Stroke]] = [[] for _ in range(len(outline.entries) + 1)]
        branch_of = {entry.thought.number: entry.thought.branch for entry in outline.entries}
        last = {name: number for number, name in branch_of.items()}
        if MAIN in last:
            first = next(number for number, name in branch_of.items() if name == MAIN)
            self._run(0, first, last[MAIN], Stroke("below", 0, 0), Stroke("above", 0, 0))
        busy_until = dict.fromkeys(range(1, MOST_LANES), 0)
        spans = []
        for branch in outline.branches.values():
            merges = branch.status is BranchStatus.KEPT
            end = max(last[branch.name], (merges and branch.closed_by) or 0)
            # With no room for a line all the way from its origin, a branch starts in mid-air.
            starts = (branch.origin or branch.opened_by, branch.opened_by)
            free = ((s, lane) for s in starts for lane, until in busy_until.items() if until < s)
            start, lane = next(free, (end, MOST_LANES))
            self.of_branch[branch.name] = lane
            if lane in busy_until:
                busy_until[lane] = end
                spans.append((lane, start, end))
        for lane, start, end in spans:
            source, target = (self.of_branch[branch_of[number]] for number in (start, end))
            top = Stroke("below" if source == lane else "fork", lane, source)
            bottom = Stroke("above" if target == lane else "merge", lane, target)
            self._run(lane, start, end, top, bottom)

    def _run(self, lane: int, start: int, end: int, top: Stroke, bottom: Stroke) -> None:
        if start == end:
            return
        through = Stroke("through", lane, lane)
        for number in range(start + 1, end):
            self.strokes[number].append(through)
        self.strokes[start].append(top)
        self.strokes[end].append(bottom)
