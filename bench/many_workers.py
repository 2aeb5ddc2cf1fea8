"""What a capture costs as the workers, and then the data, grow."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import BUILD, STEPSCOPE, Sample, at_most, cost_of, print_table

REPEATS = 5
PATIENCE_SECONDS = 120


def running_workers() -> list[int]:
    """Their process ids, by rank."""
    reply = subprocess.run([STEPSCOPE, "status", "--format", "json"], capture_output=True).stdout
    workers = json.loads(reply)["workers"] if reply else []
    return [worker["pid"] for worker in workers if worker["state"] == "running"]


@contextmanager
def job(replicas: int, scopes_per_step: int) -> Iterator[Path]:
    """Yields its logdir."""
    os.environ["STEPSCOPE_JOB_ID"] = f"bench-{os.getpid()}-{replicas}-{scopes_per_step}"
    with tempfile.TemporaryDirectory() as logdir:
        options = ["--replicas", str(replicas), "--logdir", logdir]
        command = [STEPSCOPE, "run", *options, BUILD / "bench/sleeper", str(scopes_per_step)]
        with subprocess.Popen(command) as run:
            try:
                deadline = time.monotonic() + PATIENCE_SECONDS
                while len(running_workers()) < replicas:
                    if time.monotonic() > deadline:
                        raise TimeoutError("the workers did not start")
                    time.sleep(0.5)
                yield Path(logdir)
            finally:
                run.send_signal(signal.SIGINT)


def capture_seconds(replicas: int) -> Sample:
    with job(replicas, 10):
        command = [STEPSCOPE, "capture", "--duration", "1s"]
        return Sample([cost_of(command).seconds for _ in range(REPEATS)])


def chief_peak_mb() -> float:
    mark = f"STEPSCOPE_JOB_ID={os.environ['STEPSCOPE_JOB_ID']}".encode()
    for pid in subprocess.check_output(["pgrep", "-f", "stepscope agent$"], text=True).split():
        if {mark, b"RANK=0"} <= set(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")):
            status = Path(f"/proc/{pid}/status").read_text()
            return int(status.split("VmHWM:")[1].split()[0]) / 1024
    raise LookupError("the chief's agent is gone")


def collect(seconds: int) -> tuple[float, float]:
    """Megabytes that the chief took from eight other workers, and its peak memory."""
    with job(9, 10_000) as logdir:
        others = ",".join(f"worker{rank}" for rank in range(1, 9))
        cost_of([STEPSCOPE, "capture", "--duration", f"{seconds}s", "--workers", others])
        return sum(path.stat().st_size for path in logdir.rglob("*.pb")) / 2**20, chief_peak_mb()


def main() -> None:
    one, many = capture_seconds(1), capture_seconds(256)
    (little_mb, little_peak), (much_mb, much_peak) = collect(1), collect(16)
    rows = [
        (
            "A 1 s capture of 256 local workers",
            many.show("s"),
            f"one worker: {one.show('s')}",
            at_most(many.median / one.median, 2),
        ),
        (
            f"The chief's peak memory, collecting {much_mb:.0f} MB",
            f"{much_peak:.1f} MB",
            f"collecting {little_mb:.0f} MB: {little_peak:.1f} MB",
            f"{much_peak / little_peak:.2f}x for {much_mb / little_mb:.0f}x the data",
        ),
    ]
    print_table("Capturing many workers", ["Work", "stepscope", "Beside", "Ratio"], rows)


if __name__ == "__main__":
    main()
