"""What a job does routinely is not saved, and does not keep real trouble from being saved.

The times are a tenth or less of real ones, with STEPSCOPE_HANG_AFTER to match.
"""

import os
import re
import signal
import textwrap
import time

import pytest
from harness import wait_until
from native_jobs import captures, manifest_of
from python_jobs import PROGRAM, ask, finish, run

# The planted stalls are a second or more; a loaded machine causes shorter ones by itself.
SLOW = {"STEPSCOPE_TRIGGERS": "", "STEPSCOPE_SLOW_MARGIN": "700ms"}
HANGS = {"STEPSCOPE_TRIGGERS": "hang", "STEPSCOPE_HANG_AFTER": "1500ms"}

PRELUDE = """\
import glob, itertools, os, time, stepscope

def step(number, seconds=0.01, scope="forward"):
    with stepscope.step("train", number), stepscope.Trace(scope):
        time.sleep(seconds)

def work(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass

def wait_for_captures(count):
    while len(glob.glob("logs/plugins/profile/*")) < count:
        time.sleep(0.05)
"""


def saved_by(script, body, env, *options):
    """The trigger of each capture, as (kind, the first number in its reason)."""
    command = script(PRELUDE + textwrap.dedent(body))
    done = finish(PROGRAM, "run", *options, *command, env=env, timeout=90)
    triggers = [manifest_of(capture)["trigger"] for capture in captures()]
    assert done.stderr.count("; saved ") == len(triggers)
    return [(one["kind"], int(re.search(r" (\d+) ", one["reason"])[1])) for one in triggers]


def test_marked_checkpoints_are_no_stall_and_one_just_after_them_is(script):
    body = """
        for number in range(120):
            step(number, *{40: (1, "checkpoint"), 80: (1, "checkpoint"), 85: (1,)}.get(number, ()))
        """
    assert saved_by(script, body, SLOW) == [("slow_step", 85)]


def test_a_checkpoint_that_takes_far_longer_than_the_others_is_a_stall(script):
    body = """
        for number in range(100):
            step(number, *{20: (0.8, "checkpoint"), 60: (4, "checkpoint")}.get(number, ()))
        """
    assert saved_by(script, body, SLOW) == [("slow_step", 60)]


@pytest.mark.parametrize(("env", "seconds"), [(SLOW, 1), (HANGS, 3)])
def test_waiting_for_rank_zeros_checkpoint_is_no_trouble(script, env, seconds):
    body = f"""
        for number in range(60):
            with stepscope.step("train", number):
                time.sleep(0.01)
                if number == 30:
                    open("ready" + os.environ["RANK"], "w").close()
                    with stepscope.Trace("checkpoint"):
                        while len(glob.glob("ready*")) < 2:
                            time.sleep(0.005)
                if number == 31:
                    with stepscope.Trace("checkpoint" if os.environ["RANK"] == "0" else "barrier"):
                        time.sleep({seconds})
        """
    assert saved_by(script, body, env, "--replicas", 2) == []


def test_a_worse_stall_gets_through_the_back_off(script):
    body = """
        for number in range(400):
            step(number, {100: 1, 230: 1, 270: 3}.get(number, 0.01))
        """
    assert saved_by(script, body, SLOW) == [("slow_step", 100), ("slow_step", 270)]


def test_a_pause_at_even_intervals_is_learnt(script):
    body = """
        for number in range(1, 500):
            step(number, 3 if number == 470 else 0.01 if number % 80 else 0.8)
        """
    env = {**SLOW, "STEPSCOPE_TRIGGER_INTERVAL": 0}
    assert [number for _, number in saved_by(script, body, env)] == [80, 160, 470]


def test_a_burst_of_slow_steps_is_not_taken_for_routine(script):
    body = """
        for number in range(60):
            step(number, 1 if 30 <= number < 33 else 0.001)
        """
    assert saved_by(script, body, SLOW) == [("slow_step", 30)]


def test_one_long_pause_does_not_blind_the_hang_trigger(script):
    body = """
        for number in range(300):
            step(number)
            time.sleep({20: 1.3, 200: 3.2}.get(number, 0))
        """
    assert saved_by(script, body, HANGS) == [("hang", 2)]


def test_a_long_pause_that_recurs_is_a_hang_only_the_first_time(script):
    body = """
        for number in range(1, 130):
            step(number)
            time.sleep(0 if number % 40 else 2.5)
        """
    assert len(saved_by(script, body, {**HANGS, "STEPSCOPE_TRIGGER_INTERVAL": 0})) == 1


@pytest.mark.parametrize("after", ["time.sleep(4)", "work(9)"])
def test_what_follows_the_loop_is_no_hang(script, after):
    body = f"""
        def train():
            for number in range(20):
                step(number)
        train()
        {after}
        """
    assert saved_by(script, body, HANGS) == []


def test_a_long_checkpoint_in_the_last_step_is_no_hang(script):
    body = """
        for number in range(20):
            step(number, *((4, "checkpoint") if number == 19 else ()))
        """
    assert saved_by(script, body, HANGS) == []


@pytest.mark.parametrize(
    "body",
    [
        "for number in range(21):\n    step(number)\n    wait_for_captures(number == 20)",
        "for number in range(21):\n    step(number)\nwait_for_captures(1)",
        "for number in range(9):\n    step(number)\ntime.sleep(1.2)\n"
        "for number in range(9):\n    step(number)\n    wait_for_captures(number == 8)",
    ],
    ids=["between steps", "idle for long after the loop", "in a second loop"],
)
def test_a_hang_outside_any_step_is_saved_and_never_healthy(script, body):
    ((kind, seconds),) = saved_by(script, body, HANGS)
    assert kind == "hang" and (seconds > 6) == body.endswith("(1)")
    assert ask("report", "logs", status=None)["verdict"]["cause"] == "hang"


@pytest.mark.parametrize("agent_too", [False, True])
def test_a_suspended_job_is_neither_hung_nor_slow(script, agent_too):
    body = "for number in itertools.count():\n    step(number)\n"
    body += "    if number == 20: print('training', os.getpid(), flush=True)"
    with run(*script(PRELUDE + body), env={**HANGS, **SLOW}) as job:
        job.wait_for_text("training")
        parent = job.process.pid
        with open(f"/proc/{parent}/task/{parent}/children") as file:
            pids = file.read().split() if agent_too else [job.output().split()[1]]

        def worker():
            return ask("status", job.target)["workers"][0]

        for pid in pids:
            os.kill(int(pid), signal.SIGSTOP)
        if not agent_too:
            wait_until(lambda: worker()["state"] == "suspended", "its state")
        time.sleep(2.5)
        for pid in pids:
            os.kill(int(pid), signal.SIGCONT)
        count = worker()["steps"][0]["count"]
        wait_until(lambda: worker()["steps"][0]["count"] > count + 100, "more steps")
        assert worker()["slow_steps"] == []
    assert captures() == []
