"""`stepscope run` with a Python that lacks the package, as the tests' own does."""

import sys
from pathlib import Path

from python_jobs import PROGRAM, SITE, ask, finish, run, step_counts


def test_the_script_sees_only_our_package_and_its_own_sitecustomize(script):
    Path("mine").mkdir()
    Path("mine/sitecustomize.py").write_text("MINE = True")
    command = script(
        """
        import sys
        print(sys.path, sorted(sys.modules), sys.modules["sitecustomize"].MINE)
        """
    )
    env = {"PYTHONPATH": Path("mine").resolve()}
    assert finish(PROGRAM, "run", *command, env=env).stdout == finish(*command, env=env).stdout

    asked = "import stepscope; print(stepscope.__file__)"
    assert finish(sys.executable, "-c", asked, status=1)
    found = finish(PROGRAM, "run", sys.executable, "-c", asked).stdout.strip()
    assert found == str(SITE / "stepscope" / "__init__.py")


def test_a_fault_in_the_hidden_sitecustomize_is_still_reported():
    Path("sitecustomize.py").write_text("import absent_module")
    done = finish(PROGRAM, "run", sys.executable, "-c", "", env={"PYTHONPATH": Path.cwd()})
    assert "absent_module" in done.stderr


def test_a_process_joins_at_its_first_step_and_its_launcher_never(script):
    command = script(
        """
        import itertools, subprocess, sys, time, stepscope

        if len(sys.argv) == 1:
            with stepscope.Trace("launch"):
                subprocess.run([sys.executable, __file__, "train"])
        for number in itertools.count():
            with stepscope.step("train", number):
                time.sleep(0.001)
        """
    )
    with run(*command) as job:
        job.wait_until(lambda: job.has_workers(1), "a worker")
        assert step_counts(job.capture("--steps", 3)["path"]) == {("worker0", "train"): 3}


def test_a_framework_that_is_too_old_or_unknown_inside_is_left_alone(script):
    command = script(
        """
        import importlib.machinery, tensorflow
        assert type(tensorflow.__loader__) is importlib.machinery.SourceFileLoader
        print("trained")
        """
    )
    for version, complaint in (
        ("2.3.9", "needs tensorflow 2.4 or later, and this is '2.3.9'"),
        ("3.0", "cannot hook tensorflow"),
        ("2.16.0-rc0", "cannot hook tensorflow"),
        ("2.10.0.1", "cannot hook tensorflow"),
    ):
        Path("tensorflow.py").write_text(f"__version__ = {version!r}")
        done = finish(PROGRAM, "run", *command, env={"PYTHONDONTWRITEBYTECODE": 1})
        assert done.stdout == "trained\n" and complaint in done.stderr

    findings = ask("doctor", "--python", sys.executable, status=1)["findings"]
    assert [one["topic"] for one in findings if one["level"] == "problem"] == ["tensorflow"]
