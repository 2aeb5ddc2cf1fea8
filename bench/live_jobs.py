"""Runs the examples for the benchmarks that measure live jobs."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from measure import ROOT, STEPSCOPE

EXAMPLES = ROOT / "examples"
FOR_LONG = ("--epochs", "100000")
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")


@cache
def python_with(framework: str) -> Path:
    folder = subprocess.check_output([ROOT / "scripts" / "framework-env", framework], text=True)
    return Path(folder.strip()) / "bin" / "python"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def under_run(port: int, command: Sequence[object], replicas: int = 1) -> list[object]:
    return [STEPSCOPE, "run", "--port", port, "--replicas", replicas, "--", *command]


def ask(*arguments: object) -> dict[str, Any]:
    command = [str(word) for word in (STEPSCOPE, *arguments, "--format", "json")]
    return json.loads(subprocess.run(command, capture_output=True).stdout or "{}")


@contextmanager
def running(
    command: Sequence[object], env: Mapping[str, str] | None = None, log: Path | None = None
) -> Iterator["subprocess.Popen[str]"]:
    """Runs a command in a scratch folder, and interrupts it afterwards.

    Its output goes to `log`, or else to a pipe.
    """
    env = {
        **os.environ,
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "PYTHONUNBUFFERED": "1",
        **(env or {}),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        log.open("w") if log else nullcontext(subprocess.PIPE) as output,
    ):
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            for number, patience in ((signal.SIGINT, 15), (signal.SIGKILL, None)):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, number)
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=patience)


def read_epoch(process: "subprocess.Popen[str]") -> None:
    """Waits for the line that each example prints after an epoch."""
    assert process.stdout is not None
    others = []
    for line in process.stdout:
        if re.search(r"accuracy:? \d", line):
            return
        others.append(line)
    raise SystemExit(f"{process.args!r} ended:\n{''.join(others)}")
