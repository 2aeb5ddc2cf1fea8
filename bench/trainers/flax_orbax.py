"""A perceptron in Flax, with Optax and Orbax."""

import json
import os
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax.training.train_state import TrainState
from stopwatch import is_due, planted, step_done, timed

BATCH_SIZE = 512


class Perceptron(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(2):
            x = nn.relu(nn.Dense(512)(x))
        return nn.Dense(10)(x)


@jax.jit
def train_step(state: TrainState, images: jax.Array, labels: jax.Array) -> tuple[TrainState, Any]:
    def loss_of(params: Any) -> jax.Array:
        logits = state.apply_fn(params, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    loss, gradients = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=gradients), loss


def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    chance = np.random.default_rng(0)
    images = chance.random((8192, 256), dtype=np.float32)
    labels = chance.integers(10, size=len(images))
    while True:
        with planted("generator") as augmentations:
            chosen = chance.integers(len(images), size=BATCH_SIZE)
            batch = images[chosen]
            for _ in range(augmentations):
                batch = np.clip(batch + chance.normal(0, 0.01, batch.shape), 0, 1)
            batch = batch.astype(np.float32)
        yield batch, labels[chosen]


def write_summary(step: int, loss: float, params: Any) -> None:
    with planted("summary") as rows:
        if rows:
            kernel = np.asarray(params["params"]["Dense_1"]["kernel"])
            sample = kernel[np.arange(rows) % len(kernel)].tolist()
            with open("summary.json", "w") as file:
                file.write(json.dumps({"step": step, "loss": loss, "kernel": sample}))


def count_dead_units(params: Any) -> int:
    dead = 0
    with planted("dead_units") as units:
        for unit in range(units):
            column = params["params"]["Dense_1"]["kernel"][:, unit % 512]
            dead += bool(abs(column).max() < 1e-6)
    return dead


def save_state(manager: ocp.CheckpointManager, step: int, state: TrainState) -> None:
    with timed():
        manager.save(step, args=ocp.args.StandardSave(state))
        manager.wait_until_finished()


def main() -> None:
    model = Perceptron()
    params = model.init(jax.random.key(0), np.zeros((1, 256), np.float32))
    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))
    options = ocp.CheckpointManagerOptions(max_to_keep=2)
    manager = ocp.CheckpointManager(os.path.abspath("checkpoints"), options=options)
    for step, (images, labels) in enumerate(batches()):
        state, loss = train_step(state, images, labels)
        loss = float(loss)
        write_summary(step, loss, state.params)
        dead = count_dead_units(state.params)
        if step % 100 == 0:
            print(f"step {step}: loss {loss:.3f}, {dead} dead units")
        if is_due("checkpoint"):
            save_state(manager, step, state)
        step_done()


if __name__ == "__main__":
    main()
