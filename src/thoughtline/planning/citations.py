"""Which thoughts a conclusion rests on."""

import re

from thoughtline.core.session import Session
from thoughtline.core.values import Thought

_NUMBER = r"#?[0-9]{1,9}\b(?![.,][0-9]{3}\b|\.[0-9]|%)"
_SPAN = rf"{_NUMBER}(?: ?(?:[-\u2013]|to|through) ?{_NUMBER})?"
_CITATION = re.compile(rf"thought(?: ?({_NUMBER})|s ?({_SPAN}(?:(?:, ?|,? (?:and|&) ){_SPAN})*))")
# The end of another word, or the verb, as in "we thought 3 workers were enough".
_NOT_THE_NOUN = re.compile(
    r"(?:\w|\b(?:i|we|you|he|she|they|had|have|first|initially|originally) )\Z"
)
_ENDS = re.compile(r"([0-9]+)(?: ?(?:[-\u2013]|to|through) ?#?([0-9]+))?")
_WIDEST_SPAN = 100


def cited_by(session: Session, conclusion: Thought) -> list[int]:
    """The numbers that it cites, as links or in its text, where they are labels."""
    labels: dict[int, None] = {}
    text = conclusion.text.lower()
    for citation in _CITATION.finditer(text):
        if _NOT_THE_NOUN.search(text, max(citation.start() - 12, 0), citation.start()):
            continue
        for first, last in _ENDS.findall(citation[1] or citation[2]):
            start = int(first)
            end = min(int(last or first), start + _WIDEST_SPAN)
            labels.update(dict.fromkeys(range(start, end + 1)))
    named = (_earlier(session, label, conclusion) for label in labels)
    return list(dict.fromkeys([*conclusion.cites, *filter(None, named)]))


def _earlier(session: Session, label: int, conclusion: Thought) -> int | None:
    number = session._state.find(label, conclusion.branch)
    if number != conclusion.number:
        return number
    namesakes = (t for t in reversed(session.thoughts) if t.label == label and t is not conclusion)
    return next((thought.number for thought in namesakes), None)


def foundation(session: Session, conclusion: Thought) -> set[int]:
    """The conclusion, what it cites, and what the live ones among those cite in turn."""
    state = session._state
    reached = {conclusion.number}
    pending = cited_by(session, conclusion)
    while pending:
        number = pending.pop()
        if number not in reached:
            reached.add(number)
            if number not in state.retired:
                pending += state.thoughts[number - 1].cites
    return reached
