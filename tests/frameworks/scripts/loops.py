"""One training step in each framework, with no step markers unless the class says so."""

import os
import sys
from pathlib import Path

import numpy as np

INPUTS = np.random.default_rng(0).normal(size=(32, 16)).astype(np.float32)


class Loop:
    ways_to_leave = (os._exit,)

    def work_in_child(self):
        pass

    def profile_briefly(self):
        self.start_profiler()
        self.stop_profiler()
        print("profiled briefly", flush=True)

    def break_once(self, moment):
        owner, name = self.method_for(moment)
        original = getattr(owner, name)

        def fail(*args, **kwargs):
            setattr(owner, name, original)
            raise RuntimeError("planted fault")

        setattr(owner, name, fail)


def check_own_profile(pattern):
    assert any(path.stat().st_size for path in Path("own").rglob(pattern))


class TensorFlow(Loop):
    def __init__(self):
        import tensorflow as tf

        self.tf = tf
        self.weights = tf.Variable(tf.ones((16, 4)))
        self.batches = iter(tf.data.Dataset.from_tensors(INPUTS).repeat())

        @tf.function
        def descend(batch):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.matmul(batch, self.weights) ** 2)
            self.weights.assign_sub(0.01 * tape.gradient(loss, self.weights))
            return loss

        self.descend = descend
        self.negate = tf.function(lambda value: -value)

    def reset(self):
        self.weights.assign(self.tf.ones((16, 4)))

    def step(self, number):
        return self.descend(self.negate(next(self.batches)))

    def start_profiler(self):
        self.tf.profiler.experimental.start("own")

    def stop_profiler(self):
        self.tf.profiler.experimental.stop()
        check_own_profile("*.xplane.pb")

    def method_for(self, moment):
        from tensorflow.python.profiler import profiler_v2

        return profiler_v2._pywrap_profiler.ProfilerSession, "export_to_tb"


class MarkedTensorFlow(TensorFlow):
    def step(self, number):
        with self.tf.profiler.experimental.Trace("mine", step_num=number, _r=1):
            return super().step(number)


class Jax(Loop):
    def __init__(self):
        import jax

        self.jax = jax

        @jax.jit
        def descend(weights, batch):
            loss, gradient = jax.value_and_grad(lambda w: ((batch @ w) ** 2).mean())(weights)
            return weights - 0.01 * gradient, loss

        self.descend = descend
        self.negate = jax.jit(lambda value: -value)

    def reset(self):
        self.weights = self.jax.numpy.ones((16, 4))

    def step(self, number):
        self.weights, loss = self.descend(self.weights, self.negate(INPUTS))
        return float(loss)

    def start_profiler(self):
        self.jax.profiler.start_trace("own")

    def stop_profiler(self):
        self.jax.profiler.stop_trace()
        check_own_profile("*.xplane.pb")

    def method_for(self, moment):
        if moment == "export":
            return sys.modules["builtins"], "open"
        plugin = sys.modules["stepscope._frameworks"].choose("jax")
        return plugin._session_type, "stop"


class MarkedJax(Jax):
    def step(self, number):
        with self.jax.profiler.StepTraceAnnotation("mine", step_num=number):
            return super().step(number)


class PyTorch(Loop):
    """Two optimizers, as in a GAN."""

    ways_to_leave = (os._exit, sys.exit)

    def __init__(self):
        import torch

        self.torch = torch
        self.weights = [torch.ones((16, 2), requires_grad=True) for _ in range(2)]
        self.optimizers = [torch.optim.SGD([weights], lr=0.01) for weights in self.weights]
        self.batches = self.endless(torch.utils.data.DataLoader([INPUTS] * 1000, batch_size=None))
        self.round = None

    def endless(self, loader):
        while True:
            yield from loader

    def reset(self):
        # A range that outlasts a capture, and ends during another.
        if self.round is not None:
            self.round.__exit__(None, None, None)
        self.round = self.torch.profiler.record_function("round").__enter__()
        for weights in self.weights:
            weights.data.fill_(1)

    def step(self, number):
        batch = next(self.batches)
        for weights, optimizer in zip(self.weights, self.optimizers, strict=True):
            optimizer.zero_grad()
            loss = ((batch @ weights) ** 2).mean()
            loss.backward()
            optimizer.step()
        return loss.item()

    def work_in_child(self):
        self.torch.ones(3).sum()

    def start_profiler(self):
        self.profiler = self.torch.profiler.profile()
        self.profiler.start()
        self.torch.ones(3).cumsum(0)

    def stop_profiler(self):
        self.profiler.stop()
        assert "aten::cumsum" in {event.name for event in self.profiler.events()}

    def method_for(self, moment):
        name = "export_chrome_trace" if moment == "export" else moment
        return self.torch.profiler.profile, name


class MarkedPyTorch(PyTorch):
    def step(self, number):
        import stepscope

        with stepscope.step("mine", number):
            return super().step(number)


class CompiledPyTorch(PyTorch):
    def __init__(self):
        super().__init__()
        for optimizer in self.optimizers:
            optimizer.step = self.torch.compile(optimizer.step, backend="eager")
