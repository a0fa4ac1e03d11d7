"""What LangGraph's state and checkpoints say about a call: who made it, and after what."""

import time
from collections.abc import Iterator, Mapping, Sequence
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


def accepted_calls(newest_first: Iterator[Any], name: str) -> Iterator[ToolCall]:
    """The calls to a tool that were answered, and not with a refusal. The newest comes first."""
    accepted = set()
    for message in newest_first:
        if isinstance(message, ToolMessage) and message.status != "error":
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
        cls, config: RunnableConfig, messages: Messages | None, first: FirstCome[str]
    ) -> "SubGraph | None":
        """The one that this call comes from, or None for the outermost graph."""
        # A namespace is `node:task|node:task`. The last node is the one that runs the tools.
        task = config.get("configurable", {}).get("checkpoint_ns", "").rpartition("|")[0]
        if not task:
            return None
        nodes = [part.partition(":")[0] for part in task.split("|") if ":" in part]
        if nodes[-1] == "tools":  # An agent that is called by a tool is better known by its name.
            nodes[-1] = config.get("metadata", {}).get("lc_agent_name") or "tools"
        path = "/".join(nodes)
        step = checkpoint_ids(config).get(""), path
        for message in messages.before() if messages else ():
            artifact = message.artifact if isinstance(message, ToolMessage) else None
            mark = artifact.get(_MARK) if isinstance(artifact, dict) else None
            if isinstance(mark, dict) and mark.get("path") == path:
                if mark.get("agent") == agent_name(path):
                    first.settle(step, task)
                return cls(path, mark.get("agent"))
        # Nothing says whether a node has been sent once or several times.
        is_first = first.settle(step, task) == task
        return cls(path, agent_name(path if is_first else f"{path} {short_hash(task)}"))

    def mark(self) -> dict[str, Any]:
        """A reply's artifact, by which the name lasts when another process resumes the graph."""
        return {_MARK: attrs.asdict(self)}


def checkpointer_of(config: RunnableConfig) -> Any:
    """The checkpointer, if each step of this run is saved in it."""
    settings = config.get("configurable", {})
    saves_steps = settings.get("__pregel_durability") != "exit"
    return (saves_steps and settings.get("__pregel_checkpointer")) or None


def is_rewound_to_the_start(config: RunnableConfig, call_id: str | None, name: str) -> bool:
    """Whether the thread has another timeline, and this one has never had a call to the tool.

    Messages that were trimmed or summarised look the same, so this asks the checkpoints. It
    blocks, and it answers False whenever they can't settle it.
    """
    saver = checkpointer_of(config)
    thread = {"thread_id": config["configurable"]["thread_id"], "checkpoint_ns": ""}
    here = {"configurable": {**thread, "checkpoint_id": checkpoint_ids(config).get("")}}
    try:
        saved = _once_saved(saver, here)
        if saved is None or not Messages.find(saved.checkpoint["channel_values"], call_id):
            return False
        ancestors: set[str] = set()
        while saved.parent_config:
            saved = saver.get_tuple(saved.parent_config)
            if saved is None or len(ancestors) == _MOST_CHECKPOINTS:
                return False
            for messages in _lists(saved.checkpoint["channel_values"]):
                if any(accepted_calls(reversed(messages), name)):
                    return False
            ancestors.add(saved.checkpoint["id"])
        older = [*saver.list({"configurable": thread}, before=here, limit=len(ancestors) + 1)]
    except NotImplementedError:  # It has only the async methods.
        return False
    return len(older) > len(ancestors)


def _once_saved(saver: Any, checkpoint: Mapping[str, Any]) -> Any:
    """By default, LangGraph saves a checkpoint while the next step is already running."""
    deadline = time.monotonic() + _SECONDS_TO_BE_SAVED
    while (saved := saver.get_tuple(checkpoint)) is None and time.monotonic() < deadline:
        time.sleep(0.005)
    return saved
