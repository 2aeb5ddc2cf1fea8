"""The ledger on a GPU: against a simulation of the mended job, and on traces that mislead."""

import itertools
import json
import random
import re
import shutil

import pytest
from gpu_job import GEMM, LOADER, Job
from harness import SHARED, needs_shared, stepscope, stepscope_json
from traces import DATA, TORCH_DDP, by, event, plane, training, write, write_xspace

CASES = DATA / "misleading"
SGEMM = "ampere_sgemm_128x64_nn"
MISALIGNED = "void cutlass::Kernel2<cutlass_80_tensorop_f16_s16816gemm_f16_64x64_nn_align1>()"


def verdict_of(path):
    return stepscope_json("report", path)["verdict"]


def with_earlier_steps(job, step_ms, **facts):
    job.write("run/worker0.pt.trace.json")
    facts = {"earlier_steps": "40", "earlier_step_us": str(1000 * step_ms), **facts}
    write("run/worker0.xplane.pb", plane("/host:CPU", {}, **facts))
    return verdict_of("run")


def stall(job, fault, number, size):
    if fault == "input":
        job.scope(LOADER, size)
    elif fault == "checkpoint" and number % 4 == 2:
        job.scope("save_checkpoint", 4 * size)
    elif fault in ("host", "collector"):
        job.scope("python_gc" if fault == "collector" else "tally", size)
    elif fault == "transfer":
        job.copy(size)
    elif fault == "allocator":
        for name in 10 * ["cudaFree", "cudaMalloc"]:
            job.call(name, size / 20, waits=name == "cudaFree")
    elif fault == "sync":
        for _ in range(int(size / 100)):
            job.scope("", 85)
            job.kernel(2, "reduce_kernel")
            job.sync()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "fault", ["input", "checkpoint", "host", "collector", "transfer", "allocator", "sync"]
)
def test_the_prediction_is_the_pace_of_the_mended_job(fault, seed):
    draw = random.Random(f"{fault}{seed}")
    count, duration = draw.randint(20, 200), draw.uniform(40, 300)
    size, syncs = count * duration * draw.uniform(1.4, 3), draw.random() < 0.5

    def job_with(own):
        def step(job, number):
            stall(job, own, number, size)
            job.kernels(count, duration)
            if syncs:
                job.sync()

        return Job(step, steps=17)

    job = job_with(fault)
    verdict = verdict_of(job.write())
    assert verdict["cause"] == ("host" if fault == "collector" else fault)
    assert verdict["step_ms"] == pytest.approx(job.pace_ms, rel=0.05)
    assert verdict["mended_ms"] == pytest.approx(job_with(None).pace_ms, rel=0.1)
    assert sum(row["ms_per_step"] for row in verdict["ledger"]) == pytest.approx(
        verdict["step_ms"], rel=1e-3
    )


@pytest.mark.parametrize("scope", [LOADER, "python_gc", "tally", ""])
def test_a_wait_that_the_queue_hides_is_no_loss(scope):
    job = Job(lambda job, _: (job.scope(scope, 6000), job.kernels(50, 200)))
    report = stepscope_json("report", job.write())
    verdict = report["verdict"]
    assert (verdict["cause"], verdict["causes"], verdict["mended_ms"]) == ("none", [], None)
    assert verdict["step_ms"] == pytest.approx(job.pace_ms) == pytest.approx(10.05)
    assert report["steps"][0]["mean_us"] == 6500
    assert report["breakdown"][0]["step_us"] == pytest.approx(10050)


def test_every_loss_is_listed_and_a_small_one_is_no_verdict():
    def job_with(input_us):
        return Job(
            lambda job, _: (
                job.scope(LOADER, input_us),
                job.scope("tally", 1500),
                job.scope("python_gc", 200),
                job.kernel(18000),
                job.sync(),
            )
        )

    small, large = (verdict_of(job_with(input_us).write()) for input_us in (1000, 5000))
    assert (small["cause"], [one["cause"] for one in small["causes"]]) == (
        "none",
        ["host", "input"],
    )
    assert [one["cause"] for one in (large, *large["causes"])] == ["input", "input", "host"]


