"""`stepscope.show` in a real JupyterLab, directly and through jupyter-server-proxy."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from dashboards import Site, fill_logdir
from harness import NODE, ROOT, background, free_port, wait_until
from native_jobs import captures, running_job
from python_jobs import PROGRAM, SITE

TOKEN = "jupyters-own"
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--ServerApp.port_retries=0",
    "--ServerApp.allow_remote_access=True",  # That is, by a name.
    f"--IdentityProvider.token={TOKEN}",
    # These would ask the Internet.
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


def write_notebook(source):
    cell = {"cell_type": "code", "id": "a", "execution_count": None, "metadata": {}, "outputs": []}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"cells": [{**cell, "source": source}], "metadata": kernel}
    Path("show.ipynb").write_text(json.dumps({**notebook, "nbformat": 4, "nbformat_minor": 5}))


def is_up(site):
    with suppress(OSError):
        return site.fetch("/api").status == 200


# The browser takes the second name for another machine's; see tests/web/browser.mjs.
@pytest.mark.parametrize(
    ("host", "proxy_url"), [("localhost", None), ("lab.stepscope.test", "/proxy/{port}/")]
)
def test_the_frame_shows_a_profile_and_takes_a_capture(host, proxy_url):
    folder = subprocess.check_output([ROOT / "scripts/python-env", "jupyter"], text=True).strip()
    served = f"{fill_logdir()}/ddp"
    write_notebook(f"import stepscope\nstepscope.show({served!r}, proxy_url={proxy_url!r})")
    site = Site(f"http://{host}:{free_port()}")
    homes = ["HOME", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    env = {"PYTHONPATH": SITE, "STEPSCOPE_PROGRAM": PROGRAM, **dict.fromkeys(homes, Path.cwd())}
    command = [f"{folder}/bin/jupyter-lab", f"--port={site.port}", *OPTIONS]
    with running_job(replicas=1, logdir="job") as job, background(command, {**job.env, **env}):
        wait_until(lambda: is_up(site), "JupyterLab", timeout=200)
        page = f"{site.url}/lab/tree/show.ipynb?token={TOKEN}"
        visit = [*NODE, ROOT / "tests/web/visit-lab.mjs", page]
        shown = json.loads(subprocess.check_output(visit, timeout=240))
    assert "7,490 events" in shown["header"] and shown["step"] == "ProfilerStep 6"
    assert "Captured" in shown["capture"] and len(captures(served)) == 1
    assert ("/proxy/" in shown["tab"]) == bool(proxy_url)
