"""The guard that made torch.compile compile a function again. It has already worked that out."""

import re

from .. import _recompiles
from .base import guarded


def explain() -> dict[str, object]:
    with guarded("cannot tell why torch.compile compiles again"):
        for frame in _recompiles.callers():
            is_compiler = frame.f_globals.get("__name__") == "torch._dynamo.convert_frame"
            if not is_compiler or frame.f_code.co_name != "_compile":
                continue
            code, text = frame.f_locals["code"], frame.f_locals.get("recompile_reason")
            if not text:
                break
            # As in "0/1: step == 3  # return x * step  # train.py:12 in scale".
            guard = re.sub(r"^[\d/]+: ", "", text).splitlines()[0].split("  #")[0]
            name = re.escape(code.co_filename.rpartition("/")[2])
            place = re.search(rf"{name}(?::|\", line )(\d+),? in {re.escape(code.co_name)}\b", text)
            line = int(place.group(1)) if place else None
            return _recompiles.arguments(f"a guard failed: {guard}", code, line)
    return {}
