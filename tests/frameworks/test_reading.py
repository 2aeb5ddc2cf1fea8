"""The reading side against XProf and real launchers."""

import json
from pathlib import Path

import pytest
from harness import STEPSCOPE, stepscope, stepscope_json
from python_jobs import finish, python_with
from shards import assert_merge_equals_report, write_capture
from traces import JAX_MLP, TENSORFLOW_LOOP, TORCH_DDP, span, unpacked, write, write_chrome

ASK = Path(__file__).parent / "scripts" / "ask_xprof.py"


def xprof(path, *question):
    return json.loads(
        finish(python_with("tensorflow"), ASK, Path(path).resolve(), *question).stdout
    )


def exported(path, *options):
    Path("out").mkdir()
    stepscope("export", path, "--to", "xplane", "-o", "out/worker0.xplane.pb", *options)
    return "out/worker0.xplane.pb"


def step_table(path):
    return next(
        table
        for table in xprof(path, "input_pipeline_analyzer")
        if "steptime_ms_average" in table.get("p", {})
    )


def test_xprof_reads_an_export_as_it_reads_the_original():
    original = write("original/worker0.xplane.pb", unpacked(TENSORFLOW_LOOP))
    wanted = step_table(original)
    assert len(wanted["rows"]) == 38 and step_table(exported(original)) == wanted


def test_xprof_finds_the_steps_of_a_pytorch_trace():
    table = step_table(exported(TORCH_DDP, "--host", "worker0"))
    # XProf leaves out the first step and the last.
    steps = stepscope_json("report", TORCH_DDP, "--tool", "overview", "--host", "worker0")
    assert len(table["rows"]) == 10
    mean_ms = sum(row["step_us"] for row in steps["per_step"][1:-1]) / 10_000
    assert float(table["p"]["steptime_ms_average"]) == pytest.approx(mean_ms, abs=0.1)


def test_xprof_finds_the_kernels_of_a_pytorch_trace():
    entries = [
        span("aten::mm", 1, 9, "cpu_op"),
        span("cudaLaunchKernel", 2, 2, "cuda_runtime", correlation=5),
        span(
            "gemm", 10, 4, "kernel", pid=0, tid=7, correlation=5, grid=[8, 1, 1], block=[32, 1, 1]
        ),
    ]
    (row,) = xprof(exported(write_chrome("t.json", entries)), "kernel_stats")["rows"]
    assert {"gemm", "8,1,1"} <= {cell["v"] for cell in row["c"]}


def test_memory_viewers_peak_is_xprofs():
    path = write("jax/worker0.xplane.pb", unpacked(JAX_MLP))
    ours = stepscope_json("report", path, "--tool", "memory_viewer")["rows"][0]
    theirs = xprof(path, "memory_viewer", ours["program"])
    assert ours["peak_bytes"] == round(theirs["peakHeapMib"] * 2**20)


def test_shards_under_srun(slurm):
    write_capture()
    finish("srun", "--ntasks=3", "--overcommit", STEPSCOPE, "summarize", "logs", env=slurm)
    assert len(list(Path("summaries").iterdir())) == 3
    assert_merge_equals_report("summaries")


def test_shards_under_mpirun(mpirun):
    write_capture()
    finish(*mpirun, "-n", "3", STEPSCOPE, "summarize", "logs")
    Path("summaries/shard-00002-of-00003.summary").unlink()
    stepscope("merge", "summaries", status=3)
    finish(*mpirun, "-n", "1", STEPSCOPE, "summarize", "logs", "--shard", "2/3")
    assert_merge_equals_report("summaries")
