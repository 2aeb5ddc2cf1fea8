"""A script that starts its own ranks, as Lightning does, is one job."""

import pytest
from harness import free_port
from python_jobs import PROGRAM, ask, run, start, step_counts

LAUNCHES_ITSELF = """
    import itertools, os, subprocess, sys, time, stepscope

    stepscope.init()
    if "LOCAL_RANK" not in os.environ:
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="{port}", NODE_RANK="0",
                          WORLD_SIZE="{world}", LOCAL_RANK="0")
        for rank in (2, 1):
            env = os.environ | dict(LOCAL_RANK=str(rank))
            subprocess.Popen([sys.executable, __file__], env=env)
            while not os.path.exists(str(rank)):
                time.sleep(0.01)
    open(os.environ["LOCAL_RANK"], "w").write(str(os.getpid()))
    print("training", flush=True)
    for number in itertools.count():
        with stepscope.step("train", number):
            time.sleep(0.005)
    """


@pytest.mark.parametrize("under_run", [False, True])
def test_ranks_started_after_init_join_the_first_ones_agent(script, with_package, under_run):
    command = script(LAUNCHES_ITSELF.format(port=free_port(), world=3))
    port = free_port()
    env = {**with_package, "STEPSCOPE_HTTP_PORT": port}
    with run(*command) if under_run else start(*command, port=port, env=env) as job:
        job.wait_for_text("training", 3)
        workers = ask("status", job.target)["workers"]
        reply = job.capture("--steps", 3)
        assert "stepscope:" not in job.output()
    for worker in workers:
        with open(worker["name"].removeprefix("worker")) as file:
            assert worker["pid"] == int(file.read())
    assert reply["partial"] is False
    assert step_counts(reply["path"]) == {(f"worker{rank}", "train"): 3 for rank in range(3)}


def test_a_capture_with_fewer_ranks_than_the_world_is_partial(script):
    with run(*script(LAUNCHES_ITSELF.format(port=free_port(), world=4))) as job:
        job.wait_for_text("training", 3)
        reply = job.capture("--steps", 3, status=3)
    assert reply["partial"] is True
    assert [one["name"] for one in reply["workers"] if one["status"] != "ok"] == ["worker3"]


def test_an_agent_that_listens_under_two_names_is_one_job(script):
    env = {"STEPSCOPE_JOB_ID": f"job-{free_port()}"}
    with start(
        PROGRAM, "run", *script(LAUNCHES_ITSELF.format(port=free_port(), world=3)), port=0, env=env
    ) as job:
        job.wait_for_text("training", 3)
        assert len(ask("status", env=env)["workers"]) == 3
