"""One request to the chief captures every worker, while they keep training."""

import json
import re
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest
from harness import background, environment, stepscope, wait_until
from native_jobs import TRAINER, captures, manifest_of, running_job, statuses, trace_of

BOTH_OK = {"worker0": "ok", "worker1": "ok"}
DIALOG = (
    "/profile/capture_profile?service_addr=workerpool0-0&is_tpu_name=false&duration=200"
    "&num_retry=3&worker_list=&host_tracer_level=2&device_tracer_level=1&python_tracer_level=0"
)


@pytest.mark.parametrize("clock", ["counter", "monotonic"])
def test_both_workers_land_in_tensorboards_layout_from_one_start(clock):
    with running_job(env={"STEPSCOPE_CLOCK": clock}) as job:
        before_ns = time.time_ns()
        reply = job.capture("--duration", "600ms", "--delay", "300ms")
        after_ns = time.time_ns()
        job.wait_for_steps(3)
        assert job.finish() == 0
        assert job.warnings() == []
    (capture,) = captures()
    assert re.fullmatch(r"\d{4}(_\d\d){5}", capture.name)
    assert reply["path"] == str(capture.resolve())
    assert statuses(reply) == statuses(manifest_of(capture)) == BOTH_OK
    files = [path for path in Path("logs").rglob("*") if "history" not in path.parts]
    assert sorted(path.name for path in files if path.is_file()) == [
        "capture.json",
        "worker0.xplane.pb",
        "worker1.xplane.pb",
    ]
    for worker in reply["workers"]:
        trace = trace_of(capture, worker["name"])
        start_ns, stop_ns = trace.stats["profile_start_time"], trace.stats["profile_stop_time"]
        assert before_ns + 300e6 < start_ns < stop_ns < after_ns
        assert start_ns == pytest.approx(reply["start_unix_ns"], abs=1e6)
        assert stop_ns - start_ns == pytest.approx(600e6, abs=1e6)
        numbers = [step.stats["step_num"] for step in trace.steps]
        assert len(numbers) == worker["steps"] > 0
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert min(step.duration_ps for step in trace.steps) >= 10e9
        assert worker["lost_events"] == 0


def test_every_kind_of_event_arrives_with_its_arguments():
    with running_job(1) as job:
        trace = trace_of(job.capture("--steps", 3)["path"])
        verbose = trace_of(job.capture("--steps", 3, "--host-tracer-level", 3)["path"])
    assert len(trace.steps) == 3
    assert all(step.stats["_r"] == 1 for step in trace.steps)
    on_thread = [event for event in trace.events if event.line == "trainer"]
    in_order = ["train", "input", "forward", "MemoryAllocation", "MemoryDeallocation", "logged"]
    assert [event.name for event in on_thread] == in_order * 3
    step, load, forward, allocation, release, instant = on_thread[:6]
    assert step.start_ps <= load.start_ps < load.end_ps <= forward.start_ps < step.end_ps
    assert load.stats == {"batch": 32, "fill": 0.5, "file": "a,b#c/part-00000-of-00128.tfrecord"}
    assert allocation.stats["allocator_name"] == "heap"
    assert allocation.stats["addr"] == release.stats["addr"] != 0
    assert (allocation.stats["bytes_allocated"], release.stats["bytes_allocated"]) == (4096, 0)
    assert release.stats["allocation_bytes"] == 4096
    assert instant.duration_ps == 0
    losses = [event.stats["value"] for event in trace.named("loss")]
    assert losses == [1 / (step.stats["step_num"] + 1) for step in trace.steps]
    assert len(verbose.named("detail")) >= 2


def test_a_step_longer_than_the_window_appears_unfinished():
    with running_job(1) as job:
        job.order("hang")
        wait_until(lambda: job.workers()[0]["quiet_ms"] > 500, "the hang")
        trace = trace_of(job.capture("--duration", "100ms")["path"])
    assert trace.steps == []
    (step,), (scope,) = trace.named("train"), trace.named("all_reduce")
    assert step.stats.pop("partial_step_num") >= 0
    assert step.stats == scope.stats == {"unfinished": 1, "began_earlier": 1}
    assert step.duration_ps == pytest.approx(100e9, rel=0.01)


