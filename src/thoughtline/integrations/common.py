"""What the integrations share: their tools, a call's names, and what the model had seen."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any
from uuid import UUID
from zlib import crc32

from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, ReasoningError, invalid
from thoughtline.core.limits import MAX_NAME
from thoughtline.evidence import Observation
from thoughtline.stores.records import Scope
from thoughtline.tools import BaseTool
from thoughtline.tools.base import Arguments, History
from thoughtline.transcripts import observations

#: A call's id and its arguments.
Call = tuple[str, Arguments]


def by_name(tools: Sequence[BaseTool[Any]]) -> dict[str, BaseTool[Any]]:
    named: dict[str, BaseTool[Any]] = {}
    for tool in tools:
        if not isinstance(tool, BaseTool):
            raise invalid("Each argument", "one tool, such as Reason()", tool)
        if named.setdefault(tool.name, tool) is not tool:
            raise InputError("invalid_value", f"Two tools are named {tool.name}.", "Pass only one.")
    return named


def check_finder(conversation: object) -> None:
    """A fixed name would put every user in one conversation, so only a function will do."""
    if not callable(conversation):
        raise invalid("conversation", "a function that names a call's conversation", conversation)


def conversation_name(found: object, remedy: str = "Have `conversation` return one.") -> str:
    if found is None or found == "":
        raise InputError("no_conversation", "This call has no conversation id.", remedy)
    return v.short_text("conversation", str(found) if type(found) in (int, UUID) else found)


def agent_name(name: str | None) -> str | None:
    """A framework's name for an agent, made fit to store. Different names stay different."""
    if not name or name.isspace():
        return None
    if name.isprintable() and len(name) <= MAX_NAME:
        return name
    shown = "".join(each if each.isprintable() else " " for each in name[: MAX_NAME - 9])
    return f"{shown} {short_hash(name)}".lstrip()


def short_hash(text: str) -> str:
    return f"{crc32(text.encode(errors='surrogatepass')):08x}"


def results_in(messages: Iterable[Any], ours: Container[str]) -> Iterator[Observation]:
    """The results of the tools that are not `ours`. No message is read until one is asked for."""
    return (seen for seen in observations(messages) if seen.tool not in ours)


def history_of(batch: Sequence[Call], position: int, older: Iterator[Call]) -> History | None:
    """The `history` of the call at `position` among a batch's calls to one tool.

    It is None if there is no other call: the messages may have been trimmed, or not passed on.
    The batch's later calls come last, as one that waits for approval is recorded after them.
    """
    earlier, later = batch[:position][::-1], batch[position + 1 :]
    if first := next(older, None):
        return chain(earlier, [first], later, older)
    return [*earlier, *later] or None


def last_recorded(tool: BaseTool[Any], conversation: str, agent: str | None) -> float | None:
    """When the agent's latest session with this tool last gained a thought. It may block."""
    try:
        links = tool.store.recent(Scope(conversation, tool.name, agent or ""), 2)
    except ReasoningError:  # The call itself will report a store that fails.
        return None
    return next((link.updated for link in links if link.count), None)


def position_in(batch: Sequence[Call], call: Call) -> int | None:
    """Where a call is in its batch. Some providers repeat ids, and middleware edits arguments."""
    same_id = [index for index, (id, _) in enumerate(batch) if id == call[0]]
    return next((index for index in same_id if batch[index] == call), min(same_id, default=None))
