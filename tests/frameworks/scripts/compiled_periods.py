"""compiled_periods.py FRAMEWORK LOOP: loops over compiled functions. Sleeps stand for work."""

import sys
import time

import numpy as np
from timed import finish, timed

DATA = np.ones((4, 8), np.float32)

if sys.argv[1] == "jax":
    from jax import jit
else:
    from tensorflow import function as jit


@jit
def critic_step(x):
    return x * 2


@jit
def generator_step(x):
    return x * 3


@jit
def act(x):
    return x * 4


@jit
def update(x):
    return x * 5


def call(function):
    time.sleep(0.003)
    return function(DATA)


def gan():
    for _ in range(30):
        with timed("train"):
            for _ in range(5):
                call(critic_step)
            call(generator_step)


def rollouts():
    for _ in range(30):
        with timed("train"):
            for _ in range(6):
                call(act)
            for _ in range(4):
                call(update)


def eager_gan():
    import keras

    weights = [keras.Variable(DATA) for _ in range(2)]
    optimizers = [keras.optimizers.SGD() for _ in weights]
    for _ in range(30):
        with timed("train"):
            for which in (0, 0, 0, 0, 0, 1):
                time.sleep(0.003)
                optimizers[which].apply_gradients([(weights[which] * 1, weights[which])])


globals()[sys.argv[2]]()
finish()
