"""What the Python examples share: Fashion-MNIST, their options, and the faults they can plant."""

import argparse
import gzip
import os
import time
from pathlib import Path

import numpy as np


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--epochs", type=int, default=3)
    options.add_argument("--batch-size", type=int, default=128)
    options.add_argument(
        "--data",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        help="a folder of files in MNIST's format",
    )
    options.add_argument("--model-dir", default=os.environ.get("AIP_MODEL_DIR") or "model")
    options.add_argument("--checkpoint-every", type=int, default=0, metavar="STEPS")
    options.add_argument("--slow-input-ms", type=float, default=0, help="wait for each batch")
    return options


def add_straggler_options(options: argparse.ArgumentParser) -> None:
    options.add_argument("--slow-rank", type=int, default=0)
    options.add_argument("--slow-ms", type=float, default=0, help="lengthen that rank's steps")


def load(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Images from 0 to 1, and their labels. `part` is "train" or "t10k"."""
    images = _read(folder / f"{part}-images-idx3-ubyte", header_bytes=16).reshape(-1, 28, 28)
    labels = _read(folder / f"{part}-labels-idx1-ubyte", header_bytes=8)
    return images / np.float32(255), labels.astype(np.int64)


def local_folder(folder: str) -> Path:
    """Makes the folder. Vertex AI mounts every bucket under /gcs."""
    path = Path(folder.replace("gs://", "/gcs/", 1))
    path.mkdir(parents=True, exist_ok=True)
    return path


def pause(milliseconds: float) -> None:
    if milliseconds > 0:
        time.sleep(milliseconds / 1000)


def _read(path: Path, header_bytes: int) -> np.ndarray:
    zipped = path.with_name(path.name + ".gz")
    if not path.exists() and not zipped.exists():
        raise SystemExit(f"{zipped} is missing: install dataset-fashion-mnist, or give --data")
    data = path.read_bytes() if path.exists() else gzip.decompress(zipped.read_bytes())
    return np.frombuffer(data, np.uint8, offset=header_bytes)
