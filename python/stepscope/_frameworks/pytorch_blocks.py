"""Tells evaluation and rollouts from the other blocks that run without gradients.

A block is known by its site: the stack on which it is entered. Most sites are part of training,
and once that is known they are quiet, and the hook in C passes over them.
"""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from .. import _native
from .._evaluation import Evaluation
from .._loop_position import Stack, stack_of
from .._purpose import Kind, Purpose, purpose_of
from .._steps import TRAIN, steps
from .base import guarded
from .pytorch_probe import ModelProbe

_MAX_SITES = 256
_MAX_QUIET_SITES = 1 << 14
_TIMES_WITHOUT_A_MODEL = 3
_STEPS_IN_A_ROW = 8
#: What is new by then may be the rest of a longer step, such as the turn of a GAN's generator.
_EARLY_STEPS = 10


class _Site:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.purpose: Purpose | None = None
        self.runs_model = False
        self.misses = 0
        self.latest_step: int | None = None
        self.steps_in_a_row = 0

    def comes_now_and_then(self) -> bool:
        step = steps.count(TRAIN)
        if self.latest_step is None:
            is_hinted = self.purpose is not None and self.purpose.is_hinted
            self.steps_in_a_row = int(step <= _EARLY_STEPS and not is_hinted)
        elif step != self.latest_step:
            self.steps_in_a_row = self.steps_in_a_row + 1 if step - 1 == self.latest_step else 0
        self.latest_step = step
        return self.steps_in_a_row == 0


