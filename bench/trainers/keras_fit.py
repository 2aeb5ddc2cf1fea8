"""A perceptron under Keras's fit, on the back end that KERAS_BACKEND names."""

import argparse
import csv
import time
from typing import Any

import keras
import numpy as np
from stopwatch import is_due, planted, step_done, timed

BATCH_SIZE = 512


def fetch_records(images: np.ndarray, start: int) -> np.ndarray:
    with planted("fetch") as requests:
        if requests:
            time.sleep(requests / 100)  # A request to a feature store.
    return images[start : start + BATCH_SIZE]


class Records(keras.utils.PyDataset):
    def __init__(self, workers: int) -> None:
        super().__init__(workers=workers, max_queue_size=2)
        self.images = np.random.rand(16 * BATCH_SIZE, 256).astype("float32")
        self.labels = np.random.randint(10, size=len(self.images))

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        start = index % 16 * BATCH_SIZE
        images = fetch_records(self.images, start)
        with planted("augment") as filters:
            for _ in range(filters):
                images = np.fft.irfft(np.fft.rfft(images) * 0.99).astype("float32")
                images = images - np.median(images, axis=1, keepdims=True)
        return images, self.labels[start : start + BATCH_SIZE]


class Monitor(keras.callbacks.Callback):
    def back_up(self) -> None:
        with timed():
            self.model.save("backup.keras")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        with planted("csv") as tables:
            for _ in range(tables):
                with open("weights.csv", "w", newline="") as file:
                    csv.writer(file).writerows(self.model.layers[-1].get_weights()[0].tolist())
        if is_due("checkpoint"):
            self.back_up()
        step_done()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    workers = parser.parse_args().workers
    hidden = [keras.layers.Dense(512, activation="relu") for _ in range(2)]
    model = keras.Sequential([keras.Input((256,)), *hidden, keras.layers.Dense(10)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(Records(workers), epochs=1000, callbacks=[Monitor()])


if __name__ == "__main__":
    main()
