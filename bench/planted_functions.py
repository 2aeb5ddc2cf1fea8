"""Plants a fault in a function of a live trainer, captures the past, and compares `where`."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from live_jobs import TORCHRUN, ask, free_port, python_with, running, under_run
from measure import print_table

TRAINERS = Path(__file__).resolve().parent / "trainers"
CAPTURED_SECONDS = 4
CAPTURED_STEPS = 6  # At the least, for a slow machine.
PATIENCE_SECONDS = 300

# The environment and the script.
SCRIPTS = {
    "hf": ("pytorch", "hf_trainer.py"),
    "lightning": ("pytorch", "lightning_images.py"),
    "nanogpt": ("pytorch", "nanogpt_loop.py"),
    "fsdp2": ("pytorch", "fsdp2_ranks.py"),
    "flax": ("jax", "flax_orbax.py"),
    "keras": ("tensorflow", "keras_fit.py"),
}


class Case(NamedTuple):
    trainer: str
    label: str
    fault: str | None = None  # Its name in the script. A control has none.
    function: str | None = None
    share: float | None = None  # Of the time. With none, the fault is not tuned.
    flags: str = ""
    file: str | None = None  # Where it is not the script.
    rank: int | None = None  # Where it is not every rank.
    in_background: bool = False
    backend: str = "tensorflow"

    @property
    def name(self) -> str:
        return f"{self.trainer}-{self.label}"

    @property
    def path(self) -> Path:
        return TRAINERS / (self.file or SCRIPTS[self.trainer][1])


def fault(trainer: str, name: str, function: str, share: float | None, **more: Any) -> Case:
    return Case(trainer, more.pop("label", name), name, function, share, **more)


def in_workers(trainer: str, name: str, function: str, workers: int, **more: Any) -> Case:
    more |= {"label": f"{name}-workers", "flags": f"--workers {workers}", "in_background": True}
    return fault(trainer, name, function, 0.7, **more)


CASES = [
    Case("hf", "healthy"),
    fault("hf", "on_log", "on_log", 0.45),
    fault("hf", "deepcopy", "remember", 0.6),
    fault("hf", "metric", "token_accuracy", 0.4),
    fault("hf", "collate", "pad_batch", 0.5),
    fault("hf", "clean_text", "clean_text", 0.8, file="corpus.py"),
    in_workers("hf", "collate_numpy", "pad_batch", 1),
    Case("lightning", "healthy"),
    Case("lightning", "healthy-wide", flags="--width 48 --workers 1"),
    fault("lightning", "histograms", "log_histograms", 0.55),
    fault("lightning", "hook", "record_activations", 0.5),
    fault("lightning", "grad_norms", "on_before_optimizer_step", 0.4),
    fault("lightning", "checkpoint", "on_save_checkpoint", 0.7),
    in_workers("lightning", "remote_read", "__getitem__", 2),
    in_workers("lightning", "collate", "cutout_collate", 1),
    Case("nanogpt", "healthy"),
    Case("nanogpt", "healthy-wide", flags="--width 256 --batch-size 16"),
    fault("nanogpt", "get_batch", "get_batch", 0.6),
    fault("nanogpt", "generator", "packed_batches", 0.4),
    fault("nanogpt", "tracker", "log_metrics", 0.84),
    fault("nanogpt", "ema", "update_ema", 0.45),
    fault("nanogpt", "loop", "<module>", 0.5),
    fault("nanogpt", "checkpoint", "save_checkpoint", 0.4),
    Case("fsdp2", "healthy"),
    fault("fsdp2", "metrics", "write_metrics", 0.5, rank=0),
    fault("fsdp2", "shard", "read_shard", 0.6, rank=1),
    fault("fsdp2", "loop", "train", 0.5),
    fault("fsdp2", "checkpoint", "save_sharded", None),
    Case("flax", "healthy"),
    fault("flax", "generator", "batches", 0.65),
    fault("flax", "summary", "write_summary", 0.38),
    fault("flax", "dead_units", "count_dead_units", 0.55),
    fault("flax", "checkpoint", "save_state", 0.79),
    Case("keras", "healthy"),
    fault("keras", "csv", "on_train_batch_end", 0.7),
    fault("keras", "checkpoint", "back_up", 0.5),
    # TensorFlow reads even a dataset with no workers on a thread of its own.
    fault("keras", "augment", "__getitem__", 0.7, in_background=True),
    in_workers("keras", "fetch", "fetch_records", 2, backend="jax"),
]


class Outcome(NamedTuple):
    verdict: dict[str, Any]
    step_ms: float  # These two are by the script's stopwatch.
    lost_ms: float


def command_for(case: Case, port: int) -> list[object]:
    framework, script = SCRIPTS[case.trainer]
    launcher = [*TORCHRUN, "--nproc-per-node=2"] if case.trainer == "fsdp2" else []
    command = [python_with(framework), *launcher, TRAINERS / script, *case.flags.split()]
    return under_run(port, command)


def environment_for(case: Case, readings: Path) -> dict[str, str]:
    order = {key: getattr(case, key) for key in ("share", "rank", "in_background")}
    return {
        "PLANTED_FAULT": json.dumps({**order, "name": case.fault, "readings": str(readings)}),
        "KERAS_BACKEND": case.backend,
        "HF_HUB_OFFLINE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def read_stopwatch(readings: Path) -> list[list[float]]:
    """Rows of the time, the steps so far and the seconds lost so far."""
    lines = readings.read_text().split("\n")[:-1] if readings.exists() else []
    return [[float(word) for word in line.split()] for line in lines]


def wait_for_a_warm_past(job: "subprocess.Popen[str]", readings: Path, log: Path) -> float:
    """Returns its length in seconds."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (
        not (rows := read_stopwatch(readings))
        or rows[-1][0] - rows[0][0] < CAPTURED_SECONDS
        or rows[-1][1] - rows[0][1] < CAPTURED_STEPS
    ):
        if job.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"{job.args!r} did not warm up:\n{log.read_text()[-4000:]}")
        time.sleep(0.2)
    return rows[-1][0] - rows[0][0]


