"""Keras's ways to read data, on the back end that KERAS_BACKEND names."""

import statistics
import time

import keras
import numpy as np
from timed_cases import serve

STEPS = 5
BATCH = np.ones((4, 8), "float32"), np.ones((4, 1), "float32")


class Slow(keras.utils.PyDataset):
    def __init__(self, seconds, **options):
        super().__init__(**options)
        self.seconds = seconds

    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        time.sleep(self.seconds)
        return BATCH


class Waits(keras.callbacks.Callback):
    """A step waits for as long as it takes beyond `usual`, and an epoch's end stops the workers.

    The first epoch only warms up.
    """

    def __init__(self, watch, usual=0.0, work=0.0):
        self.watch, self.usual, self.work = watch, usual, work
        self.steps = []

    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 1:
            self.watch.begin()
        self.asked = time.time()

    def on_epoch_end(self, epoch, logs=None):
        self.watch.add(time.time() - self.asked)

    def on_train_batch_end(self, batch, logs=None):
        self.steps.append(time.time() - self.asked)
        self.watch.add(self.steps[-1] - self.usual)
        time.sleep(self.work)
        self.asked = time.time()


def fit(watch, data, work, **options):
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    healthy = Waits(watch)
    model.fit(Slow(0), epochs=3, verbose=0, callbacks=[healthy])
    waits = Waits(watch, statistics.median(healthy.steps), work)
    model.fit(data, epochs=3, verbose=0, callbacks=[waits], **options)


def py_dataset(watch, workers):
    fit(watch, Slow(0.12, workers=int(workers)), work=0.03)


def hidden_py_dataset(watch):
    fit(watch, Slow(0.05, workers=2), work=0.1)


def generator(watch):
    data = Slow(0.1)
    fit(watch, (data[0] for _ in range(4 * STEPS)), work=0.04, steps_per_epoch=STEPS)


def saving(watch):
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(*BATCH, verbose=0)
    watch.begin()
    for save in (keras.saving.save_model, keras.Model.save):
        with watch:
            save(model, "model.keras")
        time.sleep(0.1)


if __name__ == "__main__":
    serve(globals())
