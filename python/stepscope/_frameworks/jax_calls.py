"""Sees the script's calls of jitted functions, which run in C++ and offer no hook."""

import atexit
import functools
import os
import sys
from collections.abc import Callable
from types import CodeType, MethodType
from typing import Any

from .._calls import Calls
from .._steps import steps
from .base import replace

calls = Calls("jax")

# The ids that sys.monitoring reserves for no kind of tool.
_FREE_TOOL_IDS = (3, 4)


def install(jax: Any) -> None:
    replace(jax.stages.Compiled, "__call__", _call_compiled)
    replace(jax, "pmap", _watch_result)
    if not _monitor_calls(os.path.dirname(jax.__file__) + os.sep):
        replace(jax, "jit", _watch_result)
        script = vars(sys.modules["__main__"])
        script.update({name: _Watched(one) for name, one in script.items() if _is_jitted(one)})


def _is_jitted(function: object) -> bool:
    return type(function).__name__ == "PjitFunction"


def _name_of(function: object) -> str:
    return getattr(function, "__name__", "function")


def _call(name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    calls.enter(name)
    try:
        return function(*args, **kwargs)
    finally:
        calls.leave(name)


def _call_compiled(call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return _call(f"compiled {id(args[0])}", call, args, kwargs)


def _monitor_calls(jax_folder: str) -> bool:
    """On Python 3.12 and later. A call site is switched off once it calls anything else."""
    monitoring: Any = getattr(sys, "monitoring", None)
    free_ids = [one for one in _FREE_TOOL_IDS if monitoring and monitoring.get_tool(one) is None]
    if not free_ids:
        return False

    def jitted_name(function: Any) -> str | None:
        if type(function) is functools.partial:
            function = function.func
        if type(function) is MethodType:
            function = function.__func__
        return _name_of(function) if _is_jitted(function) else None

    def on_call(code: CodeType, offset: int, function: object, argument: object) -> object:
        name = jitted_name(function)
        # jax.numpy is made of jitted functions, which are operations and not steps.
        if (
            name is None
            or not steps.inferring
            or code.co_filename.startswith(jax_folder)
            or str(getattr(function, "__module__", "")).startswith("jax.")
        ):
            return monitoring.DISABLE
        calls.enter(name)
        return None

    def on_return(code: CodeType, offset: int, function: object, argument: object) -> None:
        if (name := jitted_name(function)) is not None:
            calls.leave(name)

    tool, events = free_ids[0], monitoring.events
    monitoring.use_tool_id(tool, "stepscope")
    monitoring.register_callback(tool, events.CALL, on_call)
    monitoring.register_callback(tool, events.C_RETURN, on_return)
    monitoring.register_callback(tool, events.C_RAISE, on_return)
    monitoring.set_events(tool, events.CALL)
    # Calls go on while Python takes this module apart.
    atexit.register(monitoring.set_events, tool, 0)
    return True


def _watch_result(transform: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    result = transform(*args, **kwargs)
    if not hasattr(result, "lower"):  # Called with options only, it returns a decorator.
        return functools.partial(_watch_result, result)
    is_operation = str(getattr(result, "__module__", "")).startswith("jax.")
    return result if is_operation else _Watched(result)


class _Watched:
    """Passes for the jitted function in all but type(): `.lower`, pickling and methods work."""

    __slots__ = ("__weakref__", "_function", "_name")
    _function: Any
    _name: str

    def __init__(self, function: Any) -> None:
        object.__setattr__(self, "_function", function)
        object.__setattr__(self, "_name", _name_of(function))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call(self._name, self._function, args, kwargs)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattribute__(self, name: str) -> Any:
        if name in ("_function", "_name", "__call__", "__get__", "__reduce_ex__"):
            return object.__getattribute__(self, name)
        return getattr(object.__getattribute__(self, "_function"), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._function, name, value)

    def __repr__(self) -> str:
        return repr(self._function)

    def __reduce_ex__(self, protocol: object) -> Any:
        """As the function itself, so that reading the pickle does not need this package."""
        return next, (iter([self._function]),)
