"""Puts a session to an expert, and records the answer.

What is slow to import, such as asyncio, is imported when the first review needs it.
"""

import re
from collections.abc import Callable

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import RuleError, invalid
from thoughtline.core.limits import MAX_NAME
from thoughtline.core.listeners import Listener, tell
from thoughtline.core.notes import Opinion
from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.expert.request import (
    DEFAULT_BUDGET,
    Answer,
    Expert,
    Folder,
    ReviewRequest,
    Terms,
    ThinkingMode,
    check_expert,
)

_OPINION = r"(?:agrees?|disagrees?|needs?[ _-]more)(?![a-z])"
_VERDICT = re.compile(
    rf"""
    (?P<starts_line>^[ \t#*_-]{{0,10}}(?:final[ ]|overall[ ])?)?
    (?:"verdict" | (?<!['"`\u2018\u201c])verdict)  # A key in JSON, or a label that is not quoted.
    [ \t\r*_]{{0,6}} [:\n=\u2013\u2014-]
    (?:[\W_]{{0,8}} (?P<opinion>{_OPINION})
       (?P<another>[^\w\n]{{0,8}}(?:or[^\w\n]{{1,8}})?{_OPINION}(?![ ](?!or\b)\w))?
    )?""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_QUOTED = re.compile(r"^[ \t]*>.*", re.MULTILINE)
_OPINIONS = {"a": Opinion.AGREES, "d": Opinion.DISAGREES, "n": Opinion.NEEDS_MORE}


def review(
    session: Session,
    expert: Expert,
    *,
    model: str | None = None,
    temperature: float | None = None,
    thinking_mode: ThinkingMode | str | None = None,
    root: Folder | None = None,
    budget: int = DEFAULT_BUDGET,
    timeout: float | None = None,
) -> Thought:
    """Have `expert` judge the session as it stands, and return the review that it now holds.

    Args:
        session: The session to judge. It need not be finished.
        expert: A plain or async function from a `ReviewRequest` to text.
        model: Passed on to the expert, and recorded as the reviewer.
        temperature: Passed on to the expert. From 0 to 1.
        thinking_mode: Passed on to the expert.
        root: The folder whose files the expert may be sent. With none, no file is read.
        budget: The most characters in the prompt.
        timeout: Seconds to wait. Defaults to the expert's own `timeout`, or 300.

    Raises:
        ReviewError: The expert failed, refused, took too long or said nothing.
        InputError: An argument is not valid.
        RuleError: The session is empty.
        LimitError: The session is full.
    """
    terms = Terms.of(expert, root, budget, timeout)
    return Consultation(expert, terms, model, temperature, thinking_mode).run(lambda: session)


async def areview(
    session: Session,
    expert: Expert,
    *,
    model: str | None = None,
    temperature: float | None = None,
    thinking_mode: ThinkingMode | str | None = None,
    root: Folder | None = None,
    budget: int = DEFAULT_BUDGET,
    timeout: float | None = None,
) -> Thought:
    """Like `review`, without blocking the event loop."""
    import asyncio

    terms = await asyncio.to_thread(Terms.of, expert, root, budget, timeout)
    consultation = Consultation(expert, terms, model, temperature, thinking_mode)
    return await consultation.arun(lambda: session)


@attrs.frozen
class Consultation:
    """One review, ready to run.

    Attributes:
        expert: Who reviews.
        terms: What the operator allows.
        model: Passed on to the expert, as are `temperature` and `thinking_mode`.
        only_of: The number of the thought to judge, in place of the latest. If another writer
            stores a review of it first, that review is returned and this one is dropped.
        on_review: Told of the review once it is stored.
    """

    expert: Expert
    terms: Terms
    model: str | None = attrs.field(validator=v.maybe(v.short_text))
    temperature: float | None = attrs.field(validator=v.maybe(v.fraction))
    thinking_mode: ThinkingMode | str | None
    only_of: int | None = None
    on_review: Listener | None = None
    redact: Callable[[str], str] | None = None

    def run(self, load: Callable[[], Session]) -> Thought:
        """Review the session that `load` gives. It raises what `review` raises."""
        from thoughtline.expert.waiting import ask

        session, judged, request = self._prepare(load)
        answer = ask(self.expert, request, self.terms.timeout)
        return self._record(session, judged, request, answer)

    async def arun(self, load: Callable[[], Session]) -> Thought:
        """Like `run`, without blocking the event loop."""
        import asyncio

        from thoughtline.expert.waiting import aask

        session, judged, request = await asyncio.to_thread(self._prepare, load)
        answer = await aask(self.expert, request, self.terms.timeout)
        return await asyncio.to_thread(self._record, session, judged, request, answer)

    def _prepare(self, load: Callable[[], Session]) -> tuple[Session, int, ReviewRequest]:
        from thoughtline.expert.prompt import request_for

        check_expert(self.expert)
        mode = ThinkingMode.checked(self.thinking_mode)
        if not isinstance(session := load(), Session):
            raise invalid("session", "a Session", session)
        case = session.refresh().snapshot(self.only_of)
        if case.last is None:
            raise RuleError("empty_session", "There is nothing to review.", "Add a thought first.")
        request = attrs.evolve(
            request_for(case, self.terms),
            model=self.model,
            temperature=self.temperature,
            thinking_mode=mode,
        )
        case.add_review(case.last.number, "A trial, so that a full session costs no request.")
        return session, case.last.number, request

    def _record(
        self, session: Session, judged: int, request: ReviewRequest, answer: str
    ) -> Thought:
        name = self.model or getattr(self.expert, "model", None)
        reviewer = name[:MAX_NAME].strip() if isinstance(name, str) else None
        verdict = verdict_in(answer)
        omitted = request.omitted + (answer.omitted if isinstance(answer, Answer) else ())
        text = str(answer)
        if self.redact:
            text, omitted = self.redact(text), tuple(map(self.redact, omitted))
        while True:  # The number makes the write fail if another came since the look for a review.
            number = session.refresh().count + 1
            if self.only_of and (earlier := session.review_of(judged)):
                return earlier
            try:
                recorded = session.add_review(
                    judged,
                    text,
                    verdict=verdict,
                    reviewer=reviewer or None,
                    omitted=omitted,
                    number=number,
                )
            except RuleError as error:
                if error.code != "wrong_number":
                    raise
            else:
                if self.on_review:
                    tell(self.on_review, recorded)
                return recorded


def verdict_in(answer: str) -> Opinion | None:
    """The answer's last verdict. A quotation, or the list of choices, is not one."""
    found = _VERDICT.finditer(_QUOTED.sub("", answer))
    # A verdict line that can't be read is still the last word: no earlier mention stands in for it.
    stated = [each for each in found if each["opinion"] or each["starts_line"] is not None]
    if not stated or not stated[-1]["opinion"] or stated[-1]["another"]:
        return None
    return _OPINIONS[stated[-1]["opinion"][0].lower()]
