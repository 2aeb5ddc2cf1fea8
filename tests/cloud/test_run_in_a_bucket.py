"""A run's history in a bucket."""

import pytest
from harness import BUILD, stepscope, stepscope_json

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
