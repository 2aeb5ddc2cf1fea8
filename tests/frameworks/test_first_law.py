"""Unchanged scripts under `stepscope run`, with the default triggers on."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import free_port
from native_jobs import captures, manifest_of
from python_jobs import PROGRAM, SITE, ask, event_counts, finish, python_with, run, start

SCRIPTS = Path(__file__).parent / "scripts"
DEFAULTS = {"STEPSCOPE_TRIGGERS": ""}

# The environment, the loop, and an event that only that framework's profiler records, and how often
# in a step.
FRAMEWORKS = {
    "tensorflow": ("TensorFlow", "descend", 1),
    "jax": ("Jax", "PjitFunction(descend)", 2),
    "pytorch": ("PyTorch", "Optimizer.step#SGD.step", 2),
}
each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


def troubled(framework, trouble):
    return python_with(framework), SCRIPTS / "troubled.py", FRAMEWORKS[framework][0], trouble


def triggered():
    triggers = (manifest_of(capture)["trigger"] for capture in captures())
    return [one["reason"] for one in triggers if one["kind"] != "request"]


@each_framework
def test_the_tracer_ends_at_its_budget_and_the_steps_go_on(framework):
    _, op, per_step = FRAMEWORKS[framework]
    with run(*troubled(framework, "none"), env=DEFAULTS) as job:
        job.wait_for_text("training")
        by_time = job.capture("--duration", "3s", "--trace-budget-mb", 4)
        by_steps = job.capture("--steps", 600, "--trace-budget-mb", 4)
        whole = job.capture("--steps", 50)
    for reply in (by_time, by_steps):
        (worker,) = reply["workers"]
        assert "raise it with --trace-budget-mb" in worker["message"]
        assert 0 < worker["ops_steps"] < worker["steps"] - 10
        first, last = (int(word.strip(",")) for word in worker["message"].split()[7:10:2])
        assert last - first + 1 == worker["ops_steps"]
        assert abs(event_counts(reply["path"])[op] / per_step - worker["ops_steps"]) <= 1
        assert ask("report", reply["path"])["steps"][0]["count"] == worker["steps"]
    assert by_steps["workers"][0]["steps"] == 600
    assert whole["workers"][0]["message"] == "" and "ops_steps" not in whole["workers"][0]
    assert triggered() == []


@pytest.fixture
def memory_group():
    """A cgroup below the tests' own, so that every limit on them still binds it."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {controller: path for _, controller, path in lines}
    is_version1 = "memory" in own
    parent = f"memory{own['memory']}" if is_version1 else f".{own['']}"
    group = Path("/sys/fs/cgroup", parent, f"stepscope-test-{os.getpid()}")
    names = ("limit_in_bytes", "usage_in_bytes") if is_version1 else ("max", "current")
    limit, usage = (group / f"memory.{name}" for name in names)
    with suppress(OSError):
        group.mkdir()
    try:
        if not limit.exists():
            pytest.skip("no memory cgroup can be made here")
        yield group / "cgroup.procs", limit, usage
    finally:
        with suppress(OSError):
            group.rmdir()


def test_a_tight_cgroup_lowers_the_budget(memory_group):
    members, limit, usage = memory_group
    inside = ("sh", "-c", 'echo $$ > "$0" && exec "$@"', members)
    with run(*inside, *troubled("pytorch", "none")) as job:
        job.wait_for_text("training")
        limit.write_text(str(int(usage.read_text()) + (40 << 20)))
        (worker,) = job.capture("--steps", 1500, "--trace-budget-mb", 5000)["workers"]
        Path("finish").touch()
        job.wait()
    assert "too little free memory" in worker["message"] and 0 < worker["ops_steps"] < 1500


def test_pytorch_records_no_more_ops_in_a_step_that_never_ends():
    source = (
        "import stepscope, torch\n"
        "ones = torch.ones(2)\n"
        "with stepscope.profile('logs', trace_budget_mb=20):\n"
        "    for _ in range(1_000_000): ones.neg()\n"
        "with stepscope.profile('later'): ones.abs()"
    )
    done = finish(python_with("pytorch"), "-c", source, env={"PYTHONPATH": SITE})
    assert "budget of 20 MB" in done.stderr
    assert 0 < event_counts("logs")["aten::neg"] < 900_000
    assert "aten::abs" in event_counts("later")


