"""What LangGraph's state and checkpoints say about a call: who made it, and after what."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

import attrs
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig

from thoughtline.integrations.common import agent_name, short_hash
from thoughtline.integrations.ordering import FirstCome

_MOST_CHECKPOINTS = 200
_SECONDS_TO_BE_SAVED = 1.0
_MARK = "thoughtline"


@attrs.frozen
class Messages:
    """A state's list of messages, and the index of the one that made the present call."""

    all: Sequence[Any]
    end: int

    @classmethod
    def find(cls, state: Any, call_id: str | None) -> "Messages | None":
        """Wherever the state keeps them. None means that it does not."""
        for messages in _lists(state):
            backwards = range(len(messages) - 1, -1, -1)
            end = next((i for i in backwards if isinstance(messages[i], AIMessage)), None)
            if end is not None and any(call["id"] == call_id for call in messages[end].tool_calls):
                return cls(messages, end)
        return None

    @property
    def batch(self) -> list[ToolCall]:
        calls: list[ToolCall] = self.all[self.end].tool_calls
        return calls

    def unanswered(self) -> list[ToolCall]:
        answered = {m.tool_call_id for m in self.all[self.end :] if isinstance(m, ToolMessage)}
        return [call for call in self.batch if call["id"] not in answered]

    def before(self) -> Iterator[Any]:
        """The messages that the model had seen, newest first."""
        return (self.all[index] for index in range(self.end - 1, -1, -1))


def _lists(state: Any) -> Iterator[Sequence[Any]]:
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {"": state})
    return (value for value in fields.values() if isinstance(value, list | tuple))


def accepted_calls(messages: Messages, name: str, agent: str | None) -> Iterator[ToolCall]:
    """An agent's earlier calls to a tool that were not refused. The newest comes first."""
    accepted = set()
    for message in messages.before():
        if isinstance(message, ToolMessage):
            if message.status != "error" and _mark_of(message).get("agent") == agent:
                accepted.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            calls = reversed(message.tool_calls)
            yield from (call for call in calls if call["name"] == name and call["id"] in accepted)
            accepted.clear()


def checkpoint_ids(config: RunnableConfig) -> Mapping[str, str]:
    """The checkpoint that each graph is at, by its namespace. The outermost graph's is ""."""
    ids: Mapping[str, str] = config.get("configurable", {}).get("checkpoint_map", {})
    return ids


@attrs.frozen
class SubGraph:
    """A sub-graph that makes calls.

    Attributes:
        path: The nodes that lead to it, which are the same in every turn.
        agent: The path too, but with a suffix if it is one of several copies that run together.
    """

    path: str
    agent: str | None

    @classmethod
    def find(
        cls, config: RunnableConfig, messages: Messages | None, claims: FirstCome[str]
    ) -> "SubGraph | None":
        """The one that this call comes from, or None for the outermost graph."""
        # A namespace is `node:task|node:task`. The last node is the one that runs the tools.
        task = config.get("configurable", {}).get("checkpoint_ns", "").rpartition("|")[0]
        if not task:
            return None
        nodes = [part.partition(":")[0] for part in task.split("|") if not part.isdigit()]
        if nodes[-1:] == ["tools"]:  # An agent that a tool calls is better known by its name.
            nodes[-1] = config.get("metadata", {}).get("lc_agent_name") or "tools"
        path = "/".join(nodes)
        marks = map(_mark_of, messages.before() if messages else ())
        name = next((m["agent"] for m in marks if m.get("path") == path), agent_name(path))
        # Nothing says whether a node was sent once or several times. Two copies are at the same
        # checkpoint in the graph that sent them, and there only the first can claim the name.
        ids = checkpoint_ids(config)
        levels = pairwise(sorted(ids, key=len))
        if all(claims.settle((ids[outer], name), inner) == inner for outer, inner in levels):
            return cls(path, name)
        return cls(path, agent_name(f"{path} {short_hash(task)}"))

    def mark(self) -> dict[str, Any]:
        """A reply's artifact, by which the name lasts when another process resumes the graph."""
        return {_MARK: attrs.asdict(self)}


def _mark_of(message: object) -> Mapping[str, Any]:
    artifact = message.artifact if isinstance(message, ToolMessage) else None
    return artifact.get(_MARK, {}) if isinstance(artifact, dict) else {}


def checkpointer_of(config: RunnableConfig) -> Any:
    """The checkpointer, if each step of this run is saved in it."""
    settings = config.get("configurable", {})
    saves_steps = settings.get("__pregel_durability") != "exit"
    return (saves_steps and settings.get("__pregel_checkpointer")) or None


def is_abandoned(config: RunnableConfig, moment: float, in_sub_graph: bool) -> bool:
    """Whether what the thread did at that moment belongs to a timeline other than this one.

    It does if the first checkpoint after it is no ancestor of the present one. Messages can't
    show that, since trimmed ones look like rewound ones. This blocks, and it answers False
    whenever the checkpoints can't settle it.
    """
    saver = checkpointer_of(config)
    thread = {"thread_id": config["configurable"]["thread_id"], "checkpoint_ns": ""}
    here = {"configurable": {**thread, "checkpoint_id": checkpoint_ids(config).get("")}}

    def is_later(saved: Any) -> bool:
        return datetime.fromisoformat(saved.checkpoint["ts"]).timestamp() > moment

    try:
        saved, oldest_later = _once_saved(saver, here), None
        for _ in range(_MOST_CHECKPOINTS):
            if saved is None or not is_later(saved):
                break
            oldest_later = saved
            saved = saved.parent_config and saver.get_tuple(saved.parent_config)
        else:
            return False
        if saved is None:
            return False
        if in_sub_graph and oldest_later and oldest_later.metadata.get("source") != "loop":
            return True  # The sub-graph never finished, and the thread went on without its work.
        before = oldest_later and oldest_later.config
        others = [*saver.list({"configurable": thread}, before=before, limit=1)]
    except NotImplementedError:  # It has only the async methods.
        return False
    return any(map(is_later, others))


def _once_saved(saver: Any, checkpoint: Mapping[str, Any]) -> Any:
    """By default, LangGraph saves a checkpoint while the next step is already running."""
    deadline = time.monotonic() + _SECONDS_TO_BE_SAVED
    while (saved := saver.get_tuple(checkpoint)) is None and time.monotonic() < deadline:
        time.sleep(0.005)
    return saved