def try_case(case: Case, keep: Path | None) -> Outcome:
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        readings, log, logdir = (Path(scratch, name) for name in ("readings", "log", "logs"))
        with running(command_for(case, port), environment_for(case, readings), log) as job:
            length = wait_for_a_warm_past(job, readings, log)
            end = time.time()
            reply = ask("capture", f"http://127.0.0.1:{port}", "--last", f"{length:.1f}s")
            if "path" not in reply:
                raise SystemExit(f"{case.name} gave no capture:\n{log.read_text()[-4000:]}")
            shutil.copytree(reply["path"], logdir)
        rows = [row for row in read_stopwatch(readings) if 0 <= end - row[0] <= length]
        seconds, steps, lost = (last - first for first, last in zip(rows[0], rows[-1], strict=True))
        outcome = Outcome(
            ask("report", logdir)["verdict"], 1e3 * seconds / steps, 1e3 * lost / steps
        )
        if keep is not None:
            keep_capture(case, outcome, logdir, keep / case.name)
    return outcome


def keep_capture(case: Case, outcome: Outcome, capture: Path, folder: Path) -> None:
    shutil.copytree(capture, folder / "capture", dirs_exist_ok=True)
    expected = {
        "where": case.function and {"function": case.function, "file": str(case.path)},
        "rank": case.rank,
        "step_ms": outcome.step_ms,
        "ms_per_step": outcome.lost_ms,
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


def is_right(case: Case, verdict: dict[str, Any]) -> bool:
    where = verdict.get("where")
    if case.fault is None:
        return where is None and verdict["cause"] in ("none", "unknown")
    if where is None:
        return False
    file = Path(where["file"]).parts  # It may be shortened from the left.
    return where["function"] == case.function and case.path.parts[-len(file) :] == file


def row_for(case: Case, outcome: Outcome) -> tuple[str, ...]:
    verdict = outcome.verdict
    where = verdict.get("where")
    lost = (outcome.lost_ms, verdict["ms_per_step"] or 0)
    return (
        case.name,
        f"`{case.function}`" if case.function else "",
        f"`{where['function']}`, {Path(where['file']).name}" if where else "",
        verdict["cause"],
        *(f"{ms:.1f} ms, {ms / outcome.step_ms:.0%}" if ms else "" for ms in lost),
        "right" if is_right(case, verdict) else "WRONG",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="NAME",
        choices=[*SCRIPTS, *(case.name for case in CASES)],
        help=f"trainers ({', '.join(SCRIPTS)}), or cases such as hf-collate",
    )
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep each capture, with the expected answer"
    )
    options = parser.parse_args()
    rows, faults, controls = [], [], []
    for case in CASES:
        if options.only and not {case.trainer, case.name} & set(options.only):
            continue
        outcome = try_case(case, options.keep)
        (faults if case.fault else controls).append(is_right(case, outcome.verdict))
        rows.append(row_for(case, outcome))
        print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ("Case", "Planted in", "Found in", "Cause", "Stopwatch", "Verdict", "")
    print_table("Planted against found functions", header, rows)
    met = "met" if sum(faults) >= 0.95 * len(faults) and all(controls) else "MISSED"
    print(
        f"\n{sum(faults)} of {len(faults)} functions right, {controls.count(False)} false alarm(s)"
        f" on {len(controls)} controls (95% and none: {met})"
    )


if __name__ == "__main__":
    main()
