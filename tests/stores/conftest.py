import pytest
from postgres import Server, find_programs
from programs import require


@pytest.fixture(scope="session")
def server():
    with Server(require(find_programs(), "PostgreSQL")) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new durable store can be opened."""
    if request.param == "sqlite":
        return str(tmp_path / "sessions.db")
    return request.getfixturevalue("server").new_database()
