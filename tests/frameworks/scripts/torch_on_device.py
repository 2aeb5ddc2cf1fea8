"""torch_on_device.py DEVICE_MS LOADER_MS [TROUBLE]: trains on the stand-in until told to end."""

import itertools
import json
import select
import sys
import time

import pretend_device as device
import stepscope
import torch

device_seconds, loader_seconds = (float(one) / 1000 for one in sys.argv[1:3])
trouble = sys.argv[3] if len(sys.argv) > 3 else None


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            time.sleep(loader_seconds)
            yield torch.ones(8, 4)


stepscope.init()
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
update = optimizer.step
if trouble == "compiled":
    update = torch.compile(lambda: optimizer.step(), backend="eager")
workers = 1 if trouble == "graphs" else 0
loader = torch.utils.data.DataLoader(Batches(), batch_size=None, num_workers=workers)
for number, batch in zip(itertools.count(), loader):
    if trouble == "graphs" and number % 10 == 9:
        (graph := torch.cuda.CUDAGraph()).capture_begin()
        with stepscope.step("eval", number):
            next(iter(loader))
        graph.capture_end()
    model(batch).sum().backward()
    if number >= 3:  # The script begins on the CPU.
        device.launch(2 if trouble == "stall" and number == 25 else device_seconds)
    update()
    device.state["is_broken"] = trouble == "broken" and number > 20
    if trouble == "leak":
        device.state["allocated"] += 64 << 20
        if number == 50:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    if number == 80:
        print("steady", flush=True)
    if select.select([sys.stdin], [], [], 0)[0]:
        break
seen = {"faults": sorted(device.faults), "events": device.state["events"]}
print(json.dumps(seen), flush=True)
