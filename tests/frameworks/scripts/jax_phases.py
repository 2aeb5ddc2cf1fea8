"""The ways in which a JAX loop saves."""

import os
import tempfile
import time

import flax.serialization
import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
import safetensors.flax
from flax.training import checkpoints
from timed_cases import serve


@jax.jit
def train_step(state):
    return jax.tree.map(lambda weights: 0.99 * weights, state)


def loop(watch, save, steps=3):
    state = {f"layer{index}": jnp.ones((256, 256)) for index in range(8)}
    state = train_step(train_step(state))
    watch.begin()
    for step in range(steps):
        state = jax.block_until_ready(train_step(state))
        time.sleep(0.03)
        with watch:
            save(step, state)


def folder():
    return tempfile.mkdtemp(dir=os.getcwd())


def manager(watch):
    saver = ocp.CheckpointManager(folder(), options=ocp.CheckpointManagerOptions(max_to_keep=1))
    loop(watch, lambda step, state: saver.save(step, args=ocp.args.StandardSave(state)))
    with watch:
        saver.close()


def manager_that_skips(watch):
    options = ocp.CheckpointManagerOptions(save_interval_steps=5, enable_async_checkpointing=False)
    saver = ocp.CheckpointManager(folder(), options=options)
    saved = []
    loop(
        watch,
        lambda step, state: saved.append(saver.save(step, args=ocp.args.StandardSave(state))),
        10,
    )
    assert sum(saved) == 2
    watch.count = sum(saved)


def manager_and_wait(watch):
    saver = ocp.CheckpointManager(folder())

    def save(step, state):
        saver.save(step, args=ocp.args.StandardSave(state))
        saver.wait_until_finished()

    loop(watch, save)


def standard_checkpointer(watch):
    saver, path = ocp.StandardCheckpointer(), folder()

    def save(step, state):
        saver.save(f"{path}/{step}", state)
        saver.wait_until_finished()

    loop(watch, save)


def pytree_checkpointer(watch):
    saver, path = ocp.PyTreeCheckpointer(), folder()
    loop(watch, lambda step, state: saver.save(f"{path}/{step}", state))


def version_1(watch):
    import orbax.checkpoint.experimental.v1 as v1

    path, saver = folder(), v1.training.Checkpointer(folder())

    def save(step, state):
        v1.save(f"{path}/{step}", state)
        saver.save(step, state)

    loop(watch, save, steps=2)


def flax_checkpoints(watch):
    path = folder()
    loop(watch, lambda step, state: checkpoints.save_checkpoint(path, state, step))


def flax_bytes(watch):
    kept = []
    loop(watch, lambda step, state: kept.append(flax.serialization.to_bytes([state] * 8)))


def safetensors_flax(watch):
    loop(watch, lambda step, state: safetensors.flax.save_file(dict(state), "state.safetensors"))


if __name__ == "__main__":
    serve(globals())
