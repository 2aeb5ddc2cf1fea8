"""PyTorch's profiler belongs to the thread that starts it, and a second one crashes the process."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _failure, _native, _ranks
from .._imports import when_imported
from .._plugins import Options
from .._recording import recorder
from . import pytorch_input
from .base import Framework, guarded, record_calls, replace
from .pytorch_cuda import Cuda
from .pytorch_loop import Loop
from .pytorch_queue import CudaQueue


class PyTorch(Framework):
    name = "pytorch"
    oldest_version = (2, 1)
    needs_training_thread = True

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self._loop = Loop(module)
        self._cuda = Cuda(module)
        self._uses_cupti = False
        self._is_muted = False
        self._ranges = _OpenRanges(module.autograd.profiler.record_function)
        self._starting_thread: int | None = None
        self._script_profiles = False
        self._was_displaced = False
        self._has_recorded = False
        profilers = module.autograd.profiler
        replace(profilers.profile, "_prepare_trace", self._give_way)
        replace(profilers.profile, "__exit__", self._script_stops)
        for other in (profilers.emit_nvtx, profilers.emit_itt):
            self._give_way_to(other)
        when_imported("torch.autograd.profiler_legacy", lambda old: self._give_way_to(old.profile))

    def setup(self) -> None:
        torch = self.module
        self._loop.install()
        record_calls(torch.serialization, "save", "checkpoint")
        torch.save = torch.serialization.save
        self._cuda.install()
        with guarded("cannot follow the device's pace"):
            _native.keep_markers_uncompiled(torch._C._dynamo.eval_frame.set_eval_frame)
            self.queue = CudaQueue(torch, self._cuda.is_capturing_graph)
        pytorch_input.watch()
        if torch.distributed.is_available():
            _watch_process_group(torch.distributed)

    def has_begun(self) -> bool:
        return any(issubclass(type(one), self.module.nn.Module) for one in gc.get_objects())

    def before_exit(self) -> None:
        self._cuda.before_exit()

    def _stop_memory_factor(self, options: Options) -> float:
        is_detailed = options.with_stack or options.python_tracer_level or options.profile_memory
        return 10.5 if is_detailed else 7.5

    def _writes_files(self, options: Options) -> bool:
        return bool(self._activities(options))

    def _mute_main_thread(self) -> None:
        self._is_muted = True
        _native.call_on_main_thread(partial(self.module.autograd._enable_record_function, False))

    def is_in_use(self) -> bool:
        return self._loop.has_optimizer()

    def holds_cupti(self) -> bool:
        return self._script_profiles or self._cuda.is_any_thread_capturing()

    def _can_switch_now(self) -> bool:
        """Optimizers may step inside backward(), which would undo a start or a stop as it ends."""
        if self._was_displaced and self._script_profiles:
            return False  # Our stop would end theirs, which would then crash.
        return self.module._C._current_graph_task_id() == -1 and not self._cuda.is_capturing_graph()

    def _activities(self, options: Options) -> set[Any]:
        profiler = self.module.profiler
        host = profiler.ProfilerActivity.CPU
        activities = {host} if options.host_tracer_level > 0 else set()
        if options.device_tracer_level > 0:
            activities |= profiler.supported_activities() - {host}
        return activities

    def start(self, folder: str, options: Options) -> None:
        torch = self.module
        if self._script_profiles or torch.autograd.profiler._is_profiler_enabled:
            raise RuntimeError("the script's own profiler is running")
        if not (activities := self._activities(options)):
            return
        # ROCm's devices go by CUDA's name, but have no CUPTI.
        self._uses_cupti = torch.profiler.ProfilerActivity.CUDA in activities and bool(
            torch.version.cuda
        )
        if self._uses_cupti:
            self._cuda.before_start()
        session = torch.profiler.profile(
            activities=activities,
            record_shapes=options.record_shapes or options.host_tracer_level >= 3,
            profile_memory=options.profile_memory,
            with_stack=options.with_stack or options.python_tracer_level > 0,
        )
        self._ranges.end_on_this_thread()
        self._has_recorded = True
        self._call_as_ours(session.start)
        self.session = session
        self._ranges.follow()

    def _call_as_ours(self, start: Callable[[], object]) -> None:
        self._starting_thread = threading.get_ident()
        try:
            start()
        finally:
            self._starting_thread = None

    def stop(self, folder: str) -> None:
        if (session := self.take_session()) is None:
            return
        was_displaced, self._was_displaced = self._was_displaced, False
        try:
            self._unmute()
            self._ranges.unfollow()
            self._ranges.end_on_this_thread()
            if self._uses_cupti and (recording := recorder.current) is not None:
                recording.note = self._cuda.before_stop(job_goes_on=not recording.is_cut_short)
            if was_displaced:
                # Kineto crashes if it has no trace to stop.
                self._call_as_ours(session.profiler._prepare_trace)
            session.stop()
        except BaseException:
            # A profiler that is still on would fill the memory, and crash the exit.
            if self.module.autograd._profiler_enabled():
                self.module.autograd._disable_profiler()
            self.module.autograd.profiler._run_on_profiler_stop()
            raise
        try:
            if not was_displaced:
                session.export_chrome_trace(os.path.join(folder, "torch.pt.trace.json"))
        finally:
            # The session refers to itself, so its events would stay until a full collection.
            session.profiler = None

    def _unmute(self) -> None:
        if self._is_muted:
            self._is_muted = False
            _native.call_on_main_thread(None)
            self.module.autograd._enable_record_function(True)

    def forget_after_fork(self) -> None:
        self._cuda.forget_after_fork()
        if self._has_recorded:
            # Kineto's would wait for ever for a thread that only the parent has.
            _native.skip_destructors_at_exit()
        if self.session is not None:
            # Otherwise a data loader would record, for nobody, as long as it lives.
            self.module.autograd._enable_record_function(False)
            self._ranges.unfollow()
        super().forget_after_fork()

    def _give_way_to(self, profiler: Any) -> None:
        replace(profiler, "__enter__", self._give_way)
        replace(profiler, "__exit__", self._script_stops)

    def _give_way(self, start: Callable[..., Any], profiler: Any) -> Any:
        if self._starting_thread == threading.get_ident() or not profiler.enabled:
            return start(profiler)
        with recorder.giving_way():
            # Ours is still on if its thread, which alone can stop it, is waiting for this one.
            if self.session is not None and not self._was_displaced:
                with guarded("cannot make way for the script's profiler"):
                    self._displace(self.session.profiler)
            result = start(profiler)
            self._script_profiles = True
            self._ranges.follow()
            return result

    def _displace(self, ours: Any) -> None:
        """Ends the part of our session that all threads share, by joining it and then stopping."""
        self._was_displaced = True
        self.module.autograd._enable_profiler(ours.config(), ours.kineto_activities)
        self.module.autograd._disable_profiler()

    def _script_stops(self, stop: Callable[..., Any], profiler: Any, *exception: object) -> Any:
        try:
            return stop(profiler, *exception)
        finally:
            if profiler.enabled:
                self._ranges.unfollow()
                self._script_profiles = False


def _watch_process_group(distributed: Any) -> None:
    def note_rank(address: object) -> None:
        with guarded("cannot read the rank from PyTorch's process group"):
            if distributed.is_initialized():
                rank, size = distributed.get_rank(), distributed.get_world_size()
                _ranks.note(_ranks.Group(rank, size, str(address or "").partition("?")[0]))

    def initialize(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        note_rank(args[1] if len(args) > 1 else kwargs.get("init_method"))
        return result

    def destroy(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # In a `finally`, this fails the peers before this rank's own exception gets out.
        with guarded("cannot report an exception"):
            _failure.report(sys.exc_info()[1])
        return original(*args, **kwargs)

    for name, wrapper in (("init_process_group", initialize), ("destroy_process_group", destroy)):
        replace(distributed.distributed_c10d, name, wrapper)
        setattr(distributed, name, getattr(distributed.distributed_c10d, name))
    # init_device_mesh() makes the group under a name that it imported earlier.
    if (mesh := sys.modules.get("torch.distributed.device_mesh")) is not None:
        vars(mesh)["init_process_group"] = distributed.init_process_group
    note_rank(None)


class _OpenRanges:
    """The record_function ranges that began in a session, ours or the script's, and are open.

    One that ends during a later session writes into the first one's freed memory. So we end them
    before our session stops, and before it starts.
    """

    def __init__(self, range_type: Any) -> None:
        self._type = range_type
        self._originals: tuple[Any, Any] | None = None
        self._open: dict[int, tuple[int, Any]] = {}  # With the thread of each.

    def follow(self) -> None:
        self.unfollow()
        enter, leave = self._originals = self._type.__enter__, self._type.__exit__

        def __enter__(this: Any) -> Any:
            self._open[id(this)] = (threading.get_ident(), this)
            return enter(this)

        def __exit__(this: Any, *exception: object) -> Any:
            self._open.pop(id(this), None)
            return leave(this, *exception)

        self._type.__enter__, self._type.__exit__ = __enter__, __exit__

    def unfollow(self) -> None:
        if self._originals is not None:
            self._type.__enter__, self._type.__exit__ = self._originals
            self._originals = None

    def end_on_this_thread(self) -> None:
        """Ending a range twice is harmless."""
        ranges, self._open = self._open, {}
        for thread, one in reversed(list(ranges.values())):
            if thread == threading.get_ident():
                one.__exit__(None, None, None)


PLUGIN = PyTorch
