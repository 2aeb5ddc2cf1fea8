import json
import os
import re
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
from harness import free_port, stepscope
from native_jobs import SERVICE
from protos import MESSAGES
from python_jobs import start, step_counts


def test_an_unknown_plugin_is_a_value_error_that_lists_the_known(python):
    done = python("from stepscope import cloud_profiler; cloud_profiler.init('mxnet')", status=1)
    assert done.stderr.splitlines()[-1] == (
        "ValueError: Plugin mxnet not available, must choose from tensorflow, jax, pytorch, native"
    )


def test_the_lifecycle_stops_where_the_plugin_says(python):
    done = python(
        """
        import stepscope

        def attempt(**methods):
            plugin = type("Mine", (stepscope.Plugin,), {"name": "mine", **methods})
            try:
                stepscope.register_plugin(plugin)
                print(stepscope.init("mine"))
            except ValueError as error:
                print(error)

        attempt(name="a/b")
        attempt(name="jax")
        attempt(can_initialize=lambda self: False, setup=lambda self: print("set up"))
        attempt(setup=lambda self: 1 / 0)
        attempt(get_routes=lambda self: {"route": print})
        attempt(post_setup_check=lambda self: False, get_routes=lambda self: print("routes"))
        """
    )
    said = done.stdout.splitlines()
    assert "not 'a/b'" in said[0] and "'jax' is taken" in said[1] and "a slash" in said[4]
    assert (said[2], said[3], said[5:]) == ("False", "False", ["True"])
    assert "cannot initialize" in done.stderr and "ZeroDivisionError" in done.stderr


def test_a_plugin_serves_routes_and_records(script, with_package):
    command = script(
        """
        import itertools, time, stepscope

        @stepscope.register_plugin
        class Mine(stepscope.Plugin):
            name = "mine"
            needs_training_thread = True

            def get_routes(self):
                return {"/echo": self.echo, "/broken": lambda environ, respond: 1 / 0}

            def echo(self, environ, respond):
                respond("201 Created", [("Content-Type", "text/plain")])
                yield f"{environ['REQUEST_METHOD']} {environ['QUERY_STRING']} ".encode()
                yield environ["wsgi.input"].read()

            def start(self, folder, options):
                self.first = number
                print("level", options.host_tracer_level, flush=True)

            def stop(self, folder):
                print("recorded", number - self.first + 1, "steps", flush=True)

        stepscope.init(plugin="mine")
        print("training", flush=True)
        for number in itertools.count():
            with stepscope.step("train", number):
                time.sleep(0.001)
            with stepscope.step("eval", number):
                pass
        """
    )
    port = free_port()
    with start(*command, port=port, env={**with_package, "STEPSCOPE_HTTP_PORT": port}) as job:
        job.wait_for_text("training")
        path = job.capture("--steps", 4, "--host-tracer-level", 3)["path"]
        assert step_counts(path) == {("worker0", "train"): 4, ("worker0", "eval"): 3}
        assert "level 3\nrecorded 4 steps" in job.output()

        with urllib.request.urlopen(f"{job.target}/mine/echo?a=1", b"body") as reply:
            assert (reply.status, reply.read()) == (201, b"POST a=1 body")
            assert reply.headers["Content-Type"] == "text/plain"
        for route, status in (("broken", 500), ("absent", 404)):
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                urllib.request.urlopen(f"{job.target}/mine/{route}")


@pytest.mark.parametrize(("rate", "thread"), [(100, "main thread"), (0, "MainThread")])
def test_a_hang_is_saved_with_pythons_stacks(script, with_package, rate, thread):
    """Without samples, Python itself is asked."""
    command = script(
        """
        import itertools, threading, stepscope

        def wait_for_a_lost_peer():
            threading.Event().wait()

        stepscope.init()
        for number in itertools.count():
            with stepscope.step("train", number):
                if number == 100:
                    wait_for_a_lost_peer()
        """
    )
    env = {**with_package, "STEPSCOPE_TRIGGERS": "hang", "STEPSCOPE_HANG_AFTER": "1s"}
    env["STEPSCOPE_SAMPLE_HZ"] = rate
    with start(*command, port=free_port(), env=env) as job:
        (stacks,) = job.wait_until(lambda: list(Path().glob("logs/**/2*/*.stacks.txt")), "stacks")
    assert re.search(f"{thread}.*wait_for_a_lost_peer", stacks.read_text(), re.DOTALL)


@contextmanager
def job_with_plugin(script, env, start_does="pass", stop_does="pass"):
    command = script(
        f"""
        import itertools, time, stepscope

        @stepscope.register_plugin
        class Mine(stepscope.Plugin):
            name = "mine"

            def start(self, folder, options):
                {start_does}

            def stop(self, folder):
                {stop_does}

        stepscope.init(plugin="mine")
        print("training", flush=True)
        for number in itertools.count():
            with stepscope.step("train", number):
                time.sleep(0.01)
        """
    )
    port = free_port()
    with start(*command, port=port, env={**env, "STEPSCOPE_HTTP_PORT": port}) as job:
        job.wait_for_text("training")
        yield job


@pytest.mark.parametrize("stuck", ["start_does", "stop_does"])
def test_a_stuck_plugin_costs_only_its_own_data(script, with_package, stuck):
    with job_with_plugin(script, with_package, **{stuck: "time.sleep(3600)"}) as job:
        reply = job.capture("--duration", "500ms", status=None)
    assert "mine" in reply["workers"][0]["message"]
    assert step_counts(reply["path"])["worker0", "train"] > 0


@pytest.mark.skipif(
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 15 << 30,
    reason="the agent holds over 4 GiB",
)
def test_a_reply_too_large_for_grpc_is_saved_on_its_node(script, with_package):
    env = {**with_package, "STEPSCOPE_PROFILER_PORT": (port := free_port())}
    write_sparsely = "open(folder + '/huge.pt.trace.json', 'wb').truncate(2**32 + 1)"
    with job_with_plugin(script, env, stop_does=write_sparsely) as job:
        done = stepscope("capture", f"127.0.0.1:{port}", "--duration", "100ms", status=1)
        assert "limit of 4 GiB" in done.stderr
        [saved] = job.wait_until(lambda: list(Path().glob("logs/plugins/*/*/*.pt.*")), "the file")
    assert saved.stat().st_size == 2**32 + 1
    saved.unlink()


def test_advanced_configuration_reaches_the_plugin_by_either_port(script, with_package):
    settings = {"mode": "a&b", "on": True, "chips": -2}
    entries = [("mode", {"text": "a&b"}), ("on", {"flag": True}), ("chips", {"number": -2})]
    entries = [{"key": key, "value": value} for key, value in entries]
    request = MESSAGES["ProfileRequest"](duration_ms=300, opts={"advanced_configuration": entries})
    port = free_port()
    env = {**with_package, "STEPSCOPE_PROFILER_PORT": port}
    shows = "print(options.advanced_configuration, flush=True)"
    with job_with_plugin(script, env, start_does=shows) as job:
        job.capture("--steps", 1, "--advanced-configuration", json.dumps(settings), status=None)
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            channel.unary_unary(SERVICE + "Profile")(request.SerializeToString())
        job.wait_for_text(str(settings), 2)
