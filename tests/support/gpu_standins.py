"""Stand-ins for NVIDIA's driver and CUPTI. Their sources in tests/gpu describe what they show."""

import gzip
import json
import subprocess
from functools import cache
from pathlib import Path

from harness import ROOT

# Means over 3 s of real jobs on an H200.
H200 = {"most_mhz": 1980, "most_watts": 700, "used_bytes": 30 << 30, "processes": 1}
_KEYS = (
    "utilization_percent",
    "watts",
    "sm_mhz",
    "clock_event_reasons",
    "sm_percent",
    "occupancy_percent",
    "tensor_percent",
    "dram_percent",
    "fp32_percent",
)
RECORDED = {
    name: H200 | dict(zip(_KEYS, values, strict=True))
    for name, values in {
        "gpt32": (100, 690.8, 1948, 4, 90.5, 48.1, 32.2, 42.8, 5.1),
        "gpt-fp32": (100, 632.7, 1980, 0, 93.7, 16, 3.1, 10.3, 59.2),
        "gpt-attention-by-hand": (100, 576.7, 1980, 0, 91.1, 60.7, 11.9, 53.9, 2.7),
        "resnet-nchw": (100, 434.3, 1980, 0, 80.7, 41.2, 6.8, 26.4, 2.1),
        "jax": (98.8, 692.4, 1492, 4, 95.8, 23.4, 81.5, 24.6, 1.8),
        "gpt": (72.7, 504.4, 1980, 0, 59.8, 30.8, 19.3, 27.2, 3.3),
        "mlp": (13.3, 126.6, 1980, 0, 1.5, 0.1, 0, 0.1, 0.1),
    }.items()
}


@cache
def _headers(major):
    command = [ROOT / "scripts" / "nvidia-headers", str(major)]
    return subprocess.check_output(command, text=True).splitlines()


def _build(source, path, flags, major=13):
    command = ["cc", "-shared", "-fPIC", *flags, f"-Wl,-soname,{path.name}"]
    command += [f"-I{folder}" for folder in (ROOT / "src", *_headers(major))]
    subprocess.run([*command, ROOT / "tests/gpu" / source, "-o", path], check=True)


def set_card(**figures):
    Path("card.new").write_text("".join(f"{key} {value}\n" for key, value in figures.items()))
    Path("card.new").replace("card.txt")


def driver(*flags, libraries=("libcuda.so.1", "libnvidia-ml.so.1")):
    """Builds them in the working folder, and returns the variables under which they are found."""
    Path("driver").mkdir()
    for name in libraries:
        _build("nvml_standin.c", Path("driver", name), flags)
    return {"LD_LIBRARY_PATH": Path("driver").resolve(), "GPU_STANDIN": Path("card.txt").resolve()}


def cupti(*flags, major=13):
    """Builds it beside the driver, and returns its path."""
    path = Path(f"driver/libcupti.so.{major}").resolve()
    _build("cupti_standin.c", path, flags, major)
    return path


def kernel(start_us, end_us, name, device=1, stream=7):
    return f"10 {start_us * 1000} {end_us * 1000} {device} {stream} 0 0 0 0 {name} -"


def copy(start_us, end_us, size, kind=1, direction=1, memories=(2, 3), device=1, stream=7):
    where = f"{device} {stream} {size} {direction} {memories[0]} {memories[1]}"
    return f"{kind} {start_us * 1000} {end_us * 1000} {where} - -"


def set_work(round_us, lines, lead_us=0):
    """One step's, which the stand-in repeats."""
    Path("work.txt").write_text("\n".join([f"{round_us * 1000} {lead_us * 1000} 1", *lines]))


def set_recorded_work(records_path, lead_us):
    """From a real card. Returns the milliseconds of a step, by the CUDA events of that run."""
    with gzip.open(records_path) as file:
        records = [json.loads(line) for line in file]
    marks = json.loads(Path(str(records_path).replace(".jsonl.gz", ".steps.json")).read_text())
    step_ms = (marks[-1]["device_ms"] - marks[1]["device_ms"]) / (len(marks) - 2)
    # The first step starts on an empty queue, so a round is the others.
    first_ns = marks[0]["cupti_ns"] + round(marks[1]["device_ms"] * 1e6)
    round_ns = round(step_ms * (len(marks) - 2) * 1e6)
    lines = [
        f"{one['kind']} {one['start'] - first_ns} {one['end'] - first_ns} 0 0 0 0 0 0 "
        f"{one.get('name', '-')} {one['raw']}"
        for one in sorted(records, key=lambda one: one["start"])
        if first_ns <= one["start"] and one["end"] <= first_ns + round_ns
    ]
    Path("work.txt").write_text(
        "\n".join([f"{round_ns} {lead_us * 1000} {len(marks) - 2}", *lines])
    )
    return step_ms
