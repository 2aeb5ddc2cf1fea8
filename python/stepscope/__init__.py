"""A profiler for machine-learning training that is cheap enough to leave on.

    stepscope.init()
    for number in range(steps):
        with stepscope.step("train", number):
            with stepscope.Trace("forward"):
                ...

Importing the package starts nothing and imports no framework.
"""

from ._decorator import trace
from ._native import VERSION as __version__
from ._native import Scope, Trace, counter, instant, step
from ._plugins import Options, Plugin, register_plugin
from ._profile import Capture, profile
from ._runtime import init, shutdown
from ._tables import Profile, ReportError, Table, load
from ._throughput import processed
from .notebook import show

__all__ = [
    "Capture",
    "Options",
    "Plugin",
    "Profile",
    "ReportError",
    "Scope",
    "Table",
    "Trace",
    "__version__",
    "counter",
    "init",
    "instant",
    "load",
    "processed",
    "profile",
    "register_plugin",
    "show",
    "shutdown",
    "step",
    "trace",
]
