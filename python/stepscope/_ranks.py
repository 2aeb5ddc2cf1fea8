"""The rank that the framework's process group gives, which no launcher's variable overrules."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from . import _native
from ._steps import steps


class Group(NamedTuple):
    rank: int
    size: int
    #: The same for all its ranks, and different between jobs. May be empty.
    address: str


_group: Group | None = None

#: Is called when the process has moved to its group's agent.
on_move: Callable[[], None] | None = None


def note(group: Group) -> None:
    global _group
    if group.size > 1:
        _group = group
        announce()
        _watch_collectives()


def _watch_collectives() -> None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return
    from ._frameworks import pytorch_collectives

    pytorch_collectives.install(sys.modules["torch"])
    # A rank may hang before its first step, and is certainly no launcher or loader.
    if (join := steps.before_first) is not None:
        steps.before_first = None
        join()


def announce() -> None:
    """Before joining the agent it only keeps the rank, for the greeting."""
    if _group is None:
        return
    multiprocessing = sys.modules.get("multiprocessing")
    parent = multiprocessing.parent_process() if multiprocessing is not None else None
    has_moved = _native.join_group(*_group, parent.pid if parent is not None else 0)
    if has_moved and on_move is not None:
        on_move()


def forget_after_fork() -> None:
    global _group
    _group = None
