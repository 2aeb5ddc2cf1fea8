"""Faults in real processes. The trainer runs on, and what was recorded is kept."""

import json
import os
import resource
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import RELEASE, STEPSCOPE, background, environment, stepscope, wait_until
from launchers import can_make_namespaces, linked_hosts
from native_jobs import (
    TRAINER,
    agent_socket_of,
    captures,
    manifest_of,
    running_job,
    statuses,
    trace_of,
)

needs_namespaces = pytest.mark.skipif(not can_make_namespaces(), reason="cannot make namespaces")


def worker_in(reply, name):
    return next(worker for worker in reply["workers"] if worker["name"] == name)


def files_below(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_dead_worker_is_named_and_a_restarted_one_is_back():
    with running_job() as job:
        entries = Path(f"/proc/{job.pid(1)}/environ").read_text().strip("\0").split("\0")
        os.kill(job.pid(1), signal.SIGKILL)
        wait_until(lambda: job.workers()[1]["state"] == "unreachable", "its agent to leave")
        done = stepscope("capture", job.url, "--steps", 2, status=3)
        assert f"worker1 at {job.address(1)}: unreachable: cannot connect" in done.stderr
        assert statuses(manifest_of(captures()[0])) == {"worker0": "ok", "worker1": "unreachable"}
        stepscope("status", job.url, status=3)
        with background([TRAINER], dict(entry.partition("=")[::2] for entry in entries)):
            job.wait_for_steps(1, rank=1)
            assert statuses(job.capture("--steps", 2)) == {"worker0": "ok", "worker1": "ok"}
            job.finish()
        wait_until(lambda: job.address(1) not in listening_addresses(), "the new agent to leave")


def listening_addresses():
    return subprocess.check_output(["ss", "-Hltn"], text=True).split()


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_hung_agent_is_named_and_the_others_are_saved(when):
    with running_job() as job:
        agent = job.agent(1)
        if when == "before":
            os.kill(agent, signal.SIGSTOP)
        with job.start_capture("--duration", "2s") as capture:
            if when == "during":
                job.wait_until_recording()
                os.kill(agent, signal.SIGSTOP)
            reply = json.loads(capture.communicate()[0])
        assert capture.returncode == 3
        assert statuses(reply) == {"worker0": "ok", "worker1": "timed_out"}
        assert "no answer for 5 s" in worker_in(reply, "worker1")["message"]
        assert job.finish() == 0


def test_a_worker_that_finishes_no_step_does_not_hold_up_a_capture_by_steps():
    with running_job() as job:
        job.order("hang", rank=1)
        wait_until(lambda: job.workers()[1]["quiet_ms"] > 200, "the hang")
        reply = job.capture("--steps", 3)
    assert [worker["steps"] for worker in reply["workers"]] == [3, 0]
    assert "3 steps had not finished" in worker_in(reply, "worker1")["message"]
    assert trace_of(reply["path"], "worker1").named("all_reduce")


def test_a_hung_chief_does_not_hang_the_command():
    with running_job(1) as job:
        os.kill(job.agent(), signal.SIGSTOP)
        assert "did not answer in 5 s" in stepscope("capture", job.url, status=1).stderr
        wait_until(job.warnings, "the trainer's warning")
        assert job.finish() == 0
    assert job.warnings()[0] == "stepscope: the agent has stopped answering; training goes on"
    assert job.log.read_text().count("training goes on") == 1


def test_a_frozen_or_dying_trainer_still_gives_what_it_recorded():
    with running_job(3) as job, job.start_capture("--duration", "3s") as capture:
        job.wait_until_recording()
        job.wait_for_steps(10, rank=1)
        job.wait_for_steps(10, rank=2)
        os.kill(job.pid(1), signal.SIGSTOP)
        os.kill(job.pid(2), signal.SIGKILL)
        reply = json.loads(capture.communicate()[0])
        os.kill(job.pid(1), signal.SIGCONT)
    assert set(statuses(reply).values()) == {"ok"}
    assert trace_of(reply["path"], "worker1").steps and trace_of(reply["path"], "worker2").steps
    assert "died of signal 9" in worker_in(reply, "worker2")["message"]


@needs_namespaces
def test_a_worker_cut_off_in_mid_capture_is_named_and_keeps_its_own_data():
    pools = {"workerpool0": ["192.0.2.1:2222"], "workerpool1": ["192.0.2.2:2222"]}
    shared = {"AIP_TF_PROFILER_PORT": 6009, "AIP_HTTP_HANDLER_PORT": 6010, "STEPSCOPE_TOKEN": "t"}
    with linked_hosts(2) as hosts, ExitStack() as stack:

        def on_chief(*arguments):
            command = [*hosts[0], STEPSCOPE, *arguments, "http://127.0.0.1:6010", "--format=json"]
            return stack.enter_context(background(command, shared, stdout=subprocess.PIPE))

        def is_recording():
            workers = json.loads(on_chief("status").communicate()[0])["workers"]
            return all(worker.get("recording") for worker in workers)

        for rank, pool in enumerate(pools):
            spec = json.dumps({"cluster": pools, "task": {"type": pool, "index": 0}})
            env = {**shared, "CLUSTER_SPEC": spec, "RANK": rank, "STEPSCOPE_LOGDIR": pool}
            stack.enter_context(background([*hosts[rank], STEPSCOPE, "run", TRAINER], env))
            wait_until(Path(f"{rank}.pid").exists, "the trainer")
        capture = on_chief("capture", "--duration=2s")
        wait_until(is_recording, "the recording")
        subprocess.run([*hosts[1], "ip", "link", "set", "eth0", "down"], check=True)
        reply = json.loads(capture.communicate()[0])
        assert capture.returncode == 3
        assert statuses(reply) == {"worker0": "ok", "worker1": "timed_out"}
        (own,) = wait_until(lambda: captures("workerpool1"), "the worker's own copy")
        assert trace_of(own, "worker1").steps


def test_a_second_capture_is_told_at_once_that_the_profiler_is_busy():
    with running_job() as job, job.start_capture("--duration", "5m") as first:
        job.wait_until_recording()
        assert job.capture(status=1)["error"] == "the profiler is busy with another capture"
        assert statuses(job.capture(target=job.address(1), status=1)).popitem()[1] == "busy"
        job.wait_for_steps(1, rank=1)
        assert job.capture("--last", "1s")["partial"] is False
        assert first.poll() is None


@pytest.mark.parametrize("through", ["chief", "workers", "fetch"])
def test_ctrl_c_stops_early_and_keeps_the_data(through):
    with running_job() as job:
        target = f"{job.address(0)},{job.address(1)}" if through == "workers" else None
        logdir = ["--logdir", "logs"] if through == "fetch" else []
        with job.start_capture("--duration", "5m", *logdir, target=target) as capture:
            job.wait_until_recording()
            job.wait_for_steps(10, rank=1)
            capture.send_signal(signal.SIGINT)
            reply = json.loads(capture.communicate()[0])
    assert capture.returncode == 0
    assert len(trace_of(reply["path"], "worker1").steps) >= 3


def test_the_capture_is_saved_when_its_caller_goes_away_and_the_job_ends():
    with running_job() as job, job.start_capture("--duration", "5m") as capture:
        job.wait_until_recording()
        job.wait_for_steps(10, rank=1)
        capture.kill()
    (saved,) = captures()
    assert statuses(manifest_of(saved)) == {"worker0": "ok", "worker1": "ok"}


def test_an_unwritable_logdir_is_found_before_recording():
    Path("file").touch()
    with running_job(1, logdir="file/logs") as job:
        error = job.capture("--duration", "5m", status=1)["error"]
        assert "cannot write to the logdir" in error and "file: Not a directory" in error
        done = stepscope("capture", job.url, "--duration=5m", "--logdir=/proc/x", status=1)
        assert "cannot write to the logdir /proc/x" in done.stderr
        assert trace_of(job.capture("--steps", 1, "--logdir", "elsewhere")["path"]).steps


@needs_namespaces
def test_a_full_disk_leaves_no_partial_file_and_harms_no_earlier_capture():
    Path("logs").mkdir()
    script = 'mount -t tmpfs -o size=256k none logs && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    with running_job(1, {"STEPSCOPE_HISTORY": 0}, prefix=prefix) as job:
        logs = Path(f"/proc/{job.pid()}/cwd/logs")
        job.capture("--steps", 2)
        before = files_below(logs)
        job.have_done("burst")
        job.wait_for_steps(2)
        assert "No space left on device" in job.capture("--last", "1m", status=1)["error"]
        assert files_below(logs) == before and len(before) == 2
        with pytest.raises(OSError):
            (logs / "filler").write_bytes(bytes(1 << 20))
        assert "No space left on device" in job.capture("--duration", "5m", status=1)["error"]
        (logs / "filler").unlink()
        assert job.capture("--steps", 2)["partial"] is False


def test_a_kill_at_any_point_of_writing_leaves_only_whole_captures():
    """The command writes as the chief does, and strace kills it at each of its disk calls."""
    outcomes = set()
    with running_job() as job:
        job.wait_for_steps(3, rank=1)
        workers = f"{job.address(0)},{job.address(1)}"
        for call in ("mkdirat", "write", "pread64", "fdatasync", "fsync", "renameat"):
            for nth in (1, 2, 3):
                kill = ["strace", "-fqo", "/dev/null", f"--inject={call}:signal=KILL:when={nth}"]
                command = [*kill, STEPSCOPE, "capture", workers, "--last", "1s", "--logdir", "out"]
                env = environment({"ASAN_OPTIONS": "detect_leaks=0"})
                outcomes.add(subprocess.run(command, env=env, capture_output=True).returncode)
        (old, *_) = Path("out").glob(".stepscope-incoming-*")
        os.utime(old, (0, 0))
        job.capture("--last", "1s", "--logdir", "out", target=workers)
        assert not old.exists()
    assert outcomes == {0, -signal.SIGKILL}
    for capture in Path("out/plugins/profile").iterdir():
        assert statuses(manifest_of(capture)) == {"worker0": "ok", "worker1": "ok"}
        assert trace_of(capture).steps and trace_of(capture, "worker1").steps


def test_the_trainer_runs_on_with_one_warning_when_its_agent_is_killed():
    with running_job(1) as job:
        os.kill(job.agent(), signal.SIGKILL)
        wait_until(job.warnings, "the warning")
        job.have_done("burst")
        assert job.finish() == 0
    assert job.warnings() == ["stepscope: the agent has exited; training goes on unprofiled"]


def test_taken_ports_give_one_warning_and_the_job_can_still_be_captured():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        env = {
            "AIP_TF_PROFILER_PORT": port,
            "AIP_HTTP_HANDLER_PORT": port,
            "STEPSCOPE_JOB_ID": port,
        }
        with background([TRAINER], env, stderr=subprocess.PIPE, text=True) as trainer:
            wait_until(Path("0.pid").exists, "the trainer")
            stepscope("capture", "--steps", 1, env=env)
            Path("finish").touch()
            (warning,) = trainer.communicate()[1].splitlines()
    assert trainer.returncode == 0
    assert warning.count(f"cannot listen on 127.0.0.1:{port}: Address already in use") == 2


def test_the_trainer_runs_on_with_one_warning_when_shared_memory_is_short():
    def run_with_file_limit(megabytes):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (megabytes << 20,) * 2)

        Path("0.threads").touch()
        done = subprocess.run([TRAINER, "3"], preexec_fn=limit, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, "trained 3 steps\n")
        (warning,) = done.stderr.splitlines()
        return warning

    assert "no room for shared memory; training goes on unprofiled" in run_with_file_limit(1)
    assert "threads beyond the first 1 are not recorded" in run_with_file_limit(13)


