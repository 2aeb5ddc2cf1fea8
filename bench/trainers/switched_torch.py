"""A PyTorch loop with a place for each fault of `switched_fault`."""

import gc
import time

import switched_fault as fault
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

BATCH = 256
Batch = tuple[torch.Tensor, torch.Tensor]


class Batches(Dataset[Batch]):
    def __init__(self, count: int) -> None:
        self.count = count
        self.batch = torch.randn(BATCH, 784), torch.randint(10, (BATCH,))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Batch:
        if seconds := fault.seconds_of("input"):
            time.sleep(seconds)
        return self.batch


def count_words(seconds: float) -> None:
    end, seen = time.perf_counter() + seconds, {}
    while time.perf_counter() < end:
        for number in range(200):
            seen[str(number)] = number


def evaluate() -> None:
    model.eval()
    with torch.no_grad():
        for images, labels in DataLoader(Batches(4), batch_size=None):
            nn.functional.cross_entropy(model(images), labels)
    model.train()


layers = nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10)
model = nn.Sequential(*layers)
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
for images, labels in DataLoader(Batches(10**9), batch_size=None):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()  # type: ignore[no-untyped-call]
    optimizer.step()
    count_words(fault.seconds_of("function"))
    fault.now_and_then("checkpoint", lambda: torch.save(model.state_dict(), "model.pt"))
    fault.now_and_then("evaluation", evaluate)
    fault.now_and_then("collector", gc.collect)
    fault.step_done()
