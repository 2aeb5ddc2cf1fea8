"""Vertex AI's sample imports Google's profiler, and runs under `stepscope run` as it is."""

import json
import sys
from pathlib import Path

import pytest
from launchers import can_make_namespaces, linked_hosts
from python_jobs import PROGRAM, finish, start, step_counts

SAMPLE = """
import sys, time
from google.cloud.aiplatform.training_utils import cloud_profiler
from google.cloud.aiplatform.training_utils.cloud_profiler import initializer
import stepscope

cloud_profiler.init()
assert initializer.initialize is cloud_profiler.init
print("with the SDK:", hasattr(sys.modules["google.cloud.aiplatform"], "CustomJob"), flush=True)
for number in range(10**9):
    with stepscope.step("train", number):
        time.sleep(0.002)
"""
ASK_AS_TENSORBOARD = """
import http.client
chief = http.client.HTTPConnection("192.0.2.1", 8000)
chief.request("GET", "/profile/capture_profile?steps=3", headers={"Host": "workerpool0-0"})
print(chief.getresponse().read().decode())
"""


@pytest.fixture
def hosts():
    """In a Vertex AI job every interface is bound, so the job gets interfaces of its own."""
    if not can_make_namespaces():
        pytest.skip("making network namespaces needs root")
    with linked_hosts(2) as prefixes:
        yield prefixes


@pytest.mark.parametrize("has_sdk", [True, False])
def test_the_samples_import_gets_ours_and_is_reached_from_outside(hosts, has_sdk):
    env = {
        "CLOUD_ML_JOB_ID": 7,
        "CLUSTER_SPEC": json.dumps(
            {"cluster": {"chief": ["localhost:1234"]}, "task": {"type": "chief", "index": 0}}
        ),
        "AIP_HTTP_HANDLER_PORT": 8000,
        "AIP_TF_PROFILER_PORT": 6009,
    }
    Path("task.py").write_text(SAMPLE)
    python = [sys.executable] if has_sdk else python_without_packages()
    with start(*hosts[0], PROGRAM, "run", "--", *python, "task.py", port=8000, env=env) as job:
        job.wait_for_text(f"with the SDK: {has_sdk}")
        reply = json.loads(finish(*hosts[1], sys.executable, "-c", ASK_AS_TENSORBOARD).stdout)
        assert step_counts(reply["path"]) == {("worker0", "train"): 3}
        assert "stepscope: " not in job.output()


def python_without_packages():
    finish(sys.executable, "-m", "venv", "--without-pip", "bare")
    return ["bare/bin/python"]


def test_an_absent_sdk_stays_absent_for_other_imports():
    command = (PROGRAM, "run", "--", *python_without_packages(), "-c")
    done = finish(*command, "from google.cloud import aiplatform", status=1)
    assert "No module named 'google'" in done.stderr
