"""The SQL tables, and the migration from each released version. Both databases share them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from thoughtline.core.errors import StoreError
from thoughtline.stores.turn import STARTED_FOR_ALL, handle_key, token_key

Query = Callable[[str, Sequence[Any]], list[Any]]

VERSION = 2
_BATCH = 200

_SESSIONS = """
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
CREATE TABLE thoughtline_thoughts (
    session BIGINT NOT NULL REFERENCES thoughtline_sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    written_at DOUBLE PRECISION NOT NULL,
    finished BOOLEAN NOT NULL,
    content {bytes},
    call {bytes},
    data TEXT NOT NULL,
    PRIMARY KEY (session, number)
)
"""
_SINCE_VERSION_2 = """
CREATE INDEX thoughtline_by_tool_and_age ON thoughtline_sessions (tool, created, position);
{prefix_index};
CREATE TABLE thoughtline_scopes (
    session BIGINT NOT NULL REFERENCES thoughtline_sessions ON DELETE CASCADE,
    conversation {bytes} NOT NULL,
    tool TEXT NOT NULL,
    agent TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    first_turn BIGINT NOT NULL,
    last_turn BIGINT NOT NULL,
    PRIMARY KEY (session, conversation, tool, agent)
) {clustered};
CREATE INDEX thoughtline_by_conversation ON thoughtline_scopes (conversation, last_turn);
CREATE INDEX thoughtline_by_scope ON thoughtline_scopes (conversation, tool, agent, last_turn);
CREATE INDEX thoughtline_scopes_by_age ON thoughtline_scopes (conversation, created, session);
CREATE TABLE thoughtline_keys (
    digest {bytes} NOT NULL PRIMARY KEY,
    session BIGINT NOT NULL REFERENCES thoughtline_sessions ON DELETE CASCADE,
    number INTEGER NOT NULL
) {clustered};
CREATE INDEX thoughtline_keys_by_session ON thoughtline_keys (session)
"""
REPOINT = "ON CONFLICT (digest) DO UPDATE SET session = excluded.session, number = excluded.number"


def create(query: Query, dialect: Mapping[str, str]) -> None:
    _run(query, f"{_SESSIONS};{_SINCE_VERSION_2}".format_map(dialect))
    query("INSERT INTO thoughtline_schema VALUES (?)", (VERSION,))


def version_of(query: Query) -> int:
    """The schema's version, if this release can read it."""
    version: int = query("SELECT max(version) FROM thoughtline_schema", ())[0][0]
    if type(version) is not int or version < 1:
        problem = "The store is damaged: it has no schema version."
        raise StoreError("store_failed", problem, "Restore it from a good copy.")
    if version > VERSION:
        raise StoreError(
            "newer_version",
            f"The store has schema version {version}; this release reads up to {VERSION}.",
            "Upgrade thoughtline.",
        )
    return version


def migrate(query: Query, dialect: Mapping[str, str]) -> None:
    """Bring the schema up to date. Run it in one transaction, so that it is all or nothing."""
    if version_of(query) == VERSION:  # Another worker has just done so.
        return
    # First, so that workers of version 1 finish their calls, and can add no link after the copy.
    query("ALTER TABLE thoughtline_links RENAME TO thoughtline_old_links", ())
    _run(query, _SINCE_VERSION_2.format_map(dialect))
    # The joins leave out the rows of a session that someone deleted with foreign keys off.
    copy = (
        "INSERT INTO thoughtline_scopes"
        " SELECT session, conversation, coalesce(l.tool, ''), ?, created, turn, turn"
        " FROM thoughtline_old_links l JOIN thoughtline_sessions s ON s.position = l.session"
    )
    query(copy, ("",))
    query(
        f"{copy} WHERE l.tool IS NOT NULL"
        " AND NOT EXISTS (SELECT 1 FROM thoughtline_thoughts t WHERE t.session = l.session)",
        (STARTED_FOR_ALL,),
    )
    # Version 1 kept each call's key beside its thought. That column now tells call ids apart.
    query(
        "INSERT INTO thoughtline_keys SELECT call, session, number"
        " FROM thoughtline_thoughts t JOIN thoughtline_sessions s ON s.position = t.session"
        " WHERE call IS NOT NULL ON CONFLICT DO NOTHING",
        (),
    )
    for keys in _handles_and_tokens(query):
        point_keys(query, [(key, position, 0) for key, position in keys.items()])
    _run(
        query,
        "DROP TABLE thoughtline_old_links; DROP INDEX IF EXISTS thoughtline_by_call;"
        " DROP INDEX IF EXISTS thoughtline_by_token",
    )
    query("UPDATE thoughtline_schema SET version = ?", (VERSION,))


def point_keys(query: Query, rows: Sequence[tuple[bytes, int, int]]) -> None:
    """Point each key at a session's position and a thought's number."""
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        marks = ", ".join(["(?, ?, ?)"] * len(batch))
        values = [value for row in batch for value in row]
        query(f"INSERT INTO thoughtline_keys VALUES {marks} {REPOINT}", values)


def _handles_and_tokens(query: Query) -> Iterator[dict[bytes, int]]:
    after = 0
    page = "SELECT position, token FROM thoughtline_sessions WHERE position > ? ORDER BY position"
    while sessions := query(f"{page} LIMIT {_BATCH}", (after,)):
        links = query(
            "SELECT position, conversation, handle"
            " FROM thoughtline_old_links l JOIN thoughtline_sessions s ON s.position = l.session"
            " WHERE session > ? AND session <= ? AND position > ? AND position <= ? ORDER BY turn",
            (after, sessions[-1][0]) * 2,
        )
        keys = {
            handle_key(conversation, handle): position
            for position, conversation, handle in links
            if isinstance(conversation, bytes)
        }
        yield keys | {token_key(token): position for position, token in sessions if token}
        after = sessions[-1][0]


def _run(query: Query, statements: str) -> None:
    for statement in filter(str.strip, statements.split(";")):
        query(statement, ())
