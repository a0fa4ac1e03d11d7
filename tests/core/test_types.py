import shutil
from pathlib import Path

import mypy.api

import thoughtline

# Each is a file on the write path, and two keywords whose values change places.
SWAPS = [
    ("verbs.py", "label=label,", "branch=branch,"),
    ("rules.py", "origin=origin,", "hypothesis=hypothesis,"),
    ("state.py", "statement=self.statement,", "thought=self.thought,"),
]


def test_two_swapped_fields_on_the_write_path_fail_mypy(tmp_path):
    core = tmp_path / "thoughtline" / "core"
    shutil.copytree(Path(thoughtline.__file__).parent / "core", core)
    (core.parent / "__init__.py").touch()
    expected = set()
    for name, *keywords in SWAPS:
        text = (core / name).read_text("utf-8")
        (first, one), (second, other) = (keyword.split("=") for keyword in keywords)
        for old, new in zip(keywords, (f"{first}={other}", f"{second}={one}"), strict=True):
            expected.add((name, text[: text.index(old)].count("\n") + 1))
            text = text.replace(old, new, 1)
        (core / name).write_text(text, "utf-8")

    options = ["--config-file=", "--no-incremental", "--cache-dir", str(tmp_path / "cache")]
    report, _, _ = mypy.api.run([*options, "--follow-imports=skip", "--strict", str(core)])
    errors = [line for line in report.splitlines() if line.endswith("[arg-type]")]
    places = (error.split(": error")[0].rsplit(":", 1) for error in errors)
    assert {(Path(path).name, int(line)) for path, line in places} == expected
