"""Outside programs that some tests drive: skipped when absent, but required in CI."""

import os
from pathlib import Path

import pytest

NODE_FOLDER = Path(__file__).parent / "node"
REFERENCE_PACKAGE = "@modelcontextprotocol/server-sequential-thinking"
REFERENCE_SERVER = ["node", str(NODE_FOLDER / "node_modules" / REFERENCE_PACKAGE / "dist/index.js")]


def require(found, what):
    if found:
        return found
    if os.environ.get("THOUGHTLINE_REQUIRE_PROGRAMS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def node_package(name):
    folder = NODE_FOLDER / "node_modules" / name
    require(folder.is_dir(), f"The npm package {name} (run npm install in tests/node)")
    return folder
