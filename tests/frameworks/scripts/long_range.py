"""Ranges that begin under the script's own profiler, and end during a capture."""

import stepscope
import torch

stepscope.init()
for _ in range(20):
    with torch.profiler.profile():
        ranges = [torch.profiler.record_function("long").__enter__() for _ in range(500)]
    with stepscope.profile() as capture:
        torch.ones(3).sum()
        for one in reversed(ranges):
            one.__exit__(None, None, None)
    assert capture.path
