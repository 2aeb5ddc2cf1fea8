"""Files that another program overwrites or truncates while they are being read."""

import gzip
import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from dashboards import serving
from harness import STEPSCOPE, background, stepscope, stepscope_json
from traces import event, plane, span, write

CHANGED = "the file changed while it was being read"


def xspace(label, count=2000):
    return plane("/host:CPU", {"main": [event("op", i, 1, label=label) for i in range(count)]})


def chrome(label, count=2000):
    return json.dumps([span("op", i + 1, 1, label=label) for i in range(count)]).encode()


def truncate(path, _):
    os.truncate(path, 0)


def overwrite(path, data):
    """As `cp -p` does, of a file with the same size and time."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def last_event(site):
    return site.fetch("/api/event", run="run", track=track_of(site), event=1999)


def track_of(site):
    return site.ask("/api/tracks", run="run")["tracks"][-1]["id"]


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("change", [truncate, overwrite])
@pytest.mark.parametrize(("name", "make"), [("w.xplane.pb", xspace), ("w.trace.json", chrome)])
def test_the_server_says_so_and_then_serves_the_new_content(name, make, change, is_cached):
    path = write(f"logs/run/{name}", make("old"))
    if is_cached:
        stepscope("report", "logs", "--tool", "call_tree")
    with serving("logs") as site:
        query = {"run": "run", "track": track_of(site), "event": 1999}
        assert '"old"' in site.fetch("/api/event", **query).body
        change(path, make("new"))
        reply = site.fetch("/api/event", **query)
        assert reply.status == 500 and f"{name}: {CHANGED}" in reply.body
        if change is truncate:
            assert "empty" in site.fetch("/api/event", **query).body
            path.write_bytes(make("new"))
        assert '"new"' in last_event(site).body


def test_more_files_than_descriptors_are_watched():
    paths = [write(f"logs/run/w{i}.xplane.pb", xspace("old", 1)) for i in range(300)]
    with serving("logs", env={"STEPSCOPE_THREADS": 1}) as site:
        site.ask("/api/tool", run="run", tool="events")
        overwrite(paths[-1], xspace("new", 1))
        assert (
            f"w299.xplane.pb: {CHANGED}" in site.fetch("/api/tool", run="run", tool="events").body
        )


@pytest.mark.parametrize("name", ["w.trace.json", "w.trace.json.gz"])
@pytest.mark.parametrize("rubbish", [b"", b"\xff"])
def test_the_server_outlives_its_cache_files(name, rubbish):
    is_packed = name.endswith(".gz")
    write(f"logs/run/{name}", gzip.compress(chrome("old")) if is_packed else chrome("old"))
    stepscope("report", "logs", "--tool", "call_tree")
    with serving("logs") as site:
        query = {"run": "run", "track": track_of(site), "event": 1999}
        stepscope("report", "logs", "--tool", "call_tree")
        assert '"old"' in site.fetch("/api/event", **query).body
        entries = list(Path(os.environ["STEPSCOPE_CACHE_DIR"], "index").iterdir())
        assert len(entries) == 2
        for entry in entries:
            entry.write_bytes(rubbish * entry.stat().st_size)
        # Only the arguments of a file that had to be inflated stay in the index.
        assert (CHANGED if is_packed else '"old"') in site.fetch("/api/event", **query).body
        assert '"old"' in last_event(site).body
        assert site.ask("/api/tool", run="run", tool="events")["rows"][0]["count"] == 2000


@contextmanager
def stopped_while_mapping(path, *arguments):
    """The program, stopped at a moment when it has the file mapped."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    for _ in range(50):
        with background([STEPSCOPE, *arguments], **pipes) as process:
            maps = Path(f"/proc/{process.pid}/maps")
            while process.poll() is None and path.name not in maps.read_text():
                pass
            process.send_signal(signal.SIGSTOP)
            if process.poll() is None:
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if path.name in maps.read_text():
                    yield process
                    return
            process.send_signal(signal.SIGCONT)
            process.communicate()
        for entry in Path(os.environ["STEPSCOPE_CACHE_DIR"]).glob("index/*"):
            entry.unlink()
    pytest.fail("the program always finished before it could be stopped")


def resume(process):
    process.send_signal(signal.SIGCONT)
    out, errors = process.communicate()
    return process.returncode, out, errors


def many_events(make):
    """Large enough to be caught in the reading, without the time that it takes to make them."""
    if make is xspace:
        return xspace("old") * 300
    return b"[" + b",".join([chrome("old")[1:-1]] * 100) + b"]"


@pytest.mark.parametrize("change", [truncate, overwrite])
@pytest.mark.parametrize(
    ("name", "make"),
    [("w.xplane.pb", xspace), ("w.trace.json", chrome), ("w.trace.json.gz", chrome)],
)
def test_a_report_fails_with_the_files_name_and_caches_nothing(name, make, change):
    data = many_events(make)
    data = gzip.compress(data) if name.endswith(".gz") else data
    path = write(f"run/{name}", data)
    with stopped_while_mapping(path, "report", "run") as process:
        change(path, data[7:])
        status, out, errors = resume(process)
    assert (status, out) == (1, "") and f"{name}: {CHANGED}" in errors
    assert not list(Path(os.environ["STEPSCOPE_CACHE_DIR"]).glob("index/*"))
    path.write_bytes(make("new"))
    assert stepscope_json("report", "run")["events"] == 2000


def test_an_export_is_not_kept():
    path = write("run/w.xplane.pb", many_events(xspace))
    with stopped_while_mapping(
        path, "export", "run", "--to", "chrome", "-o", "out.json"
    ) as process:
        os.truncate(path, 0)
        status, _, errors = resume(process)
    assert status == 1 and CHANGED in errors and not Path("out.json").exists()


def test_a_shard_that_is_cut_under_a_merge():
    steps = [event("train", i, 1, step_num=i) for i in range(2000)]
    write("run/w.xplane.pb", plane("/host:CPU", {"main": steps}) * 50)
    path = Path(stepscope("summarize", "run").stdout.strip())
    with stopped_while_mapping(path, "merge", "summaries") as process:
        os.truncate(path, 0)
        status, out, errors = resume(process)
    # Once it is copied out and checked, the file no longer matters.
    assert (status == 1 and f"{path.name}: {CHANGED}" in errors) or "100,000 events" in out


def test_a_bus_error_that_no_file_explains_still_ends_the_program():
    path = write("run/w.xplane.pb", many_events(xspace))
    with stopped_while_mapping(path, "report", "run") as process:
        process.send_signal(signal.SIGBUS)
        status, out, _ = resume(process)
    assert status != 0 and out == ""
