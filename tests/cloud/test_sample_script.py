"""Vertex AI's sample imports Google's profiler, and runs under `stepscope run` as it is."""

import json
import sys
import urllib.request
from pathlib import Path

import pytest
from harness import free_port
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


@pytest.mark.parametrize("has_sdk", [True, False])
def test_the_samples_import_gets_ours(has_sdk):
    port = free_port()
    env = {
        "CLOUD_ML_JOB_ID": 7,
        "CLUSTER_SPEC": json.dumps(
            {"cluster": {"chief": ["localhost:1234"]}, "task": {"type": "chief", "index": 0}}
        ),
        "AIP_HTTP_HANDLER_PORT": port,
        "AIP_TF_PROFILER_PORT": free_port(),
    }
    Path("task.py").write_text(SAMPLE)
    python = [sys.executable] if has_sdk else python_without_packages()
    with start(PROGRAM, "run", "--", *python, "task.py", port=port, env=env) as job:
        job.wait_for_text(f"with the SDK: {has_sdk}")
        route = f"{job.target}/profile/capture_profile?steps=3"
        request = urllib.request.Request(route, headers={"Host": "workerpool0-0"})
        with urllib.request.urlopen(request) as reply:
            assert step_counts(json.load(reply)["path"]) == {("worker0", "train"): 3}
        assert "stepscope: " not in job.output()


def python_without_packages():
    finish(sys.executable, "-m", "venv", "--without-pip", "bare")
    return ["bare/bin/python"]


def test_an_absent_sdk_stays_absent_for_other_imports():
    command = (PROGRAM, "run", "--", *python_without_packages(), "-c")
    done = finish(*command, "from google.cloud import aiplatform", status=1)
    assert "No module named 'google'" in done.stderr
