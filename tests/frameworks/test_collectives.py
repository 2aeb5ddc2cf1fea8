"""The record of collectives, and the stragglers and hangs that it shows, on real Gloo ranks."""

import json
import math
import re
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import free_port
from native_jobs import captures
from python_jobs import PROGRAM, SITE, ask, event_counts, finish, python_with, run

SCRIPTS = Path(__file__).parent / "scripts"
STUCK = SCRIPTS / "stuck_ranks.py"
RANKS = 3


def torchrun(*script):
    launcher = ("-m", "torch.distributed.run", f"--nproc-per-node={RANKS}")
    address = ("--master-addr=127.0.0.1", f"--master-port={free_port()}")
    return python_with("pytorch"), *launcher, *address, *script


@contextmanager
def running(*script, env=None):
    """The ranks have sessions of their own, so only torchrun can end those that hang."""
    with run(*torchrun(*script), env=env) as job:
        try:
            yield job
        finally:
            job.process.terminate()
            job.process.wait(120)


def events_of(capture, rank):
    source = Path(capture) / f"worker{rank}.xplane.pb"
    finish(PROGRAM, "export", source, "--to", "chrome", "-o", f"chrome{rank}.json")
    events = json.loads(Path(f"chrome{rank}.json").read_text())["traceEvents"]
    return sorted((one for one in events if one["ph"] == "X"), key=lambda one: one["ts"])


def collectives_in(events, part=None):
    """The calls and the waits, each as its arguments and its kind."""
    if part is not None:
        scope = next(one for one in events if one["name"] == f"part {part}")
        events = [one for one in events if 0 <= one["ts"] - scope["ts"] <= scope["dur"]]
    calls, waits = [], []
    for one in events:
        if one["name"].startswith("dist."):
            found = {"kind": one["name"].split(".")[1], **one["args"]}
            (waits if one["name"].endswith(".wait") else calls).append(found)
    return calls, waits


def as_pytorch_logged(entry):
    kind = entry["profiling_name"].removeprefix("gloo:")
    sizes = entry["output_sizes" if kind in ("all_gather", "scatter") else "input_sizes"]
    width = {"Long": 8, "Byte": 1}.get(next(iter(entry["input_dtypes"]), None), 4)
    return kind, entry["process_group"][0], sum(width * math.prod(size) for size in sizes)


