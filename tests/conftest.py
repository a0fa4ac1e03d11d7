import pytest
from hypothesis import HealthCheck, settings
from programs import require

from thoughtline.stores import open_store
from thoughtline.tools.reader import reader_for

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=["memory", "sqlite"])
def store(request, tmp_path):
    with open_store("memory" if request.param == "memory" else tmp_path / "s.db") as store:
        yield store


@pytest.fixture(scope="session")
def server():
    from postgres import Server, find_programs  # Most tests run without its driver.

    with Server(require(find_programs(), "PostgreSQL")) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new durable store can be opened."""
    if request.param == "sqlite":
        return str(tmp_path / "sessions.db")
    return request.getfixturevalue("server").emptied_database()


@pytest.fixture(autouse=True)
def _fresh_readers():
    """A reader kept from an earlier test would hide a fault in how readers are made."""
    reader_for.cache_clear()
