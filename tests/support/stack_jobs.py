"""Scripts that time their own functions, and what the sampler makes of them."""

import json
import textwrap
from pathlib import Path

from python_jobs import ask

# `finish()` prints the stopwatch's shares, and `timed` adds to them. A script ends when told to.
PRELUDE = """
import collections, contextlib, itertools, json, os, sys, threading, time
spent = collections.Counter()

class timed:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        self.start = time.perf_counter()

    def __exit__(self, *details):
        spent[self.name] += time.perf_counter() - self.start

def finish():
    shares = {name: 100 * seconds / sum(spent.values()) for name, seconds in spent.items()}
    sys.stdout.write("shares " + json.dumps(shares) + os.linesep)  # One write, for the reader.
    sys.stdout.flush()
    sys.stdin.readline()
"""


def write_script(source, name="train.py"):
    path = Path(name).resolve()
    path.write_text(PRELUDE + textwrap.dedent(source))
    return path


def line_of(path, mark):
    """The number of the line that ends with the comment `mark`."""
    lines = Path(path).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
    return number


def capture_when_done(job):
    """Returns the capture of all that the script did, and its stopwatch's shares."""
    job.wait_for_text("shares")
    (line,) = (line for line in job.output().splitlines() if line.startswith("shares"))
    return job.capture("--last", "10m")["path"], json.loads(line.split(" ", 1)[1])


def stacks_of(path, *options):
    return ask("report", path, "--tool", "stacks", *options)


def functions_of(path, thread="training"):
    """The rows of the user's functions, by their plain names."""
    rows = stacks_of(path)["rows"]
    return {row["function"].split(".")[-1]: row for row in rows if row["thread"] == thread}
