"""Which stored calls a model's messages still hold, after a framework may have rewound them.

A session that has gone further than the messages is seen through a fork that stops where they do.
The fork is stored only if the call records a thought in it.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from itertools import tee
from typing import TYPE_CHECKING, Generic, TypeVar

from thoughtline.core.session import Ids, Session
from thoughtline.stores.records import Content

if TYPE_CHECKING:
    from thoughtline.stores.turn import Turn

T = TypeVar("T")
#: A call's id and its content.
CallKey = tuple[str, Content]
#: A session, and the number of the thought that a call made in it.
Place = tuple[Session, int]


class Remembered(Generic[T]):
    """Items that are worked out when first reached, and can be gone through again."""

    def __init__(self, items: Iterable[T]) -> None:
        (self._start,) = tee(items, 1)

    def __iter__(self) -> Iterator[T]:
        return copy(self._start)


class Timeline:
    """One agent's sessions as its messages have them. Most calls need only the newest message.

    Args:
        turn: Where the sessions are found.
        calls: The calls that the messages hold, newest first.
        by_token: Whether calls may have come with a token.
        ids: Gives forks' ids.

    Attributes:
        is_replay: Whether the present call was recorded before, at this very point.
    """

    def __init__(self, turn: "Turn", calls: Remembered[CallKey], by_token: bool, ids: Ids) -> None:
        self._turn, self._calls, self._by_token, self._ids = turn, calls, by_token, ids
        self._places = Remembered(filter(None, map(self._locate, calls)))
        self._newest = next(iter(self._places), None)
        self._versions: dict[str, Session] = {}
        self.is_replay = False

    @property
    def is_empty(self) -> bool:
        """Whether none of the calls was recorded."""
        return self._newest is None

    def notice_replay(self, call: CallKey, agent: str | None) -> None:
        """Fork nothing if the present call is the one that came next the first time."""
        newest = self._newest
        if newest and newest[1] == newest[0].count and not self._turn.has_moved_on(newest[0]):
            return
        if (place := self._locate(call)) is None:
            return
        session, number = place
        earlier = map(session.thought, range(number - 1, 0, -1))
        before = next((t for t in earlier if t.agent == agent and t.kind != "review"), None)
        if before is not None:
            if newest is None or newest[0].thought(newest[1]) != before:
                return
            self._newest = place
        self._versions[session.id], self.is_replay = session, True

    def current(self) -> Session | None:
        """The session of the newest call."""
        return self._newest and self._rewound(*self._newest)

    def version(self, session: Session) -> Session | None:
        """What has become of a session, or None if the messages hold no call to it."""
        if self._newest and self._turn.descends(self._newest[0], session.id):
            return self.current()
        for source, number in self._places:
            if self._turn.descends(source, session.id):
                return self._rewound(source, number)
        return self._versions.get(session.id)

    def started(self, session: Session) -> Session | None:
        """What has become of a session that the program started. None means that it is over."""
        current, parent = self.current(), session.header.parent
        if current is None:
            return self._rewound(session, 0)
        # The session that an abandoned call carried on in is bound as the one before it was.
        if self._turn.descends(current, session.id) or (
            parent and session.count and self._turn.descends(current, parent.id)
        ):
            return current
        if not session.count or session.header.created > current.thought(1).time:
            return (session.count and self.version(session)) or self._rewound(session, 0)
        if session.finished or self._turn.is_another_agents(session):
            return session
        return self.version(session)

    def _locate(self, call: CallKey) -> Place | None:
        """A call that came with a token was recorded with its session's id before its own."""
        id, content = call
        links = self._turn.links if self._by_token else ()
        ids = (id, *(f"{link.id} {id}" for link in links))
        return next(filter(None, (self._turn.answered(each, content) for each in ids)), None)

    def _rewound(self, session: Session, number: int) -> Session:
        """The session up to the first call after thought `number` that the messages lack.

        A call that had to wait for approval is recorded after the rest of its batch, so a later
        call is not always an abandoned one.
        """
        if session.id not in self._versions:
            lacking = self._turn.first_call_not_in(self._calls, session, number)
            version = session.fork(lacking - 1, ids=self._ids) if lacking else session
            self._versions[session.id] = self._versions[version.id] = version
        return self._versions[session.id]
