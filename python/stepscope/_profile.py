"""Capture from code."""

import itertools
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _channel, _frameworks, _runtime
from ._host import Host
from ._log import warn
from ._plugins import Options
from ._recording import recorder
from ._steps import TRAIN, steps

_TIMEOUT_SECONDS = 600.0
_numbers = itertools.count(1)


class Capture:
    """What `profile` made. After its block, `path` is the capture's folder, or `error` says why."""

    def __init__(self) -> None:
        self.path: str | None = None
        self.error: str | None = None
        self._message: str | None = None
        self._began = threading.Event()
        self._ended = threading.Event()

    def _hear(self, message: _channel.Message) -> None:
        if message.kind == "captured":
            self.path, self.error = message.fields.get("path"), message.fields.get("error")
            self._message = message.fields.get("message") or None
            self._ended.set()
        self._began.set()

    def _wait(self, event: threading.Event, host: Host) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not event.wait(0.002):
            # This is the training thread, which some profilers need.
            recorder.pass_safe_point(may_start=True)
            if not host.thread.is_alive() or time.monotonic() > deadline:
                self.error = "the agent did not answer"
                self._ended.set()
                return


@contextmanager
def profile(
    logdir: str | os.PathLike[str] | None = None, *, trace_budget_mb: int = 0, **options: Any
) -> Iterator[Capture]:
    """Captures this process during a `with` block, into `logdir` or else the job's.

    `options` are the fields of `Options`. `trace_budget_mb` is the memory that the framework's
    tracer may take; 0 selects the job's. It calls `init` if need be. A failure is a warning.
    """
    chosen = Options(**options)
    advanced = _as_json(chosen.advanced_configuration)
    capture = Capture()
    host = _runtime.current_host() if _runtime.init() else None
    if host is None:
        capture.error = "recording is off"
        yield capture
        return

    capture_id = str(next(_numbers))
    host.listeners[capture_id] = capture._hear
    _drop_inferred_step()
    try:
        settings = {
            **chosen._asdict(),
            "trace_budget_mb": trace_budget_mb,
            "advanced_configuration": advanced,
        }
        _channel.send("capture", id=capture_id, logdir=_absolute(logdir), **settings)
        capture._wait(capture._began, host)
        if steps.inferring and not steps.paused and _frameworks.any_imported():
            steps.ensure(TRAIN, None)
        yield capture
    finally:
        if host is _runtime.current_host():  # Otherwise this is a forked child, or it shut down.
            _drop_inferred_step()
            if not capture._ended.is_set():
                _channel.send("finish", id=capture_id)
                capture._wait(capture._ended, host)
            del host.listeners[capture_id]
            if (fault := capture.error or capture._message) is not None:
                warn(f"profile: {fault}")


def _drop_inferred_step() -> None:
    """It would hold the wait for the agent, and be cut by the capture's edge."""
    if not steps.paused:
        steps.cancel()


def _absolute(logdir: str | os.PathLike[str] | None) -> str | None:
    if logdir is None:
        return None
    path = os.fspath(logdir)
    return path if "://" in path else os.path.abspath(path)


def _as_json(settings: Mapping[str, object]) -> str:
    if not settings:
        return ""
    import json

    return json.dumps(dict(settings))
