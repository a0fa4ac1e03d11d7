"""The `thinkdeep` tool: an investigation in steps, then an independent review."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import attrs
from typing_extensions import Unpack, override

from thoughtline.core import notes as n
from thoughtline.core import validation as v
from thoughtline.core.errors import FormatError, InputError, ReasoningError, StoreError
from thoughtline.core.listeners import in_the_background, logger
from thoughtline.core.session import Session
from thoughtline.core.values import Kind, Thought
from thoughtline.expert.consultation import Consultation
from thoughtline.expert.request import (
    DEFAULT_BUDGET,
    SCORES,
    Expert,
    Folder,
    Level,
    ReviewError,
    Terms,
    ThinkingMode,
    check_expert,
    timed_out,
)
from thoughtline.tools import thinkdeep_reply as replies
from thoughtline.tools.base import FollowUp, Reply
from thoughtline.tools.fitting import add_notice
from thoughtline.tools.parameters import (
    Counter,
    Fraction,
    Name,
    Reference,
    Shape,
    Unreadable,
    means_absent,
    param,
    squash,
)
from thoughtline.tools.pipeline import GENEROUS_LIMITS, OUT_OF_THOUGHTS, Tool, ToolOptions
from thoughtline.tools.routing import ByNumber, ByToken
from thoughtline.tools.step import NEXT, NO_FLAG, NO_NUMBER, NO_TOTAL, Step, redacted

if TYPE_CHECKING:
    from concurrent.futures import Future

_LONGEST_SEVERITY = 40
# Any word is kept as it was written. These say where the usual others rank.
_RANKS = {
    **{severity.value: severity for severity in n.Severity},
    **dict.fromkeys(("blocker", "fatal", "severe"), n.Severity.CRITICAL),
    **dict.fromkeys(("major", "error", "important"), n.Severity.HIGH),
    **dict.fromkeys(("moderate", "warning", "warn"), n.Severity.MEDIUM),
    **dict.fromkeys(("minor", "info", "trivial", "nit"), n.Severity.LOW),
}


def _severity(value: Any, *_: Any) -> str | None:
    if not isinstance(value, str) or len(value) > _LONGEST_SEVERITY:
        raise Unreadable
    if means_absent(value):
        return None
    return squash(value) if squash(value) in _RANKS else value.strip()


@attrs.define
class IssueArgument:
    description: str
    severity: Annotated[str, Shape(_severity, "a word", {"type": "string"})] | None = param(
        "critical, high, medium or low.", default=None
    )


@attrs.define(weakref_slot=False)
class ThinkDeepCall:
    step: str = param("What you examined or decided in this step.")
    step_number: Counter = param(
        "This step's number. 1 starts an investigation.", default=NEXT, if_missing=NO_NUMBER
    )
    total_steps: Counter | None = param(
        "Steps you expect in all. Change it freely.", default=None, if_missing=NO_TOTAL
    )
    next_step_required: bool = param(
        "False on the step that concludes.", default=True, if_missing=NO_FLAG
    )
    findings: str | None = param(
        "What this step showed.", default=None, if_missing="this step has none"
    )
    confidence: Level | None = None
    hypothesis: str | None = param("Your working theory. New text replaces it.", default=None)
    continuation_id: Name | None = param(
        "From your last reply. Never invent one.", default=None, recorded=False
    )
    backtrack_from_step: Reference | None = param(
        "An earlier step that this one replaces, findings and all.", default=None
    )
    problem_context: str | None = param("Background, once, on step 1.", default=None)
    focus_areas: tuple[str, ...] = param("What to concentrate on.", default=())
    files_checked: tuple[str, ...] = param("Paths you looked at.", default=())
    relevant_files: tuple[str, ...] = param("Paths that matter.", default=())
    relevant_context: tuple[str, ...] = param("Functions or settings that matter.", default=())
    issues_found: tuple[IssueArgument, ...] = ()
    images: tuple[str, ...] = param("Paths or base64.", default=())
    use_assistant_model: bool = param(
        "Final step: false skips the review.", default=True, recorded=False
    )
    model: str | None = param(
        "Final step: the reviewer. Omit for the default.", default=None, recorded=False
    )
    temperature: Fraction | None = param(
        "Final step: the reviewer's, 0 to 1.", default=None, recorded=False
    )
    thinking_mode: ThinkingMode | None = param(
        "Final step: the reviewer's effort.", default=None, recorded=False
    )


class ThinkDeep(Tool[ThinkDeepCall]):
    """An investigation whose conclusion an expert reviews.

    It takes the arguments of `Tool`, and these.

    Args:
        expert: Who reviews. With none, the final reply says that there was no review.
        models: The reviewers that the calling model may choose from.
        root: The folder whose files the expert may be sent.
        budget: The most characters in the expert's prompt.
        timeout: How many seconds to wait for a review. By default, the expert's own, or 300.
        thinking_mode: How hard the expert thinks, unless a call says. By default, the expert's
            own setting, which for a `ModelExpert` is high.
        require_review: Review every conclusion at that effort, whatever the model sends.

    Raises:
        InputError: An argument is not valid, or a review is required with no expert.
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
    router: ClassVar[ByNumber] = ByToken()
    output: ClassVar[Mapping[str, str]] = replies.OUTPUT
    remedies: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(OUT_OF_THOUGHTS, "Conclude now, with next_step_required false."),
        "max_revisions": "Send it without backtrack_from_step.",
    }
    failure_status: ClassVar[str] = "thinkdeep_failed"

    def __init__(
        self,
        *,
        expert: Expert | None = None,
        models: Iterable[str] = (),
        root: Folder | None = None,
        budget: int = DEFAULT_BUDGET,
        timeout: float | None = None,
        thinking_mode: ThinkingMode | str | None = None,
        require_review: bool = False,
        **options: Unpack[ToolOptions],
    ) -> None:
        super().__init__(**options)
        if expert is not None:
            check_expert(expert)
        elif require_review:
            raise InputError("invalid_value", "A review is required of nobody.", "Pass an expert.")
        self._expert, self.open_world = expert, expert is not None
        self._models = v.each("models", models, v.short_text)
        self._terms = Terms.of(expert, root, budget, timeout)
        self._require_review = v.flag("require_review", require_review)
        self._thinking_mode = ThinkingMode.checked(thinking_mode)
        self._under_way: dict[tuple[str, int], Future[Thought]] = {}

    @override
    def step(self, call: ThinkDeepCall) -> Step:
        final, revises = not call.next_step_required, call.backtrack_from_step
        return Step(
            text=call.step,
            number=call.step_number,
            total=call.total_steps,
            final=final,
            revises=revises,
            kind=Kind.CONCLUSION if final and not revises else None,
            confidence=SCORES[call.confidence] if call.confidence else None,
            notes=[*_notes(call)],
            theory=call.hypothesis,
            token=call.continuation_id,
        )

    @override
    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        return replies.progress(session, thought)

    @override
    def follow_up(self, call: ThinkDeepCall, reply: Reply) -> FollowUp | None:
        if call.next_step_required or reply.thought is None:
            return None
        load, number = partial(self.store.open, str(reply.session_id)), reply.thought.number
        with _reporting_failure(reply), _logging_failure(reply):
            if reply.repeated and (review := load().review_of(number)):
                replies.add_review(reply, review)
            elif not (call.use_assistant_model or self._require_review):
                replies.add_no_review(reply, "use_assistant_model was false.")
            elif self._expert is None:
                replies.add_no_review(reply, "No expert is set up.")
            else:
                consultation = self._consultation(self._expert, call, reply, number)
                return _Review(consultation, load, reply, number, self._under_way)
        return None

    def _consultation(
        self, expert: Expert, call: ThinkDeepCall, reply: Reply, number: int
    ) -> Consultation:
        model = call.model if call.model in self._models else None
        if call.model and not model:
            choice = f"Choose from {', '.join(self._models)}." if self._models else "Omit model."
            notice = f"That model is not allowed, so the default reviewer was asked. {choice}"
            add_notice(reply.data, notice)
        mode = (None if self._require_review else call.thinking_mode) or self._thinking_mode
        redact = self.redact
        return Consultation(
            expert=expert,
            terms=self._terms,
            model=model,
            temperature=call.temperature,
            thinking_mode=mode,
            only_of=number,
            redact=(lambda text: redacted(text, redact)) if redact else None,
        )


