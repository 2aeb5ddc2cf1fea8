"""The steps of a job that does not train: the calls of its model.

Each ends when the call returns, since what follows may be a wait for the next request.
"""

import sys
from time import monotonic

from ._steps import steps

#: A launcher may try its model before it starts the workers, but it does not keep at it.
_SECONDS_BEFORE_JOINING = 1.0

_first_work: float | None = None


def _is_helper() -> bool:
    """A child that loads data or plays episodes for a trainer is in no process group."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return False
    distributed = sys.modules.get("torch.distributed")
    return bool(multiprocessing.current_process().daemon) or not (
        distributed and distributed.is_available() and distributed.is_initialized()
    )


def note_work(is_enough: bool = False) -> bool:
    """A model has run again. Returns whether this process is a worker, which it may just become."""
    global _first_work
    if steps.before_first is None:
        return True
    _first_work = _first_work or monotonic()
    if not (is_enough or monotonic() - _first_work > _SECONDS_BEFORE_JOINING) or _is_helper():
        return False
    steps.join()
    return True
