"""What the cloud tests share."""

import os
import random
from pathlib import Path

from harness import stepscope

SESSION = "2026_01_02_03_04_05"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def write_capture(logdir, files, session=SESSION):
    folder = Path(logdir, "plugins/profile", session)
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def send_pending(logdir="gs://bucket/logs", **options):
    return stepscope("upload", logdir, "--pending", **options)


def spool_capture(files, session=SESSION, logdir="gs://bucket/logs"):
    """Leaves a capture on local disk, as a job does that is killed before it has sent it."""
    spools = Path(os.environ["STEPSCOPE_CACHE_DIR"], "spool")
    if not spools.exists():
        send_pending(logdir)
    [spool] = spools.iterdir()
    return write_capture(spool, files, session)


def upload(logdir, board, *more, **options):
    return stepscope(
        "upload", logdir, "--tensorboard", board, "--experiment", "e", *more, **options
    )


def uploaded(vertex, storage):
    """The files that the TensorBoard lists, as they lie in its bucket, by (run, capture)."""
    return {
        key: {name: storage.below(folder)[name] for name in names}
        for key, (folder, names) in vertex.profiles().items()
    }
