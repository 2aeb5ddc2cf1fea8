"""pretend_cuda.py VERSION GRAPHS: a capture on a PyTorch that seems to have CUDA.

The profiler is the real one, on the CPU. Only what it would ask of a GPU is made up, so this shows
what we tell Kineto and when, and not what CUPTI then does.
"""

import ctypes
import json
import sys

import torch

version, graphs = sys.argv[1:]
seen = {"switches_in_a_graph": 0}
is_capturing = False


class Graph:
    def capture_begin(self, pool=None):
        global is_capturing
        is_capturing = True

    def capture_end(self):
        global is_capturing
        is_capturing = False


class Stream:
    def query(self):
        return True


class Profile(torch.profiler.profile):
    def __init__(self, activities, **options):
        assert torch.profiler.ProfilerActivity.CUDA in activities
        super().__init__(activities={torch.profiler.ProfilerActivity.CPU}, **options)

    def start(self):
        seen["switches_in_a_graph"] += is_capturing
        super().start()

    def stop(self):
        seen["switches_in_a_graph"] += is_capturing
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_char_p
        seen["teardown"] = getenv(b"TEARDOWN_CUPTI") == b"1"
        super().stop()


model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
activity = torch.profiler.ProfilerActivity
torch.version.cuda = version
torch.cuda.CUDAGraph = Graph
torch.cuda.is_initialized = lambda: True
torch.cuda.is_current_stream_capturing = lambda: False
torch.cuda.current_stream = Stream
torch.profiler.supported_activities = lambda: {activity.CPU, activity.CUDA}
torch.profiler.profile = Profile
earlier = Graph() if graphs == "before_init" else None

import stepscope  # noqa: E402

stepscope.init()
if graphs == "inductor":
    source = "graph.capture_begin(); graph.capture_end()"
    exec(source, {"__name__": "torch._inductor.cudagraph_trees", "graph": Graph()})
print("training", flush=True)
number = 0
while "teardown" not in seen:
    number += 1
    # Nineteen steps in twenty are captured whole, with the optimizer.
    graph = Graph() if graphs == "by_hand" and number % 20 else None
    if graph:
        graph.capture_begin()
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    if graph:
        graph.capture_end()
print(json.dumps(seen), flush=True)
input()
