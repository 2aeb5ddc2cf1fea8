"""JAX's profiler works from any thread."""

import os
import sys
from collections.abc import Callable
from typing import Any

from .. import _native
from .._plugins import Options
from . import jax_calls
from .base import Framework, give_way, replace


class Jax(Framework):
    name = "jax"
    oldest_version = (0, 6, 2)

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        # A session of our own, so that the script's stop_trace() never finds it.
        self._native = sys.modules["jax._src.profiler"]._profiler
        self._session_type = self._native.ProfilerSession
        self._native.ProfilerSession = lambda *args: give_way(self._session_type, *args)

    def setup(self) -> None:
        self.mirror_step_markers(self.module.profiler.TraceAnnotation)
        jax_calls.install(self.module)
        timer = sys.modules["jax._src.dispatch"].LogElapsedTimeContextManager
        replace(timer, "__enter__", _begin_compile)
        replace(timer, "__exit__", _end_compile)

    def is_in_use(self) -> bool:
        return bool(sys.modules["jax._src.xla_bridge"]._backends)

    def start(self, folder: str, options: Options) -> None:
        chosen = self._native.ProfileOptions()
        chosen.host_tracer_level = options.host_tracer_level
        # JAX's own default is on, which costs about a fifth of throughput.
        chosen.python_tracer_level = max(options.python_tracer_level, int(options.with_stack))
        if hasattr(chosen, "device_tracer_level"):
            chosen.device_tracer_level = options.device_tracer_level
        # Otherwise a session that meets the script's own records nothing, and does not say so.
        chosen.raise_error_on_start_failure = True
        self.session = self._session_type(chosen)

    def stop(self, folder: str) -> None:
        xspace = self.take_session().stop()
        with open(os.path.join(folder, "jax.xplane.pb"), "wb") as file:
            file.write(xspace)


# By the id of JAX's timer, which it puts around tracing, lowering and compiling.
_compiling: dict[int, _native.Scope] = {}


def _begin_compile(enter: Callable[..., Any], timer: Any) -> Any:
    if "/compile/" in str(getattr(timer, "event", None)):
        _compiling[id(timer)] = _native.Trace("compile", function=getattr(timer, "fun_name", ""))
    return enter(timer)


def _end_compile(leave: Callable[..., Any], timer: Any, *exception: object) -> Any:
    if (scope := _compiling.pop(id(timer), None)) is not None:
        scope.end()
    return leave(timer, *exception)


PLUGIN = Jax
