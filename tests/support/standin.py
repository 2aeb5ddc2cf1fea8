"""A loopback HTTP server for standing in for one of Google's, with faults on demand."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

DROP = "drop"  # The connection breaks before the server acts.
LOSE_REPLY = "lose reply"  # It breaks after the server has acted.
CUT_REPLY = "cut reply"  # It breaks in the middle of the reply's body.


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    line: str


@dataclass
class Reply:
    body: object = b""
    code: int = 200
    headers: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, code, message, status=""):
        self.reply = Reply({"error": {"code": code, "message": message, "status": status}}, code)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        line = f"{self.command} {self.path}"
        request = Request(self.command, url.path, query, self.headers, body, line)
        fault, reply = self.server.standin.answer(request)
        self.close_connection = fault in (DROP, LOSE_REPLY, CUT_REPLY)
        if fault in (DROP, LOSE_REPLY):
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.code)
        for name, value in {**reply.headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fault == CUT_REPLY else data)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


class StandIn:
    def __init__(self, tls=None):
        self.requests = []
        self.faults = []
        self.lock = threading.Lock()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.standin = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def fail(self, pattern, *faults):
        """The next requests that match get these: a break, an HTTP status, or None to pass."""
        self.faults += [(pattern, fault) for fault in faults]

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request.line)]

    def answer(self, request):
        with self.lock:
            self.requests.append(request)
            due = next((each for each in self.faults if re.search(each[0], request.line)), None)
            if due:
                self.faults.remove(due)
            fault = due and due[1]
            try:
                if isinstance(fault, int):
                    raise Refusal(fault, "a fault that the test asked for")
                return fault, None if fault == DROP else self.handle(request)
            except Refusal as refusal:
                return fault, refusal.reply

    def handle(self, request):
        raise NotImplementedError
