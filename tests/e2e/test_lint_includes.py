"""scripts/lint-includes, on small made-up trees."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/lint-includes"

# Each C file is given as the headers that it includes.
SOUND_TREE = {
    "base/CMakeLists.txt": "stepscope_module(base)",
    "base/text.h": "",
    "base/text.c": "base/text.h stdio.h",
    "wire/CMakeLists.txt": "stepscope_module(wire stepscope_base) # Never (stepscope_agent).",
    "wire/json.h": "base/text.h",
    "agent/CMakeLists.txt": "stepscope_module(agent\n stepscope_wire)\nstepscope_layers(core api)",
    "agent/core/loop.h": "base/text.h",
    "agent/api/ports.h": "agent/core/loop.h wire/json.h",
    "agent/wiring.h": "agent/api/ports.h",
    "record/CMakeLists.txt": "target_link_libraries(stepscope PRIVATE stepscope_base)",
    "record/names.h": "base/text.h",
    "cli/CMakeLists.txt": "get_property(modules GLOBAL PROPERTY STEPSCOPE_MODULES)",
    "cli/main.c": "agent/wiring.h",
    **{f"base/many/m{i}.{suffix}": "" for i in range(22) for suffix in "ch"},
}


def lint(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        includes = "".join(f'#include "{header}"\n' for header in text.split())
        path.write_text(text if path.suffix == ".txt" else includes)
    result = subprocess.run([SCRIPT, root], capture_output=True, text=True, check=False)
    return result.returncode, result.stderr.splitlines()


def test_a_sound_tree_passes(tmp_path):
    assert lint(tmp_path, SOUND_TREE) == (0, [])


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        (
            {"base/a.h": "base/b.h", "base/b.h": "", "base/b.c": "c.h", "base/c.h": "base/a.h"},
            "in a circle: base/a -> base/b -> base/c -> base/a",
        ),
        (
            {"wire/gzip.c": "base/text.h agent/wiring.h"},
            "wire/gzip.c:2: includes agent/wiring.h, but wire/CMakeLists.txt does not link agent",
        ),
        ({"record/init.c": "../wire/json.h"}, "record/CMakeLists.txt does not link wire"),
        ({"cli/run.c": "record/names.h"}, "cli/CMakeLists.txt does not link record"),
        ({"agent/core/timer.c": "agent/api/ports.h"}, "a layer above it (core < api < .)"),
        ({"agent/api/routes.c": "agent/wiring.h"}, "routes.c:1: includes agent/wiring.h, which"),
        (
            {"agent/CMakeLists.txt": SOUND_TREE["agent/CMakeLists.txt"].replace("api", ". api")},
            "agent/wiring.h:1: includes agent/api/ports.h, which is a layer above it",
        ),
        ({"agent/job/chief.c": ""}, "agent/job: missing from stepscope_layers()"),
        ({"base/many/another.h": ""}, "base/many: 23 modules"),
    ],
)
def test_each_fault_is_named(tmp_path, changes, fault):
    status, lines = lint(tmp_path, SOUND_TREE | changes)
    assert status == 1
    assert len(lines) == 1
    assert fault in lines[0]


def test_a_wrong_folder_does_not_pass(tmp_path):
    assert lint(tmp_path, {}) == (1, [f"{tmp_path}: no C files"])
