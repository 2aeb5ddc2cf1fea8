"""Extreme profiles under a cap on memory and CPU time, which a quadratic cost would break.

The caps are on the optimised build, since ASan cannot run under such a cap.
"""

import json
import subprocess
import zlib
from pathlib import Path

import pytest
import wide_profiles
from dashboards import PLUGIN, serving
from harness import RELEASE
from traces import event, field, message, span, write, write_chrome, write_xspace

CAPS = ["prlimit", f"--data={1 << 30}", "--cpu=30"]
COUNT = 2_000_000


def capped(*arguments, status=0):
    command = [*CAPS, RELEASE / "stepscope", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def report(*arguments, status=0):
    return capped("report", "trace.json", "--format=json", *arguments, status=status)


def write_events(events):
    line = '{"ph":"X","pid":1,"tid":1,"name":"%s","ts":%d,"dur":%d}'
    Path("trace.json").write_text("[" + ",".join(line % event for event in events) + "]")


def longest_event():
    return json.loads(report("--tool=events", "--limit=1").stdout)["rows"]


def test_millions_of_distinct_names():
    write_events((f"op{index}", 1 + 2 * index, 1 + (index == 77)) for index in range(COUNT))
    assert json.loads(report().stdout)["events"] == COUNT
    assert [row["name"] for row in longest_event()] == ["op77"]


def test_nesting_millions_deep():
    write_events(("call", 1 + index, 2 * (COUNT - index)) for index in range(COUNT))
    (row,) = longest_event()
    assert (row["count"], row["self_us"]) == (COUNT, pytest.approx(2 * COUNT))


@pytest.mark.parametrize("write_profile", wide_profiles.IN_ONE_FILE)
def test_very_many_of_one_thing_pass_through_every_tool_and_export(write_profile):
    path = write_profile(150_000)
    assert "</html>" in capped("report", path, "--format=html").stdout
    events = json.loads(capped("report", path, "--format=json").stdout)["events"]
    for target, copy in (("chrome", "trace.json"), ("xplane", "trace.xplane.pb")):
        capped("export", path, "--to", target, "-o", copy)
    assert json.loads(report().stdout)["events"] == events


def test_more_hosts_than_any_job_has():
    found = capped("report", wide_profiles.hosts(30_000), "--format=json", "--no-cache")
    assert len(json.loads(found.stdout)["hosts"]) == 30_000


def test_a_worker_that_wrote_a_trace_every_minute_for_a_week():
    listed = capped("ls", wide_profiles.cycles(10_000), "--format=json")
    assert len(json.loads(listed.stdout)["captures"]) == 10_000


def test_an_event_of_endless_brackets_is_left_out():
    good = '{"ph":"X","pid":1,"tid":1,"name":"kept","ts":1,"dur":1}'
    deep = '{"ph":"X","args":' + "[" * 10 * COUNT + "]" * 10 * COUNT + "}"
    Path("trace.json").write_text(f"[{good},{deep}]")
    assert json.loads(report(status=3).stdout)["events"] == 1


def test_a_file_that_inflates_to_gigabytes_is_refused():
    packer = zlib.compressobj(wbits=31)
    blanks = b" " * (64 << 20)
    head = packer.compress(b"[" + blanks) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(blanks) + packer.flush(zlib.Z_FULL_FLUSH)
    Path("trace.json").write_bytes(head + block * 64)
    assert "STEPSCOPE_MAX_INFLATED_MB" in report(status=1).stderr


def test_a_tools_saved_result_has_a_size_limit():
    with open("w.overview_page.json", "wb") as sparse:
        sparse.write(b"[{")
        sparse.truncate(257 << 20)
    assert "over 256 MB" in capped("report", "w.overview_page.json", status=1).stderr


def test_warnings_beyond_a_hundred_are_left_out():
    errors = b"".join(field(2, f"fault {index}") for index in range(100_000))
    path = write_xspace("w.xplane.pb", [event("a", 0, 1)], planes=errors)
    warnings = json.loads(capped("report", path, "--format=json").stdout)["warnings"]
    assert len(warnings) == 101 and "further warnings are left out" in warnings[-1]


def test_the_dashboards_replies_are_bounded():
    entries = [span(f"op{index}", 1 + 2 * index, 1) for index in range(250_010)]
    entries[0]["args"] = {"text": "x" * 100_000}
    write_chrome("logs/names/w.pt.trace.json", entries)
    line = field(4, message(f1=1, f3=1)) * 5_000_001
    write("logs/events/w.xplane.pb", field(1, message(f2="/host:CPU", f3=line)))
    with serving("logs") as site:
        table = site.ask("/api/tool", run="names", tool="events")
        totals = site.ask("/api/range", run="names", begin=0, end=10**12)
        assert (len(table["rows"]), len(totals["rows"])) == (250_000, 1000)
        track = site.ask("/api/tracks", run="names")["tracks"][-1]["id"]
        [[_, text]] = site.ask("/api/event", run="names", track=track, event=0)["args"]
        assert text == "x" * 16384
        refusal = site.fetch(PLUGIN + "data", run="events", tag="trace_viewer", host="w")
        assert refusal.status >= 400 and "over 5000000 events" in refusal.body
