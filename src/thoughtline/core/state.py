"""Which thoughts, branches and hypotheses stand, kept current so that no reply has to scan."""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

import attrs

from thoughtline.core.header import Header
from thoughtline.core.notes import Closure, Evidence, Outcome, Proposal, Quote, Verdict
from thoughtline.core.standing_notes import StandingNotes
from thoughtline.core.values import (
    MAIN,
    Branch,
    BranchStatus,
    Hypothesis,
    HypothesisStatus,
    Kind,
    Thought,
    same,
)


@attrs.define
class Case:
    """What is known so far about one hypothesis."""

    id: str
    statement: str
    thought: int | None
    evidence: list[int] = attrs.Factory(list)
    verdicts: list[int] = attrs.Factory(list)
    by_outcome: dict[Outcome, list[int]] = attrs.Factory(dict)  # The same numbers.
    last_said: Outcome | None = None
    restated: list[int] = attrs.Factory(list)
    successors: list[int] = attrs.Factory(list)  # The thoughts that proposed one in its place.
    status: HypothesisStatus = HypothesisStatus.PROPOSED
    outcome: Outcome | None = None  # Of the latest verdict, while that stands and is decisive.
    replaced_by: str | None = None
    withdrawn: bool = False

    def freeze(self) -> Hypothesis:
        return Hypothesis(
            id=self.id,
            statement=self.statement,
            thought=self.thought,
            status=self.status,
            evidence=tuple(self.evidence),
            verdicts=tuple(self.verdicts),
            replaced_by=self.replaced_by,
        )


