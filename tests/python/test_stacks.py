"""The sampler and what is made of its samples, against each script's own stopwatch."""

import json
import os
import platform
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import STEPSCOPE, background, free_port, stepscope, stepscope_json
from protos import Trace
from python_jobs import ask, finish, run, start
from stack_jobs import capture_when_done, functions_of, line_of, stacks_of, write_script

FAST = {"STEPSCOPE_SAMPLE_HZ": 500}

LOOP = """
    import stepscope

    def forward():
        time.sleep(0.005)

    def train(extra, seconds=2.5):
        stepscope.init()
        for number in itertools.count():
            with stepscope.step("train", number):
                with timed("forward"):
                    forward()
                with timed("extra"):
                    extra(number)
            if sum(spent.values()) > seconds and number > 40:
                finish()
                break
    """


@pytest.fixture
def profile_of(with_package):
    """Runs LOOP with more source under the sanitized agent. Gives script, capture and shares."""

    def profile(source, env=None, prefix=()):
        script, port = write_script(LOOP + source), free_port()
        env = {**with_package, **FAST, "STEPSCOPE_HTTP_PORT": port, **(env or {})}
        with start(*prefix, sys.executable, script, port=port, env=env) as job:
            path, shares = capture_when_done(job)
            job.tell("")
            assert "Sanitizer" not in job.wait()
        return script, path, shares

    return profile


SLOW_LOGGER = """
    def log_metrics(number):
        json.dumps(number)
        time.sleep(0.015)  # slow

    train(log_metrics)
    """


def test_the_past_names_a_slow_function_its_line_and_its_cost(profile_of):
    script, path, shares = profile_of(SLOW_LOGGER)
    verdict = stepscope_json("report", path)["verdict"]
    line = line_of(script, "slow")
    assert verdict["cause"] == "host" and f"in log_metrics, train.py:{line} " in verdict["summary"]
    assert verdict["where"] == {"function": "log_metrics", "file": str(script), "line": line}
    assert verdict["percent"] == pytest.approx(shares["extra"], abs=5)

    stepscope("summarize", path, "--shard", "0/1", "-o", "shards")
    assert stepscope_json("merge", "shards")["verdict"] == verdict
    for kind, name in (("chrome", "w.trace.json"), ("xplane", "w.xplane.pb")):
        Path(kind).mkdir()
        stepscope("export", path, "--to", kind, "-o", f"{kind}/{name}")
        assert stepscope_json("report", kind)["verdict"]["where"] == verdict["where"]


def test_samples_are_ordinary_events_that_nest(profile_of):
    script, path, _ = profile_of(SLOW_LOGGER)
    events = Trace((Path(path) / "worker0.xplane.pb").read_bytes()).events
    assert stepscope_json("report", path)["events"] == len(events)
    frame = next(e for e in events if e.name == f"log_metrics ({script}:{line_of(script, 'slow')})")
    inside = [
        e for e in events if e.line == frame.line and frame.start_ps <= e.start_ps < frame.end_ps
    ]
    assert frame.line == "main thread (Python stacks)"
    assert inside[-1].name.startswith("[") and inside[-1].end_ps == frame.end_ps


def test_a_loop_with_nothing_but_its_model_has_no_culprit(profile_of):
    _, path, _ = profile_of("train(lambda number: None)")
    verdict = stepscope_json("report", path)["verdict"]
    assert verdict["cause"] in ("none", "unknown") and verdict["where"] is None


def test_with_no_sign_of_a_model_the_largest_function_is_only_mentioned(profile_of):
    _, path, _ = profile_of("""
    def forward(): pass
    def crunch(number): time.sleep(0.01)
    train(crunch)
    """)
    verdict = stepscope_json("report", path)["verdict"]
    assert (verdict["cause"], verdict["where"]) == ("unknown", None)
    assert "in crunch, train.py" in verdict["evidence"]


@pytest.mark.parametrize(
    ("cause", "function", "source"),
    [
        (
            "input",
            "get_batch",
            "def get_batch(number):\n        time.sleep(0.01)\n    train(get_batch)",
        ),
        (
            "input",
            "stream",
            "def stream():\n        while True:\n            time.sleep(0.01)\n            yield\n"
            "    import functools\n    train(functools.partial(next, stream()))",
        ),
        (
            "checkpoint",
            "save_checkpoint",
            "def save_checkpoint(number):\n        time.sleep(0.1 * (number % 10 == 9))\n"
            "    train(save_checkpoint)",
        ),
    ],
)
def test_a_function_that_loads_or_saves_takes_its_part(profile_of, cause, function, source):
    _, path, shares = profile_of(source)
    verdict = stepscope_json("report", path)["verdict"]
    assert (verdict["cause"], verdict["where"]["function"]) == (cause, function)
    assert verdict["percent"] == pytest.approx(shares["extra"], abs=5)


