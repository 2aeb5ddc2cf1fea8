"""What the frameworks' plugins share."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from threading import get_ident
from time import perf_counter
from typing import Any, ClassVar

from .. import _loop_position, _native
from .._kernels import kernels
from .._log import describe, warn
from .._markers import Queue
from .._plugins import Options, Plugin
from .._recording import recorder
from .._signals import pass_on_if_scripts
from .._steps import steps


class Framework(Plugin):
    oldest_version: ClassVar[tuple[int, ...]]

    def __init__(self, module: Any) -> None:
        self.module = module
        self.session: Any = None
        self.queue: Queue | None = None

    def is_in_use(self) -> bool:
        """Whether the script has done more than import it."""
        raise NotImplementedError

    def has_begun(self) -> bool:
        """Whether the script may be about to take its first step. May be slow."""
        return self.is_in_use()

    def holds_cupti(self) -> bool:
        """Whether our tracer of kernels must not start now. Called on any thread."""
        raise NotImplementedError

    def leave_device(self) -> None:
        """Runs once the markers have stopped."""

    def before_exit(self) -> None:
        """Runs once any recording has stopped."""

    def _writes_files(self, options: Options) -> bool:
        return True

    def take_session(self) -> Any:
        session, self.session = self.session, None
        return session

    def forget_after_fork(self) -> None:
        """The child has a copy of the session but not its threads, so it must never be stopped."""
        _native.keep_for_ever(self.take_session())

    def mirror_step_markers(self, marker: Any) -> None:
        """Makes each `marker(name, step_num=n)` of the framework a step in our rings too."""
        initialize, leave = marker.__init__, marker.__exit__

        def __init__(this: Any, *args: Any, **kwargs: Any) -> None:
            if "step_num" in kwargs:
                # Ours comes first, because it may start the profiler that records theirs.
                self._begin_marked_step(this, args[0] if args else kwargs.get("name"), kwargs)
            initialize(this, *args, **kwargs)

        def __exit__(this: Any, *args: Any, **kwargs: Any) -> Any:
            result = leave(this, *args, **kwargs)
            if (mirror := this.__dict__.pop("_stepscope_mirror", None)) is not None:
                scope, recording = mirror
                if recording is not None:
                    recording.has_markers = True
                scope.end()
            return result

        marker.__init__ = functools.wraps(initialize)(__init__)
        marker.__exit__ = functools.wraps(leave)(__exit__)

    def _begin_marked_step(self, marker: Any, name: Any, arguments: dict[str, Any]) -> None:
        # Keras marks steps so only while it profiles them itself, inside the steps that we mark.
        if name == "Profiled batch":
            return
        steps.framework = self.name
        number: Any = arguments["step_num"]
        # Reading a number from a device would wait for the device.
        if type(number) is not int and not isinstance(number, Integral):
            number = _unread_numbers[name] = _unread_numbers.get(name, -1) + 1
        scope = _native.Trace(name, step_num=number)
        recording = recorder.current if self.session is not None else None
        is_traced = recording is not None and recording.options.host_tracer_level > 0
        marker._stepscope_mirror = (scope, recording if is_traced else None)


_unread_numbers: dict[str, int] = {}


@contextmanager
def guarded(what_fails: str) -> Iterator[None]:
    """For a framework's private calls on the script's thread, which any release may change."""
    try:
        yield
    except Exception as error:
        pass_on_if_scripts(error)
        warn(f"{what_fails}: {describe(error)}")


def version_of(text: object) -> tuple[int, ...]:
    """The leading numbers: (2, 16, 0) for "2.16.0-rc0", and () for what has none."""
    found = re.match(r"\d+(\.\d+)*", str(text))
    return tuple(map(int, found.group().split("."))) if found else ()


def replace(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Routes calls of owner.name through `wrapper`, which gets the original first."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, replacement)


def record_calls(
    owner: Any, name: str, category: str, counts: Callable[[Any, float], bool] | None = None
) -> None:
    """Makes each call of owner.name a scope, named by its category, unless it is inside another.

    A call beside the training thread is none, since no step waits for it.
    `counts` gets the call's result and its seconds, and says whether to keep the scope.
    """
    original = getattr(owner, name)
    inside = _threads_inside.setdefault(category, set())

    @functools.wraps(original)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        if (thread := get_ident()) in inside or is_in_background(thread):
            return original(*args, **kwargs)
        try:
            inside.add(thread)
            with _native.Trace(category) as scope:
                if counts is None:
                    return original(*args, **kwargs)
                start = perf_counter()
                result = original(*args, **kwargs)
                if not counts(result, perf_counter() - start):
                    scope.cancel()
                return result
        finally:
            inside.discard(thread)

    setattr(owner, name, recorded)


_threads_inside: dict[str, set[int]] = {}


def is_in_background(thread: int) -> bool:
    """Whether it is another thread that takes the steps."""
    position = _loop_position._at_a_step
    return position is not None and position[0] != thread


def give_way(start: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For `replace`, around what starts the script's own profiler."""
    with recorder.giving_way():
        return start(*args, **kwargs)


def give_way_for_good(start_server: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For `replace`, around what starts the framework's own server, whose captures we never see."""
    with recorder.lock:
        if kernels.is_wanted():
            warn("the script starts its own profiler's server, so only that records kernels")
        kernels.make_way(for_good=True)
    return start_server(*args, **kwargs)
