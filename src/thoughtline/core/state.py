"""Everything derived from a session's thoughts, kept current so that no reply has to scan."""

import attrs

from thoughtline.core.header import Header
from thoughtline.core.notes import LINKED, Closure, Evidence, Outcome, Proposal, Task, Verdict
from thoughtline.core.values import (
    MAIN,
    REVIEW,
    Branch,
    BranchStatus,
    Hypothesis,
    HypothesisStatus,
    Thought,
)


class Case:
    """What is known so far about one hypothesis."""

    def __init__(self, id: str, statement: str, thought: int | None) -> None:
        self.id = id
        self.statement = statement
        self.thought = thought
        self.evidence: list[int] = []
        self.verdicts: list[int] = []
        self.outcome: Outcome | None = None  # Of the latest verdict, while it stands.
        self.withdrawn = False
        self.replaced_by: str | None = None

    @property
    def status(self) -> HypothesisStatus:
        if self.outcome is Outcome.REFUTES:
            return HypothesisStatus.REFUTED
        if self.withdrawn:
            return HypothesisStatus.REVISED
        if self.outcome is Outcome.SUPPORTS:
            return HypothesisStatus.VERIFIED
        if self.evidence or self.verdicts:
            return HypothesisStatus.TESTING
        return HypothesisStatus.PROPOSED

    def freeze(self) -> Hypothesis:
        return Hypothesis(
            self.id,
            self.statement,
            self.thought,
            self.status,
            tuple(self.evidence),
            tuple(self.verdicts),
            self.replaced_by,
        )


