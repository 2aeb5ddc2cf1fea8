"""Our own tracer of kernels, against a stand-in for CUPTI."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from gpu_standins import (
    RECORDED,
    copy,
    cupti,
    driver,
    kernel,
    set_card,
    set_recorded_work,
    set_work,
)
from harness import BUILD, ROOT, SHARED, free_port, stepscope_json, wait_until
from python_jobs import run, start

TRAINER = """
    import ctypes, itertools, os, select, sys, time, stepscope

    ctypes.CDLL("libcuda.so.1")
    gpu = ctypes.CDLL(os.environ["STANDIN"])
    {setup}
    gpu.standin_play(b"work.txt")
    was_tracing = False
    for number in itertools.count():
        with stepscope.step("train", number):
            with stepscope.Trace("input"):
                time.sleep(float(os.environ.get("INPUT_SECONDS", 0)))
            gpu.standin_step()
        if was_tracing != gpu.standin_is_tracing():
            was_tracing = not was_tracing
            print("tracing" if was_tracing else "stopped", flush=True)
        if select.select([sys.stdin], [], [], 0)[0]:
            if not (line := sys.stdin.readline().strip()):
                break
            exec(line)
    print("finished")
"""

GEMM = "_Z4gemmIfLi128EEvPKT_i"
STEP = [
    copy(0, 200, 4096),
    kernel(202, 9000, GEMM),
    kernel(9002, 19000, "f"),
    copy(19002, 19500, 64, kind=2),
    copy(19502, 19998, 5 << 30, kind=22, direction=10, memories=(3, 3)),
    kernel(1000, 2000, "ncclDevKernel_AllReduce", stream=20),
]
WARNING = "training goes on, and the GPU's kernels are not recorded"


@pytest.fixture
def training(script, with_package):
    @contextmanager
    def run_it(setup="stepscope.init(gpu_kernels=True)", env=None, flags=(), major=13):
        port = free_port()
        variables = {**with_package, **driver(), "STANDIN": cupti(*flags, major=major)}
        variables |= {"STEPSCOPE_HTTP_PORT": port, "STEPSCOPE_TRIGGERS": "death", **(env or {})}
        with start(*script(TRAINER.format(setup=setup)), port=port, env=variables) as job:
            yield job
            if job.process.poll() is None:
                job.tell("")
                assert "finished" in job.wait() and "Sanitizer" not in job.output()

    set_card(**RECORDED["gpt32"])
    set_work(20000, STEP)
    return run_it


def query(path, sql):
    return stepscope_json("query", path, sql)["rows"]


def work_in(path):
    rows = query(
        path,
        "select name, device, stream, count(*) as count, max(duration_us) as us, "
        "arg(id, 'bytes') as bytes from (select id, name, device, stream, duration_us from kernels "
        "union all select id, name, device, stream, duration_us from copies) group by name",
    )
    return {row["name"]: row for row in rows}


def traced_past(job, seconds):
    """A capture of the past that has kernels throughout."""

    def attempt():
        reply = job.capture("--last", f"{seconds}s")
        is_short = "kernels are there" in reply["workers"][0]["message"]
        is_short |= reply["workers"][0]["window_ms"] < 990 * seconds
        return not is_short and work_in(reply["path"]) and reply

    return job.wait_until(attempt, "kernels throughout")


@pytest.mark.parametrize("major", [12, 13])
def test_the_past_has_kernels_copies_and_fills_by_their_plain_names(training, major):
    with training(major=major) as job:
        job.wait_for_text("tracing")
        path = traced_past(job, 1)["path"]
    work = work_in(path)
    assert {name: row["us"] for name, row in work.items()} == pytest.approx(
        {
            "Memcpy HtoD (Pinned -> Device)": 200,
            "void gemm<float, 128>(float const*, int)": 8798,
            "f": 9998,
            "Memset": 498,
            "Memcpy PtoP (Device -> Device)": 496,
            "ncclDevKernel_AllReduce": 1000,
        },
        abs=0.1,
    )
    assert all(45 <= row["count"] <= 52 for row in work.values())
    assert work["ncclDevKernel_AllReduce"]["stream"] != work["f"]["stream"]
    assert work["f"]["device"] == "/device:GPU:1"
    assert work["Memcpy PtoP (Device -> Device)"]["bytes"] == 5 << 30
    assert WARNING not in job.output() and "bound by launching" not in job.output()


def verdict_of(path):
    return stepscope_json("report", path)["verdict"]


@pytest.mark.skipif(not (SHARED / "gpu/cupti").exists(), reason="the recordings are in ../shared")
@pytest.mark.parametrize(
    ("name", "lead_us", "input_seconds", "cause"),
    [
        ("gpt32", 80000, 0, "none"),
        ("gpt32-loader", 80000, 0.03, "none"),
        ("gpt-item-calls", 0, 0, "sync"),
        ("mlp", 0, 0, "host"),
        ("resnet-pageable", 0, 0, "transfer"),
    ],
)
def test_a_real_cards_records_give_its_pace_and_cause(
    training, name, lead_us, input_seconds, cause
):
    step_ms = set_recorded_work(SHARED / f"gpu/cupti/{name}.jsonl.gz", lead_us)
    with training(env={"INPUT_SECONDS": input_seconds}) as job:
        job.wait_for_text("tracing")
        reply = traced_past(job, 3)
    verdict = verdict_of(reply["path"])
    assert verdict["cause"] == cause, verdict
    assert verdict["step_ms"] == pytest.approx(step_ms, rel=0.05)
    assert not [one for one in work_in(reply["path"]) if one.startswith("_Z") and len(one) < 1024]
    assert cause != "sync" or re.search(r"It waits 44\d times a step", verdict["evidence"])
    is_launch_bound = cause in ("sync", "host")
    assert job.output().count("bound by launching") == is_launch_bound
    assert ("bound by launching" in reply["workers"][0]["message"]) == is_launch_bound


def test_full_precision_is_found_in_the_past_and_its_gain_is_an_estimate(training):
    set_work(20000, [kernel(0, 15000, "ampere_sgemm_128x64_nn"), kernel(15002, 19998, "f")])
    with training() as job:
        job.wait_for_text("tracing")
        verdict = verdict_of(traced_past(job, 1)["path"])
    assert (verdict["cause"], verdict["prediction"]) == ("precision", "estimate")


def test_a_wait_for_input_costs_only_the_time_that_the_device_is_idle(training):
    set_work(100000, [kernel(0, 20000, "f"), kernel(60000, 99998, "g")])
    with training(env={"INPUT_SECONDS": 0.06}) as job:
        job.wait_for_text("tracing")
        verdict = verdict_of(traced_past(job, 2)["path"])
    assert (verdict["cause"], verdict["prediction"]) == ("input", "estimate")
    assert verdict["mended_ms"] == pytest.approx(60, abs=6)


@pytest.mark.parametrize("loss", ["drops", "ring"])
def test_lost_records_never_look_like_an_idle_device(training, loss):
    set_work(20000, [kernel(start, start + 399, "f") for start in range(0, 20000, 400)])
    # The smallest ring holds 2,048 records, which is 0.8 s of these.
    with training(env={"STEPSCOPE_RING_BYTES": 1} if loss == "ring" else {}) as job:
        job.wait_for_text("tracing")
        if loss == "drops":
            set_card(**RECORDED["gpt32"], cupti_drops=1)
        job.capture("--duration", "1s")
        set_card(**RECORDED["gpt32"])
        job.capture("--duration", "1s")
        reply = job.capture("--last", "60s")
    assert "its GPU's kernels are there for" in reply["workers"][0]["message"]
    assert verdict_of(reply["path"])["cause"] == "none"
    (gap,) = query(
        reply["path"],
        "select max(gap) as us from "
        "(select start_us - lag(end_us) over (order by start_us) as gap from kernels)",
    )
    assert gap["us"] < 2


PLUGIN = """
    class Other(stepscope.Plugin):
        name = "other"
        def start(self, folder, options):
            gpu.standin_other_starts()
        def stop(self, folder):
            print("the other got records:", gpu.standin_other_stops(), flush=True)
    stepscope.register_plugin(Other)
    stepscope.init("other", gpu_kernels=True)
