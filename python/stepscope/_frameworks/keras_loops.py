"""Keras outside fit() and evaluate(): predict(), and eager loops with several optimizers."""

import sys
from collections.abc import Callable
from typing import Any

from .. import _inference
from .._imports import when_imported
from .._steps import INFERENCE, steps
from .base import replace, version_of


def watch() -> None:
    for module in ("keras", "tf_keras"):
        when_imported(module, _install)


def _install(keras: Any) -> None:
    if not hasattr(keras, "Model"):
        return
    replace(keras.callbacks.CallbackList, "on_predict_batch_begin", _begin_batch)
    replace(keras.callbacks.CallbackList, "on_predict_batch_end", _end_batch)
    replace(keras.callbacks.CallbackList, "on_predict_end", _end_batch)
    is_old = version_of(keras.__version__) < (3,)
    method = "apply_gradients" if is_old else "apply"
    is_on_tensorflow = is_old or keras.backend.backend() == "tensorflow"
    if is_on_tensorflow and hasattr(keras.optimizers.Optimizer, method):
        replace(keras.optimizers.Optimizer, method, _name_optimizer)


def _begin_batch(begin: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # A loop that trains may call predict() too, and that is a part of its step.
    if steps.name in (None, INFERENCE) and not steps.has_trained and _inference.note_work():
        steps.ensure(INFERENCE, None)
    return begin(*args, **kwargs)


def _end_batch(end: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if steps.name == INFERENCE:
        steps.end()
    return end(*args, **kwargs)


def _name_optimizer(apply: Callable[..., Any], optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
    from .tensorflow import calls

    if sys.modules["tensorflow"].executing_eagerly():
        calls.optimizer = id(optimizer)
    return apply(optimizer, *args, **kwargs)
