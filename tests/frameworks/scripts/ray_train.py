"""ray_train.py FOLDER: two workers of Ray Train, in a Ray of their own."""

import os
import sys
import time
from pathlib import Path

import ray
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

HERE = Path.cwd()


def train() -> None:
    import stepscope

    rank = ray.train.get_context().get_world_rank()
    stepscope.init(logdir=HERE / "logs")
    for number in range(sys.maxsize):
        with stepscope.step("train", number):
            time.sleep(0.005)
        if number == 20:
            (HERE / f"worker{rank}.pid").write_text(str(os.getpid()))
            print("training", flush=True)
        if (HERE / "fail").exists() and rank == 1:
            raise ValueError("a bad batch")
        if (HERE / "finish").exists():
            return


ray.init(
    address="local",
    _node_ip_address="127.0.0.1",
    num_cpus=3,
    num_gpus=0,
    include_dashboard=False,
    object_store_memory=100 << 20,
    _temp_dir=sys.argv[1],
)
DataParallelTrainer(
    train,
    scaling_config=ray.train.ScalingConfig(num_workers=2),
    run_config=ray.train.RunConfig(storage_path=str(HERE / "results")),
).fit()
