"""Each command as a whole process, from its start to its exit, on small and large inputs.

Needs the mcp extra, node, and `npm install` in tests/node.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from integrations.wire import THOUGHTLINE_MCP, connect  # noqa: E402
from programs import REFERENCE_SERVER  # noqa: E402
from timing import ROOMY, best, plain_call, print_comparison, texts  # noqa: E402

from thoughtline.stores import SqliteStore  # noqa: E402
from thoughtline.tools import SequentialThinking  # noqa: E402

ROUNDS = 5
SIZES = (8, 5_000)
BARE_PYTHON = [sys.executable, "-c", "pass"]
IMPORT_THE_SDK = [sys.executable, "-c", "import mcp.server.stdio"]
# An installed package has its bytecode, so only the first round may pay for compiling.
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def rows():
    with TemporaryDirectory() as folder:
        yield beside_bare_python("--version", "--version")
        for size in SIZES:
            yield from on_a_session(Path(folder), size)
        yield from the_server(Path(folder))


def on_a_session(folder, size):
    log, database = folder / f"{size}.jsonl", folder / f"{size}.db"
    with SqliteStore(database) as store:
        tool = SequentialThinking(store=store, limits=ROOMY)
        calls = [plain_call(tool, text, n, size) for n, text in enumerate(texts(size), 1)]
        (id,) = {tool.call(call, conversation="c").session_id for call in calls}
    log.write_text("".join(f"{json.dumps(call)}\n" for call in calls), "utf-8")
    stored = ("--store", database)
    for name, *arguments in (
        ("replay", log),
        ("list", *stored),
        ("show", id, *stored),
        ("export", id, "--format", "html", *stored),
    ):
        yield beside_bare_python(name, name, *arguments, note=f", {size:,} thoughts")


def the_server(folder):
    def first_call(command):
        with connect(command, ENV) as wire:
            wire.call("sequentialthinking", plain_call(SequentialThinking, "Begin.", 1, 1))

    ours, npm, floor = milliseconds(
        partial(first_call, [*THOUGHTLINE_MCP, "--store", folder / "mcp.db"]),
        partial(first_call, REFERENCE_SERVER),
        partial(run, IMPORT_THE_SDK),
    )
    what = "`thoughtline mcp`: start, one call and exit"
    yield what, ours, "npm", npm, "ms", None
    yield what, ours, "importing the SDK", floor, "ms", None


def beside_bare_python(name, *arguments, note=""):
    command = [sys.executable, "-m", "thoughtline", *arguments]
    ours, floor = milliseconds(partial(run, command), partial(run, BARE_PYTHON))
    return f"`thoughtline {name}`{note}", ours, "starting Python", floor, "ms", None


def milliseconds(*works):
    return best(*works, per=1_000, rounds=ROUNDS)


def run(command):
    subprocess.run(command, env=ENV, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    print_comparison(rows())
