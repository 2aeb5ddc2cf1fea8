"""How long a large profile takes to open, and in how much memory, beside the peers."""

import argparse
import mmap
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from inputs import long_pytorch_trace, long_xspace, report
from measure import BUILD, ROOT, STEPSCOPE, Cost, Sample, at_least, at_most, cost_of, print_table

XPROF = (
    "import sys; from xprof.convert.raw_to_tool_data import xspace_to_tool_data as convert; "
    "assert convert([sys.argv[1]], 'overview_page', {'use_saved_result': False})[0]"
)
HTA = (
    "import logging, sys; from hta.trace_analysis import TraceAnalysis; "
    "logging.disable(); TraceAnalysis(trace_dir=sys.argv[1])"
)
HEAP_CAP = ("prlimit", "--data=2000000000")
# The cost of a peer that is stopped then is a lower bound.
PEER_SECONDS = 90
PEER_LIMIT = ("sh", "-c", f'timeout {PEER_SECONDS} "$@" || [ $? = 124 ]', "sh")


class Runs:
    """The costs of one command, run several times."""

    def __init__(self, costs: Sequence[Cost]) -> None:
        self.time = Sample([cost.seconds for cost in costs])
        self.cpu = Sample([cost.cpu_seconds for cost in costs])
        self.kernel = Sample([cost.kernel_seconds for cost in costs])
        self.user = Sample([cost.cpu_seconds - cost.kernel_seconds for cost in costs])
        self.memory = Sample([cost.peak_mb for cost in costs])

    def cells(self) -> list[str]:
        return [self.time.show("s"), self.cpu.show("s"), self.memory.show("MB")]


def in_turns(repeats: int, *commands: Callable[[], Cost]) -> list[Runs]:
    """Takes turns, so that a change in the machine's load meets every command alike."""
    rounds = [[command() for command in commands] for _ in range(repeats)]
    return [Runs(costs) for costs in zip(*rounds, strict=True)]


def folder_of(script: str, name: str) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts" / script, name], text=True).strip())


def version_of(environment: Path, package: str) -> str:
    code = f"import importlib.metadata as m; print(m.version('{package}'))"
    return subprocess.check_output([environment / "bin/python", "-c", code], text=True).strip()


def our_report(path: Path, cache: Path, *, fresh: bool, prefix: Sequence[str] = ()) -> Cost:
    if fresh:
        shutil.rmtree(cache, ignore_errors=True)
    return cost_of([*prefix, STEPSCOPE, "report", path], {"STEPSCOPE_CACHE_DIR": str(cache)})


def compare(
    title: str,
    path: Path,
    floor: tuple[str, Sequence[object], float],
    peer: tuple[str, Sequence[object], float, float],
    repeats: int,
) -> None:
    """`floor` has our most time as a multiple of its own; `peer` its least time and memory."""
    cache = path.parent.with_name("cache")
    first, again, lowest = in_turns(
        repeats,
        lambda: our_report(path, cache, fresh=True),
        lambda: our_report(path, cache, fresh=False),
        lambda: cost_of(floor[1]),
    )
    costs = [cost_of([*PEER_LIMIT, *peer[1]])]
    is_unfinished = costs[0].seconds >= PEER_SECONDS
    costs += [cost_of(peer[1]) for _ in range(0 if is_unfinished else min(repeats, 3) - 1)]
    other = Runs(costs)
    peer_name = peer[0] + (", stopped unfinished" if is_unfinished else "")
    time, memory = first.time.median, first.memory.median
    peer_ratios = (
        f"takes {at_least(other.time.median / time, peer[2])} our time, "
        f"{at_least(other.memory.median / memory, peer[3])} our memory"
    )
    print_table(
        f"{title}: {report(path)['events']:,} events, {path.stat().st_size / 1e6:.0f} MB",
        ["Work", "Time", "CPU time", "Peak memory", "Ratio"],
        [
            ["stepscope report, uncached", *first.cells(), ""],
            ["the same again", *again.cells(), at_least(time / again.time.median, 10) + " as fast"],
            [floor[0], *lowest.cells(), "we take " + at_most(time / lowest.time.median, floor[2])],
            [peer_name, *other.cells(), peer_ratios],
        ],
    )


def compare_xspace(folder: Path, scale: float, repeats: int) -> None:
    path = long_xspace(folder / "xspace" / "worker0.xplane.pb", round(5e6 * scale))
    xprof = folder_of("framework-env", "tensorflow")
    compare(
        "XSpace",
        path,
        ("a bare walk of its fields", [BUILD / "bench" / "xspace_walk", path], 2),
        (
            f"XProf {version_of(xprof, 'xprof')} overview",
            [xprof / "bin/python", "-c", XPROF, path],
            10,
            5,
        ),
        repeats,
    )


