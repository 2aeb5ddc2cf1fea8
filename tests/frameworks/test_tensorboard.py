"""The tab in a real TensorBoard, the notebook's frame, and our replies beside XProf's."""

import json
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import tomllib
from dashboards import PLUGIN, Site, fill_logdir, serving, visit
from harness import ROOT, SHARED, background, free_port, needs_shared, wait_until
from python_jobs import PROGRAM, QUIET, SITE, finish, python_with


def entry_points_folder():
    """What pip would write for the entry points in pyproject.toml."""
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    info = Path("installed/stepscope-0.dist-info").resolve()
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: stepscope\nVersion: 0\n")
    lines = [
        f"[{group}]\n{name} = {value}" for group in groups for name, value in groups[group].items()
    ]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return info.parent


def answers(site, path):
    with suppress(OSError):
        return site.fetch(path).status == 200


def test_the_tab_works_beside_xprofs_under_a_prefix():
    site = Site(f"http://127.0.0.1:{free_port()}/board/")
    command = [
        python_with("tensorflow"),
        "-m",
        "tensorboard.main",
        "--logdir",
        fill_logdir() + "/ddp",
    ]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        site.port,
        "--path_prefix",
        "/board",
        "--load_fast=false",
    ]
    env = {**QUIET, "PYTHONPATH": f"{SITE}:{entry_points_folder()}", "STEPSCOPE_JOB_ID": site.port}
    with background(command, env):
        wait_until(lambda: answers(site, "/board/data/plugins_listing"), "TensorBoard", timeout=200)
        listing = site.ask("/board/data/plugins_listing")
        assert listing["stepscope"]["enabled"] and "profile" in listing

        shown = visit(f"{site.url}#stepscope", "iframe[src*=stepscope]")
        assert "7,490 events" in shown["header"] and "worker1" in shown["overview"]
        assert "Steps worker0" in shown["timeline"] and shown["faults"] == []
        assert shown.get("afterReload") == "worker"

        api = "/board/data/plugin/stepscope/api/"
        assert "no job is running" in site.ask(api + "capture", method="POST")["error"]
        for headers in {"Sec-Fetch-Site": "cross-site"}, {"Host": "rebound.test"}:
            assert site.fetch(api + "runs", headers=headers).status == 403


def test_show_gives_a_frame_whose_server_ends_with_the_kernel():
    script = (
        "import stepscope, sys\n"
        "shown = stepscope.show('logs/ddp')\n"
        "assert stepscope.show('logs/ddp').url == shown.url\n"
        "open('cell.html', 'w').write(shown._repr_html_())\n"
        "print(shown.url, stepscope.show('logs', proxy_url='/proxy/{port}/').url, flush=True)\n"
        "sys.stdin.read()"
    )
    fill_logdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {"PYTHONPATH": SITE, "STEPSCOPE_PROGRAM": PROGRAM}
    with (
        background([sys.executable, "-c", script], env, **pipes) as kernel,
        ThreadingHTTPServer(
            ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")
        ) as notebook,
    ):
        url, proxied = kernel.stdout.readline().split()
        assert proxied.startswith("/proxy/") and "/#token=" in proxied
        threading.Thread(target=notebook.serve_forever, daemon=True).start()
        shown = visit(f"http://localhost:{notebook.server_port}/cell.html", "iframe")
        notebook.shutdown()
        assert "7,490 events" in shown["header"]
        kernel.kill()
        wait_until(lambda: not answers(Site(url), "/"), "the server to end")


def ids_of(table):
    return {column["id"] for column in table.get("cols", [])}


def column_of(table, key, value):
    keys = [column["id"] for column in table["cols"]]
    return {
        row["c"][keys.index(key)]["v"]: row["c"][keys.index(value)]["v"] for row in table["rows"]
    }


# docs/dashboard.md lists these.
OWN_COLUMNS = {
    "computeTimeMs",
    "checkpointTimeMs",
    "idleTimeMs",
    "stepName",
    "host",
    "key",
    "value",
}


@needs_shared
def test_the_plugins_routes_answer_as_xprofs_do():
    for case in "tf-two-hosts", "tracelens-jax-gpu":
        shutil.copytree(
            SHARED / "profiles" / case, Path("ours", case), copy_function=shutil.copyfile
        )
    shutil.copytree("ours", "theirs")  # XProf writes into a logdir.
    with serving("ours") as site:
        gpu, pod = site.ask(PLUGIN + "runs")
        [device_host] = site.ask(PLUGIN + "hosts", run=gpu, tag="kernel_stats")
        on_gpu = f"run={gpu}&host={device_host['hostname']}"
        same = ["runs", f"data?run={pod}&tag=nope&host=worker0"]
        tags = ["overview_page", "input_pipeline_analyzer", "framework_op_stats", "trace_viewer@"]
        same += [f"hosts?run={run}&tag={tag}" for run in (gpu, pod) for tag in tags]
        tables = [f"data?run={pod}&tag={tag}&host=ALL_HOSTS" for tag in (tags[0], tags[2])]
        tables += [f"data?{on_gpu}&tag={tag}" for tag in ("kernel_stats", "hlo_stats")]
        others = [f"run_tools?run={gpu}", f"module_list?run={gpu}", f"data?{on_gpu}&tag=op_profile"]
        routes = same + tables + others
        script = Path(__file__).with_name("scripts") / "xprof_replies.py"
        theirs = json.loads(finish(python_with("tensorflow"), script, "theirs", *routes).stdout)
        replies = {route: site.fetch(PLUGIN + route) for route in routes}

    def both(route):
        status, kind, body = theirs[route]
        assert (replies[route].status, replies[route].headers.get_content_type()) == (status, kind)
        read = json.loads if kind == "application/json" else str
        return read(replies[route].body), read(body)

    for route in same:
        ours, xprofs = both(route)
        assert ours == xprofs, route
    for route in tables:
        ours, xprofs = (each if isinstance(each, list) else [each] for each in both(route))
        for mine, other in zip(ours, xprofs, strict=True):
            assert ids_of(mine) - OWN_COLUMNS <= ids_of(other), route
            assert set(mine["p"]) <= set(other.get("p", {})), route

    ours, xprofs = (column_of(each[1], "operation", "total_self_time") for each in both(tables[1]))
    assert len(ours) > 40 and ours == pytest.approx(xprofs)
    ours, xprofs = (column_of(each, "kernel_name", "total_duration_us") for each in both(tables[2]))
    assert len(xprofs) == 5 and {name: ours[name] for name in xprofs} == pytest.approx(
        xprofs, rel=1e-3
    )
    ours, xprofs = both(others[0])
    assert set(ours) - {"trace_viewer", "pod_viewer"} <= set(xprofs)
    ours, xprofs = both(others[1])
    assert set(ours.split(",")) == set(xprofs.split(","))
    ours, xprofs = (each["byProgram"]["children"][-1] for each in both(others[2]))
    assert set(ours) <= set(xprofs) and set(ours["metrics"]) <= set(xprofs["metrics"])
