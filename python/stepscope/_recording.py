"""Runs a plugin's profiler for one capture at a time.

The agent's requests come on the host thread. A recording of so many steps, or one whose plugin
needs the training thread, is started and stopped by that thread instead, between two steps.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import _channel
from ._log import describe
from ._plugins import Options, Plugin
from ._steps import is_evaluation, steps

#: How long another thread waits for the training thread to reach the end of its step.
_PATIENCE_SECONDS = 10.0


class Recording:
    def __init__(self, request: _channel.Message, plugin: Plugin) -> None:
        self.id = request.fields["id"]
        self.folder = request.fields["folder"]
        self.start_ns = request.number("start_ns")
        self.wanted_steps = request.number("steps")
        defaults = Options._field_defaults.items()
        self.options = Options(
            **{key: type(value)(request.number(key, value)) for key, value in defaults}
        )
        self.plugin = plugin
        self.between_steps = plugin.needs_training_thread or self.wanted_steps > 0
        self.thread: int | None = None  # The one that started it.
        self.step_counts: dict[str, int] = {}
        self.has_markers = False
        self.must_stop = False
        self.why_cut_short: str | None = None
        self.ended = threading.Event()

    def may_stop_here(self) -> bool:
        return not self.plugin.needs_training_thread or self.thread == threading.get_ident()


class _StopAtThreadExit:
    """Lives in a thread's locals. A profiler bound to a thread must not outlive it."""

    def __init__(self, recorder: "Recorder") -> None:
        self._recorder = recorder

    def __del__(self) -> None:
        recording = self._recorder.current
        if recording is not None and recording.thread == threading.get_ident():
            self._recorder.cut_short("the training thread ended")


class Recorder:
    def __init__(self) -> None:
        self.current: Recording | None = None
        self.last_error: str | None = None
        self._lock = threading.RLock()
        self._locals = threading.local()

    # On the host thread.

    def request(self, request: _channel.Message, plugin: Plugin | None) -> None:
        with self._lock:
            if plugin is None or self.current is not None:
                why = "an earlier capture has not ended" if plugin else "no framework is in use"
                _channel.send("stopped", id=request.fields["id"], time_ns=time.time_ns(), error=why)
                return
            self.current = Recording(request, plugin)
            if self.current.between_steps:
                steps.observe(self)

    def start_if_due(self) -> float | None:
        """Returns the seconds until it should be called again, if it should."""
        recording = self.current
        if recording is None or recording.between_steps or recording.thread is not None:
            return None
        if (early_ns := recording.start_ns - time.time_ns()) > 0:
            return early_ns / 1e9
        self._start(recording)
        return None

    def request_stop(self, capture_id: str) -> None:
        with self._lock:
            recording = self.current
            if recording is None or recording.id != capture_id:
                return
            recording.must_stop = True
            if recording.thread is None:
                self._finish(recording, "no step began during the capture")
            elif recording.may_stop_here():
                self._stop(recording)

    # On the training thread.

    def step_begins(self, name: str) -> None:
        recording = self.current
        if recording is None:
            return
        counts = recording.wanted_steps > 0 and not (steps.has_trained and is_evaluation(name))
        self.pass_safe_point(may_start=counts or recording.wanted_steps == 0)
        if counts and recording.thread is not None:
            recording.step_counts.setdefault(name, 0)

    def step_ended(self, name: str) -> None:
        recording = self.current
        if recording is not None and name in recording.step_counts:
            recording.step_counts[name] += 1
            recording.must_stop |= recording.step_counts[name] >= recording.wanted_steps
        self.pass_safe_point(may_start=False)

    def pass_safe_point(self, may_start: bool) -> None:
        recording = self.current
        if recording is None or not recording.between_steps:
            return
        if not recording.plugin._can_switch_now():
            return
        if recording.thread is None:
            if may_start and time.time_ns() >= recording.start_ns:
                self._start(recording)
        elif recording.must_stop and recording.may_stop_here():
            self._stop(recording)

    # On any thread.

    def cut_short(self, why: str) -> None:
        """Ends the recording, and keeps what it has."""
        with self._lock:
            recording = self.current
            if recording is None:
                return
            if not recording.must_stop:
                recording.must_stop, recording.why_cut_short = True, why
            if recording.thread is None:
                self._finish(recording, why)
            elif recording.may_stop_here():
                self._stop(recording)
        recording.ended.wait(_PATIENCE_SECONDS)

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """The script starts its own profiler in the block, and no recording can meanwhile."""
        why = "the script started its own profiler"
        self.cut_short(why)
        with self._lock:
            if self.current is not None and self.current.may_stop_here():
                self.cut_short(why)
            yield

    def forget_after_fork(self) -> None:
        self.current = None
        self._lock = threading.RLock()
        steps.observe(None)

    def _start(self, recording: Recording) -> None:
        with self._lock:
            if recording is not self.current or recording.thread is not None:
                return
            start_ns = time.time_ns()
            try:
                recording.plugin.start(recording.folder, recording.options)
            except Exception as error:
                self._finish(recording, f"the profiler did not start: {describe(error)}")
                return
            recording.thread = threading.get_ident()
            if recording.plugin.needs_training_thread and not vars(self._locals):
                self._locals.guard = _StopAtThreadExit(self)
            _channel.send("started", id=recording.id, time_ns=start_ns)

    def _stop(self, recording: Recording) -> None:
        with self._lock:
            if recording is not self.current:
                return
            end_ns = time.time_ns()
            why = recording.why_cut_short
            try:
                recording.plugin.stop(recording.folder)
            except Exception as error:
                why = f"the profiler's data is lost: {describe(error)}"
                recording.has_markers = False
            finally:
                self._finish(recording, why, end_ns)

    def _finish(self, recording: Recording, error: str | None, end_ns: int | None = None) -> None:
        self.current, self.last_error = None, error
        steps.observe(None)
        _channel.send(
            "stopped",
            id=recording.id,
            time_ns=end_ns or time.time_ns(),
            error=error,
            has_steps=recording.has_markers,
        )
        recording.ended.set()


recorder = Recorder()
