"""`thoughtline prune`."""

import argparse
import re
from datetime import timedelta

from thoughtline.cli.finding import existing_store
from thoughtline.core.errors import preview
from thoughtline.views.outline import counted

# No "m": a user who meant months would lose all but the last few minutes.
_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_EXPECTED = f"a whole number and a unit ({', '.join(_UNITS)}), like 30d"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--older-than",
        required=True,
        type=_age,
        metavar="AGE",
        help=f"the time since a session's last thought: {_EXPECTED}",
    )


def run(args: argparse.Namespace, location: str) -> int:
    with existing_store(location) as store:
        print(f"Deleted {counted(store.prune(args.older_than), 'session')}.")
    return 0


def _age(text: str) -> timedelta:
    found = re.fullmatch(rf"([0-9]{{1,8}}) ?({'|'.join(_UNITS)})", text.strip().lower())
    if not found:
        raise argparse.ArgumentTypeError(f"expected {_EXPECTED}, not {preview(text)}")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})
