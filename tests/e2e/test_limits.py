"""Extreme profiles under a cap on memory and CPU time, which a quadratic cost would break.

These drive the optimised build, since ASan cannot run under such a cap.
"""

import json
import subprocess
import zlib
from pathlib import Path

import pytest
import wide_profiles
from harness import RELEASE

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
