"""A small language model on one GPU, on made-up tokens. It knows nothing of stepscope.

stepscope run -- python examples/pytorch_gpu.py --fault precision
stepscope status
stepscope capture --last 5s && stepscope report logs
"""

import argparse
import itertools
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

VOCABULARY, LENGTH = 8192, 512


class Tokens(Dataset):
    def __init__(self, seconds_a_row: float) -> None:
        self.rows = torch.randint(VOCABULARY, (4096, LENGTH + 1))
        self.seconds_a_row = seconds_a_row

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> torch.Tensor:
        if self.seconds_a_row:
            time.sleep(self.seconds_a_row)
        return self.rows[index]


class Model(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0, batch_first=True)
        self.embed = nn.Embedding(VOCABULARY, width)
        self.layers = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.head = nn.Linear(width, VOCABULARY)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(LENGTH))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(self.embed(tokens), self.mask, is_causal=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", choices=["precision", "input", "host"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    is_tiny = options.fault == "host"
    batch_size, width, layers = (1, 64, 12) if is_tiny else (32, 1024, 8)
    device = torch.device(options.device)
    model = Model(width, layers).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    rows = Tokens(0.02 if options.fault == "input" else 0)
    loader = DataLoader(rows, batch_size, pin_memory=device.type == "cuda")

    end = time.monotonic() + options.seconds
    since, since_number = time.monotonic(), -1
    for number, batch in enumerate(itertools.chain.from_iterable(itertools.repeat(loader))):
        tokens = batch.to(device, non_blocking=True)
        with torch.autocast(device.type, torch.bfloat16, enabled=options.fault != "precision"):
            logits = model(tokens[:, :-1])
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if time.monotonic() - since > 5:
            value, now = loss.item(), time.monotonic()
            step_ms = 1000 * (now - since) / (number - since_number)
            print(f"step {number}: loss {value:.3f}, {step_ms:.3f} ms a step", flush=True)
            since, since_number = now, number
            if now > end:
                return


if __name__ == "__main__":
    main()
