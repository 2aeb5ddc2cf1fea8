"""The agent's gRPC port, as Google's gRPC library sees it."""

import json
import os
import signal
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import grpc
import pytest
from harness import NODE, STEPSCOPE, background, stepscope, wait_until
from native_jobs import SERVICE, captures, profile_request, running_job, statuses, trace_of
from protos import MESSAGES, Trace
from traces import field

Response = MESSAGES["ProfileResponse"]


def refusal_of(job, method, request=b""):
    with pytest.raises(grpc.RpcError) as refusal:
        job.call(method, request)
    return refusal.value.code().name, refusal.value.details()


def test_data_travels_in_the_reply_and_the_callers_paths_are_ignored():
    with running_job(1) as job:
        request = profile_request(300, "../up", repository_root="elsewhere", host_name="../host")
        reply = Response.FromString(job.call("Profile", request))
        inline = Response.FromString(job.call("Profile", profile_request(300, emit_xspace=True)))
        empty = Response.FromString(job.call("Profile", profile_request(50, level=0)))
    assert [tool.name for tool in reply.tool_data] == ["xplane.pb"]
    assert Trace(reply.tool_data[0].data).steps and not reply.empty_trace
    assert Trace(inline.xspace).steps and not inline.tool_data
    assert empty.empty_trace
    folders = [path for path in Path().rglob("*") if path.is_dir()]
    assert [path for path in folders if "history" not in path.parts] == [Path("logs")]


def test_terminate_ends_its_own_session_early_and_a_second_capture_is_busy():
    def terminate(session_id):
        request = MESSAGES["TerminateRequest"](session_id=session_id)
        job.call("Terminate", request.SerializeToString())

    with running_job(1) as job, job.method("Profile") as profile:
        terminate("long")
        running = profile.future(profile_request(200_000, "long"))
        job.wait_until_recording()
        busy = refusal_of(job, "Profile", profile_request(100))
        assert busy == ("INTERNAL", "Another profiling session active.")
        terminate("another")
        job.wait_for_steps(5)
        assert not running.done()
        terminate("long")
        assert len(Trace(Response.FromString(running.result()).tool_data[0].data).steps) >= 3


def test_a_capture_whose_caller_went_away_is_saved_in_the_workers_logdir():
    with running_job(1) as job:
        with job.method("Profile") as profile:
            running = profile.future(profile_request(1500))
            job.wait_until_recording()
            running.cancel()
        (capture,) = wait_until(captures, "the capture")
    assert trace_of(capture).steps
    assert "the caller went away; saved" in job.warnings()[0]


def http2_frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def test_a_reply_that_was_read_is_not_saved_again_when_a_last_ping_goes_unanswered():
    data, headers, settings, ping, end_stream, end_headers = 0, 1, 4, 6, 1, 4
    fields = {":method": "POST", ":scheme": "http", ":authority": "x", ":path": SERVICE + "Profile"}
    block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in fields.items()).encode()
    message = profile_request(50)
    request = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2_frame(settings, 0, 0)
    request += http2_frame(headers, end_headers, 1, block)
    request += http2_frame(data, end_stream, 1, len(message).to_bytes(5) + message)
    with running_job(1) as job:
        for _ in range(5):
            with socket.create_connection(("127.0.0.1", job.profiler_port), 60) as link:
                link.sendall(request)
                incoming, head = link.makefile("rb"), bytes(9)
                while not (head[3] == headers and head[4] & end_stream):
                    head = incoming.read(9)
                    incoming.read(int.from_bytes(head[:3]))
                incoming.close()
                # The agent is held, so that it meets the ping and the reset together.
                os.kill(job.agent(), signal.SIGSTOP)
                link.sendall(http2_frame(ping, 0, 0, b"steptime"))
                link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.kill(job.agent(), signal.SIGCONT)
    assert captures() == []


