"""A launcher that tries its model, and children that keep running one. None is a worker."""

import multiprocessing
import time

import torch

model = torch.nn.Linear(4, 4)


def keep_running(seconds=1.5):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with torch.no_grad():
            model(torch.ones(4))
    return has_joined()


def has_joined():
    import threading

    return "stepscope" in [thread.name for thread in threading.enumerate()]


class Features(torch.utils.data.IterableDataset):
    def __iter__(self):
        yield keep_running()


def play(results):
    results.put(keep_running())


results = multiprocessing.get_context("fork").SimpleQueue()
actor = multiprocessing.get_context("fork").Process(target=play, args=(results,))
for _ in range(5):
    model(torch.ones(4))
joined = [has_joined()]
actor.start()
# Past __next__, with which the loop of a trainer begins.
joined += iter(torch.utils.data.DataLoader(Features(), num_workers=1))._next_data().tolist()
actor.join()
print([*joined, results.get()], keep_running())
