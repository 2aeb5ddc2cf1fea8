"""Records the collectives that DistributedDataParallel starts in C++.

Its reducer starts an all-reduce as each bucket of gradients fills, and waits for them all in a
callback at the end of the backward pass. A callback of ours is queued before that one. It asks the
back end how many have started, writes them, and opens the wait, which ends with the pass. So the
job's own work stays as it was, which a communication hook would change.
"""

import sys
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Any

from .. import _native
from .._signals import pass_on_if_scripts
from . import collective_log as log


class _Model:
    def __init__(self, ddp: Any) -> None:
        self.ddp = weakref.ref(ddp)
        self.is_rebuilt = bool(ddp._has_rebuilt_buckets)
        self.may_rebuild = False
        self.total = sum(_sizes_in(ddp, "bucket_sizes"))
        self._sizes: list[int] = []

    def note_rebuilt(self) -> None:
        self.is_rebuilt, self.may_rebuild, self._sizes = True, False, []

    def sizes(self, ddp: Any) -> list[int]:
        """Of a pass's all-reduces. Empty for a step, since DDP tells of new buckets a step late."""
        if not self._sizes:
            key = "rebuilt_bucket_sizes" if self.is_rebuilt else "bucket_sizes"
            self._sizes = _sizes_in(ddp, key)
            if self._sizes and ddp.find_unused_parameters and not ddp.static_graph:
                self._sizes.append(ddp.reducer._get_local_used_map().nbytes)
        return self._sizes


def _sizes_in(ddp: Any, key: str) -> list[int]:
    return [int(size) for size in ddp._get_ddp_logging_data().get(key, "").split(",") if size]


_models: dict[int, _Model | None] = {}  # By the id of the reducer.
_prepared: dict[int, _Model] = {}  # Their next backward pass reduces. The latest is last.
# During a pass: how far each group's back end was ahead of our count when it began.
_leads: dict[log.Group, int | None] = {}


def install(torch: Any) -> None:
    distributed = torch.distributed
    reducer = distributed.Reducer
    log.stand_in(reducer, "prepare_for_backward", partial(_prepare, _Backward(torch)))
    log.stand_in(reducer, "_rebuild_buckets", _rebuild_buckets)
    log.stand_in(reducer, "_delay_all_reduce", _delay_all_reduce)
    log.stand_in(reducer, "_run_comm_hook", _run_comm_hook)
    log.stand_in(distributed, "_broadcast_coalesced", partial(_blocking, log.BROADCAST))
    log.stand_in(distributed, "_verify_params_across_processes", partial(_blocking, log.ALL_GATHER))


def _find_model(reducer: Any, caller: FrameType) -> _Model | None:
    """A reducer tells nothing of itself. Its caller, DDP or Lightning, has the module at hand."""
    if id(reducer) not in _models:
        _models[id(reducer)] = None
        weakref.finalize(reducer, _forget, id(reducer))
        module_type = sys.modules["torch"].nn.Module
        for value in list(caller.f_locals.values()):
            if issubclass(type(value), module_type) and vars(value).get("reducer") is reducer:
                has_peers = log.group_of(value.process_group).size > 1
                _models[id(reducer)] = _Model(value) if has_peers else None
    return _models[id(reducer)]


def _forget(key: int) -> None:
    _models.pop(key, None)
    _prepared.pop(key, None)


def _prepare(backward: "_Backward", original: Any) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            key = id(self)
            if (model := _models.get(key) or _find_model(self, sys._getframe(1))) is not None:
                _prepared.pop(key, None)
                _prepared[key] = model
                if not backward.is_watched:
                    backward.watch()
        except Exception as error:
            log.give_up(error)
        return original(self, *args, **kwargs)

    return method


def _lead_of(process_group: Any, group: log.Group) -> int | None:
    try:
        started: int = process_group._get_sequence_number_for_group()
    except RuntimeError as error:  # Not every back end counts.
        pass_on_if_scripts(error)
        return None
    return started - group.count


class _Backward:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._queue = torch.autograd.Variable._execution_engine.queue_callback
        self.is_watched = False

    def watch(self) -> None:
        """Only a job with DDP pays for this."""
        self.is_watched = True
        autograd = self._torch.autograd
        if hasattr(autograd, "_engine_run_backward"):
            log.stand_in(autograd, "_engine_run_backward", self._around)
            autograd.graph._engine_run_backward = autograd._engine_run_backward
        else:
            log.stand_in(autograd, "backward", self._around)

    def _around(self, original: Any) -> Callable[..., Any]:
        def run(*args: Any, **kwargs: Any) -> Any:
            if not _prepared or not args or kwargs.get("accumulate_grad") is False:
                return original(*args, **kwargs)
            # Reentrant checkpointing runs a pass within the pass, and DDP may wait in that one.
            is_outermost = not _leads
            waits: list[_native.Scope] = []
            hook = None
            try:
                try:
                    hook = self._begin(args[0], is_outermost, waits)
                except Exception as error:
                    log.give_up(error)
                return original(*args, **kwargs)
            finally:
                for wait in waits:
                    wait.end()
                if is_outermost:
                    _leads.clear()
                if hook is not None:
                    hook.remove()

        return run

    def _begin(self, roots: Any, is_outermost: bool, waits: list[_native.Scope]) -> Any:
        root = roots[0] if isinstance(roots, list | tuple) and roots else roots
        if (node := getattr(root, "grad_fn", None)) is None or _is_compiled():
            return None
        for model in list(_prepared.values()) if is_outermost else ():
            if (ddp := model.ddp()) is not None:
                group = log.group_of(ddp.process_group)
                _leads[group] = _lead_of(ddp.process_group, group)
        before_wait = partial(_before_wait, is_outermost, waits)
        # A callback can be queued only from within the pass.
        return node.register_prehook(lambda gradients: self._queue(before_wait))


