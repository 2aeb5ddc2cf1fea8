"""A run's history, held against the script's own stopwatch."""

import csv
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import BUILD, STEPSCOPE, background, free_port, stepscope, stepscope_json, wait_until

# The script adds up each kind of time itself, and appends the sums to a file when it ends.
LOOP = """
    import json, os, signal, sys, time
    from collections import Counter
    from contextlib import contextmanager
    import stepscope

    spent = Counter()

    @contextmanager
    def timed(use):
        began = time.time()
        yield
        spent[use] += time.time() - began

    def get_batch(seconds):
        time.sleep(seconds)

    def train(step, input_seconds=0.001, seconds=0.01):
        with timed("train"), stepscope.step("train", step):
            spent.setdefault("first_at", time.time())
            get_batch(input_seconds)
            with stepscope.Trace("forward"):
                time.sleep(seconds)
            stepscope.counter("loss", 100 - step)
        spent["last_at"] = time.time()

    def save():
        with timed("checkpoint"), stepscope.Trace("checkpoint"):
            time.sleep(0.4)

    def write_down():
        with open("stopwatch", "a") as file:
            print(json.dumps(spent), file=file)

    stepscope.init()
"""

NO_TRIGGERS = {"STEPSCOPE_TRIGGERS": "none"}


@pytest.fixture
def run(script, with_package):
    # Through `env`, since a sanitized `run` warns a command called python that it has no package.
    def start(source, *options, env=None, through=("env",), **settings):
        command = [*through, *script(LOOP + source)]
        env = {**with_package, **NO_TRIGGERS, **(env or {})}
        return stepscope("run", *options, "--", *command, env=env, **settings)

    return start


def stopwatch():
    return [json.loads(line) for line in Path("stopwatch").read_text().splitlines()]


def history(path="logs", **options):
    found = stepscope_json("history", path, **options)
    assert sum(found["seconds"].values()) == pytest.approx(found["total_seconds"], abs=1e-4)
    return found


def stepping_seconds(found):
    """A loaded machine may stall any step, which the stopwatch takes for training."""
    return found["seconds"]["train"] + found["seconds"]["stalled"]


def events(found, kind):
    return [event for event in found["events"] if event["kind"] == kind]


def within(seconds):
    return pytest.approx(seconds, rel=0.05, abs=0.15)


def test_a_normal_end_leaves_the_seconds_of_the_stopwatch(run):
    done = run(
        """
    with timed("compile"), stepscope.step("train", 0), stepscope.Trace("compile"):
        spent["first_at"] = time.time()
        time.sleep(0.6)
    for step in range(1, 200):
        train(step)
        if step == 120:
            with timed("stalled"):
                time.sleep(1.5)
        if step % 100 == 99:
            save()
            with timed("eval"):
                for batch in range(10):
                    with stepscope.step("eval", batch):
                        time.sleep(0.03)
    with timed("eval"), stepscope.Trace("evaluate"):
        time.sleep(0.5)
    train(200)
    save()
    write_down()
    """
    )
    found, (truth,) = history(), stopwatch()
    assert (found["steps"], found["state"], found["name"]) == (201, "finished", "script.py")
    assert stepping_seconds(found) == within(truth["train"] + truth["stalled"])
    for use in ("eval", "checkpoint", "compile"):
        assert found["seconds"][use] == within(truth[use]), use
    assert found["seconds"]["startup"] == within(truth["first_at"] - found["start_unix_ms"] / 1e3)
    assert found["seconds"]["stalled"] > 1.4
    assert 121 in [event["step"] for event in events(found, "stall")]
    (loss,) = (row for row in found["counters"] if row["counter"] == "loss")
    assert (loss["most"], loss["least"]) == (99, -100)
    assert "201 steps in" in done.stderr and "Verdict: " in done.stderr
    assert "stepscope history logs" in done.stderr and done.stdout == ""

    rows = list(csv.DictReader(stepscope("history", "logs", "--format", "csv").stdout.splitlines()))
    assert [int(row["first_step"]) for row in rows if row["steps"] == "1"] == list(range(201))
    assert "Training stalled" in stepscope("history", "logs").stdout
    (file,) = Path("logs").glob("history/*/*")
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT sum(steps) FROM steps").fetchone() == (201,)


