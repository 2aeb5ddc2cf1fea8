"""Joins the agent, and leaves it."""

import atexit
import gc
import os
import sys
import threading

from . import _channel, _frameworks, _native
from ._host import Host
from ._log import describe, warn
from ._plugins import FRAMEWORK_NAMES, NATIVE, Plugin, WsgiApplication, find_registered
from ._program import program_path
from ._recording import recorder
from ._steps import steps


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.host: Host | None = None
        self.plugins: dict[str, Plugin] = {}  # The user's own.
        self.chosen: str | None = None  # The built-in one that `init` was given.


_state = _State()
_has_handlers = False


def init(plugin: str | None = None, *, logdir: str | os.PathLike[str] | None = None) -> bool:
    """Starts recording, and lets captures reach this process. Returns whether it could.

    `plugin` is "tensorflow", "jax", "pytorch", "native" (no framework) or a registered name. With
    none, the framework is whichever the script uses. An unknown plugin or a bad route raises
    ValueError; any other failure is a warning, and the script runs on unprofiled.
    """
    registered = None if plugin is None else find_registered(plugin)
    if is_disabled():
        return False
    with _state.lock:
        if plugin is not None and registered is None:
            _state.chosen = plugin
        if _state.chosen != NATIVE:
            _frameworks.watch(on_import=_announce_framework)
        if plugin in FRAMEWORK_NAMES:
            _frameworks.warn_unless_installed(plugin)
        host = _state.host or _join(logdir)
        if host is None:
            return False
        _announce_framework()
        return registered is None or _add_plugin(host, registered)


def shutdown() -> None:
    """Ends any capture and stops recording. Leaving the process does the same."""
    with _state.lock:
        host, _state.host = _state.host, None
        _state.plugins.clear()
    if host is None:
        return
    steps.cancel()
    recorder.cut_short("the script ended")
    gc.callbacks[:] = [one for one in gc.callbacks if one is not _native.on_collection]
    _native.stop()
    # A thread that is still in a framework when Python ends may crash it.
    host.thread.join(timeout=10)


def arm() -> None:
    """Under `stepscope run`: hooks the frameworks now, and joins the agent at the first step.

    A launcher or a data loader may import a framework too, but it takes no step.
    """
    if not is_disabled():
        steps.before_first = init
        steps.listen()
        _frameworks.watch(on_import=_announce_framework)


def is_disabled() -> bool:
    return os.environ.get("STEPSCOPE_DISABLE", "") not in ("", "0")


def current_host() -> Host | None:
    return _state.host


def _join(logdir: str | os.PathLike[str] | None) -> Host | None:
    steps.before_first = None
    host = Host(_choose_plugin)
    try:
        program = os.fsencode(program_path())
        failure = _native.start(_state.chosen or NATIVE, os.fsencode(logdir or ""), program)
        if failure is None:
            host.thread.start()
    except (OSError, RuntimeError) as error:
        failure = str(error)
        _native.stop()
    if failure is not None:
        warn(f"{failure}; training goes on unprofiled")
        return None
    _state.host = host
    _install_handlers()
    gc.callbacks.append(_native.on_collection)
    steps.listen()
    return host


def _install_handlers() -> None:
    global _has_handlers
    if not _has_handlers:
        _has_handlers = True
        os.register_at_fork(after_in_child=_forget_after_fork)
    _shut_down_first()
    # A child of multiprocessing skips atexit, which would look like a crash.
    if (util := sys.modules.get("multiprocessing.util")) is not None:
        util.Finalize(None, shutdown, exitpriority=100)


def _shut_down_first() -> None:
    """Exit handlers run last to first, and a profiler must stop before its framework does."""
    atexit.unregister(shutdown)
    atexit.register(shutdown)


def _forget_after_fork() -> None:
    global _state
    _state = _State()
    steps.cancel()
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
        warn(f"the plugin {name} failed to start: {describe(error)}")
        return False
    for path in routes:
        if not path.startswith("/") or "," in path:
            raise ValueError(f"a route starts with a slash and holds no comma, unlike {path!r}")
    _state.plugins[name] = plugin
    host.routes.update({(name, path): application for path, application in routes.items()})
    return _channel.send("plugin", name=name, records=_records(plugin), routes=",".join(routes))
