"""The path from a model's call to a recorded thought: route, retry check, link, approve, reply."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
from typing_extensions import TypedDict, override

from thoughtline.core import validation as v
from thoughtline.core.errors import ReasoningError, RuleError, invalid, too_large
from thoughtline.core.header import (
    Brief,
    Header,
    as_brief,
    checked_abilities,
    looks_random,
    random_id,
)
from thoughtline.core.limits import MAX_COUNTER, Limits
from thoughtline.core.listeners import Listener, checked_listener
from thoughtline.core.metadata import freeze
from thoughtline.core.notes import Quote, Repair, Unresolved
from thoughtline.core.rules import Draft
from thoughtline.core.session import DEFAULT_LIMITS, Clock, Ids, Session
from thoughtline.core.values import Thought
from thoughtline.stores import MemoryStore, Store, Turn
from thoughtline.stores.records import Content
from thoughtline.stores.timeline import CallKey, Remembered, Timeline
from thoughtline.tools import retries, runaway
from thoughtline.tools.base import (
    THE_START,
    BaseTool,
    Caller,
    History,
    P,
    ProgramError,
    Reply,
    ReplyListener,
    from_the_program,
)
from thoughtline.tools.fitting import abridge, add_notice
from thoughtline.tools.linking import link
from thoughtline.tools.routing import ByNumber, Route
from thoughtline.tools.step import Redact, Step, redacted

if TYPE_CHECKING:
    from thoughtline.evidence import Results

# For tools that replace ones with no limits: real chains reach 200 thoughts and 193 branches,
# and in some each thought revises the one before.
GENEROUS_LIMITS = Limits(thoughts=500, branches=250, revisions=500)
OUT_OF_THOUGHTS = ("max_thoughts", "runaway")
MAX_QUOTES = 100

_HISTORY_READ = 100
_START_KEY = ("", Content({}))
_REPEATED = "This is the same as your last call, so it was not recorded again."
_PASSED_OVER = "An earlier session is damaged, so it was passed over."


class ToolOptions(TypedDict, total=False):
    """The keywords of `Tool`, for a subclass that adds its own to pass on."""

    store: Store | None
    limits: Limits | None
    strict: bool
    on_thought: Listener | None
    on_reply: ReplyListener | None
    redact: Redact | None
    clock: Clock | None
    ids: Ids | None


@attrs.define(kw_only=True, weakref_slot=False)
class _Job:
    """One call, read and ready for its turn. The turn may be run more than once."""

    step: Step
    content: Content
    repairs: list[str]
    caller: Caller
    now: float
    results: "Results | None" = None
    quotes: tuple[Quote, ...] = ()
    history: Remembered[CallKey] | None = None


class Tool(BaseTool[P]):
    """A tool that records thoughts. Set `name`, `description` and `parameters`; write `step`.

    Args:
        store: Where it keeps sessions. By default, a `MemoryStore` of its own.
        limits: The limits of its sessions.
        strict: Refuse a mistake in a call, instead of repairing it.
        on_thought: A plain or async function that hears each new thought, once.
        on_reply: A plain or async function that hears every reply, refusals included.
        redact: Takes a text and returns it without its secrets. It is applied to every text
            before that is stored.
        clock: Gives the time. By default, the store's.
        ids: Gives sessions' ids. By default, the store's.

    Raises:
        InputError: An argument has the wrong type.
    """

    #: The limits of its sessions, unless the constructor is given others.
    limits: Limits = DEFAULT_LIMITS
    #: What its parameters let a model do. The audit and the guidance ask for nothing else.
    abilities: tuple[str, ...] = ()
    #: How it finds a step's session: `ByNumber()`, `ByHandle()` or `ByToken()`.
    router: ClassVar[ByNumber] = ByNumber()
    remedies: ClassVar[Mapping[str, str]] = {
        "max_thoughts": "Give your answer now.",
        "max_branches": "Continue a branch that is open, or go on without one.",
    }

    def __init__(
        self,
        *,
        store: Store | None = None,
        limits: Limits | None = None,
        strict: bool = False,
        on_thought: Listener | None = None,
        on_reply: ReplyListener | None = None,
        redact: Redact | None = None,
        clock: Clock | None = None,
        ids: Ids | None = None,
    ) -> None:
        if store is None:
            store = MemoryStore(clock=clock or time.time, ids=ids or random_id)
        super().__init__(store, on_reply)
        self.limits = v.instance(Limits)("limits", self.limits if limits is None else limits)
        self.redact = None if redact is None else v.function("redact", redact)
        self._abilities = checked_abilities(self.abilities)
        self._strict = strict
        self._repeats = runaway.Repeats()
        self._on_thought = checked_listener("on_thought", on_thought)
        self._clock = v.function("clock", clock or store.clock)
        self._ids = v.function("ids", ids or store.ids)
        if redact is not None or not str(self.approve.__module__).startswith("thoughtline."):
            self.may_be_slow = True

    @abstractmethod
    def step(self, call: P) -> Step:
        """Say what thought a call asks for. To refuse the call, raise a `ReasoningError`."""

    def approve(self, session: Session, thought: Thought) -> None:
        """See a copy of the session with the new thought in it, before that is stored.

        To refuse the thought, raise a `ReasoningError`. At the thought limit, a final thought
        that is refused with the code `gates_failed` ends the session as unresolved. No lock is
        held, and it runs again if another writer gets in first.
        """

    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        """What to tell the model. It must depend on these two alone, as retries run it again."""
        data: dict[str, Any] = {"thought_number": thought.ref, "finished": thought.final}
        if thought.hypothesis:
            data["hypothesis_id"] = thought.hypothesis
        return data

    def start(
        self,
        task: str | Brief | None = None,
        *,
        conversation: str,
        metadata: Mapping[str, Any] | None = None,
        agent: str | None = None,
    ) -> Session:
        """Prepare the session that the model's next first thought goes to.

        It takes the place of any that was prepared before and not used.

        Args:
            task: Its brief.
            conversation: The chat that it is for.
            metadata: Your own JSON values.
            agent: The agent that it is for. By default, whichever calls.

        Raises:
            InputError: An argument has the wrong type.
            StoreError: The store is full, or failed.
        """
        caller = Caller(
            conversation=conversation, call_id=None, agent=agent, observed=None, history=None
        )
        route = Route(None, brief=as_brief(task), metadata=freeze(metadata))
        if self.redact:
            route.brief = redacted(route.brief, self.redact)
            route.metadata = freeze(redacted(route.metadata, self.redact))
        header = self._new_header(route, caller, self._clock())

        def prepare(turn: Turn, header: Header) -> None:
            turn.bind(Session.restore(header), all_agents=agent is None)

        self.store.transact(conversation, self.name, prepare, header, agent)
        return self.store.open(header.id)

    def sessions(self, conversation: str) -> list[Session]:
        """This tool's sessions in a conversation, oldest first. A damaged one is left out.

        Raises:
            InputError: `conversation` is not text, or is blank.
        """
        v.short_text("conversation", conversation)
        found = self.store.list(conversation=conversation, tool=self.name, limit=MAX_COUNTER)
        return self.store.open_each(summary.id for summary in reversed(found))

    # Before the turn

    @override
    def _answer(self, call: P, values: dict[str, Any], repairs: list[str], caller: Caller) -> Reply:
        step = self.step(call)
        if step.unresolved:
            step = attrs.evolve(step, final=True)
        job = _Job(
            step=redacted(step, self.redact) if self.redact else step,
            content=self._content(values),
            repairs=repairs,
            caller=caller,
            now=self._clock(),
        )
        if step.quotes:
            texts = dict.fromkeys(v.each("quotes", step.quotes, v.text))
            if len(texts) > MAX_QUOTES:
                raise too_large("quotes", MAX_QUOTES, "items")
            job.quotes = tuple(map(self._results(job).look_up, texts))
        if caller.history is not None:
            job.history = Remembered(self._identify_calls(caller.history))
        return self.store.transact(caller.conversation, self.name, self._turn, job, caller.agent)

    def _content(self, values: dict[str, Any]) -> Content:
        for name in self._reader.unrecorded:
            values.pop(name, None)
        content = Content(values)
        if self.redact:
            content.digest()  # So that only the hash is kept, even in memory.
        return content

    def _results(self, job: _Job) -> "Results":
        from thoughtline.evidence import Observation, Results  # Most calls never need it.

        if job.results is None:
            observed = job.caller.observed
            checked = (
                None if observed is None else from_the_program("observed", observed, Observation)
            )
            job.results = Results(checked, own_tools=[self.name], redact=self._redact_text)
        return job.results

    @cached_property
    def _redact_text(self) -> Redact | None:
        redact = self.redact
        return (lambda text: redacted(text, redact)) if redact else None

    def _identify_calls(self, history: History) -> Iterator[CallKey]:
        for call in islice(from_the_program("history", history, tuple), _HISTORY_READ):
            if len(call) != 2 or not isinstance(call[0], str):
                error = invalid("Each item of history", "a call's id and its arguments", call)
                raise ProgramError(error.code, error.problem, error.remedy)
            if call is THE_START:
                yield _START_KEY
                return
            try:
                yield call[0], self._content(self._reader.read(call[1], []))
            except ReasoningError:
                yield call[0], Content({})

    # The turn

    def _turn(self, turn: Turn, job: _Job) -> Reply:
        step = job.step
        if job.history is not None:
            self._follow_history(turn, job, job.history)
        route = self.router.route(turn, step, job.now)
        call_id = job.caller.call_id and f"{route.id_prefix}{job.caller.call_id}"
        if repeated := self._repeat(turn, route, job, call_id):
            return repeated
        if call_id and route.session and route.session.finished and not turn.timeline:
            route.session = retries.where_it_parts(turn, route.session, step, call_id, self._ids)
        pace = runaway.watch(turn, route.session, step, self.limits.thoughts, job.now)
        session = route.session or Session.restore(self._new_header(route, job.caller, job.now))
        repairs = [*job.repairs, route.repair] if route.repair else job.repairs.copy()
        draft = link(session, step, repairs)
        if self._strict:
            _refuse_mistakes(session, draft, repairs)
        repairs += filter(None, (route.remark, pace, _PASSED_OVER if turn.damaged else None))
        draft.agent, draft.time = job.caller.agent, job.now
        if job.quotes or repairs:
            told = map(self._redact_text or str, abridge(repairs))
            draft.notes = (*draft.notes, *job.quotes, *map(Repair, told))
        thought = session.add(draft)
        if thought.final and job.caller.observed is not None:
            session, thought = self._look_again(turn, session, draft, job)
        try:
            self.approve(session, thought)
        except ReasoningError as error:
            if error.code == "gates_failed" and session.thoughts_left < 0:
                draft.notes = (Unresolved(), *draft.notes)
                session = turn.undo(session)
                thought = session.add(draft)
            elif route.session is None and (step.terms or step.continues):
                # The model will send the step again, but perhaps not the brief.
                self._attach(turn, turn.undo(session), route)
                return attrs.evolve(self._refusal(error), session_id=session.id)
            else:
                raise
        if route.bound:
            self._attach(turn, session, route)
        turn.record(session, thought, job.content, call_id or None)
        return self._reply(turn, session, session, thought, step)

    def _attach(self, turn: Turn, session: Session, route: Route) -> None:
        (turn.bind if route.bound else turn.attach)(session)

    def _follow_history(self, turn: Turn, job: _Job, calls: Remembered[CallKey]) -> None:
        timeline = Timeline(turn, calls, self.router.resends_final, self._ids)
        if timeline.is_empty and any(calls) and _START_KEY not in calls:
            return  # They may be another agent's calls, and this one's may have been trimmed.
        if job.caller.call_id:
            timeline.notice_replay((job.caller.call_id, job.content), job.caller.agent)
        turn.timeline = timeline

    def _repeat(self, turn: Turn, route: Route, job: _Job, call_id: str | None) -> Reply | None:
        """The first answer again, if the call is a retry."""
        place = None
        if call_id:
            place = turn.answered(call_id, job.content)
            if place and retries.is_another_tasks(turn, route, call_id, *place):
                place = None
        goes_by_content = not call_id or (job.step.final and self.router.resends_final)
        is_proven = place is not None
        if goes_by_content and not (place or route.starts_over):
            session = route.named or turn.latest()
            if session and (number := turn.last_call(session, job.content)):
                place = session, number
        if place is None:
            return None
        session, number = place
        may_be_new = number == session.count and not (call_id and looks_random(call_id))
        if may_be_new and self._evidence_has_changed(session, job):
            return None
        as_it_was = session if number == session.count else session.snapshot(number)
        reply = self._reply(turn, session, as_it_was, session.thought(number), job.step)
        reply.repeated = True
        if not is_proven:
            add_notice(reply.data, _REPEATED)
        if not job.step.final and (pace := self._repeats.watch(turn, session, bool(call_id))):
            add_notice(reply.data, pace)
        return reply

    def _look_again(
        self, turn: Turn, session: Session, draft: Draft, job: _Job
    ) -> tuple[Session, Thought]:
        """Put on the final thought each quote that the answer rests on, if its status changed."""
        if changed := self._changed_quotes(session, job):
            draft.notes = (*changed[:MAX_QUOTES], *draft.notes)
            session = turn.undo(session)
            session.add(draft)
        return session, session.thought(session.count)

    def _changed_quotes(self, session: Session, job: _Job) -> list[Quote]:
        if not (session.finished and session.standing(Quote)):
            return []
        from thoughtline.planning.answers import Basis

        earlier = [quote for quote in Basis(session).quotes if quote not in job.quotes]
        now = map(self._results(job).look_again, earlier)
        return [new for old, new in zip(earlier, now, strict=True) if _differs(old, new)]

    def _evidence_has_changed(self, session: Session, job: _Job) -> bool:
        """Whether the last call's quotes fare differently now. If so, its reply is out of date."""
        if job.caller.observed is None:
            return False
        before = {quote.text: quote for quote in session.thought(session.count).notes_of(Quote)}
        now = {quote.text: quote for quote in job.quotes}
        differs = any(_differs(before.get(text, quote), quote) for text, quote in now.items())
        return differs or bool(self._changed_quotes(session, job))

    def _reply(
        self, turn: Turn, session: Session, as_it_was: Session, thought: Thought, step: Step
    ) -> Reply:
        data = self.reply(as_it_was, thought)
        if thought.notes:
            if report := _report(as_it_was, thought):
                data.setdefault("quotes", report)
            if repairs := thought.notes_of(Repair):
                data["notice"] = " ".join(repair.text for repair in repairs)
        self.router.complete(turn, session, step, data)
        return Reply(data, session.id, thought)

    def _new_header(self, route: Route, caller: Caller, now: float) -> Header:
        return Header(
            id=self._ids(),
            created=now,
            limits=self.limits,
            brief=route.brief,
            conversation=caller.conversation,
            tool=self.name,
            abilities=self._abilities,
            parent=route.parent,
            metadata=route.metadata,
        )


