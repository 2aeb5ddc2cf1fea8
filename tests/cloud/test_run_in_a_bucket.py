"""A job whose logdir is a bucket."""

import time

import pytest
from harness import BUILD, stepscope, stepscope_json
from native_jobs import running_job

TRAINER = ["--triggers", "none", "--", BUILD / "tests/trainer", 30, 20]


@pytest.mark.parametrize("may_replace", [True, False])
def test_a_run_in_a_bucket_is_summed_up_joined_read_and_removed(storage, may_replace):
    storage.may_delete = may_replace
    logdir = "gs://bucket/logs"
    same_job = {"STEPSCOPE_RUN_ID": "mine"}
    done = stepscope("run", "--logdir", logdir, *TRAINER, env=same_job)
    assert done.stderr.startswith("stepscope: 30 steps in")
    stepscope("run", "--logdir", logdir, *TRAINER, env=same_job)
    found = stepscope_json("history", logdir)
    assert (found["steps"], found["restarts"], found["state"]) == (60, 1, "finished")
    assert stepscope_json("report", logdir)["hosts"] == ["worker0"]
    storage.may_delete = True
    stepscope("rm", logdir, "--yes")
    assert storage.below("bucket/logs/") == {}


def test_a_bucket_that_never_answers_costs_one_warning():
    patient = {"STEPSCOPE_RETRY_FOR": "1h", "STEPSCOPE_RETRY_DELAY": "1s"}
    done = stepscope("run", "--logdir", "gs://bucket/logs", *TRAINER, env=patient)
    assert len(done.stderr.splitlines()) == 1 and "history is not being saved" in done.stderr


@pytest.mark.parametrize("fetches", [False, True], ids=["chief", "client"])
def test_the_reply_names_the_folder_that_a_clash_moved_the_capture_to(storage, fetches):
    logdir = "gs://bucket/logs"
    with running_job(1, logdir="logs" if fetches else logdir) as job:
        job.wait_for_steps(2)
        now = time.time()
        for second in range(120):
            name = time.strftime("%Y_%m_%d_%H_%M_%S", time.localtime(now + second))
            storage.put(f"bucket/logs/plugins/profile/{name}/theirs.xplane.pb", b"theirs")
        reply = job.capture("--last", "1s", *["--logdir", logdir] * fetches)
    assert reply["path"] == f"{logdir}/plugins/profile/{reply['session']}"
    if reply["upload"]["status"] == "pending":
        pytest.skip("the upload outlasted the reply, which then cannot know the name")
    assert reply["session"] > name
    assert "worker0.xplane.pb" in storage.below(reply["path"].removeprefix("gs://") + "/")
