"""The device allocator's bytes after each marked step, and their trend, for when it runs out."""

import re
from typing import NamedTuple

from . import _native

_MOST_KEPT = 64
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|RESOURCE_EXHAUSTED|_ALLOC_FAILED", re.IGNORECASE)


class Usage(NamedTuple):
    allocated_bytes: int
    reserved_bytes: int | None
    peak_bytes: int | None
    retries: int | None


_COUNTERS = [f"allocator.{name}" for name in Usage._fields]


def _size(count: float) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 2**30 else f"{count / 2**20:.3g} MiB"


class Allocator:
    def __init__(self) -> None:
        #: The bytes in use, evenly over the run, and the latest. Each has its step's number.
        self._kept: list[tuple[int, int]] = []
        self._latest: tuple[int, Usage] | None = None
        self._count = 0
        self._stride = 1

    def note(self, step: int, usage: Usage) -> None:
        for name, value in zip(_COUNTERS, usage, strict=True):
            if value is not None:
                _native.counter(name, value)
        self._latest = step, usage
        if self._count % self._stride == 0:
            self._kept.append((step, usage.allocated_bytes))
            if len(self._kept) > _MOST_KEPT:
                del self._kept[1::2]
                self._stride *= 2
        self._count += 1

    def explain(self, message: str) -> str:
        """What to add to an exception's message, if it says that memory ran out."""
        if self._latest is None or not _OUT_OF_MEMORY.search(message):
            return ""
        step, usage = self._latest
        said = f"; {_size(usage.allocated_bytes)} were in use after step {step}"
        if usage.reserved_bytes is not None:
            said += f", of {_size(usage.reserved_bytes)} reserved"
        # The first steps make the optimizer's state.
        kept = self._kept[1 + len(self._kept) // 8 :]
        if len(kept) < 3:
            return said
        first_step, first = kept[0]
        middle = kept[len(kept) // 2][1]
        growth = usage.allocated_bytes - first
        if abs(growth) <= 0.02 * first:
            return f"{said}, about as much as after step {first_step}"
        said += f", against {_size(first)} after step {first_step}"
        is_steady = first + growth / 4 < middle < first + 3 * growth / 4 and step > first_step
        return (
            f"{said}: {_size(growth / (step - first_step))} more each step" if is_steady else said
        )


allocator = Allocator()