def _differs(old: Quote, new: Quote) -> bool:
    return (old.status, old.rerun_failed) != (new.status, new.rerun_failed)


def _is_merely_outdated(quote: Quote) -> bool:
    return quote.status == "outdated" and not quote.rerun_failed


def _report(session: Session, thought: Thought) -> list[str]:
    """What came of a thought's quotes. That a fix has outdated an earlier one is no news."""
    if not (quotes := thought.notes_of(Quote)):
        return []
    from thoughtline.planning.wording import quote_status, quoted

    if thought.final:
        earlier = {q.text for number, q in session.standing(Quote) if number < thought.number}
        quotes = [q for q in quotes if q.text not in earlier or not _is_merely_outdated(q)]
    # Those that need attention come first, so that none of them is left out.
    ordered = sorted(quotes, key=lambda quote: quote.status == "found" and not quote.rerun_failed)
    lines = [f"{quoted(quote.text, 40)} is {quote_status(quote)}" for quote in ordered]
    return abridge(lines, "quotes")


def _refuse_mistakes(session: Session, draft: Draft, repairs: list[str]) -> None:
    if repairs:
        problem = f"Nothing was recorded. A lenient tool would say: {' '.join(abridge(repairs))}"
        raise RuleError("needs_repair", problem, "Correct the call and send it again.")
    if draft.label not in (None, session.next_label):
        problem = f"The next number is {session.next_label}, not {draft.label}."
        raise RuleError("wrong_number", problem, "Send it again with that number.")
