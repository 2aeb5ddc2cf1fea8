"""Stand-ins for NVIDIA's driver. tests/gpu/nvml_standin.c describes the machine that they show."""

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
def _headers():
    return subprocess.check_output([ROOT / "scripts" / "nvidia-headers"], text=True).strip()


def set_card(**figures):
    Path("card.new").write_text("".join(f"{key} {value}\n" for key, value in figures.items()))
    Path("card.new").replace("card.txt")


def driver(*flags, libraries=("libcuda.so.1", "libnvidia-ml.so.1")):
    """Builds them in the working folder, and returns the variables under which they are found."""
    Path("driver").mkdir()
    for name in libraries:
        command = ["cc", "-shared", "-fPIC", *flags]
        command += [f"-I{ROOT / 'src'}", f"-I{_headers()}", f"-Wl,-soname,{name}"]
        subprocess.run(
            [*command, ROOT / "tests/gpu/nvml_standin.c", "-o", f"driver/{name}"], check=True
        )
    return {"LD_LIBRARY_PATH": Path("driver").resolve(), "NVML_STANDIN": Path("card.txt").resolve()}
