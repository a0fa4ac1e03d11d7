"""From what a user typed to a store or a session. Nothing here creates a store."""

import argparse
from pathlib import Path

from thoughtline.core.errors import FormatError, InputError, StoreError, preview
from thoughtline.core.session import Session
from thoughtline.serializers.files import BY_SUFFIX, load
from thoughtline.stores import Store, open_store

READ_A_STORE = "To read a store, use 'thoughtline list --store'."
_SQLITE = b"SQLite format 3\0"


def add_session_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the start of an id, 'last', or a saved session's file")


def existing_store(location: str) -> Store:
    try:
        return open_store(location, create=False)
    except StoreError as error:
        if error.code != "no_store" or "://" in location:
            raise
        remedy = "Name another with --store, or fill it with 'thoughtline mcp' or 'replay --store'."
        raise StoreError(error.code, error.problem, remedy) from error


def refuse_a_database(path: Path, remedy: str) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_SQLITE)) == _SQLITE:
                raise InputError("invalid_value", f"{path} is a database.", remedy)


def find_session(name: str, location: str) -> Session:
    if Path(name).suffix.lower() in BY_SUFFIX or (name != "last" and Path(name).is_file()):
        return _load(name)
    with existing_store(location) as store:
        found = store.list(limit=1) if name == "last" else store.list(prefix=name, limit=4)
        if not found:
            problem = f"No session's id starts with {preview(name)}, and no file has that name."
            if name == "last":
                problem = "The store is empty."
            raise InputError("unknown_session", problem, "See 'thoughtline list'.")
        if len(found) == 1:
            return store.open(found[0].id)
        try:
            return store.open(name)  # One id may be the start of others.
        except StoreError as error:
            if error.code != "unknown_session":
                raise
        problem = f"Several ids start with {preview(name)}: {', '.join(s.id for s in found)}."
        raise InputError("ambiguous_id", problem, "Give more of the id.")


def _load(path: str) -> Session:
    refuse_a_database(Path(path), READ_A_STORE)
    try:
        return load(path)
    except FormatError as error:
        if error.code != "not_a_session":
            raise
        remedy = "For tool calls or a transcript, use 'thoughtline replay'."
        raise FormatError(error.code, error.problem, remedy) from error
