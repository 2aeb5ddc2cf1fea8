"""Hosts that no launcher's variables tie together, and that only their framework knows of."""

import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import ROOT, free_port
from python_jobs import PROGRAM, ask, finish, python_with, start, step_counts

SCRIPTS = Path(__file__).parent / "scripts"
BOTH = {("worker0", "train"): 3, ("worker1", "train"): 3}


def check_is_one_job(job, via=()):
    def names():
        done = finish(*via, PROGRAM, "status", job.target, env=job.env, status=None)
        return "worker0" in done.stdout and "worker1" in done.stdout

    job.wait_until(names, "both workers at one chief")
    reply = job.capture("--steps", 3, via=via)
    assert reply["partial"] is False and step_counts(reply["path"]) == BOTH


def start_jax(stack, hosts, coordinator, port, options=(), env=None):
    """The same command on each host, but for the rank. The chief comes first."""
    jobs = []
    for rank, host in enumerate(hosts):
        run = (PROGRAM, "run", "--quiet", "--port", port, "--logdir", f"host{rank}", "--")
        script = (python_with("jax"), SCRIPTS / "jax_ranks.py", rank, coordinator, *options)
        jobs.append(stack.enter_context(start(*host, *run, *script, port=port, env=env)))
    for job in jobs:
        # Stopped one by one, the first would wait for the other at JAX's last barrier.
        stack.callback(job.process.send_signal, signal.SIGINT)
    for job in jobs:
        job.wait_for_text("training")
    return jobs


def test_jax_processes_under_a_run_each_are_one_job():
    with ExitStack() as stack:
        jobs = start_jax(stack, [(), ()], free_port(), free_port())
        check_is_one_job(jobs[0])
        assert not any("stepscope:" in job.output() for job in jobs)


@pytest.mark.parametrize("options", [(), ("init",)], ids=["joins_late", "joins_before_the_group"])
def test_jax_on_two_hosts_is_one_job(two_hosts, options):
    token = {"STEPSCOPE_TOKEN": "made-up-for-this-test"}
    with ExitStack() as stack:
        chief, _ = start_jax(stack, two_hosts, "192.0.2.1:1234", 8000, options, token)
        chief.target = "http://192.0.2.1:8000"
        check_is_one_job(chief, via=two_hosts[1])
        assert "8000" not in finish(*two_hosts[1], "ss", "-Hltn").stdout


def test_jax_on_two_hosts_without_a_token_says_so(two_hosts):
    with ExitStack() as stack:
        chief, other = start_jax(stack, two_hosts, "192.0.2.1:1234", 8000)
        assert "export STEPSCOPE_TOKEN=" in other.output()
        assert ask("capture", chief.target, "--steps", 2, via=two_hosts[0], status=3)["partial"]


TORCH_BY_ADDRESS = """
import sys, time, stepscope, torch.distributed
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", "tcp://192.0.2.1:1234", rank=rank, world_size=2)
for number in range(sys.maxsize):
    with stepscope.step("train", number):
        time.sleep(0.005)
    if number == 20:
        print("training", flush=True)
"""


def test_pytorch_on_two_hosts_with_no_variables_is_one_job(two_hosts):
    env = {"STEPSCOPE_TOKEN": "made-up-for-this-test", "GLOO_SOCKET_IFNAME": "eth0"}
    run = (PROGRAM, "run", "--port", 8000, "--", python_with("pytorch"), "-c", TORCH_BY_ADDRESS)
    with (
        start(*two_hosts[0], *run, 0, port=8000, env=env) as chief,
        start(*two_hosts[1], *run, 1, port=8000, env=env) as other,
    ):
        other.wait_for_text("training")
        chief.wait_for_text("training")
        check_is_one_job(chief, via=two_hosts[0])


@pytest.mark.parametrize("end", ["finish", "fail"])
def test_ray_trains_workers_are_one_job_whose_end_is_told_rightly(private_host, end):
    python = Path(finish(ROOT / "scripts/python-env", "ray").stdout.strip()) / "bin/python"
    env = {"RAY_USAGE_STATS_ENABLED": 0, "RAY_DEDUP_LOGS": 0}
    env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = 0  # Ray then keeps to loopback, on Linux too.
    # Without this file Ray asks the clouds' metadata servers where it runs, statistics or not.
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    env["HOME"] = Path.cwd()
    # Not under pytest's folders, whose paths are too long for a socket.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run = (*private_host, PROGRAM, "run", "--port", 8000, "--")
        with start(*run, python, SCRIPTS / "ray_train.py", folder, port=8000, env=env) as job:
            job.wait_until(lambda: len(list(Path().glob("worker?.pid"))) == 2, "training")
            check_is_one_job(job, via=private_host)
            workers = ask("status", job.target, via=private_host)["workers"]
            assert {one["name"]: one["pid"] for one in workers} == {
                path.stem: int(path.read_text()) for path in Path().glob("worker?.pid")
            }
            Path(end).touch()
            assert job.process.wait(120) == int(end == "fail")
    history = ask("history", "logs")
    if end == "finish":
        assert history["state"] == "finished" and history["verdict"]["cause"] != "crash"
    else:
        assert (history["verdict"]["cause"], history["verdict"]["host"]) == ("crash", "worker1")
        assert "ValueError: a bad batch" in history["verdict"]["summary"]
