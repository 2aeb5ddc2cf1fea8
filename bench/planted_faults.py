"""Plants a fault in a live run of each example, captures it, and compares the verdict."""

import argparse
import sys
import time
from typing import Any, NamedTuple

from live_jobs import EXAMPLES, FOR_LONG, TORCHRUN, ask, free_port, python_with, running, under_run
from measure import BUILD, print_table

WARM_UP_STEPS = 30
CAPTURED_STEPS = 60


class Case(NamedTuple):
    trainer: str
    workers: int
    cause: str
    flags: str = ""  # "{}" stands for a delay, in milliseconds.
    delay_in_steps: float = 0  # Of the control's steps, so that it is as strong on any machine.


def delays(trainer: str, workers: int, cause: str, flags: str, *steps: float) -> list[Case]:
    return [Case(trainer, workers, cause, flags, delay) for delay in steps]


INPUT = "--slow-input-ms {}"
STRAGGLER = "--slow-rank 1 --slow-ms {}"
NETWORK = "--slow-network-ms {}"

# Each control comes before the cases that it sets the scale for.
CASES = [
    Case("C", 1, "none"),
    *delays("C", 1, "checkpoint", "--checkpoint-every 20 --slow-checkpoint-ms {}", 6, 40),
    Case("C", 2, "none"),
    *delays("C", 2, "input", INPUT, 0.6, 1.5, 4),
    *delays("C", 2, "straggler", STRAGGLER, 0.6, 1.5, 4),
    *delays("C", 2, "communication", NETWORK, 1, 4),
    Case("Keras", 1, "none"),
    # Its pipeline prefetches, which hides the first step's worth.
    *delays("Keras", 1, "input", INPUT, 2, 5),
    *(Case("Keras", 1, "checkpoint", f"--checkpoint-every {steps}") for steps in (15, 3)),
    Case("JAX", 1, "none"),
    *delays("JAX", 1, "input", INPUT, 0.6, 1.5, 4),
    *(Case("JAX", 1, "checkpoint", f"--checkpoint-every {steps}") for steps in (20, 4)),
    *(Case("JAX", 1, "compile", f"--reshape-every {steps}") for steps in (50, 15)),
    Case("PyTorch", 1, "none"),
    *delays("PyTorch", 1, "input", INPUT, 0.6, 1.5, 4),
    *(Case("PyTorch", 1, "checkpoint", f"--checkpoint-every {steps}") for steps in (3, 1)),
    Case("PyTorch", 2, "none"),
    *delays("PyTorch", 2, "straggler", STRAGGLER, 1, 4),
    *delays("PyTorch", 2, "communication", NETWORK, 1, 4),
]


def command_for(case: Case, port: int) -> list[object]:
    flags = [*FOR_LONG, *case.flags.split()]
    if case.trainer == "C":
        return under_run(port, [BUILD / "examples" / "mnist", *flags], replicas=case.workers)
    framework, script = {
        "Keras": ("tensorflow", "keras_mnist.py"),
        "JAX": ("jax", "jax_mnist.py"),
        "PyTorch": ("pytorch", "pytorch_ddp.py"),
    }[case.trainer]
    launcher = []
    if case.workers > 1:
        launcher = [*TORCHRUN, f"--nproc-per-node={case.workers}"]
        flags += ["--batch-size", "2048"]  # Or even a healthy step is mostly communication.
    return under_run(port, [python_with(framework), *launcher, EXAMPLES / script, *flags])


def report_on(case: Case) -> dict[str, Any]:
    port = free_port()
    target = f"http://127.0.0.1:{port}"
    with running(command_for(case, port)) as job:
        while len(ask("status", target).get("workers", [])) < case.workers:
            if job.poll() is not None:
                raise SystemExit(f"{case} ended:\n{job.communicate()[0]}")
            time.sleep(0.2)
        ask("capture", target, "--steps", WARM_UP_STEPS)
        return ask("report", ask("capture", target, "--steps", CAPTURED_STEPS)["path"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="TRAINER", help="C, Keras, JAX or PyTorch")
    wanted = parser.parse_args().only
    rows, right, false_alarms, step_ms = [], 0, 0, 0.0
    for planned in CASES:
        if wanted and planned.trainer not in wanted:
            continue
        case = planned._replace(
            flags=planned.flags.format(f"{planned.delay_in_steps * step_ms:.1f}")
        )
        report = report_on(case)
        verdict = report["verdict"]
        if case.cause == "none":
            step_ms = (
                max(row["mean_us"] for row in report["steps"] if row["name"] == "train") / 1000
            )
        names_host = case.cause != "straggler" or verdict["host"] == "worker1"
        is_right = verdict["cause"] == case.cause and names_host
        right += is_right
        false_alarms += case.cause == "none" and verdict["cause"] not in ("none", "unknown")
        found = verdict["cause"] + (f" ({verdict['host']})" if verdict["host"] else "")
        cost = f"{verdict['ms_per_step'] or 0:.1f}"
        flags = f"`{case.flags}`" if case.flags else ""
        mark = "right" if is_right else "WRONG"
        rows.append((case.trainer, case.workers, flags, case.cause, found, cost, mark))
        print(*rows[-1], file=sys.stderr)
    header = ("Trainer", "Workers", "Flags", "Planted", "Found", "ms a step", "")
    print_table("Planted against found causes", header, rows)
    met = "met" if right >= 0.95 * len(rows) and false_alarms == 0 else "MISSED"
    print(f"\n{right} of {len(rows)} right, {false_alarms} false alarm(s) (95% and none: {met})")


if __name__ == "__main__":
    main()
