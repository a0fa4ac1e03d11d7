"""What every store does, built on the six methods that each one supplies."""

import builtins
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from thoughtline.core import validation as v
from thoughtline.core.errors import FormatError, StoreError, invalid, preview
from thoughtline.core.header import Brief, Header, random_id
from thoughtline.core.limits import Limits
from thoughtline.core.listeners import Listener, checked_listener, logger
from thoughtline.core.session import Clock, Compose, Ids, Session
from thoughtline.core.values import Kind, Thought
from thoughtline.stores.records import (
    Change,
    Entry,
    Link,
    Listing,
    Record,
    Scope,
    Summary,
    session_exists,
)
from thoughtline.stores.turn import Turn, first_change
from thoughtline.stores.working_copies import WorkingCopies, catch_up, picks_up_from

if TYPE_CHECKING:
    from thoughtline.stores.queues import Queues

T = TypeVar("T")
Job = TypeVar("Job")

_PAGE = 500


class Store(ABC):
    """Keeps sessions. To write your own, supply the six abstract methods.

    They deal in plain records and know nothing of tools. Each must be atomic, and safe to call
    from several threads. Each raises a `StoreError` if it fails.

    Attributes:
        clock: Gives the time for new sessions and thoughts.
        ids: Gives new sessions' ids.
        timeout: How many seconds a write goes on trying while other writers get in first.
    """

    clock: Clock = staticmethod(time.time)
    ids: Ids = staticmethod(random_id)
    timeout: float = 30.0
    #: Whether its methods wait for I/O, and so must be kept off an event loop.
    blocks: ClassVar[bool] = True

    @abstractmethod
    def read(self, id: str, after: int) -> Record | None:
        """A session with its thoughts numbered above `after`, or None if there is none."""

    @abstractmethod
    def write(self, change: Change) -> bool:
        """Make the whole change and return True, or make none of it and return False.

        It is False if `change.is_outdated`, or if the session is not as the change expects: it
        exists though `after` is None, it is gone, its count is not `after`, or it has a token
        and the change brings one.
        """

    @abstractmethod
    def recent(self, scope: Scope, limit: int) -> builtins.list[Link]:
        """A scope's latest links, latest first. Across scopes, a session may come up twice."""

    @abstractmethod
    def locate(self, key: bytes) -> tuple[str, int] | None:
        """The session's id and the thought's number that a key points at."""

    @abstractmethod
    def page(self, listing: Listing) -> builtins.list[Summary]:
        """Summaries by `created` and then `position`, highest first.

        A session is in a conversation if it is in any of that conversation's scopes.
        """

    @abstractmethod
    def remove(self, id: str, count: int | None = None) -> bool:
        """Remove a session with its keys and links, unless it is gone or has another `count`."""

    # For programs

    def create(
        self,
        task: str | Brief | None = None,
        *,
        limits: Limits | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation: str | None = None,
        on_thought: Listener | None = None,
    ) -> Session:
        """Start a stored session. The arguments are those of `Session`.

        Raises:
            InputError: An argument has the wrong type.
            StoreError: The store is full, or failed. Every method may raise this.
        """
        checked_listener("on_thought", on_thought)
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

    def add(self, session: Session) -> Session:
        """Import a copy of a session, whole, and return the stored one.

        Raises:
            StoreError: The store has a session with its id already.
        """
        change = first_change(v.instance(Session)("session", session))
        if not self.write(change):
            raise session_exists(session.id)
        return self._session(Record(change.header, change.entries))

    def open(self, id: str) -> Session:
        """A stored session as it is now. It writes each thought before that takes effect.

        Raises:
            StoreError: There is no session with this id.
            FormatError: The session is damaged.
        """
        if not _could_be_an_id(id) or (record := self.read(id, 0)) is None:
            raise unknown_session(id)
        return self._session(record)

    def open_each(self, ids: Iterable[str]) -> builtins.list[Session]:
        """Open several sessions. One that is gone or damaged is left out, and damage is logged."""
        sessions = []
        for id in ids:
            try:
                sessions.append(self.open(id))
            except FormatError as error:
                logger().error("%s", error)
            except StoreError as error:
                if error.code != "unknown_session":
                    raise
        return sessions

    def list(
        self,
        *,
        conversation: str | None = None,
        tool: str | None = None,
        prefix: str = "",
        limit: int = 50,
        after: Summary | None = None,
    ) -> builtins.list[Summary]:
        """A page of sessions, newest first. A damaged one is logged and left out.

        Args:
            conversation: Only those in this conversation.
            tool: Only those of the tool with this name.
            prefix: Only those whose ids start with this.
            limit: The most to give.
            after: The last summary of the page before.

        Raises:
            InputError: An argument has the wrong type.
        """
        return self.page(
            Listing(conversation=conversation, tool=tool, prefix=prefix, limit=limit, after=after)
        )

    def delete(self, id: str) -> None:
        """Remove a session for good.

        Raises:
            StoreError: There is no session with this id.
        """
        if not (_could_be_an_id(id) and self._erase(id)):
            raise unknown_session(id)

    def delete_conversation(self, conversation: str) -> int:
        """Remove every session that a conversation has written to, and say how many.

        Their tokens and retry records go too, and so do sessions that are damaged.

        Raises:
            InputError: `conversation` is not text, or is blank.
        """
        scope, count = Scope(v.short_text("conversation", conversation)), 0
        ids: set[str] = set()
        # If the same ones came up again, `remove` would be leaving their links for ever.
        while ids != (ids := {link.id for link in self.recent(scope, _PAGE)}):
            count += sum(map(self._erase, ids))
        return count

    def prune(self, older_than: timedelta) -> int:
        """Delete the sessions last written to longer ago than this, and say how many.

        Raises:
            InputError: `older_than` is not a timedelta of zero or more.
        """
        before = self._cutoff(older_than)
        # The count spares a session that has been written to since it was listed.
        return sum(self._erase(s.id, s.count) for s in self._everything() if s.updated < before)

    def close(self) -> None:
        """Release files and connections. Sessions from this store can still be read."""
        self._copies.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # For tools

    def transact(
        self,
        conversation: str,
        tool: str | None,
        work: Callable[[Turn, Job], T],
        job: Job,
        /,
        agent: str | None = None,
    ) -> T:
        """Run `work(turn, job)`, and then store what it recorded as one atomic step.

        No lock is held while it runs. If another writer gets in first, it runs again. If it
        raises, nothing is stored. With no `tool`, the turn only reads, and sees every tool.
        """
        scope = Scope(conversation, tool, agent or "")
        ticket = self._copies.wait_briefly_for(scope) if self.blocks else None
        deadline = None
        try:
            while True:
                turn, committed = self._begin_turn(scope), False
                try:
                    result = work(turn, job)
                    if committed := turn.commit():
                        return result
                finally:
                    self._end_turn(turn, committed)
                deadline = _keep_trying(deadline, self.timeout)
        finally:
            if ticket:
                self._copies.let_others_in(scope, ticket)

    def _begin_turn(self, scope: Scope) -> Turn:
        return Turn(self, self._copies, scope)

    def _end_turn(self, turn: Turn, committed: bool) -> None:
        turn.release()

    async def in_order(self, conversation: str, work: Callable[[], T], *, slow: bool = False) -> T:
        """Run `work` after the conversation's earlier work, without blocking the event loop.

        It runs in a thread if the store does I/O, or if the work may be `slow` in itself.
        """
        if self.blocks or slow or self._queues.is_busy(conversation):
            return await self._queues.run(conversation, work)
        return work()

    # Plumbing

    def _session(self, record: Record) -> Session:
        journal = _Journal(self, record.header)
        session = Session.restore(record.header, clock=self.clock, journal=journal, keep=self.add)
        catch_up(session, journal.note(record.entries))
        return session

    def _erase(self, id: str, count: int | None = None) -> bool:
        removed = self.remove(id, count)
        self._copies.take(id)
        return removed

    def _everything(self) -> Iterator[Summary]:
        after = None
        while page := self.list(limit=_PAGE, after=after):
            yield from page
            after = page[-1]

    def _cutoff(self, older_than: object) -> float:
        if not isinstance(older_than, timedelta) or older_than < timedelta():
            raise invalid("older_than", "a timedelta of zero or more", older_than)
        return self.clock() - older_than.total_seconds()

    # These are made on first use, so that a subclass needs no `super().__init__()`.

    @cached_property
    def _copies_by_process(self) -> dict[int, WorkingCopies]:
        found: dict[int, WorkingCopies] = vars(self).setdefault("_copies_by_process", {})
        return found

    @property
    def _copies(self) -> WorkingCopies:
        """A fork may catch another thread holding their lock, so each process has its own."""
        by_process, pid = self._copies_by_process, os.getpid()
        return by_process.get(pid) or by_process.setdefault(pid, WorkingCopies())

    @cached_property
    def _queues(self) -> "Queues":
        from thoughtline.stores.queues import Queues  # asyncio is slow to import.

        queues: Queues = vars(self).setdefault("_queues", Queues())
        return queues


