from collections import namedtuple

import pytest

from thoughtline.cli import main

Outcome = namedtuple("Outcome", "status out err")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty folder as the home and the working directory, so that no real store is touched."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("THOUGHTLINE_STORE", "NO_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    return tmp_path


@pytest.fixture
def run(capsys):
    return lambda *argv: Outcome(main([*map(str, argv)]), *capsys.readouterr())
