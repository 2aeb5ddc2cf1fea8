"""Our tracer of kernels beside each real framework's profiler, with a stand-in for CUPTI."""

from pathlib import Path

import pytest
from gpu_standins import RECORDED, cupti, driver, set_card
from python_jobs import python_with, run

SCRIPT = """
import ctypes, itertools, os, sys, time, stepscope

{imports}
ctypes.CDLL(os.path.abspath("driver/libcuda.so.1"))
gpu = ctypes.CDLL(os.path.abspath("driver/libcupti.so.13"))

numbers = itertools.count()

def take_steps(until):
    while not until():
        with stepscope.step("train", next(numbers)):
            time.sleep(0.01)

def hold_off(what):
    end = time.monotonic() + 2.5
    take_steps(until=lambda: gpu.standin_is_tracing() or time.monotonic() > end)
    print(what, "has CUPTI:", not gpu.standin_is_tracing(), flush=True)

take_steps(until=gpu.standin_is_tracing)
{start}
hold_off("the script")
{stop}
take_steps(until=gpu.standin_is_tracing)
print("ready", flush=True)
take_steps(until=lambda: not gpu.standin_is_tracing())
take_steps(until=gpu.standin_is_tracing)
print("back after the capture", flush=True)
sys.stdin.readline()
"""

PROFILERS = {
    "pytorch": {
        "imports": "import torch",
        "start": "profiler = torch.profiler.profile(); profiler.start()",
        "stop": "profiler.stop()",
    },
    "jax": {
        "imports": "import jax; jax.devices()",
        "start": "jax.profiler.start_trace('own')",
        "stop": "jax.profiler.stop_trace()",
    },
    "tensorflow": {
        "imports": "import tensorflow as tf; tf.constant(1)",
        "start": "tf.profiler.experimental.start('own')",
        "stop": "tf.profiler.experimental.stop()",
    },
}


@pytest.mark.parametrize("framework", PROFILERS)
def test_it_yields_to_the_scripts_profiler_and_to_a_capture_and_comes_back(framework):
    set_card(**RECORDED["gpt32"])
    env = {"GPU_STANDIN": driver(libraries=["libcuda.so.1"])["GPU_STANDIN"]}
    cupti()
    Path("script.py").write_text(SCRIPT.format(**PROFILERS[framework]))
    with run(python_with(framework), "script.py", options=["--gpu-kernels"], env=env) as job:
        job.wait_for_text("ready")
        (worker,) = job.capture("--steps", 10)["workers"]
        job.wait_for_text("back after the capture")
        job.tell("")
        assert "the script has CUPTI: True" in job.wait()
    assert (worker["status"], worker["message"], worker["steps"]) == ("ok", "", 10)
