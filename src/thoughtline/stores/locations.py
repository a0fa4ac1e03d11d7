"""From a path or a URL to a store."""

import os

from thoughtline.core.errors import StoreError
from thoughtline.stores.memory import MemoryStore
from thoughtline.stores.protocol import Store


def open_store(location: str | os.PathLike[str], *, create: bool = True) -> Store:
    """Open "memory", a postgresql:// URL, or a SQLite file by its path or a sqlite:/// URL.

    With `create=False`, a missing store is an error.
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
