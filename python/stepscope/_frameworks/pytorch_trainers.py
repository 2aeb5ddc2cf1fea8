"""The evaluation loops of Hugging Face's Trainer and of Lightning."""

import functools
from collections.abc import Callable
from typing import Any

from .._evaluation import Evaluation
from .._imports import when_imported
from .base import replace

_LOOPS = {
    "transformers.trainer": ("Trainer", ("evaluate", "evaluation_loop")),
    "lightning.pytorch.loops.evaluation_loop": ("_EvaluationLoop", ("run",)),
    "pytorch_lightning.loops.evaluation_loop": ("_EvaluationLoop", ("run",)),
}


def install(evaluation: Evaluation, is_inferring: Callable[[], bool]) -> None:
    def evaluate(loop: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if evaluation.holder is not None or not is_inferring():
            return loop(*args, **kwargs)
        evaluation.begin(loop)
        try:
            return loop(*args, **kwargs)
        finally:
            evaluation.end(loop)

    def hook(name: str, methods: tuple[str, ...], module: Any) -> None:
        for method in methods:
            replace(getattr(module, name), method, evaluate)

    for module, (name, methods) in _LOOPS.items():
        when_imported(module, functools.partial(hook, name, methods))
