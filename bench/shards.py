"""What `summarize` and `merge` cost for a capture of many hosts."""

import argparse
import os
import tempfile
from pathlib import Path

from inputs import long_xspace
from measure import BUILD, STEPSCOPE, Sample, cost_of, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--events", type=int, default=100_000, help="on each host")
    parser.add_argument("--shards", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        capture, summaries = Path(name) / "capture", Path(name) / "summaries"
        first = long_xspace(capture / "worker0.xplane.pb", options.events)
        for host in range(1, options.hosts):
            os.link(first, capture / f"worker{host}.xplane.pb")
        summarize = [STEPSCOPE, "summarize", capture, "-o", summaries, "--shard"]
        work = {
            f"summarize, each of {options.shards} shards": [
                cost_of([*summarize, f"{shard}/{options.shards}"])
                for shard in range(options.shards)
            ],
            "merge": [cost_of([STEPSCOPE, "merge", summaries]) for _ in range(5)],
            "report, unsharded": [cost_of([STEPSCOPE, "report", capture, "--no-cache"])],
        }
        size = sum(path.stat().st_size for path in summaries.iterdir())
        print_table(
            f"{options.hosts:,} hosts, each with a profile of {first.stat().st_size / 1e6:.1f} MB "
            f"and a summary of {size / options.hosts / 1e3:.0f} kB",
            ["Work", "Time", "CPU time", "Peak memory"],
            [
                [
                    title,
                    Sample([cost.seconds for cost in costs]).show("s"),
                    Sample([cost.cpu_seconds for cost in costs]).show("s"),
                    Sample([cost.peak_mb for cost in costs]).show("MB"),
                ]
                for title, costs in work.items()
            ],
        )


if __name__ == "__main__":
    main()
