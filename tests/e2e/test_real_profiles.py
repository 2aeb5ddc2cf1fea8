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
    assert_rows_match(
        [row for row in report["steps"] if row["source"] == "marker"], answers["steps"]
    )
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


@cases(lambda answers: "legacy_files" in answers["reference"])
def test_per_tool_files(case):
    wanted = ANSWERS[case]["reference"]["legacy_files"]

    def read(suffix, name):
        return tool(next((PROFILES / case).rglob(f"*{suffix}")), name)

    assert_rows_match(read("tensorflow_stats.pb", "op_stats")["rows"][:5], wanted["top_ops"])
    waits = read("input_pipeline.pb", "input_pipeline")
    shares = [row["input_percent"] for row in waits["per_step"]]
    (row,) = waits["rows"]
    assert (row["steps"], row["step_us"]) == (wanted["steps"], close(wanted["step_mean_ms"] * 1e3))
    assert close(wanted["input_percent"]) in (row["input_percent"], sum(shares) / len(shares))
    assert read("overview_page.pb", "overview")["rows"][0]["count"] == wanted["steps"]


@pytest.mark.parametrize(
    ("stem", "key", "value"),
    [
        ("overview_page", "source", "saved"),
        ("input_pipeline", "step_us", 141.8e3),
        ("op_profile", "percent", 40.0),
        ("pod_viewer", "step_us", 397539.371),
        ("memory_viewer", "peak_bytes", 3 * 2**20),
    ],
)
def test_per_tool_json(stem, key, value):
    path = next((PROFILES / "xprof-legacy-demo").rglob(f"{stem}.json"))
    assert tool(path, stem)["rows"][0][key] == close(value)


@cases(lambda answers: "trace_json_events" in answers["reference"])
def test_json_copy_of_an_xspace(case):
    report = stepscope_json("report", next((PROFILES / case).rglob("*.trace.json.gz")))
    assert report["events"] == ANSWERS[case]["reference"]["trace_json_events"]
    assert_rows_match(report["steps"], ANSWERS[case]["steps"])


def test_input_share_agrees_with_tensorflow():
    wanted = ANSWERS["tf-input-bound"]["reference"]["tf_converter"]["input_percent"]
    (row,) = stepscope_json("report", PROFILES / "tf-input-bound")["breakdown"]
    assert 100 * row["input_us"] / row["step_us"] == close(wanted)


def test_collectives_agree_with_hta():
    wanted = ANSWERS["hta-nccl"]["reference"]["hta_tests"]
    result = tool("hta-nccl", "kernel_stats")
    kernels = [row for row in result["rows"] if row["kind"] == "communication"]
    assert sum(row["count"] for row in kernels) == wanted["nccl_kernels"]
    longest = {**wanted["longest_nccl_kernel"], "group_ranks": "[0, 1]"}
    assert_rows_match(result["collectives"][:1], [longest])


def test_mtia_breakdown_agrees_with_hta():
    """HTA rounds each of the 25,000 events inward to whole microseconds."""
    wanted = ANSWERS["hta-mtia"]["reference"]["hta_tests"]
    (row,) = tool("hta-mtia", "devices")["rows"]
    for key in ("idle", "compute"):
        share = 100 * row[f"{key}_us"] / row["span_us"]
        assert share == pytest.approx(wanted[f"{key}_percent"], abs=0.25)
