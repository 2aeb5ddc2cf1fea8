"""jax_queue.py PERIOD: only queues its steps, and reads the loss once in so many."""

import sys
import time

import jax
import jax.numpy as jnp


@jax.jit
def train_step(weights):
    weights = jax.lax.fori_loop(0, 8, lambda _, w: jnp.tanh(w @ w), weights)
    return weights, weights.sum()


period = int(sys.argv[1])
weights = jnp.ones((512, 512)) / 512
longest = 0.0
for number in range(1, 5 * period + 1):
    weights, loss = train_step(weights)
    if number % period == 0:
        start = time.monotonic()
        float(loss)
        longest = max(longest, time.monotonic() - start)
print(longest)
