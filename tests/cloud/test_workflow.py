"""Vertex AI's whole profiling workflow, and the notebook that shows it."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import nbformat
from cloud_helpers import uploaded
from dashboards import serving, visit
from harness import BUILD, ROOT, background, stepscope, stepscope_json, wait_until

NOTEBOOK = ROOT / "examples/vertex/profile_on_vertex.ipynb"


def test_from_an_empty_project_to_a_profile_and_back(emulator, vertex):
    board = stepscope("tensorboard", "create", "profiles").stdout.strip()
    options = (
        f"--image mnist --replicas 2 --tensorboard {board} --service-account s@example.test "
        "--base-output-dir gs://bucket/out"
    )
    trainer = [BUILD / "examples/mnist", "--steps", 100000, "--slow-input-ms", 20]
    job = stepscope("job", "submit", *options.split(), "--", *trainer).stdout.strip()
    assert "RUNNING" in stepscope("job", "status", job).stdout

    def both_train():
        reply = stepscope("status", vertex.chief_url, "--format", "json", status=None).stdout
        workers = json.loads(reply or "{}").get("workers", [])
        return sum(bool(one.get("steps")) for one in workers) == 2

    wait_until(both_train, "steps on both workers")

    # The route that the hosted TensorBoard calls.
    route = f"{vertex.chief_url}/profile/capture_profile?duration=500"
    with build_opener(ProxyHandler({})).open(route) as reply:
        assert "result" in json.load(reply)
    [((run, session), blobs)] = wait_until(lambda: uploaded(vertex, emulator), "the upload").items()
    assert run == "profile"
    assert {"worker0.xplane.pb", "worker1.xplane.pb", "capture.json"} <= set(blobs)
    assert blobs == emulator.below(f"bucket/out/logs/plugins/profile/{session}/")
    [experiment] = vertex.named("experiments")
    assert experiment.name == f"{board}/experiments/{job.split('/')[-1]}"

    logdir = "gs://bucket/out/logs/"
    assert session in stepscope("ls", logdir).stdout
    assert stepscope_json("report", logdir)["hosts"] == ["worker0", "worker1"]
    with serving(logdir) as site:
        shown = visit(site.url)
    assert session in shown["header"] and "2 hosts" in shown["header"]
    assert "input" in shown["overview"] and "Steps worker1" in shown["timeline"]
    assert shown["faults"] == []

    stepscope("job", "cancel", job, "--wait")
    stepscope("job", "delete", job, "--yes")
    stepscope("tensorboard", "delete", board, "--yes")
    stepscope("rm", logdir, "--yes")
    assert vertex.resources == emulator.below("bucket/out/") == {}


def test_the_notebook_runs_on_this_machine():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    script = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            script.append(cell.source)
        if "parameters" in cell.metadata.get("tags", []):
            script.append(f"BUILD = Path({str(BUILD)!r})")
    script.append("Path('report.txt').write_text(report)")
    Path("notebook.py").write_text("\n".join(script))
    with background([sys.executable, "notebook.py"], stdin=subprocess.DEVNULL) as process:
        assert process.wait() == 0
    report = Path("report.txt").read_text()
    assert "worker0" in report and "worker1" in report
