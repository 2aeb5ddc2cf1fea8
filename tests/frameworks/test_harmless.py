"""Whatever happens to a capture, the job ends well and with the loss that it has without us."""

import re
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from python_jobs import SITE, event_counts, finish, python_with, run, step_counts

TRAINER = Path(__file__).parent / "scripts" / "trainer.py"

# The environment, the loop, and an event that only that framework's profiler records once a step.
TENSORFLOW = pytest.param("tensorflow", "TensorFlow", "descend", id="tensorflow")
JAX = pytest.param("jax", "Jax", "PjitFunction(descend)", id="jax")
OLDER_PYTHON_JAX = pytest.param("tensorflow", "Jax", "PjitFunction(descend)", id="jax-wrapped")
PYTORCH = pytest.param("pytorch", "PyTorch", "aten::mm", id="pytorch")

each_framework = pytest.mark.parametrize(("env", "loop", "op"), [TENSORFLOW, JAX, PYTORCH])


def losses_in(output):
    return re.search(r"^losses (.+)$", output, re.MULTILINE).group(1)


@cache
def loss_without_us(env, loop):
    return losses_in(finish(python_with(env), TRAINER, loop, input="exit\n").stdout)


@contextmanager
def training(env, loop, *flags):
    with run(python_with(env), TRAINER, loop, *flags) as job:
        job.wait_for_text("training")
        yield job
        job.process.stdin.close()
        output = job.wait()
    assert losses_in(output) == loss_without_us(env, loop.removeprefix("Marked"))
    assert "Traceback" not in output and "cannot hook" not in output


def do(job, command, when=""):
    done = job.output().count(f"did {command}")
    job.tell(f"{command} {when}")
    job.wait_for_text(f"did {command}", done + 1)


def check_whole_capture(job, op, name="train", count=3):
    reply = job.capture("--steps", count)
    assert reply["workers"][0]["message"] == ""
    assert step_counts(reply["path"]) == {("worker0", name): count}
    assert op in event_counts(reply["path"])


@each_framework
def test_the_scripts_own_profiler_wins(env, loop, op):
    with training(env, loop) as job:
        with job.capturing("--duration", "3s") as result:
            do(job, "start", "when_recorded")
            do(job, "stop")
            assert "its own profiler" in result()["workers"][0]["message"]

        do(job, "start")
        reply = job.capture("--duration", "200ms", status=None)
        do(job, "stop")
        assert "did not start" in reply["workers"][0]["message"]
        assert step_counts(reply["path"])["worker0", "train"] > 0  # The rings still came.

        with job.capturing("--duration", "3s") as result:
            do(job, "profile_in_thread", "when_recorded")
            job.wait_for_text("profiled briefly")
            result()
        check_whole_capture(job, op)


@each_framework
def test_a_fork_and_then_an_exit_in_mid_capture(env, loop, op):
    with training(env, loop) as job, job.capturing("--duration", "5m") as result:
        do(job, "fork", "when_recorded")
        job.tell("exit when_recorded")
        reply = result()
    assert [worker["name"] for worker in reply["workers"]] == ["worker0"]
    assert op in event_counts(reply["path"])


@each_framework
def test_a_profiler_that_raises_and_then_100_captures(env, loop, op):
    with training(env, loop) as job:
        for command in ("break_stop", "break_export"):
            do(job, command)
            reply = job.capture("--steps", 2, status=None)
            assert "planted fault" in reply["workers"][0]["message"]
            assert step_counts(reply["path"]) == {("worker0", "train"): 2}
        for number in range(100):
            reply = job.capture(*(("--steps", 2) if number % 2 else ("--duration", "30ms")))
            assert reply["workers"][0]["status"] == "ok"
        check_whole_capture(job, op)
        do(job, "fork")


def test_pytorch_training_thread_ends_in_mid_capture():
    with (
        training("pytorch", "PyTorch", "--in-thread") as job,
        job.capturing("--duration", "5m") as result,
    ):
        job.tell("exit when_recorded")
        assert "aten::mm" in event_counts(result()["path"])


@pytest.mark.parametrize(("env", "loop", "op"), [TENSORFLOW, OLDER_PYTHON_JAX, PYTORCH])
def test_the_scripts_markers_count_once(env, loop, op):
    with training(env, f"Marked{loop}") as job:
        check_whole_capture(job, op, name="mine", count=7)
        for window in ("--duration", "--last"):
            assert set(step_counts(job.capture(window, "500ms")["path"])) == {("worker0", "mine")}


def test_a_compiled_optimizer_still_ends_each_step():
    with training("pytorch", "CompiledPyTorch") as job:
        check_whole_capture(job, "aten::mm")
        assert "compile" in event_counts(job.capture("--last", "5m")["path"])
    assert "recompile" not in job.output()


def test_a_pytorch_range_may_outlast_the_scripts_profiler_and_end_in_a_capture():
    finish(python_with("pytorch"), TRAINER.with_name("long_range.py"), env={"PYTHONPATH": SITE})


@pytest.mark.parametrize("flags", [(), ("--train-meanwhile",)])
def test_pytorchs_profiler_may_start_in_a_thread_that_the_trainer_waits_for(flags):
    script = TRAINER.with_name("waiting_trainer.py")
    done = finish(python_with("pytorch"), script, *flags, env={"PYTHONPATH": SITE})
    assert "aten::neg" in done.stdout and "started its own profiler" in done.stderr
    assert step_counts("displaced")["worker0", "train"] >= 6
    assert "aten::addmm" in event_counts("later")
