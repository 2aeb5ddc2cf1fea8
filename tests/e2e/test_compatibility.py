"""What was written for a release, or stored by it, keeps working. See docs/compatibility.md.

The C program is built and run by test_install.py.
"""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import RELEASE, ROOT, environment, stepscope, stepscope_json

RELEASE_0_1 = ROOT / "tests/compatibility/0.1"
STORED = RELEASE_0_1 / "stored"


def test_the_python_program_of_release_0_1_runs():
    env = environment({"PYTHONPATH": RELEASE / "site"})
    subprocess.run([sys.executable, RELEASE_0_1 / "program.py"], env=env, check=True)


def test_captures_of_format_1_are_listed():
    listed = stepscope_json("ls", STORED)["captures"]
    assert {capture["run"]: capture["hosts"] for capture in listed} == {
        "2026_12_25_04_38_27": ["worker0", "worker1"],
        "2026_12_25_04_38_28": ["worker1"],
    }


def test_a_capture_of_format_1_opens_whole():
    capture = STORED / "plugins/profile/2026_12_25_04_38_27"
    report = stepscope_json("report", capture)
    assert (report["events"], report["warnings"]) == (56, [])
    assert [(row["host"], row["count"]) for row in report["steps"]] == [
        ("worker0", 4),
        ("worker1", 4),
    ]
    rows = stepscope_json("report", capture, "--tool", "events")["rows"]
    assert [row["count"] for row in rows if row["name"] in ("train", "input", "forward")] == [8] * 3


def test_a_capture_of_the_past_in_format_1_keeps_its_cut_and_its_oldest_steps():
    report = stepscope_json("report", STORED / "plugins/profile/2026_12_25_04_38_28")
    (steps,) = report["steps"]
    assert (report["events"], steps["count"]) == (1057, 155)
    assert steps["mean_us"] == pytest.approx(7700, abs=10)


def test_a_summary_of_format_1_merges():
    merged = stepscope_json("merge", RELEASE_0_1 / "summaries")
    assert (merged["hosts"], merged["events"]) == (["worker0", "worker1"], 56)
    assert [row["count"] for row in merged["steps"]] == [4, 4]


def test_a_shard_names_its_capture_as_release_0_1_did():
    """Otherwise a shard that is run again after an upgrade would not merge with the rest."""
    stepscope("summarize", STORED / "plugins/profile/2026_12_25_04_38_27", "--shard", "0/1")
    shard, identity = Path("summaries/shard-00000-of-00001.summary"), slice(32, 40)
    assert shard.read_bytes()[identity] == (RELEASE_0_1 / shard).read_bytes()[identity]


def test_stacks_open_from_a_capture_and_from_a_summary_of_format_2():
    folder = ROOT / "tests/compatibility/shard-2"
    for command, name in (("report", "capture"), ("merge", "summaries")):
        where = stepscope_json(command, folder / name)["verdict"]["where"]
        assert (where["function"], where["line"]) == ("log_metrics", 3)
