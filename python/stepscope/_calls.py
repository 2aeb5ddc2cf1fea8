"""Finds the steps of an unmarked loop from its calls of compiled functions.

The step is the repeating function that has taken most time, and a step runs from one of its
returns to the next. Compiling counts too, which tells a heavy function from a light one even
when both only queue work for a device.
"""

import re
import sys
from threading import get_ident
from time import perf_counter

from ._steps import EVAL, TRAIN, is_evaluation, steps

_CALLS_BEFORE_LEADING = 3
_WEIGHT_OF_A_TELLING_NAME = 10.0
_MAX_NAMES = 4096


class _Candidate:
    __slots__ = ("calls", "evaluates", "named_as_step", "weight")

    def __init__(self, name: str) -> None:
        self.evaluates = is_evaluation(name)
        self.named_as_step = re.search("train|step|update", name, re.I) is not None
        self.calls = 0
        self.weight = 0.0


def in_data_loader() -> bool:
    """Loaders' workers are daemons, which the trainers that multiprocessing starts are not."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and bool(multiprocessing.current_process().daemon)


class Calls:
    """Functions go by name, so that one that is compiled anew for each step is still one."""

    def __init__(self, framework: str) -> None:
        self._framework = framework
        self._candidates: dict[str, _Candidate] = {}
        self._leader: _Candidate | None = None
        self._leader_thread = 0
        self._outermost: dict[int, tuple[_Candidate, float]] = {}

    def enter(self, name: str) -> None:
        thread = get_ident()
        if steps.paused or not steps.inferring or thread in self._outermost:
            return
        candidate = self._candidates.get(name)
        if candidate is None:
            if len(self._candidates) == _MAX_NAMES:
                return
            candidate = self._candidates[name] = _Candidate(name)
        if candidate is not self._leader and not candidate.evaluates:
            self._consider(candidate, thread)
        if candidate is self._leader:
            steps.ensure(TRAIN, self._framework)
        elif candidate.evaluates and thread == self._leader_thread:
            steps.ensure(EVAL, self._framework)
        self._outermost[thread] = (candidate, perf_counter())

    def leave(self, name: str) -> None:
        thread = get_ident()
        entry = self._outermost.get(thread)
        if entry is None or entry[0] is not self._candidates.get(name):
            return
        del self._outermost[thread]
        candidate, start = entry
        candidate.calls += 1
        scale = _WEIGHT_OF_A_TELLING_NAME if candidate.named_as_step else 1.0
        candidate.weight += (perf_counter() - start) * scale
        if candidate is self._leader or (candidate.evaluates and thread == self._leader_thread):
            steps.advance()

    def _consider(self, candidate: _Candidate, thread: int) -> None:
        repeats = candidate.calls >= _CALLS_BEFORE_LEADING
        is_first_by_name = candidate.named_as_step and candidate.calls == 0
        if self._leader is None:
            leads = repeats or is_first_by_name
        else:
            # One that was chosen by its name alone may never come again: create_train_state.
            is_proven = self._leader.calls >= _CALLS_BEFORE_LEADING
            outweighs = candidate.weight > 2 * self._leader.weight
            leads = (repeats and outweighs) or (not is_proven and (repeats or is_first_by_name))
        # Where another framework's hook finds the steps, these calls only feed it.
        is_ours = steps.framework in (None, self._framework) or not steps.has_trained
        if leads and is_ours and not in_data_loader():
            self._leader, self._leader_thread = candidate, thread
