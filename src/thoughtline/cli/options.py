"""The options and environment variables that commands share.

A blank value is always refused. It most often comes from a shell variable that is not set, and
falling back to the default would then read, or delete from, the wrong store.
"""

import argparse
import os

import attrs

from thoughtline import InputError, Limits

_DEFAULT_STORE = "~/.thoughtline/sessions.db"
_LIMITS = {
    "thoughts": "thoughts in a session",
    "branches": "open branches in a session",
    "revisions": "revisions of one thought",
}


def not_blank(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is blank, perhaps from a variable that is not set")
    return text


def variable(name: str) -> str | None:
    """An environment variable, or None if it is not set."""
    value = os.environ.get(name)
    if value is not None and not value.strip():
        raise InputError("invalid_value", f"{name} is blank.", "Give it a value, or unset it.")
    return value


def add_store_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store",
        help="a SQLite file, a postgresql:// URL or memory "
        f"(default: $THOUGHTLINE_STORE or {_DEFAULT_STORE})",
    )


def store_location(args: argparse.Namespace) -> str:
    location = args.store or variable("THOUGHTLINE_STORE") or _DEFAULT_STORE
    return os.path.expanduser(location)


def add_limit_options(parser: argparse.ArgumentParser, default: str) -> None:
    for name, what in _LIMITS.items():
        summary = f"the most {what} (default: {default})"
        parser.add_argument(f"--max-{name}", type=int, metavar="N", help=summary)


def chosen_limits(args: argparse.Namespace, defaults: Limits) -> Limits:
    given = {name: most for name in _LIMITS if (most := getattr(args, f"max_{name}")) is not None}
    return attrs.evolve(defaults, **given)
