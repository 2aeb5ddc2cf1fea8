"""A fault that is switched on and off while the trainer runs. It knows nothing of stepscope.

The file `fault.json` in the working folder names the fault and the seconds that it is to take in
each step. The trainer's own pace goes to its output.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path

_ORDERS = Path("fault.json")
_READING_SECONDS = 0.1


class _State:
    name = ""
    seconds = 0.0
    owed = 0.0
    steps = 0
    last_reading = 0.0


def seconds_of(name: str) -> float:
    """For a fault that is in every step."""
    return _State.seconds if _State.name == name else 0.0


def now_and_then(name: str, work: Callable[[], object]) -> None:
    """For one of a fixed length, which runs as often as makes it take that time in the mean."""
    if _State.name != name:
        return
    _State.owed += _State.seconds
    while _State.owed > 0:
        start = time.perf_counter()
        work()
        _State.owed -= time.perf_counter() - start


def step_done() -> None:
    _State.steps += 1
    if (now := time.time()) - _State.last_reading < _READING_SECONDS:
        return
    _State.last_reading = now
    print("pace", now, _State.steps, flush=True)
    if _ORDERS.exists():
        order = json.loads(_ORDERS.read_text())
        _State.owed *= order["name"] == _State.name
        _State.name, _State.seconds = order["name"], order["seconds"]
