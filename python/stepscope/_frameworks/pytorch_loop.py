"""Finds a PyTorch loop's steps and waits.

A training step ends with the leading optimizer's, or where the next rollouts begin. One of
evaluation ends with its batch. The usual case of each hook is in native/loop_hooks.c.
"""

import sys
import threading
from contextlib import AbstractContextManager
from typing import Any

from .. import _native
from .._calls import in_data_loader
from .._evaluation import Evaluation
from .._imports import when_imported
from .._period import MOST_UPDATES_AFTER_ROLLOUTS, Period
from .._recording import recorder
from .._steps import EVAL, TRAIN, steps
from .._trace_budget import compiles
from . import pytorch_input, pytorch_recompiles, pytorch_trainers
from .base import guarded
from .pytorch_blocks import Blocks
from .pytorch_graphs import Graphs
from .pytorch_inference import Inference


class Loop:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._optimizers = sys.modules["torch.optim.optimizer"]
        self._hook = _native.optimizer_hook(self._after_optimizer)
        self._hook_id = -1
        self._period = Period()
        self._evaluation = Evaluation(self._end_round)
        self._blocks = Blocks(torch, self._evaluation, self._begin_round)
        self._inference = Inference(torch)
        self._graphs = Graphs(self._hook, self._inference.note_work)
        self._has_rollouts = False
        self._updates_in_round = 0
        self._routine_from: int | None = None
        self._between_epochs = False
        self._trains_on_plain_batches = False
        self._compiles: list[AbstractContextManager[None]] = []

    def has_optimizer(self) -> bool:
        """Or else a model that it runs again and again."""
        return self._period.leader is not None or self._inference.has_steps()

    def install(self) -> None:
        self._hook_id = self._optimizers.register_optimizer_step_post_hook(self._hook).id
        self._watch_batches(sys.modules["torch.utils.data.dataloader"]._BaseDataLoaderIter)
        with guarded("cannot see PyTorch's blocks without gradients"):
            self._blocks.install()
        with guarded("cannot see the calls of PyTorch's modules"):
            self._inference.install()
        with guarded("cannot see CUDA graphs"):
            self._graphs.install(self._torch.cuda.CUDAGraph)
        pytorch_trainers.install(self._evaluation, self._is_inferring)
        when_imported("torch._dynamo", self._watch_compiles)

    def _after_optimizer(self, optimizer: object) -> None:
        if self._graphs.takes(optimizer):
            return
        period = self._period
        if self._routine_from is not None:
            period.skip(steps.count(TRAIN) - self._routine_from)
            self._routine_from = None
        leader, ends_step = period.leader, period.ends_step(id(optimizer))
        if leader is None:
            self._inference.stop()
        if not steps.inferring or steps.paused:
            return
        if ends_step and (period.leader != leader or steps.name != TRAIN):
            self._note_update()
        self._between_epochs = False
        if self._has_rollouts:
            self._count_update()
        elif ends_step:
            steps.framework = "pytorch"
            if steps.name != TRAIN:
                steps.ensure(TRAIN, "pytorch")
                return
            steps.advance()
            if period.is_simple():
                self._routine_from = steps.count(TRAIN)
                steps.leave_to(optimizer)

    def _note_update(self) -> None:
        if self._evaluation.holder is not None:
            # The updates have moved since its block was judged.
            self._evaluation.abandon()
            self._blocks.judge_again()
        self._trains_on_plain_batches |= steps.name == EVAL
        if self._blocks.note_update():
            self._has_rollouts = True
            steps.framework = "pytorch"
            steps.cancel()  # The first round has mostly passed.
            steps.join()

    def _count_update(self) -> None:
        self._updates_in_round += 1
        self._blocks.await_rollouts()
        if self._updates_in_round > MOST_UPDATES_AFTER_ROLLOUTS:
            self._has_rollouts, self._updates_in_round = False, 0
            self._blocks.forget_rollouts()
            steps.cancel()
        elif (recording := recorder.current) is not None:
            # A round may outlast a capture.
            recorder.pass_safe_point(may_start=recording.wanted_steps == 0)

    def _begin_round(self) -> None:
        if self._is_inferring() and self._evaluation.holder is None:
            self._has_rollouts = True
            _native.end_routine()
            if self._updates_in_round and steps.name == TRAIN:
                steps.advance()
            self._updates_in_round = 0
            steps.ensure(TRAIN, "pytorch")

    def _end_round(self) -> None:
        if self._updates_in_round and steps.name == TRAIN:
            steps.end()
        self._updates_in_round = 0

    def _watch_batches(self, iterator: Any) -> None:
        iterator.__next__ = _native.batch_hook(
            iterator,
            iterator.__next__,
            self._torch.is_grad_enabled,
            self._before_batch,
            self._evaluation.after_loader,
            self._after_last_batch,
            pytorch_input.measure_batch,
        )

    def _is_inferring(self) -> bool:
        return (
            steps.inferring
            and not steps.paused
            and steps.framework in (None, "pytorch")
            and threading.current_thread() is threading.main_thread()
        )

    def _before_batch(self) -> bool:
        """Returns whether the batch is one of an evaluation that is followed in whole."""
        has_gradients = self._torch.is_grad_enabled()
        if steps.name == TRAIN and not self._between_epochs and has_gradients:
            return False
        if recorder.current is not None and not _native.in_marked_step():
            recorder.pass_safe_point(may_start=False)
        if not self._is_inferring():
            return False
        self._blocks.confirm()
        if self._evaluation.holder is not None:
            return True
        is_inference = has_gradients and self._inference.has_steps()
        if self._has_rollouts or is_inference or in_data_loader():
            return False
        if self._between_epochs:
            self._between_epochs = False
            # A critic's batches may run out in the middle of a step.
            if self._period.is_simple() or not self._period.rival_updates:
                steps.cancel()
        name = TRAIN if has_gradients or self._trains_on_plain_batches else EVAL
        if steps.name == name == EVAL:
            steps.advance()
        else:
            steps.ensure(name, None)
        return False

    def _after_last_batch(self) -> None:
        """What follows may be the rest of a step, or the pause before another loader."""
        if self._is_inferring() and self._evaluation.holder is None:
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
        self._inference.hide_from_compiler()
        hooks = self._optimizers._global_optimizer_post_hooks
        if hooks.get(self._hook_id) is self._hook:
            hooks[self._hook_id] = self._torch._disable_dynamo(
                lambda *arguments: self._hook(*arguments)
            )

    def _begin_compile(self, *details: object) -> None:
        with guarded("cannot keep the optimizer's hook out of torch.compile"):
            self._hide_from_compiler()
        self._compiles.append(compiles.scope(**pytorch_recompiles.explain()))
        self._compiles[-1].__enter__()

    def _end_compile(self, *details: object) -> None:
        if self._compiles:
            self._compiles.pop().__exit__(None, None, None)
        # What was compiled may never call a hook of ours again.
        self._inference.note_work(is_enough=True)
