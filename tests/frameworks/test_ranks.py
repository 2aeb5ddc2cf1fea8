"""Each worker is named for its true rank, and a crash for the rank that failed first."""

import os
import re
import signal
from pathlib import Path

import pytest
from harness import free_port
from native_jobs import captures, manifest_of
from python_jobs import PROGRAM, SITE, ask, finish, python_with, run, start, step_counts

SCRIPTS = Path(__file__).parent / "scripts"
DEFAULTS = {"STEPSCOPE_TRIGGERS": "", "STEPSCOPE_SLOW_MARGIN": "1h"}


def launch(launcher, *options):
    torchrun = ("-m", "torch.distributed.run", "--nproc-per-node=3", "--master-addr=127.0.0.1")
    prefix = (*torchrun, f"--master-port={free_port()}") if launcher == "torchrun" else ()
    script = (SCRIPTS / "ranks.py", launcher, "--port", free_port(), *options)
    return python_with("pytorch"), *prefix, *script


def check_names(job, count):
    job.wait_for_text("training", count)
    pids = {path.stem: int(path.read_text()) for path in Path().glob("worker*.pid")}
    assert {one["name"]: one["pid"] for one in ask("status", job.target)["workers"]} == pids
    reply = job.capture("--steps", 3)
    assert step_counts(reply["path"]) == {(name, "train"): 3 for name in pids}
    assert reply["partial"] is False and len(reply["workers"]) == count
    assert "stepscope:" not in job.output()


@pytest.mark.parametrize("options", [(), ("--init", "top")])
@pytest.mark.parametrize("launcher", ["spawn", "lightning"])
def test_ranks_come_from_the_process_group(launcher, options):
    with run(*launch(launcher, *options)) as job:
        check_names(job, 3)


@pytest.mark.parametrize(("launcher", "init"), [("spawn", "top"), ("spawn", "worker")])
def test_ranks_that_joined_apart_become_one_job(launcher, init):
    with start(*launch(launcher, "--init", init), port=0, env={"PYTHONPATH": SITE}) as job:
        job.wait_for_text("training", 3)

        def ports():
            """Of the agents that this test started, which share its folder."""
            found = re.findall(r':(\d+) .*"stepscope",pid=(\d+)', finish("ss", "-Hltnp").stdout)
            here = Path.cwd()
            return [
                port for port, pid in found if os.path.realpath(f"/proc/{pid}/cwd") == str(here)
            ]

        job.wait_until(lambda: len(ports()) == 2, "one agent, with its two ports")
        for port in ports():
            job.target = f"http://127.0.0.1:{port}"
            if job.has_workers(3):
                break
        check_names(job, 3)


def test_jax_processes_are_named_by_their_index():
    one = f"{python_with('jax')} {SCRIPTS / 'jax_ranks.py'} $0 {free_port()}"
    with run("sh", "-c", f"sh -c '{one}' 1 & sh -c '{one}' 0") as job:
        check_names(job, 2)


@pytest.mark.parametrize(
    ("launcher", "failure", "said"),
    [
        ("torchrun", "raise", "raised OutOfMemoryError: CUDA out of memory"),
        ("torchrun", "clean_up", "raised OutOfMemoryError: CUDA out of memory"),
        ("torchrun", "first_step", "raised OutOfMemoryError: CUDA out of memory"),
        ("torchrun", "exit", "exited with status 1, in fail, ranks.py:"),
        ("torchrun", "kill", "died of signal 9"),
        ("spawn", "raise", "raised OutOfMemoryError: CUDA out of memory"),
        ("lightning", "raise", "raised OutOfMemoryError: CUDA out of memory"),
    ],
)
def test_the_rank_that_failed_first_is_the_cause(launcher, failure, said):
    done = finish(
        PROGRAM, "run", *launch(launcher, "--failure", failure), env=DEFAULTS, status=None
    )
    assert done.returncode != 0
    reasons = [manifest_of(capture)["trigger"]["reason"] for capture in captures()]
    assert len(reasons) == 1 and reasons[0].startswith(f"worker1 {said}"), (reasons, done.stderr)
    verdict = ask("report", "logs", status=None)["verdict"]
    assert (verdict["cause"], verdict["host"]) == ("crash", "worker1")
    assert "hang" not in finish(PROGRAM, "report", "logs", status=None).stdout


@pytest.mark.parametrize(("number", "count"), [(signal.SIGINT, 0), (signal.SIGTERM, 1)])
def test_the_launchers_own_exception_is_no_crash(number, count):
    with run(*launch("torchrun"), env=DEFAULTS) as job:
        job.wait_for_text("training", 3)
        os.killpg(job.process.pid, number)
        job.process.wait(60)
    reasons = [manifest_of(capture)["trigger"]["reason"] for capture in captures()]
    assert len(reasons) == count and all("died of signal 15" in one for one in reasons), reasons
