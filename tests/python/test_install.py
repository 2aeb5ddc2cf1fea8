"""The package as users get it. One build, from the sdist, shows that both archives are whole."""

import shutil
import sys
import urllib.request
import venv
from pathlib import Path

import pytest
from harness import RELEASE, ROOT, free_port, wait_until
from python_jobs import finish, start, step_counts

TRAINING = """
    import stepscope
    with stepscope.profile("logs"):
        for number in range(3):
            with stepscope.step("train", number):
                pass
    """


def check_runs_another_python(program, script):
    shutil.rmtree("logs", ignore_errors=True)
    finish(program, "run", "--", *script(TRAINING))
    assert step_counts("logs") == {("worker0", "train"): 3}


@pytest.mark.timeout(900)
def test_the_wheel_carries_everything(script):
    builder = Path(finish(ROOT / "scripts" / "python-env", "package").stdout.strip())
    finish(builder / "bin" / "python", "-m", "build", "--outdir", "dist", ROOT, timeout=840)
    (wheel,) = Path("dist").glob("*.whl")
    assert "-cp310-abi3-" in wheel.name
    venv.create("env", symlinks=True, with_pip=True)
    finish("env/bin/pip", "install", "--no-index", wheel)

    finish("env/bin/python", script(TRAINING)[1])
    assert step_counts("logs") == {("worker0", "train"): 3}
    check_runs_another_python("env/bin/stepscope", script)
    assert finish("env/bin/stepscope", "run", sys.executable, "-c", "exit(7)", status=7)

    port = free_port()
    with start("env/bin/stepscope", "serve", "logs", "--port", port, port=port) as server:
        wait_until(lambda: str(port) in server.output(), "the dashboard")
        with urllib.request.urlopen(server.target) as page:
            assert b"<script" in page.read()


def test_make_install_brings_the_package(script):
    finish("cmake", "--install", RELEASE, "--prefix", Path("prefix").resolve())
    check_runs_another_python("prefix/bin/stepscope", script)