def test_monitor_gives_the_step_times():
    with running_job(1) as job:
        job.wait_for_steps(5)
        reply = MESSAGES["MonitorResponse"].FromString(job.call("Monitor"))
    assert reply.data.startswith("worker0 train: ")
    assert 10 <= reply.result.least_ms <= reply.result.mean_ms <= reply.result.most_ms


def test_continuous_profiling_gives_snapshots_and_goes_on():
    with running_job(1) as job:
        assert refusal_of(job, "GetSnapshot")[0] == "NOT_FOUND"
        job.wait_for_steps(5)
        job.call("StartContinuousProfiling", profile_request(0))
        assert refusal_of(job, "StartContinuousProfiling")[0] == "ALREADY_EXISTS"
        snapshots = []
        for _ in range(2):
            job.wait_for_steps(5)
            steps = Trace(Response.FromString(job.call("GetSnapshot")).xspace).steps
            snapshots.append([step.stats["step_num"] for step in steps])
        job.call("StopContinuousProfiling")
        assert refusal_of(job, "StopContinuousProfiling")[0] == "NOT_FOUND"
    assert snapshots[0][0] >= 4
    assert snapshots[1][-1] >= snapshots[0][-1] + 4


def test_bad_requests_are_refused_by_name():
    with running_job(1) as job:
        for method, request, code, words in [
            ("Nothing", b"", "UNIMPLEMENTED", "no such method"),
            ("Profile", b"\x22\x7f", "INVALID_ARGUMENT", "field needs 127 bytes"),
            ("Profile", profile_request(0), "INVALID_ARGUMENT", "greater than zero"),
            ("Profile", profile_request(86_400_000), "INVALID_ARGUMENT", "600000 ms"),
            ("Profile", bytes(5 << 20), "RESOURCE_EXHAUSTED", "limit of 4 MiB"),
        ]:
            got_code, details = refusal_of(job, method, request)
            assert got_code == code and words in details
        assert job.capture("--steps", 1)["partial"] is False


@contextmanager
def stand_in_worker(answer):
    """A gRPC server of Google's whose Profile method is `answer`. Yields its address."""

    def profile(request, context):
        return answer(MESSAGES["ProfileRequest"].FromString(request), context).SerializeToString()

    methods = {"Profile": grpc.unary_unary_rpc_method_handler(profile)}
    server = grpc.server(ThreadPoolExecutor(2))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE[1:-1], methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(0)


def capture_from(answer, *arguments, status=0):
    with stand_in_worker(answer) as address:
        command = ["capture", address, *(arguments or ("--duration", "10ms")), "--format", "json"]
        return json.loads(stepscope(*command, status=status).stdout)


XSPACE = MESSAGES["XSpace"](planes=[{"name": "/host:CPU" + " " * (6 << 20)}]).SerializeToString()


def test_a_stock_worker_may_write_its_file_or_send_it():
    def write_file(request, _):
        folder = Path(request.repository_root, request.session_id)
        folder.mkdir(parents=True)
        (folder / f"{request.host_name}.xplane.pb").write_bytes(XSPACE)
        return Response()

    for answer in (write_file, lambda *_: Response(xspace=XSPACE)):
        capture = Path(capture_from(answer)["path"])
        manifest, file = sorted(capture.iterdir(), reverse=True)
        assert manifest.name == "capture.json" and file.name.startswith("127.0.0.1_")
        assert file.read_bytes() == XSPACE


def test_a_stock_workers_faults_are_told_apart():
    def busy(_, context):
        context.abort(grpc.StatusCode.INTERNAL, "Another profiling session active.")

    crowded = SimpleNamespace(SerializeToString=lambda: field(1000, b"") * 4097)
    for answer, status, words in [
        (busy, "busy", "busy with another capture"),
        (lambda *_: Response(empty_trace=True), "empty", "nothing ran"),
        (lambda *_: Response(), "failed", "not shared with this machine"),
        (lambda *_: Response(xspace=XSPACE[:-1]), "failed", "cut short"),
        (lambda *_: crowded, "failed", "over 4096 workers"),
    ]:
        (worker,) = capture_from(answer, status=1)["workers"]
        assert worker["status"] == status and words in worker["message"]
    assert captures() == []


