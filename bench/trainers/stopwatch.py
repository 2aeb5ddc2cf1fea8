"""Plants one fault in a trainer, sizes it, and times it. It knows nothing of stepscope.

A place where a fault may go is `with planted("name") as units:`, which gives 0 unless that fault
was chosen. While the job warms up, the units are tuned until the fault takes the share of time that
was asked for, so that it is as strong on any machine. Then they stay, and the readings begin.
"""

import json
import multiprocessing
import os
import time
from contextlib import AbstractContextManager, nullcontext

_ORDER = json.loads(os.environ.get("PLANTED_FAULT", "{}"))
_RANK = int(os.environ.get("RANK", "0"))
_IS_HERE = _ORDER.get("rank") in (None, _RANK)
_REPORTS = "readings" in _ORDER and (_ORDER.get("rank") or 0) == _RANK

_FIRST_STEPS = 12
_ROUND_SECONDS = 0.6
_ROUND_STEPS = 6
_MOST_ROUNDS = 12
_CLOSE_ENOUGH = 0.06


class _Fault:
    def __init__(self) -> None:
        self.size = multiprocessing.RawValue("d", 0.0)  # Forked loaders follow it.
        self.seconds = 0.0
        self.has_run = False
        self._owed = 0.0

    def take_units(self) -> int:
        """A size under 1 gives a unit now and then."""
        self._owed += self.size.value
        units = int(self._owed)
        self._owed -= units
        self.has_run |= units > 0
        return units


class _Timed:
    def __init__(self, units: int) -> None:
        self._units = units

    def __enter__(self) -> int:
        self._start = time.perf_counter()
        return self._units

    def __exit__(self, *exception: object) -> None:
        _fault.seconds += time.perf_counter() - self._start


class _Watch:
    def __init__(self) -> None:
        self._steps = 0
        self._rounds = 0
        self._healthy_pace = 0.0
        self._is_warm = False
        self._last_reading = 0.0
        self._begin_round()

    def step(self) -> None:
        self._steps += 1
        has_run, _fault.has_run = _fault.has_run, False
        if self._is_warm:
            self._write_reading()
        elif self._steps <= _FIRST_STEPS:
            self._begin_round()
        elif has_run or self._rounds == 0 or _ORDER["in_background"]:
            # A round ends with a run of the fault, so that it holds whole periods of a rare one.
            seconds, steps = time.time() - self._start, self._steps - self._start_step
            if seconds >= _ROUND_SECONDS and steps >= _ROUND_STEPS:
                self._end_round(seconds, steps)
                self._begin_round()

    def _lost_seconds(self) -> float:
        """Work in the background costs what it adds to the healthy pace."""
        if _ORDER["in_background"]:
            return time.time() - self._steps * self._healthy_pace
        return _fault.seconds

    def _begin_round(self) -> None:
        self._start, self._start_step = time.time(), self._steps
        self._start_lost = self._lost_seconds()

    def _end_round(self, seconds: float, steps: int) -> None:
        self._rounds += 1
        wanted = _ORDER["share"]
        if self._rounds == 1:
            self._healthy_pace = seconds / steps
            _fault.size.value = 1.0
            self._is_warm = not (wanted and _IS_HERE)
            return
        share = min(max((self._lost_seconds() - self._start_lost) / seconds, 0.001), 0.999)
        if abs(share - wanted) < _CLOSE_ENOUGH or self._rounds == _MOST_ROUNDS:
            self._is_warm = True
        elif _ORDER["in_background"]:
            _fault.size.value *= min((1 - share) / (1 - wanted), 3)
        else:
            _fault.size.value *= min(wanted / (1 - wanted) * (1 - share) / share, 30)

    def _write_reading(self) -> None:
        if _REPORTS and (now := time.time()) - self._last_reading > 0.05:
            self._last_reading = now
            with open(_ORDER["readings"], "a") as file:
                print(now, self._steps, self._lost_seconds(), file=file)


def is_chosen(name: str) -> bool:
    return _IS_HERE and _ORDER.get("name") == name


def planted(name: str) -> AbstractContextManager[int]:
    return _Timed(_fault.take_units()) if is_chosen(name) else nullcontext(0)


def is_due(name: str) -> bool:
    """For a fault whose size is how often it happens. Put `timed()` around it."""
    return is_chosen(name) and _fault.take_units() > 0


def timed() -> AbstractContextManager[int]:
    return _Timed(1)


def step_done() -> None:
    if _watch is not None:
        _watch.step()


_fault = _Fault()
_watch = _Watch() if _ORDER else None
