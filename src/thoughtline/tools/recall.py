"""The `recall` tool: a model reads its own reasoning back."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs

from thoughtline.core.errors import invalid, preview
from thoughtline.core.session import Session
from thoughtline.core.values import clip
from thoughtline.stores import Store, Turn
from thoughtline.stores.protocol import WINDOW, handle_of
from thoughtline.tools.base import BaseTool, Reply, abridge
from thoughtline.tools.digest import digest, in_full
from thoughtline.tools.parameters import Name, Reference, param
from thoughtline.tools.routing import by_handle

_LEAST_BUDGET = 500
_MOST_IN_FULL = 20


@attrs.define
class RecallCall:
    session: Name | None = param(
        "A session's handle. Default: the one last written to.", default=None
    )
    thoughts: tuple[Reference, ...] = param("Step numbers to read in full.", default=())


class Recall(BaseTool[RecallCall]):
    """Reads the sessions that other tools recorded in `store`, within one conversation.

    A digest's JSON is at most `budget` characters.
    """

    name = "recall"
    description = (
        "Read back the steps you recorded in this conversation. Use it when earlier steps are no "
        "longer in view, or to find the number of a step before you revise it or branch from it. "
        "Do not use it for steps that you can still see. With no arguments you get a digest: the "
        "task, the steps that stand, hypotheses, open branches and gaps."
    )
    parameters = RecallCall
    output: ClassVar[Mapping[str, str]] = {
        "session": "string",
        "task": "string",
        "brief": "array",
        "finished": "boolean",
        "last_number": "integer",
        "thoughts": "array",
        "hypotheses": "array",
        "open_branches": "array",
        "gaps": "array",
        "other_sessions": "array",
        "left_out": "object",
    }
    _read_only = True

    def __init__(self, store: Store, *, budget: int = 6000) -> None:
        if type(budget) is not int or budget < _LEAST_BUDGET:
            raise invalid("budget", f"at least {_LEAST_BUDGET} characters", budget)
        super().__init__(store)
        self._budget = budget

    def _run(
        self,
        call: RecallCall,
        values: dict[str, Any],
        repairs: list[str],
        conversation: str,
        call_id: str | None,
    ) -> Reply:
        def read(turn: Turn, slips: list[str]) -> Reply:
            remedy = "Leave session out to see the latest one, and the others' handles."
            session = by_handle(turn, call.session, remedy) if call.session else turn.latest()
            if session is None:
                return Reply(
                    {"thoughts": [], "notice": "Nothing is recorded in this conversation."}
                )
            data: dict[str, Any] = {"session": handle_of(session.id)}
            notices = slips.copy()
            if call.thoughts:
                data["thoughts"] = _read_in_full(session, call.thoughts, notices)
                if notices:
                    data["notice"] = " ".join(abridge(notices))
                return Reply(data, session.id)
            if notices:  # Escaped before it is cut, so that its share of the budget holds.
                data["notice"] = clip(ascii(" ".join(abridge(notices)))[1:-1], self._budget // 8)
            others = [f"{handle_of(s.id)}: {s.title}" for s in listed if s.id != session.id]
            digest(session, data, others, self._budget)
            return Reply(data, session.id)

        listed = [] if call.thoughts else self.store.list(conversation=conversation, limit=WINDOW)
        return self.store.transact(conversation, None, read, repairs)


def _read_in_full(session: Session, labels: tuple[int, ...], notices: list[str]) -> list[Any]:
    wanted = list(dict.fromkeys(labels))
    if len(wanted) > _MOST_IN_FULL:
        notices.append(f"Only the first {_MOST_IN_FULL} were read: ask again for the rest.")
    numbers = {label: session._state.find(label) for label in wanted[:_MOST_IN_FULL]}
    if missing := [label for label, number in numbers.items() if number is None]:
        notices.append(f"There are no thoughts numbered {preview(missing)}.")
    return [in_full(session, session.thought(number)) for number in numbers.values() if number]
