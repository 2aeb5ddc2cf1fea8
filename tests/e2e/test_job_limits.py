"""What a running job does at the limits in docs/limits.md."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest
from dashboards import serving
from harness import stepscope, stepscope_json
from native_jobs import running_job, statuses


def test_too_much_is_refused_before_any_work():
    with running_job(1) as job:
        for option, value, most in (
            ("--duration", "11m", "10 minutes"),
            ("--delay", "11m", "10 minutes"),
            ("--steps", 1_000_001, "1000000"),
            ("--last", "25h", "1440 minutes"),
        ):
            assert most in stepscope("capture", job.url, option, value, status=2).stderr
        with pytest.raises(grpc.RpcError) as refusal:
            job.call("Monitor", metadata=[("padding", "x" * 70_000)], timeout=30)
        assert refusal.value.code() != grpc.StatusCode.DEADLINE_EXCEEDED
        assert statuses(job.capture("--steps", 1)) == {"worker0": "ok"}
    assert "1024" in stepscope("run", "--replicas", 1025, "--", "true", status=2).stderr


def test_the_ninth_capture_at_once_is_told_that_the_profiler_is_busy():
    with running_job() as job, ThreadPoolExecutor(9) as callers:
        job.wait_for_steps(2)
        # Each capture now waits for this node.
        os.kill(agent := job.agent(1), signal.SIGSTOP)
        try:
            replies = list(callers.map(job.ask, ["/profile/capture_profile?last=1000"] * 9))
        finally:
            os.kill(agent, signal.SIGCONT)
    assert ["busy" in reply.get("error", "") for reply in replies].count(True) == 1
    assert ["path" in reply for reply in replies].count(True) == 8


def test_a_recording_ends_at_the_most_events_and_is_saved():
    with (
        running_job(1, {"STEPSCOPE_RING_BYTES": 1 << 26}) as job,
        job.start_capture("--duration", "10m") as capture,
    ):
        job.wait_until_recording()
        while job.workers()[0]["recording"]:
            job.have_done("burst")
        reply = json.loads(capture.communicate()[0])
    assert "at the limit of 16777216 events" in json.dumps(reply["workers"])
    assert 16_000_000 < stepscope_json("report", reply["path"], status=None)["events"] < 20_000_000


def test_idle_connections_are_closed():
    with running_job(1) as job, serving("logs") as site, ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=120))
            for port in (job.port, job.profiler_port, site.port)
        ]
        idle[0].sendall(b"GET /metrics HTTP/1.1\r\n")
        for connection in idle:
            while connection.recv(4096):
                pass
        assert job.get("/metrics")[0] == site.fetch("/api/runs").status == 200
