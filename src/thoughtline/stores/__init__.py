"""Keep sessions: in memory, in SQLite or in PostgreSQL."""

import os
from typing import TYPE_CHECKING

from thoughtline.core.errors import StoreError
from thoughtline.extras import lazy_names
from thoughtline.stores.memory import MemoryStore
from thoughtline.stores.records import Change, Entry, Link, Listing, Record, Scope, Summary
from thoughtline.stores.store import Store
from thoughtline.stores.turn import Turn

if TYPE_CHECKING:
    from thoughtline.stores.postgres import PostgresStore
    from thoughtline.stores.sqlite import SqliteStore
else:
    __getattr__ = lazy_names(__name__, PostgresStore="postgres", SqliteStore="sqlite")

__all__ = [
    "Change",
    "Entry",
    "Link",
    "Listing",
    "MemoryStore",
    "PostgresStore",
    "Record",
    "Scope",
    "SqliteStore",
    "Store",
    "Summary",
    "Turn",
    "open_store",
]


def open_store(location: str | os.PathLike[str], *, create: bool = True) -> Store:
    """Open "memory", a postgresql:// URL, or a SQLite file by its path or a sqlite:/// URL.

    Args:
        location: Where the store is.
        create: Whether to make a store that is missing.

    Raises:
        StoreError: There is no store there and `create` is false, or it can't be opened.
    """
    if location in ("memory", ":memory:"):
        return MemoryStore()
    if isinstance(location, str) and "://" in location:
        scheme, _, rest = location.partition("://")
        if scheme.lower() in ("postgres", "postgresql"):
            from thoughtline.stores.postgres import PostgresStore

            return PostgresStore(f"postgresql://{rest}", create=create)
        if scheme.lower() != "sqlite" or not rest.startswith("/"):
            raise StoreError(
                "no_store",
                f"No store opens this {scheme[:20]}:// URL.",
                "Give a file path, sqlite:///path, a postgresql:// URL, or 'memory'.",
            )
        location = rest[1:]
    from thoughtline.stores.sqlite import SqliteStore

    return SqliteStore(location, create=create)
