"""The job that left `stored`: 60 steps, of which 30 to 39 are done again after a kill.

stepscope run --logdir stored --capture-steps 45:54 -- sh -c 'python train.py || python train.py'
"""

import os
import signal
import time
from pathlib import Path

import stepscope


def log_metrics():
    time.sleep(0.03)


stepscope.init(gpu_kernels=False)
saved = Path("checkpoint")
first = int(saved.read_text()) if saved.exists() else 0
for number in range(first, 60):
    if (first, number) == (0, 40):
        os.kill(os.getpid(), signal.SIGKILL)
    with stepscope.step("train", number):
        with stepscope.Trace("forward"):
            time.sleep(0.01)
        log_metrics()
        stepscope.processed(samples=8, tokens=1024)
        stepscope.counter("loss", 60 - number)
    if number == 29:
        with stepscope.Trace("save", category="checkpoint"):
            saved.write_text("30")
            time.sleep(0.2)
