"""What every tool shares: a declaration, a reader, definitions, error replies and listeners."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar, cast

import attrs
from typing_extensions import override

from thoughtline.core import validation as v
from thoughtline.core.errors import FormatError, InputError, ReasoningError, StoreError, invalid
from thoughtline.core.listeners import Listener, checked_listener, logger, tell
from thoughtline.core.values import Thought, clip
from thoughtline.escaping import to_json
from thoughtline.stores import Store
from thoughtline.tools.definitions import Provider, define
from thoughtline.tools.reader import reader_for

if TYPE_CHECKING:
    from thoughtline.evidence import Observation
    from thoughtline.stores.queues import Queues

P = TypeVar("P")
Arguments = Mapping[str, Any] | str | bytes
History = Iterable[tuple[str, Arguments]]
#: Ends a history that is known to be whole, for when none of its calls was recorded.
THE_START: tuple[str, Arguments] = ("", "")

_LONGEST_ERROR = 4_000
_LOG_AGAIN_AFTER = 10.0  # Seconds, so that a model that keeps calling can't flood the log.
_CARRY_ON = "Nothing was recorded. Carry on without this tool, and tell the user."
# A store's own words may name paths and hosts, and its remedy is the operator's to apply.
_STORE_FAILURES = {
    "outcome_unknown": "This step may not have been recorded. Send the same call again.",
    "store_locked": "The record is busy. Nothing was recorded. Send the same call again.",
    "store_full": f"The record is full. {_CARRY_ON}",
    "damaged": "That session is damaged, and can't be read. Nothing was recorded. Start afresh.",
}


@attrs.define(weakref_slot=False)
class Reply:
    """A tool's answer to one call. Only `data`, or its JSON in `text`, is for the model.

    Attributes:
        data: The reply's keys and values.
        session_id: The id of the session that the call went to.
        thought: The thought that it made.
        code: If it was refused, why.
        repeated: Whether it was taken as a retry, so that nothing new was recorded.
        conversation: The conversation that it was made in.
        tool: The tool's name.
        agent: The name of the agent that made it.
    """

    data: dict[str, Any]
    session_id: str | None = None
    thought: Thought | None = None
    code: str | None = None
    repeated: bool = False
    conversation: str | None = None
    tool: str | None = None
    agent: str | None = None

    @property
    def is_error(self) -> bool:
        """Whether the call was refused. If so, `code` says why."""
        return self.code is not None

    @property
    def text(self) -> str:
        """`data` as JSON."""
        return to_json(self.data)


ReplyListener = Callable[[Reply], object]


class FollowUp(Protocol):
    """Slow work that completes a reply, such as a review, once the thought is safely stored.

    It may change the reply's `data`. It passes `heard` each further thought that it records.
    """

    def run(self, heard: Callable[[Thought], None]) -> None:
        """Do the work, for `call`."""

    async def arun(self, heard: Callable[[Thought], None]) -> None:
        """Do it without blocking the event loop, for `acall`."""


class ProgramError(InputError):
    """The program's mistake, found in the middle of a call. It is raised, not told to the model."""


@attrs.define(kw_only=True, weakref_slot=False)
class Caller:
    """What the program says about a call. The fields are the keywords of `BaseTool.call`."""

    conversation: str
    call_id: str | None
    agent: str | None
    observed: "Iterable[Observation] | None"
    history: History | None

    def __attrs_post_init__(self) -> None:
        v.short_text("conversation", self.conversation)
        if self.call_id is not None and not isinstance(self.call_id, str):
            raise invalid("call_id", "text", self.call_id)
        if self.agent is not None:
            v.printable("agent", self.agent)
        if self.observed is not None:
            _require_a_list("observed", self.observed)
        if self.history is not None:
            _require_a_list("history", self.history)


def _require_a_list(name: str, value: object) -> None:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise invalid(name, "a list", value)


