"""The manual's service, run as it is printed."""

import json
import socket
import threading
from asyncio import to_thread
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from type_check_docs import ROOT, code_of


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, spans, provider = {}, InMemorySpanExporter(), TracerProvider()
    exec(code_of(ROOT / "docs" / "service.md"), page)
    provider.add_span_processor(SimpleSpanProcessor(spans))
    page.update(tracer=provider.get_tracer("test"), TOKENS={"a": "ann", "b": "bob"})
    server = uvicorn.Server(uvicorn.Config(page["app"], log_config=None))
    with page["store"], socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                yield SimpleNamespace(page=page, client=client, spans=spans)
        finally:
            server.should_exit = True
            thread.join()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def ask(service, token, question):
    reply = service.client.post("/ask", json={"question": question}, headers=bearer(token))
    return [(line["number"], line["text"]) for line in map(json.loads, reply.text.splitlines())]


def test_users_are_kept_apart_redacted_traced_and_erased(service):
    assert ask(service, "a", "Is sk-123 valid?")[0] == (1, "Is [key] valid?")
    assert ask(service, "b", "Why?") == [(1, "Why?"), (2, "Read the log first.")]
    assert service.client.delete("/me", headers=bearer("wrong")).status_code == 401
    assert service.client.delete("/me", headers=bearer("a")).json() == 1
    assert [summary.conversation for summary in service.page["store"].list()] == ["bob"]
    ask(service, "b", "")  # The tool refuses this.
    spans = service.spans.get_finished_spans()
    users = [span.attributes["gen_ai.conversation.id"] for span in spans]
    assert users == ["ann"] * 2 + ["bob"] * 4
    assert [span.status.is_ok for span in spans] == [True] * 4 + [False, True]


def test_a_thought_arrives_while_the_agent_is_still_working(service):
    arrived = threading.Event()

    async def run_agent(tool, question, conversation):
        await tool.acall({"thought": question}, conversation=conversation)
        waited = await to_thread(arrived.wait, 10)
        await tool.acall({"thought": f"Arrived: {waited}"}, conversation=conversation)

    service.page["run_agent"] = run_agent
    request = {"json": {"question": "Why?"}, "headers": bearer("a")}
    with service.client.stream("POST", "/ask", **request) as reply:
        lines = map(json.loads, reply.iter_lines())
        assert next(lines)["text"] == "Why?"
        arrived.set()
        assert [line["text"] for line in lines] == ["Arrived: True"]
