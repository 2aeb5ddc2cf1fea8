"""trainer.py LOOP: trains until told to stop, and does what each line of stdin says, mid-step.

It starts again from the same weights every few steps, so every round must end with the same loss.
It never imports stepscope, and only peeks at it to know when a capture is under way.
"""

import os
import select
import sys
import threading
import time

import loops

ROUND = 20


def is_recorded():
    recording = sys.modules["stepscope._recording"].recorder.current
    return recording is not None and recording.thread is not None


def fork(loop):
    for leave in loop.ways_to_leave:
        if (child := os.fork()) == 0:
            loop.work_in_child()
            leave(0)
        assert os.waitpid(child, 0)[1] == 0


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    return thread


def train(loop):
    commands = {
        "start": loop.start_profiler,
        "stop": loop.stop_profiler,
        "fork": lambda: fork(loop),
        "break_stop": lambda: loop.break_once("stop"),
        "break_export": lambda: loop.break_once("export"),
        "profile_in_thread": lambda: in_thread(loop.profile_briefly),
    }
    losses, waiting = set(), None
    for step in range(sys.maxsize):
        if step % ROUND == 0:
            loop.reset()
        if waiting is None and select.select([0], [], [], 0)[0]:
            waiting = sys.stdin.readline().split()
        loss = loop.step(step)
        time.sleep(0.002)
        if step % ROUND == ROUND - 1:
            losses.add(float(loss).hex())
        if step == ROUND:
            print("training", flush=True)
        if step < ROUND or waiting is None or ("when_recorded" in waiting and not is_recorded()):
            continue
        if not waiting or waiting[0] == "exit":
            print("losses", *sorted(losses), flush=True)
            return
        commands[waiting[0]]()
        print("did", waiting[0], flush=True)
        waiting = None


if __name__ == "__main__":
    loop = getattr(loops, sys.argv[1])()
    if "--in-thread" in sys.argv:
        in_thread(lambda: train(loop)).join()
    else:
        train(loop)
