"""deep_model.py FRAMEWORK: a 30-layer MLP of width 8, which is nearly all dispatch.

For each line on stdin, it prints its longest wait between two steps and its peak of added memory,
since the line before.
"""

import json
import re
import select
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

LAYERS, WIDTH = 30, 8


def pytorch_step() -> Callable[[], object]:
    import torch

    pairs = ((torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU()) for _ in range(LAYERS))
    model = torch.nn.Sequential(*(layer for pair in pairs for layer in pair))
    optimizer = torch.optim.Adam(model.parameters())
    batch = torch.ones(4, WIDTH)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()

    return step


def jax_step() -> Callable[[], object]:
    import jax

    def loss(weights: Any, batch: Any) -> Any:
        for layer in weights:
            batch = jax.numpy.tanh(batch @ layer)
        return batch.sum()

    train_step = jax.jit(jax.grad(loss))
    weights, batch = [jax.numpy.ones((WIDTH, WIDTH))] * LAYERS, jax.numpy.ones((4, WIDTH))
    return lambda: train_step(weights, batch)[0].block_until_ready()


def tensorflow_step() -> Callable[[], object]:
    import tensorflow as tf

    weights = [tf.Variable(tf.ones((WIDTH, WIDTH))) for _ in range(LAYERS)]

    @tf.function
    def train_step() -> None:
        with tf.GradientTape() as tape:
            batch = tf.ones((4, WIDTH))
            for layer in weights:
                batch = tf.tanh(batch @ layer)
        for layer, gradient in zip(weights, tape.gradient(batch, weights), strict=True):
            layer.assign_sub(0.001 * gradient)

    return train_step  # type: ignore[no-any-return]


def megabytes(key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


if __name__ == "__main__":
    step = {"pytorch": pytorch_step, "jax": jax_step, "tensorflow": tensorflow_step}[sys.argv[1]]()
    for _ in range(200):
        step()
    longest, resident = 0.0, 0.0
    while True:
        start = time.perf_counter()
        step()
        longest = max(longest, time.perf_counter() - start)
        if select.select([sys.stdin], [], [], 0)[0]:
            if not sys.stdin.readline():
                break
            added = {key: megabytes(key) - resident for key in ("VmHWM", "VmRSS")}
            print(json.dumps({"pause": longest, **added}), flush=True)
            Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak.
            longest, resident = 0.0, megabytes("VmRSS")
