"""PyTorch's input apart from a loader's batches: starting a loader, and DataPipes without one."""

import functools
import operator
import sys
from collections.abc import Callable, Mapping
from types import FrameType, MethodType
from typing import Any

from .._imports import when_imported
from .._steps import EVAL, steps
from .._throughput import samples_rate, tokens_rate
from .base import guarded, record_calls, replace
from .batches import Batches


def watch() -> None:
    when_imported("torch.utils.data.dataloader", _watch_starts)
    when_imported("torch.utils.data.datapipes.datapipe", _watch_pipes)
    for package in ("lightning.pytorch", "pytorch_lightning"):
        when_imported(f"{package}.utilities.combined_loader", _watch_lightning)


def measure_batch(iterator: Any, batch: Any, count: int) -> None:
    """Only a shape that the loader's own batch size bears out is believed."""
    torch = sys.modules["torch"]
    with guarded("cannot read a batch's shape"):
        size = getattr(iterator._index_sampler, "batch_size", None)
        if steps.name == EVAL or not torch.is_grad_enabled() or type(size) is not int:
            return
        if isinstance(batch, Mapping):
            batch = batch["input_ids"] if "input_ids" in batch else next(iter(batch.values()), None)
        elif isinstance(batch, list | tuple) and batch:
            batch = batch[0]
        if type(batch) is torch.Tensor and batch.ndim > 0 and not batch.is_nested:
            if batch.shape[0] == size:
                samples_rate.add(count * size, is_scripts=False)
            if (
                batch.ndim == 2
                and batch.dtype in (torch.int32, torch.int64)
                and size in batch.shape
            ):
                tokens_rate.add(count * batch.numel(), is_scripts=False)


def _watch_starts(module: Any) -> None:
    """Each epoch shuffles, and forks its workers anew."""
    record_calls(module.DataLoader, "__iter__", "input")


def _watch_lightning(module: Any) -> None:
    """It never reads a loader to its end, so the last epoch's workers are stopped only here."""
    record_calls(module.CombinedLoader, "__iter__", "input")


def _watch_pipes(module: Any) -> None:
    kinds, seen = [module.IterDataPipe], set()
    while kinds:
        if (kind := kinds.pop()) not in seen:
            seen.add(kind)
            kinds += type.__subclasses__(kind)
            if "__iter__" in vars(kind):
                kind.__iter__ = _StartOfPipe(vars(kind)["__iter__"])
    replace(sys.modules["torch.utils.data.datapipes._typing"], "hook_iterator", _watch_new_pipe)


def _watch_new_pipe(
    hook: Callable[..., None], namespace: Any, /, *args: Any, **kwargs: Any
) -> None:
    hook(namespace, *args, **kwargs)
    namespace["__iter__"] = _StartOfPipe(namespace["__iter__"])


class _StartOfPipe:
    """A pipe's `__iter__`. Only the last pipe of a chain is recorded, and only outside a loader."""

    def __init__(self, start: Callable[..., Any]) -> None:
        self._start = start
        functools.update_wrapper(self, start)

    def __get__(self, pipe: object, kind: object = None) -> Any:
        return self if pipe is None else MethodType(self, pipe)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        items = self._start(*args, **kwargs)
        return items if _is_inside_pipeline(sys._getframe(1)) else Batches(items)

    def __reduce__(self) -> tuple[Any, ...]:
        """A class that is pickled by value may go to a Python that does not have us."""
        return operator.getitem, ([self._start], 0)


def _is_inside_pipeline(frame: FrameType | None) -> bool:
    while frame is not None:
        if str(frame.f_globals.get("__name__")).startswith("torch.utils.data."):
            return True
        frame = frame.f_back
    return False
