"""We speak with TensorFlow's client, TensorFlow's and JAX's servers, and Google's readers."""

import json
import statistics
from pathlib import Path

import pytest
from harness import BUILD, free_port, stepscope_json
from python_jobs import ask, event_counts, finish, python_with, run, start, step_counts

SCRIPTS = Path(__file__).parent / "scripts"
MNIST = (BUILD / "examples" / "mnist", "--epochs", 10_000)


def test_the_stock_client_captures_from_our_agent(tmp_path):
    port, profiler_port = free_port(), free_port()
    env = {"AIP_TF_PROFILER_PORT": profiler_port, "AIP_HTTP_HANDLER_PORT": port}
    trace = (
        "import sys, tensorflow as tf\n"
        "tf.profiler.experimental.client.trace(sys.argv[1], sys.argv[2], duration_ms=1500)"
    )
    with start(*MNIST, port=port, env=env) as job:
        job.wait_until(lambda: job.has_workers(1), "a worker")
        finish(
            python_with("tensorflow"),
            "-c",
            trace,
            f"grpc://127.0.0.1:{profiler_port}",
            tmp_path / "theirs",
        )
    (file,) = (tmp_path / "theirs" / "plugins" / "profile").glob("*/*.xplane.pb")
    assert any(name == "train" and count > 0 for (_, name), count in step_counts(file).items())
    assert "backward" in event_counts(file)


@pytest.mark.parametrize(
    ("env", "loop", "op"),
    [("tensorflow", "MarkedTensorFlow", "descend"), ("jax", "MarkedJax", "PjitFunction(descend)")],
)
def test_we_capture_from_a_stock_server(private_host, env, loop, op):
    server = (python_with(env), SCRIPTS / "stock_server.py", loop, 6009)
    with start(*private_host, *server, port=6009) as job:
        job.wait_for_text("training")
        reply = ask("capture", "127.0.0.1:6009", "--duration=1s", "--logdir=ours", via=private_host)
    assert [worker["status"] for worker in reply["workers"]] == ["ok"]
    assert [name for _, name in step_counts("ours")] == ["mine"]
    assert op in event_counts("ours")


@pytest.mark.parametrize("trainer", ["c", "tensorflow"])
def test_googles_readers_find_the_same_steps(trainer):
    python = python_with("tensorflow")
    command = {
        # One epoch outlasts the test, so that all its steps are of one series.
        "c": (*MNIST, "--slow-input-ms", 100),
        "tensorflow": (python, SCRIPTS / "trainer.py", "TensorFlow"),
    }[trainer]
    with run(*command) as job:
        job.wait_until(lambda: job.has_workers(1), "a worker")
        file = Path(job.capture("--steps", 12)["path"]) / "worker0.xplane.pb"
    (ours,) = stepscope_json("report", file)["steps"]
    theirs = json.loads(
        finish(python, SCRIPTS / "read_with_google.py", file).stdout.splitlines()[-1]
    )

    assert list(theirs["protobuf_us"]) == [ours["name"]]
    durations_us = list(theirs["protobuf_us"][ours["name"]].values())
    assert len(durations_us) == ours["count"] == 12
    assert statistics.mean(durations_us) == pytest.approx(ours["mean_us"], rel=0.001)
    # XProf always drops the first step and the last, in case they are cut.
    assert theirs["xprof_count"] == 10
    inner_mean_ms = statistics.mean(durations_us[1:-1]) / 1000
    assert theirs["xprof_mean_ms"] == pytest.approx(inner_mean_ms, abs=0.06)
