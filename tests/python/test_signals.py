"""Under `stepscope run`, a job hears the signals that it would hear without us."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import background, wait_until
from native_jobs import captures, manifest_of
from python_jobs import PROGRAM, run, step_counts

# The wake-up descriptor gets a byte for each delivery, whereas handlers may be merged.
LISTENER = """
    import itertools, os, signal, time, stepscope

    rank = os.environ.get("RANK", "0")
    heard = os.open(f"{rank}.heard", os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK)
    signal.set_wakeup_fd(heard)
    for name in "TERM USR1 USR2 HUP INT QUIT ALRM XCPU WINCH RTMIN".split():
        signal.signal(getattr(signal, "SIG" + name), lambda *_: None)
    for number in itertools.count():
        with stepscope.step("train", number):
            time.sleep(0.005)
        if number == 5:
            print("training", os.getpid(), flush=True)
        if os.path.exists("finish"):
            break
    """


@contextmanager
def listening(script, replicas=0, env=None):
    options = ("--replicas", replicas) if replicas else ()
    with run(*script(LISTENER), options=options, env=env) as job:
        job.wait_for_text("training", max(replicas, 1))
        job.trainer = int(job.output().split()[1])
        try:
            yield job
        finally:
            Path("finish").touch()


def family_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family_of(int(child)))]


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def matching(pid, text):
    """Those of our own processes that `pkill -f` would find."""
    return [one for one in family_of(pid) if text in Path(f"/proc/{one}/cmdline").read_text()]


SENDERS = {
    "to run": lambda pid: [pid],
    "to the group": lambda pid: [-pid],
    "to every process": family_of,
    "to every process, backwards": lambda pid: family_of(pid)[::-1],
    "by the script's name": lambda pid: matching(pid, "script.py"),
    "by our name": lambda pid: matching(pid, "stepscope\0"),
}


@pytest.mark.parametrize("replicas", [0, 2])
@pytest.mark.parametrize("sender", SENDERS)
def test_each_signal_is_heard_once_and_the_agent_lives_on(script, sender, replicas):
    names = ("TERM", "USR1", "USR2", "HUP", "INT", "QUIT", "ALRM", "XCPU", "RTMIN", "TERM")
    numbers = [getattr(signal, f"SIG{name}") for name in names]
    files = [Path(f"{rank}.heard") for rank in range(max(replicas, 1))]

    def wait_for(number):
        wait_until(lambda: all(file.read_bytes()[-1:] == bytes([number]) for file in files), number)

    with listening(script, replicas) as job:
        for number in numbers:
            for target in SENDERS[sender](job.process.pid):
                os.kill(target, number)
            wait_for(number)
        # This one is passed on after any duplicate would have been.
        job.process.send_signal(signal.SIGWINCH)
        wait_for(signal.SIGWINCH)
        assert step_counts(job.capture("--steps", 2)["path"])["worker0", "train"] == 2
        Path("finish").touch()
        assert "stepscope:" not in job.wait()
    for file in files:
        assert list(file.read_bytes()) == [*numbers, signal.SIGWINCH]


def test_killing_run_kills_the_trainer_and_its_death_is_saved(script):
    with listening(script, env={"STEPSCOPE_TRIGGERS": ""}) as job:
        family = family_of(job.process.pid)
        job.process.kill()
        wait_until(lambda: {state_of(pid) for pid in family} == {"Z"}, "every process to end")
    (capture,) = captures()
    assert "died of signal 9" in manifest_of(capture)["trigger"]["reason"]


def test_a_signal_to_every_process_that_ends_the_job_is_saved_before_run_returns(script):
    command = script(LISTENER.replace("TERM ", ""))
    with run(*command, env={"STEPSCOPE_TRIGGERS": ""}) as job:
        job.wait_for_text("training")
        for pid in family_of(job.process.pid)[::-1]:
            os.kill(pid, signal.SIGTERM)
        assert job.process.wait() == 128 + signal.SIGTERM
        (capture,) = captures()
    assert "died of signal 15" in manifest_of(capture)["trigger"]["reason"]


@pytest.mark.parametrize("to_the_group", [False, True])
def test_run_stops_and_continues_with_the_job(to_the_group):
    # In a group of its own but in our session, as a shell starts it. An orphaned one never stops.
    command = [PROGRAM, "run", "sh", "-c", "echo $$; read line"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=os.setpgrp
    ) as process:
        both = (process.pid, int(process.stdout.readline()))
        wait_until(lambda: len(family_of(process.pid)) == 3, "run to be ready")
        try:
            for number, state in ((signal.SIGTSTP, "T"), (signal.SIGCONT, "S")):
                os.kill(-process.pid if to_the_group else process.pid, number)
                wait_until(lambda state=state: {state_of(pid) for pid in both} == {state}, state)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_the_job_inherits_the_callers_mask_and_ignored_signals():
    show = ("grep", "^Sig[BI]", "/proc/self/status")
    caller = ("env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1")
    outputs = []
    for prefix in ((), (PROGRAM, "run", "--")):
        with background([*caller, *prefix, *show], stdout=subprocess.PIPE) as process:
            outputs.append(process.communicate()[0])
    assert outputs[0] == outputs[1] and b"SigBlk:\t0000000000000200" in outputs[0]


@pytest.mark.parametrize(
    "handler",
    [
        "def handler(number, frame): raise Preempted",
        "def handler(*details): signal.signal(signal.SIGUSR1, signal.SIG_DFL); raise Preempted",
        "def handler(number, frame): del number, frame; raise Preempted",
    ],
)
@pytest.mark.parametrize("moment", ["setup", "start", "stop", "__str__"])
def test_a_handlers_exception_gets_through_our_code(python, handler, moment):
    done = python(
        f"""
        import signal, stepscope

        class Preempted(RuntimeError): pass
        {handler}
        signal.signal(signal.SIGUSR1, handler)

        @stepscope.register_plugin
        class Mine(stepscope.Plugin):
            name, needs_training_thread = "mine", True
            def start(self, *arguments): pass
            def {moment}(self, *arguments): signal.raise_signal(signal.SIGUSR1)

        try:
            stepscope.init("mine")
            with stepscope.profile(), stepscope.step("train", 0, plugin=Mine()):
                pass
        except Preempted:
            print("heard")
        """
    )
    assert done.stdout == "heard\n"
