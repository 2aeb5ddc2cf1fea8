"""Checkpoints and waits for input in real trainers, against each script's own stopwatch."""

import json
import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
from python_jobs import PROGRAM, ask, finish, python_with, run

SCRIPTS = Path(__file__).parent / "scripts"

# The environment, the script and Keras's back end.
JOBS = {
    "pytorch": ("pytorch", "pytorch_phases.py", ""),
    "jax": ("jax", "jax_phases.py", ""),
    "keras-torch": ("pytorch", "keras_phases.py", "torch"),
    "keras-jax": ("tensorflow", "keras_phases.py", "jax"),
    "keras-tensorflow": ("tensorflow", "keras_phases.py", "tensorflow"),
}
KERAS = [name for name in JOBS if name.startswith("keras")]


class Result(NamedTuple):
    job: object
    stopwatch: dict
    events: list  # Since the stopwatch began.

    def scopes(self, name, on_any_thread=False):
        (trainer,) = {event["tid"] for event in self.events if event["name"] == "train"}
        named = (event for event in self.events if event["name"] == name)
        return [event for event in named if on_any_thread or event["tid"] == trainer]

    def waits(self):
        return self.scopes("input") + self.scopes("input_wait", on_any_thread=True)

    def saves(self):
        return self.scopes("checkpoint")

    def causes(self):
        window = f"{1000 * (time.time() - self.stopwatch['began']):.0f}ms"
        verdict = ask("report", self.job.capture("--last", window)["path"])["verdict"]
        return {cause["cause"] for cause in (verdict, *verdict["causes"])}


@pytest.fixture(scope="module")
def try_case(tmp_path_factory):
    """Importing takes longer than any case, so the cases of a script share its process."""
    jobs = {}

    def start(name):
        env, script, backend = JOBS[name]
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path_factory.mktemp(name))
            variables = {"KERAS_BACKEND": backend, "HF_HUB_OFFLINE": 1}
            return stack.enter_context(run(python_with(env), SCRIPTS / script, env=variables))

    def try_case(name, case):
        if name not in jobs or jobs[name].process.poll() is not None:
            jobs[name] = start(name)
        job = jobs[name]
        earlier = job.output().count("end of reading")
        job.tell(case)
        job.wait_for_text("end of reading", earlier + 1)
        assert not re.findall(".*(?:cannot hook|cannot see|Traceback).*", job.output())
        stopwatch = json.loads(re.findall("reading (.*) end of reading", job.output())[-1])
        path = job.capture("--last", "30m")["path"]
        trace = json.loads(finish(PROGRAM, "export", path, "--to", "chrome", "-o", "-").stdout)
        began_us = stopwatch["began"] * 1e6 - trace["baseTimeNanoseconds"] / 1e3
        events = [one for one in trace["traceEvents"] if one["ph"] == "X"]
        kept = [one for one in events if one["ts"] >= began_us or one["name"] == "train"]
        return Result(job, stopwatch, kept)

    with ExitStack() as stack:
        yield try_case
        for job in jobs.values():
            job.process.stdin.close()
        for job in jobs.values():
            job.wait()


@pytest.fixture
def agreeing(try_case):
    """Gives a run of the case in which those scopes are within 5 points of the stopwatch's share.

    A loaded machine may stall a run between the stopwatch and a scope, but not every run.
    """

    def agreeing(job, case, scopes):
        shares = []
        for _ in range(5):
            result = try_case(job, case)
            whole = result.stopwatch["whole"]
            ours = sum(scope["dur"] for scope in scopes(result)) / 1e6 / whole
            shares.append((ours, result.stopwatch["seconds"] / whole))
            print("share: {:.1%} against the stopwatch's {:.1%}".format(*shares[-1]))
            if ours > 0 and ours == pytest.approx(shares[-1][1], abs=0.05):
                return result
        pytest.fail(f"our shares against the stopwatch's: {shares}")

    return agreeing


@pytest.mark.parametrize(
    ("job", "case"),
    [
        ("pytorch", "trainer steps"),
        ("pytorch", "trainer epoch"),
        ("pytorch", "save_pretrained"),
        ("pytorch", "accelerator save_state"),
        ("pytorch", "accelerator save_model"),
        ("pytorch", "fabric"),
        ("pytorch", "safetensors_torch"),
        ("pytorch", "safetensors_model"),
        ("pytorch", "safetensors_numpy"),
        ("pytorch", "distributed"),
        ("jax", "manager_that_skips"),
        ("jax", "pytree_checkpointer"),
        ("jax", "flax_checkpoints"),
        ("jax", "flax_bytes"),
        ("jax", "safetensors_flax"),
        ("keras-torch", "saving"),
    ],
)
def test_each_save_is_one_whole_checkpoint(agreeing, job, case):
    result = agreeing(job, case, Result.saves)
    assert len(result.scopes("checkpoint")) == result.stopwatch["count"] > 0


@pytest.mark.parametrize(
    ("job", "case"),
    [
        ("pytorch", "distributed_async"),
        ("jax", "manager"),
        ("jax", "manager_and_wait"),
        ("jax", "standard_checkpointer"),
        ("jax", "version_1"),
    ],
)
def test_an_asynchronous_checkpoint_costs_its_start_and_the_waits_for_it(agreeing, job, case):
    agreeing(job, case, Result.saves)


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_lightnings_checkpoint_between_epochs_is_a_loss(agreeing, package):
    result = agreeing("pytorch", f"lightning {package}", Result.saves)
    assert "checkpoint" in result.causes()


def test_a_checkpoint_on_another_thread_is_no_loss(try_case):
    result = try_case("pytorch", "background_thread")
    assert not result.scopes("checkpoint", on_any_thread=True)
    assert "checkpoint" not in result.causes()


@pytest.mark.parametrize(
    "case",
    [
        "trainer_input rows",
        "trainer_input stream",
        "trainer_input workers",
        "lightning_input 0",
        "lightning_input 1",
        "accelerator_input rows",
        "accelerator_input stream",
    ],
)
def test_a_wrapped_loader_is_counted_whole(agreeing, case):
    agreeing("pytorch", case, Result.waits)


@pytest.mark.parametrize("last", ["library", "own", "loader"])
def test_a_chain_of_data_pipes_is_one_wait_for_each_batch(agreeing, last):
    result = agreeing("pytorch", f"data_pipe {last}", Result.waits)
    assert len(result.scopes("input")) == result.stopwatch["count"]


def test_a_compiled_function_may_read_a_loader_or_a_pipe(try_case):
    result = try_case("pytorch", "compiled_loop")
    assert result.scopes("input") and "stepscope._native" not in result.job.output()


@pytest.mark.parametrize("case", ["py_dataset 1", "py_dataset 2", "hidden_py_dataset", "generator"])
@pytest.mark.parametrize("job", KERAS)
def test_keras_waits_only_for_a_batch_that_is_not_ready(agreeing, job, case):
    result = agreeing(job, case, Result.waits)
    if case == "py_dataset 1":
        assert "input" in result.causes()
