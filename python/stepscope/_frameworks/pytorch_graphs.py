"""A CUDA graph that holds an optimizer's step makes that update each time it is replayed."""

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

from .. import _native
from .base import guarded, replace


class Graphs:
    def __init__(self, on_update: Callable[[object], None], on_work: Callable[[], None]) -> None:
        self._on_update, self._on_work = on_update, on_work
        self._type: Any = None
        self._sees_replays = False
        #: By the id of each graph that the script made, the optimizers that stepped in it.
        self._updates: dict[int, list[object]] = {}
        self._capturing: list[object] | None = None

    def install(self, graph_type: Any) -> None:
        self._type = graph_type
        replace(graph_type, "capture_begin", self._begin)
        replace(graph_type, "capture_end", self._end)

    def takes(self, optimizer: object) -> bool:
        """While a graph is captured, nothing runs."""
        if self._capturing is not None and optimizer not in self._capturing:
            self._capturing.append(optimizer)
        return self._capturing is not None

    def _begin(self, begin: Callable[..., Any], graph: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = begin(graph, *args, **kwargs)
        with guarded("cannot follow a CUDA graph"):
            # Around torch.compile's graphs, the optimizer's own hook still runs.
            if not _is_under_compiler():
                _native.end_routine()
                self._watch_replays()
                weakref.finalize(graph, self._updates.pop, id(graph), None)
                self._capturing = self._updates[id(graph)] = []
        return result

    def _end(self, end: Callable[..., Any], graph: Any) -> Any:
        self._capturing = None
        return end(graph)

    def _watch_replays(self) -> None:
        if self._sees_replays:
            return
        self._sees_replays = True
        original = self._type.replay

        @functools.wraps(original)
        def replay(graph: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = original(graph, *args, **kwargs)
            if optimizers := self._updates.get(id(graph)):
                for optimizer in optimizers:
                    self._on_update(optimizer)
            else:
                self._on_work()
            return result

        self._type.replay = replay


def _is_under_compiler() -> bool:
    import traceback

    callers = traceback.walk_stack(sys._getframe())
    return any(
        str(one.f_globals.get("__name__")).startswith("torch._inductor.") for one, _ in callers
    )
