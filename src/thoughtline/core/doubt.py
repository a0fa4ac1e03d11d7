"""What a thought rests on, and whether any of that has been revised, refuted or discarded."""

import re
from collections.abc import Iterable, Iterator, Sequence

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
    thought = state.thoughts[number - 1]
    if number in state.revised:
        standing = state.standing_version(number)
        return Doubt(number, "revised", standing if standing > number else state.revised[number])
    if number in state.discarded and not _is_observation(thought):
        return Doubt(number, "discarded", state.discarded[number])
    for note in thought.notes:
        if isinstance(note, Proposal):
            case = state.cases[str(thought.hypothesis)]
            if case.outcome is Outcome.REFUTES and case.verdicts[-1][0] != number:
                return Doubt(number, "refuted", case.verdicts[-1][0])
            if case.replaced_by and case.replaced_by.thought:
                return Doubt(number, "replaced", case.replaced_by.thought)
        elif isinstance(note, Verdict) and note.outcome is not Outcome.INCONCLUSIVE:
            case = state.cases[note.hypothesis]
            if case.outcome not in (None, note.outcome) and case.verdicts[-1][0] != number:
                return Doubt(number, "overturned", case.verdicts[-1][0])
    return None


def _is_observation(thought: Thought) -> bool:
    """What was seen on a branch is still so once the branch is discarded."""
    if thought.kind in (Kind.EVIDENCE, Kind.VERIFICATION):
        return True
    kinds = set(map(type, thought.notes))
    # A quote beside a branch's opening or a proposal backs an option, and goes with it.
    only_quotes = Quote in kinds and thought.origin is None and Proposal not in kinds
    return only_quotes or Verdict in kinds or Evidence in kinds


def _enders(state: State, ending: Doubt) -> set[int]:
    """Every thought that says that the premise has ended. Citing any of them weighs that."""
    number = ending.premise
    found = {
        ending.ended_by,
        *(later for later in state.versions.get(number, ()) if later > number),
    }
    if number in state.discarded:
        found.add(state.discarded[number])
    if ending.fate in ("refuted", "overturned"):
        for note in state.thoughts[ending.ended_by - 1].notes_of(Verdict):
            verdicts = state.cases[note.hypothesis].verdicts
            found.update(n for n, outcome in verdicts if outcome is note.outcome and n > number)
    return found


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
        endings: dict[int, tuple[Doubt, set[int]] | None] = {}
        ended_by: dict[int, int] = {}  # The bits that citing each thought weighs.
        for thought in state.thoughts:
            if thought.kind is Kind.REVIEW or not (cites := cited_by(state, thought)):
                continue
            inherited = weighed = 0
            for cited in cites:
                if cited not in endings:
                    ending = ending_of(state, cited)
                    endings[cited] = (ending, _enders(state, ending)) if ending else None
                if (ended := endings[cited]) is None:
                    inherited |= self._inherited.get(cited, 0)
                    weighed |= self._weighed.get(cited, 0)
                elif not _expects(state, thought, *ended):
                    bit = 1 << len(self._endings)
                    self._endings.append(ended[0])
                    inherited |= bit
                    for ender in ended[1]:
                        ended_by[ender] = ended_by.get(ender, 0) | bit
            if inherited:
                for ender in (thought.number, *cites):
                    weighed |= inherited & ended_by.get(ender, 0)
                self._inherited[thought.number] = inherited
                self._weighed[thought.number] = weighed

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


def _expects(state: State, citer: Thought, ending: Doubt, enders: set[int]) -> bool:
    """Whether a thought is the one that ended what it cites, or was discarded along with it."""
    together = ending.fate == "discarded" and citer.number in state.discarded
    return together or citer.number in enders


def newly_in_doubt(state: State, most: int) -> list[Thought]:
    """Up to `most` live thoughts that the last thought put in doubt, found without a scan."""
    if state.undercut is None or state.undercut[0] != len(state.thoughts):
        return []
    last = state.undercut[0]
    pending = [n for n in dict.fromkeys(state.undercut[1]) if ending_of(state, n)]
    seen = {last, *pending}
    found = []
    for number in pending:
        for citer in state.citers.get(number, ()):
            if citer in seen or (citer in state.discarded and number in state.discarded):
                continue
            seen.add(citer)
            if citer not in state.retired:
                found.append(state.thoughts[citer - 1])
                if len(found) == most:
                    return sorted(found, key=lambda thought: thought.number)
            if ending_of(state, citer) is None:
                pending.append(citer)
    return sorted(found, key=lambda thought: thought.number)