def compare_recordings(folder: Path, scale: float, repeats: int) -> None:
    """They differ in their threads, their arguments, and whether steps are marked."""
    rows = []
    for name, title in (
        ("keras-fit", "Keras 3, with inferred steps"),
        ("jax-mlp", "JAX on a CPU"),
        ("jax-gpu", "JAX on a GPU"),
    ):
        path = long_xspace(folder / name / "worker0.xplane.pb", round(5e6 * scale), name)
        ours, walk = in_turns(
            repeats,
            partial(our_report, path, folder / "cache", fresh=True),
            partial(cost_of, [BUILD / "bench" / "xspace_walk", path]),
        )
        ratio = at_most(ours.time.median / walk.time.median, 2)
        rows.append([title, *ours.cells(), walk.time.show("s"), ratio])
        path.unlink()
    header = ["Recording", "Time", "CPU time", "Peak memory", "A bare walk", "We take"]
    print_table(f"Uncached report of other XSpaces, {round(5e6 * scale):,} events", header, rows)


def compare_pytorch(folder: Path, scale: float, repeats: int) -> None:
    path = long_pytorch_trace(folder / "pytorch" / "worker0.pt.trace.json", round(200e6 * scale))
    simdjson, hta = folder_of("framework-env", "simdjson"), folder_of("python-env", "hta")
    parser, library = folder / "simdjson_parse", simdjson / "lib"
    options = ["-O3", "-march=native", "-DNDEBUG", "-std=c++17", f"-I{simdjson}/include"]
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lsimdjson"]
    source = ROOT / "bench" / "peers" / "simdjson_parse.cc"
    subprocess.run(["c++", *options, source, *linking, "-o", parser], check=True)
    version = next((simdjson / "conda-meta").glob("simdjson-*")).name.split("-")[1]
    compare(
        "PyTorch JSON",
        path,
        (f"simdjson {version} On-Demand", [parser, path], 1),
        (
            f"HTA {version_of(hta, 'HolisticTraceAnalysis')}",
            [hta / "bin/python", "-c", HTA, path.parent],
            40,
            8,
        ),
        repeats,
    )


def compare_gzipped(folder: Path, scale: float, repeats: int) -> None:
    plain = long_pytorch_trace(folder / "plain" / "worker0.pt.trace.json", round(200e6 * scale))
    subprocess.run(["gzip", "--keep", plain], check=True)
    packed = plain.with_suffix(".json.gz")
    ours, unpacked, inflating = in_turns(
        repeats,
        lambda: our_report(packed, folder / "cache", fresh=True),
        lambda: our_report(plain, folder / "cache", fresh=True),
        lambda: cost_of(["gzip", "--test", packed]),
    )
    print_table(
        f"The PyTorch JSON, gzipped to {packed.stat().st_size / 1e6:.0f} MB",
        ["Work", "Time", "CPU time", "Peak memory", "Our time is"],
        [
            [title, *runs.cells(), f"{ours.time.median / runs.time.median:.2f}x"]
            for title, runs in (
                ("stepscope report, uncached", ours),
                ("the same on the plain file", unpacked),
                ("gzip --test", inflating),
            )
        ],
    )


def report_in_backed_memory(path: Path, cache: Path) -> Cost:
    """A virtual machine's host takes free pages back, and their next use then costs ten times as
    much. Small inputs escape that by reusing pages, so every size gets pages that were just used.
    """
    free_bytes = os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE
    size = min(2 * path.stat().st_size, free_bytes * 9 // 10)
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, size, mmap.PAGESIZE):
            memory[offset] = 1
    return our_report(path, cache, fresh=True, prefix=HEAP_CAP)


def show_growth(folder: Path, scale: float, repeats: int) -> None:
    counts = [round(millions * 1e6 * scale) for millions in (10, 100, 160)]
    paths = [long_xspace(folder / str(count) / "worker0.xplane.pb", count) for count in counts]
    os.sync()
    read = [partial(report_in_backed_memory, path, folder / "cache") for path in paths]
    rows, first_ns = [], None
    for count, path, runs in zip(counts, paths, in_turns(min(repeats, 5), *read), strict=True):
        if (events := report(path)["events"]) < count:
            raise SystemExit(f"only {events} events of {count} were read")
        each_ns = runs.time.median / events * 1e9
        first_ns = first_ns or each_ns
        user_ns, kernel_ns = (part.median / events * 1e9 for part in (runs.user, runs.kernel))
        rows.append(
            [
                f"{events:,}",
                f"{path.stat().st_size / 2**30:.2f} GiB",
                runs.time.show("s"),
                f"{each_ns:.0f} ns ({each_ns / first_ns:.2f}x)",
                f"{user_ns:.0f} ns + {kernel_ns:.0f} ns",
            ]
        )
    header = ["Events", "File", "Time", "For each event", "Its CPU time, ours + the kernel's"]
    print_table("Uncached report under a 2 GB cap on the heap", header, rows)


def main() -> None:
    parts = {
        "xspace": compare_xspace,
        "recordings": compare_recordings,
        "pytorch": compare_pytorch,
        "gzip": compare_gzipped,
        "growth": show_growth,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--scale", type=float, default=1, help="of the inputs' sizes")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    for name, run in parts.items():
        if options.only in (None, name):
            # Not in /tmp, which may be memory: the largest inputs need 13 GB with their columns.
            with tempfile.TemporaryDirectory(dir=BUILD) as folder:
                run(Path(folder), options.scale, options.repeats)


if __name__ == "__main__":
    main()
