"""Records functional collectives, which DTensor and compiled graphs use.

They are ops that reach the process group in C++. So the hook is on the function inside each op's
Python object, which compiled code calls too and torch.compile never looks into.
"""

import threading
from typing import Any

from . import collective_log as log

_KINDS = {
    "all_reduce": log.ALL_REDUCE,
    "all_reduce_": log.ALL_REDUCE,
    "all_reduce_coalesced": log.ALL_REDUCE,
    "all_reduce_coalesced_": log.ALL_REDUCE,
    "all_gather_into_tensor": log.ALL_GATHER,
    "all_gather_into_tensor_out": log.ALL_GATHER,
    "all_gather_into_tensor_coalesced": log.ALL_GATHER,
    "reduce_scatter_tensor": log.REDUCE_SCATTER,
    "reduce_scatter_tensor_out": log.REDUCE_SCATTER,
    "reduce_scatter_tensor_coalesced": log.REDUCE_SCATTER,
    "all_to_all_single": log.ALL_TO_ALL,
    "broadcast": log.BROADCAST,
    "broadcast_": log.BROADCAST,
    "isend": log.SEND,
    "irecv": log.RECV,
    "wait_tensor": None,
}

_pending: dict[int, log.Call] = {}  # By the storage of the result, as PyTorch keeps its Work.
_threads_inside: set[int] = set()


def install(torch: Any) -> None:
    for name, kind in _KINDS.items():
        if (packet := getattr(torch.ops._c10d_functional, name, None)) is not None:
            names = [argument.name for argument in packet.default._schema.arguments]
            place = 0 if kind is None else names.index("group_name")
            for owner in (packet, packet.default):
                owner._op = _Hook(torch, owner._op, kind, place)


class _Hook:
    def __init__(self, torch: Any, original: Any, kind: log.Kind | None, place: int) -> None:
        self._original, self._kind, self._place = original, kind, place
        self._real_types = (torch.Tensor, torch.nn.Parameter)
        self._count_modes = torch._C._len_torch_dispatch_stack
        self._group_named = torch._C._distributed_c10d._resolve_process_group

    def __hash__(self) -> int:
        """An op's hash is its function's, and PyTorch has tables of ops already."""
        return hash(self._original)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_original"), name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call = None
        thread = threading.get_ident()
        try:
            if args and thread not in _threads_inside and self._is_real(args[0]):
                call = self._find_call(args, kwargs)
        except Exception as error:
            log.give_up(error)
        if call is None:
            return self._original(*args, **kwargs)
        try:
            # A mode such as torch.device() calls the op a second time.
            _threads_inside.add(thread)
            with log.begin_wait(call) if self._kind is None else log.begin_call(call):
                result = self._original(*args, **kwargs)
        finally:
            _threads_inside.discard(thread)
        if self._kind is not None:
            self._keep(result, call)
        return result

    def _is_real(self, value: Any) -> bool:
        """A tracer sends nothing. Any other subclass or mode calls again, with plain tensors."""
        tensor = value[0] if isinstance(value, list | tuple) and value else value
        return type(tensor) in self._real_types and not tensor.is_meta and not self._count_modes()

    def _find_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> log.Call | None:
        if self._kind is None:
            return _pending.pop(args[0].untyped_storage()._cdata, None)
        named = args[self._place] if self._place < len(args) else kwargs["group_name"]
        group = log.group_of(self._group_named(named) if isinstance(named, str) else named)
        if group.size == 1:
            return None
        size = log.size_of(args[0])
        if self._kind in (log.SEND, log.RECV):
            return group.next_message(self._kind, size, args[1])
        if size is not None and self._kind is log.ALL_GATHER:
            size *= group.size
        return group.next_call(self._kind, size)

    def _keep(self, result: Any, call: log.Call) -> None:
        try:
            tensor = result[0] if isinstance(result, list) else result
            log.keep(_pending, tensor.untyped_storage()._cdata, call)
        except Exception as error:
            log.give_up(error)
