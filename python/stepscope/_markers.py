"""Puts markers into the device's queue, and records how long the device took to reach them.

The host only queues a step, so its own clock says little of the job's pace. native/device_hooks.c
decides which steps get a marker. Everything here runs on the training thread and never waits.
"""

import os
from collections.abc import Callable
from typing import Protocol

from . import _native
from ._allocator import Usage, allocator
from ._log import describe, warn
from ._signals import pass_on_if_scripts

# marker_kind, in ring/layout.h.
STEP_END, INPUT_BEGIN, INPUT_END, _BEGIN, _END = range(5)

#: How long until a script that has no device is looked at again.
_NO_DEVICE_NS = 250_000_000
_PAUSED_NS = 20_000_000


class Queue(Protocol):
    """A framework's queue of work on its device."""

    def is_open(self) -> bool:
        """Whether the script has a device that may be spoken to at this moment."""

    def put(self, kind: int) -> int:
        """Adds a marker. Returns its price in nanoseconds, a few hundred times its cost."""

    def record_reached(self) -> None:
        """Gives `_native.record_marker` those that the device has reached, in order."""

    def usage(self) -> Usage | None: ...

    def close(self) -> None:
        """Forgets the markers that are underway. The queue may be used again."""


class Markers:
    def __init__(self) -> None:
        self._find_queue: Callable[[], Queue | None] = lambda: None
        self._is_traced: Callable[[], bool] = lambda: False
        self._queue: Queue | None = None

    def start(self, find_queue: Callable[[], Queue | None], is_traced: Callable[[], bool]) -> None:
        self._find_queue, self._is_traced = find_queue, is_traced
        if os.environ.get("STEPSCOPE_DEVICE_MARKERS") != "0":
            _native.set_marker_hook(self._mark)

    def stop(self) -> None:
        _native.set_marker_hook(None)
        try:
            self._leave_queue()
        except Exception as error:
            # The script's own failure on the device comes here too, and is reported as that.
            pass_on_if_scripts(error)

    def forget_after_fork(self) -> None:
        _native.set_marker_hook(None)
        self._queue = None

    def _mark(self, kind: int, number: int) -> int:
        try:
            if kind == STEP_END:
                return self._mark_step(number)
            return self._queue.put(kind) if self._queue and self._queue.is_open() else 0
        except Exception as error:
            self._give_up(error)
            return 0

    def _mark_step(self, number: int) -> int:
        # A framework's trace has the device's own times, and should hold nothing of ours.
        is_traced = self._is_traced()
        queue = None if is_traced else self._find_queue()
        if queue is None or not queue.is_open():
            self._leave_queue()
            return _PAUSED_NS if is_traced else _NO_DEVICE_NS
        if queue is not self._queue:
            self._leave_queue()
            self._queue = queue
            _native.record_marker(_BEGIN, _native.ticks(), 0)
        queue.record_reached()
        price_ns = queue.put(STEP_END)
        if (usage := queue.usage()) is not None:
            allocator.note(number, usage)
        return price_ns

    def _leave_queue(self) -> None:
        queue, self._queue = self._queue, None
        if queue is not None:
            try:
                if queue.is_open():
                    queue.record_reached()
            finally:
                _native.record_marker(_END, _native.ticks(), 0)
                queue.close()

    def _give_up(self, error: Exception) -> None:
        pass_on_if_scripts(error)
        _native.set_marker_hook(None)
        if self._queue is not None:
            self._queue = None
            _native.record_marker(_END, _native.ticks(), 0)
        warn(f"cannot follow the device's pace, so steps are the host's: {describe(error)}")


markers = Markers()
