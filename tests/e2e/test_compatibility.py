"""What was written for a release, or stored by it, keeps working. See docs/compatibility.md.

The C programs are built and run by test_install.py.
"""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import RELEASE, ROOT, environment, stepscope, stepscope_json

RELEASE_0_1 = ROOT / "tests/compatibility/0.1"
RELEASE_0_2 = ROOT / "tests/compatibility/0.2"
STORED = RELEASE_0_1 / "stored"


@pytest.mark.parametrize("release", [RELEASE_0_1, RELEASE_0_2], ids=lambda path: path.name)
def test_the_python_program_of_a_release_runs(release):
    env = environment({"PYTHONPATH": RELEASE / "site"})
    subprocess.run([sys.executable, release / "program.py"], env=env, check=True)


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


def test_a_history_of_format_1_opens_whole():
    """The truth is in train.py, whose steps sleep for 10 and 30 ms and whose save takes 0.2 s."""
    found = stepscope_json("history", RELEASE_0_2 / "stored")
    assert (found["steps"], found["repeated_steps"], found["restarts"]) == (60, 10, 1)
    assert found["seconds"]["train"] == pytest.approx(60 * 0.04, rel=0.05)
    assert found["seconds"]["checkpoint"] == pytest.approx(0.2, rel=0.05)
    assert [(event["kind"], event["step"]) for event in found["events"]] == [
        ("death", 39),
        ("restart", 30),
        ("capture", 45),
    ]
    (loss,) = (row for row in found["counters"] if row["counter"] == "loss")
    assert loss["least"] == 1
    assert found["verdict"]["where"]["function"] == "log_metrics"
    assert found["facts"]["command"] == "python3 train.py"


@pytest.mark.parametrize(("command", "name"), [("report", "stored"), ("merge", "summaries")])
def test_a_capture_of_release_0_2_and_its_summary_of_format_4_open_whole(command, name):
    found = stepscope_json(command, RELEASE_0_2 / name)
    assert ([row["count"] for row in found["steps"]], found["warnings"]) == ([10], [])
    assert found["verdict"]["step_ms"] == pytest.approx(40, rel=0.05)
    assert found["verdict"]["where"] == {
        "function": "log_metrics",
        "file": "/srv/job/train.py",
        "line": 15,
    }
