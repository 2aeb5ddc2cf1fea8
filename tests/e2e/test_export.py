"""What is written reads back the same."""

import json
import random
from pathlib import Path

import pytest
from harness import stepscope, stepscope_json
from traces import (
    JAX_MLP,
    TENSORFLOW_LOOP,
    TORCH_DDP,
    by,
    event,
    span,
    training,
    write_chrome,
    write_xspace,
)

FORMATS = pytest.mark.parametrize("to", ["chrome", "xplane"])


def export(path, to, *options):
    stepscope("export", path, "--to", to, "-o", f"out.{to}", *options)
    return Path(f"out.{to}")


def rows_of(path, tool, *options):
    return stepscope_json("report", path, "--tool", tool, *options)["rows"]


def brute_force_self_times(events):
    """An event's parent is the nearest earlier one that contains it wholly."""
    ordered = sorted(events, key=lambda one: (one[1], -one[2]))
    left = [one[2] for one in ordered]
    for index, (_, start, duration, _) in enumerate(ordered):
        holders = [i for i in range(index) if ordered[i][1] + ordered[i][2] >= start + duration]
        if holders:
            left[holders[-1]] -= duration
    totals = {}
    for one, time in zip(ordered, left, strict=True):
        totals[one[0]] = totals.get(one[0], 0) + max(time, 0)
    return totals


@pytest.mark.parametrize("seed", range(6))
def test_random_events(seed):
    draw = random.Random(seed)
    names = ["a", 'b "c"', "d\\e", "\u00e9", "f#g,h=i"]
    events = [
        event(
            draw.choice(names),
            draw.randrange(200),
            draw.choice([0, 1, 5, 40, 150]),
            n=i,
            x=i / 4,
            s=f"t{i}",
        )
        for i in range(120)
    ]
    source = (
        write_xspace("w.xplane.pb", events)
        if seed % 2
        else write_chrome("w.json", [span(*one[:3], **one[3]) for one in events])
    )
    for path in (source, export(source, "xplane")):
        assert {
            row["name"]: row["self_us"] for row in rows_of(path, "events")
        } == brute_force_self_times(events)
    entries = [
        one
        for one in json.loads(export(path, "chrome").read_text())["traceEvents"]
        if one["ph"] == "X"
    ]
    first = min(one[1] for one in events)
    found = [(one["name"], one["ts"] + first, one["dur"], one["args"]) for one in entries]
    assert sorted(found, key=lambda one: one[3]["n"]) == events
    # Perfetto drops events that overlap in part on one thread.
    assert not any(
        a["tid"] == b["tid"] and a["ts"] < b["ts"] < a["ts"] + a["dur"] < b["ts"] + b["dur"]
        for a in entries
        for b in entries
    )


@FORMATS
@pytest.mark.parametrize("path", [TENSORFLOW_LOOP, JAX_MLP, min(TORCH_DDP.iterdir())])
def test_real_profiles(path, to):
    before, after = (stepscope_json("report", one) for one in (path, export(path, to)))
    assert (after["events"], after["verdict"]["cause"]) == (
        before["events"],
        before["verdict"]["cause"],
    )
    for was, now in zip(before["breakdown"], after["breakdown"], strict=True):
        assert now == pytest.approx({**was, "host": now["host"]}, abs=0.1)


def test_programs_survive():
    assert rows_of(export(JAX_MLP, "xplane"), "memory_viewer") == rows_of(JAX_MLP, "memory_viewer")


@FORMATS
def test_all_hosts(to):
    assert stepscope_json("report", export(TORCH_DDP, to))["events"] == 7490


@FORMATS
def test_flows_counters_and_device_work(to):
    entries = [
        span("cudaLaunchKernel", 1, 2, "cuda_runtime", correlation=5),
        span("gemm", 10, 4, "kernel", pid=0, tid=7, correlation=5),
        span("a", 20, 2),
        span("b", 30, 2, tid=2),
        {"ph": "s", "cat": "c", "name": "hand", "id": 1, "pid": 1, "tid": 1, "ts": 20},
        {"ph": "f", "cat": "c", "name": "hand", "id": 1, "pid": 1, "tid": 2, "ts": 30},
        {"ph": "C", "name": "depth", "pid": 1, "ts": 4, "args": {"value": 3}},
    ]
    path = export(write_chrome("t.json", entries), to)
    report = stepscope_json("report", path)
    assert (report["devices"][0]["launch_delay_us"], report["counters"][0]["mean"]) == (7, 3)
    if to == "chrome":
        ends = [one for one in json.loads(path.read_text())["traceEvents"] if one["ph"] in "sf"]
        assert [(one["name"], one["ts"]) for one in ends] == [
            ("hand", 19),
            ("hand", 29),
            ("ac2g", 0),
            ("ac2g", 9),
        ]


@FORMATS
@pytest.mark.parametrize("window", [("--steps", "2:4"), ("--from", "2ms", "--until", "5ms")])
def test_window(to, window):
    path = export(write_xspace("w.xplane.pb", training(10, {"forward": 1000})), to, *window)
    assert list(by("step", stepscope_json("report", path, "--tool", "overview")["per_step"])) == [
        2,
        3,
        4,
    ]


def test_the_profile_is_never_overwritten_and_failures_leave_nothing():
    path = write_xspace("w.xplane.pb", training(2, {"forward": 1}))
    assert "itself" in stepscope("export", path, "--to", "chrome", "-o", path, status=2).stderr
    assert (
        "missing/t.json"
        in stepscope("export", path, "--to", "chrome", "-o", "missing/t.json", status=1).stderr
    )
    assert json.loads(stepscope("export", path, "--to", "chrome", "-o", "-").stdout)["traceEvents"]
    assert [one.name for one in Path().iterdir()] == ["w.xplane.pb"]
