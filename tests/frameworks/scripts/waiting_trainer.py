"""A thread starts PyTorch's profiler during a capture, while the training thread waits for it."""

import sys
import threading

import stepscope
import torch

model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
started, may_stop = threading.Event(), threading.Event()


def train():
    for _ in range(3):
        model(torch.ones(4)).sum().backward()
        optimizer.step()


def profile_briefly():
    with torch.profiler.profile() as own:
        torch.ones(3).neg()
        started.set()
        may_stop.wait()
    print("its own events:", *(event.name for event in own.events()))


stepscope.init()
train()
with stepscope.profile("displaced"):
    train()
    thread = threading.Thread(target=profile_briefly)
    thread.start()
    started.wait()
    if "--train-meanwhile" in sys.argv:
        train()
    may_stop.set()
    thread.join()
    train()
with stepscope.profile("later"):
    train()
