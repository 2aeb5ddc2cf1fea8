"""The device's pace: for JAX on the CPU, and for PyTorch against a stand-in for torch.cuda."""

import json
import re
import statistics
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import free_port, wait_until
from python_jobs import EXAMPLES, PROGRAM, SITE, ask, finish, python_with, run, start

SCRIPTS = Path(__file__).parent / "scripts"


@contextmanager
def training(framework, script, *arguments, **env):
    port = free_port()
    env = {"PYTHONPATH": SITE, "STEPSCOPE_HTTP_PORT": port, **env}
    with start(python_with(framework), SCRIPTS / script, *arguments, port=port, env=env) as job:
        yield job


def on_device(*arguments, **env):
    return training("pytorch", "torch_on_device.py", *arguments, **env)


def status_of(job):
    return ask("status", job.target, env=job.env)["workers"][0]


def account_of(job):
    job.tell("")
    (line,) = (one for one in job.wait().splitlines() if one.startswith("{"))
    return json.loads(line)


def exported(path):
    finish(PROGRAM, "export", path, "--to", "chrome", "-o", "trace.json")
    return json.loads(Path("trace.json").read_text())["traceEvents"]


def median_ms(events, name):
    return statistics.median(one["dur"] for one in events if one["name"] == name) / 1000


def test_a_queue_that_hides_the_loader_sets_the_pace():
    with on_device(86, 29) as job:
        job.wait_for_text("steady")
        worker = status_of(job)
        past = job.capture("--last", "3s")["path"]
        traced = job.capture("--steps", 2)["path"]
        seen = account_of(job)
    assert seen["faults"] == [] and seen["events"] < 60
    assert worker["steps"][0]["p50_ms"] == pytest.approx(86, abs=0.5)
    verdict = ask("report", past)["verdict"]
    assert (verdict["cause"], verdict["step_ms"]) == ("none", pytest.approx(86, rel=0.15))
    events = exported(past)
    # The stand-in lets the host run 300 ms ahead, and the step's own work comes after that.
    assert 300 < median_ms(events, "queued: step end") < 390
    assert median_ms(events, "queued: input end") > 200
    counters = {one["name"]: one["args"] for one in events if one["ph"] == "C"}
    assert list(counters["allocator.reserved_bytes"].values()) == [3 << 30]
    assert not any(one["name"].startswith("queued") for one in exported(traced))


def test_a_device_that_waits_for_the_loader_reaches_its_markers_at_once():
    with on_device(3, 20) as job:
        job.wait_for_text("steady")
        past = job.capture("--last", "3s")["path"]
        account_of(job)
    assert median_ms(exported(past), "queued: input end") < 1


def test_short_steps_share_their_markers():
    def has_the_pace():
        (series,) = status_of(job)["steps"]
        return series["count"] > 500 and series["p95_ms"] == pytest.approx(8, abs=0.3)

    with on_device(8, 0) as job:
        job.wait_for_text("steady")
        job.wait_until(has_the_pace, "the device's pace")
        events = exported(job.capture("--last", "2s")["path"])
        account_of(job)
    counts = Counter(one["name"] for one in events)
    assert 0 < counts["queued: step end"] < 0.8 * counts["train"]


def test_the_slow_step_is_the_one_that_the_device_was_slow_in():
    with on_device(50, 0, "stall", STEPSCOPE_TRIGGERS="slow_step") as job:
        job.wait_for_text("steady")
        (slow,) = job.wait_until(
            lambda: [one for one in status_of(job)["slow_steps"] if one["number"] == 25], "step 25"
        )
        account_of(job)
    assert slow["ms"] == pytest.approx(2000, rel=0.25)


@pytest.mark.parametrize("trouble", ["graphs", "compiled", "broken"])
def test_markers_do_no_harm(trouble):
    with on_device(10, 0, trouble) as job:
        job.wait_for_text("steady")
        job.wait_until(lambda: status_of(job)["steps"][0]["total_ms"] > 0, "a paced step")
        seen = account_of(job)
        assert job.output().count("cannot follow") == (trouble == "broken")
    assert seen["faults"] == [] and seen["events"] > 0


def test_running_out_of_memory_shows_the_trend():
    with on_device(10, 30, "leak", STEPSCOPE_TRIGGERS="death") as job:
        assert job.process.wait(120) == 1

    (manifest,) = wait_until(lambda: list(Path().glob("logs/plugins/*/2*/capture.json")), "a crash")
    summary = ask("report", manifest.parent)["verdict"]["summary"]
    assert re.search(
        r"allocate 2.00 GiB.* GiB were in use after step \d+.* 64 MiB more each", summary
    )


@pytest.mark.parametrize("steps", ["inferred", "marked"])
def test_jax_steps_end_when_their_results_are_ready(steps):
    with training("jax", "jax_donating.py", steps) as job:
        job.wait_for_text("finished")
        (series,) = status_of(job)["steps"]
        seen = account_of(job)
        assert "stepscope:" not in job.output().replace("stepscope: profil", "")
    assert seen["is_donated"] and seen["kept"] == 0
    recent = series["recent_ms"][-60:]
    assert statistics.median(recent) > seen["mean_ms"] / 3
    assert statistics.mean(recent) == pytest.approx(seen["mean_ms"], rel=0.25)


def test_the_gpu_example_runs_on_a_cpu_and_its_batches_give_the_rates():
    command = (
        python_with("pytorch"),
        EXAMPLES / "pytorch_gpu.py",
        "--fault",
        "host",
        "--device",
        "cpu",
    )
    with run(*command) as job:
        job.wait_until(
            lambda: job.has_workers(1) and "tokens_per_second" in status_of(job), "a rate"
        )
        worker = status_of(job)
    assert worker["tokens_per_second"] == pytest.approx(
        513 * worker["samples_per_second"], rel=0.25
    )
    assert worker["samples_per_second"] > 0
