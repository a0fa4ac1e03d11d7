import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture(autouse=True)
def _fresh_readers():
    """A reader kept from an earlier test would hide a fault in how readers are made."""
    reader_for.cache_clear()
