"""Joins the agent, and leaves it."""

import atexit
import functools
import gc
import os
import re
import sys
import threading
import warnings

from . import _channel, _failure, _frameworks, _native, _planned_capture, _ranks, _ray
from ._calls import in_data_loader
from ._frameworks import keras_loops
from ._host import Host, live_threads
from ._kernels import kernels
from ._log import describe, warn
from ._markers import Queue, markers
from ._plugins import FRAMEWORK_NAMES, NATIVE, Plugin, WsgiApplication, find_registered
from ._program import program_path
from ._recording import recorder
from ._signals import pass_on_if_scripts
from ._steps import steps


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.host: Host | None = None
        self.plugins: dict[str, Plugin] = {}  # The user's own.
        self.chosen: str | None = None  # The built-in one that `init` was given.


_state = _State()
_has_handlers = False


def init(
    plugin: str | None = None,
    *,
    logdir: str | os.PathLike[str] | None = None,
    gpu_kernels: bool = False,
) -> bool:
    """Starts recording, and lets captures reach this process. Returns whether it could.

    `plugin` is "tensorflow", "jax", "pytorch", "native" (no framework) or a registered name. With
    none, the framework is whichever the script uses. An unknown plugin or a bad route raises
    ValueError; any other failure is a warning, and the script runs on unprofiled.

    `gpu_kernels` records a GPU's kernels all the time, which slows a job of many small ones.
    """
    registered = None if plugin is None else find_registered(plugin)
    if is_disabled():
        return False
    with _state.lock:
        kernels.is_asked_for |= gpu_kernels
        if plugin is not None and registered is None:
            _state.chosen = plugin
        if _state.chosen != NATIVE:
            _watch_frameworks()
        if plugin in FRAMEWORK_NAMES:
            _frameworks.warn_unless_installed(plugin)
        host = _state.host or _join(logdir)
        if host is None:
            return False
        _announce_framework()
        return registered is None or _add_plugin(host, registered)


def shutdown() -> None:
    """Ends any capture and stops recording. Leaving the process does the same."""
    _leave(is_exiting=False)


def _leave_at_exit() -> None:
    error = _failure.uncaught()
    if error is not None and steps.before_first is not None and _fails_as_a_trainer(error):
        _join_to_report(error)
    elif _state.host is not None:
        _failure.report(error or sys.exc_info()[1], is_fatal=error is not None)
        _leave(is_exiting=True)


def _fails_as_a_trainer(error: BaseException) -> bool:
    """Memory runs out in the first step more often than in any other. A launcher has no model."""
    return (
        isinstance(error, Exception)
        and not in_data_loader()
        and not _failure.is_lost_peer(error)
        and _frameworks.any_has_begun()
    )


def _join_to_report(error: BaseException) -> None:
    """With no thread, since Python starts none this late."""
    if _connect(None) is None:
        _failure.report(error, is_fatal=True)
        _native.stop(True)


def _leave(is_exiting: bool) -> None:
    with _state.lock:
        host, _state.host = _state.host, None
        _state.plugins.clear()
    if host is None:
        return
    steps.cancel()
    try:
        markers.stop()
        recorder.cut_short("the script ended")
        _frameworks.leave_devices()
        if is_exiting:
            _frameworks.before_exit()
    finally:
        gc.callbacks[:] = [one for one in gc.callbacks if one is not _native.on_collection]
        _native.stop(is_exiting)
        # A thread that is still in a framework when Python ends may crash it.
        host.thread.join(timeout=10)


def arm() -> None:
    """Under `stepscope run`: hooks the frameworks now, and joins the agent at the first step.

    A launcher or a data loader may import a framework too, but it takes no step and does not keep
    running a model.
    """
    if not is_disabled():
        steps.before_first = init
        steps.listen()
        _watch_frameworks()
        _shut_down_first()


@functools.cache
def _watch_frameworks() -> None:
    _frameworks.watch(on_import=_announce_framework)
    keras_loops.watch()


def is_disabled() -> bool:
    return os.environ.get("STEPSCOPE_DISABLE", "") not in ("", "0")


def current_host() -> Host | None:
    return _state.host


