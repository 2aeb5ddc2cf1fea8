"""What a sample of Python's stacks costs, and what it finds, beside py-spy on the same process."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from live_jobs import EXAMPLES, FOR_LONG, python_with, read_epoch, running
from measure import ROOT, STEPSCOPE, Sample, at_most, cost_of, print_table

RATE = 100

# Forty frames deep. Each function's share is known only from the two profilers.
NESTED = """
import json, time, zlib
DATA = bytes(range(256)) * 2000
def arithmetic():
    total = 0
    for number in range(60_000): total += number * number
def serialize(): json.dumps([{"a": number} for number in range(4000)])
def compress(): zlib.compress(DATA)
def wait(): time.sleep(0.003)
def descend(depth, work): descend(depth - 1, work) if depth else work()
print("accuracy 0", flush=True)
while True:
    for work in (arithmetic, serialize, compress, wait): descend(38, work)
"""


class Run(NamedTuple):
    cpu_seconds: float
    samples: int
    shares: dict[str, float]  # By function of the main thread, with what it calls.


Profiler = Callable[[int, int, int, Path], Run]


def ours(pid: int, seconds: int, rate: int, folder: Path) -> Run:
    options = ["--duration", f"{seconds}s", "--rate", rate, "--logdir", folder]
    cost = cost_of([STEPSCOPE, "attach", pid, *options])
    command = [STEPSCOPE, "report", folder, "--tool", "stacks", "--format", "json"]
    tree = json.loads(subprocess.check_output(command))["tree"]
    shares: Counter[str] = Counter()
    path: list[str] = []
    for row in tree[1:]:
        if row["depth"] == 0:
            break
        name = row["name"].split()[0].split(".")[-1]
        path[row["depth"] - 1 :] = [name]
        if path.count(name) == 1:
            shares[name] += 100 * row["total_us"] / tree[0]["total_us"]
    return Run(cost.cpu_seconds, seconds * rate, shares)


def py_spy() -> Profiler:
    environment = subprocess.check_output([ROOT / "scripts/python-env", "py-spy"], text=True)
    program = Path(environment.strip()) / "bin/py-spy"

    def profile(pid: int, seconds: int, rate: int, folder: Path) -> Run:
        output = folder / "stacks.txt"
        options = ["--duration", seconds, "--rate", rate, "--idle", "--format", "raw"]
        cost = cost_of([program, "record", "--pid", pid, *options, "--output", output])
        counts: Counter[str] = Counter()
        total = 0
        for line in output.read_text().splitlines():
            stack, count = line.rsplit(" ", 1)
            if stack.startswith("<module>"):
                total += int(count)
                names = (frame.split()[0].split(".")[-1] for frame in stack.split(";"))
                counts.update(dict.fromkeys(names, int(count)))
        shares = {name: 100 * count / total for name, count in counts.items()}
        return Run(cost.cpu_seconds, seconds * rate, shares)

    return profile


def measure(profiler: Profiler, pid: int, seconds: int) -> tuple[float, dict[str, float]]:
    """Microseconds of CPU for a sample, and the shares.

    What a run at 1 Hz costs is taken off: starting up, and our host counters.
    """
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        few = profiler(pid, seconds, 1, Path(first))
        many = profiler(pid, seconds, RATE, Path(second))
    return 1e6 * (many.cpu_seconds - few.cpu_seconds) / (many.samples - few.samples), many.shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    profilers = {"ours": ours, "py-spy": py_spy()}
    jobs = {
        "40 nested frames": [sys.executable, "-c", NESTED],
        "PyTorch example": [python_with("pytorch"), EXAMPLES / "pytorch_ddp.py", *FOR_LONG],
    }
    rows = []
    for title, command in jobs.items():
        with running(command) as job:
            read_epoch(job)
            rounds = [
                {name: measure(one, job.pid, options.seconds) for name, one in profilers.items()}
                for _ in range(options.repeats)
            ]
        costs = {name: Sample([each[name][0] for each in rounds]) for name in profilers}
        gaps: Counter[str] = Counter()
        for each in rounds:
            gaps.update(each["ours"][1])
            gaps.subtract(each["py-spy"][1])
        worst = max((name for name in gaps if name[0] != "<"), key=lambda name: abs(gaps[name]))
        gap = abs(gaps[worst]) / len(rounds)
        rows.append(
            [
                title,
                *(cost.show("us") for cost in costs.values()),
                at_most(costs["ours"].median / costs["py-spy"].median, 0.2),
                f"{gap:.1f} points, in {worst} (3: {'met' if gap <= 3 else 'MISSED'})",
            ]
        )
    header = ["Job", "stepscope", "py-spy", "Of py-spy's", "Largest gap"]
    print_table(f"CPU time for a sample at {RATE} Hz, and functions' shares", header, rows)


if __name__ == "__main__":
    main()
