"""The `thinkdeep` tool: an investigation in steps, then an independent review."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import ReasoningError
from thoughtline.core.limits import Limits
from thoughtline.core.session import Clock, Ids, Listener, Session
from thoughtline.core.values import Thought
from thoughtline.expert.request import (
    DEFAULT_BUDGET,
    Expert,
    Folder,
    ReviewError,
    Terms,
    check_expert,
)
from thoughtline.stores import Store, Turn
from thoughtline.tools import thinkdeep_reply as replies
from thoughtline.tools.base import Arguments, Reply
from thoughtline.tools.pipeline import GENEROUS_LIMITS, Job, Tool
from thoughtline.tools.routing import route
from thoughtline.tools.step import Step
from thoughtline.tools.thinkdeep_call import UNRECORDED, ThinkDeepCall
from thoughtline.tools.thinkdeep_theory import set_theory

if TYPE_CHECKING:
    from thoughtline.expert.consultation import Consultation

_UNKNOWN_ID = "That continuation_id is not known here, so it was ignored: use the one in a reply."
_FINISHED = (
    "The last investigation is finished, so this step starts a new one. "
    "To add to a finished one, send its continuation_id."
)


@attrs.define
class _Unreviewed(Reply):
    """A final step is stored, and its review is to run once the store has been let go."""

    consultation: "Consultation" = attrs.field(kw_only=True)

    def settled(self) -> Reply:
        return Reply(self.data, self.session_id, self.thought, None, self.repeated)


class ThinkDeep(Tool[ThinkDeepCall]):
    """An investigation whose conclusion `expert` reviews.

    The calling model may pick the reviewer from `models`. Paths that it names are read only under
    `root`. `budget` and `timeout` are as for `thoughtline.expert.review`.
    """

    name = "thinkdeep"
    description = (
        "Keep a record of an investigation that the user can read: each step's findings, the "
        "files and issues involved, your working theory and your confidence. Use it for hard "
        "bugs, regressions, security questions and design choices. Do not use it for look-ups or "
        "one-step tasks. Send one step per call, do the work between calls, and pass back "
        "continuation_id. When a step proves wrong, replace it (backtrack_from_step). Conclude "
        "with next_step_required false: the reply sums up the case and carries an independent "
        "review, or says why there is none."
    )
    parameters = ThinkDeepCall
    limits = GENEROUS_LIMITS
    abilities = ("revise", "propose", "estimate")
    output: ClassVar[Mapping[str, str]] = replies.OUTPUT
    remedies: ClassVar[Mapping[str, str]] = {
        "max_thoughts": "To go on, restart at step_number 1 with no continuation_id.",
        "max_revisions": "Send it without backtrack_from_step.",
    }
    _failed = "thinkdeep_failed"

    def __init__(
        self,
        *,
        expert: Expert | None = None,
        models: Iterable[str] = (),
        root: Folder | None = None,
        budget: int = DEFAULT_BUDGET,
        timeout: float | None = None,
        store: Store | None = None,
        limits: Limits | None = None,
        strict: bool = False,
        on_thought: Listener | None = None,
        clock: Clock | None = None,
        ids: Ids | None = None,
    ) -> None:
        super().__init__(
            store=store, limits=limits, strict=strict, on_thought=on_thought, clock=clock, ids=ids
        )
        if expert is not None:
            check_expert(expert)
        self._expert, self._open_world = expert, expert is not None
        self._models = v.each("models", models, v.short_text)
        self._terms = Terms.of(expert, root, budget, timeout)

    def call(self, arguments: Arguments, *, conversation: str, call_id: str | None = None) -> Reply:
        """Take one call from a model. A final step waits for its review."""
        reply = Tool.call(self, arguments, conversation=conversation, call_id=call_id)
        if type(reply) is not _Unreviewed:
            return reply
        with _reporting_failure(reply):
            review = reply.consultation.run(partial(self.store.open, str(reply.session_id)))
            replies.add_review(reply.data, review)
        return reply.settled()

    async def acall(
        self, arguments: Arguments, *, conversation: str, call_id: str | None = None
    ) -> Reply:
        """Like `call`, without blocking. Later calls do not queue behind a review."""
        reply = await super().acall(arguments, conversation=conversation, call_id=call_id)
        if type(reply) is not _Unreviewed:
            return reply
        with _reporting_failure(reply):
            review = await reply.consultation.arun(partial(self.store.open, str(reply.session_id)))
            replies.add_review(reply.data, review)
        return reply.settled()

    def step(self, call: ThinkDeepCall) -> Step:
        return call.as_step()

    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        return replies.progress(session, thought)

    def _run(
        self,
        call: ThinkDeepCall,
        values: dict[str, Any],
        repairs: list[str],
        conversation: str,
        call_id: str | None,
    ) -> Reply:
        for name in UNRECORDED:
            values.pop(name, None)
        if call.continuation_id:
            call.continuation_id = call.continuation_id.strip()
        reply = Tool._run(self, call, values, repairs, conversation, call_id)
        if call.next_step_required or "expert_analysis" in reply.data:
            return reply
        if not call.use_assistant_model:
            replies.add_no_review(reply.data, "use_assistant_model was false.")
        elif self._expert is None:
            replies.add_no_review(reply.data, "No expert is set up.")
        else:
            return self._awaiting_review(self._expert, call, reply)
        return reply

    def _take_turn(self, turn: Turn, job: Job[ThinkDeepCall]) -> Reply:
        call, step, content, slips, conversation, call_id = job
        token = call.continuation_id
        # A model that asks again for a review makes a new call, with a new id.
        found = self._locate(turn, call) if step.final or (token and call_id) else None
        if found and step.final and (number := turn.last_call(found, content)):
            reply = self._answer_again(turn, found, number)
        else:
            if call_id and found and _names(turn, call, found):
                # The content leaves the token out, so this tells two investigations' calls apart.
                job = (call, step, content, slips, conversation, f"{found.id} {call_id}")
            reply = Tool._take_turn(self, turn, job)
        if reply.repeated and token:
            if resumed := turn.resume(token):
                turn.attach(resumed)
            else:
                replies.add_notice(reply.data, _UNKNOWN_ID)
        return reply

    def _locate(self, turn: Turn, call: ThinkDeepCall) -> Session | None:
        resumed = turn.resume(call.continuation_id) if call.continuation_id else None
        return resumed or turn.latest()

    def _place(
        self, turn: Turn, found: Session | None, job: Job[ThinkDeepCall], repairs: list[str]
    ) -> Session | None:
        call, step, session = job[0], job[1], found
        if not (found and _names(turn, call, found)):
            if call.continuation_id:
                repairs.append(_UNKNOWN_ID)
            session = route(turn, found, step)
            if session and session._state.finished:
                repairs.append(_FINISHED)
                session = None
        if call.hypothesis:
            set_theory(step, call.hypothesis, session._state if session else None)
        return session

    def _answer(self, turn: Turn, session: Session, thought: Thought) -> Reply:
        reply = Tool._answer(self, turn, session, thought)
        reply.data["continuation_id"] = turn.token(session)
        return reply

    def _answer_again(self, turn: Turn, session: Session, number: int) -> Reply:
        reply = super()._answer_again(turn, session, number)
        if session.thought(number).final and (review := session.review_of(number)):
            replies.add_review(reply.data, review)
        return reply

    def _awaiting_review(self, expert: Expert, call: ThinkDeepCall, reply: Reply) -> Reply:
        from thoughtline.expert.consultation import Consultation  # asyncio is slow to import.

        model = call.model if call.model in self._models else None
        if call.model and not model:
            choice = f"Choose from {', '.join(self._models)}." if self._models else "Omit model."
            notice = f"That model is not allowed, so the default reviewer was asked. {choice}"
            replies.add_notice(reply.data, notice)
        consultation = Consultation(
            expert,
            self._terms,
            model,
            call.temperature,
            call.thinking_mode,
            only_of=reply.thought.number if reply.thought else None,
            on_review=self._on_thought,
        )
        return _Unreviewed(
            reply.data, reply.session_id, reply.thought, None, reply.repeated,
            consultation=consultation,
        )  # fmt: skip


def _names(turn: Turn, call: ThinkDeepCall, session: Session) -> bool:
    return call.continuation_id is not None and call.continuation_id == turn.token(session)


@contextmanager
def _reporting_failure(reply: Reply) -> Iterator[None]:
    """The step is stored by now, so a review that fails must not make the call an error."""
    try:
        yield
    except ReasoningError as error:
        import logging

        reason = str(error) if isinstance(error, ReviewError) else error.problem
        replies.add_no_review(reply.data, reason, retry=True)
        logging.getLogger("thoughtline").warning("No review of %s: %s", reply.session_id, reason)
