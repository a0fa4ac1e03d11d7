"""A tool's turn on a SQL store, and the cache that spares it from reloading sessions."""

from collections import OrderedDict
from threading import Lock

import attrs

from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.stores import tables
from thoughtline.stores.protocol import WINDOW, Content, new_token, unknown_session
from thoughtline.stores.tables import Query, digest

CACHED_SESSIONS = 256
CACHED_BYTES = 64_000_000
_THOUGHT_BYTES = 200  # Besides its text.


@attrs.define
class Held:
    """A private copy of a stored session, equal to the store's first `count` thoughts."""

    position: int
    session: Session
    count: int = 0
    size: int = 0
    content: bytes | None = None  # Of its last call, which made thought `number`.
    number: int = 0
    token: str | None = None


class Cache:
    """A turn takes sessions out and puts them back, so no two turns share one."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._held: OrderedDict[int, Held] = OrderedDict()
        self._size = 0

    def take(self, position: int) -> Held | None:
        with self._lock:
            return self._pop(position)

    def put(self, held: Held) -> None:
        with self._lock:
            self._pop(held.position)
            self._held[held.position] = held
            self._size += held.size
            while len(self._held) > (1 if self._size > CACHED_BYTES else CACHED_SESSIONS):
                self._pop(next(iter(self._held)))

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
            self._size = 0

    def _pop(self, position: int) -> Held | None:
        held = self._held.pop(position, None)
        if held:
            self._size -= held.size
        return held


class SqlTurn:
    """Implements `Turn` inside one open transaction."""

    def __init__(self, query: Query, cache: Cache, conversation: bytes, tool: str | None) -> None:
        self._query, self._cache = query, cache
        self._conversation, self._tool = conversation, tool
        self._held: dict[str, Held] = {}
        self._scope = "conversation = ?" if tool is None else "conversation = ? AND tool = ?"
        self._scope_values = (conversation,) if tool is None else (conversation, tool)
        self._top: int | None = None  # The conversation's latest session, of any tool.
        self._digested: tuple[Content, bytes] | None = None
        self._wrote = False

    def latest(self) -> Session | None:
        rows = self._query(
            "SELECT session,"
            " turn = (SELECT max(turn) FROM thoughtline_links WHERE conversation = ?)"
            f" FROM thoughtline_links WHERE {self._scope} ORDER BY turn DESC LIMIT 1",
            (self._conversation, *self._scope_values),
        )
        if rows and rows[0][1]:
            self._top = rows[0][0]
        return self._load(rows[0][0]) if rows else None

    def unfinished(self) -> list[Session]:
        found = (self._load(position) for position, finished in self._recent() if not finished)
        return [session for session in found if session]

    def prepared(self) -> Session | None:
        found = (self._load(position) for position, finished in self._recent() if finished is None)
        return next(filter(None, found), None)

    def find(self, handle: str) -> Session | None:
        return self._first(
            f"SELECT session FROM thoughtline_links WHERE {self._scope} AND handle = ?"
            " ORDER BY turn DESC LIMIT 1",
            handle,
            self._scope_values,
        )

    def resume(self, token: str) -> Session | None:
        return self._first("SELECT position FROM thoughtline_sessions WHERE token = ?", token)

    def token(self, session: Session) -> str:
        held = self._held[session.id]
        while held.token is None:
            select = "SELECT token FROM thoughtline_sessions WHERE position = ?"
            if not (rows := self._query(select, (held.position,))):
                raise unknown_session(session.id)  # Deleted during this turn.
            held.token = rows[0][0]
            if held.token is None:
                self._wrote = True
                self._query(
                    "UPDATE thoughtline_sessions SET token = ?"
                    " WHERE position = ? AND token IS NULL",
                    (new_token(), held.position),
                )
        return held.token

    def answered(self, call_id: str, text: str, content: Content) -> tuple[Session, int] | None:
        select = "SELECT session, number FROM thoughtline_thoughts WHERE call = ?"
        for position, number in self._query(select, (self._call_key(call_id, content),)):
            if session := self._load(position):
                return session, number
        return None

    def last_call(self, session: Session, content: Content) -> int | None:
        held = self._held[session.id]
        return held.number if held.content == self._digest(content) else None

    def attach(self, session: Session) -> None:
        self._wrote = True
        held = self._held.get(session.id)
        if held is None or held.session is not session:
            position = tables.insert_session(self._query, session.header)
            held = self._held[session.id] = Held(position, session)
        if held.position != self._top:
            tables.link(self._query, self._conversation, held.position, session.header)
            self._top = held.position

    def record(
        self, session: Session, thought: Thought, content: Content, call_id: str | None
    ) -> None:
        self.attach(session)
        held = self._held[session.id]
        held.content, held.number = self._digest(content), thought.number
        call = None if call_id is None else self._call_key(call_id, content)
        size = tables.insert_thought(self._query, held.position, thought, held.content, call)
        held.count += 1
        held.size += size + _THOUGHT_BYTES

    def release(self, committed: bool) -> None:
        """Put back the sessions that still equal what is stored."""
        if committed or not self._wrote:
            for held in self._held.values():
                if held.count == held.session.count:
                    self._cache.put(held)

    def _recent(self) -> list[tuple[int, bool | None]]:
        """The latest sessions, and whether each is finished: None if it has no thoughts."""
        return self._query(
            f"SELECT session, {tables.last_thought('finished', 'l.session')}"
            f" FROM thoughtline_links l WHERE {self._scope} ORDER BY turn DESC LIMIT {WINDOW}",
            self._scope_values,
        )

    def _first(self, select: str, key: str, values: tuple[object, ...] = ()) -> Session | None:
        # Only keys of our own making reach the database, which could not hold every text.
        rows = self._query(select, (*values, key)) if key.isascii() and key.isalnum() else []
        return self._load(rows[0][0]) if rows else None

    def _load(self, position: int) -> Session | None:
        for earlier in self._held.values():
            if earlier.position == position:
                return earlier.session
        held = self._cache.take(position)
        if held is None:
            if (header := tables.read_header(self._query, position)) is None:
                return None
            held = Held(position, Session.restore(header))
        rows = tables.read_rows(self._query, position, held.count)
        if rows is None:
            return None
        for data, content in rows:
            held.session._catch_up([tables.parse_thought(data)])
            held.count += 1
            held.size += len(data) + _THOUGHT_BYTES
            if content is not None:
                held.content, held.number = content, held.count
        self._held[held.session.id] = held
        return held.session

    def _digest(self, content: Content) -> bytes:
        if self._digested is None or self._digested[0] is not content:
            self._digested = content, digest(content)
        return self._digested[1]

    def _call_key(self, call_id: str, content: Content) -> bytes:
        return digest(
            f"{self._conversation.hex()}{self._digest(content).hex()}{self._tool}\n{call_id}"
        )