def launch_bound(dispatch):
    return Job(lambda job, _: job.kernels(500, 20), dispatch=dispatch)


def test_the_tracers_cost_is_taken_out():
    verdict = with_earlier_steps(launch_bound(70), launch_bound(30).pace_ms)
    assert (verdict["cause"], verdict["step_ms"]) == ("host", pytest.approx(15, rel=0.01))
    assert verdict["mended_ms"] == pytest.approx(launch_bound(1).pace_ms, rel=0.02)
    assert "slowed a step by 133%" in verdict["notes"][0]


def test_a_job_that_only_the_tracer_starves_is_healthy():
    assert with_earlier_steps(launch_bound(40), launch_bound(15).pace_ms)["cause"] == "none"


@pytest.mark.parametrize(("dispatch", "cause"), [(35, "unknown"), (100, "host")])
def test_without_earlier_steps_nothing_is_promised_on_dispatch(dispatch, cause):
    verdict = verdict_of(launch_bound(dispatch).write())
    assert (verdict["cause"], verdict["mended_ms"]) == (cause, None)
    assert "tracer may be the bottleneck" in verdict["notes"][0]


def test_what_the_capture_missed_is_unexplained():
    verdict = with_earlier_steps(launch_bound(10), 40)
    assert (verdict["cause"], verdict["step_ms"]) == ("unknown", 40)
    assert verdict["unexplained_percent"] > 60


def test_a_capture_between_two_checkpoints_is_not_healthy():
    verdict = with_earlier_steps(launch_bound(10), 21, earlier_pauses_us="10500")
    assert verdict["cause"] == "unknown" and "(50% of the time)" in verdict["evidence"]


def test_a_loader_that_got_ahead_at_the_tracers_start_is_still_found():
    verdict = with_earlier_steps(launch_bound(10), 40, earlier_input_us="34000")
    assert (verdict["cause"], verdict["mended_ms"]) == ("input", pytest.approx(10.5, rel=0.03))


@pytest.mark.parametrize("traced_wait", [20_000, 35_000, 70_000])
def test_behind_a_slow_loader_the_hosts_own_speed_comes_from_the_earlier_steps(traced_wait):
    def job_with(wait, dispatch):
        return Job(
            lambda job, _: (job.scope(LOADER, wait), job.kernels(500, 20)), dispatch=dispatch
        )

    pace_ms = job_with(55_000, 30).pace_ms
    verdict = with_earlier_steps(job_with(traced_wait, 70), pace_ms, earlier_input_us="55000")
    assert (verdict["cause"], verdict["step_ms"]) == ("input", pytest.approx(pace_ms))
    assert verdict["mended_ms"] == pytest.approx(job_with(0, 30).pace_ms, rel=0.03)


def attention(job, op):
    job.kernel(300, op=op)
    for name in ("elementwise_kernel<masked_fill>", "softmax_warp_forward", "elementwise_kernel"):
        job.kernel(1500, name)
    job.kernel(300, op=op)