def test_a_generator_that_a_logger_uses_is_no_input(profile_of):
    _, path, _ = profile_of("""
    def tensors():
        time.sleep(0.015)
        yield

    def log_weights(number):
        list(tensors())

    train(log_weights)
    """)
    verdict = stepscope_json("report", path)["verdict"]
    assert (verdict["cause"], verdict["where"]["function"]) == ("host", "tensors")
    assert "called from log_weights" in verdict["evidence"]


def test_a_background_threads_input_is_no_loss(profile_of):
    _, path, _ = profile_of("""
    def prefetch():
        while True:
            with stepscope.Trace("input"):
                time.sleep(0.01)

    threading.Thread(target=prefetch, daemon=True).start()
    train(lambda number: None)
    """)
    assert stepscope_json("report", path)["verdict"]["causes"] == []


def test_a_thread_that_keeps_the_gil_is_named(profile_of):
    _, path, _ = profile_of("""
    def compress_logs():
        while True: pass

    sys.setswitchinterval(0.02)
    threading.Thread(target=compress_logs, daemon=True).start()
    train(lambda number: None)
    """)
    verdict = stepscope_json("report", path)["verdict"]
    assert (verdict["cause"], verdict["where"]["function"]) == ("host", "compress_logs")
    assert functions_of(path)["forward"]["gil_wait_percent"] > 30


def test_samples_belong_to_their_scope_and_slow_steps_are_set_against_the_rest(profile_of):
    _, path, _ = profile_of("""
    def plot():
        time.sleep(0.2)

    def sometimes(number):
        if number % 20 == 10:
            with stepscope.Trace("pictures"):
                plot()

    train(sometimes)
    """)
    tables = stacks_of(path)
    assert [row["scope"] for row in tables["lines"] if row["function"] == "plot"] == ["pictures"]
    assert (tables["slow"][0]["function"], tables["slow"][0]["typical_ms"]) == ("plot", 0)
    assert "plot" not in str(stacks_of(path, "--steps", "11:29")["rows"])


def test_one_rank_is_set_against_the_rest():
    script = write_script(
        LOOP
        + """
    def upload(number):
        time.sleep(0.02 * (os.environ["RANK"] == "1"))

    train(upload)
    """
    )
    with run(sys.executable, script, options=("--replicas", 3)) as job:
        job.wait_for_text("shares", 3)
        path = job.capture("--last", "10m")["path"]
    first = stacks_of(path)["ranks"][0]
    assert (first["host"], first["function"]) == ("worker1", "upload")
    assert ask("report", path)["verdict"]["host"] == "worker1"


def test_code_that_is_freed_does_not_lend_its_name_to_the_next(profile_of):
    _, path, _ = profile_of("""
    def by_turns(number):
        name = "long" if number % 2 else "none"
        names = {"time": time}
        source = f"def {name}():\\n  time.sleep({0.02 * (number % 2)})"
        exec(compile(source, f"{name}.py", "exec"), names)
        names.pop(name)()
        time.sleep(0.003)

    train(by_turns)
    """)
    found = functions_of(path)
    assert found["long"]["percent"] > 5 * found.get("none", {"percent": 0})["percent"]


def test_a_frequent_stack_keeps_its_name_while_the_history_is_renewed(profile_of):
    _, path, _ = profile_of("""
    import random

    def wander(depth):
        if depth == 0:
            time.sleep(0.01)
        elif random.random() < 0.5:
            wander(depth - 1)
        else:
            wander(depth - 1)

    def steady():
        time.sleep(0.01)

    def by_turns(number):
        wander(800)  # Each such stack is new, so the history is soon full.
        steady()

    train(by_turns)
    """)
    found = functions_of(path)
    assert found["steady"]["ms_per_step"] > 0.75 * found["wander"]["ms_per_step"]


def assert_has_no_stacks(path, reason):
    report = stepscope_json("report", path)
    assert report["steps"][0]["count"] > 30 and "stacks" not in report["tools"]
    assert any("has no Python stacks" in note and reason in note for note in report["notes"])


def test_sampling_can_be_turned_off_and_the_report_and_the_doctor_say_so(profile_of):
    off = {"STEPSCOPE_SAMPLE_HZ": 0}
    assert_has_no_stacks(profile_of(SLOW_LOGGER, off)[1], "STEPSCOPE_SAMPLE_HZ is 0")
    assert "STEPSCOPE_SAMPLE_HZ is 0" in stepscope("doctor", env=off, status=None).stdout


# Root may read any process, unless it gives that right up.
AS_PLAIN_USER = ("setpriv", "--bounding-set=-all") if os.geteuid() == 0 else ()
NOT_DUMPABLE = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\n    "


