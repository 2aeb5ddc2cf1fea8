"""What a plugin is, and the table of those that `init` knows by name."""

import re
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeVar

WsgiApplication = Callable[[dict[str, Any], Callable[..., Any]], Iterable[bytes]]

NATIVE = "native"
FRAMEWORK_NAMES = ("tensorflow", "jax", "pytorch")


class Options(NamedTuple):
    """What a capture asks of a framework's profiler."""

    host_tracer_level: int = 2
    device_tracer_level: int = 1
    python_tracer_level: int = 0
    record_shapes: bool = False
    profile_memory: bool = False
    with_stack: bool = False
    advanced_configuration: Mapping[str, str | bool | int] = MappingProxyType({})


class Plugin:
    """Adds routes to the chief, or a profiler to captures, or both. Override what you need."""

    name: ClassVar[str]

    #: Whether `start` and `stop` must run on the training thread, between steps.
    needs_training_thread: ClassVar[bool] = False

    def can_initialize(self) -> bool:
        return True

    def setup(self) -> None:
        """Runs once in each worker, from `init`."""

    def post_setup_check(self) -> bool:
        """Whether this worker offers the routes."""
        return True

    def get_routes(self) -> Mapping[str, WsgiApplication]:
        """A route "/path" is served at /<name>/path."""
        return {}

    def start(self, folder: str, options: Options) -> None:
        """Starts recording. A plugin that overrides this takes the framework's place."""

    def stop(self, folder: str) -> None:
        """Leaves one *.xplane.pb, or a *.pt.trace.json, anywhere below `folder`."""

    # The rest is for the built-in frameworks.

    def _can_switch_now(self) -> bool:
        return True

    def _stop_memory_factor(self, options: Options) -> float | None:
        """The peak while it stops, over what it holds while it records. None: it has no budget."""
        return None

    def _mute_main_thread(self) -> None:
        """Has it record no more ops, where it cannot be stopped from this thread."""

    def _writes_files(self, options: Options) -> bool:
        return False


PluginClass = TypeVar("PluginClass", bound=type[Plugin])

_registered: dict[str, type[Plugin]] = {}


def register_plugin(plugin: PluginClass) -> PluginClass:
    """Makes a subclass of Plugin known to `init(plugin=name)`. Also a class decorator."""
    name = getattr(plugin, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError(f"a plugin's name is made of letters, digits, '_' and '-', not {name!r}")
    if name in (NATIVE, "profile", *FRAMEWORK_NAMES):
        raise ValueError(f"the plugin name {name!r} is taken")
    _registered[name] = plugin
    return plugin


def find_registered(name: str) -> type[Plugin] | None:
    """None for a built-in plugin. Raises ValueError for an unknown one."""
    known = (*FRAMEWORK_NAMES, NATIVE, *_registered)
    if name not in known:
        raise ValueError(f"Plugin {name} not available, must choose from {', '.join(known)}")
    return _registered.get(name)
