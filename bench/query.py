"""What `stepscope query` takes on a large profile, from its start to its exit."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from inputs import long_xspace
from measure import BUILD, STEPSCOPE, Sample, cost_of, print_table

TARGET_SECONDS = 2
TOTALS = "SELECT {0}, count(*), sum(duration_us), sum(self_us) FROM events {1} GROUP BY {0}"
# The steps' numbers have gaps, so the one in the middle is looked up.
FACTS = """SELECT count(*) AS events, (SELECT min(step) FROM steps WHERE is_main
    AND step >= (SELECT avg(step) FROM steps WHERE is_main)) AS step FROM events"""


def ask(path: Path, sql: str) -> dict:
    return json.loads(subprocess.check_output([STEPSCOPE, "query", path, sql, "--format", "json"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        path = long_xspace(Path(name) / "worker0.xplane.pb", options.events)
        (facts,) = ask(path, FACTS)["rows"]
        queries = [
            ("Nothing: loading the index", "SELECT 1", None),
            ("Totals by name", TOTALS.format("name", ""), TARGET_SECONDS),
            ("Totals by step and name", TOTALS.format("step, name", ""), None),
            ("Totals by an expression", TOTALS.format("substr(name, 1, 4)", ""), None),
            ("One step, by name", TOTALS.format("name", f"WHERE step = {facts['step']}"), None),
        ]
        rows = []
        # Before any large answer is parsed here, as a child's peak memory starts at its parent's.
        measured = [
            [cost_of([STEPSCOPE, "query", path, sql]) for _ in range(options.repeats)]
            for _, sql, _ in queries
        ]
        for (title, sql, target), costs in zip(queries, measured, strict=True):
            seconds = Sample([cost.seconds for cost in costs])
            shown = seconds.show("s")
            if target is not None:
                shown += f" (under {target} s: {'met' if seconds.median < target else 'MISSED'})"
            memory = Sample([cost.peak_mb for cost in costs]).show("MB")
            rows.append([title, shown, memory, f"{ask(path, sql)['events_read']:,}"])
        print_table(
            f"Queries over {facts['events']:,} events",
            ["Query", "Time", "Peak memory", "Events read"],
            rows,
        )


if __name__ == "__main__":
    main()