def _is_compiled() -> bool:
    """Compiled autograd would trace our hook."""
    compiler = sys.modules.get("torch._dynamo.compiled_autograd")
    return compiler is not None and bool(getattr(compiler, "compiled_autograd_enabled", False))


def _before_wait(is_outermost: bool, waits: list[_native.Scope]) -> None:
    try:
        latest = None
        for key, model in reversed(list(_prepared.items())):
            ddp = model.ddp()
            if ddp is not None and (call := _write_buckets(model, ddp, is_outermost)) is not None:
                latest = call
                _prepared.pop(key, None)
                if not model.is_rebuilt:
                    model.may_rebuild = ddp.static_graph or not ddp.find_unused_parameters
        if latest is not None:
            waits.append(log.begin_wait(latest))
    except Exception as error:
        log.give_up(error)


def _write_buckets(model: _Model, ddp: Any, is_outermost: bool) -> log.Call | None:
    """Returns the last, or None if this pass has not reduced the model's gradients."""
    group = log.group_of(ddp.process_group)
    if ddp._comm_hooks:  # Python has started them, so they are written.
        return group.latest if is_outermost else None
    sizes = model.sizes(ddp)
    before, now = _leads.get(group), _lead_of(ddp.process_group, group)
    if before is None or now is None:
        started = max(len(sizes), 1) if is_outermost else 0
    else:
        started = now - before
    found: Sequence[int | None]
    if 0 < len(sizes) <= started:
        found = sizes
    elif is_outermost and started > 0:
        found = [model.total] if started == 1 and not sizes else [None] * started
    else:
        return None
    for size in found:
        log.begin_call(group.next_call(log.ALL_REDUCE, size)).end()
    return group.latest


def _next_call_of(reducer: Any, kind: log.Kind, size: int | None) -> log.Call | None:
    try:
        model = _models.get(id(reducer))
        if model is not None and (ddp := model.ddp()) is not None:
            return log.group_of(ddp.process_group).next_call(kind, size)
    except Exception as error:
        log.give_up(error)
    return None


def _rebuild_buckets(original: Any) -> Callable[..., Any]:
    """Each forward pass calls it. Once, rank 0 broadcasts the order in which gradients came."""

    def method(self: Any, /) -> Any:
        model = _models.get(id(self))
        if model is None or not model.may_rebuild or (ddp := model.ddp()) is None:
            return original(self)
        group = log.group_of(ddp.process_group)
        with log.begin_call(group.next_call(log.BROADCAST, None)) as scope:
            if has_rebuilt := original(self):
                model.note_rebuilt()
            else:
                scope.cancel()
                group.count -= 1
        return has_rebuilt

    return method


def _delay_all_reduce(original: Any) -> Callable[..., Any]:
    """With static_graph, the first pass reduces everything at its end."""

    def method(self: Any, /) -> Any:
        if (call := _next_call_of(self, log.ALL_REDUCE, None)) is None:
            return original(self)
        with log.begin_call(call):
            return original(self)

    return method


def _run_comm_hook(original: Any) -> Callable[..., Any]:
    """Under `join()`, a rank that has run out of data answers its peers' all-reduces."""

    def method(self: Any, /, bucket: Any) -> Any:
        model = _models.get(id(self))
        ddp = model.ddp() if model is not None else None
        if ddp is None or ddp._comm_hooks:
            return original(self, bucket)
        if (call := _next_call_of(self, log.ALL_REDUCE, log.size_of(bucket.buffer()))) is None:
            return original(self, bucket)
        with log.begin_call(call):
            return original(self, bucket)

    return method


def _blocking(kind: log.Kind, original: Any) -> Callable[..., Any]:
    """For a function of a group and tensors. It counts as one, however many C++ makes of it."""

    def function(*args: Any, **kwargs: Any) -> Any:
        call = None
        try:
            if len(args) > 1 and (group := log.group_of(args[0])).size > 1:
                size = log.size_of(args[1]) if kind is log.BROADCAST else None
                call = group.next_call(kind, size)
        except Exception as error:
            log.give_up(error)
        if call is None:
            return original(*args, **kwargs)
        with log.begin_call(call):
            return original(*args, **kwargs)

    return function
