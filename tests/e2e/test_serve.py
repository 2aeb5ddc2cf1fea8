"""The dashboard's server: its routes, and who may use them."""

import json
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from dashboards import DATA, PLUGIN, fill_logdir, serving
from harness import STEPSCOPE, background, stepscope, stepscope_json, wait_until
from native_jobs import captures, running_job, statuses

PS_PER_US = 10**6


@pytest.fixture
def site():
    with serving(fill_logdir()) as running:
        yield running


def write_trace(path, events):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = [
        {
            "ph": "X",
            "name": name,
            "pid": 1,
            "tid": tid,
            "ts": start,
            "dur": length,
            "args": {"n": 7},
        }
        for name, tid, start, length in events
    ]
    Path(path).write_text(json.dumps({"traceEvents": rows}))


def boxes_of(row):
    return [row["boxes"][first : first + 7] for first in range(0, len(row["boxes"]), 7)]


def test_tables_are_those_of_report(site):
    run = site.ask("/api/run", run="ddp")
    assert (run["hosts"], run["events"]) == (["worker0", "worker1"], 7490)
    offered = [tool["name"] for tool in run["tools"] if tool["not_measured"] is None]
    assert "pod_viewer" in offered and "kernel_stats" not in offered
    for tool in offered:
        served = site.ask("/api/tool", run="ddp", tool=tool, host="worker1")
        told = stepscope_json("report", "logs/ddp", "--tool", tool)
        assert site.ask("/api/tool", run="ddp", tool=tool)["rows"] == told["rows"]
        assert all(row.get("host") != "worker0" for row in served["rows"])
    change = site.ask("/api/diff", before="tf/one", after="ddp")
    assert change["summary"] == stepscope_json("diff", "logs/tf", "logs/ddp")["summary"]


def test_runs_are_followed_as_they_come_change_and_go():
    with serving("--logdir", "later") as site:
        assert site.ask("/api/runs")["runs"] == []
        for count in 1, 3:
            write_trace("later/a/w.pt.trace.json", [("x", 1, 10 * i, 5) for i in range(count)])
            assert [run["run"] for run in site.ask("/api/runs")["runs"]] == ["a"]
            assert site.ask("/api/run", run="a")["events"] == count
        progress = site.ask("/api/progress", run="a")
        assert progress["total_bytes"] == Path("later/a/w.pt.trace.json").stat().st_size
        shutil.rmtree("later/a")
        assert site.fetch("/api/run", run="a").status == 404


def test_more_runs_at_once_than_are_kept():
    for count in range(1, 10):
        write_trace(f"logs/{count}/w.pt.trace.json", [("x", 1, 10 * i, 5) for i in range(count)])
    with serving("logs") as site, ThreadPoolExecutor(8) as pool:
        wanted = list(range(1, 10)) * 8
        tracks = pool.map(lambda run: site.ask("/api/tracks", run=run)["tracks"], wanted)
        assert [own[-1]["count"] for own in tracks] == wanted


def test_one_file_can_be_served():
    with serving(DATA / "awkward/cut-short.json") as site:
        [listed] = site.ask("/api/runs")["runs"]
        run = site.ask("/api/run", run=listed["run"])
        assert run["events"] == 2 and run["partial"] and run["warnings"]
        assert site.fetch("/api/run", run="open-array.json").status == 404


def test_a_view_is_bounded_by_its_pixels_and_every_event_can_be_reached():
    count = 20000
    write_trace("logs/w.pt.trace.json", [(f"e{i}", 1, 3 * i, 2) for i in range(count)])
    with serving("logs") as site:
        track = site.ask("/api/tracks", run=".")["tracks"][-1]
        where = {"run": ".", "rows": f"{track['id']}:0-0", "pixels": 200}
        boxes = boxes_of(site.ask("/api/view", **where)["rows"][0])
        assert len(boxes) <= 206 and sum(box[2] for box in boxes) == count

        begin = 3 * 12345 * PS_PER_US
        close = site.ask("/api/view", begin=begin, end=begin + PS_PER_US, **where)
        [[start, length, merged, event, name, *_]] = boxes_of(close["rows"][0])
        assert (start, length, merged, close["names"][name]) == (0, 2 * PS_PER_US, 1, "e12345")
        details = site.ask("/api/event", run=".", track=track["id"], event=event)
        assert (details["start_ps"], details["args"]) == (begin, [["n", "7"]])


