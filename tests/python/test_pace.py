"""The job's pace, held against the script's own stopwatch."""

from pathlib import Path

import pytest
from harness import free_port, stepscope, stepscope_json
from python_jobs import start

# A tracer that makes each step far longer, and pauses the job when it stops.
TRACED = """
    import itertools, time, stepscope

    @stepscope.register_plugin
    class Slow(stepscope.Plugin):
        name = "slow"
        needs_training_thread = True

        def start(self, folder, options):
            global is_traced
            is_traced = True
            log.close()

        def stop(self, folder):
            global is_traced
            is_traced = False
            time.sleep(3)

    def timed(block, seconds):
        began = time.perf_counter()
        with block:
            time.sleep(seconds)
        return time.perf_counter() - began

    is_traced, log = False, open("stopwatch", "w", buffering=1)
    stepscope.init(plugin="slow")
    for number in itertools.count():
        began = time.perf_counter()
        pauses = timed(stepscope.Trace("checkpoint"), 0.02) if number % 4 == 1 else 0
        pauses += timed(stepscope.step("eval", number), 0.02) if number % 4 == 2 else 0
        pauses += timed(stepscope.Trace("validate"), 0.02) if number % 4 == 3 else 0
        waited = timed(stepscope.Trace("input"), 0.01)
        time.sleep(0.005)
        timed(stepscope.step("train", number), 1 if is_traced or number == 0 else 0.01)
        if not log.closed:
            print(time.perf_counter() - began, waited, pauses, file=log)
        print("step", number, flush=True)
"""


def earlier_pace(path):
    rows = stepscope_json("report", path, "--tool", "overview")["environment"]
    return {row["key"]: float(row["value"]) for row in rows if row["key"].startswith("earlier_")}


def test_a_traced_capture_carries_the_pace_from_before_it(script, with_package):
    port = free_port()
    with start(
        *script(TRACED), port=port, env={**with_package, "STEPSCOPE_HTTP_PORT": port}
    ) as job:
        job.wait_for_text("step 60\n")
        first = job.capture("--steps", 2)["path"]
        second = job.capture("--steps", 2)["path"]
        past = job.capture("--last", "30s")["path"]
    facts = earlier_pace(first)
    lines = Path("stopwatch").read_text().splitlines()[-int(facts["earlier_steps"]) :]
    columns = zip(*(map(float, line.split()) for line in lines), strict=True)
    for key, seconds in zip(("step", "input", "pauses"), columns, strict=True):
        mean_us = 1e6 * sum(seconds) / len(seconds)
        assert facts[f"earlier_{key}_us"] == pytest.approx(mean_us, rel=0.25), key
    # The first capture's steps and its stop would add 5 s.
    again = earlier_pace(second)
    assert again["earlier_step_us"] == pytest.approx(facts["earlier_step_us"], rel=0.5)
    assert earlier_pace(past) == {}


def test_the_scripts_own_count_gives_tokens_a_second(script, with_package):
    command = script(
        """
        import itertools, time, stepscope

        stepscope.init()
        stepscope.processed(samples=[1])
        began, total = time.monotonic(), 0
        for number in itertools.count():
            with stepscope.step("train", number):
                time.sleep(0.01)
                due = int(5000 * (time.monotonic() - began))
                stepscope.processed(tokens=due - total)
                total = due
        """
    )
    port = free_port()
    with start(*command, port=port, env={**with_package, "STEPSCOPE_HTTP_PORT": port}) as job:
        job.wait_for_text("takes plain numbers")
        worker = job.wait_until(
            lambda: [
                one
                for one in stepscope_json("status", job.target)["workers"]
                if "tokens_per_second" in one
            ],
            "a rate",
        )[0]
        assert "tokens a second" in stepscope("status", job.target).stdout
    assert worker["tokens_per_second"] == pytest.approx(5000, rel=0.25)
    assert "samples_per_second" not in worker
