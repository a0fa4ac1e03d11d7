"""The SQL schema, and the rows of one session. Both databases share every statement."""

import json
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any

import attrs

from thoughtline.core.errors import StoreError
from thoughtline.core.header import Header
from thoughtline.core.session import Session
from thoughtline.core.values import REVIEW, Thought, clip
from thoughtline.escaping import to_json
from thoughtline.serializers.formats import parse_json
from thoughtline.serializers.plain import structure, unstructure
from thoughtline.stores.protocol import TITLE_WIDTH, handle_of, session_exists

Query = Callable[[str, Sequence[Any]], list[Any]]

SCHEMA_VERSION = 1
SCHEMA = """
CREATE TABLE thoughtline_schema (version INTEGER NOT NULL);
CREATE TABLE thoughtline_sessions (
    position {serial},
    id TEXT NOT NULL UNIQUE,
    created DOUBLE PRECISION NOT NULL,
    tool TEXT,
    token TEXT,
    header TEXT NOT NULL
);
CREATE INDEX thoughtline_by_age ON thoughtline_sessions (created, position);
CREATE UNIQUE INDEX thoughtline_by_token ON thoughtline_sessions (token) WHERE token IS NOT NULL;
CREATE TABLE thoughtline_thoughts (
    session BIGINT NOT NULL REFERENCES thoughtline_sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    written_at DOUBLE PRECISION NOT NULL,
    finished BOOLEAN NOT NULL,
    content {bytes},
    call {bytes},
    data TEXT NOT NULL,
    PRIMARY KEY (session, number)
);
CREATE INDEX thoughtline_by_call ON thoughtline_thoughts (call) WHERE call IS NOT NULL;
CREATE TABLE thoughtline_links (
    session BIGINT NOT NULL REFERENCES thoughtline_sessions ON DELETE CASCADE,
    conversation {bytes} NOT NULL,
    tool TEXT,
    handle TEXT NOT NULL,
    turn BIGINT NOT NULL,
    PRIMARY KEY (session, conversation)
) {clustered};
CREATE INDEX thoughtline_by_turn ON thoughtline_links (conversation, turn);
CREATE INDEX thoughtline_by_tool ON thoughtline_links (conversation, tool, turn)
"""


def last_thought(column: str, session: str) -> str:
    """A subquery for one column of a session's last thought."""
    return (
        f"(SELECT {column} FROM thoughtline_thoughts WHERE session = {session}"
        " ORDER BY number DESC LIMIT 1)"
    )


def check_schema(query: Query) -> None:
    version = query("SELECT max(version) FROM thoughtline_schema", ())[0][0]
    if version != SCHEMA_VERSION:
        raise StoreError(
            "newer_version",
            f"The store has schema version {version}; this release reads {SCHEMA_VERSION}.",
            "Upgrade thoughtline.",
        )


def digest(value: object) -> bytes:
    """A fixed-size key for any text or call, even one that a database could not hold."""
    return blake2b(_canonical(value).encode(errors="surrogatepass"), digest_size=16).digest()


def _as_plain(value: Any) -> Any:
    return attrs.asdict(value) if attrs.has(type(value)) else repr(value)


_canonical = json.JSONEncoder(
    sort_keys=True, ensure_ascii=False, default=_as_plain, check_circular=False
).encode


def insert_session(query: Query, header: Header) -> int:
    if position_of(query, header.id) is not None:
        raise session_exists(header.id)
    query(
        "INSERT INTO thoughtline_sessions (id, created, tool, header) VALUES (?, ?, ?, ?)",
        (header.id, header.created, header.tool, to_json(unstructure(header))),
    )
    return position_of(query, header.id) or 0


def position_of(query: Query, id: object) -> int | None:
    if not isinstance(id, str) or not id.isprintable():
        return None
    rows = query("SELECT position FROM thoughtline_sessions WHERE id = ?", (id,))
    return rows[0][0] if rows else None


def insert_thought(
    query: Query,
    position: int,
    thought: Thought,
    content: bytes | None = None,
    call: bytes | None = None,
) -> int:
    """Store a thought, and return the size of its row."""
    finished = thought.final
    if thought.kind is REVIEW:
        finished = bool(query(f"SELECT {last_thought('finished', '?')}", (position,))[0][0])
    data = to_json(unstructure(thought))
    query(
        "INSERT INTO thoughtline_thoughts VALUES (?, ?, ?, ?, ?, ?, ?)",
        (position, thought.number, thought.time, finished, content, call, data),
    )
    return len(data)


def link(query: Query, conversation: bytes, position: int, header: Header) -> None:
    """Make a session the conversation's latest."""
    query(
        "INSERT INTO thoughtline_links VALUES (?, ?, ?, ?,"
        " (SELECT coalesce(max(turn), 0) + 1 FROM thoughtline_links WHERE conversation = ?))"
        " ON CONFLICT (session, conversation) DO UPDATE SET turn = excluded.turn",
        (position, conversation, header.tool, handle_of(header.id), conversation),
    )


def read_header(query: Query, position: int) -> Header | None:
    rows = query("SELECT header FROM thoughtline_sessions WHERE position = ?", (position,))
    return parse_header(rows[0][0]) if rows else None


def read_rows(query: Query, position: int, after: int) -> list[tuple[str, bytes | None]] | None:
    """The data and call content of each thought past `after`, or None if the session is gone."""
    rows = query(
        "SELECT t.data, t.content FROM thoughtline_sessions s LEFT JOIN thoughtline_thoughts t"
        " ON t.session = s.position AND t.number > ? WHERE s.position = ? ORDER BY t.number",
        (after, position),
    )
    if not rows:
        return None
    return [] if rows[0][0] is None else rows


def parse_header(data: str) -> Header:
    return structure(parse_json(data), Header, "A stored header")


def parse_thought(data: str) -> Thought:
    return structure(parse_json(data), Thought, "A stored thought")


def title(header: Header, first_thought: str | None) -> str:
    first = [parse_thought(first_thought)] if first_thought and not header.brief else []
    return clip(Session.restore(header, first).title, TITLE_WIDTH)
