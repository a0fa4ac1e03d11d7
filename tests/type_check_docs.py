"""Check the manual's examples with strict mypy and with pyright, as a user's code would be.

Each page becomes one module, whose line numbers are the page's. Name pages to check only those.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def code_of(page):
    """The page's Python, with every other line blank. A doctest's expected output is not code."""
    lines = []
    parts = re.split(r"(?ms)(?<=^```python\n)(.*?)(?=^```$)", page.read_text("utf-8"))
    for place, part in enumerate(parts):
        is_doctest = part.startswith(">>>")
        for line in part.splitlines():
            if place % 2 == 0 or (is_doctest and not line.startswith((">>> ", "... "))):
                lines.append("")
            else:
                lines.append(line[4:] if is_doctest else line)
    return "\n".join(lines) + "\n"


def main(names):
    pages = [*map(Path, names)] or [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    with tempfile.TemporaryDirectory() as folder:
        for page in pages:
            # The suffix keeps a page such as mcp.md from hiding the package of that name.
            module = Path(folder, f"{page.stem.replace('-', '_')}_md.py")
            module.write_text(code_of(page), "utf-8")
        # A doctest shows a value by naming it alone on a line.
        settings = {"typeCheckingMode": "standard", "reportUnusedExpression": False}
        Path(folder, "pyrightconfig.json").write_text(json.dumps(settings), "utf-8")
        commands = [
            # Most of mypy's time goes on the SDKs, which checking the source has put in its cache.
            ["mypy", "--strict", "--cache-dir", str(ROOT / ".mypy_cache"), "."],
            ["pyright", "--pythonpath", sys.executable],
        ]
        # Without this, pyright's launcher goes online to look for a newer release.
        env = {**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
        runs = [
            subprocess.Popen([sys.executable, "-m", *each], cwd=folder, env=env)
            for each in commands
        ]
        statuses = [run.wait() for run in runs]
    return any(statuses)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
