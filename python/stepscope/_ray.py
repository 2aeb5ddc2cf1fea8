"""The end of a worker of Ray Train.

Ray catches the training function's exception, and ends every worker with status 1 and no exit
handlers. So a job that finished would pass for a crash, and one that failed would not say why.
"""

import sys
from collections.abc import Callable
from typing import Any

from . import _failure
from ._frameworks.base import replace
from ._log import describe, warn
from ._signals import pass_on_if_scripts


def watch_training_function(on_return: Callable[[], None]) -> None:
    """Acts when Ray's controller asks how the function is, which it does before it ends anyone."""
    module = sys.modules.get("ray.train.v2._internal.execution.worker_group.thread_runner")
    owner = getattr(module, "ThreadRunner", None)
    is_told = False

    def is_running(original: Callable[..., bool], runner: Any) -> bool:
        nonlocal is_told
        answer = original(runner)
        if is_told:
            return answer
        try:
            error = runner.get_error()
            is_told = error is not None or (not answer and runner._thread is not None)
            if error is not None:
                _failure.report(getattr(error, "_base_exc", error), is_fatal=True)
            elif is_told:
                on_return()
        except Exception as fault:
            pass_on_if_scripts(fault)
            is_told = True
            warn(f"cannot tell how Ray's training function ended: {describe(fault)}")
        return answer

    if hasattr(owner, "is_running"):
        replace(owner, "is_running", is_running)
