"""Finds the steps of an unmarked loop from its calls of compiled functions.

The step is the repeating function that has taken most time, and a step runs from one of its
returns to the next. Compiling counts too, which tells a heavy function from a light one even
when both only queue work for a device. Names tell of a longer period: that of a GAN's generator,
or of the rollouts before some updates.
"""

import re
import sys
from threading import get_ident
from time import perf_counter

from . import _inference
from ._period import MOST_UPDATES_AFTER_ROLLOUTS, Period
from ._steps import EVAL, INFERENCE, TRAIN, is_evaluation, steps, words_of

_CALLS_BEFORE_LEADING = 3
_WEIGHT_OF_A_TELLING_NAME = 10.0
_MAX_NAMES = 4096

_UPDATES = {"train", "update", "learn", "loss", "grad"}
_ACTORS = {"actor", "policy"}
_ACTIONS = {"rollout", "rollouts", "collect", "act", "action", "actions", "env", "trajectory"}


class _Candidate:
    __slots__ = (
        "acts",
        "calls",
        "evaluates",
        "inference",
        "may_be_rarer",
        "named_as_step",
        "weight",
    )

    def __init__(self, name: str) -> None:
        self.evaluates = is_evaluation(name)
        self.named_as_step = re.search("train|step|update", name, re.I) is not None
        words = words_of([name])
        acts = words & _ACTIONS or (words & _ACTORS and not self.named_as_step)
        self.acts = bool(acts) and not words & _UPDATES and not self.evaluates
        is_second = bool(words & {"g", "gen", "generator", *_ACTORS})
        self.may_be_rarer = is_second and self.named_as_step and not (self.acts or self.evaluates)
        #: What its calls are named while nothing trains.
        self.inference = None
        if self.evaluates or self.acts or (words & {"generate", "serve"} and not words & _UPDATES):
            self.inference = EVAL if re.search("eval|val|test", name, re.I) else INFERENCE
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
        self._period = Period()
        self._rollouts_thread: int | None = None
        self._updates_in_round = 0
        #: Tells apart the optimizers whose eager updates all go by one name.
        self.optimizer: int | None = None

    def enter(self, name: str) -> None:
        thread = get_ident()
        if steps.paused or not steps.inferring or thread in self._outermost:
            return
        candidate = self._candidates.get(name)
        if candidate is None:
            if len(self._candidates) == _MAX_NAMES:
                return
            candidate = self._candidates[name] = _Candidate(name)
        if candidate is not self._leader and candidate.inference is None:
            self._consider(candidate, thread)
        if candidate is self._leader:
            if thread != self._rollouts_thread:
                steps.ensure(TRAIN, self._framework)
        elif self._leader is None:
            self._enter_before_training(candidate, thread)
        elif candidate.evaluates and thread == self._leader_thread:
            self._end_round()
            steps.ensure(EVAL, self._framework)
        elif candidate.acts and thread == self._leader_thread:
            self._begin_round(candidate, thread)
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
        optimizer, self.optimizer = self.optimizer, None
        if self._leader is None:
            if candidate.inference is not None and steps.name == candidate.inference:
                steps.end()
        elif candidate is self._leader or (
            candidate.may_be_rarer and thread == self._leader_thread
        ):
            if thread == self._rollouts_thread:
                self._count_update()
            elif self._period.ends_step(optimizer or id(candidate)) and steps.name == TRAIN:
                steps.advance()
        elif candidate.evaluates and thread == self._leader_thread:
            steps.advance()

    def _enter_before_training(self, candidate: _Candidate, thread: int) -> None:
        if candidate.acts:
            self._rollouts_thread = thread
        is_alone = steps.name in (None, TRAIN) and not steps.has_trained and not in_data_loader()
        repeats = candidate.calls >= _CALLS_BEFORE_LEADING
        if candidate.inference is not None and is_alone and repeats and _inference.note_work():
            steps.ensure(candidate.inference, None)

    def _begin_round(self, actor: _Candidate, thread: int) -> None:
        # One that first comes after many updates only evaluates.
        if actor.calls == 0 and self._leader is not None and self._leader.calls < 2:
            self._rollouts_thread = thread
        if thread == self._rollouts_thread:
            self._end_round()
            steps.ensure(TRAIN, self._framework)

    def _end_round(self) -> None:
        if self._updates_in_round and steps.name == TRAIN:
            steps.end()
        self._updates_in_round = 0

    def _count_update(self) -> None:
        self._updates_in_round += 1
        if self._updates_in_round > MOST_UPDATES_AFTER_ROLLOUTS:
            self._rollouts_thread, self._updates_in_round = None, 0
            steps.cancel()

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
            self._period = Period()
