import pytest
from expert.loopback import Server


@pytest.fixture
def server(monkeypatch):
    """A provider on this machine, with no real provider's settings in the environment."""
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
    monkeypatch.setattr("thoughtline.expert.model._FIRST_PAUSE", 0)
    server = Server()
    yield server
    server.stop()
