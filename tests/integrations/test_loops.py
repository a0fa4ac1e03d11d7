"""The manual's hand-written loops, through the providers' own clients."""

import json
from collections.abc import Callable
from typing import NamedTuple

import anthropic
import openai
import pytest
from integrations.scripts import EVENTFUL, TESTS, Call, check_eventful, quoting, reasoning
from integrations.wire import chat_completion, provider

ANSWER = "Stream the export."


def chat(turn):
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.json}}
        for c in turn
    ]
    return chat_completion(tool_calls=calls) if turn else chat_completion(content=ANSWER)


def chat_results(body):
    return {m["tool_call_id"]: m["content"] for m in body["messages"] if m["role"] == "tool"}


def responses(turn):
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.json}
        for c in turn
    ]
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    return {"output": calls or [{"type": "message", "role": "assistant", "content": [text]}]}


def responses_results(body):
    return {item["call_id"]: item["output"] for item in body["input"] if "output" in item}


def messages(turn):
    calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in turn]
    return {"role": "assistant", "content": calls or [{"type": "text", "text": ANSWER}]}


def messages_results(body):
    blocks = [block for message in body["messages"][2::2] for block in message["content"]]
    assert all(
        block["is_error"] == any(word in block["content"] for word in ('"error"', "no tool"))
        for block in blocks
    )
    return {block["tool_use_id"]: block["content"] for block in blocks}


class Loop(NamedTuple):
    function: str
    client_class: type
    form: str
    reply: Callable
    results: Callable

    def ask(self, names, replies):
        """The answer, and the requests that led to it."""
        bodies = []

        def respond(body):
            bodies.append(body)
            return replies[len(bodies) - 1]

        with provider(respond) as url, self.client_class(base_url=url, api_key="none") as client:
            return names[self.function](client, "some-model", "Why?", "c1"), bodies


CHAT = Loop("ask_openai", openai.OpenAI, "openai", chat, chat_results)
RESPONSES = Loop(
    "ask_openai_responses", openai.OpenAI, "openai-responses", responses, responses_results
)
ANTHROPIC = Loop("ask_anthropic", anthropic.Anthropic, "anthropic", messages, messages_results)

each_loop = pytest.mark.parametrize("loop", [CHAT, RESPONSES, ANTHROPIC], ids=lambda e: e.form)


@pytest.fixture
def names(page):
    return page("agents.md", until="## Recipes")


@each_loop
def test_a_loop_runs_a_chain_to_its_answer(names, loop):
    script = [[Call("invented", {}, "call_invented")], *EVENTFUL, []]
    answer, bodies = loop.ask(names, [*map(loop.reply, script)])
    assert answer == ANSWER
    sent = loop.results(bodies[-1])
    assert list(sent) == [call.id for turn in script for call in turn]
    assert "no tool named invented" in sent.pop("call_invented")
    check_eventful(names["reason"], "c1", sent.values())
    assert bodies[0]["tools"] == [names[t].definition(loop.form) for t in ("reason", "recall")]


@each_loop
def test_a_loop_looks_quotes_up_in_what_the_model_had_seen(names, loop):
    ours = names["answer"]
    names["answer"] = lambda name, *rest: (
        ("1 failed, 41 passed", False) if name == "bash" else ours(name, *rest)
    )
    script = [
        [TESTS, quoting("41 passed", "unseen")],
        [quoting("42 passed", "invented")],
        [quoting("41 passed", "true")],
        [],
    ]
    sent = loop.results(loop.ask(names, [*map(loop.reply, script)])[1][-1])
    assert "missing" in json.loads(sent["unseen"])["error"]
    assert "missing" in json.loads(sent["invented"])["error"]
    assert json.loads(sent["true"])["audit"]["support"] == "observed"


def filtered(completion):
    completion["choices"][0]["finish_reason"] = "content_filter"
    return completion


REFUSING = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


@pytest.mark.parametrize(
    ("loop", "reply"),
    [
        (CHAT, chat_completion(refusal="No.")),
        (CHAT, filtered(chat([reasoning(1)]))),
        (RESPONSES, {"output": [REFUSING]}),
        (
            RESPONSES,
            responses([reasoning(1)]) | {"incomplete_details": {"reason": "content_filter"}},
        ),
        (ANTHROPIC, messages([reasoning(1)]) | {"stop_reason": "refusal"}),
    ],
)
def test_a_models_refusal_is_no_answer_and_its_calls_are_not_run(names, loop, reply):
    with pytest.raises(RuntimeError, match="refused"):
        loop.ask(names, [reply])
    assert names["reason"].sessions("c1") == []
