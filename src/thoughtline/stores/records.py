"""The plain values that pass between a store and the code that uses it."""

import json
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import StoreError
from thoughtline.core.header import Header
from thoughtline.core.metadata import NO_METADATA
from thoughtline.core.notes import size_of
from thoughtline.core.values import Thought, clip

TITLE_WIDTH = 200
_THOUGHT_BYTES = 400  # Besides its texts.
_NOTE_BYTES = 100
_HEADER_BYTES = 4_000


class Scope(NamedTuple):
    """Whose sessions: one agent's, for one tool, in one conversation.

    When it is read, None for `tool` or `agent` means any. An agent with no name is "".
    """

    conversation: str
    tool: str | None = None
    agent: str | None = None


def _as_plain(value: Any) -> Any:
    return attrs.asdict(value) if attrs.has(type(value)) else repr(value)


_canonical = json.JSONEncoder(
    sort_keys=True, ensure_ascii=False, default=_as_plain, check_circular=False
).encode


def digest(value: object) -> bytes:
    """A fixed-size key for any text or call. Stores hold these, so it may never change."""
    return blake2b(_canonical(value).encode(errors="surrogatepass"), digest_size=16).digest()


@attrs.define(eq=False, weakref_slot=False)
class Content:
    """What a call said, to know a retry by. It is hashed only when something needs the hash."""

    _values: Mapping[str, Any] | None
    _digest: bytes = b""

    def digest(self) -> bytes:
        if (values := self._values) is not None:
            self._digest, self._values = digest(values), None
        return self._digest

    def matches(self, other: "Content") -> bool:
        if self._values is not None and other._values is not None:  # noqa: SLF001
            return self._values == other._values  # noqa: SLF001
        return self.digest() == other.digest()

    def forget(self) -> None:
        """Only a session's last call is ever compared, so an earlier one's values can go."""
        self._digest, self._values = self._digest or b"?", None


@attrs.define(weakref_slot=False)
class Entry:
    """A stored thought. Make one as `Entry(thought, content, call_id)`.

    Attributes:
        thought: The thought.
        content: If a tool's call made it, a hash of that call.
        call_id: A hash of the call's id, if it had one.
    """

    thought: Thought
    said: Content | bytes | None = attrs.field(default=None, alias="content")
    call_id: bytes | None = None

    @property
    def content(self) -> bytes | None:
        return self.said.digest() if isinstance(self.said, Content) else self.said


@attrs.frozen(weakref_slot=False)
class Record:
    """What `Store.read` gives.

    Attributes:
        header: The session's header.
        entries: The entries that were asked for.
        token: Its token, if it has one.
        position: As in its `Summary`. It tells workers that it was deleted and imported again.
    """

    header: Header
    entries: Sequence[Entry]
    token: str | None = None
    position: int | None = None


@attrs.define(weakref_slot=False)
class Link:
    """A session's place in a scope.

    Attributes:
        id: The session's id.
        count: How many thoughts it has.
        finished: Whether it is finished.
        updated: The time of its last thought or, with none, of its creation.
        first_turn: When it joined the scope, by a counter that rises within the conversation.
        last_turn: When it last became the latest, by the same counter.
        tail: What `read(id, count - 1)` would give, if the store has that to hand.
    """

    id: str
    count: int
    finished: bool
    updated: float
    first_turn: int
    last_turn: int
    tail: Record | None = None


@attrs.define(kw_only=True, weakref_slot=False)
class Change:
    """One atomic write to one session.

    Attributes:
        header: The session's header.
        after: How many thoughts the store must hold for it now, or None if it is new.
        entries: The thoughts to append.
        finished: Whether the session is then finished.
        token: A token to keep with the session, which must have none yet.
        keys: Keys to point at this session, each with a thought's number. A key that exists
            is overwritten.
        scopes: The scopes in which it becomes the latest session.
        top: What the writer saw in the first of those scopes: its latest link, or an empty
            list. None means that the write does not depend on it.
    """

    header: Header
    after: int | None
    entries: Sequence[Entry]
    finished: bool
    token: str | None = None
    keys: Mapping[bytes, int]
    scopes: Sequence[Scope]
    top: Sequence[Link] | None = None

    def is_outdated(self, top: Sequence[Link]) -> bool:
        """Whether another writer got in first, given `store.recent(self.scopes[0], 1)`."""
        if self.top and top:
            return top[0].id != self.top[0].id or top[0].count != self.top[0].count
        return self.top is not None and bool(top or self.top)


@attrs.frozen
class Summary:
    """A line in a store's listing.

    Attributes:
        id: The session's id.
        title: The start of its task or, with none, of its first thought.
        created: When it began, in seconds since 1970.
        updated: When it was last written to.
        count: How many thoughts it has.
        finished: Whether it is finished.
        conversation: The conversation that it began in.
        tool: The tool that records it.
        position: Its place in the order in which sessions were stored.
    """

    id: str
    title: str
    created: float
    updated: float
    count: int
    finished: bool
    conversation: str | None
    tool: str | None
    position: int

    @classmethod
    def of(
        cls,
        header: Header,
        first: Thought | None,
        *,
        updated: float,
        count: int,
        finished: bool,
        position: int,
    ) -> "Summary":
        """The summary of the session with this header and first thought."""
        title = header.brief.task if header.brief else first.text if first else ""
        return cls(
            id=header.id,
            title=clip(title, TITLE_WIDTH),
            created=header.created,
            updated=max(updated, header.created),  # A fork is newer than its thoughts.
            count=count,
            finished=finished,
            conversation=header.conversation,
            tool=header.tool,
            position=position,
        )


@attrs.frozen(kw_only=True)
class Listing:
    """A request for a page of summaries. The fields are the arguments of `Store.list`."""

    conversation: str | None = attrs.field(validator=v.maybe(v.short_text))
    tool: str | None = attrs.field(validator=v.maybe(v.short_text))
    prefix: str = attrs.field(validator=v.must(v.any_text))
    limit: int = attrs.field(validator=v.must(v.counter))
    after: Summary | None = attrs.field(validator=v.maybe(v.instance(Summary)))

    def admits(self, header: Header, position: int) -> bool:
        """Whether a session fits the tool, the prefix and the page. Check the conversation too."""
        after = self.after
        return (
            self.tool in (None, header.tool)
            and header.id.startswith(self.prefix)
            and (after is None or (header.created, position) < (after.created, after.position))
        )


def thought_bytes(thought: Thought) -> int:
    """About how much memory a thought takes."""
    size = _THOUGHT_BYTES + thought.text.__sizeof__()
    for note in thought.notes:
        size += _NOTE_BYTES + size_of(note)
    return size if thought.metadata is NO_METADATA else size + len(repr(thought.metadata))


def header_bytes(header: Header) -> int:
    size = _HEADER_BYTES + (size_of(header.brief) if header.brief else 0)
    if header.parent:
        size += len(repr(header.parent))
    return size + len(repr(header.metadata)) if header.metadata else size


def session_exists(id: str) -> StoreError:
    return StoreError(
        "session_exists", f"The store already has session {id!r}.", "Open it, or delete it first."
    )
