"""The commands that work on stored or saved sessions: `list`, `show`, `export` and `prune`."""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from thoughtline import FormatError, InputError, Session, StoreError, views
from thoughtline.cli.options import add_store_option, store_location
from thoughtline.cli.terminal import Progress, complain, one_line, print_session, width
from thoughtline.core.listeners import logger
from thoughtline.core.session import handle_of
from thoughtline.planning import Audit, audit, handoff
from thoughtline.serializers.files import BY_SUFFIX, load, write_atomically
from thoughtline.stores import Store, Summary, open_store
from thoughtline.views.outline import counted, details_of_header, details_of_thought, moment

if TYPE_CHECKING:
    from logging import LogRecord

READ_A_STORE = "To read a store, use 'thoughtline list --store'."

_SQLITE = b"SQLite format 3\0"
_HANDLE_LENGTH = 8
_PAGE = 200
_SHORTEST_ID = 8
_SHORTEST_TITLE = 20
_VIEWS: dict[str, Callable[[Session], str]] = {
    "text": views.to_text,
    "markdown": views.to_markdown,
    "mermaid": views.to_mermaid,
    "html": views.to_html,
    "handoff": lambda session: handoff(session).markdown(),
}
_FORMATS = [*_VIEWS, *(suffix[1:] for suffix in BY_SUFFIX)]
_SUFFIXES = {"txt": "text", "md": "markdown", "mmd": "mermaid", "htm": "html"}
# No "m": a user who meant months would lose all but the last few minutes.
_AGE_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGE_FORM = f"a whole number and a unit ({', '.join(_AGE_UNITS)}), like 30d"


def add_list_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", help="only sessions that hold this text, in any case")
    parser.add_argument("-n", "--limit", type=int, default=50, help="at most this many (50)")
    parser.add_argument("--conversation", metavar="NAME", help="only this one's sessions")
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    add_store_option(parser)


def run_list(args: argparse.Namespace) -> int:
    if args.limit < 1:
        raise InputError("invalid_value", f"--limit must be at least 1, not {args.limit}.")
    limit, text = min(args.limit, sys.maxsize), " ".join(args.text)
    with _existing_store(args) as store, Progress() as progress, _left_out(progress) as damaged:
        found = list(islice(_matches(store, args.conversation, text.casefold(), progress), limit))
    if args.json:
        print(json.dumps([_as_data(*each) for each in found], indent=2))
    elif found:
        _print_table(found)
    elif args.conversation:
        complain(f"No session in conversation {args.conversation!r} matches.")
    else:
        nothing = "No session in the store can be read." if damaged else "The store is empty."
        complain(f"No session holds {text!r}." if text else nothing)
    return 0


@contextmanager
def _left_out(progress: Progress | None = None) -> Iterator[list[str]]:
    """Report and collect what a store logs of the damaged sessions that it can't list."""
    messages: list[str] = []

    def report(record: "LogRecord") -> bool:
        messages.append(record.getMessage())
        if progress:
            progress.clear()
        complain(messages[-1])
        return False

    logger().addFilter(report)
    try:
        yield messages
    finally:
        logger().removeFilter(report)


def _matches(
    store: Store, conversation: str | None, text: str, progress: Progress
) -> Iterator[tuple[Summary, Audit | None]]:
    """The sessions that hold the text, each with its audit if it can be read."""
    after, searched = None, 0
    while page := store.list(conversation=conversation, limit=_PAGE, after=after):
        after = page[-1]
        for summary in page:
            searched += 1
            progress.show(f"Searched {searched:,} sessions")
            try:
                session = store.open(summary.id)
            except (FormatError, StoreError) as error:
                if isinstance(error, StoreError) and error.code != "unknown_session":
                    raise
                progress.clear()
                complain(f"Session {summary.id} was not read. {error}")
                if text in summary.title.casefold():
                    yield summary, None
            else:
                if not text or _holds(session, text):
                    yield summary, audit(session)


def _as_data(summary: Summary, report: Audit | None) -> dict[str, object]:
    data = attrs.asdict(summary, filter=attrs.filters.exclude("position"))
    if report is None:
        return {**data, "passed": None, "support": None}
    return {**data, "passed": report.passed, "support": report.support}


def _holds(session: Session, text: str) -> bool:
    written = [session.title, *session.branches]
    written += [said for _, said in details_of_header(session.header)]
    for thought in session.thoughts:
        written += [thought.text, thought.agent or ""]
        written += [said for _, said in details_of_thought(thought, thought.notes)]
    return any(text in each.casefold() for each in written)


