"""Records the collectives that Python starts.

The hooks are on ProcessGroup's methods, in which every function of torch.distributed ends, under
whatever name it was imported. None reads a tensor's values or waits for anything.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from . import collective_log as log
from . import pytorch_ddp, pytorch_functional
from .base import guarded

# A method's kind, and the argument whose size is the collective's on every rank.
_METHODS = {
    "allreduce": (log.ALL_REDUCE, 0),
    "allreduce_coalesced": (log.ALL_REDUCE, 0),
    "allgather": (log.ALL_GATHER, 0),
    "allgather_coalesced": (log.ALL_GATHER, 0),
    "allgather_into_tensor_coalesced": (log.ALL_GATHER, 0),
    "all_gather_single": (log.ALL_GATHER, 0),
    "all_gather_single_coalesced": (log.ALL_GATHER, 0),
    "_allgather_base": (log.ALL_GATHER, 0),
    "reduce_scatter": (log.REDUCE_SCATTER, 1),
    "reduce_scatter_single": (log.REDUCE_SCATTER, 1),
    "reduce_scatter_single_coalesced": (log.REDUCE_SCATTER, 1),
    "reduce_scatter_tensor_coalesced": (log.REDUCE_SCATTER, 1),
    "_reduce_scatter_base": (log.REDUCE_SCATTER, 1),
    "alltoall": (log.ALL_TO_ALL, 1),
    "alltoall_base": (log.ALL_TO_ALL, 1),
    "all_to_all_single": (log.ALL_TO_ALL, 1),
    "broadcast": (log.BROADCAST, 0),
    "reduce": (log.REDUCE, 0),
    "gather": (log.GATHER, 1),
    "scatter": (log.SCATTER, 0),
    "barrier": (log.BARRIER, None),
    "monitored_barrier": (log.BARRIER, None),
    "send": (log.SEND, 0),
    "recv": (log.RECV, 0),
    "recv_anysource": (log.RECV, 0),
}

_pending: dict[int, log.Call] = {}  # By the id of the Work.
_is_installed = False


def install(torch: Any) -> None:
    global _is_installed
    if _is_installed:
        return
    _is_installed = True
    distributed = torch.distributed
    with guarded("cannot record collectives"):
        log.hide_from_compiler(log, pytorch_ddp, pytorch_functional, sys.modules[__name__])
        base = distributed.ProcessGroup
        for name, (kind, place) in _METHODS.items():
            log.stand_in(base, name, partial(_method, base, kind, place, name in ("send", "recv")))
        log.stand_in(base, "_end_coalescing", _end_coalescing)
        log.stand_in(distributed.distributed_c10d.Work, "wait", _wait)
    with guarded("cannot record DDP's collectives"):
        pytorch_ddp.install(torch)
    with guarded("cannot record functional collectives"):
        pytorch_functional.install(torch)


def _method(
    base: type, kind: log.Kind, place: int | None, has_peer: bool, original: Any
) -> Callable[..., Any]:
    is_message = kind in (log.SEND, log.RECV)

    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = None
        try:
            # A subclass in Python passes the call on to a group of its own.
            if type(self) is base and (group := log.group_of(self)).size > 1:
                size = log.size_of(args[place]) if place is not None and place < len(args) else None
                if is_message:
                    peer = args[1] if has_peer and len(args) > 1 else None
                    call = group.next_message(kind, size, peer)
                else:
                    call = group.next_call(kind, size)
        except Exception as error:
            log.give_up(error)
        if call is None:
            return original(self, *args, **kwargs)
        with log.begin_call(call):
            work = original(self, *args, **kwargs)
        if work is not None:
            log.keep(_pending, id(work), call)
        return work

    return method


def _end_coalescing(original: Any) -> Callable[..., Any]:
    """Its Work stands for all the calls since the start."""

    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        work = original(self, *args, **kwargs)
        try:
            if work is not None and (call := log.group_of(self).latest) is not None:
                log.keep(_pending, id(work), call)
        except Exception as error:
            log.give_up(error)
        return work

    return method


def _wait(original: Any) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (call := _pending.pop(id(self), None)) is None:
            return original(self, *args, **kwargs)
        with log.begin_wait(call):
            return original(self, *args, **kwargs)

    return method
