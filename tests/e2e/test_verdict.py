"""Steps, their split and the verdict, on jobs whose truth is known by construction."""

import json

import pytest
from harness import stepscope, stepscope_json
from traces import (
    PARTS,
    TORCH_DDP,
    by,
    event,
    plane,
    span,
    training,
    unpacked,
    write,
    write_chrome,
    write_xspace,
)

HEALTHY = {"load_batch": 1000, "forward": 8000, "backward": 12000, "all_reduce": 2000}


def report_of(*hosts, **options):
    for rank, events in enumerate(hosts):
        write_xspace(f"run/worker{rank}.xplane.pb", events, **options)
    return stepscope_json("report", "run")


def cause_of(*hosts, **options):
    verdict = report_of(*hosts, **options)["verdict"]
    return verdict["cause"], verdict["host"]


def split_of(report):
    row = report["breakdown"][0]
    return {part: row[f"{part}_us"] for part in PARTS if row[f"{part}_us"]}


def every(period, scopes):
    return lambda step: scopes if step % period == period - 2 else {}


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (training(20, HEALTHY), "none"),
        (training(20, {**HEALTHY, "load_batch": 15000}), "input"),
        (training(20, HEALTHY, lambda step: {"next_batch": 15000}), "input"),
        (training(20, lambda step: {**HEALTHY, "load_batch": 900_000 if step == 0 else 9}), "none"),
        (
            training(20, lambda step: {**HEALTHY, "load_batch": 900_000 if step == 9 else 9}),
            "input",
        ),
        (training(20, HEALTHY, every(10, {"save_checkpoint": 90000})), "checkpoint"),
        (training(20, HEALTHY, every(10, {"save_checkpoint": 5000})), "none"),
        (training(20, lambda step: {**HEALTHY, **every(4, {"compile": 50000})(step)}), "compile"),
        (training(20, lambda step: {**HEALTHY, "compile": 900_000 * (step == 0)}), "none"),
        (training(20, {**HEALTHY, "all_reduce": 60000}), "communication"),
        (training(20, {**HEALTHY, "python_gc": 20000}), "host"),
        (training(20, {**HEALTHY, "input_layernorm": 90000, "CheckpointFunction": 90000}), "none"),
        (training(2, HEALTHY), "unknown"),
        (training(4, lambda step: {**HEALTHY, "load_batch": 900_000 * (step == 2)}), "unknown"),
        (training(20, lambda step: {**HEALTHY, "forward": 900_000 * (step == 9)}), "unknown"),
        (training(20, {"": 5000}), "unknown"),
        ([event("lonely", 0, 5)], "unknown"),
    ],
)
def test_one_host(events, cause):
    assert cause_of(events) == (cause, None)


def test_causes_are_ranked_and_costed():
    slow = {"input": 30000, "forward": 20000}
    verdict = report_of(training(20, slow, every(2, {"checkpoint": 20000})))["verdict"]
    # What follows the last step is not known, so 19 count.
    assert [(one["cause"], one["ms_per_step"], one["mended_ms"]) for one in verdict["causes"]] == [
        ("input", 30, pytest.approx(20 + 200 / 19)),
        ("checkpoint", pytest.approx(200 / 19), 50),
    ]
    assert verdict["step_ms"] == pytest.approx(50 + 200 / 19)
    assert '"input"' in verdict["evidence"] and verdict["remedy"]
    assert stepscope("report", "run").stdout.startswith("Verdict: input")


def test_straggler_is_the_host_that_waits_least():
    waits = training(20, {**HEALTHY, "all_reduce": 32000})
    verdict = report_of(waits, waits, training(20, {**HEALTHY, "forward": 38000}))["verdict"]
    assert [(one["cause"], one["host"], one["ms_per_step"]) for one in verdict["causes"]] == [
        ("straggler", "worker2", 30)
    ]
    assert '"forward"' in verdict["summary"]


def test_slow_input_on_one_host_makes_it_a_straggler():
    late = training(20, {**HEALTHY, "load_batch": 31000})
    verdict = report_of(training(20, {**HEALTHY, "all_reduce": 32000}), late)["verdict"]
    assert (verdict["cause"], verdict["host"]) == ("straggler", "worker1") and "input" in verdict[
        "summary"
    ]


