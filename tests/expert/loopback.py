"""A server on this machine that answers in each provider's format, from a script."""

import json
import re
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

HANG = object()
DROP = object()


class Server(ThreadingHTTPServer):
    """Each entry of `script` is a text, an HTTP status, HANG or DROP. The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque(["Sound.\nVerdict: agrees"])
        self.retry_after = "0"
        self.requests = []
        self.closing = Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *script):
        self.script = deque(script)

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
        key = self.headers.get("x-api-key") or self.headers.get("authorization")
        path = self.path.partition("?")[0]
        server.requests.append({"path": path, "key": key, "body": body})
        action = server.script.popleft() if len(server.script) > 1 else server.script[0]
        if action is HANG:
            server.closing.wait()
        elif isinstance(action, int):
            self._send(action, json.dumps({"error": {"type": "e", "message": f"Refused {key}"}}))
        elif action is not DROP:
            answer = _ANSWERS[re.split("[/:]", path)[-1]](body.get("model"), action)
            if body.get("stream"):
                self._send(200, _anthropic_events(answer), "text/event-stream")
            else:
                self._send(200, json.dumps(answer))

    def _send(self, status, text, kind="application/json"):
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.send_header("retry-after", self.server.retry_after)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _chat(model, text):
    message = {"role": "assistant", "content": text}
    reason = "length" if text.endswith("…") else "stop"
    choices = [{"index": 0, "finish_reason": reason, "message": message}]
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": choices,
    }


def _responses(model, text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": "m", "role": "assistant", "content": content}
    head = {"id": "r", "object": "response", "created_at": 1, "status": "completed"}
    return {**head, "model": model, "output": [{**message, "status": "completed"}]}


def _messages(model, text):
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": text}] if text else [],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _anthropic_events(message):
    events = [("message_start", {"message": {**message, "content": [], "stop_reason": None}})]
    for block in message["content"]:
        events += [
            ("content_block_start", {"index": 0, "content_block": {**block, "text": ""}}),
            ("content_block_delta", {"index": 0, "delta": {**block, "type": "text_delta"}}),
            ("content_block_stop", {"index": 0}),
        ]
    end = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}}
    events += [("message_delta", end), ("message_stop", {})]
    return "".join(f"event: {e}\ndata: {json.dumps({'type': e, **d})}\n\n" for e, d in events)


def _gemini(model, text):
    content = {"role": "model", "parts": [{"text": text}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}


_ANSWERS = {
    "generateContent": _gemini,
    "completions": _chat,
    "responses": _responses,
    "messages": _messages,
}
