"""Runs the built programs as a user would."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NODE = [ROOT / "scripts/with-node", "20", "node"]
RELEASE = ROOT / "build"
# Tests drive the sanitized build, unless told otherwise.
BUILD = Path(os.environ.get("STEPSCOPE_TEST_BUILD", RELEASE / "sanitize"))
STEPSCOPE = BUILD / "stepscope"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def environment(extra=None):
    return {**os.environ, **{key: str(value) for key, value in (extra or {}).items()}}


def stepscope(*arguments, status=0, env=None, timeout=120, **options):
    """Runs the program and checks its exit status, unless `status` is None."""
    done = subprocess.run(
        [STEPSCOPE, *map(str, arguments)],
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def stepscope_json(*arguments, **options):
    return json.loads(stepscope(*arguments, "--format", "json", **options).stdout)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, timeout=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


@contextmanager
def background(command, env=None, **options):
    """Starts a command in a process group of its own, and ends that group afterwards."""
    process = subprocess.Popen(
        list(map(str, command)), env=environment(env), start_new_session=True, **options
    )
    try:
        yield process
    finally:
        for number, patience in ((signal.SIGINT, 15), (signal.SIGKILL, None)):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
