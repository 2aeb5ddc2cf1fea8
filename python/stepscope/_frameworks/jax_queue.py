"""Learns when a step's result is ready.

JAX has no events, and its results may be donated or dropped before they are ready. So the marker is
a copy of one small array that is still being computed, which is ours alone, and a thread waits for
it. The script's own arrays are never held.
"""

import sys
import threading
import time
from collections import deque
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from .. import _native
from .._allocator import Usage
from .._markers import STEP_END

_PRICE_NS = 30_000_000
_PRICE_OF_A_LIVE_ARRAY_NS = 10_000
_PRICE_OF_A_COPIED_BYTE_NS = 25
_NEWEST_ARRAYS = 32
_SMALL_BYTES = 1 << 16
_MOST_COPIED_BYTES = 16 << 20  # In all the markers that are underway.
_MOST_UNDERWAY = 256
_LEAST_EXIT_WAIT_SECONDS = 10.0


class _Marker:
    __slots__ = ("copy", "delay_ns", "put_ns", "size", "ticks")

    def __init__(self) -> None:
        self.ticks, self.put_ns = _native.ticks(), time.monotonic_ns()
        self.copy: Any = None
        self.size = 0
        self.delay_ns: int | None = 0


class JaxQueue:
    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._device: Any = None
        self._underway: deque[_Marker] = deque()
        self._copied_bytes = 0
        self._awaited: SimpleQueue[_Marker | None] = SimpleQueue()
        self._waiter: threading.Thread | None = None
        self._longest_wait_ns = 0

    def is_open(self) -> bool:
        # Asking for a device would start JAX's runtime.
        if self._device is None and sys.modules["jax._src.xla_bridge"]._backends:
            self._device = self._jax.local_devices()[0]
        return self._device is not None

    def put(self, kind: int) -> int:
        if kind != STEP_END or len(self._underway) >= _MOST_UNDERWAY:
            return 0
        marker = _Marker()
        arrays = self._device.client.live_arrays()
        price_ns = _PRICE_NS + _PRICE_OF_A_LIVE_ARRAY_NS * len(arrays)
        if (array := _choose_unready(arrays[:_NEWEST_ARRAYS])) is not None:
            if self._copied_bytes + array.nbytes <= _MOST_COPIED_BYTES:
                self._await_copy(marker, array)
            elif self._copied_bytes > 0:
                return price_ns  # The step shares the time until a later marker.
        self._underway.append(marker)
        return price_ns + _PRICE_OF_A_COPIED_BYTE_NS * marker.size

    def record_reached(self) -> None:
        underway = self._underway
        while underway and (delay_ns := underway[0].delay_ns) is not None:
            marker = underway.popleft()
            self._copied_bytes -= marker.size
            _native.record_marker(STEP_END, marker.ticks, delay_ns)

    def usage(self) -> Usage | None:
        stats = self._device.memory_stats()
        if not stats or "bytes_in_use" not in stats:
            return None
        reserved, peak = stats.get("pool_bytes"), stats.get("peak_bytes_in_use")
        return Usage(stats["bytes_in_use"], reserved, peak, None)

    def close(self) -> None:
        self._underway.clear()
        self._copied_bytes = 0

    def stop_waiting(self) -> None:
        """JAX crashes if it is taken apart with a copy underway, or with a thread still in it."""
        self.close()
        if (waiter := self._waiter) is not None:
            self._waiter = None
            self._awaited.put(None)
            left = None
            # A device that hangs must not hold up the exit.
            while waiter.is_alive() and left != (left := self._awaited.qsize()):
                waiter.join(max(_LEAST_EXIT_WAIT_SECONDS, 2 * self._longest_wait_ns / 1e9))

    def forget_after_fork(self) -> None:
        _native.keep_for_ever((self._underway, self._awaited))
        self._underway, self._awaited, self._waiter = deque(), SimpleQueue(), None
        self._copied_bytes = 0

    def _await_copy(self, marker: _Marker, array: Any) -> None:
        if self._waiter is None:
            waiter = threading.Thread(target=self._wait, name="stepscope", daemon=True)
            waiter.start()
            self._waiter = waiter
        marker.copy, marker.size, marker.delay_ns = self._copy(array), array.nbytes, None
        self._copied_bytes += marker.size
        self._awaited.put(marker)

    def _copy(self, array: Any) -> Any:
        """As device_put() does it, which takes five times as long and can be traced."""
        runtime, sharding = sys.modules["jax._src.lib"].xla_client, array.sharding
        with self._jax.transfer_guard_device_to_device("allow"):
            return runtime.batched_copy_array_to_devices_with_sharding(
                [array],
                [sharding._internal_device_list],
                [sharding],
                [runtime.ArrayCopySemantics.ALWAYS_COPY],
            )[0]

    def _wait(self) -> None:
        while (marker := self._awaited.get()) is not None:
            began_ns = time.monotonic_ns()
            with suppress(Exception):  # The step failed, which the script will hear for itself.
                marker.copy.block_until_ready()
            ready_ns = time.monotonic_ns()
            marker.copy = None
            self._longest_wait_ns = max(self._longest_wait_ns, ready_ns - began_ns)
            marker.delay_ns = ready_ns - marker.put_ns


def _choose_unready(newest_first: list[Any]) -> Any:
    """This process's first shard of the newest small array, or else of the smallest."""
    chosen = None
    for array in newest_first:
        if array.is_deleted() or array.is_ready():
            continue
        if chosen is None or array.nbytes < chosen.nbytes:
            chosen = array
        if array.nbytes <= _SMALL_BYTES:
            break
    if chosen is None or len(chosen.sharding.device_set) == 1:
        return chosen
    return chosen.addressable_data(0)
