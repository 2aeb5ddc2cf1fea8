"""The rank that the framework's process group gives, which no launcher's variable overrules."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from . import _native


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