@pytest.mark.parametrize(
    ("framework", "trouble"),
    [
        ("pytorch", "raise_in_start"),
        ("pytorch", "raise_in_stop"),
        ("pytorch", "exit_in_export"),
        ("tensorflow", "raise_in_stop"),
        ("jax", "exit_in_stop"),
    ],
)
def test_a_signal_while_the_profiler_switches_reaches_the_script(framework, trouble):
    with run(*troubled(framework, trouble), env=DEFAULTS) as job:
        job.wait_for_text("training")
        reply = job.capture("--steps", 3, status=None)
        assert ("pre-empted" in job.wait()) == trouble.startswith("raise")
    if not trouble.endswith("start"):
        assert FRAMEWORKS[framework][1] in event_counts(reply["path"])
    assert triggered() == []


@each_framework
def test_a_full_tmpdir_is_named_and_the_steps_are_saved(framework, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("mounting a small disk needs root")
    (small := tmp_path / "small").mkdir()
    mounted = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64k x "$0" && exec "$@"')
    command = (PROGRAM, "run", "--port", port := free_port(), *troubled(framework, "none"))
    with start(*mounted, small, *command, port=port, env={"TMPDIR": small}) as job:
        job.wait_for_text("training")
        reply = job.capture("--steps", 400)
        shown = finish(PROGRAM, "capture", job.target, "--steps", 400).stdout
        Path("finish").touch()
        job.wait()
    (worker,) = reply["workers"]
    assert worker["ops_lost"] and "no space left" in worker["message"].lower()
    assert "ops lost" in shown and " ok " not in shown
    assert ask("report", reply["path"])["steps"][0]["count"] == 400


@each_framework
def test_an_uncaught_exception_is_a_crash_at_its_line(framework):
    finish(PROGRAM, "run", *troubled(framework, "nan"), env=DEFAULTS, status=1)
    verdict = ask("report", "logs")["verdict"]
    assert (verdict["cause"], verdict["where"]["function"]) == ("crash", "check_loss")
    assert "AssertionError: the loss is NaN" in verdict["summary"]


def test_only_the_scripts_own_threads_make_a_fork_warn():
    env = {"PYTHONWARNINGS": "default", "OPENBLAS_NUM_THREADS": 1}
    done = finish(PROGRAM, "run", *troubled("pytorch", "fork"), env=env)
    alone = finish(*troubled("pytorch", "fork"), env=env)
    assert done.stdout == alone.stdout and "multi-threaded" not in done.stderr
    minor = int(finish(python_with("pytorch"), "--version").stdout.split(".")[1])
    assert done.stdout.endswith(f"warnings: 0 {int(minor >= 12)}\n")


@pytest.mark.parametrize("period", [20, 100])
def test_a_jax_loop_that_reads_its_loss_now_and_then_raises_no_alarm(period):
    command = (python_with("jax"), SCRIPTS / "jax_queue.py", period)
    env = {**DEFAULTS, "STEPSCOPE_SLOW_MARGIN": "100ms"}

    def alarms_at_the_waits():
        shutil.rmtree("logs", ignore_errors=True)
        done = finish(PROGRAM, "run", *command, env=env)
        assert float(done.stdout) > 0.1, "the wait must be long enough to count as a stall"
        # With so low a margin, a loaded machine makes stalls of its own at other steps.
        return [one for one in triggered() if (int(one.split()[2]) + 1) % period <= 2]

    # Load that rises during a wait makes that a real stall, but not in every run.
    assert any(alarms_at_the_waits() == [] for _ in range(3))


@pytest.mark.parametrize(
    ("version", "graphs", "users_choice", "is_torn_down", "why_not"),
    [
        ("12.8", "none", None, True, None),
        ("13.0", "inductor", None, True, None),
        ("12.4", "none", None, False, "CUDA 12.4"),
        ("12.8", "by_hand", None, False, "their own CUDA graphs"),
        ("12.8", "before_init", None, False, "their own CUDA graphs"),
        ("12.8", "none", "0", False, "TEARDOWN_CUPTI is '0'"),
        ("12.4", "by_hand", "1", True, None),
    ],
)
def test_cupti_is_detached_where_that_is_safe(version, graphs, users_choice, is_torn_down, why_not):
    env = {"PYTHONPATH": SITE, "STEPSCOPE_HTTP_PORT": (port := free_port())}
    env |= {"TEARDOWN_CUPTI": users_choice} if users_choice else {}
    command = (python_with("pytorch"), SCRIPTS / "pretend_cuda.py", version, graphs)
    with start(*command, port=port, env=env) as job:
        job.wait_for_text("training")
        message = job.capture("--steps", 3)["workers"][0]["message"]
        job.tell("")
        (seen,) = (line for line in job.wait().splitlines() if line.startswith("{"))
    assert json.loads(seen) == {"switches_in_a_graph": 0, "teardown": is_torn_down}
    assert (why_not in message and "slower" in message) if why_not else message == ""
