"""`thoughtline export`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from thoughtline import views
from thoughtline.cli.finding import add_session_argument, find_session, refuse_a_database
from thoughtline.core.errors import InputError
from thoughtline.core.session import Session
from thoughtline.planning import handoff
from thoughtline.serializers.files import BY_SUFFIX, write_atomically

_VIEWS: dict[str, Callable[[Session], str]] = {
    "text": views.to_text,
    "markdown": views.to_markdown,
    "mermaid": views.to_mermaid,
    "html": views.to_html,
    "handoff": lambda session: handoff(session).markdown(),
}
_FORMATS = [*_VIEWS, *(suffix[1:] for suffix in BY_SUFFIX)]
_SUFFIXES = {"txt": "text", "md": "markdown", "mmd": "mermaid", "htm": "html"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_session_argument(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument(
        "-f", "--format", choices=_FORMATS, help="default: by the output's suffix, else markdown"
    )


def run(args: argparse.Namespace, location: str) -> int:
    output = None if args.output in (None, "-") else Path(args.output).expanduser()
    if output:
        refuse_a_database(output, "Export to another file.")
    name = args.format or (_format_of(output) if output else "markdown")
    session = find_session(args.session, location)
    if name in _VIEWS:
        data = _VIEWS[name](session).encode()
    else:
        data = BY_SUFFIX[f".{name}"]().dumps(session)
    if output is None:
        sys.stdout.write(data.decode())
    elif output.exists() and not output.is_file():
        output.write_bytes(data)  # A pipe or a device must not be replaced by a file.
    else:
        write_atomically(output, data)
    return 0


def _format_of(output: Path) -> str:
    suffix = output.suffix.lower()[1:]
    if (name := _SUFFIXES.get(suffix, suffix)) not in _FORMATS:
        remedy = f"Add --format with one of {', '.join(_FORMATS)}."
        raise InputError("unknown_format", f"{output}: the suffix names no format.", remedy)
    return name
