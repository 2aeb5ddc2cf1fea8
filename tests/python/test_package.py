import json
import signal
from pathlib import Path

from harness import free_port, stepscope, stepscope_json, wait_until
from python_jobs import event_counts, start, step_counts


def events_named(name):
    stepscope("export", "logs", "--to", "chrome", "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    Path("trace.json").unlink()
    return [event for event in events if event.get("name") == name]


def test_importing_changes_nothing(python):
    python(
        """
        import atexit, gc, logging, os, sys, threading

        def state():
            return (dict(os.environ), list(sys.meta_path), list(gc.callbacks), atexit._ncallbacks(),
                    threading.active_count(), os.listdir("/proc/self/fd"), os.listdir())

        before = state()
        import stepscope
        from stepscope import cloud_profiler
        with stepscope.Trace("train", step_num=1, _r=1):
            stepscope.counter("loss", 1)
        assert state() == before
        assert not {"numpy", "tensorflow", "jax", "torch"} & set(sys.modules)
        """,
        env={"CLUSTER_SPEC": "{", "TF_CONFIG": "{"},
    )


def test_steps_scopes_and_arguments_are_captured(python):
    done = python(
        """
        import gc, stepscope
        from stepscope import Trace

        class Unprintable:
            def __str__(self):
                raise RuntimeError

        with stepscope.profile("logs") as capture:
            for number in range(3):
                with Trace("train", step_num=number, _r=1), stepscope.step("train", number):
                    stepscope.counter("loss", 0.5)
            with stepscope.step("eval", 0, split="test"):
                pass
            with stepscope.Trace(name="odd", count=3, rate=0.5, huge=2**70, flag=True) as scope:
                scope.set_metadata(path="caf\\udce9", broken=Unprintable())
            stepscope.Trace("dropped")
            stepscope.instant("moment")
            garbage = [[] for _ in range(300_000)]
            gc.collect()
        print(capture.path)
        """
    )
    path = done.stdout.strip()
    assert step_counts(path) == {("worker0", "train"): 3, ("worker0", "eval"): 1}
    assert {"moment", "python_gc"} <= set(event_counts(path))
    assert "dropped" not in event_counts(path)
    assert events_named("eval")[0]["args"]["split"] == "test"
    assert events_named("odd")[0]["args"] == {
        "count": 3,
        "rate": 0.5,
        "huge": str(2**70),
        "flag": "True",
        "path": "caf\\udce9",
        "broken": "(unprintable)",
    }


def test_more_threads_and_step_names_than_are_followed(python):
    done = python(
        """
        import threading, stepscope

        def work(together):
            with stepscope.Trace("work"):
                together.wait()

        with stepscope.profile("logs"):
            for index in range(40):
                with stepscope.step(f"loop_{index}", 0), stepscope.Trace("x" * 5000):
                    pass
            together = threading.Barrier(1100)
            threads = [threading.Thread(target=work, args=(together,)) for _ in range(1100)]
            for action in (threading.Thread.start, threading.Thread.join):
                list(map(action, threads))
        """
    )
    assert done.stderr.count("threads") == 1
    rows = stepscope_json("report", "logs", "--tool", "events", status=None)["rows"]
    counts = {row["name"]: row["count"] for row in rows}
    assert 1020 < counts["work"] < 1024 and counts["x" * 4096] == 40
    assert all(f"loop_{index}" in counts for index in range(40))


def test_wrong_calls_raise_and_scopes_leak_nothing(python):
    python(
        """
        import sys, stepscope

        for call in ("Trace()", "Trace('a', 'b')", "Trace(x=1)", "step('a')", "step('a', 'b')",
                     "counter('a', 'b')", "Scope()", "Trace('a').set_metadata(1)"):
            try:
                eval(call, vars(stepscope))
            except TypeError:
                continue
            raise SystemExit(call)

        stepscope.init()
        name, value = "".join(["tr", "ain"]), object()
        def use():
            for number in range(5000):
                with stepscope.Trace(name, step_num=number, value=value) as scope:
                    scope.set_metadata(more=value)
                stepscope.Trace(name=name, value=value).cancel()
                stepscope.step(name, number)
            return sys.getrefcount(name), sys.getrefcount(value), sys.getallocatedblocks() // 2000
        first, second = use(), use()
        assert first[:2] == second[:2] and second[2] - first[2] <= 1
        """
    )


def test_the_decorator_keeps_each_kind_of_function(python):
    python(
        """
        import asyncio, inspect, stepscope

        @stepscope.trace
        def plain(value):
            "Doubles."
            return 2 * value

        @stepscope.trace("reader", shard=1)
        def batches():
            try:
                assert (yield 1) == "sent"
                yield 2
            except KeyError:
                yield 3

        @stepscope.trace()
        async def fetch():
            return 4

        with stepscope.profile():
            assert plain(2) == 4 and plain.__doc__ == "Doubles."
            generator = batches()
            assert (next(generator), generator.send("sent"), generator.throw(KeyError)) == (1, 2, 3)
            generator.close()
            assert inspect.iscoroutinefunction(fetch) and asyncio.run(fetch()) == 4
        """
    )
    counts = event_counts("logs")
    assert (counts["plain"], counts["reader"], counts["fetch"]) == (1, 4, 1)


def test_failures_are_warnings(python):
    source = """
        import stepscope
        with stepscope.profile("file/logs") as capture, stepscope.step("train", 0):
            pass
        print(capture.path, capture.error)
        """
    Path("file").touch()
    done = python(source)
    assert done.stdout.startswith("None ") and "Not a directory" in done.stderr
    assert "goes on unprofiled" in python(source, env={"STEPSCOPE_PROGRAM": "absent"}).stderr
    done = python(source, env={"STEPSCOPE_DISABLE": 1})
    assert (done.stdout, done.stderr) == ("None recording is off\n", "")
    done = python(source.replace("file/logs", "az://bucket"))
    assert done.stdout.startswith("None ") and "not a local path or gs://" in done.stderr
    warning = python("import stepscope; stepscope.init(logdir='az://bucket')").stderr
    assert "not a local path or gs://" in warning
    bad = {"CLUSTER_SPEC": "{", "AIP_TF_PROFILER_PORT": "x"}
    warning = python("import stepscope; stepscope.init('jax')", env=bad).stderr
    assert all(word in warning for word in (*bad, "jax is not installed"))


def test_an_exception_in_the_block_still_saves_the_capture(python):
    source = """
        import stepscope
        with stepscope.profile("logs"), stepscope.step("train", 0):
            raise KeyError("mine")
        """
    assert "KeyError: 'mine'" in python(source, status=1).stderr
    assert step_counts("logs") == {("worker0", "train"): 1}


def test_load_gives_the_reports_tables(python):
    python(
        """
        import pathlib, stepscope

        with stepscope.profile("-logs"):
            for number in range(4):
                with stepscope.step("train", number), stepscope.Trace("forward"):
                    pass
        profile = stepscope.load(pathlib.Path("-logs"))
        assert profile.hosts == ["worker0"] and profile.steps[0]["count"] == 4
        assert {row["name"]: row["count"] for row in profile["events"]}["forward"] == 4
        assert len(profile.table("events", limit=1)) == 1
        rows = profile.query("SELECT count(*) AS n FROM events WHERE name = 'forward'")
        assert rows == [{"n": 4}]
        for call, cause in ((lambda: stepscope.load("absent"), "absent"),
                            (lambda: profile.query("DROP TABLE events"), "only read"),
                            (lambda: profile.table("nonsense"), "events")):
            try:
                call()
            except stepscope.ReportError as error:
                assert cause in str(error), error
            else:
                raise SystemExit(cause)
        """
    )


def test_ctrl_c_and_a_child_that_ends_well_are_not_deaths(script, with_package):
    command = script(
        """
        import multiprocessing, time, stepscope

        def train():
            stepscope.init()
            for number in range(50):
                with stepscope.step("train", number):
                    pass

        train()
        child = multiprocessing.get_context("fork").Process(target=train)
        child.start()
        child.join()
        print("waiting", flush=True)
        time.sleep(300)
        """
    )
    port = free_port()
    env = {**with_package, "STEPSCOPE_HTTP_PORT": port, "STEPSCOPE_TRIGGERS": "death"}
    with start(*command, port=port, env=env) as job:
        job.wait_for_text("waiting")
        job.process.send_signal(signal.SIGINT)
        assert job.process.wait() == -signal.SIGINT
        wait_until(lambda: stepscope("status", job.target, status=None).returncode, "no agent")
    assert not list(Path().rglob("capture.json"))
