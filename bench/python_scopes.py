"""Runs in a framework's environment for python_overhead.py, and prints JSON."""

import json
import resource
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import stepscope

ROUNDS = 9
SCOPES_A_ROUND = 50_000
SCOPES_A_STEP = 100
MANY_SCOPES = 1_000_000

Loop = Callable[[int], None]


def marked_steps(marker: Any) -> Loop:
    def loop(count: int) -> None:
        for number in range(count):
            with marker("train", step_num=number, _r=1):
                pass

    return loop


def tensorflow_peer() -> tuple[str, Loop, AbstractContextManager[Any]]:
    import tensorflow as tf

    profiler = tf.profiler.experimental
    return tf.__version__, marked_steps(profiler.Trace), profiler.Profile("theirs")


def jax_peer() -> tuple[str, Loop, AbstractContextManager[Any]]:
    import jax

    def loop(count: int, marker: Any = jax.profiler.StepTraceAnnotation) -> None:
        for number in range(count):
            with marker("train", step_num=number):
                pass

    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    return jax.__version__, loop, jax.profiler.trace("theirs", profiler_options=options)


def pytorch_peer() -> tuple[str, Loop, AbstractContextManager[Any]]:
    import torch

    def loop(count: int, marker: Any = torch.profiler.record_function) -> None:
        for _ in range(count):
            with marker("train"):
                pass

    return torch.__version__, loop, torch.profiler.profile()


PEERS = {"tensorflow": tensorflow_peer, "jax": jax_peer, "pytorch": pytorch_peer}


def nanoseconds_each(loop: Loop, count: int) -> float:
    start = time.thread_time_ns()
    loop(count)
    return (time.thread_time_ns() - start) / count


def compare_cost(peer: str) -> dict[str, Any]:
    """Both record. With the native plugin, the peer runs without our hooks."""
    version, their_loop, session = PEERS[peer]()
    if not stepscope.init(plugin="native"):
        raise SystemExit("stepscope does not record")
    our_loop = marked_steps(stepscope.Trace)
    our_loop(4 * SCOPES_A_ROUND)  # Touches the whole ring.
    ours, theirs = [], []
    with session:
        for _ in range(ROUNDS):
            ours.append(nanoseconds_each(our_loop, SCOPES_A_ROUND))
            theirs.append(nanoseconds_each(their_loop, SCOPES_A_ROUND // 5))
    return {"version": version, "ours": ours, "theirs": theirs}


def time_stop(side: str) -> dict[str, Any]:
    """From the end of the last scope until the file is whole."""
    if side == "ours":
        stepscope.init(plugin="native")
        marker, session = stepscope.Trace, stepscope.profile("ours")
    else:
        import tensorflow as tf

        marker, session = tf.profiler.experimental.Trace, tf.profiler.experimental.Profile("theirs")
    peak_before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with session:
        # As a loop has them: in steps, and one scope in ten with an argument.
        for number in range(MANY_SCOPES // SCOPES_A_STEP):
            with marker("train", step_num=number, _r=1):
                for layer in range(SCOPES_A_STEP // 10):
                    with marker("scope", layer=layer):
                        for _ in range(9):
                            with marker("scope"):
                                pass
        start, cpu_start = time.perf_counter(), time.process_time()
    return {
        "ms": 1000 * (time.perf_counter() - start),
        "trainer_cpu_ms": 1000 * (time.process_time() - cpu_start),
        "trainer_mb": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_before_kb) / 1024,
    }


if __name__ == "__main__":
    work = {"cost": compare_cost, "stop": time_stop}[sys.argv[1]]
    print(json.dumps(work(sys.argv[2])))
