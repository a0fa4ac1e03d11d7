"""What a thought rests on, and whether any of that has been revised, refuted or discarded."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

import attrs

from thoughtline.core.notes import Evidence, Outcome, Proposal, Quote, Verdict
from thoughtline.core.state import State
from thoughtline.core.values import Kind, Thought

_NUMBER = r"#?[0-9]{1,9}\b(?![.,][0-9]{3}\b|\.[0-9]|%)"
_SPAN = rf"{_NUMBER}(?: ?(?:[-\u2013]|to|through) ?{_NUMBER})?"
_SEVERAL = rf"{_SPAN}(?:(?:, ?|,? (?:and|&) ){_SPAN})*"
_CITATION = re.compile(rf"(thought|step)(?: ?({_NUMBER})|s ?({_SEVERAL}))")
# The end of another word, or the verb, as in "we thought 3 workers were enough".
_NOT_THE_NOUN = re.compile(
    r"(?:\w|\b(?:i|we|you|he|she|they|had|have|first|initially|originally) )\Z"
)
# An answer's own list ("Step 1: ..."), and a step of something else ("step 3 of the build").
_OPENS_A_CLAUSE = re.compile(r"(?:\A|[\n.:;,])[\s*#>-]*\Z")
_HEADS_A_LIST_ITEM = re.compile(r"\**(?::|\)| [-\u2013\u2014] |\. |\.\n)")
_ENDS = re.compile(r"([0-9]+)(?: ?(?:[-\u2013]|to|through) ?#?([0-9]+))?")
_WIDEST_SPAN = 100


@attrs.frozen
class Doubt:
    """Why a thought can't be relied on.

    Attributes:
        premise: The number of a thought that it rests on, directly or through others.
        fate: What became of that: "revised", "discarded", "refuted", "replaced" or "overturned".
        ended_by: The number of the thought that did so.
    """

    premise: int
    fate: str
    ended_by: int

    @property
    def took_its_links(self) -> bool:
        """Whether the premise is gone altogether. One that proved wrong still has its grounds."""
        return self.fate in ("revised", "discarded")


Endings = list[tuple[Doubt, Sequence[int]]]


def cited_by(state: State, thought: Thought) -> Sequence[int]:
    """The numbers that a thought cites. The conclusion may also name labels in its text."""
    if not (thought.final and thought is state.last):
        return thought.cites
    named = (_earlier(state, label, thought) for label in _labels_in(thought.text.lower()))
    return [*dict.fromkeys([*thought.cites, *filter(None, named)])]


def _labels_in(text: str) -> Iterable[int]:
    labels: dict[int, None] = {}
    for citation in _CITATION.finditer(text):
        start, end = citation.span()
        before = text[max(start - 12, 0) : start]
        if _NOT_THE_NOUN.search(before):
            continue
        if citation[1] == "step" and (
            text.startswith(" of ", end)
            or (_HEADS_A_LIST_ITEM.match(text, end) and _OPENS_A_CLAUSE.search(before))
        ):
            continue
        for first, last in _ENDS.findall(citation[2] or citation[3]):
            highest = min(int(last or first), int(first) + _WIDEST_SPAN)
            labels.update(dict.fromkeys(range(int(first), highest + 1)))
    return labels


def _earlier(state: State, label: int, conclusion: Thought) -> int | None:
    number = state.find(label, conclusion.branch)
    if number != conclusion.number:
        return number
    namesakes = (t for t in reversed(state.thoughts) if t.label == label and t is not conclusion)
    return next((thought.number for thought in namesakes), None)


def ending_of(state: State, number: int) -> Doubt | None:
    """What has ended a thought as something to rest on, if anything has."""
    return next((doubt for doubt, _ in _endings(state, number)), None)


def _endings(state: State, number: int) -> Iterator[tuple[Doubt, Sequence[int]]]:
    """Each thing that has ended a thought, with a list in which every later thought says the same.

    A thought can have several: a hypothesis is often refuted, and then revised or discarded.
    """
    thought = state.thoughts[number - 1]
    if number in state.revised:
        standing = state.standing_version(number)
        ended_by = standing if standing > number else state.revised[number]
        yield Doubt(number, "revised", ended_by), state.versions[number]
    if number in state.discarded and (number in state.revised or not _is_observation(thought)):
        yield Doubt(number, "discarded", state.discarded[number]), ()
    if thought.hypothesis is None and not thought.notes:
        return
    said = {verdict.hypothesis: verdict.outcome for verdict in thought.notes_of(Verdict)}
    case = state.cases.get(thought.hypothesis or "")
    if case and (case.thought == number or thought.kind is Kind.HYPOTHESIS):
        if case.outcome is Outcome.REFUTES and said.get(case.id) is not Outcome.REFUTES:
            yield Doubt(number, "refuted", case.verdicts[-1]), case.by_outcome[case.outcome]
        if case.successors:
            yield Doubt(number, "replaced", case.successors[-1]), case.successors
    for id, outcome in said.items():
        case = state.cases[id]
        if case.outcome and outcome not in (case.outcome, Outcome.INCONCLUSIVE):
            yield Doubt(number, "overturned", case.verdicts[-1]), case.by_outcome[case.outcome]


def _is_observation(thought: Thought) -> bool:
    """What was seen on a branch is still so once the branch is discarded."""
    if thought.kind in (Kind.EVIDENCE, Kind.VERIFICATION):
        return True
    kinds = set(map(type, thought.notes))
    # A quote beside a branch's opening or a proposal backs an option, and goes with it.
    only_quotes = Quote in kinds and thought.origin is None and Proposal not in kinds
    return only_quotes or Verdict in kinds or Evidence in kinds


class Doubts:
    """Follows every citation of an ended thought up through the thoughts that rest on it.

    Each such citation is one bit, so that what a thought inherits is the OR of what it cites.
    A thought weighs a citation by citing both something that inherits it and what ended it.
    """

    def __init__(self, state: State) -> None:
        self._endings: list[Doubt] = []
        self._inherited: dict[int, int] = {}
        self._weighed: dict[int, int] = {}
        if state.undercut is None:  # Nothing has ever been ended.
            return
        steps = (thought for thought in state.thoughts if thought.kind is not Kind.REVIEW)
        cites = {t.number: numbers for t in steps if (numbers := cited_by(state, t))}
        endings = {n: [*_endings(state, n)] for n in set().union(*cites.values())}
        bits_of: defaultdict[int, int] = defaultdict(int)  # The citations of each ended thought.
        for citer, numbers in cites.items():
            own, knows = 0, {citer, *numbers}
            for cited in numbers:
                if _raises_doubt(state, citer, knows, endings[cited]):
                    bit = 1 << len(self._endings)
                    self._endings.append(endings[cited][0][0])
                    bits_of[cited] |= bit
                    own |= bit
            self._inherited[citer] = own
        weighs = _bits_by_ender(bits_of, endings)
        for citer, numbers in cites.items():
            inherited, weighed = self._inherited[citer], 0
            for cited in numbers:
                if not (endings[cited] and endings[cited][0][0].took_its_links):
                    inherited |= self._inherited.get(cited, 0)
                    weighed |= self._weighed.get(cited, 0)
            for ended_by in (citer, *numbers):
                weighed |= inherited & weighs.get(ended_by, 0)
            self._inherited[citer], self._weighed[citer] = inherited, weighed

    def about(self, numbers: Iterable[int]) -> list[Doubt]:
        """The doubts of these thoughts taken together: what one weighs is weighed for all."""
        inherited = weighed = 0
        for number in numbers:
            inherited |= self._inherited.get(number, 0)
            weighed |= self._weighed.get(number, 0)
        bits = reversed(f"{inherited & ~weighed:b}")
        found = {ending for ending, bit in zip(self._endings, bits, strict=False) if bit == "1"}
        return sorted(found, key=lambda doubt: doubt.premise)

    def thoughts(self) -> Iterator[int]:
        """The numbers of the thoughts that have a doubt."""
        return (n for n, bits in self._inherited.items() if bits & ~self._weighed[n])


def _raises_doubt(state: State, citer: int, knows: Set[int], endings: Endings) -> bool:
    """Whether citing a thought with these endings leaves the citer in doubt."""
    if not endings or (endings[0][0].fate == "discarded" and citer in state.discarded):
        return False
    return not _weighs(knows, endings)


def _weighs(knows: Set[int], endings: Endings) -> bool:
    """Whether one of the thoughts that a citer `knows`, itself included, tells of an ending."""
    for doubt, alike in endings:
        if doubt.ended_by in knows:
            return True
        later = bisect_right(alike, doubt.premise)
        # Either can run to thousands, so the shorter one is walked.
        if len(alike) - later < len(knows):
            if not knows.isdisjoint(alike[later:]):
                return True
        elif any(bisect_right(alike, n, later) > bisect_left(alike, n, later) for n in knows):
            return True
    return False


def _bits_by_ender(bits_of: Mapping[int, int], endings: Mapping[int, Endings]) -> dict[int, int]:
    """The citations that each thought answers, by saying that their premise has ended."""
    weighs: defaultdict[int, int] = defaultdict(int)
    # Many premises share one list, such as a long chain of versions, so each is walked once.
    lists: dict[int, tuple[Sequence[int], set[int]]] = {}
    for premise, bits in bits_of.items():
        for doubt, alike in endings[premise]:
            weighs[doubt.ended_by] |= bits
            lists.setdefault(id(alike), (alike, set()))[1].add(premise)
    for alike, premises in lists.values():
        waiting, earlier = sorted(premises, reverse=True), 0
        for ended_by in alike:
            while waiting and waiting[-1] < ended_by:
                earlier |= bits_of[waiting.pop()]
            weighs[ended_by] |= earlier
    return weighs


def newly_in_doubt(state: State, ended: Iterable[int]) -> Iterator[int]:
    """The live thoughts that rest on those which the last thought `ended`, nearest first.

    The last thought itself leads, if it cites something ended and does not weigh that.
    """
    last, now = state.thoughts[-1], len(state.thoughts)
    cited = ([*_endings(state, number)] for number in last.cites)
    knows = {now, *last.cites}
    if any(_raises_doubt(state, now, knows, endings) for endings in cited):
        yield now
    pending: list[tuple[int, Endings]] = []
    for number in filter(state.citers.__contains__, dict.fromkeys(ended)):
        endings = [*_endings(state, number)]
        # If it ended twice, the first time reported these. An earlier discard may not have,
        # since it spares what was seen.
        ending_thoughts = {
            d.ended_by for d, _ in endings if d.fate != "discarded" or d.ended_by == now
        }
        if len(ending_thoughts) == 1:
            pending.append((number, endings))
    seen = {now}
    for number, endings in pending:
        for citer in state.citers.get(number, ()):
            if citer in seen:
                continue
            knows = {citer, *state.thoughts[citer - 1].cites}
            if number == endings[0][0].premise:
                is_in_doubt = _raises_doubt(state, citer, knows, endings)
            else:
                is_in_doubt = not _weighs(knows, endings)
            if is_in_doubt:
                seen.add(citer)
                if citer not in state.retired:
                    yield citer
                if not ((ending := ending_of(state, citer)) and ending.took_its_links):
                    pending.append((citer, endings))
