"""Large profiles for the benchmarks, made by lengthening the real recordings in tests/data."""

import gzip
import json
import re
import subprocess
from pathlib import Path

from measure import BUILD, ROOT, STEPSCOPE

DATA = ROOT / "tests" / "data"
# Numbers that a longer recording would not repeat.
COUNTED = re.compile(
    r'("ts": |"id": |"External id": |"Ev Idx": |"Sequence number": |ProfilerStep#)(\d+)'
)


def report(path: Path) -> dict:
    command = [STEPSCOPE, "report", path, "--format", "json", "--no-cache"]
    return json.loads(subprocess.check_output(command))


def long_xspace(target: Path, events: int, recording: str = "tensorflow-loop") -> Path:
    """One of the XSpaces in tests/data, with at least this many events."""
    target.parent.mkdir(parents=True, exist_ok=True)
    seed = target.with_name(".seed")
    seed.write_bytes(gzip.decompress((DATA / f"{recording}.xplane.pb.gz").read_bytes()))
    facts = report(seed)
    copies = -(-events // facts["events"])
    period_us = round(facts["span_us"]) + 100
    lengthen = BUILD / "bench" / "xspace_lengthen"
    subprocess.run([lengthen, seed, str(copies), str(period_us), target], check=True)
    seed.unlink()
    return target


def long_pytorch_trace(target: Path, size: int) -> Path:
    """One rank of a PyTorch job, of at least this many bytes, in PyTorch's own spacing."""
    seed = min((DATA / "torch-ddp").glob("*.gz"))
    text = gzip.decompress(seed.read_bytes()).decode()
    first = text.rindex("{", 0, text.index('"ph": "X"'))
    last = text.rindex("{", 0, text.index('"cat": "Trace"'))
    body, period_us = text[first:last], round(report(seed)["span_us"])
    strides = {'"ts": ': period_us, "ProfilerStep#": body.count("ProfilerStep#")}
    pieces = COUNTED.split(body)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("w") as out:
        out.write(text[:first])
        for copy in range(-(-size // len(body))):
            moved = pieces.copy()
            moved[2::3] = (
                str(int(number) + copy * strides.get(key, 10_000))
                for key, number in zip(pieces[1::3], pieces[2::3], strict=True)
            )
            out.write("".join(moved))
        out.write(text[last:])
    return target
