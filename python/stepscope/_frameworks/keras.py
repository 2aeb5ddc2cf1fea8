"""Steps from Keras's callbacks, on any backend. Keras 2 marks its steps itself."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .. import _native
from .._steps import EVAL, TRAIN, steps
from . import keras_input
from .base import record_calls, replace, version_of

_FRAMEWORKS = {"tensorflow": "tensorflow", "jax": "jax", "torch": "pytorch"}


def install(keras: Any) -> None:
    if not hasattr(keras, "Model"):  # Before 2.7, the package's top is empty.
        return
    for method in ("save", "save_weights"):
        record_calls(keras.Model, method, "checkpoint")
    if version_of(keras.__version__) < (3,):
        _watch_eager_updates(keras.optimizers.Optimizer, "apply_gradients")
        return
    framework = _FRAMEWORKS.get(keras.backend.backend())
    if framework == "tensorflow":
        _watch_eager_updates(keras.optimizers.Optimizer, "apply")
    callbacks = keras.callbacks.CallbackList
    _mark_batches(callbacks, "train", TRAIN, framework)
    _mark_batches(callbacks, "test", EVAL, framework)
    for moment in ("train_begin", "train_end", "test_begin", "test_end", "epoch_end"):
        replace(callbacks, f"on_{moment}", _cancel_step_first)
    for method in ("fit", "evaluate", "predict"):
        replace(keras.Model, method, _pause_inference)
    keras_input.watch(framework)


def _mark_batches(callbacks: Any, mode: str, name: str, framework: str | None) -> None:
    """A step lasts until the next, so that it holds the callbacks and the wait for its batch."""
    begin = getattr(callbacks, f"on_{mode}_batch_begin")
    end = getattr(callbacks, f"on_{mode}_batch_end")

    @functools.wraps(begin)
    def on_begin(this: Any, batch: Any, logs: Any = None) -> Any:
        if steps.name != name:  # A call costs much, with the caches cold.
            steps.ensure(name, framework)
        result = begin(this, batch, logs)
        if keras_input.about_to_read is not None:
            keras_input.about_to_read.begin_wait()
        return result

    @functools.wraps(end)
    def on_end(this: Any, batch: Any, logs: Any = None) -> Any:
        result = end(this, batch, logs)
        steps.advance()
        return result

    setattr(callbacks, f"on_{mode}_batch_begin", on_begin)
    setattr(callbacks, f"on_{mode}_batch_end", on_end)


def _cancel_step_first(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    steps.cancel()
    return method(*args, **kwargs)


def _pause_inference(loop: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    was_paused, steps.paused = steps.paused, True
    _native.end_routine()
    try:
        return loop(*args, **kwargs)
    finally:
        steps.paused = was_paused


def _watch_eager_updates(optimizer: Any, method: str) -> None:
    """A loop that has no tf.function still updates its weights once a step."""
    from .tensorflow import calls

    if not hasattr(
        optimizer, method
    ):  # In the oldest releases, the name is that of TensorFlow 1's class.
        return

    def update(apply: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not sys.modules["tensorflow"].executing_eagerly():
            return apply(*args, **kwargs)
        calls.enter("optimizer update")
        try:
            return apply(*args, **kwargs)
        finally:
            calls.leave("optimizer update")

    replace(optimizer, method, update)
