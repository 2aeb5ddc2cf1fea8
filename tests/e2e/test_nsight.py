"""Nsight Systems' SQLite export: a real one, and small ones whose answers are known."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import SHARED, needs_shared, stepscope, stepscope_json

DEVICE = "start, end, globalPid, deviceId, streamId, correlationId"
TABLES = {
    "StringIds": "id INTEGER PRIMARY KEY, value",
    "TARGET_INFO_GPU": "id, name",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start, end, globalTid, correlationId, nameId",
    "CUPTI_ACTIVITY_KIND_KERNEL": f"{DEVICE}, demangledName, gridX, gridY, gridZ, blockX, blockY, "
    "blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory",
    "CUPTI_ACTIVITY_KIND_MEMCPY": f"{DEVICE}, bytes, copyKind, srcKind, dstKind",
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": f"{DEVICE}, graphId",
    "NVTX_EVENTS": "start, end, eventType, globalTid, endGlobalTid, text, textId",
}
LAUNCH, GEMM, FORWARD = 1, 2, 3
US = 1000


def owner(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def export(path, rows):
    names = [(LAUNCH, "cudaLaunchKernel_v7000"), (GEMM, "gemm<float>"), (FORWARD, "forward")]
    Path(path).parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        for table, *row in [("StringIds", *name) for name in names] + rows:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({TABLES[table]})")
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    return path


def nvtx(text, start, end, pid=1, kind=59, ender=None):
    text = (None, text) if isinstance(text, int) else (text, None)
    return ("NVTX_EVENTS", start, end, kind, owner(pid, pid), ender, *text)


def loop(name="step {}", pid=1, kernel_us=300, steps=5):
    """Steps of 1000 us, in which an op launches a kernel on device 1."""
    rows = []
    for step in range(steps):
        at = (5 + step * 1000) * US
        op = f"aten::mm, seq = {step}, op_id = {7 + step}, sizes = [[2, 3], [3, 4]]"
        device = (owner(pid), 1, 7)
        rows += [
            nvtx(name.format(10 + step), at, at + 1000 * US, pid),
            nvtx(FORWARD, at + 50 * US, at + 400 * US, pid),
            nvtx(op, at + 100 * US, at + 200 * US, pid),
            (
                "CUPTI_ACTIVITY_KIND_RUNTIME",
                *(at + 110 * US, at + 120 * US, owner(pid, pid), step + 1, LAUNCH),
            ),
            (
                "CUPTI_ACTIVITY_KIND_KERNEL",
                *(at + 150 * US, at + (150 + kernel_us) * US, *device, step + 1, GEMM),
                *(8, 2, 1, 128, 1, 1, 40, 16, 32),
            ),
            ("CUPTI_ACTIVITY_KIND_MEMCPY", at, at + 1500, *device, 99, 4096, 1, 0, 2),
        ]
    return rows


def values(path, sql):
    return [tuple(row.values()) for row in stepscope_json("query", path, sql)["rows"]]


@needs_shared
def test_a_real_export_gives_what_sql_on_its_tables_does():
    wanted = json.loads((SHARED / "nsys/expected.json").read_text())
    report = stepscope_json("report", SHARED / "nsys")
    assert len(report["devices"]) == len(wanted["devices"])
    for found, device in zip(report["devices"], wanted["devices"], strict=True):
        assert {key: found[key] for key in device} == pytest.approx(device, abs=1e-3)
    work = sum(device["kernels"] + device["memory_ops"] for device in wanted["devices"])
    assert report["events"] == work + wanted["runtime_calls"] + wanted["nvtx_rows"]
    # It shows the layers of one forward pass, and those are no steps.
    assert report["steps"] == []


def test_rows_become_ops_launches_kernels_and_copies():
    path = export("logs/run.sqlite", [*loop(), ("TARGET_INFO_GPU", 0, "NVIDIA H200")])
    for _ in "read", "cached":
        assert values(
            "logs",
            "SELECT host, device, name, op, duration_us, launch_delay_us, arg(id, 'grid'), "
            "arg(id, 'shared memory') FROM kernels WHERE step = 12",
        ) == [("run", "1", "gemm<float>", "aten::mm", 300, 30, "[8, 2, 1]", 48)]
    assert values(path, "SELECT DISTINCT name, duration_us, arg(id, 'bytes') FROM copies") == [
        ("Memcpy HtoD (Pageable -> Device)", 1.5, 4096)
    ]
    assert values(
        path,
        "SELECT name, role, arg(id, 'Input Dims') FROM events WHERE step = 10 AND thread = '1'",
    ) == [
        ("step", "scope", None),
        ("forward", "scope", None),
        ("aten::mm", "op", "[[2, 3], [3, 4]]"),
        ("cudaLaunchKernel", "launch", None),
    ]
    assert "NVIDIA H200" in stepscope("report", path, "--tool", "overview", "--format=json").stdout


@pytest.mark.parametrize(
    ("text", "name", "source"),
    [
        ("step {}", "step", "marker"),
        ("train_iter={}", "train_iter", "marker"),
        ("Iteration{}", "Iteration", "marker"),
        ("batch {}", "batch", "inferred"),
        ("one pass", "one pass", "inferred"),
    ],
)
def test_ranges_that_repeat_are_steps(text, name, source):
    (steps,) = stepscope_json("report", export("a.sqlite", loop(text)))["steps"]
    assert [steps[key] for key in ("name", "count", "mean_us", "source")] == [name, 5, 1000, source]


def test_processes_that_share_ids_are_kept_apart():
    path = export("a.sqlite", loop(pid=144) + loop(pid=145, kernel_us=500, steps=4))
    assert values(
        path, "SELECT host, count(launch_id), sum(duration_us) FROM kernels GROUP BY host"
    ) == [("pid144", 5, 1500), ("pid145", 4, 2000)]


def test_marks_open_ranges_and_graphs():
    path = export(
        "a.sqlite",
        [
            nvtx('a "mark"', 10 * US, None, kind=34),
            nvtx("handed over", 20 * US, 50 * US, kind=60, ender=owner(1, 2)),
            nvtx("never closed", 30 * US, None),
            nvtx("NCCL", 0, None, kind=75),
            ("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", 40 * US, 100 * US, owner(1), 0, 7, 1, 2),
        ],
    )
    assert sorted(values(path, "SELECT name, duration_us FROM instants")) == [
        ('a "mark"', 0),
        ("handed over", 30),
    ]
    assert sorted(values(path, "SELECT name, duration_us FROM events")) == [
        ("CUDA graph 2", 60),
        ("never closed", 70),
    ]
    assert "--cuda-graph-trace=node" in " ".join(stepscope_json("report", path)["warnings"])


def test_a_file_left_in_write_ahead_mode_is_read():
    with closing(sqlite3.connect(export("a.sqlite", loop()))) as database:
        database.execute("PRAGMA journal_mode = WAL")
    assert stepscope_json("report", "a.sqlite")["events"] == 30


def test_what_is_left_of_a_file_that_is_cut_short_is_read():
    path = Path(export("a.sqlite", loop(steps=400)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    report = stepscope_json("report", path, status=3)
    assert 0 < report["events"] < 2400 and "could be read" in " ".join(report["warnings"])


def test_other_databases_are_named_and_not_listed():
    assert "--trace=cuda,nvtx" in stepscope("report", export("none.sqlite", []), status=1).stderr
    export("logs/run.sqlite", loop())
    with closing(sqlite3.connect("logs/study.sqlite")) as database:
        database.execute("CREATE TABLE trials (loss)")
    assert stepscope_json("report", "logs")["hosts"] == ["run"]
    assert "no export of Nsight" in stepscope("report", "logs/study.sqlite", status=1).stderr
