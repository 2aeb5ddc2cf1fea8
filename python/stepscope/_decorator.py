import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from ._native import Trace

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def trace(name: Function, /) -> Function: ...
@overload
def trace(name: str | None = None, /, **arguments: object) -> Callable[[Function], Function]: ...
def trace(name: Callable[..., Any] | str | None = None, /, **arguments: object) -> Any:
    """Records each call of a function as a scope: `@trace`, or `@trace("name", key=value)`.

    A generator's scope is each stretch in which it runs, and a coroutine's is its whole life.
    """
    if callable(name):
        return _traced(name, None, arguments)
    return lambda function: _traced(function, name, arguments)


def _traced(function: Function, name: str | None, arguments: dict[str, object]) -> Function:
    import inspect

    label = name or getattr(function, "__qualname__", None) or type(function).__qualname__

    def call(*args: Any, **kwargs: Any) -> Any:
        with Trace(label, **arguments):
            return function(*args, **kwargs)

    async def await_call(*args: Any, **kwargs: Any) -> Any:
        with Trace(label, **arguments):
            return await function(*args, **kwargs)

    def iterate(*args: Any, **kwargs: Any) -> Any:
        generator = function(*args, **kwargs)
        resume, value = generator.send, None
        while True:
            try:
                with Trace(label, **arguments):
                    item = resume(value)
            except StopIteration as end:
                return end.value
            try:
                resume, value = generator.send, (yield item)
            except BaseException as thrown:  # GeneratorExit too, which closes it.
                resume, value = generator.throw, thrown

    wrapper: Callable[..., Any] = call
    if inspect.iscoroutinefunction(function):
        wrapper = await_call
    elif inspect.isgeneratorfunction(function):
        wrapper = iterate
    return cast(Function, functools.wraps(function)(wrapper))
