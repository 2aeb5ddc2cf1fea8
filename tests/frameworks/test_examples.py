"""Each example is captured in mid-run, with its framework's ops and the right number of steps."""

import json
import re
from pathlib import Path

import pytest
from python_jobs import EXAMPLES, PROGRAM, ask, event_counts, finish, python_with, run, step_counts

FOR_LONG = ("--epochs", 10_000)


def training_steps(path):
    return {host: count for (host, name), count in step_counts(path).items() if name == "train"}


def names_like(events, pattern):
    return [name for name in events if re.search(pattern, name)]


@pytest.mark.parametrize("legacy", ["", "1"], ids=["keras3", "keras2"])
def test_keras(legacy):
    command = (python_with("tensorflow"), EXAMPLES / "keras_mnist.py", *FOR_LONG)
    with run(*command, "--checkpoint-every", 200, env={"TF_USE_LEGACY_KERAS": legacy}) as job:
        job.wait_for_text("Epoch 3/")
        path = job.capture("--steps", 25)["path"]
        past = job.capture("--last", "5m")["path"]
    assert float(re.findall(r"accuracy: ([\d.]+)", job.output())[1]) > 0.8
    assert step_counts(path) == {("worker0", "train"): 25}
    events = event_counts(path)
    assert {events[name] for name in names_like(events, "gradient_tape.*MatMul")} == {25}
    assert training_steps(past)["worker0"] >= 2 * 469
    assert {"checkpoint", "compile"} <= set(event_counts(past))


def test_tensorflow_loop_on_two_workers():
    command = (python_with("tensorflow"), EXAMPLES / "tensorflow_loop.py", *FOR_LONG)
    with run(*command, options=("--replicas", 2)) as job:
        job.wait_for_text("epoch 1:", count=2)
        path = job.capture("--steps", 10)["path"]
        past = job.capture("--last", "5m")["path"]
    assert training_steps(path) == {"worker0": 10, "worker1": 10}
    assert names_like(event_counts(path), "CollectiveReduce")
    assert step_counts(past)["worker1", "eval"] >= 39


@pytest.mark.parametrize("env", ["jax", "tensorflow"], ids=["monitored", "wrapped"])
def test_jax(env):
    with run(python_with(env), EXAMPLES / "jax_mnist.py", *FOR_LONG) as job:
        job.wait_for_text("epoch 2:")
        path = job.capture("--steps", 25)["path"]
        traced = job.capture("--steps", 2, "--python-tracer-level", 1)["path"]
        past = job.capture("--last", "5m")["path"]
    assert float(re.search(r"epoch 2:.* ([\d.]+)%", job.output()).group(1)) > 80
    assert training_steps(path) == {"worker0": 25}
    assert not names_like([row["name"] for row in ask("report", traced)["scopes"]], "receive")
    events = event_counts(path)
    assert events["PjitFunction(train_step)"] == 2 * 25
    assert not names_like(events, r"fashion\.py") and names_like(
        event_counts(traced), r"fashion\.py"
    )
    assert training_steps(past)["worker0"] >= 2 * 468 and step_counts(past)["worker0", "eval"] >= 2
    assert "compile" in event_counts(past)


def test_pytorch_under_torchrun():
    torchrun = (python_with("pytorch"), "-m", "torch.distributed.run", "--standalone")
    script = (EXAMPLES / "pytorch_ddp.py", *FOR_LONG, "--loader-workers", 1)
    with run(*torchrun, "--local-addr=127.0.0.1", "--nproc-per-node=2", *script) as job:
        job.wait_for_text("epoch 1:", count=2)
        # Neither the launcher nor the data loaders are among them.
        assert [one["name"] for one in ask("status", job.target)["workers"]] == [
            "worker0",
            "worker1",
        ]
        path = job.capture("--steps", 10)["path"]
        details = ("--record-shapes", "--profile-memory", "--with-stack")
        subset = job.capture("--steps", 2, "--workers", "worker1", *details)["path"]
        past = job.capture("--last", "5m")["path"]
    assert training_steps(path) == {"worker0": 10, "worker1": 10}
    events = event_counts(path)
    assert events["gloo:all_reduce"] == events["Optimizer.step#Adam.step"] == 2 * 10
    assert training_steps(subset) == {"worker1": 2}
    trace = json.loads((Path(subset) / "worker1.pt.trace.json").read_text())
    assert trace["record_shapes"] and trace["profile_memory"] and trace["with_stack"]
    scopes = [row["name"] for row in ask("report", subset, "--limit", 1000)["scopes"]]
    assert names_like(scopes, "pytorch_ddp.py") and not names_like(scopes, "receive|stepscope/_")
    assert step_counts(past)["worker1", "eval"] >= 78 and event_counts(past)["input"] >= 2 * 234


@pytest.mark.parametrize(
    ("env", "script", "saved"),
    [("tensorflow", "keras_mnist.py", "model.keras"), ("pytorch", "pytorch_ddp.py", "model.pt")],
)
def test_a_finished_job_has_its_model_and_leaves_no_alarm(env, script, saved, tmp_path):
    command = (python_with(env), EXAMPLES / script, "--epochs", 1)
    run_watched = (PROGRAM, "run", "--triggers", "death", "--")
    done = finish(*run_watched, *command, env={"AIP_MODEL_DIR": tmp_path / "out"})
    assert float(re.findall(r"accuracy ([\d.]+)%", done.stdout)[-1]) > 80
    assert (tmp_path / "out" / saved).exists()
    assert not list(tmp_path.rglob("capture.json"))
