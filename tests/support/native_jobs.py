"""Jobs of tests/programs/trainer.c, which obeys files in its working folder."""

import json
import subprocess
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
from harness import BUILD, STEPSCOPE, background, free_port, stepscope, wait_until
from protos import MESSAGES, Trace

TRAINER = BUILD / "tests" / "trainer"
SERVICE = "/tensorflow.ProfilerService/"


def trace_of(capture, worker="worker0"):
    return Trace((Path(capture) / f"{worker}.xplane.pb").read_bytes())


def manifest_of(capture):
    return json.loads((Path(capture) / "capture.json").read_text())


def statuses(reply):
    return {worker["name"]: worker["status"] for worker in reply["workers"]}


def captures(logdir="logs"):
    """Those that are whole, oldest first."""
    return sorted(path.parent for path in Path(logdir).glob("plugins/profile/*/capture.json"))


def profile_request(duration_ms, session_id="session", level=2, **fields):
    """As TensorFlow's client sends it."""
    options = {"version": 1, "duration_ms": duration_ms, "host_tracer_level": level}
    request = MESSAGES["ProfileRequest"](opts=options, session_id=session_id, **fields)
    return request.SerializeToString()


def agents_of(job_id):
    """The process id of each of the job's agents, by its rank."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if process.joinpath("cmdline").read_bytes().endswith(b"stepscope\0agent\0"):
                entries = process.joinpath("environ").read_text().split("\0")
                variables = dict(entry.partition("=")[::2] for entry in entries)
                if variables.get("STEPSCOPE_JOB_ID") == job_id:
                    found[int(variables.get("RANK", 0))] = int(process.name)
    return found


def agent_socket_of(pid):
    listing = subprocess.check_output(["ss", "-Hlxp"], text=True).splitlines()
    return next("\0" + line.split()[4][1:] for line in listing if f"pid={pid}," in line)


class Job:
    def __init__(self, env):
        self.port, self.profiler_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.id = uuid.uuid4().hex
        self.env = {"STEPSCOPE_JOB_ID": self.id, **env}
        self.token = env.get("STEPSCOPE_TOKEN")
        self.log = Path(f"{self.id}.log")
        self.process = None

    def address(self, rank=0):
        return f"127.0.0.{rank + 1}:{self.profiler_port}"

    def pid(self, rank=0):
        path = Path(f"{rank}.pid")
        return int(wait_until(lambda: path.exists() and path.read_text(), f"rank {rank} to start"))

    def agent(self, rank=0):
        return agents_of(self.id)[rank]

    def order(self, what, rank=0):
        Path(f"{rank}.{what}").touch()

    def have_done(self, what, rank=0):
        self.order(what, rank)
        wait_until(lambda: not Path(f"{rank}.{what}").exists(), f"rank {rank} to {what}")

    def get(self, target, headers=None, method="GET", timeout=60):
        """Returns the status and the body."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        request = urllib.request.Request(self.url + target, headers=headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=timeout) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def ask(self, target, **options):
        status, body = self.get(target, **options)
        assert status == 200, body
        return json.loads(body)

    def workers(self):
        return self.ask("/profile/status")["workers"]

    def step_count(self, rank=0):
        return sum(series["count"] for series in self.workers()[rank].get("steps", []))

    def wait_for_steps(self, count, rank=0):
        target = self.step_count(rank) + count
        wait_until(lambda: self.step_count(rank) >= target, f"{count} more steps")

    def wait_until_recording(self):
        wait_until(lambda: all(w["recording"] for w in self.workers()), "the recording")

    def capture(self, *arguments, target=None, status=0):
        command = ["capture", target or self.url, *arguments, "--format", "json"]
        return json.loads(stepscope(*command, status=status, env=self.env).stdout)

    def start_capture(self, *arguments, target=None):
        command = [STEPSCOPE, "capture", target or self.url, *arguments, "--format", "json"]
        return background(command, self.env, stdout=subprocess.PIPE, text=True)

    @contextmanager
    def method(self, path, rank=0):
        """A gRPC method that takes and gives bytes."""
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(self.address(rank), options) as channel:
            yield channel.unary_unary(path if path.startswith("/") else SERVICE + path)

    def call(self, path, request=b"", rank=0, **options):
        with self.method(path, rank) as method:
            return method(request, **options)

    def finish(self):
        """Lets the trainers end, and returns the job's exit status."""
        Path("finish").touch()
        return self.process.wait(60)

    def warnings(self):
        return [line for line in self.log.read_text().splitlines() if "stepscope: " in line]


@contextmanager
def running_job(replicas=2, env=None, logdir="logs", step_ms=10, prefix=()):
    """Under `stepscope run`. Afterwards no agent may be left, and no sanitizer may have spoken."""
    job = Job(env or {})
    ports = ["--port", job.port, "--profiler-port", job.profiler_port]
    command = [STEPSCOPE, "run", "--quiet", "--logdir", logdir, *ports, "--replicas", replicas]
    command += ["--", TRAINER, 0, step_ms]
    with (
        job.log.open("wb") as log,
        background([*prefix, *command], job.env, stdout=log, stderr=log) as job.process,
    ):
        for rank in range(replicas):
            job.pid(rank)
        yield job
        job.finish()
    assert agents_of(job.id) == {}
    output = job.log.read_text()
    assert "Sanitizer" not in output and "runtime error" not in output, output
