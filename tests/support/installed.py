"""Checks of an installed stepscope, and a machine whose Node is Ubuntu 22.04's."""

import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from harness import ROOT, free_port
from python_jobs import finish, start, step_counts

THREE_STEPS = """
import stepscope
with stepscope.profile("logs"):
    for number in range(3):
        with stepscope.step("train", number):
            pass
"""

UNTIL_TOLD = """
import itertools, os, time, stepscope
def load_batch():
    time.sleep(0.02)
stepscope.init()
for number in itertools.takewhile(lambda _: not os.path.exists("finish"), itertools.count()):
    with stepscope.step("train", number), stepscope.Trace("input"):
        load_batch()
"""

needs_micromamba = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")


def check_runs_another_python(program):
    shutil.rmtree("logs", ignore_errors=True)
    Path("three.py").write_text(THREE_STEPS)
    finish(program, "run", "--", sys.executable, "three.py")
    assert step_counts("logs") == {("worker0", "train"): 3}


def check_main_job(environment):
    """Trains on two workers, captures them, and reads that in each way, all with that install."""
    program, python = Path(environment, "bin/stepscope"), Path(environment, "bin/python")

    def ask(*arguments):
        return json.loads(finish(program, *arguments, "--format=json").stdout)

    Path("three.py").write_text(THREE_STEPS)
    finish(python, "three.py")
    assert step_counts("logs") == {("worker0", "train"): 3}

    Path("train.py").write_text(UNTIL_TOLD)
    port = free_port()
    options = ["--port", port, "--replicas=2", "--logdir=job"]
    with start(program, "run", *options, "--", python, "train.py", port=port) as job:
        job.wait_until(lambda: job.has_workers(2), "both workers")
        ask("capture", job.target, "--steps=20")
        Path("finish").touch()
        assert "Goodput" in job.wait()
    report = ask("report", "job")
    assert report["hosts"] == ["worker0", "worker1"] and report["verdict"]["cause"] == "input"
    assert "load_batch" in finish(program, "report", "job", "--tool=stacks").stdout
    assert ask("history", "job")["steps"] >= 20
    counted = ask("query", "job", "select count(*) as events from events")
    assert counted["rows"] == [{"events": report["events"]}]

    port = free_port()
    with start(program, "serve", "job", "--port", port, port=port) as server:
        server.wait_for_text(str(port))
        with urllib.request.urlopen(server.target) as page:
            assert b"<script" in page.read()


def with_node_12(has_micromamba):
    """The variables of a machine that has it first on PATH."""
    old = subprocess.check_output([ROOT / "scripts/framework-env", "node12"], text=True).strip()
    folders = [f"{old}/bin"]
    for index, folder in enumerate(map(Path, os.get_exec_path())):
        if not has_micromamba and (folder / "micromamba").exists():
            others = [path for path in folder.iterdir() if path.name != "micromamba"]
            folders.append(Path(f"path-{index}").resolve())
            folders[-1].mkdir()
            for path in others:
                (folders[-1] / path.name).symlink_to(path)
        else:
            folders.append(folder)
    variables = {"PATH": os.pathsep.join(map(str, folders))}
    assert finish("env", "node", "--version", env=variables).stdout.startswith("v12.")
    return variables
