"""The path from a model's call to a recorded thought: retry check, route, link, store, reply."""

import time
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from thoughtline.core import rules
from thoughtline.core import validation as v
from thoughtline.core.errors import RuleError, invalid
from thoughtline.core.header import Ability, Brief, Header, Parent, as_brief, random_id
from thoughtline.core.limits import MAX_COUNTER, Limits
from thoughtline.core.notes import Repair
from thoughtline.core.session import (
    DEFAULT_LIMITS,
    Clock,
    Ids,
    Listener,
    Session,
    checked_listener,
    tell,
)
from thoughtline.core.values import Thought
from thoughtline.stores import MemoryStore, Store, Turn
from thoughtline.tools import linking
from thoughtline.tools.base import BaseTool, P, Reply, abridge
from thoughtline.tools.routing import route
from thoughtline.tools.step import Step

# For tools that replace ones with no limits: real chains reach 200 thoughts and 193 branches.
GENEROUS_LIMITS = Limits(thoughts=500, branches=250)

Job = tuple[P, Step, dict[str, Any], list[str], str, str | None]


class Tool(BaseTool[P]):
    """A tool that records thoughts. Set `name`, `description` and `parameters`; write `step`.

    With `strict=True`, a slip that would be repaired is refused. `clock` and `ids` default to
    the store's.
    """

    #: The limits of its sessions, unless the constructor is given others.
    limits: Limits = DEFAULT_LIMITS
    #: What its parameters let a model do. The audit and the guidance ask for nothing else.
    abilities: ClassVar[tuple[str, ...]] = ()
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
        clock: Clock | None = None,
        ids: Ids | None = None,
    ) -> None:
        if store is None:
            store = MemoryStore(clock=clock or time.time, ids=ids or random_id)
        super().__init__(store)
        if limits is not None:
            self.limits = limits
        if not isinstance(self.limits, Limits):
            raise invalid("limits", "a Limits", self.limits)
        self._abilities = tuple(
            v.member("abilities", each, Ability) for each in v.items("abilities", self.abilities)
        )
        self._strict = strict
        self._on_thought = checked_listener(on_thought)
        self._clock, self._ids = clock or store.clock, ids or store.ids
        for name, source in (("clock", self._clock), ("ids", self._ids)):
            if isinstance(source, type) or not callable(source):
                raise invalid(name, "a function, or an instance that can be called", source)

    @abstractmethod
    def step(self, call: P) -> Step:
        """Say what thought a call asks for. To refuse the call, raise a `ReasoningError`."""

    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        """What to tell the model. It must depend on these two alone, as retries run it again."""
        data: dict[str, Any] = {"thought_number": thought.ref, "finished": thought.final}
        if thought.hypothesis:
            data["hypothesis_id"] = thought.hypothesis
        return data

    def start(self, task: str | Brief | None = None, *, conversation: str) -> Session:
        """Prepare the session that the model's next first thought goes to."""
        v.short_text("conversation", conversation)
        return self.store.add(self._new_session(conversation, as_brief(task)))

    def sessions(self, conversation: str) -> list[Session]:
        """This tool's sessions in a conversation, oldest first."""
        v.short_text("conversation", conversation)
        found = self.store.list(conversation=conversation, tool=self.name, limit=MAX_COUNTER)
        return [self.store.open(summary.id) for summary in reversed(found)]

    def _run(
        self,
        call: P,
        values: dict[str, Any],
        repairs: list[str],
        conversation: str,
        call_id: str | None,
    ) -> Reply:
        job = (call, self.step(call), values, repairs, conversation, call_id)
        reply = self.store.transact(conversation, self.name, self._take_turn, job)
        if self._on_thought is not None and reply.thought and not reply.repeated:
            tell(self._on_thought, reply.thought)
        return reply

    def _take_turn(self, turn: Turn, job: Job[P]) -> Reply:
        call, step, content, slips, conversation, call_id = job
        found = self._locate(turn, call)
        if call_id is not None:
            if earlier := turn.answered(call_id, step.text, content):
                return self._answer_again(turn, *earlier)
        elif found is not None and (number := turn.last_call(found, content)):
            return self._answer_again(turn, found, number)
        repairs = slips.copy()  # The store may run this turn again.
        session = self._place(turn, found, job, repairs) or self._new_session(conversation)
        state = session._state
        thought = linking.draft(state, step, self._clock(), repairs)
        if self._strict:
            _refuse_slips(state.next_label, thought, repairs)
        rules.check(state, thought)
        if thought.final:
            self._approve_ending(session, thought)
        state.apply(thought)
        turn.record(session, thought, content, call_id)
        return self._answer(turn, session, thought)

    def _locate(self, turn: Turn, call: P) -> Session | None:
        """The session whose last call this one may repeat."""
        return turn.latest()

    def _place(
        self, turn: Turn, found: Session | None, job: Job[P], repairs: list[str]
    ) -> Session | None:
        """The session that takes the thought, or None for a new one."""
        return route(turn, found, job[1])

    def _approve_ending(self, session: Session, thought: Thought) -> None:
        """Raise to refuse a final thought that the rules allow."""

    def _answer(self, turn: Turn, session: Session, thought: Thought) -> Reply:
        data = self.reply(session, thought)
        if thought.notes and type(thought.notes[-1]) is Repair:  # Repairs come last.
            data["notice"] = " ".join(repair.text for repair in thought.notes_of(Repair))
        return Reply(data, session._state.header.id, thought)

    def _answer_again(self, turn: Turn, session: Session, number: int) -> Reply:
        as_it_was = session if number == session.count else session.snapshot(number)
        reply = self._answer(turn, as_it_was, session.thought(number))
        reply.repeated = True
        return reply

    def _new_session(
        self, conversation: str, brief: Brief | None = None, parent: Parent | None = None
    ) -> Session:
        header = Header(
            self._ids(),
            self._clock(),
            self.limits,
            brief,
            conversation,
            self.name,
            self._abilities,
            parent,
        )
        return Session.restore(header, clock=self._clock)


def _refuse_slips(expected: int, thought: Thought, repairs: list[str]) -> None:
    if repairs:
        problem = f"Nothing was recorded. A lenient tool would say: {' '.join(abridge(repairs))}"
        raise RuleError("needs_repair", problem, "Correct the call and send it again.")
    if thought.label not in (None, expected):
        problem = f"The next number is {expected}, not {thought.label}."
        raise RuleError("wrong_number", problem, "Send it again with that number.")
