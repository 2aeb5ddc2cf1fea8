"""Plain JAX, which knows nothing of stepscope and marks no steps.

stepscope run -- python examples/jax_mnist.py --epochs 100
"""

from pathlib import Path
from typing import NamedTuple

import fashion
import jax
import jax.numpy as jnp
import numpy as np

Weights = dict[str, jax.Array]


class State(NamedTuple):
    weights: Weights
    means: Weights  # Adam's running moments of the gradients.
    squares: Weights
    updates: jax.Array


def initial_state() -> State:
    first, second = jax.random.split(jax.random.key(0))
    glorot = jax.nn.initializers.glorot_uniform()
    weights = {
        "hidden": glorot(first, (784, 128)),
        "hidden_bias": jnp.zeros(128),
        "output": glorot(second, (128, 10)),
        "output_bias": jnp.zeros(10),
    }
    zeros = jax.tree.map(jnp.zeros_like, weights)
    return State(weights, zeros, zeros, jnp.zeros((), jnp.int32))


def logits_of(weights: Weights, images: jax.Array, dropout_key: jax.Array | None) -> jax.Array:
    hidden = jax.nn.relu(images.reshape(-1, 784) @ weights["hidden"] + weights["hidden_bias"])
    if dropout_key is not None:
        hidden = hidden * jax.random.bernoulli(dropout_key, 0.8, hidden.shape) / 0.8
    return hidden @ weights["output"] + weights["output_bias"]


@jax.jit
def train_step(state: State, images: jax.Array, labels: jax.Array) -> tuple[State, jax.Array]:
    def loss_of(weights: Weights) -> jax.Array:
        logits = logits_of(weights, images, jax.random.key(state.updates))
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    loss, gradients = jax.value_and_grad(loss_of)(state.weights)
    updates = state.updates + 1
    rate = 0.001 * jnp.sqrt(1 - 0.999**updates) / (1 - 0.9**updates)
    means = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, state.means, gradients)
    squares = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new**2, state.squares, gradients)
    weights = jax.tree.map(
        lambda weight, mean, square: weight - rate * mean / (jnp.sqrt(square) + 1e-7),
        state.weights,
        means,
        squares,
    )
    return State(weights, means, squares, updates), loss


@jax.jit
def evaluate(weights: Weights, images: jax.Array, labels: jax.Array) -> jax.Array:
    return (logits_of(weights, images, None).argmax(1) == labels).mean()


def save(state: State, folder: Path) -> None:
    with jax.profiler.TraceAnnotation("checkpoint"):
        np.savez_compressed(folder / "model.npz", **state.weights)


def main() -> None:
    parser = fashion.parser(__doc__)
    parser.add_argument(
        "--reshape-every",
        type=int,
        default=0,
        metavar="STEPS",
        help="change the batch's size this often, so that the step is compiled again",
    )
    options = parser.parse_args()
    images, labels = fashion.load(options.data, "train")
    test_set = jax.device_put(fashion.load(options.data, "t10k"))
    model_dir = fashion.local_folder(options.model_dir)

    state, step = initial_state(), 0
    for epoch in range(1, options.epochs + 1):
        losses = []
        for first in range(0, len(labels) - options.batch_size + 1, options.batch_size):
            size = options.batch_size + (options.reshape_every and step // options.reshape_every)
            with jax.profiler.TraceAnnotation("input"):
                fashion.pause(options.slow_input_ms)
                batch = images[first : first + size], labels[first : first + size]
            state, loss = train_step(state, *batch)
            losses.append(float(loss))
            step += 1
            if options.checkpoint_every and step % options.checkpoint_every == 0:
                save(state, model_dir)
        accuracy = float(evaluate(state.weights, *test_set))
        print(f"epoch {epoch}: loss {np.mean(losses):.6f}, accuracy {accuracy:.2%}", flush=True)
    save(state, model_dir)


if __name__ == "__main__":
    main()
