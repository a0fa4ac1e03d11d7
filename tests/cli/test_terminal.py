"""The command as a process: in pipes, and on a terminal."""

import os
import subprocess
import sys

import pytest
from cli.recordings import EXAMPLE, lines, thought

from thoughtline.cli import replay, terminal

COMMAND = [sys.executable, "-m", "thoughtline"]


@pytest.fixture
def on_terminal(capsys, monkeypatch):
    def become(*names):
        for name in names:
            monkeypatch.setattr(getattr(sys, name), "isatty", lambda: True)

    return become


def test_standard_input_in_and_utf_8_out_whatever_the_locale():
    done = subprocess.run(
        [*COMMAND, "replay", "-"],
        input=(lines([thought(1, "缓存")]) + "oops").encode(),
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
    )
    assert "● 1  缓存" in done.stdout.decode()
    assert done.stderr.startswith(b"thoughtline: standard input, line 2: ")
    assert done.returncode == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has other pipes")
@pytest.mark.parametrize("argv", [["replay", EXAMPLE], ["--help"]])
def test_a_closed_pipe_is_met_in_silence(argv, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *argv], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(os.name == "nt", reason="Windows has other pipes")
def test_export_writes_into_a_named_pipe_and_leaves_it_one(run, home):
    run("replay", EXAMPLE, "--store", "s.db")
    os.mkfifo("pipe.md")
    with os.fdopen(os.open("pipe.md", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        run("export", "last", "--store", "s.db", "-o", "pipe.md")
        assert pipe.read().startswith(b"# Why does checkout")
    assert (home / "pipe.md").is_fifo()


def test_an_interrupt_is_met_in_silence(run, monkeypatch):
    def interrupt(session):
        raise KeyboardInterrupt

    monkeypatch.setattr(replay, "print_session", interrupt)
    assert run("replay", EXAMPLE) == (130, "", "")


def test_help_loads_no_tool_view_or_store():
    code = "import sys, thoughtline.cli as c; c.main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {"cattrs", "sqlite3", "asyncio", "thoughtline.tools", "thoughtline.views"}
    assert slow.isdisjoint(loaded)


def test_colour_and_wrapping_are_for_terminals(run, on_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    piped = run("replay", EXAMPLE).out
    assert "\x1b" not in piped
    assert max(map(len, piped.splitlines())) > 50
    on_terminal("stdout")
    assert "\x1b[32mThe audit passed" in run("replay", EXAMPLE).out
    monkeypatch.setenv("NO_COLOR", "1")
    plain = run("replay", EXAMPLE).out
    assert "\x1b" not in plain
    assert max(map(len, plain.splitlines())) <= 50


def test_progress_shows_only_on_a_terminal_and_is_wiped(run, on_terminal, monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    assert run("replay", EXAMPLE).err == ""
    on_terminal("stderr")
    err = run("replay", EXAMPLE, "--store", "s.db").err
    assert err.startswith("\rRead 1 call (100%)\r")
    assert "Stored 0 of 1" in err
    assert err.endswith(" \r")
    assert "Searched 1" in run("list", "coupon", "--store", "s.db").err


@pytest.mark.skipif(sys.platform != "linux", reason="It needs a POSIX shell and /dev/full")
@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("replay - <&-", "Standard input is closed"),
        ("mcp <&-", "Standard input is closed"),
        ("skill >&-", "Standard output is closed"),
        ("--version >/dev/full", "No space left"),
        ("replay missing 2>&-", ""),
    ],
)
def test_a_closed_or_full_stream_gives_no_traceback(command, says, home, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    shell = ["sh", "-c", f'exec "$@" {command}', "sh", *COMMAND]
    done = subprocess.run(shell, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", bool(says))
    assert says in done.stderr
    assert not (home / ".thoughtline").exists()
