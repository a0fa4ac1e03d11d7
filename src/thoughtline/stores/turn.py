"""One call's view of a conversation, and how the tools keep their sessions in any store.

Stores hold scopes and keys without knowing what they mean. Their meaning is all here.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from thoughtline.core.errors import FormatError
from thoughtline.core.header import looks_random, random_id
from thoughtline.core.listeners import logger
from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.stores.records import Change, Content, Entry, Link, Scope, digest, session_exists
from thoughtline.stores.timeline import CallKey, Timeline
from thoughtline.stores.working_copies import Copy, Surroundings, WorkingCopies, picks_up_from

if TYPE_CHECKING:
    from thoughtline.stores.store import Store

WINDOW = 16
_MOST_ANCESTORS = 100
_LONGEST_NAME = 64  # Of a handle or a token.

# The sessions that a program has started are listed in scopes of their own, under these in
# place of an agent. Agents' names are printable, so none can clash.
STARTED_FOR_ALL = "\tstarted"
_STARTED_FOR = "\tstarted for "


@lru_cache(maxsize=1024)
def conversation_key(conversation: str) -> bytes:
    return digest(conversation)


def handle_key(conversation: bytes, handle: str) -> bytes:
    return digest(f"handle {conversation.hex()} {handle}")


def token_key(token: str) -> bytes:
    return digest(f"token {token}")


def first_change(session: Session) -> Change:
    """The write that imports a session, as the latest of its conversation."""
    header, thoughts = session.header, session.thoughts
    last = next((t for t in reversed(thoughts) if t.kind != "review"), None)
    scopes, keys = [], {}
    if header.conversation is not None:
        scopes.append(Scope(header.conversation, header.tool, (last and last.agent) or ""))
        keys[handle_key(conversation_key(header.conversation), session.handle)] = 0
        if header.tool and not thoughts:
            scopes.append(Scope(header.conversation, header.tool, STARTED_FOR_ALL))
    return Change(
        header=header,
        after=None,
        entries=[*map(Entry, thoughts)],
        finished=bool(last and last.final),
        keys=keys,
        scopes=scopes,
    )


class Turn:
    """One agent's sessions with one tool in one conversation, for the length of one call.

    The sessions that it hands out are private copies. A tool adds a thought to one and calls
    `record`. Nothing reaches the store until the turn is committed.

    Attributes:
        top: The scope's latest link, as it was when the turn began.
        damaged: The errors of the sessions that were passed over because they can't be read.
        timeline: Once it is set, sessions are found as the model's messages have them.
    """

    def __init__(self, store: "Store", copies: WorkingCopies, scope: Scope) -> None:
        self._store, self._copies, self.scope = store, copies, scope
        self.damaged: list[FormatError] = []
        self._loaded: dict[str, Copy | None] = {}
        self.changes_seen = 0  # For a store that counts changes, to know if it can go again.
        self._read_links()
        self._forget_the_call()

    def _read_links(self) -> None:
        found = self._store.recent(self.scope, 1)
        self.top = found[0] if found else None
        self._earlier: list[Link] | None = None if found else []

    def _forget_the_call(self) -> None:
        self._target: Copy | None = None
        self._entries: list[Entry] = []
        self._keys: dict[bytes, int] = {}
        self._scopes = [self.scope]
        self._new_token: str | None = None
        self.timeline: Timeline | None = None

    # Finding sessions

    @property
    def links(self) -> list[Link]:
        """The scope's latest 16 links, latest first. Most calls need only `top`."""
        if (top := self.top) is None:
            return []
        if self._earlier is None:
            found = self._store.recent(self.scope, WINDOW)
            self._earlier = [link for link in found if link.id != top.id]
        return [top, *self._earlier]

    @property
    def others(self) -> list[Link]:
        """Those of the links, besides the first, that are unfinished.

        Once there are none, that holds until a call in this scope goes to another session.
        """
        known = self._surroundings()
        others = [] if known.has_no_others else [e for e in self.links[1:] if not e.finished]
        known.has_no_others = not others
        return others

    def latest(self) -> Session | None:
        """The session that a call last went to, or that was last added."""
        if self.timeline:
            return self._latest_on(self.timeline)
        top = self.top
        if top is None and self.scope.tool is None:  # A reader with none of its own sees any.
            top = next(iter(self._store.recent(Scope(self.scope.conversation), 1)), None)
        return self._load_if_sound(top.id) if top else None

    def session(self, link: Link) -> Session | None:
        """A link's session, or None if that is gone, is damaged or belongs to another timeline."""
        session = self._load_if_sound(link.id)
        return self.timeline.version(session) if session and self.timeline else session

    def more_links(self, limit: int) -> list[Link]:
        """Like `links`, as far back as `limit`."""
        return self._store.recent(self.scope, limit)

    def find(self, handle: str, *, any_tool: bool = False) -> Session | None:
        """The conversation's session with this handle.

        Raises:
            FormatError: It is damaged.
        """
        if len(handle) > _LONGEST_NAME:
            return None
        top = self._loaded.get(self.top.id) if self.top else None
        if top and top.session.handle == handle:
            return self._on_this_timeline(top.session)
        session = self._located(handle_key(conversation_key(self.scope.conversation), handle))
        if session and not any_tool and self.scope.tool not in (None, session.header.tool):
            return None
        return session

    def resume(self, token: str) -> Session | None:
        """The session that this token was issued for, in any conversation.

        Raises:
            FormatError: It is damaged.
        """
        return self._located(token_key(token)) if len(token) <= _LONGEST_NAME else None

    def started(self) -> Session | None:
        """The session that the program last started for this agent, or what has become of it."""
        known = self._surroundings()
        links = self.starts(1) if known.start is None else known.start
        # A start would take the latest's place, unless it were for all and this agent has a name.
        if not self.scope.agent and (not links or (self.top and links[0].id == self.top.id)):
            known.start = links
        if not links or (session := self._load_if_sound(links[0].id)) is None:
            return None
        if self.timeline:
            return self.timeline.started(session)
        if not self.has_moved_on(session):
            return session
        # If it was forked, the fork that was last written to takes its place.
        for later in self.links[: 1 if session.finished or not session.count else None]:
            if (other := self._load_if_sound(later.id)) and self.descends(other, session.id):
                # One that the program itself finished was a trial, and releases nobody.
                last = other.conclusion
                if last is None or self._copy_of(other).number == last.number:
                    return other
        return session

    def starts(self, limit: int) -> list[Link]:
        """The links of the sessions that the program has started for this agent, latest first."""
        conversation, tool, agent = self.scope
        links = [
            *self._store.recent(Scope(conversation, tool, f"{_STARTED_FOR}{agent}"), limit),
            *self._store.recent(Scope(conversation, tool, STARTED_FOR_ALL), limit),
        ]
        return sorted(links, key=lambda link: -link.first_turn)[:limit] if links else links

    def prepared(self) -> Session | None:
        """That session, if no call has gone to it yet."""
        session = self.started()
        if session is None or session.finished or self._copy_of(session).agents:
            return None
        return None if (parent := session.header.parent) and parent.forked_at else session

    def is_another_agents(self, session: Session) -> bool:
        """Whether other agents' calls have written to a session, and this one's have not."""
        agents = self._copy_of(session).agents
        return bool(agents) and (self.scope.agent or None) not in agents

    def token(self, session: Session) -> str:
        """The session's secret token. Issuing one, on first use, attaches the session."""
        copy = self._copy_of(session)
        if copy.token:
            return copy.token
        if self._new_token is None:
            self.attach(session)
            self._new_token = random_id()
            self._keys[token_key(self._new_token)] = 0
        return self._new_token

    # Earlier calls

    def answered(self, call_id: str, content: Content) -> tuple[Session, int] | None:
        """The session and the thought of the latest call that had this id and content."""
        place = self._store.locate(self._call_key(call_id, content))
        session = self._load_if_sound(place[0]) if place else None
        return (session, place[1]) if place and session and place[1] <= session.count else None

    def last_call(self, session: Session, content: Content) -> int | None:
        """The thought that the session's last call made, if this agent made it with `content`."""
        copy = self._copy_of(session)
        if copy.content is None or not copy.content.matches(content):
            return None
        is_own = (session.thought(copy.number).agent or "") == self.scope.agent
        return copy.number if is_own else None

    def reuses_ids(self, *sessions: Session) -> bool:
        """Whether two calls among these sessions had the same id."""
        records = (self._store.read(id, 0) for id in {session.id for session in sessions})
        ids = [e.call_id for record in records if record for e in record.entries if e.call_id]
        return len(set(ids)) < len(ids)

    def made_by(self, session: Session, call_ids: Iterable[str]) -> list[Thought]:
        """The thoughts in a session that calls with any of these ids made."""
        record, wanted = self._store.read(session.id, 0), set(map(digest, call_ids))
        return [e.thought for e in record.entries if e.call_id in wanted] if record else []

    def has_moved_on(self, session: Session) -> bool:
        """Whether another session is the scope's latest."""
        return not (self.top and self.top.id == session.id)

    def first_call_not_in(self, calls: Iterable[CallKey], session: Session, after: int) -> int:
        """The first thought after that number which another call of this agent's made, or 0."""
        record = self._store.read(session.id, after) if session.count > after else None
        for entry in record.entries[: session.count - after] if record else ():
            if entry.said and (entry.thought.agent or "") == self.scope.agent:
                # A random id is proof enough, and a person may have edited the arguments.
                ids = (
                    id for id, said in calls if looks_random(id) or said.digest() == entry.content
                )
                if not any(entry.call_id in (digest(i), digest(f"{session.id} {i}")) for i in ids):
                    return entry.thought.number
        return 0

    def descends(self, session: Session, id: str) -> bool:
        """Whether a session has this id, or was forked from the one that has, however remotely."""
        if session.id == id:
            return True
        parent = session.header.parent
        for _ in range(_MOST_ANCESTORS):
            if parent is None or parent.forked_at is None:
                break
            if parent.id == id:
                return True
            try:
                header_only = self._store.read(parent.id, session.limits.thoughts * 2 + 2)
            except FormatError:  # It is logged where it is needed whole.
                break
            parent = header_only.header.parent if header_only else None
        return False

    # Writing

    def attach(self, session: Session) -> None:
        """Make this the scope's latest session, storing it if it is new. A turn has one such."""
        self._target = self._copy_of(session)

    def bring_here(self, session: Session) -> None:
        """Attach a session, unless it is the scope's latest already."""
        if self.has_moved_on(session):
            self.attach(session)

    def bind(self, session: Session, *, all_agents: bool = False) -> None:
        """Attach a session, as the one that `started` gives from now on."""
        self.attach(session)
        self._surroundings().start = None
        conversation, tool, agent = self.scope
        name = STARTED_FOR_ALL if all_agents else f"{_STARTED_FOR}{agent}"
        self._scopes.append(Scope(conversation, tool, name))

    def record(
        self, session: Session, thought: Thought, content: Content, call_id: str | None
    ) -> None:
        """Attach a session, and store its new thought with the call that made it."""
        self._target = copy = self._copy_of(session)
        if not copy.is_stored:  # A fork starts with thoughts.
            self._entries += map(Entry, session.thoughts[:-1])
        self._entries.append(Entry(thought, content, None if call_id is None else digest(call_id)))
        if call_id is not None:
            self._keys[self._call_key(call_id, content)] = thought.number

    def commit(self) -> bool:
        """Write what was recorded. It is False if another writer got in first."""
        if (copy := self._target) is None:
            return True
        session, top = copy.session, [self.top] if self.top else []
        header = session.header
        if not (top and top[0].id == header.id):
            self._keys[handle_key(conversation_key(self.scope.conversation), session.handle)] = 0
        change = Change(
            header=header,
            after=copy.count if copy.is_stored else None,
            entries=self._entries,
            finished=session.finished,
            token=self._new_token,
            keys=self._keys,
            scopes=self._scopes,
            top=top,
        )
        if not self._store.write(change):
            if not copy.is_stored and self._store.read(header.id, session.count):
                raise session_exists(header.id)
            return False
        copy.is_stored, copy.token = True, copy.token or self._new_token
        for entry in self._entries:
            copy.note_stored(entry)
        return True

    def go_again(self) -> bool:
        """After a commit, get ready for the scope's next call, without reading the session again.

        That is sound only while nothing else has been written to the conversation. It is False,
        and the turn is over, unless it recorded a thought in a session that is not finished.
        """
        copy = self._target
        if not (copy and self._entries) or self.damaged:
            return False
        thought, id = self._entries[-1].thought, copy.session.id
        if thought.final or thought.number != copy.count:
            return False
        if len(self._loaded) > 1:
            del self._loaded[id]
            self.release()
            self._loaded = {id: copy}
        if (top := self.top) and top.id == id:
            self.top = Link(id, copy.count, False, thought.time, top.first_turn, top.last_turn)
        else:
            self._read_links()
        self._forget_the_call()
        return True

    def release(self) -> None:
        """Put the copies back, less any thought that was not stored."""
        for id, copy in self._loaded.items():
            if copy and copy.is_stored:
                self.undo(copy.session)
                self._copies.put(id, copy)

    def undo(self, session: Session) -> Session:
        """The session without the thought that was just added to it. Use that from here on."""
        copy = self._copy_of(session)
        if session.count > copy.count:
            copy.session = session.snapshot(copy.count if copy.is_stored else session.count - 1)
        return copy.session

    def _surroundings(self) -> Surroundings:
        """These are kept with the latest session's copy, to spare the next call some reads."""
        top = self.top
        if top is None or (copy := self._loaded.get(top.id)) is None:
            return Surroundings(self.scope, 0)
        known = copy.surroundings
        if known is None or known.last_turn != top.last_turn or known.scope != self.scope:
            known = copy.surroundings = Surroundings(self.scope, top.last_turn)
        return known

    def _copy_of(self, session: Session) -> Copy:
        copy = self._loaded.get(session.id)
        if copy is None or copy.session is not session:
            copy = self._loaded[session.id] = Copy(session, is_stored=False)
        return copy

    def _located(self, key: bytes) -> Session | None:
        place = self._store.locate(key)
        session = self._load(place[0]) if place else None
        return session and self._on_this_timeline(session)

    def _on_this_timeline(self, session: Session) -> Session:
        """A model that has been taken back still knows the session by its old name."""
        return (self.timeline and self.timeline.version(session)) or session

    def _latest_on(self, timeline: Timeline) -> Session | None:
        current = timeline.current()
        if self.top is None or self.top.count:
            return current
        links = self.links
        # An empty session holds the brief of a refused call, or one that the program prepared.
        is_next = current is None or current.finished or current.id in [e.id for e in links[1:2]]
        return self._load_if_sound(links[0].id) if is_next else current

    def _load_if_sound(self, id: str) -> Session | None:
        if copy := self._loaded.get(id):
            return copy.session
        try:
            return self._load(id)
        except FormatError as error:
            logger().error("%s", error)
            self.damaged.append(error)
            self._loaded[id] = None
            return None

    def _load(self, id: str) -> Session | None:
        if id in self._loaded:
            copy = self._loaded[id]
            return copy.session if copy else None
        copy = self._copies.take(id)
        known = copy.count if copy else 0
        top = self.top
        tail = top.tail if top and top.id == id and top.count == known else None
        record = tail or self._store.read(id, max(known - 1, 0))
        if copy and record:
            last = copy.session.thought(known) if known else None
            is_in_place = copy.position in (None, record.position)
            if is_in_place and picks_up_from(record, copy.session.header, last):
                copy.take_in(record.entries[bool(known) :])
            else:
                copy, record = None, self._store.read(id, 0)
        if record is None:
            return None
        if copy is None:
            copy = Copy(Session.restore(record.header, clock=self._store.clock))
            copy.take_in(record.entries)
        copy.token, copy.position = record.token, record.position
        self._loaded[id] = copy
        return copy.session

    def _call_key(self, call_id: str, content: Content) -> bytes:
        conversation, tool, agent = self.scope
        caller = f"{tool}\t{agent}" if agent else tool
        return digest(
            f"{conversation_key(conversation).hex()}{content.digest().hex()}{caller}\n{call_id}"
        )
