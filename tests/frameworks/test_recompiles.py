"""The verdict says why a function is compiled again, and where."""

import re
from pathlib import Path

import pytest
from python_jobs import ask, python_with, run

SCRIPT = Path(__file__).parent / "scripts" / "recompiling.py"


@pytest.mark.parametrize(
    ("framework", "fault", "reason"),
    [
        ("pytorch", "shape", r"'batch' size mismatch at index 0. expected \d+, actual 16"),
        ("pytorch", "value", r"a guard failed: scale == \d+"),
        ("jax", "shape", r"the shape of batch changed from \(15, 4\) to \(16, 4\)"),
        ("jax", "value", "the value of scale changed from 13 to 14"),
        ("tensorflow", "shape", r"the shape of batch changed from \(15, 4\) to \(16, 4\)"),
        ("tensorflow", "anew", "it is made anew"),
    ],
)
def test_the_commonest_reason_and_its_line(framework, fault, reason):
    with run(python_with(framework), SCRIPT, framework, fault) as job:
        job.wait_for_text("finished")
        verdict = ask("report", job.capture("--last", "5m")["path"])["verdict"]
        job.tell("")
        assert "stepscope: cannot" not in job.wait()
    print(verdict)
    (cause,) = (one for one in verdict["causes"] if one["cause"] == "compile")
    assert re.search(reason, cause["summary"])
    where = cause["where"]
    definition = SCRIPT.read_text().splitlines().index("def train_step(batch, scale):") + 1
    assert (where["function"], Path(where["file"]).name) == ("train_step", SCRIPT.name)
    assert where["line"] in (definition, definition + 1)
