"""Why a function is compiled again, and where: the arguments of its `compile` scope.

All of this runs only while a compiler does. It reads the frames of the call that compiles, so
other calls need no hook.
"""

import inspect
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ._failure import _is_own_code

_MAX_REASON_CHARACTERS = 300
_MAX_FUNCTIONS = 1024

#: What a compiler goes by in each argument: {"batch['x']": {"shape": "(8, 4)", ...}, ...}
Signature = dict[str, dict[str, str]]


class _Compiled(NamedTuple):
    signature: Signature
    function: Callable[[], object] | None  # A weak reference.


_latest: dict[object, _Compiled] = {}


def callers() -> Iterator[FrameType]:
    frame = sys._getframe().f_back
    while frame is not None:
        yield frame
        frame = frame.f_back


def _own_caller() -> FrameType | None:
    return next((one for one in callers() if _is_own_code(one.f_code.co_filename)), None)


def arguments(reason: str, code: CodeType | None, line: int | None = None) -> dict[str, object]:
    """The place is the compiled function if that is the user's, and otherwise its caller."""
    found: dict[str, object] = {"reason": " ".join(reason.split())[:_MAX_REASON_CHARACTERS]}
    caller = _own_caller()
    if code is None or not _is_own_code(code.co_filename):
        if caller is None:
            return found
        code, line, caller = caller.f_code, caller.f_lineno, None
    if caller is not None:
        found["called_at"] = f"{caller.f_code.co_filename}:{caller.f_lineno}"
    # torch.compile makes a function of what follows each break in a graph.
    function = re.sub(r"torch_dynamo_resume_in_|_at_\d+", "", code.co_name)
    return found | {"function": function, "file": code.co_filename, "line": line or _line_of(code)}


def _line_of(code: CodeType) -> int:
    """That of its `def`, where the code's first line is a decorator's."""
    import linecache

    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :][:20]
    if not lines or not lines[0].lstrip().startswith("@"):
        return code.co_firstlineno
    offsets = (offset for offset, text in enumerate(lines) if re.match(r"\s*def\s", text))
    return code.co_firstlineno + next(offsets, 0)


def code_of(function: Any) -> CodeType | None:
    for _ in range(8):
        inner = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
        function = function if inner is None else inner
    code = getattr(function, "__code__", None)
    return code if isinstance(code, CodeType) else None


def by_name(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the order of the call."""
    code = code_of(function)
    names = code.co_varnames[inspect.ismethod(function) : code.co_argcount] if code else ()
    named = {names[i] if i < len(names) else f"argument {i}": one for i, one in enumerate(args)}
    return named | kwargs


def describe_array(value: Any) -> dict[str, str]:
    dtype = getattr(value.dtype, "name", value.dtype)
    return {"shape": str(tuple(value.shape)), "dtype": str(dtype)}


def describe_constant(value: object) -> dict[str, str]:
    """An object's own repr() may be slow, or wait for a device."""
    if isinstance(value, tuple) and len(value) <= 8:
        return {"value": f"({', '.join(describe_constant(one)['value'] for one in value)})"}
    is_plain = value is None or isinstance(value, bool | int | float | str)
    return {"value": repr(value)[:60] if is_plain else f"{type(value).__name__} at {id(value):#x}"}


def explain(function: Any, holder: object, signature: Signature) -> dict[str, object]:
    """Empty the first time. `holder` is the object that the framework keeps its results for."""
    code = code_of(function)
    name = getattr(function, "__name__", "the function")
    is_own = code is not None and _is_own_code(code.co_filename)
    # A library's function, such as an operator, serves many callers.
    caller = None if is_own else _own_caller()
    key = (code, name, caller and (caller.f_code, caller.f_lasti))
    if len(_latest) == _MAX_FUNCTIONS:
        _latest.clear()
    earlier = _latest.get(key)
    is_weak = hasattr(type(holder), "__weakref__") or inspect.isroutine(holder)
    _latest[key] = _Compiled(signature, weakref.ref(holder) if is_weak else None)
    if earlier is None:
        return {}
    reason = _difference(earlier.signature, signature)
    if reason is None and earlier.function is not None and earlier.function() is not holder:
        reason = "it is made anew, so what was compiled for it is not found"
    if reason is None:
        return {}
    return arguments(reason if is_own else f"in {name}, {reason}", code)


def _difference(old: Signature, new: Signature) -> str | None:
    if gained := [path for path in new if path not in old]:
        return f"the arguments now have {gained[0]}"
    if lost := [path for path in old if path not in new]:
        return f"the arguments no longer have {lost[0]}"
    changes = []
    for path, now in new.items():
        before = old[path]
        if (aspect := next((key for key in now if now[key] != before.get(key)), None)) is None:
            continue
        if aspect in before:
            changes.append(f"the {aspect} of {path} changed from {before[aspect]} to {now[aspect]}")
        else:
            changes.append(f"the type of {path} changed")
    return "; ".join(changes[:2]) or None
