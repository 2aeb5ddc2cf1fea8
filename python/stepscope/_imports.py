"""Runs a hook as soon as the script has imported a module. We never import one for it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._log import describe, warn
from ._signals import pass_on_if_scripts

Hook = Callable[[Any], None]

_waiting: dict[str, list[Hook]] = {}


def when_imported(name: str, hook: Hook) -> None:
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None)
    is_running = type(spec) in (ModuleSpec, _RunningSpec) and getattr(spec, "_initializing", False)
    if module is not None and not is_running:
        _run(hook, module)
        return
    _waiting.setdefault(name, []).append(hook)
    if is_running:
        spec.__class__ = _RunningSpec
    if watcher not in sys.meta_path:
        # A new list, because an import in progress may be walking the old one.
        sys.meta_path = [watcher, *sys.meta_path]


def _run(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except Exception as error:
        pass_on_if_scripts(error)
        warn(f"cannot hook {module.__name__}, so captures may lack detail: {describe(error)}")


def _run_waiting(name: str, module: ModuleType) -> None:
    for hook in _waiting.pop(name, ()):
        _run(hook, module)


class _RunningSpec(ModuleSpec):
    """Tells of the end of an import that began before we were loaded.

    We are loaded by the first import of a framework, which may be a library's.
    """

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "_initializing" and not value:
            self.__class__ = ModuleSpec  # type: ignore[assignment]
            if (module := sys.modules.get(self.name)) is not None:
                _run_waiting(self.name, module)


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _run_waiting(self._spec.name, sys.modules.get(self._spec.name, module))


class _Watcher:
    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Other import hooks also ask every finder, this one included.
        if name not in _waiting or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        finally:
            self._finding.discard(name)
        # A plain folder that happens to be called "torch" has no origin.
        if spec is not None and spec.origin is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


watcher = _Watcher()
