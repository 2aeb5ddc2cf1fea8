"""What a block without gradients is for, from where it stands in the script.

Validation after an epoch and rollouts before some updates make the same calls in the same order.
But the source differs: rollouts come first in the loop, speak of actions and rewards, and make
what the updates read. So the stack of the block is compared with that of an update, and the loop
in which the two part ways is read. This happens once for each block.
"""

import ast
import enum
import functools
import linecache
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from ._loop_position import Stack
from ._steps import words_of

_EVALUATION = re.compile(r"eval(uat\w*)?|val(id(at\w*)?)?|test(ing)?")
_OTHER_EVALUATION = re.compile(r"accuracy|perplexity|(metric|score)s?")
_ROLLOUTS = re.compile(
    r"(rollout|action|reward|env|observation|episode|advantage|experience)s?"
    r"|trajector(y|ies)|policy|actor|obs|act|selfplay"
)

_Loop = ast.For | ast.AsyncFor | ast.While


class Kind(enum.Enum):
    TRAINING = enum.auto()
    ROLLOUTS = enum.auto()
    #: If it runs a model, and not in every step.
    MAYBE_EVALUATION = enum.auto()
    #: If it runs a model.
    EVALUATION = enum.auto()


class Purpose(NamedTuple):
    kind: Kind
    #: The place in the stack of the call that holds the whole evaluation, if there is one.
    holder: int | None = None
    #: How deep the loop lies that holds both the rollouts and the updates.
    depth: tuple[int, int] = (0, 0)
    #: Whether a function's name says evaluation, and whether any word does.
    is_named: bool = False
    is_hinted: bool = False


def _has(pattern: re.Pattern[str], words: set[str]) -> bool:
    return any(map(pattern.fullmatch, words))


def _is_named_evaluation(code: CodeType) -> bool:
    words = words_of([code.co_name])
    # PPO's evaluate_actions() is a part of its update.
    is_named = _has(_EVALUATION, words) and not words & {"train", "action", "actions"}
    return is_named or {"estimate", "loss"} <= words


@functools.lru_cache(maxsize=4)
def _loops_of_file(path: str) -> list[_Loop]:
    try:
        tree = ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, _Loop)]


def _holds(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def _loops_around(code: CodeType, line: int) -> list[_Loop]:
    """Outermost first."""
    loops = _loops_of_file(code.co_filename)
    return [loop for loop in loops if loop.lineno >= code.co_firstlineno and _holds(loop, line)]


def _parting_statements(outer: ast.stmt, *lines: int) -> list[ast.stmt]:
    """Those of the innermost statement, such as a `with`, that holds all the lines."""
    body = [one for one in ast.iter_child_nodes(outer) if isinstance(one, ast.stmt)]
    inner = next((one for one in body if all(_holds(one, line) for line in lines)), None)
    return (_parting_statements(inner, *lines) if inner else []) or body


def _identifiers(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr


def _written_by(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        fills = isinstance(node, ast.Attribute) and node.attr in ("append", "extend", "add")
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.value, ast.Name):
            yield from [node.value.id] if fills or isinstance(node.ctx, ast.Store) else []


def _is_read(names: set[str], statements: list[ast.stmt]) -> bool:
    """Whether any is read there before it is assigned."""
    uses = sorted(
        (node.lineno, isinstance(node.ctx, ast.Store), node.id)
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and node.id in names
    )
    is_first_a_store = {name: is_store for _, is_store, name in reversed(uses)}
    return not all(is_first_a_store.values())


def purpose_of(block: Stack, update: Stack) -> Purpose:
    pairs = enumerate(zip(block, update, strict=False))
    at = next((index for index, (one, other) in pairs if one != other), len(block) - 1)
    if at >= len(update) or block[at][0] is not update[at][0]:
        at = max(min(at, len(update)) - 1, 0)  # One line calls both.
    (code, line), update_line = block[at], update[at][1]
    calls = [callee for callee, _ in block[at + 1 :]]
    named = next((at + 1 + i for i, one in enumerate(calls) if _is_named_evaluation(one)), None)
    holder = named or (at + 1 if calls else None)

    loops = _loops_around(code, update_line)
    shared = [loop for loop in loops if _holds(loop, line)]
    body = _parting_statements(shared[-1], line, update_line) if shared else []
    own = [one for one in body if _holds(one, line)]
    between = [one for one in body if line < one.lineno <= update_line]
    feeds = any(_is_read(set(_written_by(one)), between) for one in own)
    if named is not None:
        kind = Kind.EVALUATION if line > update_line else Kind.MAYBE_EVALUATION
        return Purpose(kind, holder, is_named=True, is_hinted=True)

    # Rollouts may call model.eval() too, and name a value "val".
    names = [name for one in own for name in _identifiers(one) if name not in ("eval", "val")]
    near = words_of([*names, *(one.co_name for one in calls)])
    words = near | words_of(name for one in calls for name in one.co_names + one.co_varnames)
    evaluates = _has(_EVALUATION, near) and not feeds
    is_hinted = _has(_EVALUATION, near) or _has(_OTHER_EVALUATION, near)
    if evaluates or not (_has(_ROLLOUTS, words) or (feeds and not is_hinted)):
        return Purpose(Kind.MAYBE_EVALUATION, holder, is_hinted=is_hinted or "eval" in words)
    # With no telling word, only what a loop has gathered passes for rollouts.
    gathers = any(isinstance(node, _Loop) for one in own for node in ast.walk(one))
    if not (_has(_ROLLOUTS, words) or gathers):
        return Purpose(Kind.TRAINING)
    is_repeated = shared or any(_loops_around(*frame) for frame in block[:at])
    updates_loop = len(loops) > len(shared) or any(_loops_around(*one) for one in update[at + 1 :])
    if line < update_line and is_repeated and updates_loop:
        return Purpose(Kind.ROLLOUTS, depth=(at, len(shared)))
    return Purpose(Kind.TRAINING)
