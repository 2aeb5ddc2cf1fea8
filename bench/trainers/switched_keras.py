"""Keras's `fit` on TensorFlow, with a place for each fault of `switched_fault`."""

import time
from typing import Any

import keras
import numpy as np
import switched_fault as fault
import tensorflow as tf


class Chores(keras.callbacks.Callback):  # type: ignore[misc]
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        upload_curves(fault.seconds_of("function"))
        fault.now_and_then("checkpoint", lambda: model.save("model.keras"))
        fault.step_done()


def upload_curves(seconds: float) -> None:
    if seconds:
        time.sleep(seconds)


dense = [keras.layers.Dense(width, activation="relu") for width in (1024, 1024)]
model = keras.Sequential([keras.Input((784,)), *dense, keras.layers.Dense(1)])
model.compile("sgd", "mse")
images = np.random.default_rng(0).normal(size=(512, 784)).astype(np.float32)
batches = tf.data.Dataset.from_tensors((images, images[:, :1])).repeat()
model.fit(batches, steps_per_epoch=10**9, verbose=0, callbacks=[Chores()])
