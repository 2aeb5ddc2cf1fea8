"""Tells the agent why the script is failing. Its exit status alone would not say."""

import os
import re
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

from . import _channel
from ._allocator import allocator
from ._signals import pass_on_if_scripts

_MAX_MESSAGE_CHARACTERS = 300

# What a rank, or a launcher, raises because another rank has gone.
_LOST_PEER_TYPES = (
    "ChildFailedError",
    "DistNetworkError",
    "ProcessExitedException",
    "ProcessRaisedException",
)
_LOST_PEER_WORDS = re.compile(
    r"(gloo|nccl|collective|coordination).*(closed by (remote )?peer|reset by peer|broken pipe"
    r"|socket closed|remote process|heartbeat|another task|(other|some) workers)",
    re.IGNORECASE | re.DOTALL,
)

Lines = Iterable[tuple[FrameType, int]]


def is_lost_peer(error: BaseException) -> bool:
    name = type(error).__name__
    return name in _LOST_PEER_TYPES or _LOST_PEER_WORDS.search(_text_of(error)[:4000]) is not None


def uncaught() -> BaseException | None:
    """The exception that ended the main script. Test runners and consoles set these names too."""
    entry = getattr(sys, "last_traceback", None)
    if entry is None or hasattr(sys, "ps1") or sys.flags.inspect:
        return None
    frame = entry.tb_frame
    is_outermost = (frame.f_globals.get("__name__"), frame.f_code.co_name) in (
        ("__main__", "<module>"),
        ("runpy", "_run_module_as_main"),
    )
    return getattr(sys, "last_value", None) if is_outermost else None


def report(error: BaseException | None, *, is_fatal: bool = False) -> None:
    """Unless it is fatal, it counts only if the process fails before it finishes another step."""
    while isinstance(error, SystemExit):
        error = error.__context__
    if error is None:
        return
    earlier = None if error.__suppress_context__ else error.__context__
    # A clean-up that finds its peers gone hides the exception that led to it.
    if earlier is not None and is_lost_peer(error):
        report(earlier, is_fatal=is_fatal)
        return
    text = _describe(error) + allocator.explain(f"{type(error).__name__} {_text_of(error)}")
    if isinstance(earlier, Exception):
        text += f" (while handling {_describe(earlier)})"
    is_interrupt = isinstance(error, KeyboardInterrupt)
    kind = "interrupt" if is_interrupt else "lost_peer" if is_lost_peer(error) else "exception"
    lines = reversed(list(traceback.walk_tb(error.__traceback__)))
    _send(kind, text, lines, is_fatal)


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception as fault:
        pass_on_if_scripts(fault)
        return ""


def _describe(error: BaseException) -> str:
    message = " ".join(_text_of(error).split())
    if len(message) > _MAX_MESSAGE_CHARACTERS:
        message = message[:_MAX_MESSAGE_CHARACTERS] + "..."
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _is_own_code(path: str) -> bool:
    others = (sysconfig.get_path("stdlib"), os.path.dirname(__file__))
    return not (
        path.startswith(("<frozen", *(folder + os.sep for folder in others)))
        or re.search(r"/(site|dist)-packages/|^<(?!stdin|string)", path)
    )


def _send(kind: str, text: str | None, innermost_first: Lines, is_fatal: bool) -> None:
    where: dict[str, str | int] = {}
    for frame, line in innermost_first:
        if _is_own_code(frame.f_code.co_filename):
            code = frame.f_code
            where = {"function": code.co_name, "file": code.co_filename, "line": line}
            break
    _channel.send("failure", kind=kind, text=text, time_ns=time.time_ns(), fatal=is_fatal, **where)


class _WatchedExit:
    """Passes for sys.exit or os._exit. Like them, and unlike a function, it binds to no object."""

    def __init__(self, module: Any, name: str) -> None:
        self.__wrapped__: Callable[..., None] = getattr(module, name)
        self.__module__, self.__name__ = module.__name__, name
        self.__doc__ = self.__wrapped__.__doc__

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        status = args[0] if args else kwargs.get("status")
        ends_process = self.__name__ == "_exit" or (
            threading.current_thread() is threading.main_thread()
        )
        try:
            if ends_process and status is not None and not (isinstance(status, int) and not status):
                # Launchers and Hydra catch the script's exception, and exit in its place.
                if isinstance(error := sys.exc_info()[1], Exception | KeyboardInterrupt):
                    report(error)
                else:
                    text = status[:_MAX_MESSAGE_CHARACTERS] if isinstance(status, str) else None
                    _send("exit", text, traceback.walk_stack(sys._getframe(1)), is_fatal=False)
        except Exception as fault:
            pass_on_if_scripts(fault)
        self.__wrapped__(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.__name__


def watch_exits() -> None:
    for module, name in ((sys, "exit"), (os, "_exit")):
        if not isinstance(getattr(module, name), _WatchedExit):
            setattr(module, name, _WatchedExit(module, name))


def watch_multiprocessing_child() -> None:
    """multiprocessing prints its target's exception, and drops it."""
    print_exc = traceback.print_exc
    if print_exc.__module__ == __name__:
        return

    def print_and_report(*args: Any, **kwargs: Any) -> None:
        if sys._getframe(1).f_globals.get("__name__") == "multiprocessing.process":
            report(sys.exc_info()[1], is_fatal=True)
        print_exc(*args, **kwargs)

    traceback.print_exc = print_and_report
