"""What a scripted model says. A script is a list of turns, and a turn is a list of calls."""

import json
from typing import Any, NamedTuple

from helpers import step


class Call(NamedTuple):
    name: str
    arguments: Any
    id: str

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


def thinking(number, text=None, **more):
    return Call("sequentialthinking", step(number, text=text, **more), f"call_{number}")


def reasoning(number, **more):
    return Call("reason", {"thought": f"Step {number}.", **more}, f"call_{number}")


RECALL = Call("recall", {}, "call_recall")
TESTS = Call("bash", {"command": "pytest"}, "call_tests")

#: A slip, two refusals running, then a batch across two tools.
EVENTFUL = [
    [reasoning(1, task="Why do exports fail?", confidence=85)],
    [Call("reason", {"confidence": 0.5}, "call_empty")],
    [Call("reason", {"thought": " "}, "call_blank")],
    [reasoning(2), reasoning(3), reasoning(4), RECALL],
    [reasoning(5, unresolved=True)],
]


def quoting(text, id):
    """A whole run in one call."""
    arguments = {"thought": "One fails.", "task": "Do they pass?", "quotes": [text], "done": True}
    return Call("reason", arguments, id)


def texts(tool, conversation):
    return [[thought.text for thought in s.thoughts] for s in tool.sessions(conversation)]


def check_eventful(reason, conversation, replies):
    """`replies` holds the JSON that the model was sent, in order."""
    slip, empty, blank, *batch, recalled, last = map(json.loads, replies)
    assert "confidence was left out" in slip["notice"]
    assert "thought is missing" in empty["error"]
    assert blank == empty
    assert [reply["thought"] for reply in batch] == [2, 3, 4]
    assert recalled["last_number"] == 4
    assert "handoff" in last
    assert texts(reason, conversation) == [[f"Step {number}." for number in range(1, 6)]]
