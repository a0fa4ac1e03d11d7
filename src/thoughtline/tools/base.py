"""What every tool shares: a declaration, a reader, definitions, and error replies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import ReasoningError, StoreError, invalid
from thoughtline.core.limits import MAX_NAME
from thoughtline.core.values import Thought
from thoughtline.escaping import to_json
from thoughtline.stores import Store
from thoughtline.tools.definitions import Provider, define
from thoughtline.tools.reader import reader_for

P = TypeVar("P")
Arguments = Mapping[str, Any] | str | bytes

_MOST_REPAIRS = 20


@attrs.define(weakref_slot=False)
class Reply:
    """`data` is for the model. The other fields are for your program."""

    data: dict[str, Any]
    session_id: str | None = None
    thought: Thought | None = None
    code: str | None = None
    repeated: bool = False

    @property
    def is_error(self) -> bool:
        """Whether the call was refused. If so, `code` says why."""
        return self.code is not None

    @property
    def text(self) -> str:
        """`data` as JSON."""
        return to_json(self.data)


class BaseTool(ABC, Generic[P]):
    """Anything that a model can call."""

    name: ClassVar[str]
    description: ClassVar[str]
    parameters: type[P]
    #: The JSON type of each key of a reply, for MCP's output schema.
    output: ClassVar[Mapping[str, str]] = {}
    #: What to tell the model for an error code, in place of the advice meant for programmers.
    remedies: ClassVar[Mapping[str, str]] = {}

    _failed: ClassVar[str] = "failed"
    _read_only: ClassVar[bool] = False
    _open_world: bool = False

    def __init__(self, store: Store) -> None:
        for attribute in ("name", "description", "parameters"):
            if not hasattr(self, attribute):
                raise TypeError(f"{type(self).__name__} must set `{attribute}`.")
        if isinstance(store, type) or not hasattr(store, "transact"):
            raise invalid("store", "a Store, such as open_store(path) returns", store)
        self.store = store
        self._reader = reader_for(cast(type, self.parameters))

    def call(self, arguments: Arguments, *, conversation: str, call_id: str | None = None) -> Reply:
        """Take one call from a model. Whatever the model sent, the result is a `Reply`."""
        if (
            type(conversation) is not str
            or len(conversation) > MAX_NAME
            or not conversation.strip()
        ):
            v.short_text("conversation", conversation)
        if call_id is not None and not isinstance(call_id, str):
            raise invalid("call_id", "text", call_id)
        repairs: list[str] = []
        try:
            values = self._reader.read(arguments, repairs)
            call = self._reader.build(values)
            return self._run(call, values, repairs, conversation, call_id or None)
        except ReasoningError as error:
            return self._refusal(error)

    async def acall(
        self, arguments: Arguments, *, conversation: str, call_id: str | None = None
    ) -> Reply:
        """Like `call`, without blocking on I/O. A conversation's calls run in the order begun."""
        work = partial(BaseTool.call, self, arguments, conversation=conversation, call_id=call_id)
        return await self.store.in_order(v.short_text("conversation", conversation), work)

    def definition(self, provider: Provider, *, strict: bool = False) -> Any:
        """The entry for a provider's list of tools: a dict, typed so that every SDK takes it."""
        return define(
            provider,
            self.name,
            self.description,
            self._reader.schema(),
            strict,
            self.output,
            self._read_only,
            self._open_world,
        )

    @abstractmethod
    def _run(
        self,
        call: P,
        values: dict[str, Any],
        repairs: list[str],
        conversation: str,
        call_id: str | None,
    ) -> Reply: ...

    def _refusal(self, error: ReasoningError) -> Reply:
        remedy = self.remedies.get(error.code, error.remedy)
        if error.code == "outcome_unknown":
            remedy = "Send the same call again."
        elif isinstance(error, StoreError):
            remedy = f"Nothing was recorded. Tell the user: {remedy}"
        message = f"{error.problem} {remedy}".rstrip()
        return Reply({"error": message, "status": self._failed}, code=error.code)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


def abridge(repairs: list[str]) -> list[str]:
    """Few enough repairs to tell a model about."""
    unique = list(dict.fromkeys(repairs))
    if len(unique) <= _MOST_REPAIRS:
        return unique
    return [*unique[:_MOST_REPAIRS], f"There were {len(unique) - _MOST_REPAIRS} more slips."]