def _connect(logdir: str | os.PathLike[str] | None) -> str | None:
    """Returns why it failed, or None."""
    try:
        program = os.fsencode(program_path())
    except FileNotFoundError as error:
        return str(error)
    _ranks.announce()
    plugin = _state.chosen or NATIVE
    return _native.start(plugin, os.fsencode(logdir or ""), program, kernels.is_asked_for)


def _join(logdir: str | os.PathLike[str] | None) -> Host | None:
    steps.before_first = None
    host = Host(_choose_plugin, _frameworks.any_holds_cupti)
    failure = _connect(logdir)
    try:
        if failure is None:
            host.start()
    except RuntimeError as error:
        pass_on_if_scripts(error)
        failure = str(error)
        live_threads.remove(host.thread)
        _native.stop(False)
    if failure is not None:
        warn(f"{failure}; training goes on unprofiled")
        return None
    _state.host = host
    _ranks.on_move = _announce_plugins
    _ranks.announce()
    _install_handlers()
    gc.callbacks.append(_native.on_collection)
    steps.listen()
    _planned_capture.arm(host)
    return host


def _install_handlers() -> None:
    global _has_handlers
    if not _has_handlers:
        _has_handlers = True
        # Python warns of a fork beside threads. Ours is ready for one, and none of the script's.
        message = re.compile(r"This process .*is multi-threaded, use of fork")
        ignore = ("ignore", message, DeprecationWarning, None, 0)
        before = _native.fork_hook(warnings, ignore, live_threads)
        os.register_at_fork(before=before, after_in_child=_forget_after_fork)
        _failure.watch_exits()
        _ray.watch_training_function(on_return=shutdown)
    _shut_down_first()
    # A child of multiprocessing skips atexit, which would look like a crash.
    if (util := sys.modules.get("multiprocessing.util")) is not None:
        util.Finalize(None, _leave_at_exit, exitpriority=100)
        _failure.watch_multiprocessing_child()


def _shut_down_first() -> None:
    """Exit handlers run last to first, and a profiler must stop before its framework does."""
    atexit.unregister(_leave_at_exit)
    atexit.register(_leave_at_exit)


def _forget_after_fork() -> None:
    global _state
    _state = _State()
    live_threads.clear()
    _ranks.forget_after_fork()
    steps.plan = None
    steps.cancel()
    markers.forget_after_fork()
    recorder.forget_after_fork()
    _frameworks.forget_after_fork()


def _own_profiler() -> Plugin | None:
    return next((one for one in _state.plugins.values() if _records(one)), None)


def _records(plugin: Plugin) -> bool:
    return type(plugin).start is not Plugin.start


def _choose_plugin() -> Plugin | None:
    return _own_profiler() or _frameworks.choose(_state.chosen)


def _announce_framework() -> None:
    if _state.host is not None and (framework := _frameworks.choose(_state.chosen)) is not None:
        _shut_down_first()
        _channel.send("plugin", name=framework.name, records=True)
        markers.start(_find_queue, recorder.is_tracing)


def _find_queue() -> Queue | None:
    framework = _frameworks.choose(_state.chosen)
    return None if framework is None else framework.queue


def _announce_plugin(host: Host, plugin: Plugin) -> bool:
    routes = ",".join(path for name, path in host.routes if name == plugin.name)
    return _channel.send("plugin", name=plugin.name, records=_records(plugin), routes=routes)


def _announce_plugins() -> None:
    if (host := _state.host) is not None:
        _announce_framework()
        for plugin in _state.plugins.values():
            _announce_plugin(host, plugin)


def _add_plugin(host: Host, registered: type[Plugin]) -> bool:
    name = registered.name
    if name in _state.plugins:
        return True
    routes: dict[str, WsgiApplication] = {}
    try:
        plugin = registered()
        if not plugin.can_initialize():
            warn(f"the plugin {name} cannot initialize")
            return False
        plugin.setup()
        if plugin.post_setup_check():
            routes.update(plugin.get_routes())
    except Exception as error:
        pass_on_if_scripts(error)
        warn(f"the plugin {name} failed to start: {describe(error)}")
        return False
    for path in routes:
        if not path.startswith("/") or "," in path:
            raise ValueError(f"a route starts with a slash and holds no comma, unlike {path!r}")
    _state.plugins[name] = plugin
    host.routes.update({(name, path): application for path, application in routes.items()})
    return _announce_plugin(host, plugin)
