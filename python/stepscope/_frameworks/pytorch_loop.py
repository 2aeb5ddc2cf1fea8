"""Finds a PyTorch loop's steps and waits.

A training step ends with the optimizer's, and one of evaluation with its batch. The usual case of
each hook is in native/loop_hooks.c.
"""

import sys
import threading
from contextlib import AbstractContextManager
from typing import Any

from .. import _native
from .._calls import in_data_loader
from .._imports import when_imported
from .._recording import recorder
from .._steps import EVAL, TRAIN, steps
from .._trace_budget import compiles
from .base import guarded

# An optimizer takes the lead after this many steps of its own without one of the leader's.
_STEPS_TO_TAKE_THE_LEAD = 8


class Loop:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._optimizers = sys.modules["torch.optim.optimizer"]
        self._hook = _native.optimizer_hook(self._after_optimizer)
        self._hook_id = -1
        self._leader: int | None = None
        self._rivals: dict[int, int] = {}
        self._between_epochs = False
        self._compiles: list[AbstractContextManager[None]] = []

    def has_optimizer(self) -> bool:
        return self._leader is not None

    def install(self) -> None:
        self._hook_id = self._optimizers.register_optimizer_step_post_hook(self._hook).id
        self._watch_batches(sys.modules["torch.utils.data.dataloader"]._BaseDataLoaderIter)
        when_imported("torch._dynamo", self._watch_compiles)

    def _after_optimizer(self, optimizer: object) -> None:
        if id(optimizer) != self._leader and not self._takes_the_lead(id(optimizer)):
            return
        self._rivals.clear()
        self._between_epochs = False
        if steps.inferring and not steps.paused:
            steps.framework = "pytorch"
            if steps.name == TRAIN:
                steps.advance()
                steps.leave_to(optimizer)
            else:
                steps.ensure(TRAIN, "pytorch")

    def _takes_the_lead(self, optimizer: int) -> bool:
        count = self._rivals[optimizer] = self._rivals.get(optimizer, 0) + 1
        if self._leader is None or count >= _STEPS_TO_TAKE_THE_LEAD:
            self._leader = optimizer
        return self._leader == optimizer

    def _watch_batches(self, iterator: Any) -> None:
        iterator.__next__ = _native.batch_hook(
            iterator,
            iterator.__next__,
            self._torch.is_grad_enabled,
            self._before_batch,
            self._after_last_batch,
        )

    def _is_inferring(self) -> bool:
        return (
            steps.inferring
            and not steps.paused
            and steps.framework in (None, "pytorch")
            and threading.current_thread() is threading.main_thread()
        )

    def _before_batch(self) -> None:
        if steps.name == TRAIN and not self._between_epochs and self._torch.is_grad_enabled():
            return
        if recorder.current is not None and not _native.in_marked_step():
            recorder.pass_safe_point(may_start=False)
        if not self._is_inferring():
            return
        if self._between_epochs:
            self._between_epochs = False
            steps.cancel()
        name = TRAIN if self._torch.is_grad_enabled() else EVAL
        if steps.name == name == EVAL:
            steps.advance()
        elif not in_data_loader():
            steps.ensure(name, None)

    def _after_last_batch(self) -> None:
        """What follows may be the rest of a step, or the pause before another loader."""
        if self._is_inferring():
            self._between_epochs = True
            _native.end_routine()
            if steps.name == EVAL:
                steps.cancel()

    def _watch_compiles(self, dynamo: Any) -> None:
        if (handler := getattr(dynamo, "callback_handler", None)) is None:
            self._hide_from_compiler()
            return
        handler.register_start_callback(self._begin_compile)
        handler.register_end_callback(self._end_compile)

    def _hide_from_compiler(self) -> None:
        """In a compiled optimizer the hook must be run, not traced. That makes it much slower."""
        hooks = self._optimizers._global_optimizer_post_hooks
        if hooks.get(self._hook_id) is self._hook:
            hooks[self._hook_id] = self._torch._disable_dynamo(
                lambda *arguments: self._hook(*arguments)
            )

    def _begin_compile(self, *details: object) -> None:
        with guarded("cannot keep the optimizer's hook out of torch.compile"):
            self._hide_from_compiler()
        self._compiles.append(compiles.scope())
        self._compiles[-1].__enter__()

    def _end_compile(self, *details: object) -> None:
        if self._compiles:
            self._compiles.pop().__exit__(None, None, None)
