"""A small convolutional network under Lightning."""

import argparse
import pickle
import random
import time
from typing import Any

import lightning
import numpy as np
import torch
from stopwatch import is_chosen, planted, step_done
from torch import Tensor, nn


class Images(torch.utils.data.Dataset):
    def __init__(self) -> None:
        self.pixels = torch.rand(512, 3, 32, 32)

    def __len__(self) -> int:
        return 200_000

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        with planted("remote_read") as reads:
            if reads:
                time.sleep(reads / 1000)  # A read from a network disk.
        return self.pixels[index % len(self.pixels)], index % 10


def cutout_collate(samples: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor]:
    images = torch.stack([image for image, _ in samples])
    with planted("collate") as holes:
        for _ in range(holes):
            for image in images:
                top, left = random.randrange(24), random.randrange(24)
                for row in range(top, top + 8):
                    image[:, row, left : left + 8] = 0
    return images, torch.tensor([label for _, label in samples])


def record_activations(layer: nn.Module, inputs: Any, output: Tensor) -> None:
    with planted("hook") as statistics:
        for _ in range(statistics):
            layer.median_activation = output.detach()[:4].flatten().quantile(0.5).item()


class Classifier(lightning.LightningModule):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(width, 2 * width, 3, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(2 * width * 16 * 16, 10),
        )
        self.net[3].register_forward_hook(record_activations)
        self.seen = [{"index": index, "loss": random.random()} for index in range(20_000)]

    def training_step(self, batch: tuple[Tensor, Tensor], index: int) -> Tensor:
        images, labels = batch
        loss = nn.functional.cross_entropy(self.net(images), labels)
        self.log("loss", loss, prog_bar=True)
        return loss

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        with planted("grad_norms") as passes:
            for _ in range(passes):
                for name, weight in self.named_parameters():
                    self.log(f"norm/{name}", weight.grad.norm())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        with planted("checkpoint") as copies:
            for _ in range(copies):
                checkpoint["seen"] = pickle.dumps(self.seen)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9)


class Histograms(lightning.Callback):
    def log_histograms(self, module: nn.Module) -> None:
        with planted("histograms") as passes:
            for _ in range(passes):
                self.latest = {
                    name: np.histogram(weight.detach().numpy(), bins=64)
                    for name, weight in module.named_parameters()
                }

    def on_train_batch_end(self, trainer: Any, module: nn.Module, *batch: Any) -> None:
        self.log_histograms(module)
        step_done()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--workers", type=int, default=0)
    args = parser.parse_args()
    loader = torch.utils.data.DataLoader(
        Images(), batch_size=32, shuffle=True, num_workers=args.workers, collate_fn=cutout_collate
    )
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        every_n_train_steps=5 if is_chosen("checkpoint") else 1000
    )
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=-1, callbacks=[Histograms(), saver])
    trainer.fit(Classifier(args.width), loader)


if __name__ == "__main__":
    main()
