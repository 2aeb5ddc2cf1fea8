"""Answers the agent's `route` messages with a plugin's WSGI applications."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _channel
from ._log import describe
from ._plugins import WsgiApplication


def answer(application: WsgiApplication, request: _channel.Message) -> None:
    folder = Path(request.fields["folder"])
    try:
        status, content_type, body = _call(application, request, folder)
    except Exception as error:
        status, content_type = 500, "text/plain; charset=utf-8"
        body = describe(error).encode(errors="replace")
    try:
        (folder / "response").write_bytes(body)
    except OSError:
        return  # The agent has stopped waiting, and removed the folder.
    _channel.send("response", id=request.fields["id"], status=status, content_type=content_type)


def _call(
    application: WsgiApplication, request: _channel.Message, folder: Path
) -> tuple[int, str, bytes]:
    body_path = folder / "request"
    body = body_path.read_bytes() if body_path.exists() else b""
    environ = {
        "REQUEST_METHOD": request.fields.get("method", "GET"),
        "SCRIPT_NAME": "/" + request.fields["plugin"],
        "PATH_INFO": request.fields["path"],
        "QUERY_STRING": request.fields.get("query", ""),
        "CONTENT_LENGTH": str(len(body)),
        "SERVER_NAME": "localhost",
        "SERVER_PORT": "80",
        "SERVER_PROTOCOL": "HTTP/1.1",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.input": io.BytesIO(body),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }
    status, content_type = 200, "application/octet-stream"
    reply = io.BytesIO()

    def start_response(
        line: str, headers: list[tuple[str, str]], exc_info: object = None
    ) -> Callable[[bytes], Any]:
        nonlocal status, content_type
        status = int(line.split()[0])
        content_type = {key.lower(): text for key, text in headers}.get(
            "content-type", content_type
        )
        return reply.write

    chunks = application(environ, start_response)
    try:
        reply.writelines(chunks)
    finally:
        if hasattr(chunks, "close"):
            chunks.close()
    return status, content_type, reply.getvalue()
