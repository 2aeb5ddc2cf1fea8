"""An evaluation whose beginning and end are both seen. Its steps cover all of it.

Each batch is a step. The first also has what comes before it, and the last what follows, such as
computing metrics.
"""

import sys
from collections.abc import Callable
from types import FrameType

from . import _native
from ._steps import EVAL, TRAIN, steps

_GENERATOR_FLAGS = 0x20 | 0x80 | 0x200


class _AtReturn:
    """As a frame's f_trace, it lives as long as the frame, and nothing calls it."""

    def __init__(self, act: Callable[[], None]) -> None:
        self._act = act
        self._is_finalizing = sys.is_finalizing

    def __call__(self, *event: object) -> None:
        """A debugger that starts later does."""

    def __del__(self) -> None:
        if not self._is_finalizing():
            self._act()


class Evaluation:
    def __init__(self, end_training_step: Callable[[], None]) -> None:
        #: Whoever began it, and ends it.
        self.holder: object = None
        self._end_training_step = end_training_step
        self._scope: _native.Scope | None = None
        self._resumes: str | None = None
        self._has_batch = False
        self._has_loader = False

    def begin(self, holder: object) -> None:
        self._resumes = TRAIN if steps.name == TRAIN else None
        self._has_batch = self._has_loader = False
        self._end_training_step()
        steps.cancel()
        steps.ensure(EVAL, None)
        self.holder = holder
        self._open_scope()

    def hold_until_return(self, frame: FrameType) -> None:
        if frame.f_trace or sys.gettrace() or frame.f_code.co_flags & _GENERATOR_FLAGS:
            return
        holder = self.holder = object()
        frame.f_trace = _AtReturn(lambda: self.end(holder))

    def after_loader(self) -> None:
        self._advance()
        self._has_batch = self._has_loader = True

    def before_block(self) -> None:
        if not self._has_loader:
            self._advance()

    def after_block(self) -> None:
        self._has_batch = True

    def end(self, holder: object) -> None:
        """May run in a finalizer, which would lose a signal's exception, so it must be brief."""
        if holder is self.holder:
            self.holder = None
            self._close_scope()
            if steps.name == EVAL:
                steps.switch_unobserved(self._resumes if steps.inferring else None)

    def abandon(self) -> None:
        """Training has gone on, and nobody knows since when."""
        self.holder = None
        self._close_scope()
        steps.cancel()

    def _advance(self) -> None:
        if self._has_batch and steps.name == EVAL:
            self._has_batch = False
            self._close_scope()
            steps.advance()
            self._open_scope()

    def _open_scope(self) -> None:
        # One step may be a whole evaluation, and this tells the agent that it is no hang.
        self._scope = _native.Trace("evaluation")

    def _close_scope(self) -> None:
        if self._scope is not None:
            self._scope.cancel()
