"""Real jobs on a real card. `make test-gpu` runs these, and they skip without one.

Unlike the other tests they assert speeds, so the card must be otherwise idle.
"""

import os
import re
import statistics

import pytest
from harness import free_port
from python_jobs import EXAMPLES, ask, finish, run, start

PYTHON = os.environ.get("GPU_PYTHON", "python3")
EXAMPLE = (PYTHON, EXAMPLES / "pytorch_gpu.py")


@pytest.fixture(autouse=True, scope="module")
def _needs_a_card():
    probe = "import torch; assert torch.cuda.is_available()"
    if finish(PYTHON, "-c", probe, status=None).returncode != 0:
        pytest.skip(f"{PYTHON} has no PyTorch with a GPU; GPU_PYTHON names another")


def paces(job):
    """By the script's own clock."""
    return [float(one) for one in re.findall(r"([\d.]+) ms a step", job.output())]


def next_pace(job, count=3):
    """The period that is underway is left out."""
    first = len(paces(job)) + 1
    job.wait_for_text("ms a step", first + count)
    return statistics.median(paces(job)[first:])


@pytest.mark.parametrize("fault", [None, "precision", "input", "host"])
def test_the_past_gives_the_pace_and_the_cause(fault):
    with run(*EXAMPLE, *(["--fault", fault] if fault else [])) as job:
        step_ms = next_pace(job, 2)
        (worker,) = ask("status", job.target)["workers"]
        verdict = ask("report", job.capture("--last", "5s")["path"])["verdict"]
    (card,) = worker["gpus"]
    assert card["problem"] == "" and card["memory_used_bytes"] > 0
    assert worker["steps"][0]["p50_ms"] == pytest.approx(step_ms, rel=0.1)
    assert verdict["step_ms"] == pytest.approx(step_ms, rel=0.1)
    if fault != "precision" or "fp32_percent" in card:
        assert verdict["cause"] == (fault or "none")


@pytest.mark.parametrize("options", [(), ("--fault", "host")])
def test_watching_costs_under_1_percent_and_a_capture_leaves_under_3(options):
    with start(*EXAMPLE, *options, port=free_port()) as job:
        alone_ms = next_pace(job)
    with run(*EXAMPLE, *options) as job:
        watched_ms = next_pace(job)
        job.capture("--steps", 5)
        afterwards_ms = next_pace(job)
    assert watched_ms < 1.01 * alone_ms and afterwards_ms < 1.03 * watched_ms


@pytest.mark.parametrize("fault", [None, "precision", "input", "host"])
def test_our_tracer_has_the_kernels_of_the_past_also_after_a_capture_with_ops(fault):
    with run(*EXAMPLE, *(["--fault", fault] if fault else []), options=["--gpu-kernels"]) as job:
        next_pace(job, 2)
        with_ops = job.capture("--steps", 5)["path"]
        step_ms = next_pace(job)
        past = job.capture("--last", "3s")["path"]
    theirs, ours = (
        {row["name"] for row in ask("query", path, "select distinct name from kernels")["rows"]}
        for path in (with_ops, past)
    )
    assert theirs and theirs <= ours
    verdict = ask("report", past)["verdict"]
    assert verdict["cause"] == (fault or "none")
    assert verdict["step_ms"] == pytest.approx(step_ms, rel=0.1)
    assert ("bound by launching" in job.output()) == (fault == "host")
