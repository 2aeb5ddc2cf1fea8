"""Captures that a crash or a hang triggered."""

import json

import pytest
from dashboards import serving
from harness import stepscope, stepscope_json
from traces import event, training, write, write_xspace

SESSION = "logs/plugins/profile/s"
STEP = {"load_batch": 1000, "forward": 8000, "backward": 12000, "all_reduce": 2000}
REASON = "worker1 raised RuntimeError: CUDA out of memory, in forward, train.py:41"
WHERE = {"function": "forward", "file": "train.py", "line": 41}
DEATH = {"kind": "death", "reason": REASON, "worker": "worker1", "where": WHERE}
HANG = {"kind": "hang", "reason": "no step for 30 s", "worker": "worker0"}


def stuck_in(*scopes, number=5):
    """Five steps, and a sixth that has been in those scopes for nine seconds."""
    cut = [event("train", 115000, 9e6, partial_step_num=number, unfinished=1)]
    cut += [event(name, 116000, 9e6 - 1000, unfinished=1) for name in scopes]
    return training(5, STEP) + cut


def save(trigger, *hosts):
    """A host of None did not answer."""
    workers = []
    for rank, events in enumerate(hosts):
        name = f"worker{rank}"
        if events is None:
            workers.append({"name": name, "status": "unreachable"})
        else:
            write_xspace(f"{SESSION}/{name}.xplane.pb", events)
            workers.append({"name": name, "status": "ok", "files": [f"{name}.xplane.pb"]})
    manifest = {"format_version": 1, "trigger": trigger, "workers": workers}
    write(f"{SESSION}/capture.json", json.dumps(manifest).encode())


def verdict(*arguments, **options):
    return stepscope_json("report", *(arguments or ["logs"]), **options)["verdict"]


@pytest.mark.parametrize("own", [[], training(1, STEP), training(9, STEP), stuck_in("forward")])
def test_a_crash_names_the_first_to_fail_and_its_line(own):
    save(DEATH, stuck_in("all_reduce"), own)
    found = verdict()
    assert (found["cause"], found["host"], found["where"]) == ("crash", "worker1", WHERE)
    assert REASON in found["summary"] and found["max_speedup"] is None
    assert [one["cause"] for one in found["causes"]] == ["crash"]
    text = stepscope("report", "logs").stdout
    assert text.startswith("Verdict: crash on worker1\n") and "Where: forward, train.py:41" in text
    assert "hang" not in text


def test_losses_follow_a_crash_that_has_no_line():
    save({**DEATH, "where": None}, *[training(9, {**STEP, "load_batch": 30000})] * 2)
    found = verdict()
    assert [(one["cause"], one["where"]) for one in found["causes"]] == [
        ("crash", None),
        ("input", None),
    ]
    assert "Where:" not in stepscope("report", "logs").stdout


@pytest.mark.parametrize(
    ("hosts", "blamed"),
    [
        ([training(5, STEP)], "worker0"),
        ([[]], "worker0"),
        ([training(5, STEP)] * 2, None),
        ([stuck_in("all_reduce")] * 3, None),
        ([stuck_in("all_reduce"), stuck_in("forward"), stuck_in("all_reduce")], "worker1"),
        ([stuck_in("all_reduce"), stuck_in("forward"), stuck_in("forward")], None),
        ([stuck_in("backward"), stuck_in("load_batch")], "worker1"),
        ([stuck_in("backward"), stuck_in("backward"), training(5, STEP)], "worker2"),
        ([stuck_in("backward", number=90), training(5, STEP)], None),
        ([stuck_in("load_batch"), training(5, STEP)], None),
        ([stuck_in("all_reduce"), training(3, {"forward": 9})], None),
        ([stuck_in("all_reduce"), stuck_in("forward"), None], None),
        ([stuck_in("forward"), None], None),
        ([stuck_in("all_reduce"), training(400, STEP)], None),
    ],
)
def test_a_hang_names_a_host_only_where_one_stands_out(hosts, blamed):
    save(HANG, *hosts)
    found = verdict(status=3 if None in hosts else 0)
    assert (found["cause"], found["host"], found["max_speedup"]) == ("hang", blamed, None)
    assert "no step for 30 s" in found["summary"] and ".stacks.txt" in found["remedy"]


def test_one_host_of_a_hung_job_is_not_blamed_for_being_shown_alone():
    save(HANG, stuck_in("forward"), stuck_in("forward"))
    for path in (["logs", "--host", "worker0"], [f"{SESSION}/worker0.xplane.pb"]):
        found = verdict(*path)
        assert (found["cause"], found["host"]) == ("hang", None)


def test_a_crash_whose_files_cannot_be_read_is_still_reported():
    save(DEATH, None, [])
    write(f"{SESSION}/worker1.xplane.pb", b"")
    assert verdict(SESSION, status=3)["cause"] == "crash"


@pytest.mark.parametrize(("trigger", "cause"), [(DEATH, "crash"), (HANG, "hang")])
def test_every_path_gives_the_same_verdict(trigger, cause):
    save(trigger, stuck_in("all_reduce"), training(5, STEP))
    write(f"{SESSION}/worker1.stacks.txt", b"main")
    found = verdict()
    assert (found["cause"], found["host"]) == (cause, "worker1")
    assert "worker1.stacks.txt" in found["evidence"]

    for index in range(3):
        stepscope("summarize", "logs", "--shard", f"{index}/3")
    assert stepscope_json("merge", "summaries")["verdict"] == found
    assert verdict("logs", "--steps", "1:3")["cause"] == cause
    assert f'"cause":"{cause}"' in stepscope("report", "logs", "--format", "html").stdout
    assert stepscope_json("ls", "logs")["captures"][0]["failure"] == cause
    with serving("logs") as site:
        row = site.ask("/api/tool", run="s", tool="verdict")["rows"][0]
    assert (row["cause"], row["host"], row["summary"]) == (cause, "worker1", found["summary"])

    write_xspace("good/worker0.xplane.pb", training(5, STEP))
    change = stepscope_json("diff", "good", "logs")
    assert (change["before"]["failure"], change["after"]["failure"]) == (None, cause)
    assert f"ends in a {cause}" in change["summary"]
    assert cause in stepscope("diff", "good", "logs", "--fail-over", "5%", status=1).stderr


def test_the_dashboard_offers_the_verdict_of_a_capture_without_events():
    save(DEATH, [], [])
    with serving("logs") as site:
        tools = site.ask("/api/run", run="s")["tools"]
    assert [tool["name"] for tool in tools if tool["not_measured"] is None] == ["verdict"]
