"""Every way in which a script fails is saved, with its cause."""

import pytest
from native_jobs import captures, manifest_of
from python_jobs import PROGRAM, ask, finish

DEFAULTS = {"STEPSCOPE_TRIGGERS": "", "STEPSCOPE_SLOW_MARGIN": "1h"}

TRAINER = """\
import json, os, sys, threading, time, stepscope

def fail():
    {failure}

def train():
    for number in range(30):
        with stepscope.step("train", number):
            time.sleep(0.002)
            if number == 20:
                fail()

{main}
"""

CAUGHT = "try:\n    train()\nexcept {}:\n    {}"


def crash_in(logdir="logs"):
    (capture,) = captures(logdir)
    verdict = ask("report", capture, status=None)["verdict"]
    assert verdict["cause"] == "crash"
    return manifest_of(capture)["trigger"]["reason"], verdict


def train(script, failure, main="train()", status=1):
    command = script(TRAINER.format(failure=failure, main=main))
    done = finish(PROGRAM, "run", *command, env=DEFAULTS, status=status)
    # The script's own output is what it is without us.
    alone = finish(PROGRAM, "run", *command, env={"STEPSCOPE_DISABLE": 1}, status=status)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("stepscope: ")]
    assert lines == alone.stderr.splitlines()


@pytest.mark.parametrize(
    ("failure", "main", "status", "said"),
    [
        ("assert 0, 'loss is NaN'", "train()", 1, "raised AssertionError: loss is NaN"),
        ("bytearray(1 << 60)", "train()", 1, "raised MemoryError"),
        ("json.loads('{')", "train()", 1, "raised JSONDecodeError: Expecting property name"),
        ("sys.exit(3)", "train()", 3, "exited with status 3"),
        ("sys.exit('diverged')", "train()", 1, "exited with status 1: diverged"),
        ("os._exit(1)", "train()", 1, "exited with status 1"),
        ("{}['key']", CAUGHT.format("KeyError", "sys.exit(1)"), 1, "raised KeyError: 'key'"),
        ("{}['key']", "sys.excepthook = lambda *_: None\ntrain()", 1, "raised KeyError: 'key'"),
    ],
)
def test_a_failure_is_saved_with_its_own_innermost_line(script, failure, main, status, said):
    train(script, failure, main, status)
    reason, verdict = crash_in()
    assert reason.startswith(f"worker0 {said}") and reason.endswith(", in fail, script.py:4")
    where = verdict["where"]
    assert (verdict["host"], where["function"], where["line"]) == ("worker0", "fail", 4)
    assert where["file"].endswith("script.py")


def test_an_exit_status_alone_is_a_death(script):
    train(script, "raise SystemExit(2)", status=2)
    assert crash_in()[0] == "worker0 exited with status 2"


def test_an_exception_is_saved_while_another_thread_keeps_the_process(script):
    waits = "while not os.path.exists('logs/plugins/profile'): time.sleep(0.05)"
    main = f"def wait():\n    {waits}\nthreading.Thread(target=wait).start()\ntrain()"
    finish(
        PROGRAM, "run", *script(TRAINER.format(failure="1 / 0", main=main)), env=DEFAULTS, status=1
    )
    assert "raised ZeroDivisionError" in crash_in()[0]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_of_multiprocessing_tells_its_exception(script, method):
    main = (
        "if __name__ == '__main__':\n"
        "    import multiprocessing\n"
        f"    multiprocessing.get_context({method!r}).Process(target=train).start()"
    )
    train(script, "1 / 0", main, status=0)
    assert crash_in()[0].endswith("ZeroDivisionError: division by zero, in fail, script.py:4")


@pytest.mark.parametrize(
    ("failure", "main", "status"),
    [
        ("sys.exit(0)", "train()", 0),
        ("os._exit(0)", "train()", 0),
        ("1 / 0", CAUGHT.format("ZeroDivisionError", "pass"), 0),
        ("sys.exit(1)", CAUGHT.format("SystemExit", "pass"), 0),
        ("raise KeyboardInterrupt", "train()", 130),
        ("raise KeyboardInterrupt", CAUGHT.format("KeyboardInterrupt", "sys.exit(1)"), 1),
    ],
)
def test_these_are_no_death(script, failure, main, status):
    train(script, failure, main, status)
    assert captures() == []


def test_an_exit_that_was_caught_is_not_blamed_for_a_later_death(script):
    main = CAUGHT.format("SystemExit", "fail = lambda: None") + "\ntrain()\nraise SystemExit(5)"
    train(script, "sys.exit('caught')", main, status=5)
    assert crash_in()[0] == "worker0 exited with status 5"


def test_the_clean_up_long_after_a_death_is_not_a_second_one(script):
    command = script(
        """
        import glob, os, signal, time, stepscope

        for number in range(20):
            with stepscope.step("train", number):
                time.sleep(0.002)
        open(os.environ["RANK"], "w").close()
        with stepscope.step("train", 20):
            while len(glob.glob("[01]")) < 2:
                time.sleep(0.01)
            if os.environ["RANK"] == "1":
                time.sleep(0.5)
                raise ValueError("bad batch")
            time.sleep(8)
            os.kill(os.getpid(), signal.SIGKILL)
        """
    )
    env = {**DEFAULTS, "STEPSCOPE_HANG_AFTER": "4s"}
    finish(PROGRAM, "run", "--replicas", 2, *command, env=env, status=1)
    reason, verdict = crash_in()
    assert verdict["host"] == "worker1" and "ValueError: bad batch" in reason


def test_the_exit_functions_still_pass_for_pythons_own(python):
    python(
        """
        import os, pickle, sys, stepscope

        stepscope.init()
        class Holder:
            leave = sys.exit
        for function in (sys.exit, os._exit):
            assert pickle.loads(pickle.dumps(function)) is function
        Holder().leave(0)
        """
    )