def test_search_goes_round_in_order_of_time_and_a_range_adds_up():
    events = [("Load", 1, 0, 10), ("load b", 2, 0, 4), ("x", 1, 2, 3), ("reload", 2, 20, 1)]
    write_trace("logs/w.pt.trace.json", events)
    with serving("logs") as site:
        for direction, wanted in ({}, [1, 2, 3, 1]), ({"back": 1}, [3, 2, 1, 3]):
            at, seen = {"from": -1}, []
            for _ in wanted:
                match = site.ask("/api/search", run=".", text="LOAD", **at, **direction)
                at = {"track": match["track"], "event": match["event"]}
                name = site.ask("/api/event", run=".", **at)["name"]
                seen.append(match["position"])
                assert (match["count"], name) == (3, ["Load", "load b", "reload"][seen[-1] - 1])
            assert seen == wanted
        assert site.ask("/api/search", run=".", text="absent") == {"count": 0}
        rows = site.ask("/api/range", run=".", begin=0, end=15 * PS_PER_US)["rows"]
        assert {row["name"]: row["self_us"] for row in rows} == {"Load": 7, "load b": 4, "x": 3}


@pytest.mark.parametrize(
    ("route", "query", "status", "words"),
    [
        ("run", {"run": ""}, 400, "must name a run"),
        ("run", {"run": "absent"}, 404, "absent"),
        ("tool", {"tool": "nope"}, 404, "nope"),
        ("tool", {"tool": "events", "host": "nobody"}, 400, "worker0, worker1"),
        ("view", {"rows": "9999:0-0"}, 400, "9999:0-0"),
        ("view", {"rows": "0:0-7"}, 400, "0:0-7"),
        ("view", {"rows": ",".join(["0:0-0"] * 513)}, 400, "at most 512"),
        ("view", {"begin": "nan"}, 400, "begin must be"),
        ("view", {"begin": 5, "end": 4}, 400, "end must be"),
        ("view", {"pixels": 1e9}, 400, "pixels must be"),
        ("event", {"track": 1, "event": 10**9}, 404, "no event"),
        ("capture", {}, 405, "method"),
    ],
)
def test_bad_requests_name_their_fault(site, route, query, status, words):
    reply = site.fetch(f"/api/{route}", **{"run": "ddp", **query})
    assert reply.status == status and words in json.loads(reply.body)["error"]


def test_nothing_outside_the_logdir_is_served(site):
    write_trace("private/w.pt.trace.json", [("secret", 1, 0, 1)])
    Path("logs/link").symlink_to("../private")
    assert len(site.ask(PLUGIN + "runs")) == len(site.ask("/api/runs")["runs"]) == 3
    for run in "../private", "ddp/../../private", Path("private").resolve(), "link":
        for route in "/api/tracks", PLUGIN + "data", PLUGIN + "hosts", PLUGIN + "run_tools":
            assert site.fetch(route, run=run, tag="trace_viewer").status in (400, 403)
    for path in "/../private/w.pt.trace.json", "/ddp", "/%2e%2e/private/w.pt.trace.json":
        assert site.fetch(path).status == 404


def test_other_sites_can_neither_read_nor_capture(site):
    own = {"Origin": site.url.rstrip("/")}
    assert site.fetch("/api/runs", headers=own).status == 200
    for headers in (
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.test", "Sec-Fetch-Site": "same-origin"},
    ):
        for path in "/api/runs", PLUGIN + "runs", PLUGIN + "capture_profile":
            assert site.fetch(path, headers=headers).status == 403
        assert site.fetch("/api/capture", "POST", headers).status == 403
    policy = site.fetch("/", headers={"Sec-Fetch-Site": "cross-site"}).getheader(
        "Content-Security-Policy"
    )
    assert "default-src 'none'" in policy and "frame-ancestors" in policy and "unsafe" not in policy


def test_a_proxys_name_and_prefix_are_accepted():
    options = ["--allow-host", "Proxy.test", "--path_prefix", "a/b/"]
    with serving("logs", *options, env={"STEPSCOPE_ALLOW_HOSTS": "x.test,y.test"}) as site:
        assert site.url.endswith("/a/b/")
        for path in "/a/b", "/a/b/", "/", "/a/b/api/runs", "/api/runs", f"/a/b{PLUGIN}runs":
            assert site.fetch(path, headers={"Host": "proxy.test:8443"}).status == 200
        assert site.fetch("/a/bc/api/runs").status == 404
        assert site.fetch("/", headers={"Host": "y.test"}).status == 200
        assert site.fetch("/", headers={"Host": "proxy.test.other.test"}).status == 403


@pytest.mark.parametrize("given", [None, "from-the-environment"])
def test_a_private_server_wants_its_token(given):
    with serving("logs", "--private", env={"STEPSCOPE_TOKEN": given or ""}) as site:
        made = site.url.partition("#token=")[2]
        assert len(made) == (0 if given else 48)
        for wrong in {}, {"Authorization": "Bearer wrong"}:
            assert site.fetch("/api/runs", headers=wrong).status == 401
            assert site.fetch(PLUGIN + "capture_profile", headers=wrong).status == 401
        right = {"Authorization": f"Bearer {given or made}", "Host": "anywhere.test"}
        assert site.ask("/api/runs", headers=right)["runs"] == []


