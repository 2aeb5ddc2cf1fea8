"""Each tool against answers worked out by hand, and the options that all share."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import RELEASE, environment, stepscope, stepscope_json
from traces import (
    JAX_MLP,
    TENSORFLOW_LOOP,
    TORCH_DDP,
    by,
    event,
    message,
    plane,
    span,
    training,
    unpacked,
    write,
    write_chrome,
    write_xspace,
)

TOOLS = [
    *("overview", "verdict", "input_pipeline", "op_stats", "events", "call_tree", "kernel_stats"),
    *("devices", "op_profile", "memory_profile", "memory_viewer", "graph", "pod_viewer"),
    *("gpu", "counters", "chart"),
]


def tool(path, name, *options, **keywords):
    return stepscope_json("report", path, "--tool", name, *options, **keywords)


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.mark.parametrize("path", [JAX_MLP, TORCH_DDP])
def test_each_tool_has_rows_or_says_how_to_record_them(path):
    offered = stepscope_json("report", path)["tools"]
    for name in TOOLS:
        result = tool(path, name)
        assert bool(result["rows"]) == (name in offered) != bool(result["not_measured"]), name
        text = stepscope("report", path, "--tool", name).stdout
        assert (": not measured.\n" in text) == (name not in offered)


def test_sort_filter_limit_host_and_steps():
    write_xspace("run/a.xplane.pb", training(10, lambda step: {"fetch": 1 + step, "forward": 20}))
    write_xspace("run/b.xplane.pb", training(10, {"other": 3}))

    def rows(*options):
        return pick(tool("run", "events", *options)["rows"], "name", "total_us")

    assert rows("--host", "a", "--steps", "2:3") == [("train", 47), ("forward", 40), ("fetch", 7)]
    assert rows("--filter", "F", "--sort", "-total_us") == [("fetch", 55), ("forward", 200)]
    assert rows("--sort", "name", "--limit", "1") == [("fetch", 55)]
    text = stepscope(
        "report",
        "run",
        "--tool",
        "overview",
        "--table",
        "per_step",
        "--steps",
        "9:",
        "--format",
        "csv",
    ).stdout
    assert [line.split(",")[:3] for line in text.splitlines()] == [
        ["name", "host", "step"],
        ["train", "a", "9"],
        ["train", "b", "9"],
    ]


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--tool", "x", "op_stats"),
        ("--host", "x", "worker1"),
        ("--sort", "x", "self_us"),
        ("--table", "x", "instants"),
        ("--steps", "x", "10:20"),
        ("--steps", "900:", "no step"),
    ],
)
def test_a_bad_option_says_what_there_is(option, value, advice):
    assert (
        advice in stepscope("report", TORCH_DDP, "--tool", "events", option, value, status=2).stderr
    )


def test_call_tree():
    path = write_xspace(
        "w.xplane.pb",
        [
            event("a", 0, 10),
            event("b", 1, 2),
            event("c", 4, 5),
            event("b", 5, 1),
            event("b", 20, 3),
        ],
    )
    assert pick(tool(path, "call_tree")["rows"], "name", "depth", "total_us", "self_us") == [
        ("a", 0, 10, 3),
        ("c", 1, 5, 4),
        ("b", 2, 1, 1),
        ("b", 1, 2, 2),
        ("b", 0, 3, 3),
    ]


def test_deep_nesting():
    depth = 50_000
    path = write_xspace("w.xplane.pb", [event("f", i, 2 * (depth - i)) for i in range(depth)])
    assert pick(tool(path, "events")["rows"], "self_us") == [(2 * depth,)]
    assert (
        tool(path, "call_tree", "--sort", "-depth", "--limit", "1")["rows"][0]["depth"] == depth - 1
    )


def test_slowest_stage_is_found_behind_a_prefetch():
    lines = {
        "tf_data_iterator_get_next": [
            event("IteratorGetNextOp::DoCompute", 0, 80),
            event("Iterator::Root::Prefetch", 0, 80),
        ],
        "tf_data_iterator_resource": [
            event("Iterator::Root::Prefetch::Map", 0, 85),
            *(event(f"Iterator::Root::Prefetch::Map[{i}]::Read", 10 * i, 5) for i in range(2)),
        ],
    }
    result = tool(
        write_xspace("w.xplane.pb", training(1, {"": 100}), lines=lines), "input_pipeline"
    )
    assert pick(result["rows"], "input_us", "input_percent") == [(80, 80)]
    assert pick(result["stages"], "stage", "count", "self_us", "slowest") == [
        ("Prefetch", 1, 0, ""),
        ("Map", 1, 75, "yes"),
        ("Read", 2, 10, ""),
    ]


@pytest.fixture
def gpu_trace():
    """The second kernel runs during step 1, but step 0 launched it."""
    shapes = {"Input Dims": [[2, 3], [3, 4]], "Input type": ["float", "float"]}
    entries = [
        span("ProfilerStep#0", 0, 100, "user_annotation"),
        span("ProfilerStep#1", 100, 100, "user_annotation"),
        span("aten::mm", 10, 20, "cpu_op", **shapes),
        span("cudaLaunchKernel", 12, 3, "cuda_runtime", correlation=1),
        span("cudaLaunchKernel", 50, 10, "cuda_runtime", correlation=2),
        span("gemm", 20, 60, "kernel", pid=0, tid=7, correlation=1, grid=[8, 1, 1]),
        span("gemm", 110, 20, "kernel", pid=0, tid=7, correlation=2),
        span("ncclAllReduce", 70, 30, "kernel", pid=0, tid=8),
        span("Memcpy HtoD", 140, 10, "gpu_memcpy", pid=0, tid=7, bytes=64),
    ]
    return write_chrome("gpu.json", entries)


def test_device_work_belongs_to_its_launch(gpu_trace):
    kernels = tool(gpu_trace, "kernel_stats")
    assert pick(
        kernels["rows"][:1], "name", "op", "count", "total_us", "launch_delay_us", "grid"
    ) == [("gemm", "aten::mm", 2, 80, 27.5, "8,1,1")]
    keys = ("span_us", "idle_us", "compute_us", "comm_us", "memory_us", "overlap_us")
    assert pick(kernels["devices"], *keys) == [(130, 20, 80, 30, 10, 10)]
    assert pick(tool(gpu_trace, "pod_viewer")["cores"], "step", "compute_us", "memory_us") == [
        (0, 80, 0),
        (1, 0, 10),
    ]
    assert pick(tool(gpu_trace, "kernels", "--steps", "1")["rows"], "name", "bytes") == [
        ("Memcpy HtoD", 64)
    ]
    assert ("aten::mm", "Device", 60) in pick(
        tool(gpu_trace, "op_stats")["rows"], "name", "where", "self_us"
    )


def test_roofline_from_shapes(gpu_trace):
    (row,) = tool(gpu_trace, "op_profile", "--peak-tflops", "1e-6", "--peak-gbps", "1")["rows"]
    assert pick([row], "flops", "bytes", "self_us", "source") == [(48, 104, 60, "estimate")]
    assert (row["bound_by"], row["roofline_percent"]) == ("compute", 80)


def test_convolution_flops():
    args = {
        "Input Dims": [[2, 3, 8, 8], [4, 3, 3, 3], [4]],
        "Concrete Inputs": ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False"],
    }
    path = write_chrome("t.json", [span("aten::convolution", 0, 5, "cpu_op", **args)])
    assert tool(path, "op_profile")["rows"][0]["flops"] == 2 * (2 * 4 * 4 * 4) * 27


def test_xla_costs_and_graph():
    dot = by("name", tool(JAX_MLP, "op_profile")["rows"])["ynn_fusion.4"]
    assert dot["flops"] == 30 * 2 * 256 * 784 * 512
    instructions = by("name", tool(JAX_MLP, "graph")["rows"])
    assert (
        instructions["bitcast"]["operands"] == "x.1" and instructions["x.1"]["users"] == "bitcast"
    )


def test_memory_viewer_buffers_add_up_to_the_peak():
    result = tool(JAX_MLP, "memory_viewer", "--program", "train_step")
    peak = result["rows"][0]["peak_bytes"]
    assert peak == max(row["bytes"] for row in result["timeline"])
    assert peak == sum(row["bytes"] for row in result["buffers"] if row["at_peak"])


def test_memory_profile_allows_for_older_blocks():
    def change(name, at, address, size, total, **more):
        return event(
            f"Memory{name}",
            at,
            0,
            allocator_name="gpu",
            addr=address,
            allocation_bytes=size,
            bytes_allocated=total,
            **more,
        )

    events = [
        change("Allocation", 1, 1, 10, 110, tf_op="gone"),
        change("Deallocation", 2, 9, 40, 70),
        change("Deallocation", 3, 1, 10, 60),
        change("Allocation", 4, 1, 100, 160, tf_op="dense", shape="[25]"),
        change("Deallocation", 5, 1, 100, 60),
    ]
    result = tool(write_xspace("w.xplane.pb", events), "memory_profile")
    assert pick(result["rows"], "peak_bytes", "peak_at_us", "allocations", "frees") == [
        (160, 3, 2, 3)
    ]
    assert pick(result["live"], "op", "bytes") == [("dense", 100), ("(allocated earlier)", 60)]
    assert pick(result["live"], "latest_start_us", "latest_duration_us") == [(3, 0), (None, None)]
    assert [row["bytes"] for row in result["timeline"]] == [110, 70, 60, 160, 60]


def test_live_blocks_name_the_run_of_their_op_that_allocated_last():
    events = []
    for at, length, change in [(0, 5, 8), (10, 7, 8), (20, 5, -8), (30, 5, 4)]:
        block = {"allocator_name": "gpu", "addr": at % 20, "allocation_bytes": abs(change)}
        name = "MemoryAllocation" if change > 0 else "MemoryDeallocation"
        events += [event("dense", at, length), event(name, at + 1, 0, **block)]
    live = tool(write_xspace("w.xplane.pb", events), "memory_profile")["live"]
    assert pick(live, "op", "count", "latest_start_us", "latest_duration_us") == [
        ("dense", 2, 10, 7)
    ]


def test_counters_instants_and_async_spans_are_kept_but_are_no_events():
    entries = [
        span("work", 1, 9),
        *({"ph": "C", "name": "queue", "pid": 1, "ts": at, "args": {"size": at}} for at in (2, 4)),
        {"ph": "i", "name": "tick", "pid": 1, "tid": 1, "ts": 3},
        *(
            {"ph": phase, "name": "fetch", "cat": "io", "id": 1, "pid": 1, "ts": at}
            for phase, at in (("b", 2), ("e", 7))
        ),
    ]
    path = write_chrome("t.json", entries)
    report = stepscope_json("report", path)
    assert report["events"] == 1 and pick(report["counters"], "name", "mean") == [("queue size", 3)]
    assert pick(tool(path, "events")["instants"], "name", "total_us") == [("fetch", 5), ("tick", 0)]


def test_old_files_that_no_recording_has():
    chart = {
        "cols": [{"label": "Country"}, {"label": "Visits"}],
        "rows": [{"c": [{"v": "Peru"}, {"v": 7}]}],
    }
    write("old/h.google_chart_demo.json", json.dumps(chart).encode())
    write("old/h.kernel_stats.pb", message(f1=message(f1="gemm", f6=[8, 1, 1], f7=6000, f13=3)))
    block = {"tfOpName": "dense", "allocationBytes": "64"}
    allocator = {
        "profileSummary": {"peakStats": {"heapAllocatedBytes": "128"}},
        "memoryProfileSnapshots": [{"activityMetadata": block}],
        "activeAllocations": [{"snapshotIndex": "0", "numOccurrences": "2"}],
    }
    write(
        "old/h.memory_profile.json.gz",
        json.dumps({"memoryProfilePerAllocator": {"gpu": allocator}}).encode(),
    )
    assert stepscope_json("ls", "old")["captures"][0]["hosts"] == ["h"]
    assert pick(tool("old", "chart")["rows"], "label", "value") == [("Peru", 7)]
    assert pick(tool("old", "kernel_stats")["rows"], "name", "mean_us", "grid") == [
        ("gemm", 2, "8,1,1")
    ]
    assert pick(tool("old", "memory_profile")["live"], "op", "bytes") == [("dense", 128)]


def test_tpu_steps_and_costs_come_from_the_device():
    lines = {
        "Steps": [event(str(i), 100 * i, 100) for i in (4, 5, 6)],
        "XLA Ops": [event("fusion", 100 * i, 90) for i in (4, 5, 6)],
    }
    report = stepscope_json("report", write("w.xplane.pb", plane("/device:TPU:0", lines)))
    assert pick(report["breakdown"], "name", "compute_us", "idle_us") == [("step", 90, 10)]


def test_a_damaged_or_stale_cache_changes_nothing():
    path = write("w.xplane.pb", unpacked(TENSORFLOW_LOOP))
    wanted = tool(path, "call_tree", "--no-cache"), stepscope_json("report", path, "--no-cache")
    cache = Path(os.environ["STEPSCOPE_CACHE_DIR"])
    assert not list(cache.rglob("*.summary"))
    draw = random.Random(1)
    for damage in (lambda data: data, lambda data: data[:-9], lambda data: b"", None):
        assert (tool(path, "call_tree"), stepscope_json("report", path)) == wanted
        entries = [*cache.rglob("*.index"), *cache.rglob("*.summary")]
        assert len(entries) == 2
        for entry in entries:
            data = entry.read_bytes()
            entry.write_bytes(
                damage(data) if damage else data[:9000] + draw.randbytes(64) + data[9064:]
            )
    assert tool(path, "call_tree") == wanted[0]
    write_xspace(path, [event("new", 0, 1)])
    assert stepscope_json("report", path, env={"STEPSCOPE_CACHE_MB": 0})["events"] == 1
    assert not list(cache.rglob("*.index"))


@pytest.mark.parametrize(
    "env",
    [{"STEPSCOPE_THREADS": 1}, {"STEPSCOPE_MEMORY_MB": 0}, {"STEPSCOPE_CACHE_DIR": "/proc/none"}],
)
def test_threads_and_memory_do_not_change_the_result(env):
    """Long enough for several pieces, with a decoy in each event for a piece to start at."""
    decoy = [{"a": 1}, {"ph": "X", "name": "decoy", "ts": 1, "dur": 1}]
    path = write_chrome(
        "t.json", [span(f"op{i % 7}", 40_000 - i, 0.5, x=decoy) for i in range(40_000)]
    )
    wanted = [(f"op{i}", len(range(i, 40_000, 7))) for i in range(7)]
    assert pick(tool(path, "events", env=env)["rows"], "name", "count") == wanted


@pytest.mark.parametrize("first", [2**53, 2**63 - 3, -(2**63)])
@pytest.mark.parametrize("name", ["w.xplane.pb", "w.trace.json"])
def test_whole_numbers_keep_every_digit(name, first):
    numbers = [first + 1, first + 2, first]
    if name.endswith(".pb"):
        steps = [event("train", 10 * i, 9, step_num=n) for i, n in enumerate(numbers)]
        write_xspace(f"run/{name}", steps)
    else:
        steps = [span("train", 10 * i + 1, 9, step_num=n) for i, n in enumerate(numbers)]
        write_chrome(f"run/{name}", steps)
    stepscope("summarize", "run")
    table = ["--tool", "overview", "--table", "per_step"]
    for command in (["report", "run"], ["report", "run"], ["merge", "summaries"]):
        assert [row["step"] for row in stepscope_json(*command, *table)["rows"]] == numbers
    for order, falling in (("step", False), ("-step", True)):
        lines = stepscope("report", "run", *table, f"--sort={order}", "--format=csv").stdout.split()
        assert [int(line.split(",")[2]) for line in lines[1:]] == sorted(numbers, reverse=falling)
    assert f" {first + 1} " in stepscope("report", "run", *table).stdout

    code = "import stepscope; print([row['step'] for row in stepscope.load('run')['pod_viewer']])"
    env = environment({"PYTHONPATH": RELEASE / "site"})
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == str(sorted(numbers))


def test_the_help_lists_the_tools_that_each_command_takes():
    def listed(text, lead):
        return re.match(r" ([\w, ]+)", text.split(lead)[1])[1].strip().split(", ")

    def in_help(command):
        return listed(" ".join(stepscope(command, "--help").stdout.split()), "The tools are")

    known = listed(stepscope("report", "x", "--tool", "y", status=2).stderr, "the tools are:")
    assert in_help("report") == known and "kernel_stats" in known
    write_xspace("run/w.xplane.pb", [event("op", 0, 5)])
    stepscope("summarize", "run")
    taken = [
        name
        for name in known
        if stepscope("merge", "summaries", "--tool", name, status=None).returncode == 0
    ]
    assert [*in_help("merge"), "chart"] == taken
