import os

import pytest


def pytest_configure():
    if os.environ.get("STEPSCOPE_OFFLINE") != "1":
        raise pytest.UsageError("run the tests through scripts/offline, as the Makefile does")


@pytest.fixture(autouse=True)
def scratch_folders(tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in its own folder, with its own cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEPSCOPE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