def test_steps_records_that_many_whole_training_steps_on_every_worker():
    with running_job() as job:
        job.order("evaluate", rank=1)
        job.wait_for_steps(12, rank=1)
        capture = job.capture("--steps", 7)["path"]
    for worker in BOTH_OK:
        trace = trace_of(capture, worker)
        assert ["step_num" in step.stats for step in trace.named("train")] == [True] * 7
    assert [step.stats["step_num"] for step in trace.named("eval")] == [0, 1, 2, 3, 4] * 6


def test_captures_in_one_second_never_overwrite():
    with running_job(1) as job:
        job.wait_for_steps(1)
        paths = [job.ask("/profile/capture_profile?last=1000")["path"] for _ in range(4)]
    assert paths == [str(capture.resolve()) for capture in captures()]


def test_the_route_takes_what_tensorboards_dialog_sends():
    with running_job() as job:
        before_ns = time.time_ns()
        reply = job.ask(DIALOG + "&delay=500", method="POST")
        assert reply["result"] == "Capture profile successfully. Please refresh."
        assert statuses(reply) == BOTH_OK
        assert trace_of(reply["path"]).stats["profile_start_time"] > before_ns + 500e6
        assert job.get("/profile/capture_profile/") == (404, "Not Found")
        with pytest.raises(OSError):
            job.url = job.url.replace("127.0.0.1", "127.0.0.2")
            job.get(DIALOG)


def test_the_routes_errors_are_a_200_that_names_the_cause():
    with running_job() as job:
        for query, error in {
            "duration=0": "duration_ms must be greater than zero.",
            "duration=soon": "duration must be a whole number, not 'soon'",
            "duration=86400000": "duration must be from 0 to 600000 ms, not 86400000",
            "steps=1&last=1": "give steps or last, not both",
            "duration=50&host_tracer_level=0&num_retry=1": "empty trace result.",
        }.items():
            assert job.ask(f"/profile/capture_profile?{query}")["error"] == error
    left = [path for path in Path("logs").rglob("*") if "history" not in path.parts]
    assert left == [Path("logs/plugins"), Path("logs/plugins/profile")]


def test_a_subset_of_workers_can_be_chosen():
    with running_job(3) as job:
        assert statuses(job.capture("--steps", 1, "--workers", "worker2")) == {"worker2": "ok"}
        chosen = f"grpc://{job.address(0)},grpc://{job.address(1)}"
        reply = job.ask(f"/profile/capture_profile?steps=1&service_addr={chosen}")
        assert statuses(reply) == BOTH_OK
        reply = job.capture("--steps", 1, "--workers", "worker1,nobody", status=3)
        assert statuses(reply) == {"nobody": "unreachable", "worker1": "ok"}


def test_logdir_fetches_the_capture_from_the_chief_or_the_workers():
    with running_job(env={"TMPDIR": Path.cwd()}) as job:
        fetched = job.capture("--steps", 2, "--logdir", "from chief")
        workers = f"{job.address(0)},grpc://{job.address(1)},{job.address(0)}"
        direct = job.capture("--steps", 2, "--logdir", "from workers", target=workers)
        assert list(Path().glob("stepscope-*")) == []
    assert captures() == []
    for reply, logdir in ((fetched, "from chief"), (direct, "from workers")):
        assert captures(logdir) == [Path(reply["path"])]
        assert statuses(manifest_of(reply["path"])) == BOTH_OK
        assert len(trace_of(reply["path"], "worker1").steps) == 2


def test_capture_finds_the_job_on_this_machine_and_says_what_it_saved():
    with running_job() as job:
        done = stepscope("capture", "--steps", 4, env=job.env)
    assert re.search(r"Saved .*logs/plugins/profile/.*\n  worker0  ok  4 steps", done.stdout)
    assert "recording 4 steps" in done.stderr
    assert "no job's chief is running" in stepscope("capture", env=job.env, status=1).stderr


