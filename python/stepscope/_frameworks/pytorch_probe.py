"""Whether a block runs a model, as evaluation does and an average of weights does not.

Hooks on modules would make torch.compile compile again. So this watches the thread's calls, for a
short while, and only in a block that is new.
"""

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

_MOST_EVENTS = 10_000
_FUNCTIONS = frozenset(("forward", "_wrapped_call_impl", "replay"))
_OPERATIONS = frozenset(("linear", "conv1d", "conv2d", "conv3d", "embedding", "cross_entropy_loss"))


class ModelProbe:
    def __init__(self, torch: Any, on_model: Callable[[], None]) -> None:
        self._on_model = on_model
        self._compiler = os.path.join(os.path.dirname(torch.__file__), "_dynamo", "eval_frame.py")
        self._events_left = 0
        self._process = 0

    def start(self) -> bool:
        """False if another profiler has the thread."""
        if sys.getprofile() is not None:
            return False
        self._events_left, self._process = _MOST_EVENTS, os.getpid()
        sys.setprofile(self._see)
        return True

    def stop(self) -> None:
        if sys.getprofile() == self._see:
            sys.setprofile(None)

    def _see(self, frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if event == "call":
            is_model = code.co_name in _FUNCTIONS or code.co_filename == self._compiler
        else:
            is_model = event == "c_call" and getattr(argument, "__name__", "") in _OPERATIONS
        self._events_left -= 1
        if is_model or self._events_left == 0:
            self.stop()
        if is_model and os.getpid() == self._process:
            self._on_model()
