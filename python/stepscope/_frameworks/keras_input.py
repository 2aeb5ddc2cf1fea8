"""Keras 3's waits for a PyDataset or a generator.

On PyTorch they go through a DataLoader, which is recorded already. On JAX the training thread reads
them. On TensorFlow it waits inside the graph, while a thread of tf.data reads them. There the nth
step needs the nth batch, so it waits from its start until that batch is made, if that is later.
"""

import itertools
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .. import _native
from .._imports import when_imported
from .base import guarded, record_calls, replace
from .batches import Batches

_ADAPTERS = "keras.src.trainers.data_adapters"


class _Feed:
    """One dataset, between the thread that makes its batches and the one that trains."""

    def __init__(self) -> None:
        self.made = 0  # These two count from the start of the latest iterator.
        self.needed = 0
        self.has_stepped = False
        self._wait: _native.Scope | None = None

    def counted(self, batches: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        """Each iterator counts for itself, as one that Keras discards may have begun to read."""
        return map(self._note_batch, batches(*args, **kwargs), itertools.count(1))

    def _note_batch(self, batch: Any, number: int) -> Any:
        self.made = number
        if number == self.needed and (wait := self._wait) is not None:
            wait.end()
        return batch

    def begin_wait(self) -> None:
        global about_to_read
        about_to_read = None
        if self.made < self.needed:
            # It lands on the thread that ends it, so its name says that the step waits.
            self._wait = _native.Trace("input_wait")
            if self.made >= self.needed:  # It came meanwhile.
                self._wait.cancel()

    def end_step(self) -> None:
        """A wait that no batch has ended is not known to be one."""
        global about_to_read
        about_to_read = None
        if self._wait is not None:
            self._wait.cancel()


#: What the step that is about to begin will read from, inside TensorFlow's graph.
about_to_read: _Feed | None = None


def watch(framework: str | None) -> None:
    if framework == "tensorflow":
        when_imported("keras.src.backend.tensorflow.trainer", _watch_tensorflow)
        return
    when_imported(f"{_ADAPTERS}.py_dataset_adapter", _watch_epochs)
    if framework == "jax":
        when_imported(f"{_ADAPTERS}.generator_data_adapter", _watch_jax)


def _adapter_types() -> tuple[Any, Any]:
    adapters = sys.modules[_ADAPTERS]
    return adapters.PyDatasetAdapter, adapters.GeneratorDataAdapter


def _watch_epochs(module: Any) -> None:
    """These start and stop the workers, and are where a dataset shuffles."""
    for moment in ("on_epoch_begin", "on_epoch_end"):
        if hasattr(module.PyDatasetAdapter, moment):
            record_calls(module.PyDatasetAdapter, moment, "input")


def _watch_jax(module: Any) -> None:
    for adapter in _adapter_types():
        replace(adapter, "get_jax_iterator", _read_on_this_thread)


def _read_on_this_thread(batches: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Batches:
    return Batches(iter(batches(*args, **kwargs)))


def _watch_tensorflow(trainer: Any) -> None:
    dataset, generator = _adapter_types()
    replace(dataset, "_get_iterator", _read_dataset)
    replace(dataset, "get_tf_dataset", _add_feed)
    replace(generator, "get_tf_dataset", _add_feed)
    replace(trainer.TFEpochIterator, "_get_iterator", _begin_pass)
    replace(trainer.TFEpochIterator, "_enumerate_iterator", _enumerate_steps)


def _add_feed(make_dataset: Callable[..., Any], adapter: Any, /, *args: Any, **kwargs: Any) -> Any:
    with guarded("cannot see Keras's waits for input"):
        feed = adapter._stepscope_feed = _Feed()
        if callable(getattr(adapter, "generator", None)):
            adapter.generator = partial(feed.counted, adapter.generator)
    return make_dataset(adapter, *args, **kwargs)


def _read_dataset(batches: Callable[..., Any], adapter: Any, /, *args: Any, **kwargs: Any) -> Any:
    feed = getattr(adapter, "_stepscope_feed", None)
    read = batches if feed is None else partial(feed.counted, batches)
    return read(adapter, *args, **kwargs)


def _feed_of(epochs: Any) -> _Feed | None:
    """None unless each step takes exactly one batch."""
    with guarded("cannot see Keras's waits for input"):
        if epochs.steps_per_execution == 1 == epochs._distribute_strategy.num_replicas_in_sync:
            return getattr(epochs.data_adapter, "_stepscope_feed", None)
    return None


def _begin_pass(get_dataset: Callable[..., Any], epochs: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (feed := _feed_of(epochs)) is not None:
        feed.made = feed.needed = 0
    return get_dataset(epochs, *args, **kwargs)


def _enumerate_steps(
    enumerate_steps: Callable[..., Any], epochs: Any, /, *args: Any, **kwargs: Any
) -> Any:
    steps, feed = enumerate_steps(epochs, *args, **kwargs), _feed_of(epochs)
    return steps if feed is None else _follow(steps, feed)


def _follow(steps: Iterator[Any], feed: _Feed) -> Iterator[Any]:
    global about_to_read
    # Before the first step and after the last, this starts and stops the readers.
    for step in Batches(steps):
        feed.needed += 1
        # The first step of all builds its graph before it asks for a batch.
        about_to_read = feed if feed.has_stepped else None
        feed.has_stepped = True
        try:
            yield step
        finally:
            feed.end_step()
