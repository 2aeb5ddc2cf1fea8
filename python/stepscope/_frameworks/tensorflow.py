"""TensorFlow's profiler works from any thread."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .. import _ranks, _recompiles
from .._calls import Calls
from .._imports import when_imported
from .._plugins import Options
from .._steps import steps
from .._trace_budget import compiles
from .base import Framework, give_way, give_way_for_good, guarded, record_calls, replace

calls = Calls("tensorflow")


def _internal(name: str) -> Any:
    """Importing TensorFlow has loaded all that we ask for."""
    return sys.modules["tensorflow.python." + name]


class TensorFlow(Framework):
    name = "tensorflow"
    oldest_version = (2, 4)

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        # A session of our own, so that the script's stop() never finds it.
        bindings = _internal("profiler.profiler_v2")._pywrap_profiler
        self._session_type = bindings.ProfilerSession
        self._start_session = self._session_type.start
        replace(self._session_type, "start", give_way)
        replace(bindings, "start_server", give_way_for_good)

    def setup(self) -> None:
        self.mirror_step_markers(self.module.profiler.experimental.Trace)
        _watch_calls(_internal("eager.def_function").Function)
        record_calls(_internal("data.ops.iterator_ops").OwnedIterator, "__next__", "input")
        replace(_internal("framework.func_graph"), "func_graph_from_py_func", _time_compile)
        record_calls(self.module.train.CheckpointManager, "save", "checkpoint")
        for method in ("save", "write"):
            record_calls(self.module.train.Checkpoint, method, "checkpoint")
        when_imported("tensorflow.python.distribute.input_lib", _watch_distributed_input)
        when_imported("tensorflow.python.distribute.collective_all_reduce_strategy", _watch_ranks)

    def _stop_memory_factor(self, options: Options) -> float:
        return 4.5

    def is_in_use(self) -> bool:
        context = _internal("eager.context").context_safe()
        return bool(getattr(context, "_initialized", False))

    def holds_cupti(self) -> bool:
        return _internal("profiler.profiler_v2")._profiler is not None

    def start(self, folder: str, options: Options) -> None:
        session = self._session_type()
        levels = {
            "host_tracer_level": max(options.host_tracer_level, 3 * options.record_shapes),
            "device_tracer_level": options.device_tracer_level,
            "python_tracer_level": max(options.python_tracer_level, int(options.with_stack)),
        }
        self._start_session(session, folder, levels)
        self.session = session

    def stop(self, folder: str) -> None:
        self.take_session().export_to_tb()


def _watch_calls(function_type: Any) -> None:
    call = function_type.__call__

    @functools.wraps(call)
    def __call__(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if steps.paused:
            return call(function, *args, **kwargs)
        name = str(getattr(function, "_name", "function"))
        calls.enter(name)
        try:
            return call(function, *args, **kwargs)
        finally:
            calls.leave(name)

    function_type.__call__ = __call__


def _time_compile(trace: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with compiles.scope(**_explain()):
        return trace(*args, **kwargs)


def _explain() -> dict[str, object]:
    if compiles.begun != compiles.ended:
        return {}
    with guarded("cannot tell why TensorFlow traces again"):
        for frame in _recompiles.callers():
            if frame.f_code.co_name == "__call__" and frame.f_globals is globals():
                call = frame.f_locals
                function = call["function"].python_function
                signature: _recompiles.Signature = {}
                for pair in _recompiles.by_name(function, call["args"], call["kwargs"]).items():
                    _describe(*pair, signature)
                return _recompiles.explain(function, call["function"], signature)
    return {}


def _describe(path: str, value: Any, signature: _recompiles.Signature) -> None:
    if isinstance(value, dict | list | tuple):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            _describe(f"{path}[{key!r}]", part, signature)
    elif hasattr(value, "dtype") and hasattr(value, "shape") and value.shape != None:  # noqa: E711
        signature[path] = _recompiles.describe_array(value)
    elif hasattr(value, "_type_spec"):
        signature[path] = {"type": str(value._type_spec)}
    else:
        signature[path] = _recompiles.describe_constant(value)


def _watch_ranks(module: Any) -> None:
    def initialize(original: Callable[..., Any], strategy: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(strategy, *args, **kwargs)
        with guarded("cannot read TensorFlow's task index"):
            if strategy._task_type != "evaluator":
                _ranks.note(_ranks.Group(strategy._id_in_cluster, strategy._num_workers, ""))
        return result

    replace(module.CollectiveAllReduceExtended, "_initialize_multi_worker", initialize)


def _watch_distributed_input(module: Any) -> None:
    record_calls(module.DistributedIteratorBase, "__next__", "input")


PLUGIN = TensorFlow
