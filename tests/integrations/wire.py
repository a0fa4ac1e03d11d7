"""A bare MCP client over a child process's pipes, and a provider's API on the loopback."""

import json
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread

THOUGHTLINE_MCP = [sys.executable, "-m", "thoughtline", "mcp"]


class Wire:
    def __init__(self, process):
        self.process, self._ids = process, count()
        client = {"name": "wire", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.notify("notifications/initialized")

    def notify(self, method, **params):
        self._write(method=method, params=params)

    def send(self, method, **params):
        self._write(id=(id := next(self._ids)), method=method, params=params)
        return id

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        id = self.send(method, **params)
        while (message := self.receive()).get("id") != id:
            pass
        assert "result" in message, message
        return message["result"]

    def call(self, name, arguments):
        result = self.ask("tools/call", name=name, arguments=arguments)
        assert not result.get("isError"), result
        return result["structuredContent"]

    def _write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


@contextmanager
def connect(command, env, stderr=subprocess.DEVNULL):
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, env=env) as process:
        try:
            yield Wire(process)
            process.stdin.close()
            process.wait(60)
        finally:
            process.kill()


@contextmanager
def provider(respond):
    """Serves `respond(request_body)` as JSON, or as events if it is text. Yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_stream = isinstance(answer := respond(request), str)
            body = (answer if is_stream else json.dumps(answer)).encode()
            self.send_response(200)
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def chat_completion(**message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    return {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
