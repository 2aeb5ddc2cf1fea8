import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import free_port
from python_jobs import (
    EXAMPLES,
    PROGRAM,
    ask,
    event_counts,
    finish,
    python_with,
    run,
    start,
    step_counts,
)

PLAIN_LOOP = (sys.executable, Path(__file__).parent / "scripts" / "plain_loop.py")


def check_ranks(job, count):
    job.wait_for_text("training", count)
    path = job.capture("--steps", 5)["path"]
    assert step_counts(path) == {(f"worker{rank}", "train"): 5 for rank in range(count)}
    assert len(list(Path(path).glob("*.xplane.pb"))) == count
    Path("stop").touch()
    job.wait()


def test_run_around_mpirun(mpirun):
    with run(*mpirun, "-n", 3, *PLAIN_LOOP) as job:
        check_ranks(job, 3)


def test_run_inside_mpirun(mpirun):
    port = free_port()
    with start(*mpirun, "-n", 2, PROGRAM, "run", "--port", port, *PLAIN_LOOP, port=port) as job:
        check_ranks(job, 2)


@pytest.mark.parametrize("is_inside", [False, True], ids=["around", "inside"])
def test_run_with_mpich(private_host, is_inside):
    mpiexec = ("mpiexec.hydra", "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost")
    mpiexec += ("127.0.0.1", "-n", 2)
    ours = (PROGRAM, "run", "--port", 8000, "--")
    command = (*mpiexec, *ours) if is_inside else (*ours, *mpiexec)
    with start(*private_host, *command, *PLAIN_LOOP, port=8000) as job:
        job.wait_for_text("training", 2)
        path = job.capture("--steps", 5, via=private_host)["path"]
        assert step_counts(path) == {("worker0", "train"): 5, ("worker1", "train"): 5}


def test_run_around_srun(slurm):
    with run("srun", "-n", 3, *PLAIN_LOOP, env=slurm) as job:
        check_ranks(job, 3)


def test_run_inside_srun(slurm):
    port = free_port()
    command = ("srun", "-n", 2, PROGRAM, "run", "--port", port, *PLAIN_LOOP)
    with start(*command, port=port, env=slurm) as job:
        check_ranks(job, 2)


def test_torchrun_nodes_inside_srun_register_with_the_chief(slurm):
    torchrun = (
        f"{python_with('pytorch')} -m torch.distributed.run --nnodes=2 --nproc-per-node=2 "
        f"--node-rank=$SLURM_PROCID --master-addr=127.0.0.1 --master-port={free_port()} "
        f"{PLAIN_LOOP[1]}"
    )
    with run("srun", "-n", 2, "sh", "-c", torchrun, env=slurm) as job:
        job.wait_for_text("training", 4)
        job.wait_until(lambda: job.has_workers(4), "registration")
        check_ranks(job, 4)


def test_multi_worker_mirrored_strategy_from_tf_config():
    workers = [f"localhost:{free_port()}" for _ in range(2)]
    command = (python_with("tensorflow"), EXAMPLES / "tensorflow_loop.py", "--epochs", 10_000)
    with ExitStack() as stack:
        jobs = []
        for index in range(2):
            config = {"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}}
            jobs.append(stack.enter_context(run(*command, env={"TF_CONFIG": json.dumps(config)})))
        for job in jobs:
            job.wait_for_text("epoch 1:")
        path = jobs[0].capture("--steps", 5)["path"]
    counts = step_counts(path)
    assert counts["worker0", "train"] == counts["worker1", "train"] == 5
    assert any("CollectiveReduce" in name for name in event_counts(path))


def on_each_host(stack, hosts, master, env):
    """One rank on each host, with a logdir of its own."""
    jobs = []
    for rank, host in enumerate(hosts):
        ranks = {"RANK": rank, "WORLD_SIZE": 2, "GROUP_RANK": rank, "LOCAL_WORLD_SIZE": 1}
        command = (*host, PROGRAM, "run", "--port", 8000, "--logdir", f"host{rank}", *PLAIN_LOOP)
        variables = {**ranks, "MASTER_ADDR": master, "MASTER_PORT": 29500, **env}
        jobs.append(stack.enter_context(start(*command, port=8000, env=variables)))
        jobs[-1].wait_for_text("training")
    return jobs


@pytest.mark.parametrize(("master", "url"), [("192.0.2.1", "192.0.2.1"), ("fd00::1", "[fd00::1]")])
def test_across_hosts_with_no_shared_logdir(two_hosts, master, url):
    token = {"STEPSCOPE_TOKEN": "made-up-for-this-test"}

    def from_second_host(*arguments, **options):
        return ask(arguments[0], f"http://{url}:8000", *arguments[1:], via=two_hosts[1], **options)

    with ExitStack() as stack:
        chief, _ = on_each_host(stack, two_hosts, master, token)
        chief.wait_until(lambda: len(from_second_host("status", env=token)["workers"]) == 2, "both")
        reply = from_second_host("capture", "--steps", 5, env=token)
        refusal = finish(*two_hosts[1], PROGRAM, "capture", f"http://{url}:8000", status=1)
    assert Path("host0").resolve() in Path(reply["path"]).parents
    assert not list(Path("host1").rglob(Path(reply["path"]).name))
    assert step_counts(reply["path"]) == {("worker0", "train"): 5, ("worker1", "train"): 5}
    assert all("clock_offset_ns" in worker for worker in reply["workers"])
    assert "STEPSCOPE_TOKEN" in refusal.stderr


def test_without_a_token_each_host_stays_on_loopback(two_hosts):
    with ExitStack() as stack:
        jobs = on_each_host(stack, two_hosts, "192.0.2.1", {})
        for rank, (host, job) in enumerate(zip(two_hosts, jobs, strict=True)):
            assert "export STEPSCOPE_TOKEN=" in job.output()
            listening = finish(
                *host, "ss", "--no-header", "--listening", "--tcp", "--numeric"
            ).stdout
            assert {line.split()[3].rpartition(":")[0] for line in listening.splitlines()} == {
                "127.0.0.1"
            }
            # Done in part, because each knows that the job has another worker.
            workers = ask("capture", job.target, "--steps", 2, via=host, status=3)["workers"]
            assert [one["name"] for one in workers if one["files"]] == [f"worker{rank}"]
