"""TensorBoard instances and custom jobs."""

import json

import pytest
from google.cloud.aiplatform_v1 import types
from harness import stepscope, stepscope_json
from standin import DROP, LOSE_REPLY

SUBMIT = ("job", "submit", "--image", "image")


def test_tensorboards_are_created_listed_and_deleted(vertex):
    names = [stepscope("tensorboard", "create", name).stdout.strip() for name in ("a", "b\x1b[2J")]
    assert [each["name"] for each in stepscope_json("tensorboard", "list")] == names
    assert "\x1b" not in stepscope("tensorboard", "list").stdout
    stepscope("tensorboard", "delete", names[0], status=1, input="")
    stepscope("tensorboard", "delete", names[0].split("/")[-1], "--yes")
    assert list(vertex.resources) == names[1:]
    assert all(len(states) == 1 for states in vertex.operations.values())


def test_a_dry_run_prints_the_request_and_sends_nothing(vertex, tokens):
    options = (
        "--project p --region europe-west4 --name mnist --replicas 3 --machine-type a2-highgpu-2g "
        "--accelerator-type nvidia-tesla-a100 --accelerator-count 2 "
        "--service-account s@example.test "
        "--tensorboard 7 --base-output-dir gs://bucket/out --env A=b=c --command python --dry-run"
    )
    printed = stepscope(*SUBMIT, *options.split(), "--", "--epochs", 'a "b"').stdout
    pool = {
        "machine_spec": {
            "machine_type": "a2-highgpu-2g",
            "accelerator_type": "NVIDIA_TESLA_A100",
            "accelerator_count": 2,
        },
        "container_spec": {
            "image_uri": "image",
            "command": ["python"],
            "args": ["--epochs", 'a "b"'],
            "env": [{"name": "A", "value": "b=c"}],
        },
    }
    spec = {
        "worker_pool_specs": [pool | {"replica_count": 1}, pool | {"replica_count": 2}],
        "service_account": "s@example.test",
        "tensorboard": "projects/p/locations/europe-west4/tensorboards/7",
        "base_output_directory": {"output_uri_prefix": "gs://bucket/out"},
    }
    assert types.CustomJob.from_json(printed) == types.CustomJob(
        display_name="mnist", job_spec=spec
    )
    assert vertex.requests == tokens.requests == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("job submit", 2, "needs --image"),
        ("job submit --image i --tensorboard 7", 2, "needs --service-account"),
        ("job submit --image i --base-output-dir /tmp", 2, "gs://"),
        ("job submit --image i --env A", 2, "NAME=VALUE"),
        ("job submit --image i --replicas 0", 2, "--replicas"),
        ("job submit --image i --region a.b", 1, "not a name"),
        ("job status", 2, "needs the job"),
        ("job delete 7 --yes --dry-run", 2, "only with submit"),
        ("job start", 2, "unknown action"),
        ("job status 7?x", 1, "not a name"),
        ("job delete projects/p/locations/r/tensorboards/7 --yes", 1, "neither an id"),
    ],
)
def test_bad_arguments_send_nothing(vertex, arguments, status, message):
    assert message in stepscope(*arguments.split(), status=status).stderr
    assert vertex.requests == []


@pytest.mark.parametrize("as_numbers", [False, True])
def test_wait_shows_each_state_and_ends_like_the_job(vertex, as_numbers):
    vertex.enums_as_numbers = as_numbers
    said = stepscope(*SUBMIT, "--wait", "--", "true").stderr
    states = [line.split()[-1] for line in said.splitlines() if " is " in line]
    assert states == ["PENDING", "RUNNING", "SUCCEEDED"]
    said = stepscope(*SUBMIT, "--wait", "--", "sh", "-c", "exit 7", status=1).stderr
    assert "FAILED: a replica exited with 7" in said


def test_a_job_is_cancelled_and_deleted(vertex):
    job = stepscope(*SUBMIT, "--", "sleep", 600).stdout.strip()
    assert stepscope_json("job", "status", job)["state"] == "JOB_STATE_RUNNING"
    assert "CANCELLED" in stepscope("job", "cancel", job, "--wait").stdout
    assert job in stepscope("job", "list").stdout
    stepscope("job", "delete", job, "--yes")
    assert "not found" in stepscope("job", "status", job, status=1).stderr


@pytest.mark.parametrize(
    ("fault", "status", "posts", "jobs"),
    [(LOSE_REPLY, 0, 1, 1), (DROP, 1, 1, 0), (503, 1, 1, 0), (429, 0, 2, 1)],
)
def test_a_creation_is_never_blindly_repeated(vertex, fault, status, posts, jobs):
    vertex.fail("POST .*customJobs", fault)
    done = stepscope(*SUBMIT, "--format", "json", status=status)
    assert (len(vertex.seen("POST")), len(vertex.named("customJobs"))) == (posts, jobs)
    if jobs:
        assert json.loads(done.stdout)["name"] in vertex.resources
    else:
        assert "was not repeated" in done.stderr
