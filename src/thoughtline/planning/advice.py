"""What to tell a model after each thought. None of it scans the session.

The audit words its findings with the same sentences, so that its verdict is no surprise.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from thoughtline.core.header import Ability
from thoughtline.core.notes import (
    Aspect,
    Check,
    Decision,
    Evidence,
    Gap,
    Note,
    Quote,
    QuoteStatus,
    Verdict,
)
from thoughtline.core.session import MOST_NAMED, Progress, Session
from thoughtline.core.values import Hypothesis, HypothesisStatus, Thought, clip
from thoughtline.planning.answers import is_contrary, meets_the_brief, unchecked
from thoughtline.planning.wording import quote_status, quoted

LOW_CONFIDENCE = 0.5
_NEAR_LIMIT = 3
_BRANCHES_NAMED = 3
_MOST_OF_A_KIND = 3


def guidance(session: Session) -> str:
    """The one most useful next step, in a line."""
    progress = session.progress()
    if near := _near_the_limit(progress):
        return near
    advice = next(_loose_ends(session, progress), None)
    if progress.finished:
        return f"Finished, with a loose end. {advice}" if advice else "Finished: give your answer."
    return advice or "Continue with the next step."


def outstanding(session: Session, *, observed: bool = False) -> list[str]:
    """What still stands between an unfinished session and a passing audit, most urgent first.

    It gives up to three things of each kind. The audit itself has the last word, since that
    depends on what the answer cites.

    Args:
        session: The session.
        observed: Only an answer that rests on a quote from a tool's result will do.
    """
    progress = session.progress()
    found = [near] if (near := _near_the_limit(progress)) else []
    failed = session.failed_checks()
    if session.header.allows(Ability.PLAN):
        found += [failed_check(session, *each) for each in failed[:_MOST_OF_A_KIND]]
        found += [unchecked_item(*each) for each in islice(unchecked(session), _MOST_OF_A_KIND)]
        found += map(open_question, open_questions(session, MOST_NAMED)[:_MOST_OF_A_KIND])
    quotes = [(t, quote) for t in session.last_quoting() for quote in t.notes_of(Quote)]
    matched = {quote.text for _, quote in quotes if quote.tool}
    flawed = dict.fromkeys(t for t, q in quotes if _is_missing(q) and q.text not in matched)
    for thought in [t for t in flawed if not session.discarded_by(t.number)][:_MOST_OF_A_KIND]:
        found.append(f"Thought {thought.ref} has a quote that no result holds: revise it.")
    found += _loose_ends(session, progress)
    if progress.branch_count == progress.open_count == 1:
        found.append(f"Branch {quoted(progress.open_branches[0])} is still open.")
    found += _contradictions(session)
    if observed and not any(quote.is_observation for _, quote in quotes):
        found.append("The answer needs a quote from a tool's result.")
    elif not (progress.tested or progress.untested or meets_the_brief(session, failed)) and all(
        _is_missing(quote) for _, quote in quotes
    ):
        found.append("The answer needs a quote from a tool's result, or a tested hypothesis.")
    return found


def what_was_undercut(session: Session) -> dict[str, list[int] | list[str]]:
    """Reply keys for the thoughts that the last one put in doubt, and hypotheses it reopened."""
    in_doubt, reopened = session.undercut()
    keys: dict[str, list[int] | list[str]] = {}
    if in_doubt:
        keys["in_doubt"] = [thought.ref for thought in in_doubt]
    if reopened:
        keys["reopened"] = reopened
    return keys


def _near_the_limit(progress: Progress) -> str | None:
    if progress.finished or progress.thoughts_left > _NEAR_LIMIT:
        return None
    if progress.thoughts_left <= 0:
        return "The thought limit is reached: conclude now."
    return f"The thought limit is near ({progress.thoughts_left} left): move to a conclusion."


def _loose_ends(session: Session, progress: Progress) -> Iterator[str]:
    allows = session.header.allows
    if progress.stale and allows(Ability.REVISE):
        yield stale_thought(*progress.stale[0])
    if progress.untested and allows(Ability.VERIFY):
        yield from map(untested_hypothesis, progress.untested[:_MOST_OF_A_KIND])
    if progress.average_confidence < LOW_CONFIDENCE:
        yield low_confidence(progress.average_confidence)
    has_a_rival = progress.branch_count > 1 or progress.finished
    if progress.open_count and has_a_rival and allows(Ability.CONSOLIDATE):
        yield open_branches(progress.open_branches, progress.open_count)


def _contradictions(session: Session) -> Iterator[str]:
    """What speaks against the hypothesis that the last thought is about."""
    last = session.last
    if last and last.hypothesis and (hypothesis := session.hypothesis(last.hypothesis)):
        recent = {*hypothesis.verdicts[-MOST_NAMED:], *hypothesis.evidence[-MOST_NAMED:]}
        weighed = {*last.cites}
        if hypothesis.verdicts:
            weighed.update(session.thought(hypothesis.verdicts[-1]).cites, hypothesis.verdicts[-1:])
        against = [
            number
            for number in sorted(recent - weighed)
            if not session.revised_by(number)
            and any(_goes_against(note, hypothesis) for note in session.thought(number).notes)
        ]
        if against:
            yield ignored(session, hypothesis.id, against)


def _goes_against(note: Note, hypothesis: Hypothesis) -> bool:
    if not isinstance(note, Verdict | Evidence) or note.hypothesis != hypothesis.id:
        return False
    if isinstance(note, Verdict):
        return is_contrary(note, hypothesis)
    return note.supports is False and hypothesis.status is HypothesisStatus.VERIFIED


def _is_missing(quote: Quote) -> bool:
    return quote.status is QuoteStatus.MISSING


def open_questions(session: Session, most: int | None = None) -> list[Thought]:
    """The questions that no thought cites, or the latest `most`, less those listed as gaps."""

    def is_a_gap(thought: Thought) -> bool:
        wordings = [thought.text, *(entry.objective for entry in thought.notes_of(Decision))]
        listed = (session.standing_on(Gap(text)) for text in wordings if text)
        return bool(thought.notes_of(Gap)) or any(listed)

    return [thought for thought in session.unanswered(most) if not is_a_gap(thought)]


def stale_thought(thought: Thought, old: Thought, new: Thought) -> str:
    return (
        f"Revise thought {thought.ref}: it cites thought {old.ref}, "
        f"which thought {new.ref} replaced."
    )


def untested_hypothesis(id: str) -> str:
    return f"Test {id} and record a verdict on it."


def low_confidence(average: float) -> str:
    return f"Average confidence is low ({average}): gather evidence on the least certain step."


def open_branches(names: Sequence[str], count: int) -> str:
    listed = ", ".join(repr(clip(name)) for name in names[:_BRANCHES_NAMED])
    if count > _BRANCHES_NAMED:
        listed += f" and {count - _BRANCHES_NAMED} more"
    return f"Consolidate: keep or discard each open branch ({listed})."


def failed_check(session: Session, number: int, check: Check) -> str:
    who = f"Thought {session.thought(number).ref}" if number else "The earlier session"
    subject = quoted(check.item, 200) if check.item else f"{check.aspect} as a whole"
    return f"{who} failed {subject}: change the plan and check that again."


def unchecked_item(aspect: Aspect, item: str) -> str:
    return f"Check the plan against {quoted(item, 200)} ({aspect})."


def open_question(thought: Thought) -> str:
    return f"Thought {thought.ref} asks a question: cite it in an answer, or list a gap."


def ignored(session: Session, id: str, numbers: Iterable[int]) -> str:
    refs = [str(session.thought(number).ref) for number in islice(numbers, MOST_NAMED)]
    subject = f"Thoughts {', '.join(refs)} go" if refs[1:] else f"Thought {refs[0]} goes"
    return f"{subject} against the verdict on {id}: cite that too, and say why the verdict holds."


def bad_quote(thought: Thought, quote: Quote) -> str:
    way_out = "Quote it exactly, or leave it out" if _is_missing(quote) else "Quote the latest run"
    if quote.typed:
        way_out = "Quote output that the call itself does not contain, such as the whole line"
    if not thought.final:
        way_out += f", in a revision of thought {thought.ref}"
    return f"The quote {quoted(quote.text)} is {quote_status(quote)}. {way_out}."
