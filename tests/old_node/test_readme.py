"""The README's commands in a new clone, with Node 12 first on PATH and no micromamba."""

import shutil
import venv
from pathlib import Path

import pytest
from harness import ROOT
from installed import check_main_job, needs_micromamba, with_node_12
from python_jobs import finish

pytestmark = [needs_micromamba, pytest.mark.timeout(3000)]


@pytest.fixture
def in_clone():
    listed = finish("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard").stdout
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("clone", name))
    variables = {**with_node_12(has_micromamba=False), "MAKEFLAGS": ""}
    return lambda *command: finish(*command, env=variables, cwd="clone", timeout=1400).stdout


def test_make_demo_and_the_browsers_part_of_make_test(in_clone):
    assert "worker1" in in_clone("make", "demo").split("== stepscope report")[1]
    # On the demo's build, which spares a second one with sanitizers.
    build = f"STEPSCOPE_TEST_BUILD={Path('clone/build').resolve()}"
    some = "WEB_TESTS=tests/web/query.test.mjs"
    assert "# fail 0" in in_clone("env", build, "make", "-o", "sanitized", "test-web", some)


def test_pip_install(in_clone):
    venv.create("env", symlinks=True, with_pip=True)
    in_clone(Path("env/bin/pip").absolute(), "install", ".")
    check_main_job("env")


def test_the_sdist_installs_without_getting_a_node(in_clone):
    builder = finish(ROOT / "scripts/python-env", "package").stdout.strip()
    in_clone(f"{builder}/bin/python", "-m", "build", "--sdist")
    (sdist,) = Path("clone/dist").resolve().glob("*.tar.gz")
    venv.create("env", symlinks=True, with_pip=True)
    environments = Path("environments").resolve()
    pip = Path("env/bin/pip").absolute()
    in_clone("env", f"STEPSCOPE_ENVS_DIR={environments}", pip, "install", sdist)
    assert not environments.exists()
    check_main_job("env")
