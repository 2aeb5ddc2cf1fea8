"""Runs the cases that are named on stdin, and prints what each one's own stopwatch read."""

import json
import sys
import time


class Stopwatch:
    """Use it as a `with` block, or through start() and stop()."""

    def __init__(self):
        self.begin()

    def begin(self):
        """Setting up is over. The pauses keep events clear of that moment, on any clock."""
        self.seconds, self.count = 0.0, 0
        time.sleep(0.02)
        self.began = time.time()
        time.sleep(0.02)

    def start(self):
        self.started = time.time()

    def stop(self):
        self.add(time.time() - self.started)

    def add(self, seconds):
        self.seconds += seconds
        self.count += 1

    def __enter__(self):
        self.start()

    def __exit__(self, *exception):
        self.stop()


def serve(cases):
    for line in sys.stdin:
        name, *arguments = line.split()
        watch = Stopwatch()
        cases[name](watch, *arguments)
        reading = {**vars(watch), "whole": time.time() - watch.began}
        print(f"\nreading {json.dumps(reading)} end of reading", flush=True)
