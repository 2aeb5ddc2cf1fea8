"""What one scope costs in C, beside its floor, TensorFlow's TraceMe and Tracy."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from measure import BUILD, ROOT, Sample, at_least, at_most, print_table

PEER_SOURCE = ROOT / "bench/peers/scope_peer.cc"
TENSORFLOW_FLAGS = (
    "import tensorflow as tf; from tensorflow import sysconfig as s;"
    "print(tf.__version__, s.get_lib(), *s.get_compile_flags(), *s.get_link_flags())"
)


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def columns_of(*command: object) -> list[Sample]:
    rounds = [map(float, line.split()) for line in output_of(*command).splitlines()]
    return [Sample(column) for column in zip(*rounds, strict=True)]


def build_peer(name: str, flags: Sequence[object]) -> Path:
    program = BUILD / "bench" / name
    output_of("c++", "-O2", "-DNDEBUG", "-w", PEER_SOURCE, "-o", program, *flags)
    return program


def tensorflow() -> tuple[str, Sample]:
    folder = output_of(ROOT / "scripts/framework-env", "tensorflow").strip()
    version, libraries, *flags = output_of(f"{folder}/bin/python", "-c", TENSORFLOW_FLAGS).split()
    program = build_peer("traceme", [*flags, f"-Wl,-rpath,{libraries}"])
    return f"TensorFlow {version} TraceMe", columns_of(program)[0]


def tracy() -> tuple[str, Sample]:
    folder = BUILD / "bench/tracy-client"
    if not folder.exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        output_of("micromamba", "create", "-qy", "-p", folder, *channel, "tracy-profiler-client")
    version = next(folder.glob("conda-meta/tracy-profiler-client-*")).name.split("-")[3]
    flags = ["-DTRACY_ENABLE", f"-I{folder}/include/tracy", f"-I{folder}/include"]
    flags += [f"-L{folder}/lib", "-lTracyClient", f"-Wl,-rpath,{folder}/lib"]
    # Tracy listens and broadcasts, so it gets a network with nothing else on it.
    isolated = ["unshare", "--map-root-user", "--net", "env", "TRACY_ONLY_LOCALHOST=1"]
    return f"Tracy {version}", columns_of(*isolated, build_peer("tracy", flags))[0]


def main() -> None:
    rows = []
    for threads, label in ((2, "two threads"), (1, "one thread")):
        floor, ours, below, off = columns_of(BUILD / "bench/scope", threads)
        beside = f"two clock reads and a store: {floor.show('ns')}"
        ratio = at_most(ours.median / floor.median, 1.2)
        rows.insert(0, (f"C scope, recording, {label}", ours.show("ns"), beside, ratio))
    name, cost = tensorflow()
    ratio = at_least(cost.median / ours.median, 3.5)
    rows.append(("C scope, recording", ours.show("ns"), f"{name}: {cost.show('ns')}", ratio))
    if shutil.which("micromamba"):
        name, cost = tracy()
        ratio = f"{cost.median / ours.median:.2f}x"
        rows.append(("C scope, recording", ours.show("ns"), f"{name}: {cost.show('ns')}", ratio))
    else:
        print("Tracy is left out: it comes from conda-forge, and micromamba is not installed.")
    for label, cost in (("below the level", below), ("recording off", off)):
        rows.append((f"C scope, {label}", cost.show("ns"), "1 ns", at_most(cost.median, 1)))
    print_table("Recording in C", ["Work", "stepscope", "Beside", "Ratio"], rows)


if __name__ == "__main__":
    main()
