"""Who may use the agent's ports and socket, and what they can make it touch."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from harness import stepscope
from native_jobs import agent_socket_of, captures, profile_request, running_job, statuses

ROUTES = [
    "/profile/capture_profile?steps=1",
    "/profile/stop_capture",
    "/profile/download",
    "/profile/status",
    "/metrics",
    "/anything/else",
]
METHODS = [
    "Profile",
    "Terminate",
    "Monitor",
    "StartContinuousProfiling",
    "GetSnapshot",
    "StopContinuousProfiling",
    "/stepscope.Agent/Status",
    "/stepscope.Agent/Register",
    "/stepscope.Agent/Trigger",
]


def code_of(job, method, request, **options):
    try:
        job.call(method, request, **options)
    except grpc.RpcError as refusal:
        return refusal.code().name
    return "OK"


def test_every_route_and_method_honours_the_token():
    wrong = [None, "Bearer", "Bearer secre", "Bearer secretsecret", "Basic secret", "secret"]
    with running_job(env={"STEPSCOPE_TOKEN": "secret"}) as job:
        for given in wrong:
            headers = {"authorization": given} if given else {}
            assert {job.get(route, headers)[0] for route in ROUTES} == {401}
            metadata = list(headers.items())
            codes = {code_of(job, name, profile_request(1), metadata=metadata) for name in METHODS}
            assert codes == {"UNAUTHENTICATED"}
        assert "STEPSCOPE_TOKEN" in stepscope("capture", job.url, status=1).stderr
        assert "denied" in stepscope("capture", job.address(1), status=1).stderr
        assert captures() == []

        assert [job.get(route)[0] for route in ROUTES] == [200, 404, 404, 200, 200, 404]
        right = [("authorization", "Bearer secret")]
        codes = [code_of(job, name, profile_request(1), metadata=right) for name in METHODS]
        assert codes[:7] == ["OK"] * 7 and "UNAUTHENTICATED" not in codes
    assert "secret" not in job.log.read_text()


def test_another_sites_page_cannot_start_a_capture():
    with running_job(1) as job:
        for headers in (
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
            {"Origin": "http://example.invalid"},
            {"Host": f"rebound.invalid:{job.port}"},
        ):
            assert {job.get(route, headers)[0] for route in ROUTES} == {403}
        assert job.get("/metrics", {"Host": "localhost:1", "Sec-Fetch-Site": "none"})[0] == 200
    assert captures() == []


def test_a_caller_cannot_make_the_chief_dial_outside_its_cluster():
    with running_job() as job, socket.create_server(("127.0.0.1", 0)) as outsider:
        port = outsider.getsockname()[1]
        registration = f"name=worker9&port={port}".encode()
        assert code_of(job, "/stepscope.Agent/Register", registration) == "PERMISSION_DENIED"
        for name in ("service_addr", "worker_list"):
            reply = job.ask(f"/profile/capture_profile?steps=1&{name}=127.0.0.1:{port}")
            assert statuses(reply) == {"worker0": "ok", "worker1": "ok"}
        assert "error" in job.ask(f"/profile/capture_profile?steps=1&workers=127.0.0.1:{port}")
        outsider.setblocking(False)
        with pytest.raises(BlockingIOError):
            outsider.accept()


@pytest.mark.parametrize("link", ["logs/plugins", "logs/plugins/profile"])
def test_a_link_in_the_logdir_leads_no_write_out_of_it(link):
    Path("outside").mkdir()
    Path(link).parent.mkdir(parents=True)
    Path(link).symlink_to(Path("outside").resolve())
    with running_job(1) as job:
        assert "is a symbolic link" in job.capture(status=1)["error"]
    assert list(Path("outside").iterdir()) == []


def test_download_serves_only_the_callers_own_held_files():
    with running_job(1, {"TMPDIR": Path.cwd()}) as job:
        job.ask("/profile/capture_profile?steps=1&hold=true&caller=me")
        download = "/profile/download?caller={}&file={}".format
        assert job.get(download("me", "capture.json"))[0] == 200
        assert job.get(download("other", "capture.json"))[0] == 404
        for name in ("../../../../0.pid", "%2Fetc%2Fpasswd", "..", "", "capture.json%00x"):
            assert job.get(download("me", name))[0] == 404
        job.ask("/profile/download?caller=me&done=true")
        assert job.get(download("me", "capture.json"))[0] == 404


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
def test_another_user_cannot_join_the_agents_socket():
    def answer_for(user):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
            os.seteuid(user)
            try:
                link.connect(name)
            finally:
                os.seteuid(0)
            try:
                link.send(b"where\0")
                return link.recv(4096)
            except (BrokenPipeError, ConnectionResetError):
                return b""

    with running_job(1) as job:
        name = agent_socket_of(job.agent())
        assert answer_for(0).startswith(b"here\0")
        assert answer_for(65534) == b""


def test_past_the_limits_of_a_port_the_answer_is_a_refusal():
    def first_bytes(port, request):
        with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
            client.sendall(request)
            return client.recv(12)

    with running_job(1) as job:
        long_header = b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 70_000 + b"\r\n\r\n"
        assert first_bytes(job.port, long_header) == b"HTTP/1.1 400"
        long_body = b"POST /metrics HTTP/1.1\r\nContent-Length: 5000000\r\n\r\n"
        assert first_bytes(job.port, long_body) == b"HTTP/1.1 413"
        assert "list of workers is over" in job.ask(ROUTES[0] + "&workers=" + "w" * 9000)["error"]

        for port in (job.port, job.profiler_port):
            with ExitStack() as stack:
                idle = [
                    stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
                    for _ in range(1100)
                ]
                assert statuses(job.capture("--steps", 1)) == {"worker0": "ok"}
                while idle[0].recv(4096):
                    pass
                assert len(os.listdir(f"/proc/{job.agent()}/fd")) < 1024 + 50
