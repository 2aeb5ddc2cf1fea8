"""Runs a plugin's profiler for one capture at a time.

The agent's requests come on the host thread. A recording of so many steps, or one whose plugin
needs the training thread, is started and stopped by that thread instead, between two steps. So is
one that reaches its budget.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from . import _channel, _native, _signals
from ._kernels import kernels
from ._log import describe, warn
from ._plugins import Options, Plugin
from ._steps import is_evaluation, steps
from ._trace_budget import TraceBudget

#: How long another thread waits for the training thread to reach the end of its step.
_STEP_TIMEOUT_SECONDS = 10.0
_BUDGET_POLL_SECONDS = 0.05


def _options_of(request: _channel.Message) -> Options:
    given: dict[str, Any] = {
        key: type(value)(request.number(key, value))
        for key, value in Options._field_defaults.items()
        if isinstance(value, int)
    }
    if advanced := request.fields.get("advanced_configuration"):
        import json

        given["advanced_configuration"] = json.loads(advanced)
    return Options(**given)


class Recording:
    def __init__(self, request: _channel.Message, plugin: Plugin) -> None:
        self.request = request
        self.id = request.fields["id"]
        self.folder = request.fields["folder"]
        self.start_ns = request.number("start_ns")
        self.wanted_steps = request.number("steps")
        self.options = _options_of(request)
        self.plugin = plugin
        self.between_steps = plugin.needs_training_thread or self.wanted_steps > 0
        self.thread: int | None = None  # The one that started it.
        self.step_counts: dict[str, int] = {}
        self.has_markers = False
        self.must_stop = False
        self.is_cut_short = False
        self.why_cut_short: str | None = None
        self.budget: TraceBudget | None = None
        self.spent_ns: int | None = None  # When the budget ended the ops.
        self.note: str | None = None  # For the user, from the plugin.
        self.ended = threading.Event()

    def may_stop_here(self) -> bool:
        is_its_thread = self.thread == threading.get_ident()
        return (is_its_thread or not self.plugin.needs_training_thread) and self.can_switch()

    def can_switch(self) -> bool:
        try:
            return self.plugin._can_switch_now()
        except Exception as error:
            _signals.pass_on_if_scripts(error)
            warn(f"cannot tell when {self.plugin.name}'s profiler may stop: {describe(error)}")
            return self.thread is not None

    def open_budget(self) -> None:
        if (factor := self.plugin._stop_memory_factor(self.options)) is not None:
            step_seconds = self.request.number("usual_step_ns") / 1e9
            self.budget = TraceBudget(self.request.number("budget_mb"), factor, step_seconds)
            if self.between_steps:
                self.budget.begins_at_boundary()

    def uninterrupted(self) -> AbstractContextManager[None]:
        """A user's plugin may take any time, so signals never wait for one."""
        is_bounded = self.plugin._stop_memory_factor(self.options) is not None
        return _signals.postponed() if is_bounded else nullcontext()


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
        #: Held while any profiler starts or stops.
        self.lock = threading.RLock()
        self._locals = threading.local()

    # On the host thread.

    def request(self, request: _channel.Message, plugin: Plugin | None) -> None:
        with self.lock:
            if plugin is None or self.current is not None:
                why = "an earlier capture has not ended" if plugin else "no framework is in use"
                _channel.send("stopped", id=request.fields["id"], time_ns=time.time_ns(), error=why)
                return
            self.current = Recording(request, plugin)
            steps.observe(self)

    def poll(self) -> float | None:
        """Returns the seconds until it should be called again, if it should."""
        recording = self.current
        if recording is None:
            return None
        if recording.thread is None and not recording.between_steps:
            if (early_ns := recording.start_ns - time.time_ns()) > 0:
                return early_ns / 1e9
            self._start(recording)
        budget = recording.budget
        if budget is not None and recording.spent_ns is None and budget.is_spent_without_boundary():
            self._end_ops_in_mid_step(recording)
        return _BUDGET_POLL_SECONDS

    def _end_ops_in_mid_step(self, recording: Recording) -> None:
        with self.lock:
            if recording is not self.current:
                return
            recording.must_stop, recording.spent_ns = True, time.time_ns()
            if recording.may_stop_here():
                self._stop(recording)
            elif recording.thread == threading.main_thread().ident:
                recording.plugin._mute_main_thread()

    def request_stop(self, capture_id: str) -> None:
        with self.lock:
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
        if recording is None:
            return
        if name in recording.step_counts:
            recording.step_counts[name] += 1
            recording.must_stop |= recording.step_counts[name] >= recording.wanted_steps
        budget = recording.budget
        if budget is not None and not recording.must_stop and budget.is_spent_at_boundary():
            recording.must_stop = recording.between_steps = True
            recording.spent_ns = time.time_ns()
        self.pass_safe_point(may_start=False)

    def pass_safe_point(self, may_start: bool) -> None:
        recording = self.current
        if recording is None or not recording.between_steps:
            return
        if recording.thread is None:
            if may_start and time.time_ns() >= recording.start_ns and recording.can_switch():
                self._start(recording)
        elif recording.must_stop and recording.may_stop_here():
            self._stop(recording)

    # On any thread.

    def is_tracing(self) -> bool:
        recording = self.current
        return recording is not None and recording.thread is not None

    def cut_short(self, why: str) -> None:
        """Ends the recording, and keeps what it has."""
        with self.lock:
            recording = self.current
            if recording is None:
                return
            recording.is_cut_short = True
            if not recording.must_stop:
                recording.must_stop, recording.why_cut_short = True, why
            if recording.thread is None:
                self._finish(recording, why)
            elif recording.may_stop_here():
                self._stop(recording)
        if recording.thread != threading.get_ident():
            recording.ended.wait(_STEP_TIMEOUT_SECONDS)

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """The script starts its own profiler in the block, and no recording can meanwhile."""
        why = "the script started its own profiler"
        self.cut_short(why)
        with self.lock:
            if self.current is not None and self.current.may_stop_here():
                self.cut_short(why)
            kernels.make_way()
            yield

    def forget_after_fork(self) -> None:
        self.current = None
        self.lock = threading.RLock()
        steps.observe(None)

    def _start(self, recording: Recording) -> None:
        with recording.uninterrupted(), self.lock:
            if recording is not self.current or recording.thread is not None:
                return
            start_ns = time.time_ns()
            try:
                if not kernels.make_way():
                    raise TimeoutError("CUPTI does not answer")
                recording.plugin.start(recording.folder, recording.options)
            except BaseException as error:
                self._finish(recording, f"the profiler did not start: {describe(error)}")
                _pass_on_unless_ours(error)
                return
            recording.thread = threading.get_ident()
            recording.open_budget()
            if recording.plugin.needs_training_thread and not vars(self._locals):
                self._locals.guard = _StopAtThreadExit(self)
            _channel.send("started", id=recording.id, time_ns=start_ns)

    def _stop(self, recording: Recording) -> None:
        with recording.uninterrupted(), self.lock:
            if recording is not self.current:
                return
            end_ns = time.time_ns()
            try:
                recording.plugin.stop(recording.folder)
            except BaseException as error:
                self._finish(recording, f"the profiler's data is lost: {describe(error)}", end_ns)
                _pass_on_unless_ours(error)
                return
            if recording.budget is not None:
                _native.trim_heap()
            self._finish(recording, recording.why_cut_short, end_ns, has_stopped=True)

    def _finish(
        self,
        recording: Recording,
        error: str | None,
        end_ns: int | None = None,
        has_stopped: bool = False,
    ) -> None:
        self.current = None
        steps.observe(None)
        expects_files = has_stopped and recording.plugin._writes_files(recording.options)
        _channel.send(
            "stopped",
            id=recording.id,
            time_ns=end_ns or time.time_ns(),
            error=error,
            note=recording.note,
            spent_ns=recording.spent_ns,
            has_steps=has_stopped and recording.has_markers,
            is_lost=not has_stopped,
            expects_files=expects_files,
        )
        recording.ended.set()


def _pass_on_unless_ours(error: BaseException) -> None:
    if not isinstance(error, Exception) or _signals.is_from_handler(error):
        raise error


recorder = Recorder()
