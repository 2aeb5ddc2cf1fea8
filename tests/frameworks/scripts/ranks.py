"""ranks.py LAUNCHER [OPTIONS]: DDP on Gloo under a launcher. It never ends well."""

import argparse
import os
import signal
import sys
import time

import torch
from torch import distributed

parser = argparse.ArgumentParser()
parser.add_argument("launcher", choices=("torchrun", "spawn", "lightning"))
parser.add_argument("--init", choices=("top", "worker"), help="where stepscope.init() is called")
parser.add_argument("--failure", choices=("raise", "clean_up", "exit", "kill", "first_step"))
parser.add_argument("--port")
options = parser.parse_args()
RANKS = 3

if options.init == "top":
    import stepscope

    stepscope.init()


def after_step(rank, number):
    time.sleep(0.005)
    if number == 5:
        with open(f"worker{rank}.pid", "w") as file:
            file.write(str(os.getpid()))
        print("training", flush=True)
    if rank == 1 and number == 30:
        fail()


def fail():
    if options.failure == "exit":
        sys.exit(1)
    if options.failure == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if options.failure is not None:
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def train(rank):
    model = torch.nn.Linear(4, 4)
    # DDP would keep the connections open after the group is destroyed.
    if options.failure != "clean_up":
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    if options.failure == "first_step" and rank == 1:
        fail()
    for number in range(sys.maxsize):
        model(torch.ones(4)).sum().backward()
        distributed.all_reduce(torch.ones(1))
        optimizer.step()
        after_step(rank, number)


def spawned(rank):
    if options.init == "worker":
        import stepscope

        time.sleep(0.3 * (RANKS - rank))  # They arrive in the wrong order.
        stepscope.init()
    address = f"tcp://127.0.0.1:{options.port}"
    distributed.init_process_group("gloo", init_method=address, rank=rank, world_size=RANKS)
    train(rank)


def under_torchrun():
    distributed.init_process_group("gloo")
    try:
        train(distributed.get_rank())
    finally:
        if options.failure == "clean_up":
            is_culprit = distributed.get_rank() == 1
            distributed.destroy_process_group()
            time.sleep(25 if is_culprit else 0)


def under_lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 4)

        def training_step(self, batch):
            after_step(self.global_rank, self.global_step)
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(
        accelerator="cpu", devices=RANKS, strategy="ddp", max_epochs=-1, barebones=True
    )
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(30_000, 4)))


if __name__ == "__main__":
    if options.launcher == "spawn":
        torch.multiprocessing.spawn(spawned, nprocs=RANKS)
    elif options.launcher == "lightning":
        under_lightning()
    else:
        under_torchrun()
