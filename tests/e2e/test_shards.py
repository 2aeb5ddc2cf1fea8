from pathlib import Path

import pytest
from harness import ROOT, stepscope, stepscope_json
from shards import assert_merge_equals_report, write_capture


def test_a_failed_shard_is_named_and_run_again_alone():
    write_capture()
    for shard in range(3):
        stepscope("summarize", "logs", "--shard", f"{shard}/3")
    damaged = Path("summaries/shard-00001-of-00003.summary")
    damaged.write_bytes(damaged.read_bytes()[:-20])
    report = stepscope_json("merge", "summaries", status=3)
    assert len(report["hosts"]) == 5 and "--shard 1/3" in report["warnings"][-1]
    stepscope("summarize", "logs", "--shard", "1/3")
    assert_merge_equals_report("summaries")
    assert (
        "needs the profile itself"
        in stepscope("merge", "summaries", "--tool", "call_tree", status=2).stderr
    )


def test_more_shards_than_hosts():
    write_capture(hosts=4)
    for shard in range(5):
        stepscope("summarize", "logs", "-o", "out", "--shard", f"{shard}/5")
    assert_merge_equals_report("out")


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (
            {
                "SLURM_ARRAY_TASK_ID": 3,
                "SLURM_ARRAY_TASK_MIN": 1,
                "SLURM_ARRAY_TASK_COUNT": 4,
                "SLURM_PROCID": 0,
                "SLURM_NTASKS": 1,
            },
            [],
        ),
        (
            {
                "OMPI_COMM_WORLD_RANK": 2,
                "OMPI_COMM_WORLD_SIZE": 4,
                "SLURM_PROCID": 0,
                "SLURM_NTASKS": 2,
            },
            [],
        ),
        ({"SLURM_PROCID": 2, "SLURM_STEP_NUM_TASKS": 4, "SLURM_STEP_NODELIST": "n[1-2]"}, []),
        ({"SLURM_PROCID": 2, "SLURM_NTASKS": 4, "RANK": 0, "WORLD_SIZE": 8}, []),
        ({"PMI_RANK": 2, "PMI_SIZE": 4}, []),
        ({"JOB_COMPLETION_INDEX": 2}, ["--shard", "auto/4"]),
    ],
)
def test_the_launcher_gives_the_shard(env, options):
    write_capture()
    assert (
        stepscope("summarize", "logs", *options, env=env).stdout
        == "summaries/shard-00002-of-00004.summary\n"
    )


def test_mistakes():
    write_capture()
    stepscope("summarize", "logs", "--shard", "2/2", status=2)
    assert (
        "auto/COUNT"
        in stepscope("summarize", "logs", env={"JOB_COMPLETION_INDEX": 1}, status=2).stderr
    )
    assert "no summaries" in stepscope("merge", "logs", status=1).stderr
    stepscope("summarize", "logs", "--shard", "0/2")
    Path("logs/plugins/profile/s").rename("logs/plugins/profile/t")
    stepscope("summarize", "logs", "--shard", "1/2")
    assert "another capture" in stepscope("merge", "summaries", status=1).stderr


def test_a_shard_of_this_release_belongs_with_those_of_release_0_1():
    stored = ROOT / "tests/compatibility/0.1"
    stepscope("summarize", stored / "stored/plugins/profile/2026_12_25_04_38_27")
    assert stepscope_json("merge", stored / "summaries", "summaries")["events"] == 56