def capture_bare_trainer(env):
    """Returns the trainer's stderr, after a capture of it."""
    with background([TRAINER], env, stderr=subprocess.PIPE, text=True) as trainer:
        wait_until(Path("0.pid").exists, "the trainer")
        sockets = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
        agent = wait_until(lambda: agent_in(Path.cwd()), "its agent")
        listening = [line.split()[3] for line in sockets if f"pid={agent}," in line]
        assert len(listening) == 2
        assert all(address.startswith("127.0.0.1:") for address in listening)
        replies = [
            stepscope("capture", f"http://{address}", "--steps", 2, status=None)
            for address in listening
        ]
        assert sorted(reply.returncode for reply in replies) == [0, 1]
        Path("finish").touch()
        stderr = trainer.communicate()[1]
    assert trainer.returncode == 0
    (capture,) = captures()
    assert len(trace_of(capture).steps) == 2
    return stderr


def agent_in(folder):
    for pid in subprocess.check_output(["pgrep", "-f", "stepscope agent$"], text=True).split():
        if Path(f"/proc/{pid}/cwd").exists() and Path(f"/proc/{pid}/cwd").resolve() == folder:
            return pid
    return None


def test_with_no_environment_it_is_one_worker_on_loopback_writing_to_logs():
    assert capture_bare_trainer({}) == ""


def test_a_wrong_environment_gets_one_message_that_names_every_bad_variable():
    wrong = {
        "CLUSTER_SPEC": "{not json",
        "AIP_TF_PROFILER_PORT": "sixty",
        "AIP_HTTP_HANDLER_PORT": "99999",
        "STEPSCOPE_HANG_AFTER": "later",
    }
    (message,) = capture_bare_trainer(wrong).splitlines()
    assert all(name in message for name in wrong)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"TRAINER_PLUGIN": "caffe"}, "'caffe'; the plugins are native, tensorflow, jax, pytorch"),
        ({"TRAINER_PLUGIN": "jax"}, "the plugin 'jax' needs the Python package"),
        ({"STEPSCOPE_PROGRAM": "/absent/stepscope"}, "cannot start '/absent/stepscope'"),
        ({"STEPSCOPE_PROGRAM": "/bin/false"}, "the agent did not start"),
        ({"STEPSCOPE_DISABLE": "1", "STEPSCOPE_PROGRAM": "/absent/stepscope"}, ""),
    ],
)
def test_training_goes_on_when_init_fails(env, message):
    done = subprocess.run([TRAINER, "3"], env=environment(env), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "trained 3 steps\n")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == (1 if message else 0)


def test_events_that_outran_the_agent_are_counted():
    with (
        running_job(1, {"STEPSCOPE_RING_BYTES": 65536}) as job,
        job.start_capture("--duration", "60s") as capture,
    ):
        job.wait_until_recording()
        job.wait_for_steps(10)
        job.have_done("burst")
        job.wait_for_steps(2)
        assert job.ask("/profile/stop_capture") == {"result": "stopping"}
        reply = json.loads(capture.communicate()[0])
    tiny = trace_of(reply["path"]).named("tiny")
    lost = reply["workers"][0]["lost_events"]
    # The few records of the step before the burst may be among the lost.
    assert 200_000 <= len(tiny) + lost < 200_100
    assert all(first.end_ps <= second.start_ps for first, second in pairwise(tiny))


@pytest.mark.parametrize("fetches", [(), ("--logdir", "logs")])
def test_a_capture_keeps_its_name(fetches):
    name = 'fused "Adam" & more'
    with running_job() as job:
        assert job.capture("--duration", "100ms", "--name", name, *fetches)["name"] == name
    (listed,) = json.loads(stepscope("ls", "logs", "--format", "json").stdout)["captures"]
    assert listed["name"] == name and name in stepscope("ls", "logs").stdout
    assert name in stepscope("report", "logs").stdout
    assert "127 bytes" in stepscope("capture", "--name", "x" * 128, status=2).stderr