def test_a_run_is_judged_compared_listed_and_removed_like_a_capture(run, python):
    for name, seconds in (("quick", 0.0), ("slow", 0.06)):
        source = f"for step in range(40):\n        train(step, {seconds})\n    write_down()"
        assert run(f"\n    {source}", "--logdir", name, "--quiet").stderr == ""
    report = stepscope_json("report", "slow")
    assert report["hosts"] == ["worker0"] and report["steps"][0]["count"] >= 38
    assert report["steps"][0]["mean_us"] == pytest.approx(stopwatch()[1]["train"] / 40e-6, rel=0.1)
    assert (report["verdict"]["cause"], report["verdict"]["where"]["function"]) == (
        "input",
        "get_batch",
    )
    assert history("slow")["verdict"] == report["verdict"]
    assert stepscope_json("report", "slow", "--steps", "10:19")["steps"][0]["count"] == 10
    assert "needs a capture" in stepscope("report", "slow", "--format", "html", status=1).stderr
    loaded = python("import stepscope; print(stepscope.load('slow').verdict['cause'])")
    assert loaded.stdout == "input\n"

    stepscope("diff", "quick", "slow", "--fail-over", "5%", status=4)
    stepscope("diff", "slow", "quick", "--fail-over", "5%")
    listed = stepscope_json("ls", ".")["runs"]
    assert [(row["run"].split("/")[0], row["steps"]) for row in listed] == [
        ("slow", 40),
        ("quick", 40),
    ]
    Path("slow/history/mine.sqlite").touch()
    stepscope("rm", ".", "--keep", 1, "--yes")
    assert stepscope_json("ls", ".")["runs"] == listed[:1]
    stepscope("rm", ".", listed[0]["run"], "--yes")
    assert os.listdir("slow/history") == ["mine.sqlite"]


def test_a_killed_trainer_loses_no_step_and_its_death_has_the_capture(run):
    source = """
    for step in range(150):
        train(step)
    write_down()
    os.kill(os.getpid(), signal.SIGKILL)
    """
    run(source, env={"STEPSCOPE_TRIGGERS": "death"}, status=137)
    found = history()
    assert (found["steps"], found["state"], found["verdict"]["cause"]) == (150, "failed", "crash")
    assert stepping_seconds(found) == within(stopwatch()[0]["train"])
    (death,) = events(found, "death")
    assert death["step"] == 149 and "worker0 died of signal 9" in death["summary"]
    assert Path("logs/plugins/profile", death["capture"]).is_dir()


def test_what_was_written_outlasts_the_agent_too(script, with_package):
    command = script(LOOP + "\n    for step in range(10**6):\n        train(step)")

    def steps():
        done = stepscope("history", "logs", "--format", "json", status=None)
        return json.loads(done.stdout)["steps"] if done.returncode == 0 else 0

    with background([STEPSCOPE, "run", "--", *command], env=with_package) as job:
        seen = wait_until(lambda: (count := steps()) > 250 and count, "steps in the history")
        for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
            if b"agent" in Path(f"/proc/{child}/cmdline").read_bytes().split(b"\0"):
                os.kill(int(child), signal.SIGKILL)
                break
        else:
            pytest.fail("the job has no agent")
        os.killpg(job.pid, signal.SIGKILL)
    found = history()
    assert found["steps"] >= seen and found["state"] in ("running", "silent")


RESUMING = """
    resumes = os.path.exists("stopwatch")
    for step in range(60 if resumes else 0, 160):
        if step == 60 and not resumes:
            save()
            spent["kept"] = spent["train"]
        if step == 100 and not resumes:
            write_down()
            raise RuntimeError("the link is down")
        train(step - 60 * resumes * RENUMBERS)
    write_down()
"""