def test_a_library_of_another_version_or_with_unsealed_memory_is_refused():
    with running_job(1) as job:
        for layout, words in [(99, "the library is version 9.0"), (2, "cannot map the shared")]:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
                link.connect(agent_socket_of(job.agent()))
                memory = os.memfd_create("unsealed")
                os.ftruncate(memory, 1 << 30)
                socket.send_fds(link, [f"hello\0version=9.0\0layout={layout}\0".encode()], [memory])
                os.close(memory)
                assert words in link.recv(4096).decode()
        assert statuses(job.capture("--steps", 1)) == {"worker0": "ok"}


def test_the_agent_and_the_trainer_survive_scribbled_shared_memory():
    with running_job(env={"STEPSCOPE_TRIGGERS": ""}) as job:
        with job.start_capture("--duration", "1s") as capture:
            job.wait_until_recording()
            job.have_done("scribble", rank=1)
            assert worker_in(json.loads(capture.communicate()[0]), "worker0")["status"] == "ok"
        job.have_done("scribble", rank=1)
        reply = job.capture("--last", "1h")
        trace_of(reply["path"], "worker1")
        assert job.get("/metrics")[0] == 200
        assert job.finish() == 0


def resources_of(pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    maps = Path(f"/proc/{pid}/maps").read_text()
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return descriptors, maps.count("memfd:stepscope"), int(status["RssAnon"].split()[0])


def test_a_thousand_captures_and_thousands_of_threads_leave_resources_flat():
    def settled():
        job.have_done("threads")
        job.wait_for_steps(20)
        time.sleep(0.2)  # For the last connections to close; nothing is timed.
        return resources_of(job.agent()), resources_of(job.pid())

    def capture_often(count):
        for index in range(count):
            query = "last=100" if index % 10 else "duration=1"
            assert "result" in job.ask(f"/profile/capture_profile?{query}")

    # The optimised agent, because ASan holds on to what is freed.
    with running_job(1, {"STEPSCOPE_PROGRAM": RELEASE / "stepscope"}) as job:
        job.have_done("threads")
        job.wait_for_steps(2)
        assert len(trace_of(job.capture("--last", "1m")["path"]).named("brief")) == 2000
        capture_often(50)
        agent_before, trainer_before = settled()
        capture_often(1000)
        agent_after, trainer_after = settled()
    assert agent_after[:2] == agent_before[:2] and trainer_after[:2] == trainer_before[:2]
    assert trainer_after[1] == 3, "the header, the main thread's ring, and one for all the helpers"
    assert agent_after[2] - agent_before[2] < 2048
    assert len(captures()) == 1051