"""


def test_it_yields_to_another_profiler_and_comes_back(training):
    set_work(20000, STEP, lead_us=100000)
    with training(PLUGIN.strip()) as job:
        job.wait_for_text("tracing")
        for count in (1, 2):
            job.capture("--steps", "5")
            job.wait_for_text("the other got records: 1", count)
            assert work_in(traced_past(job, 1)["path"])["f"]["us"] == pytest.approx(9998, abs=0.1)


@pytest.mark.parametrize(
    ("settings", "options", "reason"),
    [
        ({"cupti_refuses": 2}, {}, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)"),
        ({"cupti_fails": 1}, {}, "CUPTI cannot deliver its records"),
        ({"cupti_hangs": 1}, {}, "CUPTI does not answer"),
        ({"cupti_version": 17}, {}, "version 17 is not one of CUDA 12 or 13"),
        ({}, {"flags": ["-DOLD_DRIVER"]}, "CUPTI lacks cuptiActivityGetNumDroppedRecords"),
        ({}, {"env": {"STEPSCOPE_CUPTI": "/no/libcupti.so"}}, "STEPSCOPE_CUPTI: /no/libcupti.so"),
        ({}, {"env": {"CUDA_INJECTION64_PATH": "/nsys/lib.so"}}, "under another profiler"),
    ],
)
def test_a_failure_is_one_warning_and_the_job_goes_on(training, settings, options, reason):
    set_card(**RECORDED["gpt32"], **settings)
    with training(**options) as job:
        job.wait_for_text(reason)
        reply = job.capture("--steps", "3")
        job.tell("print('is on:', gpu.standin_is_tracing(), flush=True)")
        job.wait_for_text("is on: 0")
    assert reply["workers"][0]["steps"] == 3 and not work_in(reply["path"])
    assert job.output().count(WARNING) == 1


def test_unasked_cupti_is_left_alone(training):
    with training("stepscope.init(); print('joined', flush=True)") as job:
        job.wait_for_text("joined")
        reply = job.capture("--duration", "2s")
        assert "libstepscope_cupti" not in Path(f"/proc/{job.process.pid}/maps").read_text()
    assert "tracing" not in job.output() and not work_in(reply["path"])


def test_a_fork_and_a_second_init_do_no_harm(training):
    with training() as job:
        job.wait_for_text("tracing")
        job.tell("print('child', os.waitpid(os.fork() or sys.exit(), 0)[1], flush=True)")
        job.wait_for_text("child 0")
        job.tell("stepscope.shutdown()")
        job.wait_for_text("stopped")
        job.tell("stepscope.init()")
        job.wait_for_text("tracing", 2)
        traced_past(job, 1)


def test_a_killed_job_leaves_its_kernels(training):
    with training() as job:
        job.wait_for_text("tracing")
        traced_past(job, 1)
        before = set(Path("logs/plugins/profile").glob("2*"))
        os.kill(job.process.pid, signal.SIGKILL)
        job.process.wait()
        (path,) = wait_until(lambda: set(Path("logs/plugins/profile").glob("2*")) - before, "it")
    assert work_in(path)["f"]["count"] >= 45


PROGRAM = """
#include <poll.h>
#include <stdio.h>
#include <stepscope.h>

