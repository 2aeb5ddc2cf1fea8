"""A running `stepscope serve`, and a browser to look at it with."""

import gzip
import json
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from harness import NODE, ROOT, STEPSCOPE, background

DATA = ROOT / "tests" / "data"
PLUGIN = "/data/plugin/profile/"


def fill_logdir(logdir="logs"):
    """The runs "tf/one", "jax/two" and "ddp", of real recordings."""
    for name, folder in ("tensorflow-loop", "tf/{}/one"), ("jax-mlp", "jax/{}/two"):
        session = Path(logdir, folder.format("plugins/profile"))
        session.mkdir(parents=True)
        packed = (DATA / f"{name}.xplane.pb.gz").read_bytes()
        (session / "worker0.xplane.pb").write_bytes(gzip.decompress(packed))
    shutil.copytree(DATA / "torch-ddp", Path(logdir, "ddp"))
    return logdir


class Site:
    def __init__(self, url):
        self.url = url
        self.port = urlsplit(url).port

    def fetch(self, path, method="GET", headers=None, **query):
        """Returns the reply, with its `body` read. The path goes as it is."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            target = f"{path}?{urlencode(query)}" if query else path
            connection.request(method, target, headers=headers or {})
            reply = connection.getresponse()
            reply.body = reply.read().decode()
            return reply

    def ask(self, path, **options):
        reply = self.fetch(path, **options)
        assert reply.status == 200, reply.body
        return json.loads(reply.body)


@contextmanager
def serving(*arguments, env=None, port=("--port", 0)):
    """It sees no job but that of `env`, and must end cleanly."""
    env = {"STEPSCOPE_JOB_ID": uuid.uuid4().hex, **(env or {})}
    command = [STEPSCOPE, "serve", *port, *arguments]
    with tempfile.TemporaryFile("w+") as log:
        with background(command, env, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            with process.stdout:
                url = process.stdout.readline().strip()
            if url:
                yield Site(url)
        log.seek(0)
        assert url and process.returncode == 0, log.read()


def visit(url, frame=None):
    """What a browser shows of the overview, and then of the timeline."""
    command = [*NODE, ROOT / "tests/web/visit.mjs", url, *([frame] if frame else [])]
    return json.loads(subprocess.check_output(command, timeout=240))
