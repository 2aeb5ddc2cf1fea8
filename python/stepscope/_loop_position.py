"""Whether the script is still in its training loop, which tells a hang from the work after it.

About once a second, a step notes the stack that it runs under. When the steps stop, that stack is
compared with the thread's present one, from the outside in. The loop goes on if the two part ways
inside one `for` or `while` statement.
"""

import functools
import linecache
import sys
import threading
from types import CodeType, FrameType

Stack = list[tuple[CodeType, int]]

_at_a_step: tuple[int, Stack] | None = None


def stack_of(frame: FrameType | None) -> Stack:
    """Outermost first, from the script or the notebook's cell. It keeps no frame's locals alive."""
    stack: Stack = []
    while frame is not None:
        stack.append((frame.f_code, frame.f_lineno or 0))
        is_script = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") in (
            "__main__",
            "__mp_main__",
        )
        frame = None if is_script else frame.f_back
    return stack[::-1]


def note_step() -> None:
    global _at_a_step
    _at_a_step = (threading.get_ident(), stack_of(sys._getframe(1)))


@functools.lru_cache(maxsize=64)
def _loops_in(path: str) -> list[range] | None:
    """The lines of each loop, or None without the source."""
    import ast

    try:
        tree = ast.parse("".join(linecache.getlines(path)) or "?")
    except (SyntaxError, ValueError):
        return None
    kinds = (ast.For, ast.AsyncFor, ast.While, ast.ListComp)
    loops = (node for node in ast.walk(tree) if isinstance(node, kinds))
    return [range(loop.lineno, (loop.end_lineno or 0) + 1) for loop in loops]


def is_in_loop() -> bool | None:
    """None when that is not known."""
    if _at_a_step is None:
        return None
    thread, earlier = _at_a_step
    present = stack_of(sys._current_frames().get(thread))
    if not present or present[0][0] is not earlier[0][0]:
        return False
    for (code, then), (other_code, now) in zip(earlier, present, strict=False):
        if code is not other_code:
            break
        loops = _loops_in(code.co_filename)
        if loops is None and then != now:
            return None
        if any(then in loop and now in loop for loop in loops or ()):
            return True
        if then != now:
            return False
    return True  # In the very call that took the last step.
