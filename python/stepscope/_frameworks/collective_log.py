"""Numbers torch.distributed's collectives within their groups, and writes them to the rings.

docs/collectives.md describes the events. The numbers are our own count, which runs from before the
process joins the agent, and does not depend on what a back end counts.
"""

import sys
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from .. import _native
from .._imports import when_imported
from .._log import describe, warn
from .._signals import pass_on_if_scripts

# A script need not wait for what it starts.
_MOST_PENDING = 1024


class Kind:
    """The names of its two events. model/collectives.c has the same kinds."""

    __slots__ = ("call", "wait")

    def __init__(self, name: str) -> None:
        self.call, self.wait = f"dist.{name}", f"dist.{name}.wait"


ALL_REDUCE, ALL_GATHER, ALL_TO_ALL = Kind("all_reduce"), Kind("all_gather"), Kind("all_to_all")
REDUCE, REDUCE_SCATTER, BROADCAST = Kind("reduce"), Kind("reduce_scatter"), Kind("broadcast")
GATHER, SCATTER, BARRIER = Kind("gather"), Kind("scatter"), Kind("barrier")
SEND, RECV = Kind("send"), Kind("recv")

#: The kind, and the arguments of its events.
Call = tuple[Kind, dict[str, int | str]]


class Group:
    __slots__ = ("_identity", "_messages", "_ranks", "count", "latest", "size")

    def __init__(self, process_group: Any) -> None:
        distributed = sys.modules["torch.distributed"]
        self.size: int = process_group.size()
        self.count = 0
        self.latest: Call | None = None
        self._messages: dict[tuple[Kind, int | None], int] = {}
        self._identity: dict[str, int | str] = {}
        try:
            self._ranks: list[int] = distributed.get_process_group_ranks(process_group)
            self._identity["group"] = process_group.group_name
        except (KeyError, ValueError, RuntimeError) as error:  # It was made by hand.
            pass_on_if_scripts(error)
            self._ranks = []
            self._identity = {"group": "unnamed", "ranks": "unknown"}
        if self._ranks and self.size != distributed.get_world_size():
            self._identity["ranks"] = _spell_ranks(self._ranks)

    def next_call(self, kind: Kind, size: int | None) -> Call:
        self.count += 1
        arguments = self._identity.copy()
        arguments["number"] = self.count
        if size is not None:
            arguments["bytes"] = size
        call = self.latest = (kind, arguments)
        return call

    def next_message(self, kind: Kind, size: int | None, peer: int | None) -> Call:
        """Only two ranks know of a send, so each pair has its own count. `peer` is the group's."""
        number = self._messages[kind, peer] = self._messages.get((kind, peer), 0) + 1
        arguments = {**self._identity, "number": number}
        if size is not None:
            arguments["bytes"] = size
        if peer is not None and 0 <= peer < len(self._ranks):
            arguments["peer"] = self._ranks[peer]
        call = self.latest = (kind, arguments)
        return call


def _spell_ranks(ranks: list[int]) -> str:
    """Gives "0,2,5", "4-7", or for every eighth rank "0-56/8"."""
    ranks = sorted(ranks)
    stride = ranks[1] - ranks[0] if len(ranks) > 2 else 0
    if stride > 0 and ranks == list(range(ranks[0], ranks[-1] + 1, stride)):
        return f"{ranks[0]}-{ranks[-1]}" + (f"/{stride}" if stride > 1 else "")
    return ",".join(map(str, ranks))


# By id, since holding a process group would keep its connections open.
_groups: dict[int, Group] = {}


def group_of(process_group: Any) -> Group:
    group = _groups.get(id(process_group))
    if group is None:
        group = Group(process_group)
        weakref.finalize(process_group, _groups.pop, id(process_group), None)
        _groups[id(process_group)] = group
    return group


def size_of(value: Any) -> int | None:
    """The bytes of a tensor, or of nested lists of them. None for a sparse one."""
    try:
        if not isinstance(value, list | tuple):
            size: int = value.nbytes
            return size
        size = 0
        for item in value:
            part = size_of(item) if type(item) is list else item.nbytes
            if part is None:
                return None
            size += part
        return size
    except (AttributeError, RuntimeError, TypeError) as error:
        pass_on_if_scripts(error)
        return None


def begin_call(call: Call) -> _native.Scope:
    return _native.Trace(call[0].call, **call[1])


def begin_wait(call: Call) -> _native.Scope:
    return _native.Trace(call[0].wait, **call[1])


def keep(pending: dict[int, Call], key: int, call: Call) -> None:
    """Until its wait."""
    if len(pending) >= _MOST_PENDING:
        for old in list(pending)[: _MOST_PENDING // 2]:
            pending.pop(old, None)
    pending[key] = call


def give_up(error: Exception) -> None:
    pass_on_if_scripts(error)
    warn(f"cannot record a collective, so captures lack some: {describe(error)}")


def stand_in(owner: Any, name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
    """Replaces owner.name, if this release has it, with `make(original)`."""
    if (original := getattr(owner, name, None)) is None:
        return
    function = make(original)
    # pybind11 takes a Python method for a subclass's override, and calls it again and again
    # unless the frame has the method's name.
    function.__code__ = function.__code__.replace(co_name=name)
    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__module__ = original.__doc__, original.__module__
    function.__dict__.update(__wrapped__=original, _torchdynamo_disable=True)
    hide_from_compiler(function)
    setattr(owner, name, function)


def hide_from_compiler(*owners: object) -> None:
    """Between its graphs, torch.compile would compile our functions as it does the script's.

    An owner is a function, a class or a module.
    """

    def hide(frames: Any) -> None:
        for code in _codes_in(owners):
            frames.skip_code(code)

    when_imported("torch._dynamo.eval_frame", hide)


def _codes_in(values: Any) -> list[CodeType]:
    codes: list[CodeType] = []
    for value in values:
        if isinstance(value, FunctionType):
            codes += _codes_in([value.__code__])
        elif isinstance(value, CodeType):
            codes += [value, *_codes_in(c for c in value.co_consts if isinstance(c, CodeType))]
        else:
            home = value.__module__ if isinstance(value, type) else value.__name__
            members = [one for one in vars(value).values() if isinstance(one, FunctionType | type)]
            codes += _codes_in(one for one in members if one.__module__ == home)
    return codes
