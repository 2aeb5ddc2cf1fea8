"""A stand-in for torch.cuda with a queue, on a PyTorch that has no GPU.

Its device is a clock: launch() makes it busy for a while. What would harm a real job is noted in
`faults`, which the script prints.
"""

import os
import time

import torch

DEVICE = 1  # Not the current one, which has no context.
LAUNCHES_AHEAD_SECONDS = 0.3
faults = set()
state = {"is_open": False, "capturing": False, "busy_until": 0.0, "allocated": 1 << 30, "events": 0}
_pid = os.getpid()


def launch(seconds):
    """A full queue holds the host up."""
    state["is_open"] = True
    time.sleep(max(0, state["busy_until"] - time.monotonic() - LAUNCHES_AHEAD_SECONDS))
    state["busy_until"] = max(state["busy_until"], time.monotonic()) + seconds


def _check(call, device=DEVICE):
    if not state["is_open"] or device != DEVICE:
        faults.add(f"{call} made a context")
    if state["capturing"]:
        faults.add(f"{call} in a graph's capture")
    if os.getpid() != _pid:
        os._exit(70)
    if torch.compiler.is_compiling():
        faults.add(f"{call} was compiled")


class Stream:
    def __init__(self, device=0, is_idle=True):
        _check("Stream", device)
        self.is_idle = is_idle


class Event:
    def __init__(self, enable_timing=False):
        assert enable_timing
        state["events"] += 1

    def record(self, stream):
        _check("record")
        if state.get("is_broken"):
            raise RuntimeError("CUDA error: unknown error")
        self.time = max(time.monotonic(), 0 if stream.is_idle else state["busy_until"])

    def query(self):
        _check("query")
        return time.monotonic() >= self.time

    def elapsed_time(self, end):
        assert self.query() and end.query()
        return 1000.02 * (end.time - self.time)  # The device's clock runs a little fast.


class Graph:
    def capture_begin(self):
        state["capturing"] = True

    def capture_end(self):
        state["capturing"] = False

    def replay(self):
        pass


def _statistics(device):
    _check("memory_stats", device)
    held = state["allocated"]
    return {
        "allocated_bytes": {"all": {"current": held, "peak": 2 * held}},
        "reserved_bytes": {"all": {"current": 3 * held}},
        "num_alloc_retries": 2,
    }


torch.cuda.is_initialized = lambda: state["is_open"]
torch.cuda.device_count = lambda: 2
torch._C._cuda_hasPrimaryContext = lambda index: index == DEVICE and state["is_open"]
torch.cuda.is_current_stream_capturing = lambda: False
torch.cuda.current_stream = lambda device=0: Stream(device, is_idle=False)
torch.cuda.memory_stats_as_nested_dict = _statistics
torch.cuda.Stream, torch.cuda.Event, torch.cuda.CUDAGraph = Stream, Event, Graph
