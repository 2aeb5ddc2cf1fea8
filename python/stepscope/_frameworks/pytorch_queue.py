"""CUDA events as markers in the queue of PyTorch's current stream.

Events tell only the time between two of them. But the device reaches none before it is recorded,
and one on an idle stream at once. So the largest difference between the host's time and the
device's, over all events, is the offset between the two clocks.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from .. import _native
from .._allocator import Usage
from .._markers import STEP_END
from .._signals import pass_on_if_scripts

_STEP_PRICE_NS = 15_000_000
_INPUT_PRICE_NS = 5_000_000
_IDLE_EVENT_PERIOD_NS = 1_000_000_000
#: The two clocks drift apart by less than this.
_MOST_DRIFT = 1e-4
_MOST_UNDERWAY = 1024
_ON_IDLE_STREAM = -1


class CudaQueue:
    def __init__(self, torch: Any, is_capturing_graph: Callable[[], bool]) -> None:
        self._torch = torch
        self._is_capturing_graph = is_capturing_graph
        self._device: int | None = None
        self._idle_stream: Any = None
        self._idle_event_ns = 0
        self._has_statistics = True
        #: Each event, its kind, and when it was recorded, in ticks and in nanoseconds.
        self._underway: deque[tuple[Any, int, int, int]] = deque()
        self._spare: list[Any] = []
        #: The last event that was read, when it was recorded, and when the device reached it.
        self._last: tuple[Any, int, int] | None = None
        # Freeing an event is a call to CUDA, which a forked child must never make.
        _native.keep_for_ever(self)

    def is_open(self) -> bool:
        if not self._torch.cuda.is_initialized():
            return False
        if self._device is None:
            self._device = self._find_device()
        return self._device is not None and not self._is_capturing_graph()

    def put(self, kind: int) -> int:
        if len(self._underway) < _MOST_UNDERWAY:
            if kind == STEP_END and time.monotonic_ns() >= self._idle_event_ns:
                self._idle_event_ns = time.monotonic_ns() + _IDLE_EVENT_PERIOD_NS
                if self._idle_stream is None:
                    self._idle_stream = self._torch.cuda.Stream(self._device)
                self._record(_ON_IDLE_STREAM, self._idle_stream)
            self._record(kind, self._torch.cuda.current_stream(self._device))
        return _STEP_PRICE_NS if kind == STEP_END else _INPUT_PRICE_NS

    def record_reached(self) -> None:
        underway = self._underway
        while underway and underway[0][0].query():
            event, kind, ticks, put_ns = underway.popleft()
            reached_ns = put_ns
            if self._last is not None:
                last, last_put_ns, last_reached_ns = self._last
                since_ns = 1e6 * last.elapsed_time(event) - _MOST_DRIFT * (put_ns - last_put_ns)
                reached_ns = max(put_ns, last_reached_ns + int(since_ns))
                self._spare.append(last)
            self._last = event, put_ns, reached_ns
            if kind != _ON_IDLE_STREAM:
                _native.record_marker(kind, ticks, reached_ns - put_ns)

    def usage(self) -> Usage | None:
        if not self._has_statistics:
            return None
        try:
            stats = self._torch.cuda.memory_stats_as_nested_dict(self._device)
        except RuntimeError as error:  # An allocator that the script plugged in has none.
            pass_on_if_scripts(error)
            self._has_statistics = False
            return None
        allocated = stats["allocated_bytes"]["all"]
        reserved = stats["reserved_bytes"]["all"]["current"]
        return Usage(allocated["current"], reserved, allocated["peak"], stats["num_alloc_retries"])

    def close(self) -> None:
        self._spare += [event for event, *_ in self._underway]
        self._underway.clear()
        self._idle_event_ns = 0

    def _record(self, kind: int, stream: Any) -> None:
        event = self._spare.pop() if self._spare else self._torch.cuda.Event(enable_timing=True)
        ticks, put_ns = _native.ticks(), time.monotonic_ns()
        event.record(stream)
        self._underway.append((event, kind, ticks, put_ns))

    def _find_device(self) -> int | None:
        """A script may use cuda:1 while 0 is current, and an event would make a context there."""
        cuda, has_context = self._torch.cuda, self._torch._C._cuda_hasPrimaryContext
        used = [index for index in range(cuda.device_count()) if has_context(index)]
        if len(used) > 1:
            return max(used, key=cuda.memory_reserved)
        return used[0] if used else None