def check_restart(found):
    first, second = stopwatch()
    assert (found["steps"], found["repeated_steps"], found["restarts"]) == (160, 40, 1)
    assert found["state"] == "finished" and found["verdict"]["cause"] != "crash"
    lost = second["first_at"] - first["last_at"] + first["train"] - first["kept"]
    assert stepping_seconds(found) + found["seconds"]["restart"] == within(
        first["kept"] + second["train"] + lost
    )
    assert found["seconds"]["restart"] == within(lost) or events(found, "stall")
    assert "RuntimeError: the link is down" in events(found, "death")[0]["summary"]
    assert "40 steps done twice" in events(found, "restart")[0]["summary"]


@pytest.mark.parametrize("renumbers", [0, 1])
def test_a_launchers_restart_joins_the_run(run, renumbers):
    retry = ["sh", "-c", '"$@" || { sleep 1; "$@"; }', "sh"]
    run(RESUMING.replace("RENUMBERS", str(renumbers)), through=retry)
    check_restart(history())


def test_a_requeue_joins_the_run_and_another_run_of_the_job_does_not(run):
    source = RESUMING.replace("RENUMBERS", "0")
    run(source, env={"SLURM_JOB_ID": 7}, status=1)
    run(source, env={"SLURM_JOB_ID": 7, "SLURM_RESTART_COUNT": 1})
    check_restart(history())
    run("\n    train(0)", env={"SLURM_JOB_ID": 7})
    assert [row["steps"] for row in stepscope_json("ls", "logs")["runs"]] == [1, 160]


def test_the_chief_keeps_the_steps_of_a_node_that_shares_no_storage(script, with_package):
    command = script(
        LOOP
        + """
    for step in range(10**6):
        train(step, seconds=0.01 if os.environ["RANK"] == "0" else 0.1)
        if os.path.exists("finish"):
            break
    """
    )
    apart = ["sh", "-c", 'STEPSCOPE_LOGDIR="$PWD/disk$RANK" exec "$@"', "sh", *command]

    def workers():
        done = stepscope("history", "disk0", "--format", "json", status=None)
        rows = json.loads(done.stdout)["workers"] if done.returncode == 0 else []
        return [row["worker"] for row in rows if row["steps"] > 20]

    job = [STEPSCOPE, "run", "--replicas", 2, "--port", free_port(), "--", *apart]
    with background(job, env={**with_package, **NO_TRIGGERS}) as process:
        assert wait_until(lambda: len(found := workers()) == 2 and found, "both workers") == [
            "worker1",
            "worker0",
        ]
        Path("finish").touch()
        assert process.wait(60) == 0


def test_a_slowdown_a_leak_and_a_lost_loss_are_events(run):
    done = run(
        """
    kept, began = [], time.time()
    for step in range(10**6):
        if (seconds := time.time() - began) < 4:
            spent["quick_steps"] += 1
        elif seconds > 10 and step > spent["quick_steps"] + 50:
            break
        train(step, 0.001 if seconds < 4 else 0.08, 0.02)
        while len(kept) < 20 * (time.time() - began):
            kept.append(b"x" * 2**20)
    stepscope.counter("loss", float("nan"))
    write_down()
    """
    )
    found = history()
    slowdown = events(found, "slowdown")[-1]
    assert abs(slowdown["step"] - stopwatch()[0]["quick_steps"]) <= 8
    assert "get_batch" in slowdown["summary"] and slowdown["summary"] in done.stderr
    assert "runs out in about" in events(found, "memory")[0]["summary"]
    assert '"loss" on worker0 became NaN' in events(found, "not_finite")[0]["summary"]


@pytest.mark.parametrize("replicas", [1, 2])
def test_capture_steps_takes_just_those_steps_of_every_worker(run, replicas):
    source = "\n    for step in range(15, 36):\n        train(step, seconds=0.001)"
    done = run(source, "--capture-steps", "20:30", "--replicas", replicas)
    assert "--capture-steps saved /" in done.stderr
    for only in ([], ["--steps", "20:30"]):
        rows = stepscope_json("report", "logs", *only)["steps"]
        assert [row["count"] for row in rows] == [11] * replicas
    assert len(events(history(), "capture")) == 1


