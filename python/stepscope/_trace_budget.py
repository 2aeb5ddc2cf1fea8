"""Says when a framework's tracer must stop, so that stopping it costs no more than its budget.

No tracer tells how much it holds. But each keeps its events on the C heap, and at the same point
of each step the job's own share of that heap is much the same. So the heap's growth from one step
boundary to another is the tracer's. Stopping needs a multiple of that, which each framework's
module states and bench/trace_budget.py checks, and time in proportion.
"""

import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import _native
from ._signals import pass_on_if_scripts

_MB = 1_000_000
#: The rest covers the error of the estimate.
_SHARE_OF_THE_BUDGET = 0.65
#: No tracer was seen to fill more than 200 MB in a second of CPU time.
_MOST_BYTES_PER_CPU_SECOND = 300 * _MB
#: CUPTI's buffers are the tracers' largest blocks. Any larger one is the job's.
_LARGEST_BLOCK_BYTES = 4 << 20
#: Reading the heap walks its free lists, which may take milliseconds.
_LEAST_INTERVAL_SECONDS = 0.01
_MOST_INTERVAL_SECONDS = 0.5


class _Heap(NamedTuple):
    small_bytes: int
    mapped_bytes: int
    mapped_blocks: int

    def minus(self, earlier: "_Heap") -> int:
        most = abs(self.mapped_blocks - earlier.mapped_blocks) * _LARGEST_BLOCK_BYTES
        mapped = max(-most, min(self.mapped_bytes - earlier.mapped_bytes, most))
        return self.small_bytes - earlier.small_bytes + mapped


def _read_heap() -> _Heap:
    heap = _Heap(*_native.heap_in_use())
    if heap.small_bytes > _MB:
        return heap
    # Python alone needs more than that, so another allocator, such as jemalloc, is in use.
    try:
        with open("/proc/self/statm", "rb") as file:
            resident, shared = map(int, file.read().split()[1:3])
    except OSError as error:
        pass_on_if_scripts(error)
        return heap
    return _Heap((resident - shared) * mmap.PAGESIZE, 0, 0)


class _Compiles:
    """A compiler takes far more of the heap than a tracer does."""

    def __init__(self) -> None:
        self.begun = 0
        self.ended = 0

    @contextmanager
    def scope(self, **arguments: object) -> Iterator[None]:
        self.begun += 1
        try:
            with _native.Trace("compile", **arguments):
                yield
        finally:
            self.ended += 1


compiles = _Compiles()


class TraceBudget:
    def __init__(self, megabytes: int, stop_factor: float, usual_step_seconds: float) -> None:
        self._limit = _SHARE_OF_THE_BUDGET * megabytes * _MB / stop_factor
        self._usual_step_seconds = usual_step_seconds
        self._held = 0.0
        self._start_time = self._boundary_time = self._next_time = time.monotonic()
        self._has_boundary = False
        self._count_from_here()

    def begins_at_boundary(self) -> None:
        # A job's first step also makes its gradients and its optimizer's state.
        self._has_boundary = self._usual_step_seconds > 0

    def is_spent_at_boundary(self) -> bool:
        """Whether one more step would overrun it."""
        now = time.monotonic()
        step_seconds, self._boundary_time = now - self._boundary_time, now
        if not self._has_boundary:
            self._has_boundary = True
            self._start_time = now
            self._count_from_here()
        if now < self._next_time or now == self._start_time:
            return False
        self._held = self._estimate()
        self._cpu_seconds = time.process_time()
        elapsed = now - self._start_time
        rate = max(self._held, 1.0) / elapsed
        seconds_left = (self._limit - self._held) / rate
        # A rate is trusted for no longer than it was measured, since tracers allocate in blocks.
        self._next_time = now + min(seconds_left / 3, elapsed, _MOST_INTERVAL_SECONDS)
        return seconds_left < max(step_seconds, _LEAST_INTERVAL_SECONDS)

    def is_spent_without_boundary(self) -> bool:
        """For a step that does not end. Inside a usual one, its tensors would be counted."""
        waited = time.monotonic() - self._boundary_time
        least_wait = max(3 * self._usual_step_seconds, 0.1 if self._has_boundary else 0.5)
        return waited > least_wait and self._estimate() > self._limit

    def _count_from_here(self) -> None:
        self._base, self._held_at_base = _read_heap(), self._held
        self._cpu_seconds = time.process_time()
        self._compiles_ended = compiles.ended

    def _estimate(self) -> float:
        growth = _read_heap().minus(self._base)
        # What the job has freed would hide the tracer's growth, and what it compiles would be it.
        if growth < 0 or compiles.begun != self._compiles_ended:
            self._count_from_here()
            return self._held
        most = _MOST_BYTES_PER_CPU_SECOND * (time.process_time() - self._cpu_seconds)
        return min(self._held_at_base + growth, self._held + most)
