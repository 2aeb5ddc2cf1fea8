"""The `stepscope` tab of TensorBoard.

A tab may only talk to TensorBoard's own port, so this passes its requests to a `stepscope serve`.
"""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote, urlsplit

from tensorboard.plugins import base_plugin

from ._server import Server

_Headers = list[tuple[str, str]]
_StartResponse = Callable[[str, _Headers], object]

_MOUNT = "/data/plugin/stepscope"
_MODULE = b'export function render() { location.replace("index.html"); }\n'
_LOOPBACK = (None, "localhost", "127.0.0.1", "::1")

# The server judges each request by these, as if it had come directly.
_REQUEST_HEADERS = ("Host", "Origin", "Sec-Fetch-Site", "X-Stepscope-Page", "Authorization")
_OWN_HEADERS = ("connection", "date", "transfer-encoding")


class StepscopePlugin(base_plugin.TBPlugin):  # type: ignore[misc]
    plugin_name = "stepscope"

    def __init__(self, context: Any) -> None:
        self._logdir = os.path.expanduser(context.logdir or "")
        flags = context.flags
        is_public = (
            getattr(flags, "bind_all", False) or getattr(flags, "host", None) not in _LOOPBACK
        )
        self._server = Server(self._logdir, *(["--allow-host=*"] if is_public else []))

    def is_active(self) -> bool:
        return bool(self._logdir)

    def frontend_metadata(self) -> Any:
        return base_plugin.FrontendMetadata(
            es_module_path="/index.js", tab_name="stepscope", disable_reload=True
        )

    def get_plugin_apps(self) -> dict[str, Callable[..., Iterable[bytes]]]:
        return {"/index.js": _serve_module, "/index.html": self._pass_on, "/api/*": self._pass_on}

    def _pass_on(self, environ: dict[str, Any], start_response: _StartResponse) -> Iterable[bytes]:
        try:
            status, headers, body = self._ask(environ)
        except (OSError, HTTPException) as error:
            status = "502 Bad Gateway"
            headers = [("Content-Type", "application/json"), ("X-Content-Type-Options", "nosniff")]
            body = json.dumps({"error": f"stepscope serve does not answer: {error}"}).encode()
        start_response(status, headers)
        return [body]

    def _ask(self, environ: dict[str, Any]) -> tuple[str, _Headers, bytes]:
        path = quote(environ["PATH_INFO"].partition(_MOUNT)[2])
        given = {
            name: environ.get(f"HTTP_{name.upper().replace('-', '_')}") for name in _REQUEST_HEADERS
        }
        with closing(HTTPConnection(urlsplit(self._server.url()).netloc)) as connection:
            connection.request(
                environ["REQUEST_METHOD"],
                f"{path}?{environ.get('QUERY_STRING', '')}",
                headers={name: value for name, value in given.items() if value},
            )
            reply = connection.getresponse()
            headers = [pair for pair in reply.getheaders() if pair[0].lower() not in _OWN_HEADERS]
            return f"{reply.status} {reply.reason}", headers, reply.read()


def _serve_module(_: dict[str, Any], start_response: _StartResponse) -> Iterable[bytes]:
    start_response(
        "200 OK", [("Content-Type", "text/javascript"), ("X-Content-Type-Options", "nosniff")]
    )
    return [_MODULE]
