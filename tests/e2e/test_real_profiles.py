"""Every recording in ../shared/profiles against its independently computed answers."""

import json

import pytest
from harness import SHARED, needs_shared, stepscope, stepscope_json

pytestmark = needs_shared
PROFILES = SHARED / "profiles"
ANSWERS = {
    path.parent.name: json.loads(path.read_text())
    for path in sorted(PROFILES.glob("*/expected.json"))
}


def cases(condition=lambda answers: True):
    names = [
        name
        for name, answers in ANSWERS.items()
        if "damaged" not in answers["reference"] and condition(answers)
    ]
    return pytest.mark.parametrize("case", names)


def close(value):
    return pytest.approx(value, rel=1e-3, abs=0.002) if isinstance(value, float) else value


def assert_rows_match(rows, wanted):
    assert len(rows) == len(wanted)
    for row, answer in zip(rows, wanted, strict=True):
        assert {key: row[key] for key in answer} == {key: close(answer[key]) for key in answer}


def tool(case, name, *options):
    return stepscope_json("report", PROFILES / case, "--tool", name, *options)


@cases()
def test_report(case):
    answers = ANSWERS[case]
    report = stepscope_json("report", PROFILES / case)
    assert (report["hosts"], report["events"]) == (answers["hosts"], answers["events"])
    assert_rows_match([row for row in report["steps"] if row["source"] == "marker"], answers["steps"])
    if "gpu" in answers["reference"]:
        assert_rows_match(report["devices"], answers["reference"]["gpu"])
    for row in report["breakdown"]:
        parts = ("input", "compute", "communication", "compile", "checkpoint", "other", "idle")
        assert sum(row[f"{part}_us"] for part in parts) == pytest.approx(row["step_us"])
    planted = answers["planted"]
    if "true_steps" in planted:
        verdict = report["verdict"]
        assert (verdict["cause"], verdict["host"]) == (planted["cause"], planted.get("host"))
        if not answers["steps"]:
            assert [row["count"] for row in report["steps"]] == [planted["true_steps"]]
    assert_rows_match(tool(case, "events")["rows"][:10], answers["top"])


@cases(lambda answers: "tf_converter" in answers["reference"])
def test_op_statistics_agree_with_tensorflow(case):
    wanted = ANSWERS[case]["reference"]["tf_converter"]["top_ops"]
    assert_rows_match(tool(case, "op_stats")["rows"][:5], wanted)


def test_damaged_file_is_called_damaged():
    done = stepscope("report", PROFILES / "xprof-tpu-damaged", status=1)
    assert "tpu_inference_2.xplane.pb: byte " in done.stderr and "damaged" in done.stderr
