"""Captures in which steps and scopes go on after the framework's ops and kernels have ended."""

import json

import pytest
from harness import stepscope, stepscope_json
from traces import PARTS, by, event, plane, span, training, write, write_chrome, write_xspace

START_NS = 1_800_000_000 * 10**9
STEP_US, STEPS, TRACED = 20000, 40, 5
PAUSE_US = 2_000_000


def after_pause(events, at_us=TRACED * STEP_US):
    """Stopping the tracer holds the job up."""
    return [(name, start + PAUSE_US * (start >= at_us), *rest) for name, start, *rest in events]


def write_manifest(folder, *ends_us, offset_ns=0):
    workers = [
        {
            "name": f"worker{rank}",
            "status": "ok",
            "files": [f"worker{rank}.xplane.pb"],
            "clock_offset_ns": rank * offset_ns,
            **(
                {} if end is None else {"ops_end_unix_ns": START_NS + rank * offset_ns + end * 1000}
            ),
        }
        for rank, end in enumerate(ends_us)
    ]
    write(f"{folder}/capture.json", json.dumps({"format_version": 1, "workers": workers}).encode())


def write_pytorch(folder, steps, busy_us, traced):
    entries = []
    for i in range(traced):
        at = i * STEP_US
        entries += [
            span("aten::mm", at, 50, "cpu_op"),
            span("cudaLaunchKernel", at + 10, 5, "cuda_runtime", correlation=i + 1),
            span("gemm", at + 100, busy_us, "kernel", 0, 7, correlation=i + 1, stream=7, device=0),
        ]
    write_chrome(f"{folder}/worker0.pt.trace.json", entries, baseTimeNanoseconds=START_NS)
    write_xspace(f"{folder}/worker0.xplane.pb", steps, start_ns=START_NS)


def write_device_xspace(folder, steps, busy_us, traced):
    kernels = [event("gemm", i * STEP_US + 100, busy_us) for i in range(traced)]
    device = plane("/device:GPU:0", {"Stream #7(Compute)": kernels})
    write_xspace(f"{folder}/worker0.xplane.pb", steps, planes=device, start_ns=START_NS)


def write_cpu_xspace(folder, steps, busy_us, traced):
    ops = [event("dense/MatMul:MatMul", i * STEP_US + 100, busy_us) for i in range(traced)]
    write_xspace(f"{folder}/worker0.xplane.pb", steps, lines={"pool": ops}, start_ns=START_NS)


WRITERS = pytest.mark.parametrize("writer", [write_pytorch, write_device_xspace, write_cpu_xspace])


def save(writer, inside=None, busy_us=19000, traced=TRACED):
    steps = training(STEPS, inside or {"": STEP_US})
    writer("run", after_pause(steps, traced * STEP_US), busy_us, traced)
    write_manifest("run", traced * STEP_US)


@WRITERS
@pytest.mark.parametrize(("busy_us", "cause"), [(19000, "none"), (2000, "host")])
def test_the_figures_are_those_of_a_capture_that_ended_with_the_ops(writer, busy_us, cause):
    save(writer, busy_us=busy_us)
    writer("short", training(TRACED, {"": STEP_US}), busy_us, TRACED)
    report, short = stepscope_json("report", "run"), stepscope_json("report", "short")
    assert report["verdict"]["cause"] == cause
    for key in ("verdict", "breakdown", "devices"):
        assert report[key] == short[key]
    assert report["steps"][0]["count"] == STEPS
    assert any("5 of 40 steps that have ops" in note for note in report["notes"])

    change = stepscope_json("diff", "short", "run")
    assert change["change_percent"] == 0
    assert {row["change_us"] for row in change["parts"] + change["ops"]} == {0}

    stepscope("summarize", "run")
    assert stepscope_json("merge", "summaries") == report == stepscope_json("report", "run")


@WRITERS
@pytest.mark.parametrize(("tool", "table"), [("overview", "per_step"), ("pod_viewer", "rows")])
def test_the_parts_of_a_step_without_ops_are_not_measured(writer, tool, table):
    save(writer)
    rows = stepscope_json("report", "run", "--tool", tool)[table]
    assert [row["step_us"] for row in rows] == [STEP_US] * STEPS
    assert [row["compute_us"] for row in rows[:TRACED]] == [19000] * TRACED
    assert {row[f"{part}_us"] for row in rows[TRACED:] for part in PARTS} == {None}


@WRITERS
@pytest.mark.parametrize("steps", ["2:30", "20:30"])
def test_a_range_of_steps_shows_no_idle_time_that_was_not_measured(writer, steps):
    save(writer)
    report = stepscope_json("report", "run", "--steps", steps)
    assert report["verdict"]["cause"] == ("none" if steps == "2:30" else "unknown")
    assert report["breakdown"][0]["idle_us"] <= 1000


@WRITERS
@pytest.mark.parametrize(
    ("later", "cause"),
    [("save_checkpoint", "checkpoint"), ("load_batch", "input"), ("", "unknown")],
)
def test_what_goes_wrong_only_after_the_ops_is_not_healthy(writer, later, cause):
    save(writer, lambda step: {"work": STEP_US, later: STEP_US * (step > 10)})
    assert stepscope_json("report", "run")["verdict"]["cause"] == cause


def test_a_wait_that_the_device_hides_is_no_loss_after_the_ops_either():
    save(write_pytorch, {"load_batch": STEP_US // 2, "forward": STEP_US // 2})
    assert stepscope_json("report", "run")["verdict"]["cause"] == "none"


@WRITERS
@pytest.mark.parametrize("traced", [0, 1])
def test_too_few_steps_with_ops_give_no_verdict(writer, traced):
    save(writer, traced=traced)
    assert stepscope_json("report", "run")["verdict"]["cause"] == "unknown"


def test_one_file_of_the_capture_is_read_with_its_end():
    save(write_device_xspace)
    assert stepscope_json("report", "run/worker0.xplane.pb")["verdict"]["cause"] == "none"


@WRITERS
@pytest.mark.parametrize(("to", "name"), [("xplane", "w.xplane.pb"), ("chrome", "w.json")])
def test_an_export_says_when_the_ops_ended(writer, to, name):
    save(writer)
    stepscope("export", "run", "--to", to, "-o", name)
    report = stepscope_json("report", name)
    assert (report["verdict"]["cause"], report["breakdown"][0]["compute_us"]) == ("none", 19000)


def test_the_cache_knows_when_capture_json_changes():
    save(write_device_xspace)
    write_manifest("run", None)
    assert stepscope_json("report", "run")["verdict"]["cause"] == "host"
    write_manifest("run", TRACED * STEP_US)
    assert stepscope_json("report", "run")["verdict"]["cause"] == "none"


def test_waiting_for_a_peer_to_stop_its_tracer_is_no_loss():
    step = {"forward": STEP_US - 1000, "all_reduce": 1000}
    offset_ns = 7 * 10**9
    waits = training(STEPS, lambda i: {**step, "all_reduce": 1000 + PAUSE_US * (i == TRACED)})
    write_xspace("run/worker0.xplane.pb", waits, start_ns=START_NS)
    write_xspace(
        "run/worker1.xplane.pb", after_pause(training(STEPS, step)), start_ns=START_NS + offset_ns
    )
    write_manifest("run", None, TRACED * STEP_US, offset_ns=offset_ns)
    report = stepscope_json("report", "run")
    assert report["verdict"]["cause"] == "none"
    assert by("host", report["breakdown"])["worker0"]["communication_us"] == 1000
