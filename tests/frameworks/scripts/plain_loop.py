"""Marked steps and no framework, until the file ./stop appears."""

import itertools
import os
import time

import stepscope

for number in itertools.count():
    with stepscope.step("train", number):
        time.sleep(0.005)
    if number == 0:
        os.write(1, b"training\n")
    if os.path.exists("stop"):
        break
