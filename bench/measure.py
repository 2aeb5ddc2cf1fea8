"""Timing and printing for every benchmark."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
STEPSCOPE = BUILD / "stepscope"


@dataclass(frozen=True)
class Sample:
    """Repeated measurements of one thing."""

    values: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def show(self, unit: str) -> str:
        """The median, and the spread from least to most."""
        least, most = min(self.values), max(self.values)
        return f"{_number(self.median)} {unit} ({_number(least)}-{_number(most)})"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    kernel_seconds: float
    peak_mb: float


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cost_of(command: Sequence[object], env: Mapping[str, str] | None = None) -> Cost:
    """Runs a command, which must succeed, and discards its output."""
    arguments = [str(word) for word in command]
    start = time.perf_counter()
    process = subprocess.Popen(
        arguments, env={**os.environ, **(env or {})}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_stime, usage.ru_maxrss / 1024)


def at_most(ratio: float, target: float) -> str:
    return f"{_number(ratio)}x (at most {target:g}x: {'met' if ratio <= target else 'MISSED'})"


def at_least(ratio: float, target: float) -> str:
    return f"{_number(ratio)}x (at least {target:g}x: {'met' if ratio >= target else 'MISSED'})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, ready for docs/performance.md."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n### {title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)