class BaseTool(ABC, Generic[P]):
    """Anything that a model can call."""

    name: ClassVar[str]
    description: str
    parameters: type[P]
    #: The JSON type of each key of a reply, for MCP's output schema.
    output: ClassVar[Mapping[str, str]] = {}
    #: What to tell the model for an error code, in place of the advice meant for programmers.
    remedies: ClassVar[Mapping[str, str]] = {}
    #: The `status` of an error reply.
    failure_status: ClassVar[str] = "failed"
    #: For MCP: whether making a call twice is the same as making it once.
    idempotent: ClassVar[bool] = False
    #: For MCP: whether a call may reach something outside, such as another model.
    open_world: bool = False
    #: The names of the fields of `parameters` that this instance neither offers nor reads.
    without: frozenset[str] = frozenset()
    #: Whether a call may run slow code of the program's, which `acall` then keeps off the loop.
    may_be_slow: bool = False
    #: Whether the program must pass `observed` with every call.
    needs_observed: bool = False

    _on_thought: Listener | None = None

    def __init__(self, store: Store, on_reply: ReplyListener | None = None) -> None:
        for attribute in ("name", "description", "parameters"):
            if not hasattr(self, attribute):
                raise TypeError(f"{type(self).__name__} must set `{attribute}`.")
        if not isinstance(store, Store):
            raise invalid("store", "a Store, such as open_store(path) returns", store)
        self.store = store
        self._reader = reader_for(cast(type, self.parameters), self.without)
        self._on_reply = checked_listener("on_reply", on_reply)
        self._last_logged = ("", 0.0)

    def call(
        self,
        arguments: Arguments,
        *,
        conversation: str,
        call_id: str | None = None,
        agent: str | None = None,
        observed: "Iterable[Observation] | None" = None,
        history: History | None = None,
    ) -> Reply:
        """Take one call from a model. Whatever the model sent, the result is a `Reply`.

        Args:
            arguments: What the model sent, as a mapping or as JSON.
            conversation: Any text that tells one user's chat from another's.
            call_id: The provider's id for the call, by which a retry is known.
            agent: The caller's name, which keeps its sessions apart from other agents'.
            observed: The tool results that the model has seen, oldest first, for quotes to be
                looked up in. They are read only if there is a quote to look for.
            history: The ids and arguments of this agent's earlier calls to this tool, newest
                first, as the model's messages have them. If the session has gone further than
                that, the messages were rewound, and the call goes to a fork. An empty list
                says that they were rewound to the start. If the calls of a batch may be
                recorded out of order, put its later ones last. At most 100 are read.

        Raises:
            InputError: One of the keywords has the wrong type.
        """
        caller = Caller(
            conversation=conversation,
            call_id=call_id,
            agent=agent,
            observed=observed,
            history=history,
        )
        reply, follow_up = self._take(arguments, caller)
        if self._on_thought is not None and reply.thought and not reply.repeated:
            tell(self._on_thought, reply.thought)
        if follow_up:
            follow_up.run(self._tell_of)
        if self._on_reply is not None:
            tell(self._on_reply, reply)
        return reply

    async def acall(
        self,
        arguments: Arguments,
        *,
        conversation: str,
        call_id: str | None = None,
        agent: str | None = None,
        observed: "Iterable[Observation] | None" = None,
        history: History | None = None,
    ) -> Reply:
        """Like `call`, without blocking the event loop.

        A conversation's calls run in the order in which they began. Plain listeners run in a
        thread, and async ones on the loop.
        """
        from thoughtline.stores.queues import Announcements  # asyncio is slow to import.

        caller = Caller(
            conversation=conversation,
            call_id=call_id,
            agent=agent,
            observed=observed,
            history=history,
        )
        news = Announcements(self._listener_queues, conversation)

        def heard(thought: Thought) -> None:
            news.announce(self._on_thought, thought)

        def work() -> tuple[Reply, FollowUp | None]:
            # Announced from here, so that a recorded thought is heard even if the caller leaves.
            reply, follow_up = self._take(arguments, caller)
            if reply.thought and not reply.repeated:
                heard(reply.thought)
            if follow_up is None:
                news.announce(self._on_reply, reply)
            return reply, follow_up

        reply, follow_up = await self.store.in_order(conversation, work, slow=self.may_be_slow)
        if follow_up:
            await follow_up.arun(heard)
            news.announce(self._on_reply, reply)
        await news.all_heard()
        return reply

    def definition(self, provider: Provider, *, strict: bool = False) -> Any:
        """The entry for a provider's list of tools: a dict, typed so that every SDK takes it.

        Args:
            provider: One of openai, openai-responses, anthropic, gemini and mcp.
            strict: Whether to ask the provider to hold the model to the schema.

        Raises:
            InputError: The provider is not known, or a strict schema can't hold a parameter.
        """
        return define(
            provider,
            name=self.name,
            description=self.description,
            schema=self.schema(),
            strict=strict,
            output=self.output,
            idempotent=self.idempotent,
            open_world=self.open_world,
        )

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of its parameters, as a new dict."""
        return deepcopy(self._reader.schema())

    def follow_up(self, call: P, reply: Reply) -> FollowUp | None:
        """What is left to do once the call is stored. It also runs for a retry."""
        return None

    @abstractmethod
    def _answer(
        self, call: P, values: dict[str, Any], repairs: list[str], caller: Caller
    ) -> Reply: ...

    def _take(self, arguments: Arguments, caller: Caller) -> tuple[Reply, FollowUp | None]:
        if self.needs_observed and caller.observed is None:
            raise InputError(
                "no_observations",
                f"{self.name} requires an observed answer, but this call has no tool results.",
                "Pass observed= with every call (an empty list, before there are any), or turn "
                "require_observed off. Over MCP there are none to pass.",
            )
        repairs: list[str] = []
        follow_up = None
        try:
            values = self._reader.read(arguments, repairs)
            call = self._reader.build(values)
            reply = self._answer(call, values, repairs, caller)
        except ProgramError:
            raise
        except ReasoningError as error:
            reply = self._refusal(error)
        reply.conversation, reply.tool, reply.agent = caller.conversation, self.name, caller.agent
        if reply.code is None:
            follow_up = self.follow_up(call, reply)
        return reply, follow_up

    def _tell_of(self, thought: Thought) -> None:
        if self._on_thought is not None:
            tell(self._on_thought, thought)

    @cached_property
    def _listener_queues(self) -> "Queues":
        from thoughtline.stores.queues import Queues

        queues: Queues = vars(self).setdefault("_listener_queues", Queues())
        return queues

    def _refusal(self, error: ReasoningError) -> Reply:
        if isinstance(error, StoreError) or (
            type(error) is FormatError and error.code == "damaged"
        ):
            self._log(error)
            message = _STORE_FAILURES.get(error.code, f"The record is unavailable. {_CARRY_ON}")
        else:
            message = f"{error.problem} {self.remedies.get(error.code, error.remedy)}".rstrip()
        data = {"error": clip(message, _LONGEST_ERROR), "status": self.failure_status}
        return Reply(data, code=error.code)

    def _log(self, error: ReasoningError) -> None:
        message, now = f"({error.code}) {error}", time.monotonic()
        if message != self._last_logged[0] or now > self._last_logged[1] + _LOG_AGAIN_AFTER:
            self._last_logged = message, now
            logger().error("The store failed a call to %s: %s", self.name, message)

    @override
    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


def from_the_program(name: str, items: Iterable[Any], kind: type) -> Iterator[Any]:
    """The items of an argument that is read lazily, with any fault in them a `ProgramError`."""
    try:
        for item in items:
            if not isinstance(item, kind):
                raise invalid(f"Each item of {name}", f"of the type {kind.__name__}", item)
            yield item
    except ReasoningError as error:
        raise ProgramError(error.code, error.problem, error.remedy) from error
