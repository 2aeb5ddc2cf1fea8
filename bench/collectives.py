"""What the record of collectives costs a rank, in its training thread's CPU time.

stepscope run -- torchrun --standalone --nproc-per-node 2 bench/collectives.py

The hooks are taken out and put back in turns, so that both sides meet the same noise.
"""

import ctypes
import inspect
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import distributed, nn

TURNS = 400
CALLS = 4


def as_method(function: Any) -> Any:
    """pybind11's functions bind to an object only inside this, as they were."""
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
    return make(("PyInstanceMethod_New", ctypes.pythonapi))(function)


def hooks() -> list[tuple[Any, str, Any, Any]]:
    """Each with its owner, its name and the original."""
    found = []
    for owner in (distributed.ProcessGroup, distributed.Work, distributed.Reducer, torch.autograd):
        for name, value in vars(owner).items():
            if inspect.isfunction(value) and "_frameworks" in value.__code__.co_filename:
                original = value.__wrapped__
                is_method = inspect.isclass(owner)
                found.append((owner, name, value, as_method(original) if is_method else original))
    return found


def measure(label: str, work: Callable[[], object]) -> None:
    for _ in range(20):
        work()
    ours = hooks()
    assert ours, "run this under `stepscope run`"
    cpu_us: dict[bool, list[float]] = {True: [], False: []}
    began = time.perf_counter()
    for turn in range(2 * TURNS):
        is_on = turn % 4 in (0, 3)
        for owner, name, hook, original in ours:
            setattr(owner, name, hook if is_on else original)
        work()
        start = time.thread_time()
        for _ in range(CALLS):
            work()
        cpu_us[is_on].append((time.thread_time() - start) / CALLS * 1e6)
    wall_us = (time.perf_counter() - began) / (2 * TURNS * (CALLS + 1)) * 1e6
    added = [on - off for on, off in zip(cpu_us[True], cpu_us[False], strict=True)]
    low, median, high = statistics.quantiles(added)
    if distributed.get_rank() == 0:
        print(
            f"{label}: {median:.1f} us (quartiles {low:.1f} to {high:.1f}), on "
            f"{statistics.median(cpu_us[False]):.0f} us of CPU and {wall_us:.0f} us in all"
        )


def main() -> None:
    distributed.init_process_group("gloo")
    value = torch.zeros(1)
    measure("An all-reduce and its wait", lambda: distributed.all_reduce(value))

    # The model and the batch of examples/pytorch_ddp.py.
    layers = (nn.Linear(784, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10))
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters())
    images, labels = torch.rand(128, 784), torch.zeros(128, dtype=torch.long)

    def step() -> None:
        loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    measure("A step of the DDP example", step)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
