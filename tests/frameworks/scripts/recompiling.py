"""recompiling.py FRAMEWORK FAULT: a loop whose compiled function is compiled again and again."""

import sys

import numpy as np
from timed import finish

framework, fault = sys.argv[1:]


def train_step(batch, scale):
    return batch * 2 if scale % 2 else batch * scale


if framework == "pytorch":
    import torch

    torch._dynamo.config.cache_size_limit = 100
    weights = torch.ones(1, requires_grad=True)
    optimizer = torch.optim.SGD([weights], 0.1)
    compiled = torch.compile(train_step, backend="eager", dynamic=False)

    def step(batch, scale):
        (compiled(torch.from_numpy(batch), scale) * weights).sum().backward()
        optimizer.step()

elif framework == "jax":
    import jax

    step = jax.jit(train_step, static_argnums=1)
else:
    import tensorflow as tf

    step = tf.function(train_step)

for number in range(16):
    # Once, something else changes.
    dtype = np.float16 if number == 15 else np.float32
    batch = np.ones((2 + min(number, 14) * (fault == "shape"), 4), dtype)
    if fault == "anew":
        step = tf.function(train_step)
    step(batch, number if fault == "value" else 1)
finish()
