"""The rank that the framework's process group gives, which no launcher's variable overrules."""

import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from . import _native
from ._log import warn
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


def _group_of_ray_train() -> Group | None:
    """For a worker whose framework forms no group. Ray does not say where rank 0 runs."""
    module = sys.modules.get("ray.train.v2._internal.execution.context")
    context = getattr(module, "_train_context", None)
    place = getattr(context, "distributed_context", None)
    size = getattr(place, "world_size", 1)
    if size < 2:
        return None
    is_placed = any(map(os.environ.get, ("STEPSCOPE_CHIEF", "MASTER_ADDR", "TF_CONFIG")))
    if getattr(place, "local_world_size", size) < size and not is_placed:
        warn("each host of this Ray job is captured alone: set STEPSCOPE_CHIEF to that of rank 0")
    run = getattr(getattr(context, "train_run_context", None), "run_id", "")
    return Group(getattr(place, "world_rank", 0), size, f"ray://{run}")


def announce() -> None:
    """Before joining the agent it only keeps the rank, for the greeting."""
    global _group
    _group = _group or _group_of_ray_train()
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
