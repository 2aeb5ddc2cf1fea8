"""The steps that hooks find, and their peace with the steps that the script marks.

A hook knows only where one step gives way to the next, so it keeps a step open at all times and
cancels one that turns out to be none, such as the tail of an epoch. A marked step always wins.
"""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Protocol

from . import _loop_position, _native

TRAIN = "train"
EVAL = "eval"
# In a job that does not train. The agent knows these two names, in trigger/idle.c.
INFERENCE = "inference"
FORWARD = "forward"


@functools.lru_cache(maxsize=256)
def is_evaluation(name: str) -> bool:
    return (
        re.search(r"(?<![a-z])(eval|val(id|(?![a-z]))|test|predict|infer)", name, re.I) is not None
    )


def words_of(names: Iterable[str]) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", " ".join(names))}


class Observer(Protocol):
    """Is called on the training thread, outside any step of that name."""

    def step_begins(self, name: str) -> None: ...
    def step_ended(self, name: str) -> None: ...


class Steps:
    def __init__(self) -> None:
        #: False once the script has marked a training step.
        self.inferring = True
        #: True while a library that marks its own steps runs the loop.
        self.paused = False
        #: Whether any step so far was not one of evaluation.
        self.has_trained = False
        #: The framework whose hook was the last to find a training step.
        self.framework: str | None = None
        #: Is called once, before the first step.
        self.before_first: Callable[[], object] | None = None
        #: The observer while there is no other.
        self.plan: Observer | None = None
        #: Valid while an observer's step_begins() runs.
        self.number_beginning = 0
        self.name: str | None = None
        self._scope: _native.Scope | None = None
        self._counts = {TRAIN: 0, EVAL: 0, INFERENCE: 0, FORWARD: 0}
        self._observer: Observer | None = None
        self._wants_position = True

    def listen(self) -> None:
        _native.listen_to_steps(self._on_marked_step)

    def observe(self, observer: Observer | None) -> None:
        self._observer = observer or self.plan
        _native.end_routine()
        self.listen()

    def note_next_position(self) -> None:
        """The next step tells `_loop_position` where it is. Doing so in each would cost much."""
        self._wants_position = True
        _native.end_routine()
        self.listen()

    def ensure(self, name: str, framework: str | None) -> None:
        """From here on, a step of this name is open."""
        if self.name == name:
            return
        self.cancel()
        if name == TRAIN:
            self.framework = framework or self.framework
        if not _native.in_marked_step():
            self.join()
            self.listen()
            if name == TRAIN or self._wants_position:
                self._note_position()
            self._begin(name)

    def advance(self) -> None:
        """The open step is whole, and the next begins."""
        scope, name = self._scope, self.name
        if scope is None or name is None:
            return
        if name == TRAIN:
            self.has_trained = True
        if self._wants_position:
            self._note_position()
        if (observer := self._observer) is None:
            _native.next_hook_step(scope)
            return
        self._counts[name] = _native.number_of(scope) + 1
        scope.end()
        _native.mark_step_end(self._counts[name] - 1)
        observer.step_ended(name)
        self._begin(name)

    def end(self) -> None:
        """The open step is whole, and none follows at once."""
        if (name := self._end()) is not None:
            _native.mark_step_end(self._counts[name] - 1)
            if (observer := self._observer) is not None:
                observer.step_ended(name)

    def switch_unobserved(self, name: str | None) -> None:
        """As end() and ensure(), for where no profiler may start or stop."""
        self._end()
        if name is not None and not _native.in_marked_step():
            self._scope, self.name = _native.hook_step(name, self._counts[name]), name

    def count(self, name: str) -> int:
        """Of those that have ended."""
        scope = self._scope
        return _native.number_of(scope) if scope and self.name == name else self._counts[name]

    def join(self) -> None:
        """This process is one of the job's workers."""
        if (before_first := self.before_first) is not None:
            self.before_first = None
            before_first()

    def leave_to(self, optimizer: object) -> None:
        """Until something changes, its hook in C advances the open step."""
        if self._scope is not None:
            _native.begin_routine(self._scope, optimizer)
        # Asked last, for observe() may run meanwhile.
        if self._observer is not None:
            _native.end_routine()

    def cancel(self) -> None:
        _native.end_routine()
        scope, name = self._scope, self.name
        if scope is not None and name is not None:
            self._counts[name] = _native.number_of(scope)
            scope.cancel()
        self._scope = self.name = None

    def _end(self) -> str | None:
        _native.end_routine()
        scope, name = self._scope, self.name
        self._scope = self.name = None
        if scope is not None and name is not None:
            self.has_trained |= name == TRAIN
            self._counts[name] = _native.number_of(scope) + 1
            scope.end()
        return name

    def _begin(self, name: str) -> None:
        if (observer := self._observer) is not None:
            self.number_beginning = self._counts[name]
            observer.step_begins(name)
        self._scope = _native.hook_step(name, self._counts[name])
        self.name = name

    def _note_position(self) -> None:
        self._wants_position = False
        _loop_position.note_step()

    def _on_marked_step(self, label: object, begins: bool) -> None:
        name = str(label)
        if begins:
            self.cancel()
            self.join()
            if self._wants_position:
                self._note_position()
            if not is_evaluation(name):
                self.inferring = False
                self.has_trained = True
        if (observer := self._observer) is not None:
            self.number_beginning = _native.marked_number()
            (observer.step_begins if begins else observer.step_ended)(name)
        elif not self.inferring and not self._wants_position:
            # Marked steps cost least when nobody listens. Look again, for observe() may have run.
            _native.listen_to_steps(None)
            if self._observer is not None:
                self.listen()


steps = Steps()
