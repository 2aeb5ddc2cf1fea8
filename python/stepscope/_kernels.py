"""When our own tracer of a GPU's kernels may have CUPTI, which serves one profiler at a time."""

import os
from collections.abc import Callable

from . import _native

_VARIABLE = "STEPSCOPE_GPU_KERNELS"


class KernelTracer:
    def __init__(self) -> None:
        self.is_asked_for = False  # By `init`.
        self._is_on = False
        self._must_wait = False
        self._is_barred = False

    def is_wanted(self) -> bool:
        return self.is_asked_for or os.environ.get(_VARIABLE, "") not in ("", "0")

    def make_way(self, for_good: bool = False) -> bool:
        """Returns whether CUPTI is free."""
        self._is_on, self._must_wait = False, True
        self._is_barred |= for_good
        return _native.trace_kernels(False)

    def resume(self, is_taken: Callable[[], bool]) -> None:
        """Call each second. Another profiler gets one of them to start or to clean up."""
        if self._is_on or self._is_barred or not self.is_wanted():
            return
        if is_taken():
            self._must_wait = True
        elif self._must_wait:
            self._must_wait = False
        else:
            self._is_on = _native.trace_kernels(True)


kernels = KernelTracer()
