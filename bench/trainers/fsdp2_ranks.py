"""A language model sharded with FSDP2 over Gloo. Start it with torchrun."""

import json
import os
import pickle
from collections.abc import Iterator

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from corpus import encode, make_documents
from gpt import GPT
from stopwatch import is_chosen, planted, step_done, timed
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

CONTEXT = 128
BATCH_SIZE = 16


def read_shard(rank: int) -> Iterator[torch.Tensor]:
    tokens = np.array(encode(" ".join(make_documents(400, 200)[rank::2])))
    chance = np.random.default_rng(rank)
    while True:
        with planted("shard") as shuffles:
            for _ in range(shuffles):
                np.unique(chance.permutation(tokens), return_counts=True)
            starts = chance.integers(len(tokens) - CONTEXT - 1, size=BATCH_SIZE)
            batch = torch.from_numpy(tokens[starts[:, None] + np.arange(CONTEXT + 1)])
        yield batch


def write_metrics(step: int, loss: float) -> None:
    with planted("metrics") as lines:
        for _ in range(lines):
            with open("metrics.jsonl", "a") as file:
                file.write(json.dumps({"step": step, "loss": loss}) + "\n")
                file.flush()
                os.fsync(file.fileno())


def save_sharded(model: GPT, optimizer: torch.optim.Optimizer) -> None:
    with timed():
        weights, moments = get_state_dict(model, optimizer)
        dcp.save({"model": weights, "optimizer": moments}, checkpoint_id="checkpoint")


def train() -> None:
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    torch.manual_seed(0)
    model = GPT(96, 2, CONTEXT)
    for block in model.blocks:
        fully_shard(block, mesh=mesh)
    fully_shard(model, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters())
    position = {"seen": [str(index) for index in range(20_000)]}
    for step, batch in enumerate(read_shard(dist.get_rank())):
        _, loss = model(batch[:, :-1], batch[:, 1:])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        with planted("loop") as copies:
            for _ in range(copies):
                position = pickle.loads(pickle.dumps(position))
        if dist.get_rank() == 0:
            write_metrics(step, loss.item())
        if is_chosen("checkpoint"):
            save_sharded(model, optimizer)
        step_done()


if __name__ == "__main__":
    train()