@pytest.mark.parametrize(
    ("work", "cause", "advice"),
    [
        (lambda job: job.kernels(5, 1000, SGEMM), "precision", "autocast"),
        (lambda job: job.kernels(5, 1000, "Cijk_Ailk_Bljk_SB_MT64"), "precision", "autocast"),
        (lambda job: job.kernels(5, 1000, MISALIGNED), "kernels", "multiple of 8"),
        (lambda job: job.kernels(5, 1000, "cudnn::nchwToNhwcKernel"), "kernels", "channels_last"),
        (lambda job: attention(job, "aten::bmm"), "kernels", "scaled_dot_product_attention"),
        (lambda job: attention(job, "aten::addmm"), "none", ""),
        (lambda job: job.kernels(5, 1000, "sm80_xmma_gemm_f32f32_tf32f32_f32"), "none", ""),
        (lambda job: job.kernels(5, 1000, "batch_norm_backward_kernel"), "none", ""),
        (lambda job: job.kernels(5, 1000, "Memcpy DtoD (Device -> Device)"), "none", ""),
        (lambda job: job.copy(4000, "Memcpy HtoD (Pinned -> Device)"), "transfer", "second stream"),
        (lambda job: job.copy(4000, "Memcpy HtoD (Pinned -> Device)", stream=9), "none", ""),
    ],
)
def test_a_busy_device(work, cause, advice):
    verdict = verdict_of(Job(lambda job, _: (work(job), job.kernels(5, 1000))).write())
    assert (verdict["cause"], advice in verdict["remedy"]) == (cause, True)
    assert verdict["prediction"] == {"none": None, "transfer": "replay"}.get(cause, "estimate")


def test_a_card_without_matrix_units_is_not_told_to_use_them():
    job = Job(lambda job, _: job.kernels(5, 1000, SGEMM))
    assert verdict_of(job.write(model="Tesla P100-PCIE-16GB"))["cause"] == "none"


def test_fusing_is_a_hint():
    verdict = verdict_of(Job(lambda job, _: job.kernels(5, 1000, "elementwise_kernel")).write())
    assert verdict["cause"] == "none" and "fuse" in verdict["hints"][0]["hint"]


def test_the_pace_is_the_devices_also_in_diff():
    before, after = (CASES / "host-runs-ahead" / name for name in ("before.json", "after.json"))
    assert [verdict_of(path)["step_ms"] for path in (before, after)] == [20, 40]
    assert "+100.0%" in stepscope("diff", before, after, "--fail-over", "5%", status=4).stdout


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("kernels-lost-late.json", "6 of 8 launches have no kernel"),
        ("kernels-all-lost.json", "the GPU was not recorded"),
        ("graph-kernels-unrecorded.json", "CUDA graphs"),
    ],
)
def test_lost_kernels_are_no_idle_device(name, warning):
    report = stepscope_json("report", CASES / name)
    assert (report["verdict"]["cause"], report["verdict"]["causes"]) == ("unknown", [])
    assert warning in report["warnings"][0]


def test_the_steps_that_have_their_kernels_are_judged():
    job = Job(lambda job, _: (job.kernels(4, 1000), job.sync()))
    job.entries = [
        one for one in job.entries if one["cat"] != "kernel" or one["args"]["correlation"] < 6 * 14
    ]
    report = stepscope_json("report", job.write())
    assert report["verdict"]["cause"] == "none" and "24 of 48" in report["warnings"][0]


def test_a_first_step_that_waits_for_a_late_start_is_noted():
    verdict = verdict_of(CASES / "start-skew")
    assert (verdict["cause"], verdict["step_ms"]) == ("none", 10)
    assert "Step 1 on rank0 took 510 ms" in verdict["notes"][0]


def test_evidence_comes_from_inside_the_steps():
    verdict = verdict_of(CASES / "evidence-outside-steps.json")
    assert verdict["cause"] == "host" and '7 ms a step are in "log_metrics"' in verdict["evidence"]
    assert "cudaFree" not in json.dumps(verdict)


def test_a_quarter_behind_a_loader():
    assert verdict_of(CASES / "control.json")["cause"] == "none"
    verdict = verdict_of(CASES / "loader-24.json")
    assert (verdict["cause"], round(verdict["max_speedup"], 2)) == ("input", 1.32)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_numbers_have_no_exponent(scale):
    write_xspace("w.xplane.pb", training(9, {"input": 9800 * scale, "forward": 50 * scale}))
    text = stepscope("report", "w.xplane.pb").stdout
    assert text.startswith("Verdict: input") and not re.search(r"\de[+-]\d", text)


