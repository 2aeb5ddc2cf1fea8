"""The timeline's viewport query on a real recording, lengthened: python3 timeline.py [EVENTS...]"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from inputs import long_xspace
from measure import BUILD, Sample, at_most, print_table

SIZES = (100_000, 10_000_000, 100_000_000)
# A window wider than a capture shows all of it.
WINDOWS_US = {
    "100 ms": 10**5,
    "5 s": 5 * 10**6,
    "30 s": 3 * 10**7,
    "100 s": 10**8,
    "everything": 10**12,
}


def measure(events: int) -> dict:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        path = long_xspace(Path(folder) / "worker0.xplane.pb", events)
        command = [BUILD / "bench" / "viewport", path, *map(str, WINDOWS_US.values())]
        return json.loads(subprocess.check_output(command))


def main() -> None:
    results = [measure(events) for events in [int(size) for size in sys.argv[1:]] or SIZES]
    rows = []
    for index, name in enumerate(WINDOWS_US):
        least = Sample(results[0]["windows"][index]["ms"])
        for result in results:
            window = result["windows"][index]
            sample = Sample(window["ms"])
            ratio = "" if result is results[0] else at_most(sample.median / least.median, 2)
            reply = f"{window['bytes'] / 1000:.0f} kB"
            rows.append([name, f"{result['events']:,}", sample.show("ms"), reply, ratio])
    print_table(
        "Timeline query: every row, 1,200 pixels wide",
        ["Window", "Events", "Query", "Largest reply", "Against the smallest"],
        rows,
    )
    print_table(
        "Building the zoom index, once for each opened run",
        ["Events", "Time"],
        [[f"{result['events']:,}", f"{result['index_ms']:.0f} ms"] for result in results],
    )


if __name__ == "__main__":
    main()
