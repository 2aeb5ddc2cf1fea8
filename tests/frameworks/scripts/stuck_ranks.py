"""stuck_ranks.py FAULT STEP: DDP under torchrun, in which rank 1 goes wrong in that step.

While the file "slow" exists, rank 1 is late in each step, and the file "kill" kills it.
"""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import torch
from torch import distributed

FAULT, STEP = sys.argv[1], int(sys.argv[2])
if FAULT == "other_kind":  # A script may also make its group this way.
    distributed.device_mesh.init_device_mesh("cpu", (int(os.environ["WORLD_SIZE"]),))
else:
    distributed.init_process_group("gloo")
RANK = distributed.get_rank()
pair = distributed.new_group([0, 1])


def sleep():
    time.sleep(3600)  # sleep


def hold_gil():
    ctypes.PyDLL(None).sleep(3600)  # hold_gil


def other_kind():
    distributed.barrier()  # other_kind


def other_group():
    distributed.all_reduce(torch.ones(1), group=pair)  # other_group


def dawdle():
    time.sleep(0.06)  # dawdle


def main():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for number in range(sys.maxsize):
        loss = model(torch.ones(4)).sum()
        time.sleep(0.03)
        if RANK == 1 and number == STEP:
            print("stuck", flush=True)
            globals()[FAULT]()
        if RANK == 1 and Path("slow").exists():
            dawdle()
        loss.backward()  # the others
        if RANK == 1 and Path("kill").exists():
            entries = torch._C._distributed_c10d._dump_fr_trace_json()
            Path("last.json").write_bytes(entries)
            os.kill(os.getpid(), signal.SIGKILL)
        optimizer.step()
        if RANK == 0:
            print("step", number, flush=True)


main()
