"""What PyTorch's profiler may do to a CUDA job, and when.

Kineto leaves CUPTI attached after a trace unless TEARDOWN_CUPTI is 1, and each kernel launch then
costs more for good. But detaching has crashed jobs that use CUDA graphs. And starting or stopping
synchronises the device, which ends a graph's capture with an error.
"""

import gc
import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from .._kernels import kernels
from .._recording import recorder
from .base import replace, version_of

_TEARDOWN = "TEARDOWN_CUPTI"
# Child processes inherit both, and must not take our choice for the user's.
_OUR_CHOICE = "STEPSCOPE_CHOSE_TEARDOWN_CUPTI"

_OLDEST_SAFE_CUDA = (12, 6)
# Kineto's thread must be waiting before the CUDA call that lets it detach.
_TEARDOWN_SECONDS = 0.2


class Cuda:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._graph_type = torch.cuda.CUDAGraph
        self._capturing: set[int] = set()
        self._teardown_time: float | None = None
        # Of graphs that were made before we came, nobody knows by whom.
        self._has_own_graphs = torch.cuda.is_initialized() and any(
            issubclass(type(one), self._graph_type) for one in gc.get_objects()
        )

    def install(self) -> None:
        replace(self._graph_type, "capture_begin", self._begin_graph)
        replace(self._graph_type, "capture_end", self._end_graph)

    def is_capturing_graph(self) -> bool:
        cuda = self._torch.cuda
        return bool(self._capturing) or (
            cuda.is_initialized() and cuda.is_current_stream_capturing()
        )

    def is_any_thread_capturing(self) -> bool:
        """Makes no call of CUDA, which could give the calling thread a context."""
        return bool(self._capturing)

    def before_start(self) -> None:
        """Kineto attaches again after a teardown only while the variable is 1."""
        if self._why_not_tear_down() is None and not kernels.is_wanted():
            self._choose("1")

    def before_stop(self, job_goes_on: bool) -> str | None:
        """Returns what the user should know, if CUPTI stays attached."""
        if not job_goes_on or not self._torch.cuda.is_initialized() or kernels.is_wanted():
            # A teardown waits for the next CUDA call, and would meet the profiler that follows.
            self._choose("0")
            return None
        reason = self._why_not_tear_down()
        self._choose("0" if reason else "1")
        if os.environ.get(_TEARDOWN) == "1":
            self._teardown_time = time.monotonic()
            return None
        return (
            f"CUPTI stays attached, because {reason}; a job that is bound by kernel launches may "
            f"run 17% to 37% slower until it restarts ({_TEARDOWN}=1 detaches it all the same)"
        )

    def before_exit(self) -> None:
        """Kineto's thread must not still be waiting for a CUDA call when the process ends."""
        if self._teardown_time is not None:
            time.sleep(max(0.0, self._teardown_time + _TEARDOWN_SECONDS - time.monotonic()))
            self._torch.cuda.current_stream().query()
            self._teardown_time = None

    def forget_after_fork(self) -> None:
        self._teardown_time = None

    def _is_ours_to_choose(self) -> bool:
        return os.environ.get(_TEARDOWN) == os.environ.get(_OUR_CHOICE)

    def _choose(self, value: str) -> None:
        if self._is_ours_to_choose() and os.environ.get(_TEARDOWN, "0") != value:
            os.environ[_TEARDOWN] = os.environ[_OUR_CHOICE] = value

    def _why_not_tear_down(self) -> str | None:
        if not self._is_ours_to_choose():
            return f"{_TEARDOWN} is '{os.environ.get(_TEARDOWN, '')}'"
        if self._has_own_graphs:
            return "detaching it has crashed jobs that make their own CUDA graphs"
        if version_of(self._torch.version.cuda) < _OLDEST_SAFE_CUDA:
            return f"detaching it is not known to be safe on CUDA {self._torch.version.cuda}"
        return None

    def _begin_graph(self, begin: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> Any:
        callers = traceback.walk_stack(sys._getframe())
        modules = (str(frame.f_globals.get("__name__")) for frame, _ in callers)
        # PyTorch itself turns the teardown off where Inductor's graphs cannot bear it.
        if not any(name.startswith("torch._inductor.") for name in modules):
            self._has_own_graphs = True
            self._choose("0")
        with recorder.lock:
            self._capturing.add(id(graph))
        try:
            return begin(graph, *args, **kwargs)
        except BaseException:
            self._capturing.discard(id(graph))
            raise

    def _end_graph(self, end: Callable[..., Any], graph: Any) -> Any:
        try:
            return end(graph)
        finally:
            self._capturing.discard(id(graph))
