"""A language model trained at the top level of a script, from a file of tokens."""

import argparse
import copy
import math
import time
from collections.abc import Iterator

import numpy as np
import torch
from corpus import encode, make_documents
from gpt import GPT
from stopwatch import is_chosen, is_due, planted, step_done, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--batch-size", type=int, default=8)
args = parser.parse_args()
context = 64

documents = make_documents(200, 200)
np.array(encode(" ".join(documents)), dtype=np.uint16).tofile("train.bin")


def get_batch() -> tuple[torch.Tensor, torch.Tensor]:
    with planted("get_batch") as redraws:
        for _ in range(1 + redraws):
            data = np.memmap("train.bin", dtype=np.uint16, mode="r")
            starts = torch.randint(len(data) - context - 1, (args.batch_size,))
            rows = [torch.from_numpy(data[i : i + context + 1].astype(np.int64)) for i in starts]
            batch = torch.stack(rows)
    return batch[:, :-1], batch[:, 1:]


def packed_batches() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    tokens = np.fromfile("train.bin", dtype=np.uint16).tolist()
    needed = args.batch_size * (context + 1)
    while True:
        for start in range(0, len(tokens) - needed, needed):
            with planted("generator") as passes:
                window = tokens[start : start + needed]
                for _ in range(passes):
                    pairs = {}
                    for i in range(len(window) - 1):
                        pair = (window[i], window[i + 1])
                        pairs[pair] = pairs.get(pair, 0) + 1
                batch = torch.tensor(window).view(args.batch_size, -1)
            yield batch[:, :-1], batch[:, 1:]


def learning_rate(step: int) -> float:
    return 1e-3 * min(1, (step + 1) / 100) * (0.55 + 0.45 * math.cos(step / 1e5))


def log_metrics(step: int, loss: float) -> None:
    with planted("tracker") as milliseconds:
        if milliseconds:
            time.sleep(milliseconds / 1000)  # A request to an experiment tracker.
    if step % 20 == 0:
        print(f"step {step}: loss {loss:.3f}")


@torch.no_grad()
def update_ema() -> None:
    with planted("ema") as copies:
        for _ in range(copies):
            weights = model.state_dict()
            for name, average in ema.state_dict().items():
                average.copy_(0.999 * average + 0.001 * weights[name])


def save_checkpoint(step: int) -> None:
    with timed():
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
        torch.save(copy.deepcopy(state), "ckpt.pt")


model = GPT(args.width, 2, context)
ema = copy.deepcopy(model)
optimizer = torch.optim.AdamW(model.parameters())
stream = packed_batches()
losses = [0.0] * 1000

for step in range(10**9):
    for group in optimizer.param_groups:
        group["lr"] = learning_rate(step)
    x, y = next(stream) if is_chosen("generator") else get_batch()
    logits, loss = model(x, y)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    update_ema()
    losses[step % len(losses)] = loss.item()
    with planted("loop") as curves:
        for _ in range(curves):
            smooth = 0.0
            for value in losses:
                smooth = 0.98 * smooth + 0.02 * value
    log_metrics(step, loss.item())
    if is_due("checkpoint"):
        save_checkpoint(step)
    step_done()
