"""Each allocation of the agent fails in turn, through a join, a status, a capture and a death."""

import http.client
import itertools
import json
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, background, free_port, wait_until
from native_jobs import TRAINER, captures, manifest_of, trace_of

AT_ONCE = 16
ROUTES = ("status", "capture_profile?duration=30")


def get(host, port, route):
    """None if the agent could not even answer."""
    try:
        with urllib.request.urlopen(f"http://{host}:{port}/profile/{route}", timeout=20) as reply:
            return json.load(reply)
    except (OSError, http.client.HTTPException):
        return None


def live_through(number):
    """Returns whether that allocation was reached, and how many captures were saved."""
    (folder := Path(str(number)).resolve()).mkdir()
    env = {
        "REFUSE_ALLOCATION": number,
        "STEPSCOPE_PROGRAM": BUILD / "tests" / "agent_short_of_memory",
        "STEPSCOPE_HTTP_PORT": (port := free_port()),
        "STEPSCOPE_JOB_ID": folder,
        # Two at once may be given one port.
        "STEPSCOPE_BIND": (host := f"127.1.{number // 250}.{number % 250 + 1}"),
        "STEPSCOPE_TRIGGERS": "death",
    }
    with background(
        [TRAINER, 0, 20], env, cwd=folder, stderr=subprocess.PIPE, text=True
    ) as trainer:
        wait_until((folder / "0.pid").exists, "the trainer")
        replies = [get(host, port, route) for route in ROUTES]
        (folder / "0.fail").touch()
        # The agent shares the pipe, so this also shows that no failure keeps it alive.
        said = trainer.communicate(timeout=60)[1]
    assert trainer.returncode == 7 and "agent: " in said, (number, said)
    assert "Sanitizer" not in said and "runtime error" not in said, (number, said)
    saved = captures(folder / "logs")
    assert {Path(reply["path"]) for reply in replies if reply and "path" in reply} <= set(saved)
    for capture in saved:
        for worker in manifest_of(capture)["workers"]:
            if worker["files"]:
                trace_of(capture, worker["name"])
    assert not list(folder.glob("logs/.stepscope-*")), number
    return "agent: one was refused" in said, len(saved)


def test_no_failed_allocation_crashes_the_agent_or_keeps_it_alive():
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for first in itertools.count(step=4 * AT_ONCE):
            results = list(pool.map(live_through, range(first, first + 4 * AT_ONCE)))
            if not any(is_reached for is_reached, _ in results):
                break
    assert first > 200 and (False, 2) in results
