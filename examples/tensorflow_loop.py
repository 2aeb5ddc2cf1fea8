"""A custom loop under MultiWorkerMirroredStrategy, which marks its own train and eval steps.

stepscope run --replicas 2 -- python examples/tensorflow_loop.py --epochs 100
"""

import argparse
import itertools

import fashion
import stepscope
import tensorflow as tf


class Trainer:
    def __init__(self, strategy: tf.distribute.Strategy, global_batch_size: int) -> None:
        self.strategy = strategy
        self.global_batch_size = global_batch_size
        with strategy.scope():
            self.model = tf.keras.Sequential(
                [
                    tf.keras.Input((28, 28)),
                    tf.keras.layers.Flatten(),
                    tf.keras.layers.Dense(128, activation="relu"),
                    tf.keras.layers.Dropout(0.2),
                    tf.keras.layers.Dense(10),
                ]
            )
            self.optimizer = tf.keras.optimizers.Adam()

    @tf.function
    def train_step(self, batch: tuple[tf.Tensor, tf.Tensor]) -> None:
        def learn(images: tf.Tensor, labels: tf.Tensor) -> None:
            with tf.GradientTape() as tape:
                logits = self.model(images, training=True)
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
                loss = tf.reduce_sum(losses) / self.global_batch_size
            weights = self.model.trainable_variables
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

        self.strategy.run(learn, batch)

    @tf.function
    def count_correct(self, batch: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        def count(images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
            guesses = tf.argmax(self.model(images), axis=1)
            return tf.reduce_sum(tf.cast(guesses == labels, tf.float32))

        return self.strategy.reduce("SUM", self.strategy.run(count, batch), axis=None)


def distribute(trainer: Trainer, options: argparse.Namespace, part: str) -> tuple[object, int]:
    """Endless batches, each worker's from its own share, and how many make an epoch."""
    images, labels = fashion.load(options.data, part)

    def share(context: tf.distribute.InputContext) -> tf.data.Dataset:
        own = slice(context.input_pipeline_id, None, context.num_input_pipelines)
        examples = tf.data.Dataset.from_tensor_slices((images[own], labels[own]))
        return examples.batch(options.batch_size, drop_remainder=True).cache().repeat()

    batches = trainer.strategy.distribute_datasets_from_function(share)
    return iter(batches), len(labels) // trainer.global_batch_size


def main() -> None:
    parser = fashion.parser(__doc__)
    fashion.add_straggler_options(parser)
    options = parser.parse_args()
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    stepscope.init(plugin="tensorflow")

    rank = strategy.cluster_resolver.task_id or 0
    trainer = Trainer(strategy, options.batch_size * strategy.num_replicas_in_sync)
    train_batches, train_steps = distribute(trainer, options, "train")
    test_batches, test_steps = distribute(trainer, options, "t10k")
    weights_path = str(fashion.local_folder(options.model_dir) / f"rank{rank}.weights.h5")
    train_numbers, eval_numbers = itertools.count(), itertools.count()

    for epoch in range(1, options.epochs + 1):
        for number in itertools.islice(train_numbers, train_steps):
            with stepscope.Trace("train", step_num=number, _r=1):
                with stepscope.Trace("input"):
                    fashion.pause(options.slow_input_ms)
                    batch = next(train_batches)
                with stepscope.Trace("train_step"):
                    fashion.pause(options.slow_ms if rank == options.slow_rank else 0)
                    trainer.train_step(batch)
                if options.checkpoint_every and (number + 1) % options.checkpoint_every == 0:
                    trainer.model.save_weights(weights_path)
        correct = 0.0
        for number in itertools.islice(eval_numbers, test_steps):
            with stepscope.step("eval", number):
                correct += float(trainer.count_correct(next(test_batches)))
        accuracy = correct / (test_steps * trainer.global_batch_size)
        print(f"rank {rank}: epoch {epoch}: accuracy {accuracy:.2%}", flush=True)
    trainer.model.save_weights(weights_path)


if __name__ == "__main__":
    main()