class Blocks:
    def __init__(self, torch: Any, evaluation: Evaluation, on_rollouts: Callable[[], None]) -> None:
        self._torch, self._evaluation, self._on_rollouts = torch, evaluation, on_rollouts
        self._folder = os.path.dirname(torch.__file__) + os.sep
        self._decorators = sys.modules["torch.utils._contextlib"].__file__
        self._probe = ModelProbe(torch, self.confirm)
        self._quiet: set[int] = set()
        self._sites: dict[int, _Site] = {}
        self._rollouts: set[int] = set()
        self._rollouts_depth: tuple[int, int] | None = None
        self._update: Stack | None = None
        self._open: _Site | None = None
        self._holder: FrameType | None = None

    def install(self) -> None:
        torch = self._torch
        for kind in (torch.no_grad, torch.inference_mode, torch.set_grad_enabled):
            # A `with` statement looks up __exit__ as it begins.
            kind.__exit__ = _native.lookup_hook(
                kind.__exit__, self._enter, self._quiet, torch._C._dynamo.eval_frame.set_eval_frame
            )

    def note_update(self) -> bool:
        """Notes where updates happen. Returns whether rollouts have led to the first."""
        is_first = self._update is None
        self._close()
        ours = (self._folder, os.path.dirname(os.path.dirname(__file__)) + os.sep)
        stack = stack_of(sys._getframe())
        self._update = [one for one in stack if not one[0].co_filename.startswith(ours)] or stack
        if not is_first:
            return False
        with guarded("cannot tell what a block without gradients is for"):
            self._judge_first_sites(self._update)
        return bool(self._rollouts)

    def judge_again(self) -> None:
        for site in self._sites.values():
            site.purpose = None

    def await_rollouts(self) -> None:
        self._quiet -= self._rollouts

    def forget_rollouts(self) -> None:
        self._quiet |= self._rollouts
        self._rollouts.clear()
        self._rollouts_depth = (-1, -1)

    def confirm(self) -> None:
        """The open block, if there is one, has run a model or asked for a batch."""
        site, holder, self._holder = self._open, self._holder, None
        self._probe.stop()
        if site is not None and self._evaluation.holder is None:
            site.runs_model = True
            self._evaluation.begin(site)
            if holder is not None:
                self._evaluation.hold_until_return(holder)

    def _judge_first_sites(self, update: Stack) -> None:
        depths = {}
        for key, site in self._sites.items():
            site.purpose = site.purpose or purpose_of(site.stack, update)
            site.steps_in_a_row = 1
            site.latest_step = steps.count(TRAIN) - (steps.name != TRAIN)
            if site.purpose.kind is Kind.ROLLOUTS:
                depths[key] = site.purpose.depth
        self._rollouts_depth = min(depths.values(), default=None)
        self._rollouts = {key for key, depth in depths.items() if depth == self._rollouts_depth}
        self._quiet.difference_update(self._sites)

    def _enter(self, leave: Any, instruction: int, key: int) -> Any:
        if len(self._quiet) > _MAX_QUIET_SITES:
            self._quiet.clear()
        frame = sys._getframe(1)
        site = None
        with guarded("cannot tell what a block without gradients is for"):
            if key not in self._rollouts:
                site = self._site_to_follow(leave.__self__, frame, instruction, key)
        if key in self._rollouts:
            self._quiet.add(key)
            self._on_rollouts()
        if site is None or site.purpose is None:
            return leave
        self._open = site
        if self._evaluation.holder is not None:
            self._evaluation.before_block()
            return partial(self._leave, leave, site, key)
        self._holder = _frame_at(site.purpose.holder, frame, site.stack)
        if site.runs_model or (not self._probe.start() and site.purpose.is_named):
            self.confirm()
        return partial(self._leave, leave, site, key)

    def _site_to_follow(
        self, block: Any, frame: FrameType, instruction: int, key: int
    ) -> _Site | None:
        path = frame.f_code.co_filename
        if path.startswith(self._folder) and path != self._decorators:
            self._quiet.add(instruction)
            return None
        is_set = isinstance(block, self._torch.set_grad_enabled)
        if is_set and block.mode:
            return None  # The same line may turn them off next time.
        had_gradients = block.prev if is_set else self._torch.is_grad_enabled()
        is_ours = steps.inferring and threading.current_thread() is threading.main_thread()
        if not (is_ours and had_gradients and getattr(block, "mode", True) != is_set):
            self._quiet.add(key)
            return None
        site = self._sites.get(key) or self._add_site(frame, key)
        if site is None or self._update is None:
            self._quiet.add(key)
            return None
        if site.purpose is None:
            site.purpose = purpose_of(site.stack, self._update)
        kind, depth = site.purpose.kind, site.purpose.depth
        if kind is Kind.ROLLOUTS and self._rollouts_depth in (None, depth):
            self._rollouts_depth = depth
            self._rollouts.add(key)
        if kind is Kind.EVALUATION and not steps.paused:
            return site
        if kind is not Kind.MAYBE_EVALUATION or site.steps_in_a_row >= _STEPS_IN_A_ROW:
            self._quiet.add(key)
            return None
        return site if site.comes_now_and_then() and not steps.paused else None

    def _add_site(self, frame: FrameType, key: int) -> _Site | None:
        if len(self._sites) == _MAX_SITES:
            return None
        stack = stack_of(frame)
        if frame.f_code.co_filename == self._decorators:
            code = getattr(frame.f_locals.get("func"), "__code__", None)
            if code is not None and code.co_filename.startswith(self._folder):
                return None
            stack += [(code, code.co_firstlineno)] if code is not None else []
        # A call's instruction may seem another once Python has specialized it.
        known = (one for one in self._sites.values() if one.stack == stack)
        site = self._sites[key] = next(known, None) or _Site(stack)
        return site

    def _leave(self, leave: Any, site: _Site, key: int, *exception: object) -> Any:
        self._probe.stop()
        result = leave(*exception)
        if self._evaluation.holder is not None:
            self._evaluation.after_block()
            self._evaluation.end(site)
        elif self._open is site:
            site.misses += 1
            if site.misses >= _TIMES_WITHOUT_A_MODEL:
                self._quiet.add(key)
        self._close()
        return result

    def _close(self) -> None:
        self._probe.stop()
        self._open = self._holder = None


def _frame_at(place: int | None, innermost: FrameType, stack: Stack) -> FrameType | None:
    """A decorated function has no frame yet, but then the block holds all of it."""
    if place is None:
        return None
    frame: FrameType | None = innermost
    while frame is not None and frame.f_code is not stack[place][0]:
        frame = frame.f_back
    return None if frame is None or frame.f_code.co_name == "decorate_context" else frame