class State:
    """Applies thoughts that the rules have passed. It refuses nothing itself."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.thoughts: list[Thought] = []
        self.last: Thought | None = None  # Reviews aside.
        self.finished = False
        self.label = 0  # The last one given.
        self.total = 1
        self.room = header.limits.thoughts  # The limit, plus the reviews taken outside it.
        self.stated = 0  # Live thoughts that state a confidence, and the sum of those.
        self.stated_sum = 0.0
        self.review_count = 0
        self.proposed = 0
        self._live: tuple[int, tuple[Thought, ...]] = (0, ())  # As of that many thoughts.
        self.relabelled: dict[tuple[int, str | None], int] = {}
        self.retired: dict[int, int] = {}  # No longer live, because of which thought.
        self.versions: dict[int, list[int]] = {}  # One list, shared by all its members.
        self.citers: dict[int, list[int]] = {}
        self.stale: dict[int, int] = {}  # Which replaced version each one cites.
        self.branches: dict[str, Branch] = {}
        self.open: dict[str, list[int]] = {}  # The thoughts on each open branch.
        self.cases: dict[str, Case] = {}
        self.unsettled: dict[str, Case] = {}  # Live, and with no verdict either way.
        self.reviews: dict[int, int] = {}  # The latest review of each thought.
        self.tasks: dict[str, list[tuple[int, Task]]] = {}  # Each definition, by id.
        self.awaited: dict[str, None] = {}  # Task ids that any task has come after.
        if header.brief and header.brief.depth:
            self.total = header.brief.depth.span[1]
        if header.parent:
            for id, statement in header.parent.hypotheses.items():
                self._propose(Case(id, statement, None))

    @property
    def live_count(self) -> int:
        return len(self.thoughts) - len(self.retired) - self.review_count

    @property
    def next_label(self) -> int:
        return (self.label or len(self.thoughts)) + 1

    @property
    def next_hypothesis(self) -> str:
        return f"hyp_{self.proposed + 1:03}"

    def live(self) -> tuple[Thought, ...]:
        if self._live[0] != len(self.thoughts):
            retired = self.retired
            found = [t for t in self.thoughts if t.number not in retired and t.kind is not REVIEW]
            self._live = len(self.thoughts), tuple(found)
        return self._live[1]

    def ref(self, number: int) -> int:
        return self.thoughts[number - 1].ref

    def latest_version(self, number: int) -> int:
        return self.versions[number][-1] if number in self.versions else number

    def is_replaced(self, number: int) -> bool:
        return self.latest_version(number) != number

    def task(self, id: str, without: int | None = None) -> tuple[int, Task] | None:
        """A task's latest live definition, and the thought that gave it."""
        for found in reversed(self.tasks.get(id, ())):
            if found[0] != without and found[0] not in self.retired:
                return found
        return None

    def is_free_review(self, review: Thought) -> bool:
        judged = review.cites[0]
        return self.thoughts[judged - 1].final and judged not in self.reviews

    def find(self, label: int, branch: str = MAIN) -> int | None:
        """The latest thought known by `label`: on `branch`, else on main, else anywhere."""
        own = self.thoughts[label - 1] if 0 < label <= len(self.thoughts) else None
        for place in (branch, MAIN, None):
            found = self.relabelled.get((label, place), 0)
            if own and own.ref == label and own.kind is not REVIEW and place in (own.branch, None):
                found = max(found, label)
            if found:
                return found
        return None

    def apply(self, thought: Thought) -> None:
        number = thought.number
        if thought.kind is REVIEW:
            self.room += self.is_free_review(thought)
            self.reviews[thought.cites[0]] = number
            self.review_count += 1
            self.thoughts.append(thought)
            return
        self.thoughts.append(thought)
        self.last = thought
        self.finished = thought.final
        self.total = thought.total
        if (label := thought.label) is not None:
            self.label = label
            if label != number:
                self.relabelled[label, thought.branch] = self.relabelled[label, None] = number
        if thought.confidence is not None:
            self.stated += 1
            self.stated_sum += thought.confidence
        if thought.branch != MAIN:
            self._extend_branch(thought)
        if thought.revises is not None:
            self._replace(self.thoughts[thought.revises - 1], number)
        if thought.cites:
            for cited in thought.cites:
                self.citers.setdefault(cited, []).append(number)
        if thought.notes and not LINKED.isdisjoint(map(type, thought.notes)):
            self._apply_notes(thought)

    def _extend_branch(self, thought: Thought) -> None:
        name = thought.branch
        if name not in self.branches:
            self.branches[name] = Branch(name, thought.origin, thought.number)
            self.open[name] = []
        self.open[name].append(thought.number)

    def _replace(self, old: Thought, number: int) -> None:
        chain = self.versions[number] = self.versions.setdefault(old.number, [old.number])
        chain.append(number)
        self._retire(old, number)
        for citer in self.citers.pop(old.number, ()):
            if citer not in self.retired:
                self.stale.setdefault(citer, old.number)
        for note in old.notes:
            if isinstance(note, Proposal):
                case = self.cases[str(old.hypothesis)]
                case.withdrawn = True
                self._settle(case)
            elif isinstance(note, Verdict):
                case = self.cases[note.hypothesis]
                if case.verdicts[-1] == old.number:
                    case.outcome = None
                    self._settle(case)

    def _retire(self, thought: Thought, by: int) -> None:
        if thought.number not in self.retired:
            self.retired[thought.number] = by
            self.stale.pop(thought.number, None)
            if thought.confidence is not None:
                self.stated -= 1
                self.stated_sum -= thought.confidence

    def _apply_notes(self, thought: Thought) -> None:
        number = thought.number
        for note in thought.notes:
            if isinstance(note, Proposal):
                id = self.next_hypothesis
                self._propose(Case(id, note.statement or thought.text, number))
                if note.replaces:
                    old = self.cases[note.replaces]
                    old.withdrawn, old.replaced_by = True, id
                    self._settle(old)
            elif isinstance(note, Verdict):
                case = self.cases[note.hypothesis]
                case.verdicts.append(number)
                case.outcome = note.outcome
                self._settle(case)
            elif isinstance(note, Evidence) and note.hypothesis:
                evidence = self.cases[note.hypothesis].evidence
                if number not in evidence[-1:]:
                    evidence.append(number)
            elif isinstance(note, Closure):
                self._close(note, thought)
            elif isinstance(note, Task):
                self.tasks.setdefault(note.id, []).append((number, note))
                self.awaited.update(dict.fromkeys(note.after))

    def _propose(self, case: Case) -> None:
        self.cases[case.id] = self.unsettled[case.id] = case
        self.proposed = max(self.proposed, int(case.id.removeprefix("hyp_")))

    def _settle(self, case: Case) -> None:
        undecided = case.status in (HypothesisStatus.PROPOSED, HypothesisStatus.TESTING)
        if undecided and case.thought not in self.retired:
            self.unsettled[case.id] = case
        else:
            self.unsettled.pop(case.id, None)

    def _close(self, note: Closure, by: Thought) -> None:
        self.branches[note.branch] = attrs.evolve(
            self.branches[note.branch],
            status=BranchStatus.KEPT if note.kept else BranchStatus.DISCARDED,
            closed_by=by.number,
            reason=note.reason or by.text,
        )
        members = self.open.pop(note.branch)
        if note.kept:
            return
        inside = set(members)
        for number in members:
            # Its revision of an outside thought stays, or that thought would have no live version.
            if number not in self.retired and inside.issuperset(self.versions.get(number, ())):
                thought = self.thoughts[number - 1]
                self._retire(thought, by.number)
                if thought.hypothesis:
                    self._settle(self.cases[thought.hypothesis])
