"""Vertex AI's profiler sample, with only its import of cloud_profiler changed.

stepscope run -- python examples/keras_mnist.py --epochs 100
"""

import os

import fashion
import numpy as np
import tensorflow as tf
from stepscope import cloud_profiler


def create_model() -> tf.keras.Model:
    model = tf.keras.Sequential(
        [
            tf.keras.Input((28, 28)),
            tf.keras.layers.Flatten(),
            tf.keras.layers.Dense(128, activation="relu"),
            tf.keras.layers.Dropout(0.2),
            tf.keras.layers.Dense(10),
        ]
    )
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer="adam", loss=loss, metrics=["accuracy"])
    return model


def slowed(batches: tf.data.Dataset, milliseconds: float) -> tf.data.Dataset:
    def wait(labels: np.ndarray) -> np.ndarray:
        fashion.pause(milliseconds)
        return labels

    def read_slowly(images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return images, tf.ensure_shape(tf.numpy_function(wait, [labels], tf.int64), labels.shape)

    return batches.map(read_slowly)


def main() -> None:
    options = fashion.parser(__doc__).parse_args()
    cloud_profiler.init()

    tf.keras.utils.set_random_seed(0)
    batches = tf.data.Dataset.from_tensor_slices(fashion.load(options.data, "train"))
    batches = batches.batch(options.batch_size).cache()
    if options.slow_input_ms:
        batches = slowed(batches, options.slow_input_ms)

    model_dir = fashion.local_folder(options.model_dir)
    log_dir = os.environ.get("AIP_TENSORBOARD_LOG_DIR") or "logs"
    callbacks = [tf.keras.callbacks.TensorBoard(str(fashion.local_folder(log_dir)))]
    if options.checkpoint_every:
        path = str(model_dir / "checkpoint.weights.h5")
        callbacks.append(
            tf.keras.callbacks.ModelCheckpoint(
                path, save_weights_only=True, save_freq=options.checkpoint_every
            )
        )

    model = create_model()
    batches = batches.prefetch(1)
    model.fit(batches, epochs=options.epochs, shuffle=False, verbose=2, callbacks=callbacks)
    loss, accuracy = model.evaluate(*fashion.load(options.data, "t10k"), verbose=0)
    print(f"loss {loss:.6f}, accuracy {accuracy:.2%}")
    model.save(str(model_dir / "model.keras"))


if __name__ == "__main__":
    main()