def test_a_slow_worker_is_waited_for_alone_but_does_not_hold_up_the_others():
    released = threading.Event()

    def answer_late(seconds):
        return lambda *_: (released.wait(seconds), Response(xspace=XSPACE))[1]

    with (
        stand_in_worker(answer_late(7)) as slow,
        stand_in_worker(answer_late(600)) as endless,
        stand_in_worker(answer_late(0)) as quick,
        background([STEPSCOPE, "capture", slow, "--duration", "10ms"]) as alone,
    ):
        done = stepscope("capture", f"{quick},{endless}", "--duration", "10ms", status=3)
        assert alone.wait() == 0
        released.set()
    assert f"at {endless}: timed_out: it is alive, but had not finished" in done.stderr
    assert len(captures()) == 2


def test_a_workers_reply_cannot_name_a_path_outside_the_logdir():
    facts = urlencode({"name": "../../../escape", "status": "ok"}).encode()

    files = [{"name": "../../../x.xplane.pb", "data": XSPACE}, {"name": "/etc/x", "data": b"x"}]
    reply = capture_from(lambda *_: Response(tool_data=files, ours=facts))
    assert statuses(reply) == {"_._.._.._escape": "ok"}
    written = sorted(path for path in Path().rglob("*") if path.is_file())
    assert written == [
        Path(reply["path"], name) for name in ("_._.._.._escape.xplane.pb", "capture.json")
    ]


def test_a_stock_workers_link_is_not_followed_out_of_the_logdir():
    Path("secret").write_bytes(XSPACE)

    def write_link(request, _):
        folder = Path(request.repository_root, request.session_id)
        folder.mkdir(parents=True)
        (folder / f"{request.host_name}.xplane.pb").symlink_to(Path("secret").resolve())
        return Response()

    assert "error" in capture_from(write_link, status=1)
    assert captures() == [] and Path("secret").exists()


def test_a_compressed_request_is_told_what_is_accepted():
    # gRPC's own clients keep that header to themselves.
    script = """
        const link = require("http2").connect(process.argv[1]);
        const head = { ":method": "POST", ":path": process.argv[2] };
        const call = link.request({ ...head, "content-type": "application/grpc" });
        call.on("response", (headers) => (console.log(JSON.stringify(headers)), link.destroy()));
        call.end(Buffer.from([1, 0, 0, 0, 1, 0]));
        """
    with running_job(1) as job:
        command = [*NODE, "-e", script, f"http://{job.address()}", SERVICE + "Profile"]
        headers = json.loads(subprocess.check_output(command, timeout=60))
    assert (headers["grpc-status"], headers["grpc-accept-encoding"]) == ("12", "identity")


def test_advanced_configuration_reaches_a_stock_server():
    settings = {"tpu_trace_mode": "TRACE_COMPUTE", "gpu_enable_nvtx_tracking": False, "chips": -2}
    heard = []

    def profile(request, _):
        heard.append(MESSAGES["ProfileRequest"].FromString(request))
        return Response(empty_trace=True).SerializeToString()

    server = grpc.server(ThreadPoolExecutor(1))
    methods = {"Profile": grpc.unary_unary_rpc_method_handler(profile)}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.strip("/"), methods)]
    )
    command = ["capture", f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", "--logdir=logs"]
    server.start()
    try:
        stepscope(*command, "--advanced-configuration", json.dumps(settings), status=1)
    finally:
        server.stop(None)
    sent = {one.key: one.value.ListFields()[0][1] for one in heard[0].opts.advanced_configuration}
    assert json.dumps(sent) == json.dumps(settings)
    done = stepscope(*command, "--advanced-configuration", '{"a": 1.5}', status=2)
    assert "strings, booleans and whole numbers" in done.stderr