class _Journal:
    """One session's thoughts in a store."""

    def __init__(self, store: Store, header: Header) -> None:
        self._store, self._header = store, header
        self._last: Thought | None = None
        self._finished = False

    def note(self, entries: Iterable[Entry]) -> list[Thought]:
        """The entries' thoughts, which the session is about to take in."""
        thoughts = [entry.thought for entry in entries]
        for thought in thoughts:
            self._last, self._finished = thought, self._finishes(thought)
        return thoughts

    def read(self, after: int) -> list[Thought]:
        record = self._store.read(self._header.id, max(after - 1, 0))
        if record is None:
            raise unknown_session(self._header.id)
        known = self._last if self._last and self._last.number == after else None
        if not picks_up_from(record, self._header, known):
            raise StoreError(
                "store_changed",
                f"Session {self._header.id!r} is no longer what the store holds under that id.",
                "A backup may have been restored. Open the session again.",
            )
        return self.note(record.entries)

    def append(self, after: int, compose: Compose) -> Thought:
        deadline = None
        while True:
            thought = compose(self.read(after))
            after = thought.number - 1
            change = Change(
                header=self._header,
                after=after,
                entries=[Entry(thought)],
                finished=self._finishes(thought),
                keys={},
                scopes=(),
            )
            if self._store.write(change):
                self.note(change.entries)
                return thought
            deadline = _keep_trying(deadline, self._store.timeout)

    def _finishes(self, thought: Thought) -> bool:
        return self._finished if thought.kind is Kind.REVIEW else thought.final


def _keep_trying(deadline: float | None, timeout: float) -> float:
    """The deadline for a write that another writer keeps getting ahead of."""
    if deadline is None:
        return time.monotonic() + timeout
    if time.monotonic() > deadline:
        raise locked(timeout)
    return deadline


def _could_be_an_id(id: object) -> bool:
    """A database could not hold every text, so only one like our own reaches it."""
    return isinstance(id, str) and id.isprintable()


def unknown_session(id: object) -> StoreError:
    return StoreError(
        "unknown_session",
        f"The store has no session {repr(id[:80]) if isinstance(id, str) else preview(id)}.",
        "Give its whole id: list the store to see what it holds.",
    )


def locked(timeout: float) -> StoreError:
    problem = f"Another writer kept the store locked for {timeout:g} s."
    return StoreError("store_locked", problem, "Try again.")
