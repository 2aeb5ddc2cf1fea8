"""A JAX loop that reads its loss in every step, with a place for each fault of `switched_fault`."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import switched_fault as fault


def loss_of(weights: list[Any], x: Any) -> Any:
    for layer in weights:
        x = jnp.tanh(x @ layer)
    return jnp.square(x).mean()


@jax.jit
def train_step(weights: list[Any], x: Any) -> tuple[list[Any], Any]:
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return [layer - 1e-3 * change for layer, change in zip(weights, gradients, strict=True)], loss


@jax.jit
def spread(x: Any) -> Any:
    return jnp.sort(x).std()


def batches() -> Iterator[Any]:
    batch = jnp.asarray(np.random.default_rng(0).normal(size=(256, 768)), jnp.float32)
    while True:
        if seconds := fault.seconds_of("input"):
            time.sleep(seconds)
        yield batch


def post_results(seconds: float) -> None:
    if seconds:
        time.sleep(seconds)


lengths = itertools.count(2)
weights = [jax.random.normal(jax.random.key(seed), (768, 768)) / 28 for seed in range(4)]
for batch in batches():
    weights, loss = train_step(weights, batch)
    float(loss)
    post_results(fault.seconds_of("function"))
    fault.now_and_then("compile", lambda: spread(np.ones(next(lengths), np.float32)))
    fault.step_done()
