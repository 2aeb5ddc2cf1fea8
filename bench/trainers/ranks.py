"""A job of several ranks on Gloo, with one fault between them. Start it with torchrun.

    torchrun --standalone --nproc-per-node 2 ranks.py --fault late --size 0.3

`--size` is about the share of a step that mending the fault saves, and 0 gives the mended twin.
Rank 0 prints "pace <time of day> <steps done>" twice a second.
With `--compare`, it first times that many steps of each twin and prints
"twins <faulty ms> <mended ms>". It knows nothing of stepscope.
"""

import argparse
import random
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe

WIDTH = 256
BATCH_SIZE = 2048
LAYERS = 6
MICROBATCHES = 8
STAGE_LAYERS = 10
WARMUP_STEPS = 10

Step = Callable[[int], None]


def layers(count: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(count)))


def check_labels(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def data_parallel(fault: str, size: float) -> Step:
    rank, last = dist.get_rank(), dist.get_world_size() - 1
    model = nn.parallel.DistributedDataParallel(layers(LAYERS))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    data = torch.randn(2 * BATCH_SIZE, WIDTH)
    extra = size / (1 - size)
    healthy_seconds: list[float] = []

    def step(number: int) -> None:
        start = time.thread_time()
        rows = BATCH_SIZE
        if fault == "uneven":
            # All ranks draw the same order, so each step has the same work in all.
            order = random.Random(number).sample(range(last + 1), last + 1)
            rows = max(round(rows * (1 + extra * (2 * order[rank] / last - 1))), 1)
        elif fault == "late" and rank == last and len(healthy_seconds) == WARMUP_STEPS:
            check_labels(extra * sorted(healthy_seconds)[WARMUP_STEPS // 2])
        optimizer.zero_grad()
        model(data[:rows]).square().mean().backward()
        optimizer.step()
        if len(healthy_seconds) < WARMUP_STEPS:
            healthy_seconds.append(time.thread_time() - start)

    return step


def pipeline(size: float, schedule_name: str) -> Step:
    """The last stage takes layers from the first."""
    rank, count = dist.get_rank(), dist.get_world_size()
    stretch = (MICROBATCHES + count - 1) / (MICROBATCHES - 1)
    moved = min(round(STAGE_LAYERS * stretch * size / (1 - size)), STAGE_LAYERS - 1)
    model = layers(STAGE_LAYERS + moved * ((rank == count - 1) - (rank == 0)))
    stage = PipelineStage(model, rank, count, torch.device("cpu"))
    kind = ScheduleGPipe if schedule_name == "gpipe" else Schedule1F1B
    schedule = kind(stage, MICROBATCHES, loss_fn=nn.functional.mse_loss)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    data = torch.randn(BATCH_SIZE, WIDTH)

    def step(_number: int) -> None:
        optimizer.zero_grad()
        if rank == 0:
            schedule.step(data)
        elif rank == count - 1:
            schedule.step(target=data)
        else:
            schedule.step()
        optimizer.step()

    return step


def make_step(options: argparse.Namespace, size: float) -> Step:
    if options.fault == "stages":
        return pipeline(size, options.schedule)
    return data_parallel(options.fault, size)


def compare(faulty: Step, mended: Step, rounds: int) -> None:
    """The twins take turns, so that a machine whose speed drifts is the same for both."""
    for number in range(WARMUP_STEPS):
        faulty(number)
        mended(number)
    seconds = [0.0, 0.0]
    for number in range(rounds):
        for which, step in enumerate((faulty, mended)):
            dist.barrier()
            start = time.perf_counter()
            step(number)
            dist.barrier()
            seconds[which] += time.perf_counter() - start
    if dist.get_rank() == 0:
        print("twins", *(f"{1000 * total / rounds:.2f}" for total in seconds), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", choices=["late", "uneven", "stages"], default="late")
    parser.add_argument("--size", type=float, default=0, help="from 0 to 0.45")
    parser.add_argument("--schedule", choices=["gpipe", "1f1b"], default="gpipe")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--compare", type=int, default=0, metavar="STEPS")
    options = parser.parse_args()
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    step = make_step(options, options.size)
    if options.compare:
        compare(step, make_step(options, 0), options.compare)

    start = printed = time.time()
    goes_on = torch.ones(1)
    number = 0
    while goes_on.item():
        step(number)
        number += 1
        now = time.time()
        if dist.get_rank() == 0 and now - printed > 0.5:
            printed = now
            print(f"pace {now:.4f} {number}", flush=True)
        if number % 50 == 0:
            goes_on.fill_(now - start < options.seconds)
            dist.broadcast(goes_on, 0)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
