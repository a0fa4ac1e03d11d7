"""`thoughtline mcp` beside other MCP servers, all driven by one bare client over stdio.

Needs the mcp extra, mcp-sequential-thinking, node, and `npm install` in tests/node.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from integrations.timing import (  # noqa: E402
    DEPTHS,
    TEXT,
    answer,
    best,
    call,
    depth_rows,
    each,
    show,
)
from integrations.wire import THOUGHTLINE_MCP, connect  # noqa: E402
from mcp_sequential_thinking.sessions import SessionRepository, StepInput  # noqa: E402
from programs import REFERENCE_SERVER  # noqa: E402

from thoughtline.stores import SqliteStore  # noqa: E402
from thoughtline.tools import SequentialThinking  # noqa: E402

THINK = "sequentialthinking"
CHAIN = [*map(call, range(1, 50)), answer(50)]
ROUNDS = 20
PEER = "mcp-sequential-thinking"
PEER_SERVER = "from mcp_sequential_thinking.server import main; main()"
EMPTY_SERVER = """
import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def call_tool(context, params):
    content = [types.TextContent(type="text", text="{}")]
    return types.CallToolResult(content=content, structured_content={})

async def serve():
    server = Server("empty", on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(serve)
"""


def rows():
    for part in (round_trips, durable_steps, depths, memory):
        with TemporaryDirectory() as folder, ExitStack() as servers:
            yield from part(Path(folder), partial(start, servers, folder))


def start(servers, folder, *command):
    """Each server runs with its defaults, so those that draw or log on stderr pay for it."""
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    env |= {"HOME": folder, "MCP_STORAGE_DIR": folder}
    return servers.enter_context(connect(command, env))


def think(wire, calls=CHAIN):
    return each(partial(wire.call, THINK), calls)


def round_trips(folder, start):
    stored = start(*THOUGHTLINE_MCP)
    in_memory = start(*THOUGHTLINE_MCP, "--store", "memory")
    empty = start(sys.executable, "-c", EMPTY_SERVER)
    reference = start(*REFERENCE_SERVER)
    peer = start(sys.executable, "-c", PEER_SERVER)

    def entry_size(wire):
        return len(json.dumps(wire.ask("tools/list")["tools"][0], separators=(",", ":")))

    def peer_chain():
        session = peer.call("create_session", {"title": "Exports"})["session_id"]
        steps = [{"session_id": session, "content": TEXT, "request_id": new_id()} for _ in CHAIN]
        return each(partial(peer.call, "add_step"), steps)

    yield "MCP tools/list entry", entry_size(stored), "npm", entry_size(reference), "chars", 0.5
    ours = (partial(think, wire) for wire in (stored, in_memory, empty, reference))
    on_disk, unsaved, floor, npm, theirs = best(ROUNDS, *ours, peer_chain)
    yield "MCP round trip, SQLite", on_disk, PEER, theirs, "µs", 0.5
    yield "MCP round trip, in memory", unsaved, "an empty SDK server", floor, "µs", 1.2
    yield "MCP round trip, in memory", unsaved, "npm", npm, "µs", None


def durable_steps(folder, start):
    peer = SessionRepository(str(folder))

    def peer_chain():
        session = peer.create_session("Exports", new_id())["session_id"]
        ids = [new_id() for _ in CHAIN]
        return each(lambda id: peer.add_step(session, StepInput(content=TEXT), id), ids)

    with SqliteStore(folder / "ours.db") as store:
        step = partial(SequentialThinking(store=store).call, conversation="c1")
        ours, theirs = best(ROUNDS, partial(each, step, CHAIN), peer_chain)
        assert [summary.count for summary in store.list()] == [len(CHAIN)] * ROUNDS
    peer.close()
    yield "A durable step, in process", ours, PEER, theirs, "µs", 0.25


def depths(folder, start):
    options = ["--max-thoughts", "20000", "--store"]
    wires = [start(*THOUGHTLINE_MCP, *options, folder / f"{depth}.db") for depth in DEPTHS]
    chains = [(partial(flood, wire), partial(think, wire)) for wire in wires]
    yield from depth_rows("MCP round trip, SQLite", ROUNDS, chains)


def memory(folder, start):
    wire = start(*THOUGHTLINE_MCP)

    def resident_after(calls):
        flood(wire, CHAIN * (calls // len(CHAIN)))
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(wire.process.pid)]))

    early, late = resident_after(10_000), resident_after(40_000)
    yield "MCP server memory after 50,000 calls, SQLite", late, "after 10,000", early, "KiB", 1.1


def flood(wire, calls):
    """Send calls without waiting, as many at once as the pipes hold."""
    for first in range(0, len(calls), 50):
        batch = calls[first : first + 50]
        for arguments in batch:
            wire.send("tools/call", name=THINK, arguments=arguments)
        for _ in batch:
            assert "structuredContent" in wire.receive()["result"]


def new_id():
    return str(uuid4())


if __name__ == "__main__":
    show(rows())
