"""A server on this machine that answers in each provider's format, from a script."""

import json
import re
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple

from thoughtline.expert import ModelExpert

CHAT, RESPONSES = "openai:gpt-5.2", "openai-responses:gpt-5.2"
CLAUDE, GEMINI = "anthropic:claude-opus-4-6", "google:gemini-2.5-pro"
KEY = "sk-test-0123456789"
HANG = object()
DROP = object()


class Answer(NamedTuple):
    """A model's turn. `stop` is the provider's own word for why it ended."""

    text: str = ""
    stop: str | None = None
    thinking: str = ""
    refusal: str | None = None


class Raw(NamedTuple):
    """A reply as it goes on the wire. Anthropic's stream carries an error with status 200."""

    status: int
    body: dict | str
    headers: dict | None = None


class Server(ThreadingHTTPServer):
    """Plays a script, whose last entry repeats.

    An entry is a text, an Answer, an HTTP status, a Raw, HANG, DROP, or a function from the
    request's body to one of those.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque(["Sound.\nVerdict: agrees"])
        self.requests = []
        self.closing = Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *script):
        self.script = deque(script)

    def expert(self, model=CHAT, **options):
        return ModelExpert(model, base_url=self.url, api_key=KEY, **options)

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def body(self):
        return self.requests[-1]["body"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        names = ("x-api-key", "x-goog-api-key", "authorization")
        key = next(filter(None, map(self.headers.get, names)), None)
        path = self.path.partition("?")[0]
        server.requests.append({"path": path, "key": key, "body": body, "at": time.monotonic()})
        action = server.script.popleft() if len(server.script) > 1 else server.script[0]
        action = action(body) if callable(action) else action
        if action is HANG:
            server.closing.wait()
        elif isinstance(action, int):
            self._send(Raw(action, {"error": {"type": "e", "message": f"Refused {key}"}}))
        elif isinstance(action, Raw):
            streams = action.status == 200 and body.get("stream")
            self._send(_stream([action.body]) if streams else action)
        elif action is not DROP:
            answer = Answer(action) if isinstance(action, str) else action
            self._send(_FORMATS[re.split("[/:]", path)[-1]](body.get("model"), answer))

    def _send(self, reply):
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        headers = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (headers | (reply.headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _chat(model, answer):
    message = {"role": "assistant", "content": answer.text, "refusal": answer.refusal}
    if answer.thinking:
        message["reasoning_content"] = answer.thinking
    choices = [{"index": 0, "finish_reason": answer.stop or "stop", "message": message}]
    head = {"id": "c", "object": "chat.completion", "created": 1}
    return Raw(200, {**head, "model": model, "choices": choices})


def _responses(model, answer):
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    if answer.refusal:
        content.append({"type": "refusal", "refusal": answer.refusal})
    status = "incomplete" if answer.stop else "completed"
    message = {"type": "message", "id": "m", "role": "assistant", "status": status}
    output = [{**message, "content": content}]
    if answer.thinking:
        summary = [{"type": "summary_text", "text": answer.thinking}]
        output.insert(0, {"type": "reasoning", "id": "t", "summary": summary})
    head = {"id": "r", "object": "response", "created_at": 1, "status": status}
    details = {"reason": answer.stop} if answer.stop else None
    return Raw(200, {**head, "model": model, "output": output, "incomplete_details": details})


def _messages(model, answer):
    head = {"id": "m", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": 1, "output_tokens": 1}
    events = [{"type": "message_start", "message": {**head, "content": [], "usage": usage}}]
    blocks = [each for each in (("thinking", answer.thinking), ("text", answer.text)) if each[1]]
    for index, (kind, text) in enumerate(blocks):
        block = {"type": kind, kind: "", **({"signature": ""} if kind == "thinking" else {})}
        delta = {"type": f"{kind}_delta", kind: text}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"stop_reason": answer.stop or "end_turn"}
    if answer.refusal:
        end["stop_details"] = {"type": "refusal", "category": answer.refusal, "explanation": KEY}
    events += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
    return _stream(events)


def _stream(events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Raw(200, text, {"content-type": "text/event-stream"})


def _gemini(model, answer):
    thoughts = [{"text": answer.thinking, "thought": True}] if answer.thinking else []
    content = {"role": "model", "parts": [*thoughts, {"text": answer.text}]}
    return Raw(200, {"candidates": [{"content": content, "finishReason": answer.stop or "STOP"}]})


_FORMATS = {
    "generateContent": _gemini,
    "completions": _chat,
    "responses": _responses,
    "messages": _messages,
}
