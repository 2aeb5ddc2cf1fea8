"""What stepscope costs a Python job, beside the frameworks' own profilers."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from live_jobs import EXAMPLES, FOR_LONG, free_port, python_with, read_epoch, running, under_run
from measure import BUILD, STEPSCOPE, Sample, at_least, print_table

WARM_UP_EPOCHS = 2
MEASURED_EPOCHS = 6


def measure_scopes(framework: str, *work: str, folder: str) -> dict[str, Any]:
    command = [python_with(framework), Path(__file__).with_name("python_scopes.py"), *work]
    env = {**os.environ, "PYTHONPATH": str(BUILD / "site")}
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def print_scope_costs() -> None:
    rows = []
    for framework, marker, target in (
        ("tensorflow", "TensorFlow {} `Trace`", 10),
        ("jax", "JAX {} `StepTraceAnnotation`", 6),
        ("pytorch", "PyTorch {} `record_function`", 30),
    ):
        with tempfile.TemporaryDirectory() as folder:
            found = measure_scopes(framework, "cost", framework, folder=folder)
        ours, theirs = Sample(found["ours"]), Sample(found["theirs"])
        ratio = at_least(theirs.median / ours.median, target)
        rows.append((marker.format(found["version"]), theirs.show("ns"), ours.show("ns"), ratio))
    header = ("Peer", "Its cost", "`stepscope.Trace`", "Cheaper by")
    print_table("A recorded step in Python", header, rows)


def count_scopes(logdir: Path) -> int:
    command = [STEPSCOPE, "report", logdir, "--tool", "events", "--format", "json"]
    rows = json.loads(subprocess.run(command, capture_output=True).stdout)["rows"]
    return sum(row["count"] for row in rows if row["name"] == "scope")


def print_stop_costs(repeats: int) -> None:
    runs: dict[str, list[dict[str, Any]]] = {"theirs": [], "ours": []}
    for _ in range(repeats):
        for side, results in runs.items():
            with tempfile.TemporaryDirectory() as folder:
                found = measure_scopes("tensorflow", "stop", side, folder=folder)
                results.append({**found, "kept": count_scopes(Path(folder) / side)})

    def sample(side: str, key: str) -> Sample:
        return Sample([result[key] for result in runs[side]])

    rows = [
        [title, sample("theirs", key).show(unit), sample("ours", key).show(unit), ""]
        for title, key, unit in (
            ("Until the file is whole", "ms", "ms"),
            ("The trainer's CPU meanwhile", "trainer_cpu_ms", "ms"),
            ("The trainer's added memory", "trainer_mb", "MB"),
            ("In the file", "kept", "scopes"),
        )
    ]
    rows[0][-1] = at_least(sample("theirs", "ms").median / sample("ours", "ms").median, 20)
    print_table(
        "Stop and write 1M scopes, with steps and arguments",
        ("", "TensorFlow", "stepscope", "Faster by"),
        rows,
    )


class Usage(NamedTuple):
    seconds: float
    trainer_cpu: float
    agent_cpu: float = 0
    agent_mb: float = 0


def cpu_seconds(pid: int) -> float:
    """Of all its threads. This is the clock that clock_getcpuclockid() gives on Linux."""
    return time.clock_gettime(~pid << 3 | 2)


def listener_on(port: int) -> int:
    sockets = subprocess.check_output(["ss", "-Hltnp", f"sport = :{port}"], text=True)
    return int(re.findall(r"pid=(\d+)", sockets)[0])


def trainer_under(run: int, agent: int) -> int:
    children = Path(f"/proc/{run}/task/{run}/children").read_text().split()
    return next(int(child) for child in children if int(child) != agent)


def measure_epochs(process: "subprocess.Popen[str]", port: int | None) -> Usage:
    for _ in range(WARM_UP_EPOCHS):
        read_epoch(process)
    pids = [process.pid]
    if port is not None:
        agent = listener_on(port)
        pids = [trainer_under(process.pid, agent), agent]
    start = [time.perf_counter(), *map(cpu_seconds, pids)]
    for _ in range(MEASURED_EPOCHS):
        read_epoch(process)
    end = [time.perf_counter(), *map(cpu_seconds, pids)]
    usage = Usage(*(after - before for before, after in zip(start, end, strict=True)))
    if port is None:
        return usage
    resident_kb = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pids[1]}/status").read_text())[0]
    return usage._replace(agent_mb=int(resident_kb) / 1024)


def measure_pair(command: list[object]) -> tuple[Usage, Usage]:
    """Without us and with us, at once on one core, so that the machine's moods hit both alike."""
    port = free_port()
    pinned = ["taskset", "--cpu-list", max(os.sched_getaffinity(0)), *command]
    # The Keras example calls init itself, so both sides need the package, and one has it off.
    off = ["env", f"PYTHONPATH={BUILD / 'site'}", "STEPSCOPE_DISABLE=1"]
    with (
        ThreadPoolExecutor() as readers,
        running([*off, *pinned]) as bare,
        running(under_run(port, pinned)) as profiled,
    ):
        results = readers.map(measure_epochs, (bare, profiled), (None, port))
        return next(results), next(results)


def print_overhead(repeats: int) -> None:
    keras = [python_with("tensorflow"), EXAMPLES / "keras_mnist.py", *FOR_LONG]
    pytorch = [python_with("pytorch"), EXAMPLES / "pytorch_ddp.py", *FOR_LONG]
    threaded = [pytorch[0], Path(__file__).with_name("with_a_thread.py"), *pytorch[1:]]
    rows = []
    for name, command in (
        ("Keras", keras),
        ("PyTorch", threaded),
        ("PyTorch, with one thread", pytorch),
    ):
        pairs = [measure_pair(command) for _ in range(repeats)]
        trainer = Sample([100 * (on.trainer_cpu / bare.trainer_cpu - 1) for bare, on in pairs])
        agent = Sample([100 * on.agent_cpu / on.seconds for _, on in pairs])
        memory = Sample([on.agent_mb for _, on in pairs])
        total = max(trainer.median, 0) + agent.median  # Noise must not pay for the agent.
        met = "met" if total < 1 and memory.median < 30 else "MISSED"
        verdict = f"{total:.2f}% (under 1% and 30 MB: {met})"
        rows.append((name, trainer.show("%"), agent.show("%"), memory.show("MB"), verdict))
    header = ("Example", "Trainer's added CPU", "Agent's share of a core", "Agent", "Together")
    print_table("Left on under `run`", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--only", choices=("scopes", "stop", "overhead"))
    options = parser.parse_args()
    if options.only in (None, "scopes"):
        print_scope_costs()
    if options.only in (None, "stop"):
        print_stop_costs(options.repeats)
    if options.only in (None, "overhead"):
        print_overhead(options.repeats)
