"""Each limit on size and nesting, passed by far, in a process with capped memory and CPU time."""

import subprocess
import sys

import pytest

PRELUDE = """
import io, resource
resource.setrlimit(resource.RLIMIT_AS, (1_000_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from itertools import repeat
from thoughtline import *
from thoughtline.cli import main
from thoughtline.notes import *
from thoughtline.serializers import *
from thoughtline.tools import *

def call(arguments):
    print(Reason().call(arguments, conversation="c").data["error"])

def nest(levels, width):
    value = []
    for _ in range(levels):
        value = [value] * width
    return value

try:
    %s
except ReasoningError as error:
    print(error)
"""
CASES = {
    "text": ("call({'thought': 'x' * 200_000_000})", "100,000 characters"),
    "review": ("s = Session(); s.think('a'); s.add_review(1, 'x' * 200_000_000)", "2,000,000"),
    "name": ("call({'thought': 'a', 'branch': 'x' * 200_000_000})", "1,000 characters"),
    "handle": ("call({'thought': 'a', 'session': 'x' * 200_000_000})", "no session"),
    "counter": ("Session().think('a', total=1 << 100_000_000)", "1,000,000,000"),
    "list": ("call({'thought': 'a', 'cites': [1] * 50_000_000})", "10,000 items"),
    "endless list": ("Session().think('a', cites=repeat(1))", "10,000 items"),
    "lists in lists": (
        "call({'thought': 'a', 'tasks': [{'id': 'a', 'text': 'a', 'after': ['b'] * 9999}] * 9999})",
        "limit",
    ),
    "keys": ("call(dict.fromkeys(range(2_000_000)))", "10,000 keys"),
    "image": ("Image('A' * 200_000_000)", "28,000,000"),
    "notes": ("Session().think('a', notes=[Image('A' * 28_000_000)] * 10_000)", "100,000,000"),
    "wide metadata": ("Session(metadata={'a': nest(30, 10)})", "1,000,000"),
    "deep metadata": ("Session(metadata={'a': nest(100_000, 1)})", "32 levels"),
    "call": ("call(' ' * 200_000_000)", "128,000,000"),
    "deep call": ("call('[' * 100_000_000)", "not valid JSON"),
    "file": ("open('a.json', 'w').truncate(20_000_000_000); load('a.json')", "2,000,000,000"),
    "deep json": ("JsonSerializer().loads(b'[' * 100_000_000)", "too deep"),
    "deep yaml": ("YamlSerializer().loads(b'- ' * 10_000_000)", "deep"),
    "transcript": (
        "open('a', 'w').write('{\"thought\": \"' + 'x' * 200_000_000); main(['replay', 'a'])",
        "128,000,000",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory")
@pytest.mark.parametrize(("statement", "says"), CASES.values(), ids=CASES)
def test_it_is_refused_within_the_caps(statement, says, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE % statement], cwd=tmp_path, capture_output=True, text=True
    )
    for file in tmp_path.iterdir():
        file.unlink()
    assert done.returncode == 0, done.stderr[-500:]
    assert says in done.stdout + done.stderr
    assert len(done.stdout + done.stderr) < 500
