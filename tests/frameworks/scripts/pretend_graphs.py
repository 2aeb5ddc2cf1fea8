"""pretend_graphs.py WHAT: CUDA graphs on a PyTorch that has none. A replay only takes time."""

import sys
import time

import torch
from timed import finish, timed


def begin_or_end(graph, *args, **kwargs):
    pass


def replay(graph):
    time.sleep(0.01)


class Graph:
    capture_begin = capture_end = begin_or_end
    replay = replay


torch.cuda.CUDAGraph = Graph

import stepscope  # noqa: E402

stepscope.init()
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), 0.1)


def gradients():
    model(torch.ones(4)).sum().backward()


def captured(*parts):
    graph = Graph()
    graph.capture_begin()
    for part in parts:
        part()
    graph.capture_end()
    return graph.replay


for _ in range(2):
    gradients()
    optimizer.step()
if sys.argv[1] == "whole":
    calls = [captured(gradients, optimizer.step)]
elif sys.argv[1] == "parts":
    calls = [captured(gradients), captured(gradients), optimizer.step]
else:
    inductor = {"__name__": "torch._inductor.cudagraph_trees", "captured": captured}
    calls = [eval("captured(step)", {**inductor, "step": optimizer.step}), optimizer.step]
for _ in range(60):
    with timed("train"):
        for call in calls:
            call()
finish()