def test_chiefs_checkpoint_is_no_straggler():
    chief = training(20, HEALTHY, every(3, {"checkpoint": 90000}))
    other = training(20, lambda step: {**HEALTHY, "all_reduce": 92000 if step % 3 == 2 else 2000})
    assert [one["cause"] for one in report_of(chief, other)["verdict"]["causes"]] == ["checkpoint"]


def test_background_work_does_not_hold_the_step_up():
    beside = [
        event(name, 23000 * i + at, 9000)
        for i in range(20)
        for name, at in (("load_batch", 0), ("checkpoint", 10000))
    ]
    report = report_of(training(20, HEALTHY), lines={"loader": beside})
    assert report["verdict"]["cause"] == "none"
    assert split_of(report) == {"input": 1000, "compute": 20000, "communication": 2000}


def test_category_overrides_the_name():
    events = [event("train", 0, 100, step_num=0), event("forward", 0, 60, category="input")]
    assert split_of(report_of([*events, event("zzz", 60, 30, category="compute")])) == {
        "input": 60,
        "compute": 30,
        "idle": 10,
    }


def test_steps_from_the_history_carry_their_split():
    events = [
        event("train", 100 * i, 100, step_num=i, input_us=70.0, compute_us=20.0) for i in range(5)
    ]
    report = report_of(events)
    assert split_of(report) == {"input": 70, "compute": 20, "other": 10}
    assert report["verdict"]["cause"] == "input"


def test_statistics():
    row = report_of(training(5, lambda step: {"forward": [30, 10, 50, 20, 40][step]}))["steps"][0]
    assert [row[f"{key}_us"] for key in ("mean", "p50", "p95", "min", "max")] == [
        30,
        30,
        48,
        10,
        50,
    ]


def test_a_hang_is_said_plainly_and_stays_out_of_the_statistics():
    stuck = [
        event("train", 115000, 9e6, partial_step_num=5, unfinished=1),
        event("all_reduce", 116000, 9e6 - 1000, unfinished=1),
    ]
    report = report_of(training(5, HEALTHY) + stuck)
    assert (report["steps"][0]["count"], report["steps"][0]["mean_us"]) == (5, 23000)
    assert [(row["step"], row["state"]) for row in report["cut_steps"]] == [(5, "unfinished")]
    assert (
        "hang" in report["verdict"]["summary"]
        and "train > all_reduce" in report["verdict"]["evidence"]
    )


def test_a_cut_step_that_outweighs_the_whole_ones_is_not_healthy():
    cut = [event("train", 115000, 5e5, partial_step_num=5, unfinished=1)]
    cut.append(event("compile", 115000, 5e5, unfinished=1))
    verdict = report_of(training(5, HEALTHY) + cut)["verdict"]
    assert verdict["cause"] == "unknown" and "500 ms was compile" in verdict["evidence"]


def test_a_step_longer_than_the_window():
    report = report_of([event("train", 0, 2e6, partial_step_num=7, unfinished=1, began_earlier=1)])
    assert report["steps"] == [] and report["verdict"]["cause"] == "unknown"
    assert "Step 7 on worker0 had not finished" in report["verdict"]["summary"]


@pytest.mark.parametrize(
    ("kernels", "cause", "split"),
    [
        ({"gemm": 9000}, "none", {"compute": 9000, "idle": 1000}),
        ({"gemm": 1000}, "host", {"compute": 1000, "idle": 9000}),
        (
            {"gemm": 5000, "ncclAllReduce": 4500},
            "communication",
            {"compute": 5000, "communication": 4500, "idle": 500},
        ),
    ],
)
def test_with_a_device(kernels, cause, split):
    stream = [
        one
        for one in training(10, {**kernels, "": 10000 - sum(kernels.values())})
        if one[0] != "train"
    ]
    report = report_of(
        training(10, {"": 10000}), planes=plane("/device:GPU:0", {"Stream #7(Compute)": stream})
    )
    assert (report["verdict"]["cause"], split_of(report)) == (cause, split)


