"""The manual's hand-written loops, through the providers' own clients."""

import anthropic
import openai
import pytest
from integrations.scripts import EVENTFUL, Call, check_eventful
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
    assert all(block["is_error"] == ('"session"' not in block["content"]) for block in blocks)
    return {block["tool_use_id"]: block["content"] for block in blocks}


@pytest.mark.parametrize(
    ("function", "client_class", "form", "reply", "results"),
    [
        ("ask_openai", openai.OpenAI, "openai", chat, chat_results),
        ("ask_openai_responses", openai.OpenAI, "openai-responses", responses, responses_results),
        ("ask_anthropic", anthropic.Anthropic, "anthropic", messages, messages_results),
    ],
    ids=["chat", "responses", "anthropic"],
)
def test_a_loop_runs_a_chain_to_its_answer(page, function, client_class, form, reply, results):
    names, bodies = page("agents.md"), []
    script = [[Call("invented", {}, "call_invented")], *EVENTFUL, []]

    def respond(body):
        bodies.append(body)
        return reply(script[len(bodies) - 1])

    with provider(respond) as url, client_class(base_url=url, api_key="none") as client:
        assert names[function](client, "some-model", "Why?", "c1") == ANSWER
    sent = results(bodies[-1])
    assert list(sent) == [call.id for turn in script for call in turn]
    assert "no tool named invented" in sent.pop("call_invented")
    check_eventful(names["reason"], "c1", sent.values())
    assert bodies[0]["tools"] == [names[tool].definition(form) for tool in ("reason", "recall")]
