import sys
import textwrap

import pytest
from harness import STEPSCOPE
from python_jobs import SITE, finish


@pytest.fixture
def script(tmp_path):
    """Writes a script, and returns the command that runs it."""

    def write(source):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        return sys.executable, tmp_path / "script.py"

    return write


@pytest.fixture
def with_package():
    """The variables for a Python that has the package. Its agent is the sanitized one."""
    return {"PYTHONPATH": SITE, "STEPSCOPE_PROGRAM": STEPSCOPE, "PYTHONDEVMODE": 1}


@pytest.fixture
def python(script, with_package):
    """Runs source under a Python that has the package."""

    def run(source, env=None, **options):
        done = finish(*script(source), env={**with_package, **(env or {})}, **options)
        assert "Sanitizer" not in done.stderr and "Exception ignored" not in done.stderr
        return done

    return run
