"""`thoughtline list`."""

import argparse
import json
from collections.abc import Iterator
from itertools import islice

import attrs

from thoughtline.cli.finding import existing_store
from thoughtline.cli.terminal import Progress, complain, one_line, width
from thoughtline.core import validation as v
from thoughtline.core.errors import FormatError, StoreError
from thoughtline.core.session import Session
from thoughtline.core.values import clip
from thoughtline.stores import Store, Summary
from thoughtline.views import details
from thoughtline.views.outline import moment

_PAGE = 200
_SHORTEST_ID = 8
_SHORTEST_TITLE = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", help="only sessions that hold this text, in any case")
    parser.add_argument("-n", "--limit", type=int, default=50, help="at most this many (50)")
    parser.add_argument("--conversation", metavar="NAME", help="only this one's sessions")
    parser.add_argument("--json", action="store_true", help="print a JSON array")


def run(args: argparse.Namespace, location: str) -> int:
    limit, text = v.counter("--limit", args.limit), " ".join(args.text)
    with existing_store(location) as store, Progress() as progress:
        found = list(islice(_matches(store, args.conversation, text.casefold(), progress), limit))
    if args.json:
        shown = attrs.filters.exclude("position")
        print(json.dumps([attrs.asdict(summary, filter=shown) for summary in found], indent=2))
    elif found:
        _print_table(found)
    elif args.conversation:
        complain(f"No session in conversation {args.conversation!r} matches.")
    else:
        complain(f"No session holds {text!r}." if text else "The store is empty.")
    return 0


def _matches(
    store: Store, conversation: str | None, text: str, progress: Progress
) -> Iterator[Summary]:
    after, searched = None, 0
    while page := store.list(conversation=conversation, limit=_PAGE, after=after):
        after = page[-1]
        for summary in page:
            searched += 1
            progress.show(f"Searched {searched:,} sessions")
            try:
                if text in summary.title.casefold() or _holds(store.open(summary.id), text):
                    yield summary
            except (FormatError, StoreError) as error:
                if isinstance(error, StoreError) and error.code != "unknown_session":
                    raise
                progress.clear()
                complain(f"Session {summary.id} was not searched. {error}")


def _holds(session: Session, text: str) -> bool:
    written = [session.title, *session.branches]
    written += [said for _, said in details.of_header(session.header)]
    for thought in session.thoughts:
        written += [thought.text, *(said for _, said in details.of_thought(thought))]
    return any(text in each.casefold() for each in written)


def _print_table(found: list[Summary]) -> None:
    length = _SHORTEST_ID
    while len({summary.id[:length] for summary in found}) < len(found):
        length += 1
    rows = [("ID", "STARTED", "THOUGHTS", "STATE", "TITLE")]
    for each in found:
        state = "finished" if each.finished else "unfinished"
        rows.append((each.id[:length], moment(each.created), str(each.count), state, each.title))
    columns = width()
    for id, started, count, state, title in rows:
        lead, title = f"{id:<{length}}  {started:<20}  {count:>8}  {state:<10}  ", one_line(title)
        print(lead + (clip(title, max(columns - len(lead), _SHORTEST_TITLE)) if columns else title))
