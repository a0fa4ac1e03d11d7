"""What a store does: for a program, and for a tool in the middle of a call."""

import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import StoreError, invalid, preview
from thoughtline.core.header import Brief, random_id
from thoughtline.core.limits import Limits
from thoughtline.core.session import Clock, Ids, Listener, Session, checked_listener
from thoughtline.core.values import Thought

if TYPE_CHECKING:
    from thoughtline.stores.queues import Queues

T = TypeVar("T")
Content = Mapping[str, Any]

WINDOW = 16
TITLE_WIDTH = 200


@attrs.frozen
class Summary:
    """A line in a store's listing. `position` counts sessions in the order they were stored."""

    id: str
    title: str
    created: float
    updated: float
    count: int
    finished: bool
    conversation: str | None
    tool: str | None
    position: int


class Turn(Protocol):
    """One tool's view of one conversation, for the length of one atomic step.

    The tool applies a thought to a session from here, then calls `record`.
    """

    def latest(self) -> Session | None:
        """The session that a call last went to, or that was last added."""

    def unfinished(self) -> Sequence[Session]:
        """The unfinished sessions among the latest 16, latest first."""

    def prepared(self) -> Session | None:
        """The latest of those that has no thoughts."""

    def find(self, handle: str) -> Session | None:
        """The conversation's session with this handle."""

    def resume(self, token: str) -> Session | None:
        """The session that this token was issued for, in any conversation."""

    def token(self, session: Session) -> str:
        """The session's secret token, issued on first use."""

    def answered(self, call_id: str, text: str, content: Content) -> tuple[Session, int] | None:
        """Where a call with this id and content was recorded. `text` is its thought's."""

    def last_call(self, session: Session, content: Content) -> int | None:
        """The thought that the session's last call made, if that call had this content."""

    def attach(self, session: Session) -> None:
        """Make this the conversation's latest session, storing it if it is new."""

    def record(
        self, session: Session, thought: Thought, content: Content, call_id: str | None
    ) -> None:
        """Attach the session, and store its new thought with the call that made it."""


class Store(Protocol):
    """Keeps sessions. Subclass it to inherit `create`, `in_order` and `with`."""

    clock: Clock = staticmethod(time.time)
    ids: Ids = staticmethod(random_id)

    def add(self, session: Session) -> Session:
        """Import a copy of a session, whole, and return the stored one."""

    def open(self, id: str) -> Session:
        """The stored session. It writes each thought before that takes effect."""

    def list(
        self,
        *,
        conversation: str | None = None,
        tool: str | None = None,
        prefix: str = "",
        limit: int = 50,
        after: Summary | None = None,
    ) -> list[Summary]:
        """A page of sessions, newest first. For the next page, pass this one's last as `after`."""

    def delete(self, id: str) -> None:
        """Remove a session for good."""

    def prune(self, older_than: timedelta) -> int:
        """Delete the sessions last written to longer ago than this, and say how many."""

    def transact(
        self, conversation: str, tool: str | None, work: Callable[[Turn, Any], T], job: Any, /
    ) -> T:
        """Run `work(turn, job)` as one atomic step, perhaps more than once.

        With no `tool`, the turn is only read, and sees every tool's sessions.
        """

    def create(
        self,
        task: str | Brief | None = None,
        *,
        limits: Limits | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation: str | None = None,
        on_thought: Listener | None = None,
    ) -> Session:
        """Start a stored session."""
        checked_listener(on_thought)
        session = self.add(
            Session(
                task,
                limits=limits,
                metadata=metadata,
                conversation=conversation,
                clock=self.clock,
                ids=self.ids,
            )
        )
        session.on_thought = on_thought
        return session

    async def in_order(self, conversation: str, work: Callable[[], T]) -> T:
        """Run blocking `work` off the event loop, after the conversation's earlier work."""
        return await self._queues.run(conversation, work)

    @cached_property
    def _queues(self) -> "Queues":
        from thoughtline.stores.queues import Queues  # asyncio is slow to import.

        return vars(self).setdefault("_queues", Queues())  # type: ignore[no-any-return]

    def close(self) -> None:
        """Release files and connections."""
        return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def handle_of(session_id: str) -> str:
    """A short name for a session. It is hashed because users' ids may share a prefix."""
    return f"{zlib.crc32(session_id.encode()):08x}"


def new_token() -> str:
    return random_id()


def check_listing(
    conversation: object, tool: object, prefix: object, limit: object, after: object
) -> None:
    v.counter("limit", limit)
    for name, value in (("conversation", conversation), ("tool", tool)):
        if value is not None:
            v.short_text(name, value)
    if not isinstance(prefix, str):
        raise invalid("prefix", "text", prefix)
    if after is not None and not isinstance(after, Summary):
        raise invalid("after", "a Summary from the previous page", after)


def cutoff(clock: Clock, older_than: object) -> float:
    if not isinstance(older_than, timedelta) or older_than < timedelta():
        raise invalid("older_than", "a timedelta of zero or more", older_than)
    return clock() - older_than.total_seconds()


def unknown_session(id: object) -> StoreError:
    return StoreError(
        "unknown_session",
        f"The store has no session {repr(id[:80]) if isinstance(id, str) else preview(id)}.",
        "Give its whole id: list the store to see what it holds.",
    )


def session_exists(id: str) -> StoreError:
    return StoreError(
        "session_exists", f"The store already has session {id!r}.", "Open it, or delete it first."
    )
