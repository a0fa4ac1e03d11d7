"""Put a session to an expert, and record the answer."""

import asyncio
from collections.abc import Callable

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import RuleError, invalid
from thoughtline.core.limits import MAX_NAME
from thoughtline.core.session import Listener, Session, tell
from thoughtline.core.values import Thought
from thoughtline.expert.asking import aask, ask
from thoughtline.expert.limits import DEFAULT_BUDGET
from thoughtline.expert.prompt import request_for, verdict_in
from thoughtline.expert.request import Expert, ReviewRequest, ThinkingMode
from thoughtline.expert.terms import Folder, Terms, check_expert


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

    Files are read only under `root`. `budget` caps the prompt, in characters. `timeout` defaults
    to the expert's own, or 300 seconds. Raises `ReviewError` if no review takes place.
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
    terms = await asyncio.to_thread(Terms.of, expert, root, budget, timeout)
    consultation = Consultation(expert, terms, model, temperature, thinking_mode)
    return await consultation.arun(lambda: session)


@attrs.frozen
class Consultation:
    """One review. With `only_of`, it judges that thought, and keeps a rival's review of it."""

    expert: Expert
    terms: Terms
    model: str | None = attrs.field(validator=v.maybe(v.short_text))
    temperature: float | None = attrs.field(validator=v.maybe(v.fraction))
    thinking_mode: ThinkingMode | str | None
    only_of: int | None = None
    on_review: Listener | None = None

    def run(self, load: Callable[[], Session]) -> Thought:
        session, judged, request = self._prepare(load)
        answer = ask(self.expert, request, self.terms.timeout)
        return self._record(session, judged, request, answer)

    async def arun(self, load: Callable[[], Session]) -> Thought:
        session, judged, request = await asyncio.to_thread(self._prepare, load)
        answer = await aask(self.expert, request, self.terms.timeout)
        return await asyncio.to_thread(self._record, session, judged, request, answer)

    def _prepare(self, load: Callable[[], Session]) -> tuple[Session, int, ReviewRequest]:
        check_expert(self.expert)
        mode = self.thinking_mode
        mode = None if mode is None else v.member("thinking_mode", mode, ThinkingMode)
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
        while True:
            number = session.refresh().count + 1
            if self.only_of and (rival := session.review_of(judged)):
                return rival
            try:
                recorded = session.add_review(
                    judged,
                    answer,
                    verdict=verdict,
                    reviewer=reviewer or None,
                    omitted=request.omitted,
                    number=number,
                )
            except RuleError as error:
                if error.code != "wrong_number":
                    raise
            else:
                if self.on_review:
                    tell(self.on_review, recorded)
                return recorded
