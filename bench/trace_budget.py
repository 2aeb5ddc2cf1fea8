"""What a long capture with ops costs the trainer, on a model that makes events as fast as any."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from live_jobs import free_port, python_with, under_run
from measure import STEPSCOPE, Sample, print_table

MOST_MB, MOST_PAUSE_SECONDS = 300, 2


def measure(framework: str, options: list[str], repeats: int) -> list[dict[str, Any]]:
    port = free_port()
    command = [python_with(framework), Path(__file__).with_name("deep_model.py"), framework]
    capture = [str(STEPSCOPE), "capture", f"http://127.0.0.1:{port}", "--format=json", *options]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [str(word) for word in under_run(port, ["env", "OMP_NUM_THREADS=1", *command])],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as job,
    ):

        def ask() -> Any:
            assert job.stdin is not None and job.stdout is not None
            print(file=job.stdin, flush=True)
            return json.loads(job.stdout.readline())

        results = []
        ask()
        for _ in range(repeats):
            (worker,) = json.loads(subprocess.check_output(capture))["workers"]
            results.append({**worker, **ask()})
        return results


def row_for(framework: str, options: list[str], repeats: int) -> list[str]:
    results = measure(framework, options, repeats)

    def sample(key: str) -> Sample:
        return Sample([result.get(key, result["steps"]) for result in results])

    is_met = (
        max(sample("VmHWM").values) < MOST_MB and max(sample("pause").values) < MOST_PAUSE_SECONDS
    )
    return [
        " ".join([framework, *options[1:]]),
        f"{sample('ops_steps').median:.0f} of {sample('steps').median:.0f}",
        sample("VmHWM").show("MB"),
        sample("VmRSS").show("MB"),
        sample("pause").show("s"),
        "met" if is_met else "MISSED",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--duration", default="15s")
    chosen = parser.parse_args()
    duration = f"--duration={chosen.duration}"
    cases = [
        ("pytorch", [duration]),
        ("pytorch", [duration, "--record-shapes", "--with-stack", "--profile-memory"]),
        ("jax", [duration]),
        ("tensorflow", [duration]),
    ]
    target = f"Under {MOST_MB} MB and {MOST_PAUSE_SECONDS} s"
    print_table(
        f"A {chosen.duration} capture of a 30-layer MLP of width 8",
        ("Framework", "Steps with ops", "Peak of added memory", "Left after", "Pause", target),
        [row_for(framework, options, chosen.repeats) for framework, options in cases],
    )
