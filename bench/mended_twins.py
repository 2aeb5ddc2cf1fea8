"""Holds the verdict's cause and predicted gain against the same job with the fault mended.

The true gain is by the script's own stopwatch. Each job is its own twin, with the fault switched
off before and after or by turns, so that the machine's drift meets both alike.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from live_jobs import TORCHRUN, ask, free_port, python_with, running, under_run
from measure import print_table

TRAINERS = Path(__file__).resolve().parent / "trainers"
WARM_UP_SECONDS, MENDED_SECONDS, FAULTY_SECONDS, TRACED_SECONDS = 2, 2, 5, 2
LIMIT_SECONDS = 300
TWIN_STEPS = 20
LARGEST_SIZE = 0.45

# The script, its environment, and the cause of each of its faults.
SWITCHED = {
    "PyTorch": (
        "switched_torch.py",
        "pytorch",
        {
            "input": "input",
            "function": "host",
            "collector": "host",
            "checkpoint": "checkpoint",
            "evaluation": "evaluation",
        },
    ),
    "JAX": ("switched_jax.py", "jax", {"input": "input", "function": "host", "compile": "compile"}),
    "Keras": ("switched_keras.py", "tensorflow", {"function": "host", "checkpoint": "checkpoint"}),
}
OF_RANKS = {"late": "straggler", "uneven": "imbalance", "stages": "imbalance"}


class Trial(NamedTuple):
    trainer: str
    fault: str
    cause: str
    step_ms: float  # These two are by the stopwatch.
    mended_ms: float
    verdicts: dict[str, dict[str, Any]]  # By the kind of capture.


class Job(NamedTuple):
    process: "subprocess.Popen[str]"
    target: str
    log: Path

    def readings(self) -> list[tuple[float, int]]:
        lines = [line.split() for line in self.log.read_text().split("\n")[:-1]]
        return [(float(one[1]), int(one[2])) for one in lines if len(one) == 3 and one[0] == "pace"]

    def pace_ms(self, seconds: float) -> float:
        """Over the next `seconds`."""
        start = time.time()
        while True:
            rows = [row for row in self.readings() if row[0] >= start]
            if rows and rows[-1][0] - rows[0][0] >= seconds:
                return 1e3 * (rows[-1][0] - rows[0][0]) / (rows[-1][1] - rows[0][1])
            if self.process.poll() is not None or time.time() > start + LIMIT_SECONDS:
                raise SystemExit(f"{self.process.args!r} stopped:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.25)

    def switch(self, name: str, ms: float) -> None:
        folder = Path(f"/proc/{self.process.pid}/cwd")
        (folder / "next.json").write_text(json.dumps({"name": name, "seconds": ms / 1e3}))
        (folder / "next.json").replace(folder / "fault.json")
        self.pace_ms(0.2)

    def verdicts(self) -> dict[str, dict[str, Any]]:
        windows = {"past": ("--last", FAULTY_SECONDS), "ops": ("--duration", TRACED_SECONDS)}
        paths = {
            name: ask("capture", self.target, flag, f"{seconds}s")["path"]
            for name, (flag, seconds) in windows.items()
        }
        return {name: ask("report", path)["verdict"] for name, path in paths.items()}


@contextmanager
def started(command: Sequence[object]) -> Iterator[Job]:
    port = free_port()
    with (
        tempfile.NamedTemporaryFile() as log,
        running(under_run(port, command), {"STEPSCOPE_TRIGGERS": "death"}, Path(log.name)) as run,
    ):
        job = Job(run, f"http://127.0.0.1:{port}", Path(log.name))
        job.pace_ms(WARM_UP_SECONDS)
        yield job


def try_switched(trainer: str, shares: Sequence[float]) -> Iterator[Trial]:
    script, framework, causes = SWITCHED[trainer]
    with started([python_with(framework), TRAINERS / script]) as job:
        before_ms = job.pace_ms(FAULTY_SECONDS)
        yield Trial(trainer, "", "none", before_ms, before_ms, job.verdicts())
        for fault, cause in causes.items():
            for share in shares:
                job.switch(fault, before_ms * share / (1 - share))
                step_ms, verdicts = job.pace_ms(FAULTY_SECONDS), job.verdicts()
                job.switch("", 0)
                after_ms = job.pace_ms(MENDED_SECONDS)
                yield Trial(trainer, fault, cause, step_ms, (before_ms + after_ms) / 2, verdicts)
                before_ms = after_ms


def try_fault_of_ranks(fault: str, share: float) -> Trial:
    """The script can only guess how much work costs that share, so its stopwatch corrects it."""
    launcher = [python_with("pytorch"), *TORCHRUN, "--nproc-per-node=2", TRAINERS / "ranks.py"]
    size = share
    while True:
        flags = ["--fault", fault, "--size", size, "--compare", TWIN_STEPS if share else 0]
        with started([*launcher, *flags]) as job:
            twins = re.search(r"^twins (\S+) (\S+)$", job.log.read_text(), re.MULTILINE)
            loss = 1 - float(twins[2]) / float(twins[1]) if twins else 0
            if twins and loss < 0.9 * share and size < LARGEST_SIZE:
                size = min(size + share - loss, LARGEST_SIZE)
                continue
            step_ms, verdicts = job.pace_ms(FAULTY_SECONDS - WARM_UP_SECONDS), job.verdicts()
        paces = (float(twins[1]), float(twins[2])) if twins else (step_ms, step_ms)
        return Trial("Two ranks", fault, OF_RANKS[fault] if share else "none", *paces, verdicts)


def try_ranks(shares: Sequence[float]) -> Iterator[Trial]:
    for fault in OF_RANKS:
        for share in (0, *shares):
            yield try_fault_of_ranks(fault, share)


class Score:
    def __init__(self) -> None:
        self.right: list[bool] = []
        self.alarms: list[bool] = []
        self.errors: list[float] = []

    def add(self, trial: Trial, verdict: dict[str, Any]) -> str:
        if trial.cause == "none":
            self.alarms.append(verdict["cause"] not in ("none", "unknown"))
            return f"{verdict['cause']}{', ALARM' if self.alarms[-1] else ''}"
        self.right.append(verdict["cause"] == trial.cause)
        if not self.right[-1] or verdict["mended_ms"] is None:
            return f"{verdict['cause']}{'' if self.right[-1] else ', WRONG'}"
        gain = verdict["step_ms"] / verdict["mended_ms"]
        error = gain / (trial.step_ms / trial.mended_ms) - 1
        self.errors.append(abs(error))
        return f"{verdict['cause']}, {gain:.2f}x ({error:+.0%})"

    def __str__(self) -> str:
        error = statistics.median(self.errors or [float("inf")])
        is_met = sum(self.right) >= 0.95 * len(self.right) and not any(self.alarms) and error < 0.1
        return (
            f"{sum(self.right)} of {len(self.right)} right, {sum(self.alarms)} false alarm(s) on"
            f" {len(self.alarms)} controls, and a median error of the gain of {error:.1%}"
            f" (95%, none and under 10%: {'met' if is_met else 'MISSED'})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*SWITCHED, "ranks"])
    parser.add_argument("--shares", nargs="+", type=float, default=[0.13, 0.25, 0.45])
    options = parser.parse_args()
    scores = {"past": Score(), "ops": Score()}
    rows = []
    for name in options.only or [*SWITCHED, "ranks"]:
        trials = (
            try_ranks(options.shares) if name == "ranks" else try_switched(name, options.shares)
        )
        for trial in trials:
            found = [score.add(trial, trial.verdicts[kind]) for kind, score in scores.items()]
            truth = f"{trial.step_ms:.1f} ms, {trial.step_ms / trial.mended_ms:.2f}x"
            rows.append((trial.trainer, trial.fault, trial.cause, truth, *found))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ("Trainer", "Fault", "Cause", "Pace and gain", "From the past", "With ops")
    print_table("Predicted gains against mended twins", header, rows)
    print(f"\nFrom the past: {scores['past']}\nWith ops: {scores['ops']}")


if __name__ == "__main__":
    main()
