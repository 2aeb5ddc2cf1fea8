"""`stepscope run --capture-steps`: waits at the first of those steps until they are recorded."""

import os
import threading

from . import _channel
from ._host import Host
from ._log import warn
from ._recording import recorder
from ._steps import INFERENCE, is_evaluation, steps

_VARIABLE = "STEPSCOPE_CAPTURE_STEPS"
_TIMEOUT_SECONDS = 15.0


class _Plan:
    def __init__(self, host: Host, first: int, last: int) -> None:
        self._host, self._first, self._last = host, first, last

    def step_begins(self, name: str) -> None:
        number = steps.number_beginning
        if (is_evaluation(name) and name != INFERENCE) or number < self._first:
            return
        steps.plan = None
        steps.observe(None if recorder.current is None else recorder)
        if number > self._last:
            return
        began = threading.Event()
        self._host.listeners["planned"] = lambda _: began.set()
        if _channel.send("planned", steps=self._last - number + 1):
            if not began.wait(_TIMEOUT_SECONDS):
                warn("--capture-steps: the job's chief did not begin the capture")
            recorder.step_begins(name)

    def step_ended(self, name: str) -> None:
        pass


def arm(host: Host) -> None:
    first, _, last = os.environ.get(_VARIABLE, "").partition(":")
    if first.isdecimal() and (last or first).isdecimal():
        steps.plan = _Plan(host, int(first), int(last or first))
        steps.observe(None)