def test_it_needs_no_privilege(profile_of):
    assert "log_metrics" in functions_of(profile_of(SLOW_LOGGER, prefix=AS_PLAIN_USER)[1])


def test_where_reading_is_refused_the_job_runs_on_and_the_report_says_why(profile_of):
    _, path, _ = profile_of(NOT_DUMPABLE + SLOW_LOGGER, prefix=AS_PLAIN_USER)
    assert_has_no_stacks(path, "reading its memory is refused")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the call's number is x86-64's")
def test_a_container_that_bans_the_system_call_is_read_through_proc(profile_of):
    _, path, _ = profile_of(
        """
    import ctypes, struct
    READV, EPERM, ALLOW = 310, 0x50001, 0x7FFF0000
    rules = [(0x20, 0, 0, 0), (0x15, 0, 1, READV), (6, 0, 0, EPERM), (6, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0
    assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0
    """
        + SLOW_LOGGER
    )
    assert "log_metrics" in functions_of(path)


def test_under_yama_the_trainer_and_its_workers_let_the_agent_in():
    standin = Path(__file__).with_name("yama_standin.c")
    finish("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", standin, "-o", "yama.so")
    script = write_script(
        LOOP
        + """
    import multiprocessing

    def early():
        while True:
            time.sleep(0.01)
            time.sleep(0.01)

    def late():
        early()

    def fork(function):
        multiprocessing.get_context("fork").Process(target=function, daemon=True).start()

    fork(early)
    train(lambda number: number == 1 and fork(late), seconds=4)
    """
    )
    with run(sys.executable, script, env={"LD_PRELOAD": Path("yama.so").resolve()}) as job:
        path, _ = capture_when_done(job)
    children = functions_of(path, "child")
    assert "forward" in functions_of(path)
    assert children["early"]["total_percent"] > 1.3 * children["late"]["total_percent"] > 0


@contextmanager
def plain_job(source):
    """One that never loads us."""
    command = [sys.executable, write_script(source)]
    with background(command, stdout=subprocess.PIPE, stdin=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        yield process


PLAIN_LOOP = """
    def get_batch():
        time.sleep(0.06)

    def forward():
        time.sleep(0.04)

    print("training", flush=True)
    starts = []
    while not os.path.exists("stop"):
        starts.append(time.perf_counter())
        get_batch()
        forward()
    print((starts[-1] - starts[0]) / (len(starts) - 1) * 1e6, flush=True)
    """


def test_attach_gives_stacks_counters_and_the_steps_that_the_stacks_show():
    with plain_job(PLAIN_LOOP) as job:
        reply = stepscope_json("attach", job.pid, "--duration", "3s", "--logdir", "there")
        Path("stop").touch()
        step_us = float(job.stdout.readline())
        assert job.wait(60) == 0
    report = stepscope_json("report", "there")
    assert Path(reply["path"]).samefile(report["path"])
    (steps,) = report["steps"]
    assert steps["source"] == "inferred" and steps["mean_us"] == pytest.approx(step_us, rel=0.1)
    assert report["verdict"]["cause"] == "input"
    assert report["verdict"]["where"]["function"] == "get_batch"
    assert "host.resident_bytes" in json.dumps(report["counters"])


@pytest.mark.parametrize("pause", ["0.0003", "random.expovariate(50)"])
def test_attach_makes_no_steps_of_a_loop_that_is_too_quick_or_uneven(pause):
    source = f"""
    import random
    def first(): time.sleep({pause})
    def second(): time.sleep({pause})
    print("training", flush=True)
    while True:
        first()
        second()
    """
    with plain_job(source) as job:
        stepscope("attach", job.pid, "--duration", "2s", "--rate", 200)
    assert stepscope_json("report", "logs")["steps"] == []
    assert {"first", "second"} <= set(functions_of("logs"))


@pytest.mark.parametrize("ends", ["the job", "the command"])
def test_attach_keeps_what_it_has_when_it_ends_early(ends):
    with plain_job(PLAIN_LOOP) as job:
        command = [STEPSCOPE, "attach", job.pid, "--duration", "10m"]
        with background(command, stderr=subprocess.PIPE, text=True) as attach:
            attach.stderr.readline()
            stepscope("attach", job.pid, "--duration", "1s", "--logdir", "other")
            (job if ends == "the job" else attach).send_signal(signal.SIGINT)
            assert attach.wait(60) == 0
    assert "get_batch" in functions_of("logs")


def test_attach_says_why_it_cannot():
    with background(["sleep", "100"]) as other:
        assert "does not run CPython" in stepscope("attach", other.pid, status=1).stderr
    assert f"no process {other.pid}" in stepscope("attach", other.pid, status=1).stderr
    assert "not a process id" in stepscope("attach", "python", status=2).stderr
    assert not Path("logs").exists()
