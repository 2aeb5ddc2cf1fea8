"""Under `stepscope run`, we are loaded in the middle of whichever library imports a framework."""

import sys
from pathlib import Path

from python_jobs import SITE, finish

LIBRARY = """
from stepscope._imports import when_imported
when_imported(__name__, lambda module: print("hooked", module.LAST))
{}
LAST = 1
"""


def import_library(middle, script):
    Path("library.py").write_text(LIBRARY.format(middle))
    return finish(sys.executable, "-c", script, env={"PYTHONPATH": f"{SITE}:."})


def test_a_hook_waits_for_the_end_of_an_import_that_is_underway():
    done = import_library("", "import library; print(type(library.__spec__).__name__)")
    assert (done.stdout, done.stderr) == ("hooked 1\nModuleSpec\n", "")


def test_an_import_that_fails_runs_no_hook():
    script = "try: import library\nexcept ZeroDivisionError: print('failed')"
    done = import_library("1 / 0", script)
    assert (done.stdout, done.stderr) == ("failed\n", "")