void standin_play(const char *path);
void standin_step(void);

int main(void)
{
    stepscope_init(NULL, NULL);
    standin_play("work.txt");
    for (long step = 0; poll(&(struct pollfd){0, POLLIN}, 1, 0) == 0; step++) {
        STEPSCOPE_STEP("train", step);
        standin_step();
        if (step == 3) {
            puts("training");
            fflush(stdout);
        }
    }
}
"""


def test_a_c_program_under_run_has_the_kernels_of_the_steps_asked_for():
    set_card(**RECORDED["gpt32"])
    set_work(20000, STEP)
    env = driver()
    Path("main.c").write_text(PROGRAM)
    sanitize = ["-fsanitize=address,undefined"] if BUILD.name == "sanitize" else []
    command = ["cc", "main.c", cupti(), *sanitize, f"-I{ROOT / 'include'}", f"-L{BUILD}"]
    subprocess.run([*command, "-lstepscope", f"-Wl,-rpath,{BUILD}", "-o", "main"], check=True)
    with run("./main", options=["--gpu-kernels"], env=env) as job:
        job.wait_for_text("training")
        path = job.capture("--steps", "20")["path"]
        job.tell("")
        assert "Sanitizer" not in job.wait()
    assert work_in(path)["f"]["count"] == pytest.approx(20, abs=4)
    assert verdict_of(path)["cause"] == "none"
