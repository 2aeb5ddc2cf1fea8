"""The size of a long run's history, the time to open it, and what keeping it costs the agent."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from live_jobs import running
from measure import BUILD, STEPSCOPE, Sample, cost_of, print_table

MOST_MEGABYTES = 200
MOST_SECONDS = 1
TRAINER = """
import time, stepscope
for step in range(10**9):
    with stepscope.step("train", step):
        for name in ("input", "forward", "backward"):
            with stepscope.Trace(name):
                time.sleep(0.0006)
        stepscope.counter("loss", 1 / (step + 1))
"""


def verdict(value: float, limit: float) -> str:
    return f"under {limit:g}: {'met' if value < limit else 'MISSED'}"


def measure_reading(ranks: int, days: float) -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as logdir:
        simulate = [str(BUILD / "bench/long_run"), logdir, str(ranks), str(days)]
        steps = int(subprocess.check_output(simulate))
        read = json.loads(subprocess.check_output([STEPSCOPE, "history", logdir, "--format=json"]))
        assert read["steps"] == steps, f"{steps} steps were written, and {read['steps']} read"
        size = sum(path.stat().st_size for path in Path(logdir).rglob("*.sqlite")) / 1e6
        rows = [["Size", f"{size:.1f} MB", verdict(size, MOST_MEGABYTES)]]
        for command in ("history", "report"):
            seconds = Sample([cost_of([STEPSCOPE, command, logdir]).seconds for _ in range(5)])
            rows.append([f"`{command}`", seconds.show("s"), verdict(seconds.median, MOST_SECONDS)])
    title = f"A simulated run of {days:g} days and {ranks} ranks, each with {steps:,} steps"
    print_table(title, ["What", "Measured", "Target"], rows)


def agent_cpu_ticks(parent: int) -> int:
    for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
        if b"agent" in Path(f"/proc/{child}/cmdline").read_bytes().split(b"\0"):
            fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
            return int(fields[11]) + int(fields[12])
    raise RuntimeError("the job has no agent")


def agent_percent(is_on: bool, seconds: float) -> float:
    """Of one core. A tick is a hundredth of a second."""
    command = [STEPSCOPE, "run", "--quiet", "--", "python3", "-c", TRAINER]
    with running(command, {"STEPSCOPE_HISTORY": str(int(is_on))}) as job:
        time.sleep(5)
        before = agent_cpu_ticks(job.pid)
        time.sleep(seconds)
        return (agent_cpu_ticks(job.pid) - before) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--seconds", type=float, default=30, help="of each watch of the agent")
    options = parser.parse_args()
    measure_reading(options.ranks, options.days)
    off, on = (agent_percent(is_on, options.seconds) for is_on in (False, True))
    print_table(
        "The agent's CPU beside a Python trainer with steps of 2 ms",
        ["Without a history", "With one", "Difference", "Target"],
        [[f"{off:.2f}% of a core", f"{on:.2f}%", f"{on - off:.2f}%", verdict(on - off, 1)]],
    )


if __name__ == "__main__":
    main()
