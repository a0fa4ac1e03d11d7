"""Run a transcript's calls through the tools, in memory."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from thoughtline import tools
from thoughtline.cli.handles import Handles
from thoughtline.cli.json_stream import Problem
from thoughtline.cli.recognition import REASON, THINKDEEP, ByKeys, by_name
from thoughtline.cli.transcripts import Call, Result, read_transcript
from thoughtline.core.header import random_id
from thoughtline.core.limits import MAX_COUNTER, MAX_NAME
from thoughtline.core.session import Session
from thoughtline.stores import MemoryStore
from thoughtline.tools.parameters import Unreadable, from_json

_GUESSED = (
    "Warning: no tool result says which session this call means, so that was guessed. "
    "To be sure, replay a transcript that has the results."
)


class Replay:
    def __init__(self) -> None:
        self.sessions: dict[str, Session] = {}  # In the order begun.
        self._store = MemoryStore(max_sessions=MAX_COUNTER)
        self._conversation = f"replay-{random_id()[:8]}"
        self._tools: dict[str, tools.Tool[Any]] = {}
        self._by_keys = ByKeys()
        self._handles = {
            THINKDEEP: Handles("continuation_id"),
            REASON: Handles("session", "continues"),
        }

    def feed(self, stream: BinaryIO) -> Iterator[Problem | None]:
        """Yields for each thing read: what was wrong with it, or None."""
        for event in read_transcript(stream):
            if isinstance(event, Result):
                for handles in self._handles.values():
                    handles.learn(event.id, event.content)
            else:
                yield self._run(event) if isinstance(event, Call) else event

    def _run(self, call: Call) -> Problem | None:
        arguments = call.arguments
        name = by_name(call.name) if call.name else self._by_keys.tool_for(arguments)
        if name is None:
            return None
        if name not in self._tools:
            self._tools[name] = getattr(tools, name)(store=self._store)
        conversation = self._conversation
        if handles := self._handles.get(name):
            if isinstance(arguments, str):
                with suppress(Unreadable):  # The tool says what is wrong.
                    arguments = from_json(arguments)
            if isinstance(arguments, dict):
                arguments = handles.translate(arguments)
        elif call.agent:  # With no handles, this is what keeps parallel agents' chains apart.
            conversation = f"{conversation}/{call.agent}"[:MAX_NAME]
        reply = self._tools[name].call(arguments, conversation=conversation, call_id=call.id)
        if not (reply.session_id and reply.thought):
            return Problem(
                call.place, f"{self._tools[name].name} refused it: {reply.data['error']}"
            )
        self._by_keys.recorded(name, reply.thought)
        self.sessions[reply.session_id] = self._store.open(reply.session_id)
        if handles:
            handles.replied(call.id, reply)
            if handles.guessed:
                return Problem(call.place, _GUESSED, only_a_warning=True)
        return None
