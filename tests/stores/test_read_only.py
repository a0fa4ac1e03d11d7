"""A SQLite store that can't be written to can still be read."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import send, step

from thoughtline.stores import SqliteStore
from thoughtline.tools import SequentialThinking

VERSION_1 = Path(__file__).parents[1] / "version_1" / "calls.db"
READER = """if True:
    import os, sys
    from thoughtline import StoreError
    from thoughtline.stores import SqliteStore
    from thoughtline.tools import Recall

    def read(path):
        with SqliteStore(path) as store:
            (found,) = store.list(conversation="calls", tool="sequentialthinking")
            said = [store.open(found.id).count, Recall(store).call({}, conversation="calls").code]
            try:
                store.create()
            except StoreError as error:
                said.append(error.code)
            return said

    if sys.argv[2] and os.geteuid() == 0:
        read(sys.argv[2])  # So that all is imported while it still can be.
        os.setuid(65534)  # Permissions don't bind root.
    print(*read(sys.argv[1]))
"""


@pytest.fixture(params=["closed", "version 1", "with its WAL", "with its WAL and index"])
def path(request, tmp_path):
    with tempfile.TemporaryDirectory() as folder:  # Another user can't enter `tmp_path`.
        path = Path(folder, "sessions.db")
        if request.param == "version 1":
            shutil.copy(VERSION_1, path)
        else:
            with SqliteStore(source := tmp_path / path.name) as store:
                send(SequentialThinking(store=store), step(1), step(2), conversation="calls")
                if "WAL" in request.param:  # The thoughts are only in there.
                    suffixes = ["", "-wal", "-shm"][: 3 if "index" in request.param else 2]
                    subprocess.run(["cp", *(f"{source}{s}" for s in suffixes), folder], check=True)
            if request.param == "closed":
                shutil.copy(source, path)
        yield path


def check_reading(path, command):
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    assert subprocess.check_output(command, text=True) == "2 None read_only\n"
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_in_a_read_only_folder(path, tmp_path):
    for file in path.parent.iterdir():
        file.chmod(0o444)
    path.parent.chmod(0o555)
    writable = shutil.copy(VERSION_1, tmp_path)
    check_reading(path, [sys.executable, "-c", READER, path, writable])


def test_on_a_read_only_mount(path):
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    mounted = ["unshare", "--mount", "sh", "-c", script, path.parent]
    if os.geteuid() or not shutil.which("unshare") or subprocess.call([*mounted, "true"]):
        pytest.skip("This user can't make a private mount.")
    check_reading(path, [*mounted, sys.executable, "-c", READER, path, ""])
