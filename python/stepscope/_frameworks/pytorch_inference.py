"""Sees the outermost calls of modules, until the script makes an optimizer."""

import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

from .. import _inference, _native
from .._steps import EVAL, FORWARD, INFERENCE, steps
from .base import guarded, replace

_CALLS_BEFORE_LEADING = 3
_MAX_MODELS = 4096


class _Model:
    __slots__ = ("calls", "has_weights", "seconds")

    def __init__(self) -> None:
        self.has_weights = False
        self.calls = 0
        self.seconds = 0.0


class Inference:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._original = torch.nn.Module._call_impl
        self._hook: _native.LookupHook | None = None
        self._models: dict[tuple[int, type], _Model] = {}
        self._leader: _Model | None = None
        self._compiled_type: Any = None
        self.is_on = False

    def has_steps(self) -> bool:
        return self.is_on and self._leader is not None

    def install(self) -> None:
        torch = self._torch
        set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame
        self._hook = _native.lookup_hook(self._original, self._look_up, None, set_eval_frame)
        replace(torch.optim.Optimizer, "__init__", self._make_optimizer)
        torch.nn.Module._call_impl = self._hook
        self.is_on = True

    def stop(self) -> None:
        if self.is_on:
            self.is_on = False
            self.hide_from_compiler()
            if self._compiled_type is not None:
                del self._compiled_type._call_impl

    def hide_from_compiler(self) -> None:
        """For good, since it guards what it has seen. Compiled modules are called from outside."""
        if vars(self._torch.nn.Module)["_call_impl"] is not self._hook:
            return
        self._torch.nn.Module._call_impl = self._original
        if self.is_on and (compiler := sys.modules.get("torch._dynamo.eval_frame")) is not None:
            self._compiled_type = compiler.OptimizedModule
            self._compiled_type._call_impl = self._hook

    def note_work(self, is_enough: bool = False) -> None:
        """For what may be a model, or only a part of one."""
        if self.is_on and not steps.paused:
            _inference.note_work(is_enough)

    def _make_optimizer(
        self, initialize: Callable[..., None], /, *args: Any, **kwargs: Any
    ) -> None:
        if self.is_on:
            self.stop()
        initialize(*args, **kwargs)

    def _look_up(self, method: Any) -> Any:
        if steps.has_trained:
            self.stop()
        # Module.compile() looks it up too, to keep it.
        is_call = sys._getframe(1).f_code.co_name == "_wrapped_call_impl"
        return partial(self._call, method) if is_call and self.is_on else method

    def _call(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        hook, model = self._hook, self._model_of(method.__self__)
        if hook is None or not model.has_weights:
            return method(*args, **kwargs)
        name = None
        hook.is_paused = True
        start = perf_counter()
        try:
            if (name := self._step_name(model, method.__self__)) is not None:
                steps.ensure(name, None)
            return method(*args, **kwargs)
        finally:
            hook.is_paused = False
            model.calls += 1
            model.seconds += perf_counter() - start
            if name is not None and steps.name == name:
                steps.end()

    def _model_of(self, module: Any) -> _Model:
        model = self._models.get(key := (id(module), type(module)))
        if model is None:
            if len(self._models) == _MAX_MODELS:
                self._models.clear()
            model = self._models[key] = _Model()
            # Transforms of data are modules too. A quantized layer has no parameters.
            with guarded("cannot tell a model from a transform"):
                model.has_weights = any(
                    len(one._parameters) or hasattr(one, "_packed_params")
                    for one in module.modules()
                )
        return model

    def _step_name(self, model: _Model, module: Any) -> str | None:
        if model is not self._leader:
            outweighs = self._leader is None or model.seconds > 2 * self._leader.seconds
            if model.calls < _CALLS_BEFORE_LEADING or not outweighs or not _inference.note_work():
                return None
            self._leader = model
        if steps.paused or steps.name == EVAL:
            return None
        # A script may update its weights by hand.
        return FORWARD if module.training and self._torch.is_grad_enabled() else INFERENCE
