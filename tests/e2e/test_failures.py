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
    assert [one["cause"] for one in found["causes"]] == ["crash", "input"]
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


def called(*calls, waits=True):
    """A stuck step with those calls, each a kind and its arguments. It may wait for the last."""
    events = stuck_in()
    for index, (kind, arguments) in enumerate(calls):
        arguments = {"group": "0", "bytes": 64, **arguments}
        events.append(event(f"dist.{kind}", 116000 + 10 * index, 5, **arguments))
    if waits:
        events.append(event(f"dist.{kind}.wait", 117000, 9e6 - 2000, unfinished=1, **arguments))
    return events


def call(number, kind="all_reduce", **arguments):
    return kind, {"number": number, **arguments}


WAITING = called(call(40), call(41))
ABSENT = called(call(40), waits=False)
QUEUED = called(call(40), call(41), call(42), waits=False)
BARRIER = called(call(40), call(41, "barrier"))
IN_PAIR = called(call(40), call(7, group="1", ranks="1,2"))
NOBODY = "does not show which host is at fault"


@pytest.mark.parametrize(
    ("hosts", "blamed", "said"),
    [
        ([WAITING, ABSENT, WAITING], "worker1", "worker1 did not arrive at all_reduce 41."),
        ([WAITING, stuck_in()], "worker1", "worker1 did not arrive at all_reduce 41."),
        # It was stopped within the one before.
        ([WAITING, called(call(40))], "worker1", "worker1 did not arrive at all_reduce 41."),
        # As on a GPU, where no host waits in the call.
        ([QUEUED, QUEUED, ABSENT], "worker2", "worker2 did not arrive at all_reduce 41."),
        ([BARRIER, WAITING, WAITING], "worker0", "worker0 called barrier 41 of 64 bytes where"),
        (
            [QUEUED, called(call(40), call(41, bytes=4)), QUEUED],
            "worker1",
            "all_reduce 41 of 4 bytes where the majority called all_reduce 41 of 64 bytes.",
        ),
        ([WAITING, IN_PAIR, WAITING], "worker1", "all_reduce 7 of 64 bytes in group 1 (ranks 1,2)"),
        # The one that the first waits for is waiting itself.
        ([WAITING, IN_PAIR, ABSENT], "worker2", "worker2 did not arrive"),
        (
            [WAITING, called(call(40), call(3, "recv", peer=2)), ABSENT],
            "worker2",
            "worker2 did not arrive at recv 3 from rank 2.",
        ),
        (
            [
                called(call(2, group="4", ranks="0-4/2")),
                [],
                called(call(2, group="4", ranks="0-4/2")),
                [],
                [],
            ],
            "worker4",
            "worker4 did not arrive at all_reduce 2 in group 4 (ranks 0-4/2).",
        ),
        ([BARRIER, WAITING], None, "neither has a majority"),
        ([BARRIER, BARRIER, WAITING, WAITING], None, "neither has a majority"),
        ([called(call(1, "recv", peer=1)), called(call(1, "recv", peer=0))], None, "majority"),
        ([WAITING, ABSENT, ABSENT], None, "worker1, 2 did not arrive"),
        ([WAITING] * 3, None, NOBODY),
        ([called(call(1, "all_to_all", bytes=size)) for size in (8, 8, 16)], None, NOBODY),
        ([WAITING, WAITING, None], None, "part of the job is missing"),
        ([WAITING, ABSENT, None], None, "worker1 did not arrive"),
    ],
)
def test_the_collectives_say_who_holds_the_job_up(hosts, blamed, said):
    save(HANG, *hosts)
    found = verdict(status=3 if None in hosts else 0)
    assert (found["cause"], found["host"]) == ("hang", blamed)
    assert said in found["summary"] and (NOBODY in found["summary"]) == (blamed is None)


def test_hosts_in_one_place_are_one_group_also_from_shards():
    save(HANG, WAITING, ABSENT, WAITING, WAITING, BARRIER[:-2], *[WAITING] * 6)
    found = verdict()
    assert found["evidence"].startswith(
        "worker0, 2, 3, 5-10: all_reduce 41. worker1, 4: after all_reduce 40."
    )
    for index in range(3):
        stepscope("summarize", "logs", "--shard", f"{index}/3")
    assert stepscope_json("merge", "summaries")["verdict"] == found


@pytest.mark.parametrize(
    ("hosts", "cause", "blamed"),
    [
        ([WAITING, WAITING, BARRIER], "hang", "worker2"),
        ([stuck_in("all_reduce"), stuck_in("forward")], "hang", "worker1"),
        ([stuck_in("forward")], "hang", "worker0"),
        ([WAITING, stuck_in("checkpoint")], "unknown", None),
        ([WAITING, stuck_in("compile")], "unknown", None),
        # With no stack to show that it stands still, nine seconds are too few.
        ([WAITING, ABSENT], "unknown", None),
    ],
)
def test_a_capture_that_was_asked_for_shows_a_hang_too(hosts, cause, blamed):
    save({"kind": "request"}, *hosts)
    found = verdict()
    assert (found["cause"], found["host"]) == (cause, blamed)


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
