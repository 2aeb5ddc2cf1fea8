"""`cmake --install`, and programs built against the result as users build them."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import RELEASE, ROOT, background, environment, stepscope, stepscope_json
from native_jobs import trace_of

PROGRAM = ROOT / "tests/compatibility/0.1/program.c"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]
USERS_PROJECT = f"""
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(stepscope 0.1 REQUIRED)
add_executable(program {PROGRAM})
target_link_libraries(program stepscope::stepscope)
"""


def output_of(*command, env=None):
    return subprocess.check_output(list(map(str, command)), env=environment(env), text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", RELEASE, "--prefix", folder)
    return folder


def check_program(prefix):
    env = {"LD_LIBRARY_PATH": prefix / "lib", "STEPSCOPE_JOB_ID": Path.cwd()}
    with background(["./program"], env, stdout=subprocess.PIPE) as program:
        assert program.stdout.readline()
        saved = output_of(prefix / "bin/stepscope", "capture", "--steps", 2, env=env)
        Path("finish").touch()
        assert program.wait() == 0
    trace = trace_of(re.match(r"Saved (.*/chosen/plugins/profile/.*)", saved)[1])
    assert [step.name for step in trace.steps] == ["train", "eval", "test", "train"]
    assert {event.name for event in trace.events if event.line == "main loop"} == {
        *("train", "eval", "test", "input", "forward", "layer", "logged"),
        *("MemoryAllocation", "MemoryDeallocation"),
    }
    assert trace.named("input")[0].stats == {"batch": 32, "fill": 0.5, "file": "part-0"}


@pytest.mark.parametrize("compiler", [["cc", "-std=gnu99"], ["c++", "-std=c++11", "-O2", "-xc++"]])
def test_the_program_of_release_0_1_builds_with_pkg_config_and_records(prefix, compiler):
    search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = output_of("pkg-config", "--cflags", "--libs", "stepscope", env=search).split()
    output_of(*compiler, *STRICT, PROGRAM, "-o", "program", *flags)
    check_program(prefix)


def test_the_program_of_release_0_2_builds_and_its_steps_are_kept(prefix):
    search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = output_of("pkg-config", "--cflags", "--libs", "stepscope", env=search).split()
    output_of("cc", *STRICT, ROOT / "tests/compatibility/0.2/program.c", "-o", "program", *flags)
    env = {"LD_LIBRARY_PATH": prefix / "lib"}
    output_of(prefix / "bin/stepscope", "run", "--", "./program", env=env)
    assert stepscope_json("history", "logs")["steps"] == 5


def test_cmake_finds_the_package(prefix):
    Path("CMakeLists.txt").write_text(USERS_PROJECT)
    output_of("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", ".")
    output_of("cmake", "--build", ".")
    check_program(prefix)


def test_the_library_needs_only_libc_and_shows_only_its_own_names(prefix):
    library = prefix / "lib/libstepscope.so"
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", library))
    assert all(name.startswith(("libc.so", "ld-linux")) for name in needed) and needed
    names = output_of("nm", "-D", "--defined-only", "--just-symbols", library).split()
    assert all(name.startswith("stepscope_") for name in names) and "stepscope_init" in names


def test_the_tracer_of_kernels_lies_beside_it_and_needs_only_libc(prefix):
    dynamic = output_of("readelf", "-d", prefix / "lib/libstepscope_cupti.so")
    assert {name for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic) if "ld-" not in name} == {
        "libc.so.6"
    }


def test_bash_completes_commands_options_and_choices(prefix):
    def completions(*words):
        script = (
            f'source {prefix}/share/bash-completion/completions/stepscope; COMP_WORDS=("$@");'
            ' COMP_CWORD=$(($# - 1)); _stepscope_complete; echo "${COMPREPLY[@]}"'
        )
        return output_of("bash", "-c", script, "bash", "stepscope", *words).split()

    assert completions("cap") == ["capture"]
    assert completions("capture", "--du") == ["--duration"]
    assert completions("capture", "--format", "") == ["text", "json"]
    assert completions("report", "lo") == []
    assert "the shells are" in stepscope("completion", "csh", status=2).stderr


def test_fish_completes_commands_options_and_choices(prefix):
    def completions(line):
        file = prefix / "share/fish/vendor_completions.d/stepscope.fish"
        script = f"source {file}; complete --do-complete $argv[1]"
        found = output_of("fish", "--no-config", "-c", script, line)
        return [each.split("\t")[0] for each in found.splitlines()]

    assert completions("stepscope cap") == ["capture"]
    assert completions("stepscope capture --du") == ["--duration"]
    assert completions("stepscope capture --format ") == ["json", "text"]


@pytest.mark.parametrize(
    "setup",
    [
        "fpath=({}/share/zsh/site-functions $fpath); compinit -uD",
        "compinit -uD; source <({}/bin/stepscope completion zsh)",
    ],
)
def test_zsh_completes_at_the_first_tab(prefix, setup):
    Path("logs").mkdir()
    lines = ["capture --du\t", "cap\t--format j\t", "report lo\t"]
    keys = [
        "autoload compinit; " + setup.format(prefix),
        'stepscope() { echo "$@" >> typed }',
        *(f"stepscope {line}" for line in lines),
        "exit\n",
    ]
    terminal = ["script", "--quiet", "--command", "zsh -f", "/dev/null"]
    subprocess.run(terminal, input="\n".join(keys), text=True, capture_output=True, timeout=60)
    typed = Path("typed").read_text().splitlines()
    assert typed == ["capture --duration", "capture --format json", "report logs"]


def test_the_man_page_renders_with_every_command(prefix):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/stepscope.1"]
    page = subprocess.run(command, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    assert "stepscope capture --last 30s" in page.stdout and "--replicas N" in page.stdout
