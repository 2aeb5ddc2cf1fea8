"""JAX's profiler works from any thread."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _ranks, _recompiles
from .._plugins import Options
from .._trace_budget import compiles
from . import jax_calls
from .base import Framework, give_way, give_way_for_good, guarded, replace
from .jax_queue import JaxQueue


class Jax(Framework):
    name = "jax"
    oldest_version = (0, 4, 30)

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.queue = self._queue = JaxQueue(module)
        front = sys.modules["jax._src.profiler"]
        self._bindings = getattr(front, "_profiler", None) or front.xla_client.profiler
        # A session of our own, so that the script's stop_trace() never finds it.
        self._session_type = self._bindings.ProfilerSession
        self._bindings.ProfilerSession = lambda *args: give_way(self._session_type, *args)
        replace(self._bindings, "start_server", give_way_for_good)

    def setup(self) -> None:
        self.mirror_step_markers(self.module.profiler.TraceAnnotation)
        jax_calls.install(self.module)
        replace(sys.modules["jax._src.dispatch"], "log_elapsed_time", _time_compile)
        distributed = sys.modules["jax._src.distributed"]
        replace(distributed.State, "initialize", _initialize_distributed)
        _note_rank(distributed.global_state)

    def leave_device(self) -> None:
        self._queue.stop_waiting()

    def forget_after_fork(self) -> None:
        self._queue.forget_after_fork()
        super().forget_after_fork()

    def _stop_memory_factor(self, options: Options) -> float:
        return 5.0

    def is_in_use(self) -> bool:
        return bool(sys.modules["jax._src.xla_bridge"]._backends)

    def holds_cupti(self) -> bool:
        state = vars(sys.modules["jax._src.profiler"]._profile_state)
        return bool(state.get("session") or state.get("profile_session"))

    def start(self, folder: str, options: Options) -> None:
        # A session that meets the script's own records nothing, and says so only when it stops.
        if self.holds_cupti():
            raise RuntimeError("the script's own profiler is running")
        chosen = self._bindings.ProfileOptions()
        chosen.host_tracer_level = options.host_tracer_level
        # JAX's own default is on, which costs about a fifth of throughput.
        chosen.python_tracer_level = max(options.python_tracer_level, int(options.with_stack))
        if hasattr(chosen, "device_tracer_level"):
            chosen.device_tracer_level = options.device_tracer_level
        if options.advanced_configuration:
            chosen.advanced_configuration = dict(options.advanced_configuration)
        self.session = self._session_type(chosen)

    def stop(self, folder: str) -> None:
        xspace = self.take_session().stop()
        with open(os.path.join(folder, "jax.xplane.pb"), "wb") as file:
            file.write(xspace)


def _note_rank(state: Any) -> None:
    with guarded("cannot read JAX's process index"):
        address = str(getattr(state, "coordinator_address", None) or "")
        _ranks.note(_ranks.Group(state.process_id, state.num_processes or 1, address))


def _initialize_distributed(
    initialize: Callable[..., None], state: Any, /, *args: Any, **kwargs: Any
) -> None:
    initialize(state, *args, **kwargs)
    _note_rank(state)


@contextmanager
def _time_compile(timer: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Iterator[None]:
    """JAX puts its timer around tracing, lowering and compiling."""
    function = args[1] if len(args) > 1 else kwargs.get("fun_name", "")
    with compiles.scope(**{"function": function, **_explain()}), timer(*args, **kwargs):
        yield


def _explain() -> dict[str, object]:
    """A jitted call that finds nothing compiled goes to Python, to cache_miss()."""
    if compiles.begun != compiles.ended:
        return {}
    with guarded("cannot tell why JAX compiles again"):
        for frame in _recompiles.callers():
            if frame.f_code.co_name == "cache_miss" and "jit_info" in (call := frame.f_locals):
                named = _recompiles.by_name(call["fun"], call["args"], call["kwargs"])
                signature = _signature_of(named, len(call["args"]), call["jit_info"])
                return _recompiles.explain(call["fun"], call["fun"], signature)
    return {}


def _signature_of(named: dict[str, Any], positional: int, options: Any) -> _recompiles.Signature:
    trees = sys.modules["jax"].tree_util
    static = {index % positional for index in options.static_argnums if positional}
    signature = {}
    for index, (name, value) in enumerate(named.items()):
        if (index < positional and index in static) or name in options.static_argnames:
            signature[name] = _recompiles.describe_constant(value)
            continue
        for path, leaf in trees.tree_flatten_with_path(value)[0]:
            signature[name + trees.keystr(path)] = _describe_leaf(leaf)
    return signature


def _describe_leaf(leaf: Any) -> dict[str, str]:
    if not hasattr(leaf, "shape"):
        return {"type": type(leaf).__name__}
    found = _recompiles.describe_array(leaf)
    jax = sys.modules["jax"]
    if isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer):
        found |= {
            "weak type": str(getattr(leaf, "weak_type", False)),
            "sharding": str(leaf.sharding),
        }
    return found


PLUGIN = Jax
