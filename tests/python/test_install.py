"""The package as users get it. The wheel is built from the sdist, which shows both to be whole."""

import platform
import re
import shutil
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from harness import NODE, RELEASE, ROOT
from installed import check_main_job, check_runs_another_python, needs_micromamba, with_node_12
from python_jobs import finish, python_with

pytestmark = pytest.mark.timeout(1500)

CAN_BUILD_MANYLINUX = platform.machine() == "x86_64" and shutil.which("micromamba")
needs_manylinux = pytest.mark.skipif(not CAN_BUILD_MANYLINUX, reason="needs x86-64 and micromamba")

HEAP_OVER_32_BITS = """
    import ctypes, os
    from stepscope import _native
    malloc = ctypes.CDLL(None).malloc
    malloc.argtypes = [ctypes.c_size_t]
    before = _native.heap_in_use()[1]
    for _ in range(20):
        malloc(1 << 28)  # Never touched, so it takes no memory.
        grown = _native.heap_in_use()[1] - before
    print(os.confstr("CS_GNU_LIBC_VERSION"), round(grown / (1 << 28)))
    """


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    if CAN_BUILD_MANYLINUX:
        finish(ROOT / "scripts/wheel", out, timeout=1400)
    else:
        builder = Path(finish(ROOT / "scripts/python-env", "package").stdout.strip())
        finish(builder / "bin/python", "-m", "build", "--outdir", out, ROOT, timeout=1400)
    (built,) = out.glob("*-cp310-abi3-*.whl")
    return built


def test_the_wheel_carries_everything(wheel, script):
    venv.create("env", symlinks=True, with_pip=True)
    finish("env/bin/pip", "install", "--no-index", wheel)
    check_main_job("env")
    check_runs_another_python("env/bin/stepscope")
    assert finish("env/bin/stepscope", "run", sys.executable, "-c", "exit(7)", status=7)
    assert finish("env/bin/python", script(HEAP_OVER_32_BITS)[1]).stdout.split()[-1] == "20"


def test_the_sdist_needs_no_node(wheel):
    (sdist,) = wheel.parent.glob("*.tar.gz")
    finish("tar", "-xzf", sdist)
    (source,) = Path().glob("stepscope-*")
    finish("cmake", "-G", "Ninja", "-S", source, "-B", "build", "-DSKBUILD=2")
    commands = finish("ninja", "-C", "build", "-t", "commands", "stepscope_python").stdout
    assert "web/bundled" in commands and not re.search(r"\b(node|npm) ", commands)


@needs_manylinux
def test_the_wheel_is_manylinux_and_names_no_folder_of_this_machine(wheel):
    tools = python_with("wheel").parent
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")
    shown = " ".join(finish(tools / "auditwheel", "show", wheel).stdout.split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_x86_64"', shown)[1]) <= 28

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("files")
    copied = {path.name.split("-")[0] for path in Path("files/stepscope.libs").iterdir()}
    assert copied == {"libevent_core", "libevent_extra", "libjansson", "libsqlite3"}
    assert list(Path("files/stepscope/licenses/libevent").iterdir())
    for path in [*Path("files").rglob("*.so*"), "files/stepscope/bin/stepscope"]:
        folders = finish(tools / "patchelf", "--print-rpath", path).stdout.strip().split(":")
        assert all(folder.startswith("$ORIGIN") or not folder for folder in folders), path


@needs_manylinux
def test_the_wheel_works_on_glibc_2_28(wheel, script):
    """Python and the program are pointed at that glibc's loader, which takes no other libc."""
    tools = python_with("wheel").parents[1]
    old = tools / "x86_64-conda-linux-gnu/sysroot/lib64"
    finish(tools / "bin/python", "-m", "venv", "--copies", "env")
    finish("env/bin/pip", "install", "--no-index", wheel)
    (program,) = Path("env").glob("lib/python3.10/site-packages/stepscope/bin/stepscope")
    patchelf = tools / "bin/patchelf"
    own = finish(patchelf, "--print-rpath", program).stdout.strip()
    pythons = {path: tools / "lib" for path in Path("env/bin").glob("python*")}
    for path, folders in {program: own, **pythons}.items():
        finish(patchelf, "--set-interpreter", old / "ld-2.28.so", path)
        finish(patchelf, "--force-rpath", "--set-rpath", f"{old}:{folders}", path)

    loaded = finish(program, env={"LD_TRACE_LOADED_OBJECTS": 1}).stdout
    assert f"{old}/libc.so.6" in loaded and "x86_64-linux-gnu" not in loaded
    assert finish("env/bin/python", script(HEAP_OVER_32_BITS)[1]).stdout == "glibc 2.28 20\n"
    check_main_job("env")


def test_make_install_brings_the_package():
    finish("cmake", "--install", RELEASE, "--prefix", Path("prefix").resolve())
    check_runs_another_python("prefix/bin/stepscope")


@needs_micromamba
@pytest.mark.parametrize("has_micromamba", [True, False])
def test_the_dashboard_is_built_where_node_is_too_old(has_micromamba):
    """`make test-old-node` runs the README's commands whole."""
    variables = with_node_12(has_micromamba)
    finish("cmake", "-G", "Ninja", "-S", ROOT, "-B", "build", env=variables)
    finish("cmake", "--build", "build", "--target", "web/index.html", env=variables, timeout=900)
    assert "<script>" in Path("build/web/index.html").read_text()
    assert finish(*NODE, "--version", env=variables).stdout.startswith("v22.")