def test_the_wait_for_capture_steps_is_not_charged_to_the_script(run):
    source = """
    for step in range(40):
        with stepscope.step("train", step):
            get_batch(0.01)
    """
    run(source, "--capture-steps", "20:30")
    first = stepscope_json("report", "logs/history", "--tool", "stacks")["rows"][0]
    assert first["function"] == "get_batch" and first["percent"] > 80


def test_capture_steps_of_a_c_program_or_out_of_reach(run):
    trainer = ["--", BUILD / "tests/trainer", 40, 1]
    stepscope("run", "--capture-steps", "20:30", "--logdir", "c", *trainer, env=NO_TRIGGERS)
    assert stepscope_json("report", "c/plugins", "--steps", "20:30")["steps"][0]["count"] == 11
    assert "steps went from 0 to 0" in run("\n    train(0)", "--capture-steps", "5:9").stderr
    assert "such as 20:30" in run("", "--capture-steps", "9:5", status=2).stderr


def test_a_report_says_when_its_capture_is_older_than_the_newest_run(run):
    run("\n    for step in range(40):\n        train(step)", "--capture-steps", "20:30")
    assert stepscope("report", "logs").stderr == ""
    (capture,) = Path("logs/plugins/profile").iterdir()
    capture.rename(capture.with_name("2020_01_01_00_00_00"))
    assert "older than the newest run, which is logs/history/" in stepscope("report", "logs").stderr
    assert stepscope("report", "logs/plugins/profile/2020_01_01_00_00_00").stderr == ""


def test_a_logdir_that_cannot_be_written_costs_one_warning(run):
    Path("file").touch()
    done = run("\n    for step in range(300):\n        train(step)", "--logdir", "file/logs")
    assert len(done.stderr.splitlines()) == 1 and "file/logs" in done.stderr
    Path("logs").mkdir()
    Path("logs/history").touch()
    done = run("\n    for step in range(300):\n        train(step)")
    assert len(done.stderr.splitlines()) == 1 and "history is not being saved" in done.stderr


def test_no_secret_is_kept_and_the_history_can_be_turned_off(script, with_package):
    command = [*script(LOOP + "\n    for step in range(100):\n        train(step)")]
    command += ["--api-key", "s3cret", "--hf_token=s3cret", "db://me:s3cret@h/p", "--max-tokens=9"]
    env = {**with_package, **NO_TRIGGERS, "WANDB_API_KEY": "s3cret", "STEPSCOPE_TOKEN": "s3cret"}
    stepscope("run", "--", *command, env={**env, "STEPSCOPE_HISTORY": 0})
    assert not Path("logs").exists()
    stepscope("run", "--", *command, env=env)
    facts = history()["facts"]
    assert facts["command"].endswith("--api-key *** --hf_token=*** db://***@h/p --max-tokens=9")
    assert facts["python"] == f"3.{sys.version_info.minor}" and facts["cpu"]
    assert all(b"s3cret" not in file.read_bytes() for file in Path("logs").glob("history/*/*"))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("PRAGMA user_version = 9", "its format is version 9"),
        ("UPDATE steps SET worker = 5", 'a row of "steps" makes no sense'),
        ("UPDATE steps SET end_ns = -1", 'a row of "steps" makes no sense'),
        ("DROP TABLE frames", "no such table: frames"),
    ],
)
def test_a_damaged_file_is_named_and_the_others_are_read(run, change, complaint):
    run("\n    train(0)")
    (file,) = Path("logs").glob("history/*/*")
    whole = file.read_bytes()
    edit = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    subprocess.run([sys.executable, "-c", edit, file, change], check=True)
    assert complaint in stepscope("history", "logs", status=1).stderr
    assert complaint in stepscope("report", "logs", status=1).stderr
    file.with_name("00000000-00000000.sqlite").write_bytes(whole)
    found = history(status=3)
    assert found["steps"] == 1 and complaint in found["warnings"][0]
