import asyncio
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(params=["sync", "async"])
def drive(request):
    """Runs one of the stacks to its end."""
    if request.param == "sync":
        return lambda stack, conversation: stack.run(conversation)
    return lambda stack, conversation: asyncio.run(stack.arun(conversation))


@pytest.fixture
def page(tmp_path, monkeypatch):
    """The names that a page of the manual defines, whole or `until` some heading."""
    monkeypatch.chdir(tmp_path)

    def load(name, until=None):
        names, text = {}, (DOCS / name).read_text("utf-8")
        for code in re.findall(r"```python\n(.*?)```", text[: until and text.index(until)], re.S):
            if not code.startswith(">>>"):
                exec(code, names)
        return names

    return load
