"""Calls every sort of collective under torchrun, and writes down what PyTorch's own log says.

Each part is a scope, and its results and PyTorch's entries go to truth<rank>.json.
"""

import json
import sys
from contextlib import contextmanager

import stepscope
import torch
from torch import distributed, nn
from torch.distributed import _functional_collectives as functional
from torch.distributed import all_reduce
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

distributed.init_process_group("gloo")
RANK, SIZE = distributed.get_rank(), distributed.get_world_size()
truth = {}


def logged():
    return json.loads(torch._C._distributed_c10d._dump_fr_trace_json()).get("entries", [])


@contextmanager
def part(name):
    results, first = [], len(logged())
    with stepscope.Trace(f"part {name}"):
        yield results
    truth[name] = {"entries": logged()[first:], "results": [one.tolist() for one in results]}


def numbers(count):
    return torch.arange(count, dtype=torch.float32) + RANK


def layers():
    torch.manual_seed(0)
    return nn.Sequential(*(nn.Linear(12, 12) for _ in range(3)), nn.Linear(12, 6))


def train(name, model, forward=None):
    def step():
        loss = (forward or model)(numbers(12).reshape(1, 12).requires_grad_()).square().mean()
        loss.backward()
        return loss

    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(3):  # DDP settles on its buckets.
        step()
    with part(name) as results:
        for _ in range(2):
            results.append(step())
            optimizer.step()


def plain(results):
    ranks = range(SIZE)
    results += [numbers(5), numbers(6), numbers(7), torch.empty(2 * SIZE), torch.empty(3)]
    all_reduce(results[0])
    distributed.broadcast(results[1], 1)
    work = distributed.all_reduce(results[2], async_op=True)
    distributed.all_gather_single(results[3], numbers(2))
    work.wait()
    distributed.all_gather([torch.empty(4) for _ in ranks], numbers(4))
    distributed.reduce(numbers(8), 0)
    distributed.gather(numbers(9), [torch.empty(9) for _ in ranks] if RANK == 0 else None)
    distributed.scatter(results[4], [numbers(3) for _ in ranks] if RANK == 0 else None)
    distributed.all_to_all_single(torch.empty(SIZE), numbers(SIZE))
    distributed.all_gather_object([None] * SIZE, {"rank": RANK})
    distributed.barrier()


def doubled_sum(values):
    values = values * 2
    all_reduce(values)
    return values + 1


class Checkpointed(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = layers()

    def forward(self, inputs):
        return checkpoint(self.inner, inputs, use_reentrant=True)


with part("plain") as results:
    plain(results)

ends = distributed.new_group([0, SIZE - 1])
with part("group"):
    if RANK in (0, SIZE - 1):
        all_reduce(numbers(3), group=ends)

with part("functional") as results:
    results.append(functional.all_reduce(numbers(4), "sum", distributed.group.WORLD) + 1)
    with torch.device("cpu"):
        results.append(functional.all_gather_single(numbers(2), 0, distributed.group.WORLD) + 1)

with part("compiled") as results:
    compiled = torch.compile(doubled_sum, backend="aot_eager", fullgraph=True)
    results += [compiled(numbers(6)) for _ in range(2)]

train("ddp", DistributedDataParallel(layers(), bucket_cap_mb=0.0005))
train("ddp unused", DistributedDataParallel(layers(), find_unused_parameters=True))
train("ddp static", DistributedDataParallel(layers(), static_graph=True))
train("ddp reentrant", DistributedDataParallel(Checkpointed()))
hooked = DistributedDataParallel(layers())
hooked.register_comm_hook(None, allreduce_hook)
train("ddp hook", hooked)
train("ddp compiled", torch.compile(DistributedDataParallel(layers()), backend="aot_eager"))

accumulating = DistributedDataParallel(layers())


def accumulate(inputs):
    with accumulating.no_sync():
        accumulating(inputs).sum().backward()
    return accumulating(inputs)


train("ddp no_sync", accumulating, accumulate)
train("fsdp", FullyShardedDataParallel(layers(), device_id=torch.device("cpu")))
train("fsdp2", fully_shard(layers()))

uneven = DistributedDataParallel(layers())
with part("join"), uneven.join():
    for _ in range(3 + RANK):
        uneven(numbers(12)).sum().backward()

with part("messages") as results:
    results.append(numbers(5))
    if RANK == 0:
        distributed.send(results[0], 1)
        distributed.irecv(results[0], 1).wait()
    elif RANK == 1:
        distributed.recv(results[0], 0)
        distributed.isend(results[0] + 1, 0).wait()
    distributed.barrier()

truth["compiler"] = {key: torch._dynamo.utils.counters[key] for key in ("graph_break", "stats")}
with open(f"{sys.argv[1]}{RANK}.json", "w") as file:
    json.dump(truth, file)
print("finished", flush=True)
if sys.argv[1] == "watched":
    distributed.recv(torch.empty(1), (RANK + 1) % SIZE)  # For ever.
distributed.destroy_process_group()
