"""PyTorch with DistributedDataParallel on Gloo, which knows nothing of stepscope.

stepscope run -- torchrun --standalone --nproc-per-node 2 examples/pytorch_ddp.py --epochs 100
"""

import argparse
import os

import fashion
import torch
from torch import distributed, nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.utils.data import DataLoader, Dataset


class Batches(Dataset):
    """This rank's batches, each sliced whole."""

    def __init__(self, options: argparse.Namespace, part: str, rank: int, ranks: int) -> None:
        images, labels = fashion.load(options.data, part)
        self.count = len(labels) // (ranks * options.batch_size)
        self.images = torch.from_numpy(images[rank::ranks].copy()).split(options.batch_size)
        self.labels = torch.from_numpy(labels[rank::ranks].copy()).split(options.batch_size)
        self.slow_ms = options.slow_input_ms if part == "train" else 0

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        fashion.pause(self.slow_ms)
        return self.images[index], self.labels[index]


@torch.no_grad()
def accuracy_of(model: nn.Module, batches: DataLoader) -> float:
    model.eval()
    hits = [model(images).argmax(1) == labels for images, labels in batches]
    model.train()
    return torch.cat(hits).float().mean().item()


def slow_all_reduce(
    milliseconds: float, bucket: distributed.GradBucket
) -> torch.futures.Future[torch.Tensor]:
    with torch.profiler.record_function("all_reduce"):
        fashion.pause(milliseconds)
        return allreduce_hook(None, bucket)


def main() -> None:
    parser = fashion.parser(__doc__)
    fashion.add_straggler_options(parser)
    parser.add_argument("--slow-network-ms", type=float, default=0, help="lengthen all-reduce")
    parser.add_argument("--loader-workers", type=int, default=0)
    options = parser.parse_args()
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10)
    )
    trained = model
    if ranks > 1:
        distributed.init_process_group("gloo")
        trained = nn.parallel.DistributedDataParallel(model)
        if options.slow_network_ms:
            trained.register_comm_hook(options.slow_network_ms, slow_all_reduce)
    optimizer = torch.optim.Adam(model.parameters())
    train_batches = DataLoader(
        Batches(options, "train", rank, ranks),
        batch_size=None,
        shuffle=True,
        num_workers=options.loader_workers,
    )
    test_batches = DataLoader(Batches(options, "t10k", 0, 1), batch_size=None)
    model_dir = fashion.local_folder(options.model_dir)

    step = 0
    for epoch in range(1, options.epochs + 1):
        for images, labels in train_batches:
            fashion.pause(options.slow_ms if rank == options.slow_rank else 0)
            loss = nn.functional.cross_entropy(trained(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if options.checkpoint_every and step % options.checkpoint_every == 0:
                state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                torch.save(state, model_dir / f"checkpoint{rank}.pt")
        accuracy = accuracy_of(model, test_batches)
        print(f"rank {rank}: epoch {epoch}: loss {loss:.6f}, accuracy {accuracy:.2%}", flush=True)
    if rank == 0:
        torch.save(model.state_dict(), model_dir / "model.pt")
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
