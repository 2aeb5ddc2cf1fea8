"""Keeps the script's signal handlers whole while our code is on the main thread.

Python runs a handler between any two bytecodes, so its exception may surface inside ours. It is
how a job hears of its pre-emption, and must never be taken for a failure of ours.
"""

import functools
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType
from typing import Any

from . import _native

Handler = Callable[[int, FrameType | None], object]


def _handlers() -> dict[int, Handler]:
    found = ((int(number), signal.getsignal(number)) for number in signal.valid_signals())
    return {number: handler for number, handler in found if callable(handler)}


def _code_of(handler: Any) -> CodeType | None:
    while isinstance(handler, functools.partial):
        handler = handler.func
    call = getattr(type(handler), "__call__", None)  # noqa: B004
    return getattr(handler, "__code__", None) or getattr(call, "__code__", None)


def _was_given_its_caller(frame: FrameType, caller: FrameType) -> bool:
    """A handler gets the frame that it interrupts, which finds one that has uninstalled itself."""
    values = list(frame.f_locals.values())
    values += [item for value in values if type(value) is tuple for item in value[:4]]
    return any(value is caller for value in values)


def is_from_handler(error: BaseException) -> bool:
    """Whether a signal handler raised it, or the exception that it was raised in place of."""
    if threading.current_thread() is not threading.main_thread():
        return False
    codes = {_code_of(handler) for handler in _handlers().values()}
    for link in (error, error.__cause__):
        entry = link.__traceback__ if link is not None else None
        caller = None
        while entry is not None:
            frame = entry.tb_frame
            if frame.f_code in codes or (caller and _was_given_its_caller(frame, caller)):
                return True
            caller, entry = frame, entry.tb_next
    return False


def pass_on_if_scripts(error: BaseException) -> None:
    """Every `except` of ours that can run on the main thread calls this first."""
    if is_from_handler(error):
        raise error


class _Postponed:
    """Stands in for a handler. The same signal a second time gets through, as a second Ctrl-C."""

    def __init__(self, number: int, handler: Handler) -> None:
        self._number, self._handler = number, handler
        self._arrivals: list[FrameType | None] = []
        self._is_over = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self._is_over or self._arrivals:
            self._handler(number, frame)
        else:
            self._arrivals.append(frame)

    def end(self) -> None:
        self._is_over = True
        try:
            if signal.getsignal(self._number) is self:
                _native.swap_signal_handler(signal.signal, self._number, self._handler)
        finally:
            if self._arrivals:
                self._handler(self._number, self._arrivals.pop())


@contextmanager
def postponed() -> Iterator[None]:
    """Runs the handlers after the block, as if it were one call into C.

    A framework's profiler that is interrupted half way may lose its data, or stay on.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number, handler in _handlers().items():
                stand_in = _Postponed(number, handler)
                stack.callback(stand_in.end)
                try:
                    _native.swap_signal_handler(signal.signal, number, stand_in)
                except ValueError as error:  # An embedded Python may have another main thread.
                    pass_on_if_scripts(error)
        yield
