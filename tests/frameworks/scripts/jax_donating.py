"""jax_donating.py inferred|marked: only queues its steps, and donates all that they return."""

import contextlib
import functools
import json
import sys
import time
import weakref

import jax
import jax.numpy as jnp
import stepscope


@functools.partial(jax.jit, donate_argnums=0)
def train_step(state):
    weights = jax.lax.fori_loop(0, 12, lambda _, w: jnp.tanh(w @ w), state["weights"])
    return {"weights": weights, "bias": state["bias"] + weights[0]}


def marked(number):
    return stepscope.step("train", number) if sys.argv[1] == "marked" else contextlib.nullcontext()


def run(numbers):
    global state, kept
    for number in numbers:
        earlier = weakref.ref(state["bias"])
        with marked(number):
            state = train_step(state)
        kept += earlier() is not None
    jax.block_until_ready(state)


stepscope.init()
state, kept = {"weights": jnp.ones((512, 512)) / 512, "bias": jnp.zeros(512)}, 0
run(range(10))
address = state["weights"].unsafe_buffer_pointer()
run(range(10, 20))
began = time.perf_counter()
run(range(20, 83))
time_of_all = time.perf_counter() - began
time.sleep(0.5)
run([83])  # Markers are read when a step ends.
seen = {"mean_ms": 1000 * time_of_all / 63, "kept": kept}
print(json.dumps({**seen, "is_donated": address == state["weights"].unsafe_buffer_pointer()}))
print("finished", flush=True)
input()
with jax.transfer_guard("disallow_explicit"):
    run(range(84, 86))
for number in range(86, 120):  # The script ends with many markers underway.
    with marked(number):
        state = train_step(state)
