"""The past: saved on request, and unasked."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import STEPSCOPE, background, stepscope, stepscope_json, wait_until
from native_jobs import TRAINER, captures, manifest_of, running_job, statuses, trace_of
from prometheus_client.parser import text_string_to_metric_families

BOTH_OK = {"worker0": "ok", "worker1": "ok"}
# The planted stall is a second; a loaded machine causes shorter ones by itself.
STALLS = {"STEPSCOPE_TRIGGERS": "slow_step", "STEPSCOPE_SLOW_MARGIN": "800ms"}
DEFAULTS = {"STEPSCOPE_TRIGGERS": "", "STEPSCOPE_SLOW_MARGIN": "1h"}


def numbers_of(trace):
    return [step.stats["step_num"] for step in trace.steps]


def test_last_saves_the_past_and_says_how_far_back_it_reached():
    with running_job() as job:
        job.wait_for_steps(60)
        done = stepscope("capture", job.url, "--last", "1h")
        short = job.capture("--last", "200ms")
    assert "the history reached back" in done.stdout
    whole = captures()[0]
    assert all(600 <= worker["window_ms"] < 60_000 for worker in manifest_of(whole)["workers"])
    assert numbers_of(trace_of(whole))[:60] == list(range(60))
    assert numbers_of(trace_of(whole, "worker1"))[0] == 0
    assert short["workers"][0]["window_ms"] in (199, 200)
    assert len(trace_of(short["path"]).steps) <= 20
    counters = {event.name for event in trace_of(whole).events if event.line == "_counters_"}
    assert counters >= {
        "host.process_cpu_percent",
        "host.run_queue_wait_percent",
        "host.resident_bytes",
        "host.disk_written_bytes_per_second",
        "host.network_sent_bytes_per_second",
    }


def test_steps_that_have_left_the_rings_keep_their_time_and_split():
    with running_job(1, {"STEPSCOPE_RING_BYTES": 65536}) as job:
        job.wait_for_steps(250)
        reply = job.capture("--last", "1h")
    trace, (worker,) = trace_of(reply["path"]), reply["workers"]
    assert numbers_of(trace)[:250] == list(range(250))
    assert len(trace.named("forward")) < 200
    assert 0 < worker["detail_ms"] < worker["window_ms"]
    oldest = trace.steps[0]
    assert oldest.stats["input_us"] >= 1000 and oldest.stats["compute_us"] >= 9000
    assert oldest.stats["input_us"] + oldest.stats["compute_us"] <= oldest.duration_ps / 1e6
    assert "input_us" not in trace.steps[-1].stats


def test_a_stall_on_one_worker_saves_all_of_them_once():
    with running_job(env=STALLS) as job:
        job.wait_for_steps(15, rank=1)
        job.have_done("stall", rank=1)
        (capture,) = wait_until(captures, "the capture")
        job.have_done("stall", rank=1)
        wait_until(lambda: len(job.workers()[1]["slow_steps"]) == 2, "the second stall")
        assert "worker1: slow train step" in stepscope("status", job.url).stdout
    assert captures() == [capture]
    manifest = manifest_of(capture)
    assert statuses(manifest) == BOTH_OK
    assert (manifest["trigger"]["kind"], manifest["trigger"]["worker"]) == ("slow_step", "worker1")
    slowest = max(trace_of(capture, "worker1").steps, key=lambda step: step.duration_ps)
    assert slowest.duration_ps >= 1e12
    assert f"train step {slowest.stats['step_num']} on worker1" in manifest["trigger"]["reason"]
    assert f"; saved {capture.resolve()}" in job.warnings()[0]


def test_a_slow_warm_up_is_no_alarm():
    Path("0.stall").touch()
    with running_job(1, STALLS) as job:
        job.wait_for_steps(40)
        assert job.workers()[0]["slow_steps"] == []
    assert captures() == []


def test_a_hang_is_saved_with_its_open_scopes():
    with running_job(env={**DEFAULTS, "STEPSCOPE_HANG_AFTER": "2s"}) as job:
        job.wait_for_steps(3, rank=1)
        job.order("hang", rank=1)
        (capture,) = wait_until(captures, "the capture")
        assert [worker["state"] for worker in job.workers()] == ["running", "stalled"]
    manifest = manifest_of(capture)
    assert statuses(manifest) == BOTH_OK and manifest["trigger"]["kind"] == "hang"
    assert trace_of(capture, "worker1").named("all_reduce")[0].stats == {"unfinished": 1}
    lines = (capture / "worker1.stacks.txt").read_text().splitlines()
    assert [line.split()[0].strip(",") for line in lines[-2:]] == ["train", "all_reduce"]


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_death_leaves_a_capture_of_every_worker(rank, number):
    with running_job(env=DEFAULTS) as job:
        job.wait_for_steps(5, rank)
        os.kill(job.pid(rank), number)
        (capture,) = wait_until(captures, "the capture")
        assert job.finish() == 128 + number
    assert captures() == [capture]
    manifest = manifest_of(capture)
    assert statuses(manifest) == BOTH_OK
    assert manifest["trigger"]["reason"].startswith(f"worker{rank} died of signal {number.value} ")
    assert numbers_of(trace_of(capture, f"worker{rank}"))[:5] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("order", ["fail", "bail"])
def test_an_exit_status_other_than_zero_is_a_death(order):
    with running_job(env=DEFAULTS) as job:
        job.wait_for_steps(5, rank=1)
        job.have_done(order, rank=1)
        assert job.finish() == 7
    (capture,) = captures()
    assert manifest_of(capture)["trigger"]["reason"] == "worker1 exited with status 7"
    verdict = stepscope_json("report", capture, status=None)["verdict"]
    assert (verdict["cause"], verdict["host"]) == ("crash", "worker1")


@pytest.mark.parametrize("chief_is_gone", [False, True])
def test_an_unwritable_logdir_is_told_at_once_and_a_death_goes_to_the_cache(chief_is_gone):
    Path("file").touch()
    with running_job(env=DEFAULTS, logdir="file/logs") as job:
        (warning,) = wait_until(job.warnings, "the warning")
        job.wait_for_steps(5, rank=1)
        if chief_is_gone:
            os.kill(job.agent(0), signal.SIGKILL)
        job.have_done("crash", rank=1)
    spare = Path(os.environ["STEPSCOPE_CACHE_DIR"], "deaths")
    assert "cannot write to the logdir" in warning and str(spare) in warning
    (capture,) = captures(spare)
    assert any(line.endswith(f"; saved {capture}") for line in job.warnings())
    assert statuses(manifest_of(capture)) == ({"worker1": "ok"} if chief_is_gone else BOTH_OK)


def test_checking_the_logdir_leaves_nothing_behind():
    with running_job(1, {**DEFAULTS, "STEPSCOPE_HISTORY": 0}, logdir="new/logs") as job:
        job.wait_for_steps(5)
    assert job.warnings() == [] and not Path("new").exists() and not list(Path().glob(".*"))


def test_workers_that_die_together_share_one_capture():
    with running_job(3, DEFAULTS) as job:
        job.wait_for_steps(5, rank=2)
        for rank in range(3):
            os.kill(job.pid(rank), signal.SIGKILL)
    (capture,) = captures()
    assert statuses(manifest_of(capture)) == {**BOTH_OK, "worker2": "ok"}


def test_a_death_is_saved_on_its_own_node_when_the_chief_is_gone():
    with running_job(env=DEFAULTS) as job:
        job.wait_for_steps(5, rank=1)
        os.kill(job.agent(0), signal.SIGKILL)
        job.have_done("crash", rank=1)
    (capture,) = captures()
    assert statuses(manifest_of(capture)) == {"worker1": "ok"}
    assert "died of signal 6" in manifest_of(capture)["trigger"]["reason"]


def test_a_trainer_killed_with_its_whole_process_group_leaves_a_capture():
    Path("0.hang").touch()
    Path("0.burst").touch()
    with background([TRAINER], DEFAULTS, stderr=subprocess.PIPE) as trainer:
        wait_until(lambda: not Path("0.burst").exists(), "its first step")
        os.killpg(trainer.pid, signal.SIGKILL)
        assert b"; saved " in trainer.communicate()[1]
    (capture,) = captures()
    assert trace_of(capture).named("train")[0].stats["unfinished"] == 1


def test_ctrl_c_and_a_plain_exit_are_no_death():
    with running_job(3, DEFAULTS) as job:
        job.wait_for_steps(3, rank=2)
        os.kill(job.pid(1), signal.SIGINT)
        job.have_done("quit", rank=2)
    assert captures() == []


def test_triggered_captures_keep_to_the_budget_and_spare_a_persons():
    tight = {**STALLS, "STEPSCOPE_TRIGGER_BUDGET_MB": "0.001", "STEPSCOPE_TRIGGER_INTERVAL": "0"}
    with running_job(1, tight) as job:
        job.wait_for_steps(15)
        asked = Path(job.ask("/profile/capture_profile?last=1000&trigger=hang")["path"]).name
        for count in (1, 2):
            job.have_done("stall")
            wait_until(lambda count=count: len(job.warnings()) == count, "the capture")
    assert [capture.name for capture in captures()] == [asked, job.warnings()[1].split("/")[-1]]


def test_a_lasting_slowdown_takes_one_full_capture_if_allowed():
    allowed = {"STEPSCOPE_TRIGGERS": "slowdown", "STEPSCOPE_HANG_AFTER": "200ms"}
    with running_job(1, allowed, step_ms=1) as job:
        job.wait_for_steps(200)
        job.order("dawdle")
        (capture,) = wait_until(captures, "the capture")
        job.wait_for_steps(64)
    assert captures() == [capture]
    manifest = manifest_of(capture)
    assert manifest["trigger"]["kind"] == "slowdown" and "last_ms" not in manifest
    assert "steps on worker0 have slowed from" in manifest["trigger"]["reason"]


def test_status_watches_until_the_job_ends():
    with running_job() as job:
        job.wait_for_steps(3, rank=1)
        direct = json.loads(stepscope("status", job.address(1), "--format", "json").stdout)
        command = [STEPSCOPE, "status", "--watch", "--format", "json"]
        with background(command, job.env, stdout=subprocess.PIPE) as watch:
            first, second = (json.loads(watch.stdout.readline()) for _ in range(2))
            job.finish()
            watch.communicate()
            assert watch.returncode == 0
    assert [worker["name"] for worker in direct["workers"]] == ["worker1"]
    (before,), (after,) = first["workers"][1]["steps"], second["workers"][1]["steps"]
    assert before["count"] < after["count"] == after["number"] + 1
    assert 0 < after["per_second"] <= 100 and after["p95_ms"] >= after["p50_ms"] >= 10
    assert after["split_ms"]["input"] >= 1 and after["split_ms"]["compute"] >= 9


def test_prometheus_reads_the_metrics():
    with running_job() as job:
        job.wait_for_steps(5)
        os.kill(job.agent(1), signal.SIGKILL)
        status, text = job.get("/metrics")
    assert status == 200
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["stepscope_worker_up", "worker0"] == 1
    assert samples["stepscope_worker_up", "worker1"] == 0
    assert samples["stepscope_steps_total", "worker0", "train"] >= 5
    assert samples["stepscope_step_p50_seconds", "worker0", "train"] >= 0.01
    assert samples["stepscope_step_part_seconds", "worker0", "train", "input"] >= 0.001