def _print_table(found: list[tuple[Summary, Audit | None]]) -> None:
    length = _SHORTEST_ID
    while len({summary.id[:length] for summary, _ in found}) < len(found):
        length += 1
    rows = [("ID", "STARTED", "THOUGHTS", "AUDIT", "TITLE")]
    for each, report in found:
        verdict = _verdict(each, report)
        rows.append((each.id[:length], moment(each.created), str(each.count), verdict, each.title))
    columns, widest = width(), max(len(row[3]) for row in rows)
    for id, started, count, verdict, title in rows:
        lead = f"{id:<{length}}  {started:<20}  {count:>8}  {verdict:<{widest}}  "
        title = one_line(title)
        if columns and len(title) > (space := max(columns - len(lead), _SHORTEST_TITLE)):
            title = f"{title[: space - 1]}…"
        print(lead + title)


def _verdict(summary: Summary, report: Audit | None) -> str:
    if report is None:
        return "unreadable"
    if not summary.finished:
        return "unfinished"
    return f"{'passed' if report.passed else 'failed'}, {report.support}"


def add_show_arguments(parser: argparse.ArgumentParser) -> None:
    _add_session_argument(parser)
    add_store_option(parser)


def run_show(args: argparse.Namespace) -> int:
    print_session(_find_session(args))
    return 0


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    _add_session_argument(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument(
        "-f", "--format", choices=_FORMATS, help="default: by the output's suffix, else markdown"
    )
    add_store_option(parser)


def run_export(args: argparse.Namespace) -> int:
    output = None if args.output in (None, "-") else Path(os.path.expanduser(args.output))
    if output:
        refuse_a_database(output, "Export to another file.")
    name = args.format or (_format_of(output) if output else "markdown")
    session = _find_session(args)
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


def add_prune_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--conversation", metavar="NAME", help="erase all of this conversation")
    which.add_argument(
        "--older-than",
        type=_age,
        metavar="AGE",
        help=f"the time since a session's last thought: {_AGE_FORM}",
    )
    add_store_option(parser)


def run_prune(args: argparse.Namespace) -> int:
    with _existing_store(args) as store:
        if args.conversation is None:
            count = store.prune(args.older_than)
        else:
            count = store.delete_conversation(args.conversation)
    print(f"Deleted {counted(count, 'session')}.")
    return 0


def _age(text: str) -> timedelta:
    found = re.fullmatch(rf"([0-9]{{1,8}}) ?({'|'.join(_AGE_UNITS)})", text.strip().lower())
    if not found:
        raise argparse.ArgumentTypeError(f"expected {_AGE_FORM}, not {text[:80]!r}")
    return timedelta(**{_AGE_UNITS[found[2]]: int(found[1])})


def _add_session_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the start of an id, 'last', or a saved session's file")


def _existing_store(args: argparse.Namespace) -> Store:
    location = store_location(args)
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


def _find_session(args: argparse.Namespace) -> Session:
    name = args.session
    if Path(name).suffix.lower() in BY_SUFFIX or (name != "last" and Path(name).is_file()):
        return _load(name)
    with _existing_store(args) as store, _left_out() as damaged:
        found = store.list(limit=1) if name == "last" else store.list(prefix=name, limit=4)
        if damaged and name not in (summary.id for summary in found):
            # Another session must not pass for the one that was meant.
            problem = f"{name[:80]!r} may mean a damaged session."
            raise InputError("unknown_session", problem, "For another one, give its whole id.")
        found = found or _with_handle(store, name.lower())
        if not found:
            problem = f"No session's id starts with {name[:80]!r}, and no file has that name."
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
        problem = f"Several ids start with {name[:80]!r}: {', '.join(s.id for s in found)}."
        raise InputError("ambiguous_id", problem, "Give more of the id.")


def _with_handle(store: Store, handle: str) -> list[Summary]:
    """A model's replies name a session by its handle, so that is often all that a person has."""
    after = None
    while len(handle) == _HANDLE_LENGTH and (page := store.list(limit=_PAGE, after=after)):
        if found := [summary for summary in page if handle_of(summary.id) == handle]:
            return found[:1]
        after = page[-1]
    return []


def _load(path: str) -> Session:
    refuse_a_database(Path(path), READ_A_STORE)
    try:
        return load(path)
    except FormatError as error:
        if error.code != "not_a_session":
            raise
        remedy = "For tool calls or a transcript, use 'thoughtline replay'."
        raise FormatError(error.code, error.problem, remedy) from error
