"""A script's own account of its time, to hold stepscope's against. It never imports stepscope."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

spans = {}
starts = {}


def begin(name):
    starts[name] = time.perf_counter()


def end(name):
    if name in starts:
        spans.setdefault(name, []).append((starts.pop(name), time.perf_counter()))


@contextmanager
def timed(name):
    begin(name)
    yield
    end(name)


def finish():
    """The test takes its capture meanwhile."""
    Path("spans.json").write_text(json.dumps(spans))
    print("finished", flush=True)
    input()
