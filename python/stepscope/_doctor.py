"""For `stepscope doctor`, which runs this under the job's Python and reads the lines it prints."""

import importlib
import importlib.util
import platform
import sys

from . import _frameworks, _log


def say(level: str, topic: str, finding: str, remedy: str = "") -> None:
    fields = (" ".join(field.split()) for field in (level, topic, finding, remedy))
    print("\nfinding", *fields, sep="\t", flush=True)


def examine(name: str, module: str) -> None:
    warned_before = set(_log.said)
    try:
        version = importlib.import_module(module).__version__
    except Exception as error:
        say("warning", name, f"it does not import: {_log.describe(error)}", "install it again")
        return
    if faults := _log.said - warned_before:
        say("problem", name, "; ".join(sorted(faults)), f"use another release of {module}")
    else:
        say("ok", name, version)


def main() -> None:
    say("ok", "python", f"{platform.python_version()} at {sys.executable}")
    found = False
    for name, module in _frameworks.MODULES.items():
        spec = importlib.util.find_spec(module)
        if spec is not None and spec.origin is not None:
            found = True
            examine(name, module)
    if not found:
        say(
            "warning",
            "framework",
            "this Python has no TensorFlow, JAX or PyTorch",
            "if the job uses one, activate its environment, or give --python",
        )


if __name__ == "__main__":
    main()