class State:
    """Applies thoughts that the rules have passed. It refuses nothing itself."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.thoughts: list[Thought] = []
        self.last: Thought | None = None  # Reviews aside.
        self.label = 0  # The last one given.
        self.total = 1
        self.capacity = header.limits.thoughts  # The limit, plus the reviews taken outside it.
        self.stated = 0  # Live thoughts that state a confidence, and the sum of those.
        self.stated_sum = 0.0
        self.review_count = 0
        self.proposed = 0
        self._live: tuple[int, tuple[Thought, ...]] = (0, ())  # As of that many thoughts.
        self.relabelled: dict[tuple[int, str | None], int] = {}
        self.reviews: dict[int, int] = {}  # The latest review of each thought.
        self.citers: dict[int, list[int]] = {}
        self.versions: dict[int, list[int]] = {}  # One list, shared by all its members.
        # Each of these three maps a thought to the one that did this to it.
        self.revised: dict[int, int] = {}
        self.discarded: dict[int, int] = {}
        self.retired: dict[int, int] = {}  # Revised or discarded, whichever came first.
        self.stale: dict[int, int] = {}  # Which replaced version each one cites.
        self.branches: dict[str, Branch] = {}
        self.open: dict[str, None] = {}
        self.cases: dict[str, Case] = {}
        self.untested: dict[str, None] = {}  # Live, and with no verdict either way.
        self.tested: dict[str, None] = {}  # With such a verdict, later than the proposal.
        self.unanswered: dict[int, None] = {}  # Live questions that no live thought cites.
        self.quoting: dict[int, Thought] = {}  # Those with quotes, unless revised.
        self.toggled: list[int] = []  # Each thought, whenever it was retired or reinstated.
        # What the last thought did: the thoughts that it may have ended, and the hypotheses
        # that it left untested again.
        self.undercut: tuple[int, list[int], list[str]] | None = None
        if header.brief and header.brief.depth:
            self.total = header.brief.depth.span[1]
        if header.parent:
            for id, statement in header.parent.hypotheses.items():
                self._propose(Case(id, statement, None))

    # Most sessions never need these, so they are made on first use.

    @cached_property
    def notes(self) -> StandingNotes:
        return StandingNotes(self.header, self.thoughts, self.retired, self.revised, self.toggled)

    @cached_property
    def discarded_with_parent(self) -> set[str]:
        """Open branches that went with the one they grew from. A thought there reopens one."""
        return set()

    @cached_property
    def _members(self) -> dict[str, list[int]]:
        return {}

    @cached_property
    def _undiscarded(self) -> dict[int, list[int]]:
        """The versions of each thought, by its first. Discarded ones are dropped from the end."""
        return {}

    @cached_property
    def _live_citers(self) -> dict[int, set[int]]:
        """For each question."""
        return {}

    @cached_property
    def _offshoots(self) -> dict[str, list[str]]:
        return {}

    @cached_property
    def _by_statement(self) -> dict[str, Case]:
        return {}

    @property
    def next_hypothesis(self) -> str:
        return f"hyp_{self.proposed + 1:03}"

    def live(self) -> tuple[Thought, ...]:
        if self._live[0] != len(self.thoughts):
            retired, review = self.retired, Kind.REVIEW
            found = [t for t in self.thoughts if t.number not in retired and t.kind is not review]
            self._live = len(self.thoughts), tuple(found)
        return self._live[1]

    def standing_version(self, number: int) -> int:
        """The latest version of a thought that was not discarded or, with none, the latest."""
        if (versions := self.versions.get(number)) is None:
            return number
        standing = self._undiscarded[versions[0]]
        while standing and standing[-1] in self.discarded:
            standing.pop()
        return (standing or versions)[-1]

    def is_free_review(self, review: Thought) -> bool:
        judged = review.cites[0]
        return self.thoughts[judged - 1].final and judged not in self.reviews

    def find(self, label: int, branch: str = MAIN) -> int | None:
        """The latest thought known by `label`: on `branch`, else on main, else anywhere."""
        own = self.thoughts[label - 1] if 0 < label <= len(self.thoughts) else None
        if own and (own.ref != label or own.kind is Kind.REVIEW):
            own = None
        for place in (branch, MAIN, None):
            found = self.relabelled.get((label, place), 0)
            if own and place in (own.branch, None):
                found = max(found, label)
            if found:
                return found
        return None

    def id_for(self, proposal: Proposal, text: str, revises: int | None) -> str:
        """The id of the hypothesis that a proposal restates or, if it is new, the next id."""
        case = self._by_statement.get(same(proposal.statement or text))
        if case is None or proposal.replaces:
            return self.next_hypothesis
        # A refuted hypothesis keeps its id, so that proposing it again can't shed the verdict.
        gone = case.withdrawn or case.thought in self.discarded
        gone = gone or (revises is not None and revises == case.thought)
        return self.next_hypothesis if gone and case.outcome is not Outcome.REFUTES else case.id

    def apply(self, thought: Thought) -> None:
        number = thought.number
        if thought.kind is Kind.REVIEW:
            self.capacity += self.is_free_review(thought)
            self.reviews[thought.cites[0]] = number
            self.review_count += 1
            self.thoughts.append(thought)
            return
        self.thoughts.append(thought)
        self.last = thought
        self.total = thought.total
        if (label := thought.label) is not None:
            self.label = label
            if label != number:
                self.relabelled[label, thought.branch] = self.relabelled[label, None] = number
        if thought.confidence is not None:
            self._count_confidence(thought, 1)
        if thought.kind is Kind.QUESTION:
            self._live_citers[number], self.unanswered[number] = set(), None
        elif thought.kind is Kind.HYPOTHESIS and thought.hypothesis in self.cases:
            self.cases[thought.hypothesis].restated.append(number)
        if thought.branch != MAIN:
            self._extend_branch(thought)
        if thought.revises is not None:
            self._revise(self.standing_version(thought.revises), number)
        if thought.cites:
            for cited in thought.cites:
                self.citers.setdefault(cited, []).append(number)
            self._settle_questions_of(thought)
        if thought.notes:
            self._apply_notes(thought)

    def _count_confidence(self, thought: Thought, sign: int) -> None:
        if thought.confidence is not None:
            self.stated += sign
            self.stated_sum += sign * thought.confidence

    def _undercut(self) -> tuple[int, list[int], list[str]]:
        if self.undercut is None or self.undercut[0] != len(self.thoughts):
            self.undercut = len(self.thoughts), [], []
        return self.undercut

    def _extend_branch(self, thought: Thought) -> None:
        name = thought.branch
        if name not in self.branches:
            self.branches[name] = Branch(name, thought.origin, thought.number)
            if thought.origin:
                parent = self.thoughts[thought.origin - 1].branch
                self._offshoots.setdefault(parent, []).append(name)
        elif name not in self.open:
            self.discarded_with_parent.discard(name)
            branch = self.branches[name]
            self.branches[name] = Branch(name, branch.origin, branch.opened_by)
        self.open[name] = None
        self._members.setdefault(name, []).append(thought.number)

    def _revise(self, old: int, by: int) -> None:
        self.versions[by] = self.versions.setdefault(old, [old])
        self.versions[by].append(by)
        self._undiscarded.setdefault(self.versions[by][0], [old]).append(by)
        self.revised[old] = by
        self.quoting.pop(old, None)
        self._retire(old, by)
        for citer in self.citers.get(old, ()):
            if citer not in self.retired:
                self.stale.setdefault(citer, old)

    def _retire(self, number: int, by: int) -> None:
        thought = self.thoughts[number - 1]
        if number not in self.retired:
            self.retired[number] = by
            self.toggled.append(number)
            self.stale.pop(number, None)
            self._count_confidence(thought, -1)
            self._settle_questions_of(thought)
        self._undercut()[1].append(number)
        self._settle_cases_of(thought)

    def _reinstate(self, number: int) -> None:
        """Its revision went with a branch, so this version stands again."""
        del self.revised[number], self.retired[number]
        self.toggled.append(number)
        thought = self.thoughts[number - 1]
        if thought.notes_of(Quote):
            self.quoting[number] = thought
        self._count_confidence(thought, 1)
        self._settle_questions_of(thought)
        self._settle_cases_of(thought)
        for citer in (number, *self.citers.get(number, ())):
            self.stale.pop(citer, None)
            for cited in () if citer in self.retired else self.thoughts[citer - 1].cites:
                if self.revised.get(cited, 0) > citer:
                    self.stale.setdefault(citer, cited)

    def _settle_questions_of(self, thought: Thought) -> None:
        """A thought has come or gone, and with it its question and its answers."""
        number = thought.number
        for question in filter(self._live_citers.__contains__, (number, *thought.cites)):
            answers = self._live_citers[question]
            if number in self.retired:
                answers.discard(number)
            elif number != question:
                answers.add(number)
            if answers or question in self.retired:
                self.unanswered.pop(question, None)
            else:
                self.unanswered[question] = None

    def _apply_notes(self, thought: Thought) -> None:
        number = thought.number
        closures = []
        for note in thought.notes:
            if isinstance(note, Proposal):
                self._propose(Case(self.next_hypothesis, note.statement or thought.text, number))
                if note.replaces:
                    self.cases[note.replaces].successors.append(number)
                    self._settle(self.cases[note.replaces])
            elif isinstance(note, Verdict):
                case = self.cases[note.hypothesis]
                case.verdicts.append(number)
                case.by_outcome.setdefault(note.outcome, []).append(number)
                case.last_said = note.outcome
                self._settle(case)
            elif isinstance(note, Evidence) and note.hypothesis:
                case = self.cases[note.hypothesis]
                if number not in case.evidence[-1:]:
                    case.evidence.append(number)
                    self._settle(case)
            elif isinstance(note, Closure):
                closures.append(note)
            elif isinstance(note, Quote):
                self.quoting[number] = thought
        if closures:
            self._consolidate(closures, thought)

    def _propose(self, case: Case) -> None:
        self.cases[case.id] = self._by_statement[same(case.statement)] = case
        self.untested[case.id] = None
        self.proposed = max(self.proposed, int(case.id.removeprefix("hyp_")))

    def _settle_cases_of(self, thought: Thought) -> None:
        for note in thought.notes:
            if isinstance(note, Proposal):
                for id in filter(None, (thought.hypothesis, note.replaces)):
                    self._settle(self.cases[id])
            elif isinstance(note, Verdict):
                self._settle(self.cases[note.hypothesis])

    def _settle(self, case: Case) -> None:
        """Work a hypothesis' status out again."""
        before = case.outcome, case.withdrawn
        number = case.verdicts[-1] if case.verdicts else 0
        decisive = case.last_said is not Outcome.INCONCLUSIVE and number not in self.revised
        case.outcome = case.last_said if decisive else None
        while case.successors and case.successors[-1] in self.discarded:
            case.successors.pop()
        successor = self.thoughts[case.successors[-1] - 1] if case.successors else None
        case.replaced_by = successor.hypothesis if successor else None
        case.withdrawn = case.replaced_by is not None or case.thought in self.revised
        if before[1] and not case.withdrawn:  # It stands again, so restating names it.
            self._by_statement[same(case.statement)] = case
        if case.outcome is Outcome.REFUTES:
            case.status = HypothesisStatus.REFUTED
        elif case.withdrawn:
            case.status = HypothesisStatus.REVISED
        elif case.outcome is Outcome.SUPPORTS:
            case.status = HypothesisStatus.VERIFIED
        elif case.evidence or case.verdicts:
            case.status = HypothesisStatus.TESTING
        else:
            case.status = HypothesisStatus.PROPOSED
        if case.outcome or case.withdrawn or case.thought in self.retired:
            self.untested.pop(case.id, None)
        elif case.id not in self.untested:
            self.untested[case.id] = None
            self._undercut()[2].append(case.id)
        if case.outcome and number != case.thought and case.status is not HypothesisStatus.REVISED:
            self.tested[case.id] = None
        else:
            self.tested.pop(case.id, None)
        if (case.outcome, case.withdrawn) != before:
            self._undercut()[1].extend(_overturned(case, before))

    def _consolidate(self, closures: list[Closure], by: Thought) -> None:
        named = {by.branch, *(closure.branch for closure in closures)}
        pending = [(c.branch, c.kept, c.reason or by.text) for c in closures]
        dropped: list[int] = []
        for name, kept, reason in pending:
            self.open.pop(name, None)
            self.discarded_with_parent.discard(name)
            status = BranchStatus.KEPT if kept else BranchStatus.DISCARDED
            was_open = self.branches[name].status is BranchStatus.OPEN
            self.branches[name] = attrs.evolve(
                self.branches[name], status=status, closed_by=by.number, reason=reason
            )
            if kept:
                continue
            if was_open and name not in named:
                self.discarded_with_parent.add(name)
            dropped += self._members.pop(name, ())
            for offshoot in self._offshoots.pop(name, ()):
                already = self.branches[offshoot].status is BranchStatus.DISCARDED
                if offshoot not in named and not already:
                    pending.append((offshoot, False, f"It grew from {name!r}, which was dropped."))
        self.discarded.update(dict.fromkeys(dropped, by.number))
        for number in dropped:
            self._retire(number, by.number)
        for number in dropped:
            if self.thoughts[number - 1].revises:
                standing = self.standing_version(number)
                if standing in self.revised and standing not in self.discarded:
                    self._reinstate(standing)


def _overturned(case: Case, before: tuple[Outcome | None, bool]) -> Iterator[int]:
    """The thoughts that a change in a hypothesis' standing may have ended."""
    outcome, withdrawn = before
    newly_refuted = case.outcome is Outcome.REFUTES and outcome is not Outcome.REFUTES
    if newly_refuted or (case.withdrawn and not withdrawn):
        yield from filter(None, (case.thought, *case.restated))
    if case.outcome:
        # Verdicts from before the last one like this were overturned then.
        alike = case.by_outcome[case.outcome]
        since = alike[-2] if alike[1:] else 0
        contrary = Outcome.SUPPORTS if case.outcome is Outcome.REFUTES else Outcome.REFUTES
        yield from takewhile(since.__lt__, reversed(case.by_outcome.get(contrary, ())))