def check_part(part, entries, calls, waits):
    ours = [(one["kind"], one["group"], one.get("bytes", 0)) for one in calls]
    theirs = [as_pytorch_logged(one) for one in entries]
    numbers = [one["number"] for one in calls]
    waited = sorted(one["number"] for one in waits)
    if part == "functional":  # PyTorch's log has only this rank's share of this one.
        theirs[1] = ("all_gather", "0", RANKS * theirs[1][2])
    if part.startswith("fsdp"):  # Gloo makes a reduce-scatter of an all-reduce.
        theirs = [(kind.replace("all_reduce", "reduce_scatter"), *rest) for kind, *rest in theirs]
    assert ours == theirs, part
    if part.startswith("ddp"):  # Each of two passes waits once, for all its buckets.
        assert waited == [numbers[len(numbers) // 2 - 1], numbers[-1]], part
    else:
        assert waited == numbers, part


def test_every_collective_is_recorded_and_none_is_changed():
    script = SCRIPTS / "collectives.py"
    finish(*torchrun(script, "alone"), env={"PYTHONPATH": SITE, "STEPSCOPE_DISABLE": 1})
    with running(script, "watched") as job:
        job.wait_for_text("finished", RANKS)
        capture = job.capture("--last", "10m")["path"]
        assert "stepscope:" not in job.output()

    events = [events_of(capture, rank) for rank in range(RANKS)]
    for rank in range(RANKS):
        truth = json.loads(Path(f"watched{rank}.json").read_text())
        alone = json.loads(Path(f"alone{rank}.json").read_text())
        assert truth.pop("compiler") == alone["compiler"]
        for part, expected in truth.items():
            assert expected["results"] == alone[part]["results"], part
            if part not in ("join", "messages"):
                check_part(part, expected["entries"], *collectives_in(events[rank], part))

    # Also where ranks reach one collective by different ways, as under join().
    worlds = [
        [one for one in collectives_in(own)[0] if one["group"] == "0" and "peer" not in one]
        for own in events
    ]
    assert worlds[0] == worlds[1] == worlds[2]
    assert [one["number"] for one in worlds[0]] == list(range(1, len(worlds[0]) + 1))
    assert collectives_in(events[2], "group")[0][0]["ranks"] == "0,2"
    for rank, kinds in enumerate((["send", "recv"], ["recv", "send"])):
        calls, waits = collectives_in(events[rank], "messages")
        message = {"group": "0", "number": 1, "bytes": 20, "peer": 1 - rank}
        assert calls[:2] == waits[:2] == [{"kind": kind, **message} for kind in kinds]


def line_of(comment):
    lines = STUCK.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def check_where(verdict, function):
    where = verdict["where"]
    assert (where["function"], where["line"]) == (function, line_of(function)), verdict
    assert where["file"].endswith(STUCK.name)


def past_of(job, steps):
    """A capture of that many steps, all of which begin after this call."""
    job.wait_for_text("step", job.output().count("step") + 2)
    begun = time.monotonic()
    job.wait_for_text("step", job.output().count("step") + steps)
    return job.capture("--last", f"{time.monotonic() - begun:.2f}s")["path"]


def test_the_past_shows_a_straggler_and_outlives_a_killed_rank():
    with running(STUCK, "none", -1, env={"STEPSCOPE_TRIGGERS": "death"}) as job:
        job.wait_for_text("step 5")
        healthy = ask("report", past_of(job, 40))["verdict"]
        assert not {"straggler", "communication"} & {one["cause"] for one in healthy["causes"]}

        with_ops = job.capture("--steps", 4)["path"]
        counts = event_counts(with_ops)
        assert abs(counts["dist.all_reduce"] - counts["c10d::allreduce_"]) <= 2 * RANKS
        for row in ask("report", with_ops, "--tool", "pod_viewer")["rows"]:
            assert row["collective_us"] <= row["step_us"], row

        Path("slow").touch()
        verdict = ask("report", past_of(job, 30))["verdict"]
        assert (verdict["cause"], verdict["host"]) == ("straggler", "worker1"), verdict
        check_where(verdict, "dawdle")

        Path("kill").touch()
        job.process.wait(120)
    last = json.loads(Path("last.json").read_text())["entries"][-1]
    assert as_pytorch_logged(last) == ("all_reduce", "0", 80)
    calls, _ = collectives_in(events_of(captures()[-1], 1))
    assert (calls[-1]["kind"], calls[-1]["bytes"]) == ("all_reduce", 80)
    verdict = ask("report", captures()[-1], status=None)["verdict"]
    assert (verdict["cause"], verdict["host"]) == ("crash", "worker1")
    assert f"last collective was all_reduce {calls[-1]['number']} of 80" in verdict["evidence"]


def check_hang(verdict, fault, said):
    assert (verdict["cause"], verdict["host"]) == ("hang", "worker1"), verdict
    assert said in verdict["summary"]
    others = rf"worker0, 2: all_reduce \d+ at {STUCK.name}:{line_of('the others')}\."
    assert re.search(others, verdict["evidence"]), verdict
    check_where(verdict, fault)


@pytest.mark.parametrize(
    ("fault", "step", "said"),
    [
        ("hold_gil", 10, "worker1 did not arrive at all_reduce"),
        ("sleep", 0, "worker1 did not arrive at all_reduce"),
        ("other_kind", 10, "worker1 called barrier"),
    ],
)
def test_a_hang_names_the_rank_at_fault_and_its_line(fault, step, said):
    env = {"STEPSCOPE_TRIGGERS": "hang", "STEPSCOPE_HANG_AFTER": "1s" if step == 0 else "3s"}
    with running(STUCK, fault, step, env=env) as job:
        job.wait_for_text("stuck")

        def triggered():
            verdicts = [ask("report", one)["verdict"] for one in captures()]
            return next((one for one in verdicts if said in one["summary"]), None)

        verdict = job.wait_until(triggered, "the hang's capture")
        check_hang(verdict, fault, said)
        assert "worker1.stacks.txt" in verdict["evidence"]

        def asked_for():
            found = ask("report", job.capture("--last", "3s")["path"])["verdict"]
            return found["cause"] == "hang" and found

        check_hang(job.wait_until(asked_for, "a hang in a capture of the past"), fault, said)