def test_unmarked_pytorch_steps_end_with_the_optimizer():
    for path in TORCH_DDP.iterdir():
        trace = json.loads(unpacked(path))
        trace["traceEvents"] = [
            one for one in trace["traceEvents"] if "ProfilerStep" not in one["name"]
        ]
        write(f"run/{path.stem}", json.dumps(trace).encode())
    report = stepscope_json("report", "run")
    assert [(row["count"], row["source"]) for row in report["steps"]] == [(12, "inferred")] * 2
    assert report["steps"][0]["mean_us"] == pytest.approx(58510, rel=0.01)
    assert (report["verdict"]["cause"], report["verdict"]["host"]) == ("straggler", "worker1")
    assert "Optimizer.step#SGD.step" in report["notes"][0]


@pytest.mark.parametrize(
    ("turn", "name"),
    [
        (
            [("PjitFunction(f)", 0, 5), ("PjitFunction(f)", 1, 3), ("PjitFunction(add)", 10, 1)],
            "PjitFunction(f)",
        ),
        ([("prepare", 0, 20), ("work", 20, 70), ("inner", 21, 30), ("inner", 52, 30)], "work"),
    ],
)
def test_steps_are_inferred_from_what_repeats(turn, name):
    events = [
        event(scope, 100 * i + start, length) for i in range(8) for scope, start, length in turn
    ]
    (row,) = report_of([event("main", 0, 900), *events])["steps"]
    assert (row["name"], row["count"], row["mean_us"], row["source"]) == (name, 8, 100, "inferred")


def test_pytorch_trace_and_our_scopes_are_one_host_on_one_clock():
    start_ns = 1_800_000_000 * 10**9
    write_xspace("run/worker0.xplane.pb", training(4, {"": 100}), start_ns=start_ns)
    entries = [span(f"ProfilerStep#{i}", 5e6 + 100 * i, 100, "user_annotation") for i in range(4)]
    entries += [span("aten::mm", 5e6 + 100 * i + 10, 60, "cpu_op") for i in range(4)]
    write_chrome("run/worker0.pt.trace.json", entries, baseTimeNanoseconds=start_ns - 5 * 10**9)
    report = stepscope_json("report", "run")
    assert (report["hosts"], report["events"], report["span_us"]) == (["worker0"], 12, 400)
    assert [(row["name"], row["count"]) for row in report["steps"]] == [("train", 4)]
    assert split_of(report) == {"compute": 60, "idle": 40}


def test_capture_json_gives_offsets_trigger_and_warnings():
    start_ns = 1_800_000_000 * 10**9
    session = "logs/plugins/profile/s"
    write_xspace(f"{session}/worker0.xplane.pb", training(3, HEALTHY), start_ns=start_ns)
    write_xspace(
        f"{session}/worker1.xplane.pb", training(3, HEALTHY), start_ns=start_ns + 7_000_000
    )
    workers = [
        {"name": "worker0", "status": "ok", "lost_events": 12},
        {"name": "worker1", "status": "ok", "clock_offset_ns": 5_000_000},
        {"name": "worker2", "status": "unreachable", "message": "connection refused"},
    ]
    trigger = {"kind": "slow_step", "reason": "step 9 took 3 s", "worker": "worker1"}
    write(
        f"{session}/capture.json",
        json.dumps({"format_version": 1, "trigger": trigger, "workers": workers}).encode(),
    )
    report = stepscope_json("report", "logs", status=3)
    assert report["trigger"] == trigger
    assert (
        "lost 12 events" in report["warnings"][0] and "worker2 is missing" in report["warnings"][1]
    )
    steps = stepscope_json("report", "logs", "--tool", "overview", status=3)["per_step"]
    assert {host: row["start_us"] for host, row in by("host", steps[::3]).items()} == {
        "worker0": 0,
        "worker1": 2000,
    }
    assert "slow_step: step 9 took 3 s" in stepscope("ls", "logs").stdout


@pytest.mark.parametrize(
    ("cpu", "queued", "cause"),
    [(50.0, 1.0, "communication"), (99.0, 1.0, "none"), (50.0, 40.0, "none")],
)
def test_half_a_step_in_collectives_is_a_fault_only_if_the_core_stands_idle(cpu, queued, cause):
    counters = [
        event("host.process_cpu_percent", 10, 0, value=cpu),
        event("host.run_queue_wait_percent", 10, 0, value=queued),
    ]
    steps = training(20, lambda step: {"forward": 10000, "all_reduce": 10000})
    for rank in range(2):
        write_xspace(f"run/worker{rank}.xplane.pb", lines={"main": steps, "_counters_": counters})
    assert stepscope_json("report", "run")["verdict"]["cause"] == cause
