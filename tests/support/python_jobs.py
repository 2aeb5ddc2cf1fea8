"""Python jobs under `stepscope run`. They use the plain build, which alone has the package."""

import json
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from harness import RELEASE, ROOT, background, environment, free_port, wait_until

PROGRAM = RELEASE / "stepscope"
SITE = RELEASE / "site"
EXAMPLES = ROOT / "examples"

# Tests share two cores, and the models are tiny.
QUIET = {
    "PYTHONFAULTHANDLER": 1,
    "OMP_NUM_THREADS": 1,
    "TF_CPP_MIN_LOG_LEVEL": 2,
    "GLOO_SOCKET_IFNAME": "lo",
}


@cache
def python_with(framework):
    """The Python that has "tensorflow", "jax" or "pytorch", installed on first use."""
    folder = subprocess.check_output([ROOT / "scripts" / "framework-env", framework], text=True)
    return Path(folder.strip()) / "bin" / "python"


def finish(*command, env=None, status=0, timeout=240, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    done = subprocess.run(
        list(map(str, command)),
        env=environment({**QUIET, **(env or {})}),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def ask(*arguments, via=(), **options):
    return json.loads(finish(*via, PROGRAM, *arguments, "--format", "json", **options).stdout)


def step_counts(path):
    """{(host, name): count}"""
    return {(row["host"], row["name"]): row["count"] for row in ask("report", path)["steps"]}


def event_counts(path):
    return {row["name"]: row["count"] for row in ask("report", path, "--tool", "events")["rows"]}


class Job:
    def __init__(self, process, target, log, env):
        self.process, self.target, self.log, self.env = process, target, log, env

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what):
        def holds():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, f"the job ended before {what}:\n{self.output()}"
            return value

        return wait_until(holds, what, timeout=180)

    def wait_for_text(self, text, count=1):
        self.wait_until(lambda: self.output().count(text) >= count, f"{count} x '{text}'")

    def has_workers(self, count):
        done = finish(PROGRAM, "status", self.target, "--format", "json", env=self.env, status=None)
        return done.returncode == 0 and len(json.loads(done.stdout)["workers"]) == count

    def tell(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def capture(self, *arguments, **options):
        return ask("capture", self.target, *arguments, env=self.env, **options)

    @contextmanager
    def capturing(self, *arguments):
        """Yields a function that waits for the capture, and returns its reply."""
        command = [PROGRAM, "capture", self.target, *arguments, "--format", "json"]
        with background(command, env=self.env, stdout=subprocess.PIPE) as client:
            yield lambda: json.loads(client.communicate(timeout=120)[0])

    def wait(self):
        """Returns the output of a job that ends well."""
        status = self.process.wait(120)
        assert status == 0, f"exit {status}\n{self.output()}"
        return self.output()


@contextmanager
def start(*command, port, env=None):
    """Any command whose chief will serve on `port`."""
    log = Path(f"job-{port}-{len(list(Path().glob('job-*.log')))}.log").resolve()
    env = {**QUIET, **(env or {})}
    with (
        log.open("wb") as file,
        background(command, env, stdin=subprocess.PIPE, stdout=file, stderr=file) as process,
    ):
        job = Job(process, f"http://127.0.0.1:{port}", log, env)
        try:
            yield job
        finally:
            print(job.output()[-4000:])  # pytest shows it after a failure.


def run(*command, options=(), env=None):
    """`stepscope run`, with ./logs as its logdir."""
    port = free_port()
    options = ("--quiet", "--port", port, *options)
    return start(PROGRAM, "run", *options, "--", *command, port=port, env=env)
