"""Samples and tokens a second, from the script's own counts or else from its batches' shapes."""

from collections import deque
from numbers import Real
from time import monotonic

from . import _channel, _native
from ._log import warn

_REPORT_SECONDS = 1.0
#: A host queues steps in bursts, so a rate is taken over this long.
_WINDOW_SECONDS = 10.0


class _Rate:
    def __init__(self, name: str) -> None:
        self._name = f"{name}_per_second"
        self._total = 0.0
        self._marks: deque[tuple[float, float]] = deque()
        self._due = 0.0
        self._is_scripts = False

    def add(self, count: float, is_scripts: bool) -> None:
        if is_scripts != self._is_scripts:
            if not is_scripts:
                return
            self._is_scripts, self._due = True, 0.0
            self._marks.clear()
        self._total += count
        if (now := monotonic()) >= self._due:
            self._report(now)

    def _report(self, now: float) -> None:
        marks = self._marks
        self._due = now + _REPORT_SECONDS
        marks.append((now, self._total))
        while len(marks) > 2 and now - marks[1][0] >= _WINDOW_SECONDS:
            marks.popleft()
        if len(marks) > 1:
            rate = (self._total - marks[0][1]) / (now - marks[0][0])
            _native.counter(self._name, rate)
            _channel.send("rate", **{self._name: repr(rate)})


samples_rate, tokens_rate = _Rate("samples"), _Rate("tokens")


def processed(*, samples: float | None = None, tokens: float | None = None) -> None:
    """Counts what this worker has just trained on, for the rates in `status` and in captures."""
    for rate, count in ((samples_rate, samples), (tokens_rate, tokens)):
        # A tensor is no Real, and reading one would wait for its device.
        if type(count) is int or (count is not None and isinstance(count, Real)):
            rate.add(float(count), is_scripts=True)
        elif count is not None:
            warn(f"processed() takes plain numbers, and ignores a {type(count).__name__}")
