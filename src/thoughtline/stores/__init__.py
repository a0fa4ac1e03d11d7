"""Keep sessions: in memory, in SQLite or in PostgreSQL."""

from typing import TYPE_CHECKING

from thoughtline.extras import lazy_names
from thoughtline.stores.locations import open_store
from thoughtline.stores.memory import MemoryStore
from thoughtline.stores.protocol import Store, Summary, Turn

if TYPE_CHECKING:
    from thoughtline.stores.postgres import PostgresStore
    from thoughtline.stores.sqlite import SqliteStore
else:
    __getattr__ = lazy_names(__name__, PostgresStore="postgres", SqliteStore="sqlite")

__all__ = ["MemoryStore", "PostgresStore", "SqliteStore", "Store", "Summary", "Turn", "open_store"]
