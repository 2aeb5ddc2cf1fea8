"""Jobs that train nothing, under `stepscope run`."""

import time
from pathlib import Path

import pytest
from native_jobs import captures, manifest_of
from python_jobs import PROGRAM, SITE, event_counts, finish, python_with, run, step_counts

SCRIPTS = Path(__file__).parent / "scripts"


def rest(job, times):
    """Returns how often the script has called its model."""
    Path("rest").touch()
    job.wait_for_text("resting", times)
    return int(job.output().rsplit("resting after", 1)[1].split()[0])


def steps_so_far(job):
    return step_counts(job.capture("--last", "5m")["path"])["worker0", "inference"]


@pytest.mark.parametrize(
    ("framework", "model", "op"),
    [
        ("pytorch", "generate", "aten::addmm"),
        ("pytorch", "compiled", "aten::relu"),
        ("jax", "jax", "PjitFunction(predict)"),
        ("tensorflow", "keras", "IteratorGetNext"),
    ],
)
def test_each_call_of_the_model_is_a_step(framework, model, op):
    with run(python_with(framework), SCRIPTS / "serving.py", model) as job:
        job.wait_until(lambda: job.has_workers(1), "it joins")
        path = job.capture("--steps", 4)["path"]
        assert step_counts(path) == {("worker0", "inference"): 4}
        assert any(op in name for name in event_counts(path))
        uncounted = rest(job, 1) - steps_so_far(job)
        Path("rest").unlink()
        job.capture("--steps", 6)
        assert rest(job, 2) - steps_so_far(job) == uncounted
        Path("finish").touch()
        Path("rest").unlink()
        assert "stepscope: cannot" not in job.wait()


def test_a_loaders_batches_stay_the_steps():
    source = (
        "import stepscope, torch\n"
        "model = torch.nn.Linear(4, 4)\n"
        "with stepscope.profile('logs'), torch.no_grad():\n"
        "    for x in torch.utils.data.DataLoader(torch.ones(30, 4)): model(x)"
    )
    finish(python_with("pytorch"), "-c", source, env={"PYTHONPATH": SITE})
    assert step_counts("logs") == {("worker0", "eval"): 30}


def hangs():
    return [one for one in captures() if manifest_of(one)["trigger"]["kind"] == "hang"]


def test_waiting_for_requests_is_no_hang_and_a_call_that_sticks_is_one():
    env = {"STEPSCOPE_TRIGGERS": "hang", "STEPSCOPE_HANG_AFTER": "1s"}
    with run(python_with("pytorch"), SCRIPTS / "serving.py", "plain", env=env) as job:
        job.wait_until(lambda: job.has_workers(1), "it joins")
        assert step_counts(job.capture("--steps", 4)["path"]) == {("worker0", "inference"): 4}
        rest(job, 1)
        time.sleep(3)
        assert hangs() == []
        Path("stick").touch()
        Path("rest").unlink()
        job.wait_until(hangs, "the hang's capture")


def test_launchers_loaders_and_actors_do_not_join():
    done = finish(PROGRAM, "run", "--", python_with("pytorch"), SCRIPTS / "not_workers.py")
    assert done.stdout.splitlines()[-1] == "[False, False, False] True"
