"""troubled.py LOOP TROUBLE: trains until the file "finish" appears, and meets that trouble."""

import os
import signal
import sys
import time

import loops


class Preempted(Exception):
    pass


def raise_preempted(number, frame):
    raise Preempted


def signal_while_switching(moment, handler):
    """The signal arrives inside the framework's own start or stop."""
    signal.signal(signal.SIGTERM, handler)
    owner, name = loop.method_for(moment)
    original = getattr(owner, name)

    def signalled(*args, **kwargs):
        setattr(owner, name, original)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.05)
        return original(*args, **kwargs)

    setattr(owner, name, signalled)


def check_loss(number):
    assert number < 40, "the loss is NaN"


def fork_and_count_warnings():
    import warnings

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if (child := os.fork()) == 0:
            os._exit(0)
    os.waitpid(child, 0)
    return len(caught)


def fork_beside_threads():
    import threading

    import torch

    alone = fork_and_count_warnings()
    list(torch.utils.data.DataLoader([1, 2], num_workers=1))
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    print("warnings:", alone, fork_and_count_warnings(), flush=True)


def train(trouble):
    for number in range(sys.maxsize):
        loop.step(number)
        time.sleep(0.002)
        if trouble == "nan":
            check_loss(number)
        if number == 20:
            print("training", flush=True)
            if trouble == "fork":
                return fork_beside_threads()
        if os.path.exists("finish"):
            return None


loop = getattr(loops, sys.argv[1])()
loop.reset()
kind, _, when = sys.argv[2].partition("_in_")
if when:
    signal_while_switching(when, raise_preempted if kind == "raise" else lambda *_: sys.exit(0))
try:
    train(kind)
except Preempted:
    print("pre-empted", flush=True)
