"""Asks the real XProf plugin, in this process and with no port, and prints its replies as JSON.

Usage: python xprof_replies.py LOGDIR ROUTE...
"""

import gzip
import json
import sys

from werkzeug.test import Client
from xprof import profile_plugin
from xprof.standalone import base_plugin, plugin_event_multiplexer


def main(logdir: str, routes: list[str]) -> None:
    provider = plugin_event_multiplexer.DataProvider(logdir)
    context = base_plugin.TBContext(logdir, provider, base_plugin.TBContext.Flags(False))
    apps = profile_plugin.ProfilePlugin(context).get_plugin_apps()
    replies = {}
    for route in routes:
        path, _, query = route.partition("?")
        reply = Client(apps[f"/{path}"]).get("/", query_string=query)
        is_packed = reply.headers.get("Content-Encoding") == "gzip"
        body = gzip.decompress(reply.data) if is_packed else reply.data
        replies[route] = [reply.status_code, reply.mimetype, body.decode(errors="replace")]
    print(json.dumps(replies))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
