"""The table of frameworks. A plugin's module is loaded only once the script imports its own."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from .._imports import when_imported
from .._log import warn
from .._steps import steps
from . import checkpoints
from .base import Framework, guarded, version_of

# A plugin's name and its framework's module. Of several in use, the first is taken to train:
# TensorFlow often only reads data or writes summaries for the others.
MODULES = {"pytorch": "torch", "jax": "jax", "tensorflow": "tensorflow"}

_imported: dict[str, Framework] = {}
_watching = False


def watch(on_import: Callable[[], None]) -> None:
    global _watching
    if _watching:
        return
    _watching = True
    for name, module in MODULES.items():
        when_imported(module, partial(_hook, name, on_import))
    for module in ("keras", "tf_keras"):
        when_imported(module, _hook_keras)
    checkpoints.watch()


def choose(name: str | None) -> Framework | None:
    """The plugin of that name, or with none, of the framework that trains."""
    if name is not None:
        return _imported.get(name)
    if steps.framework in _imported:
        return _imported[steps.framework]
    plugins = [_imported[known] for known in MODULES if known in _imported]
    return next((one for one in plugins if one.is_in_use()), plugins[0] if plugins else None)


def any_imported() -> bool:
    return bool(_imported)


def any_has_begun() -> bool:
    with guarded("cannot tell whether the script trains"):
        return any(plugin.has_begun() for plugin in _imported.values())
    return False


def any_holds_cupti() -> bool:
    return any(plugin.holds_cupti() for plugin in list(_imported.values()))


def warn_unless_installed(name: str) -> None:
    module = MODULES[name]
    if module not in sys.modules and importlib.util.find_spec(module) is None:
        warn(f"{module} is not installed, so captures hold only stepscope's own scopes")


def leave_devices() -> None:
    for plugin in _imported.values():
        with guarded(f"cannot stop following {plugin.name}'s device"):
            plugin.leave_device()


def before_exit() -> None:
    for plugin in _imported.values():
        with guarded(f"cannot ready {plugin.name} for the exit"):
            plugin.before_exit()


def forget_after_fork() -> None:
    for plugin in _imported.values():
        with guarded(f"cannot leave {plugin.name}'s profiler to the parent of a fork"):
            plugin.forget_after_fork()


def _hook(name: str, on_import: Callable[[], None], module: Any) -> None:
    plugin: type[Framework] = importlib.import_module(f".{name}", __name__).PLUGIN
    version = getattr(module, "__version__", "")
    if version_of(version) < plugin.oldest_version:
        oldest = ".".join(map(str, plugin.oldest_version))
        warn(f"profiling needs {module.__name__} {oldest} or later, and this is '{version}'")
        return
    _imported[name] = plugin(module)
    on_import()
    _imported[name].setup()


def _hook_keras(module: Any) -> None:
    from . import keras

    keras.install(module)