def test_ports_and_endings():
    with serving("logs", port=()) as first, serving("logs", port=()) as second:
        assert 8770 <= first.port < 8870 and first.port != second.port < 8870
        assert str(first.port) in stepscope("serve", "logs", "--port", first.port, status=1).stderr
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", first.port))
    assert "LOGDIR" in stepscope("serve", status=2).stderr
    command = [STEPSCOPE, "serve", "logs", "--port", 0, "--end-with-input"]
    with background(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.communicate(timeout=60)[0].startswith(b"http://127.0.0.1:")
        assert process.returncode == 0


def cells(table):
    ids = [column["id"] for column in table["cols"]]
    return [dict(zip(ids, (cell["v"] for cell in row["c"]), strict=True)) for row in table["rows"]]


def test_the_profile_plugins_routes(site):
    assert site.ask(PLUGIN + "runs") == ["tf/one", "jax/two", "ddp"]
    tools = site.ask(PLUGIN + "tools")
    assert tools["ddp"] == site.ask(PLUGIN + "run_tools", run="ddp")
    assert tools["ddp"][:2] == ["overview_page", "trace_viewer"]
    for run, names in tools.items():
        for tag in names:
            for host in site.ask(PLUGIN + "hosts", run=run, tag=tag):
                assert site.ask(PLUGIN + "data", run=run, tag=tag, host=host["hostname"])

    steps = site.ask(PLUGIN + "data", run="jax/two", tag="overview_page^", host="worker0")[1]
    assert len(cells(steps)) == 30 and steps["p"]["steptime_ms_average"] == "24.0"
    trace = site.ask(PLUGIN + "data", run="ddp", tag="trace_viewer@", hosts="worker0,worker1")
    assert sum(event.get("ph") == "X" for event in trace["traceEvents"]) == 7490
    part = site.ask(PLUGIN + "data", run="ddp", tag="trace_viewer", host="worker0", end_time_ms=50)
    assert [e["name"] for e in part["traceEvents"] if "ProfilerStep" in e["name"]] == [
        "ProfilerStep#5"
    ]
    assert "jit_train_step(6)" in site.fetch(PLUGIN + "module_list", run="jax/two").body.split(",")
    table = site.fetch(PLUGIN + "data_csv", run="ddp", tag="tensorflow_stats")
    assert table.body.startswith("name,type,") and "attachment" in table.getheader(
        "Content-Disposition"
    )
    for tag in "nope", "kernel_stats":
        refusal = site.fetch(PLUGIN + "data", run="ddp", tag=tag)
        assert (refusal.status, refusal.body) == (404, "No Data")


@pytest.mark.parametrize("served", ["logs", "elsewhere"])
def test_a_capture_needs_no_address_and_lands_in_the_served_logdir(served):
    secret = {"STEPSCOPE_TOKEN": "secret"}
    with running_job(env=secret) as job, serving(served, env=job.env) as site:
        wait_until(
            lambda: len(site.ask("/api/live").get("status", {}).get("workers", [])) == 2, "both"
        )
        job.wait_for_steps(2, rank=1)
        reply = site.ask("/api/capture", method="POST", steps=3)
        assert statuses(reply) == {"worker0": "ok", "worker1": "ok"}
        assert [folder.name for folder in captures(served)] == [reply["session"]]
        assert site.ask("/api/run", run=reply["session"])["hosts"] == ["worker0", "worker1"]

        with ThreadPoolExecutor() as pool:
            long = pool.submit(site.ask, "/api/capture", method="POST", duration=600000)
            job.wait_until_recording()
            assert "under way" in site.ask("/api/capture", method="POST")["error"]
            assert site.ask("/api/stop_capture", method="POST") == {"stopping": True}
            assert "result" in long.result()


def test_the_plugins_capture_route():
    with running_job(replicas=1) as job, serving("served") as site:
        job.wait_for_steps(1)
        route, address = PLUGIN + "capture_profile", f"grpc://{job.address()}"
        reply = site.ask(
            route, service_addr=address, duration=100, worker_list="", is_tpu_name="false"
        )
        assert reply["result"] == "Capture profile successfully. Please refresh."
        assert site.ask(PLUGIN + "runs") == [reply["session"]]
        assert "greater than zero" in site.ask(route, service_addr=address, duration=0)["error"]
        assert "no job is running" in site.ask(route)["error"]


@contextmanager
def recording_listener():
    """Yields its address, and the Authorization header of each request that it gets."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers.get("Authorization"))
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


def test_the_token_goes_to_a_typed_address_only_for_a_caller_who_has_it():
    with (
        serving("logs", env={"STEPSCOPE_TOKEN": "secret"}) as site,
        recording_listener() as (address, seen),
    ):
        assert "404" in site.ask("/api/live", address=address)["trouble"]
        assert "404" in site.ask("/api/capture", method="POST", address=address)["error"]
        assert "404" in site.ask(PLUGIN + "capture_profile", service_addr=address)["error"]
        site.ask("/api/live", address=address, headers={"Authorization": "Bearer secret"})
        assert seen == [None, None, None, "Bearer secret"]