def test_a_device_that_copies_its_own_memory_is_busy():
    lines = {
        "Steps": [event(str(i), 100 * i, 100) for i in range(6)],
        "XLA Ops": [event("MemcpyD2D", 100 * i, 99) for i in range(6)],
    }
    assert verdict_of(write("w.xplane.pb", plane("/device:TPU:0", lines)))["cause"] == "none"


@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize(("queued_us", "cause"), [(25_000, "none"), (100, "input")])
def test_markers_in_the_queue_tell_a_hidden_wait_from_a_real_one(every, queued_us, cause):
    steps = training(40, {"input": 4000, "": 6000})
    markers = [event("queued: step end", 10_000 * n + 3, queued_us) for n in range(1, 38, every)]
    lines = {"main": steps, "device queue (markers)": markers}
    verdict = verdict_of(write("w.xplane.pb", plane("/host:CPU", lines, uses_accelerator="yes")))
    assert (verdict["cause"], verdict["step_ms"]) == (cause, pytest.approx(10))


def test_steps_that_are_still_queued_do_not_shorten_the_pace():
    """The device takes 100 ms a step. The host queues 20, and waits for them in the last."""
    starts = [2_000_000 * (n // 20) + 1000 * (n % 20) for n in range(41)]
    steps = [
        event("train", start, end - start, step_num=n)
        for n, (start, end) in enumerate(itertools.pairwise(starts[:40]))
    ]
    markers = [
        event("queued: step end", starts[n + 1] + 3, max(100_000 * (n + 1) - starts[n + 1], 10))
        for n in range(20)
    ]
    lines = {"main": steps, "device queue (markers)": markers}
    verdict = verdict_of(write("w.xplane.pb", plane("/host:CPU", lines, uses_framework="jax")))
    assert (verdict["cause"], verdict["step_ms"]) == ("none", pytest.approx(100, rel=0.02))


def test_a_sampled_wait_counts_in_whole_although_it_is_shorter_than_a_sample():
    """Each 37 ms step waits 32 ms for its device, and then 5 ms in a generator."""
    steps = training(101, {"": 37_000})
    markers = [event("queued: step end", 37_000 * n + 3, 32_000) for n in range(1, 101)]
    samples = [
        event(name, at, 10_000)
        for at in range(0, 3_700_000, 10_000)
        for name in (
            ("<module> (a.py:1)", "next_batch (a.py:5)", "[asleep]")
            if at % 37_000 >= 32_000
            else ("<module> (a.py:2)", "[waiting on a lock]")
        )
    ]
    lines = {"main": steps, "device queue (markers)": markers}
    lines["main thread (Python stacks)"] = samples
    verdict = verdict_of(write("w.xplane.pb", plane("/host:CPU", lines, uses_framework="jax")))
    assert (verdict["cause"], verdict["ms_per_step"]) == ("input", pytest.approx(5, rel=0.25))


def test_summaries_give_the_same_ledger():
    job = Job(lambda job, _: (job.scope(LOADER, 9000), job.kernels(5, 1000, SGEMM)))
    wanted = with_earlier_steps(job, 9.03)
    stepscope("summarize", "run", "--shard", "0/1", "-o", "shards")
    assert stepscope_json("merge", "shards")["verdict"] == wanted == verdict_of("run")


def path_of(path):
    result = stepscope_json("report", path, "--tool", "critical_path")
    rows = result["rows"]
    for one, following in itertools.pairwise(rows):
        assert one["start_us"] + one["duration_us"] == pytest.approx(following["start_us"])
    return rows, {name: row["total_us"] for name, row in by("owner", result["owners"]).items()}


def test_the_critical_path_crosses_threads_and_streams():
    def step(job, _):
        job.scope(LOADER, 3000)
        job.kernel(1000, "first")
        job.kernel(4000, "long", stream=9, after_stream=7)
        job.kernel(500, "beside")
        job.kernel(2000, "last", after_stream=9)
        job.sync()

    job = Job(step)
    rows, owners = path_of(job.write())
    named = [row["name"] for row in rows if row["duration_us"] > 100]
    assert named == [LOADER, "first", "long", "last"]
    assert sum(owners.values()) == pytest.approx(1000 * job.pace_ms)
    assert (owners["input"], owners["compute"]) == (3000, 7000)


def test_the_critical_path_of_a_full_queue_is_all_on_the_device():
    rows, _ = path_of(Job(lambda job, _: (job.scope(LOADER, 600), job.kernels(5, 1000))).write())
    assert {row["name"] for row in rows} == {GEMM, ""}


@needs_shared
def test_the_critical_path_is_not_of_the_step_in_which_the_profiler_stops():
    rows, _ = path_of(SHARED / "profiles/tracelens-jax-gpu")
    assert not [row for row in rows if "stop_trace" in row["name"]]


@pytest.mark.parametrize("tool", ["critical_path", "input_pipeline"])
def test_a_wait_is_not_shown_as_a_loss_without_the_devices_work(tool):
    def doubts(**facts):
        lines = {"main": training(12, {"input": 3000, "forward": 5000})}
        path = write("w.xplane.pb", plane("/host:CPU", lines, **facts))
        notes = stepscope_json("report", path, "--tool", tool)["notes"]
        return any("costs nothing if the device has work queued" in note for note in notes)

    assert doubts(uses_accelerator="yes") and not doubts()


def test_the_critical_path_tells_lost_kernels_from_no_steps():
    def advice(path):
        return stepscope_json("report", path, "--tool", "critical_path")["not_measured"]

    assert "has steps, but none is recorded whole" in advice(CASES / "kernels-all-lost.json")
    stepless = write("w.xplane.pb", plane("/host:CPU", {"main": [event("load", 0, 100)]}))
    assert "No steps are marked" in advice(stepless)


def test_on_a_cpu_the_ops_are_the_paths_work():
    rows, owners = path_of(TORCH_DDP)
    longest = max(rows, key=lambda row: row["duration_us"])
    assert (longest["host"], longest["name"]) == ("worker1", "forward")
    assert owners["script"] == pytest.approx(40_000, rel=0.02)


def test_the_critical_path_goes_to_the_rank_that_is_late():
    rows, _ = path_of(CASES / "same-worker-name")
    longest = max(rows, key=lambda row: row["duration_us"])
    assert longest["host"] != rows[-1]["host"] and longest["duration_us"] > 8000


GPU_CASES = sorted(path.parent for path in SHARED.glob("gpu/cases/*/expected.json"))


@needs_shared
@pytest.mark.parametrize("case", GPU_CASES, ids=lambda path: path.name)
def test_jobs_from_a_real_gpu(case):
    truth = json.loads((case / "expected.json").read_text())
    pace = pytest.approx(truth["step_ms"], rel=0.1)
    assert verdict_of(case / "past")["cause"] in (*truth["causes"], "unknown")
    alone = verdict_of(case / "full")
    assert alone["cause"] in truth["causes"]
    assert alone["step_ms"] == pace or truth["device_busy_ms"] < 0.9 * truth["step_ms"]

    shutil.copytree(case / "full", "joined", copy_function=shutil.copyfile)
    for path in (case / "past").glob("*.pb"):
        past = stepscope_json("report", path)
        facts = {"earlier_steps": past["steps"][0]["count"]}
        facts["earlier_step_us"] = 1000 * past["verdict"]["step_ms"]
        with open(f"joined/{path.name}", "ab") as file:
            file.write(plane("Task Environment", {}, **{k: str(v) for k, v in facts.items()}))
    joined = verdict_of("joined")
    assert joined["cause"] in truth["causes"] and joined["step_ms"] == pace