def _notes(call: ThinkDeepCall) -> Iterator[n.Note]:
    if call.findings:
        yield n.Finding(call.findings)
    if call.problem_context:
        yield n.Background(call.problem_context)
    yield from map(n.Focus, dict.fromkeys(call.focus_areas))
    files = dict.fromkeys(call.files_checked, False) | dict.fromkeys(call.relevant_files, True)
    yield from (n.File(path, relevant) for path, relevant in files.items())
    yield from map(n.Symbol, dict.fromkeys(call.relevant_context))
    for issue in call.issues_found:
        rank = _RANKS.get(issue.severity or "")
        yield n.Issue(issue.description, rank, None if issue.severity == rank else issue.severity)
    yield from map(n.Image, dict.fromkeys(call.images))


@attrs.frozen
class _Review:
    """A review outlives the call that asked for it, and a resend joins it.

    Clients give up on a call after a minute or so, and a good review can take longer.
    """

    consultation: Consultation
    load: Callable[[], Session]
    reply: Reply
    number: int
    under_way: "dict[tuple[str, int], Future[Thought]]"

    def run(self, heard: Callable[[Thought], None]) -> None:
        outcome, is_ours = self._join()
        if is_ours:
            with self._settling(outcome):
                consultation = attrs.evolve(self.consultation, on_review=heard)
                outcome.set_result(self._stored() or consultation.run(self.load))
        with _reporting_failure(self.reply):
            try:
                review = outcome.result(self.consultation.terms.timeout)
            except TimeoutError:
                raise timed_out(self.consultation.terms.timeout) from None
            replies.add_review(self.reply, review)

    async def arun(self, heard: Callable[[Thought], None]) -> None:
        import asyncio  # Slow to import.

        async def review() -> None:
            with self._settling(outcome):
                consultation = attrs.evolve(self.consultation, on_review=heard)
                stored = await asyncio.to_thread(self._stored)
                outcome.set_result(stored or await consultation.arun(self.load))

        outcome, is_ours = self._join()
        if is_ours:
            task = in_the_background(review())
            task.add_done_callback(lambda _: self._leave(outcome))  # It may never have begun.
        with _reporting_failure(self.reply):
            replies.add_review(self.reply, await asyncio.wrap_future(outcome))

    def _stored(self) -> Thought | None:
        """A resend's review may have begun and ended since this call was recorded."""
        return self.load().review_of(self.number)

    def _join(self) -> "tuple[Future[Thought], bool]":
        from concurrent.futures import Future  # It imports logging, which is slow.

        ours: Future[Thought] = Future()
        ours.set_running_or_notify_cancel()  # So that a caller who leaves can't cancel it.
        outcome = self.under_way.setdefault((str(self.reply.session_id), self.number), ours)
        return outcome, outcome is ours

    @contextmanager
    def _settling(self, outcome: "Future[Thought]") -> Iterator[None]:
        try:
            with _logging_failure(self.reply):
                yield
        except Exception as error:  # noqa: BLE001 - each caller that is waiting reports it
            self._forget(outcome)
            outcome.set_exception(error)
        finally:
            self._leave(outcome)

    def _forget(self, outcome: "Future[Thought]") -> None:
        key = str(self.reply.session_id), self.number
        if self.under_way.get(key) is outcome:
            del self.under_way[key]

    def _leave(self, outcome: "Future[Thought]") -> None:
        self._forget(outcome)
        if not outcome.done():
            outcome.set_exception(ReviewError("review_failed", "The review was interrupted."))


@contextmanager
def _logging_failure(reply: Reply) -> Iterator[None]:
    try:
        yield
    except ReasoningError as error:
        logger().warning("No review of %s: %s", reply.session_id, error)
        raise


@contextmanager
def _reporting_failure(reply: Reply) -> Iterator[None]:
    """The step is stored by now, so a review that fails must not make the call an error."""
    try:
        yield
    except ReviewError as error:
        replies.add_no_review(reply, str(error), retry=error.code != "review_refused")
    except ReasoningError as error:
        is_private = isinstance(error, StoreError | FormatError) and error.code != "unknown_session"
        reason = "The record is unavailable." if is_private else error.problem
        replies.add_no_review(reply, reason, retry=True)
