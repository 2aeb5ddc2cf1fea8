"""Collectives matched across ranks, on simulated jobs whose mended twins give the truth."""

import json
import random
from pathlib import Path

import pytest
from harness import stepscope, stepscope_json
from traces import DATA, by, event, plane, span, write_chrome, write_xspace

NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
BASE_NS = 1_700_000_000 * 10**9
STEPS = 24


class Rank:
    def __init__(self, skew=0):
        self.entries, self.skew = [], skew

    def step(self, number, start, end):
        self.entries.append(span(f"ProfilerStep#{number}", start + self.skew, end - start))

    def kernel(self, name, launch, start, end, stream=7, **args):
        link = len(self.entries) + 1
        start, end, launch = start + self.skew, end + self.skew, launch + self.skew
        self.entries += [
            span("cudaLaunchKernel", launch, 1, "cuda_runtime", correlation=link),
            span(name, start, end - start, "kernel", 0, stream, correlation=link, **args),
        ]


def save(ranks, folder="run"):
    for number, rank in enumerate(ranks):
        info = {"rank": number, "world_size": len(ranks)}
        path = f"{folder}/worker{number}.json"
        write_chrome(path, rank.entries, distributedInfo=info, baseTimeNanoseconds=BASE_NS)
    return folder


def collective(name, elements, size, group="0", **more):
    return {
        "Collective name": name,
        "In msg nelems": elements,
        "Out msg nelems": elements,
        "dtype": "Float",
        "Group size": size,
        "Process Group Name": group,
        **more,
    }


def data_parallel(work, count=4, transfer=200, skews=None, unmarked=()):
    """`work(step, rank)` is the compute before each all-reduce. Gives the ranks and the pace."""
    ranks = [Rank(skew) for skew in skews or [0] * count]
    now = start = 1_000_000
    for step in range(STEPS):
        arrivals = [now + 10 + round(work(step, rank)) for rank in range(count)]
        end = max(arrivals) + transfer
        for number, (rank, arrival) in enumerate(zip(ranks, arrivals, strict=True)):
            if (step, number) not in unmarked:
                rank.step(step, now, end)
            rank.kernel("gemm_bf16", now + 1, now + 10, arrival)
            rank.kernel(NCCL, now + 3, arrival, end, 20, **collective("allreduce", 10**6, count))
        now = end
    return ranks, (now - start) / STEPS / 1000


def verdict_of(ranks):
    return stepscope_json("report", save(ranks))["verdict"]


def tool(path, *options):
    return stepscope_json("report", path, "--tool", "collectives", *options)


def jittery(seed):
    return lambda step, rank: 10_000 + random.Random(f"{seed} {step} {rank}").gauss(0, 80)


def test_bytes_bandwidth_and_who_was_late():
    ranks, _ = data_parallel(lambda _, rank: 3000 + 1000 * (rank == 2), transfer=500)
    result = tool(save(ranks))
    (row,) = result["rows"]
    assert (row["kind"], row["group"], row["ranks"], row["count"]) == ("all_reduce", "0", 4, STEPS)
    assert (row["bytes"], row["wait_us"], row["transfer_us"]) == (4 * 10**6, 1000, 500)
    assert (row["algbw_gb_per_s"], row["busbw_gb_per_s"]) == (8, 12)
    assert (row["late_host"], row["late_percent"]) == ("worker2", 100)
    assert [host["wait_us"] / STEPS for host in result["hosts"]] == [1000, 1000, 0, 1000]


def test_shards_give_the_same_collectives_and_clocks():
    ranks, _ = data_parallel(
        lambda step, rank: 3000 + 500 * (rank == step % 4), skews=[0, 9e4, 0, 0]
    )
    whole = tool(save(ranks))
    for index in range(2):
        stepscope("summarize", "run", "--shard", f"{index}/2", "-o", "shards")
    merged = stepscope_json("merge", "shards", "--tool", "collectives")
    assert (merged["rows"], merged["calls"]) == (whole["rows"], whole["calls"])
    assert "worker1 is 90.0 ms ahead" in stepscope("merge", "shards").stderr


def test_groups_are_matched_apart():
    ranks = [Rank() for _ in range(4)]
    for step in range(3):
        now = 10**6 + 10_000 * step
        for number, rank in enumerate(ranks):
            pair = number // 2
            members = {"Process Group Ranks": str([2 * pair, 2 * pair + 1])}
            args = collective("_allgather_base", 1000, 2, str(pair + 1), **members)
            arrival = now + (100, 300, 5000, 4000)[number]
            rank.step(step, now, now + 10_000)
            rank.kernel(NCCL, now + 1, arrival, now + (400, 5200)[pair], **args)
    rows = by("group", tool(save(ranks))["rows"])
    found = {
        key: (row["late_host"], row["wait_us"], row["transfer_us"]) for key, row in rows.items()
    }
    assert found == {"1 [0, 1]": ("worker1", 200, 100), "2 [2, 3]": ("worker2", 1000, 200)}
    assert stepscope_json("report", "run")["warnings"] == []


def test_xla_collectives_have_their_shapes_and_groups():
    name = "%all-gather.3 = bf16[8,1000]{1,0} all-gather(%x), replica_groups={{0,1,2,3},{4,5,6,7}}"
    for host, length in enumerate((8, 2)):
        lines = {"XLA Ops": [event(name, 100 * i + 10 - length, length) for i in range(3)]}
        write_xspace(f"run/worker{host}.xplane.pb", planes=plane("/device:TPU:0", lines))
    (row,) = tool("run")["rows"]
    assert (row["kind"], row["bytes"], row["ranks"]) == ("all_gather", 16000, 4)
    assert (row["late_host"], row["algbw_gb_per_s"], row["busbw_gb_per_s"]) == ("worker1", 8, 6)


def test_gloo_is_matched_by_order():
    (row,) = tool(DATA / "torch-ddp")["rows"]
    assert (row["late_host"], row["late_percent"]) == ("worker1", 100)
    assert row["wait_us"] == pytest.approx(40_000, rel=0.1)  # It slept for that long.


def test_a_summary_keeps_a_bounded_number():
    calls = [event("dist.barrier", 10 * i, 5, group="0", number=i + 1) for i in range(9000)]
    assert tool(write_xspace("a.xplane.pb", calls))["rows"][0]["count"] == 4096


@pytest.mark.parametrize("extra", [1500, 6000])
def test_a_straggler_costs_what_its_twin_gains(extra):
    healthy = jittery(1)
    ranks, pace = data_parallel(lambda step, rank: healthy(step, rank) + extra * (rank == 1))
    verdict = verdict_of(ranks)
    assert (verdict["cause"], verdict["host"]) == ("straggler", "worker1")
    assert verdict["ms_per_step"] == pytest.approx(pace - data_parallel(healthy)[1], rel=0.1)


def test_a_rank_that_is_late_now_and_then_is_a_straggler():
    ranks, _ = data_parallel(lambda step, rank: 10_000 + 9000 * (rank == 1 and step % 3 == 1), 2)
    assert [(row["cause"], row["host"]) for row in verdict_of(ranks)["causes"]] == [
        ("straggler", "worker1")
    ]


@pytest.mark.parametrize("count", [2, 8])
def test_uneven_batches_cost_what_even_ones_gain(count):
    def work(step, rank):
        return 10_000 + random.Random(f"{step} {rank}").uniform(-5000, 5000)

    ranks, pace = data_parallel(work, count)
    _, even = data_parallel(lambda step, _: sum(work(step, r) for r in range(count)) / count, count)
    verdict = verdict_of(ranks)
    assert (verdict["cause"], verdict["host"]) == ("imbalance", None)
    assert verdict["ms_per_step"] == pytest.approx(pace - even, rel=0.1)


def test_the_transfer_itself_is_communication():
    verdict = verdict_of(data_parallel(jittery(2), transfer=4000)[0])
    assert (verdict["cause"], verdict["host"]) == ("communication", None)
    assert verdict["ms_per_step"] == pytest.approx(4, rel=0.02)


def test_even_work_is_healthy():
    assert verdict_of(data_parallel(jittery(3))[0])["cause"] == "none"


@pytest.mark.parametrize("lost", [0, 1])
def test_a_missing_step_shifts_no_blame(lost):
    def work(step, rank):
        return 5000 + 4000 * (step % 2) + 2000 * rank

    verdict = verdict_of(data_parallel(work, 2, unmarked={(3, lost)})[0])
    assert (verdict["cause"], verdict["host"]) == ("straggler", "worker1")
    assert verdict["ms_per_step"] == pytest.approx(2, rel=0.02)


def hooked(kind, start, end, **args):
    return [
        event(f"dist.{kind}", start, 1, group="0", bytes=1000, **args),
        event(f"dist.{kind}.wait", start + 1, max(end - start - 1, 1), group="0", **args),
    ]


def pipeline(stage_us, microbatches=8):
    """Forward passes alone, and a barrier for the optimizer. Gives the pace."""
    events = [[] for _ in stage_us]
    now = 0
    for step in range(STEPS):
        free = [now] * len(stage_us)
        for batch in range(microbatches):
            number = step * microbatches + batch + 1
            for stage, length in enumerate(stage_us):
                if stage > 0:
                    start = max(free[stage], free[stage - 1]) + 10
                    events[stage] += hooked(
                        "recv", free[stage], start, number=number, peer=stage - 1
                    )
                    free[stage] = start
                events[stage].append(event("forward", free[stage], length))
                free[stage] += length + 2
                if stage + 1 < len(stage_us):
                    at = free[stage] - 2
                    events[stage] += hooked("send", at, at + 2, number=number, peer=stage + 1)
        end = max(free) + 10
        for stage, own in enumerate(events):
            last = {"number": step + 1, "peer": 0 if stage else len(stage_us) - 1}
            own += hooked("send" if stage else "recv", free[stage], end, **last)
            own.append(event("train", now, end - now, step_num=step, _r=1))
        now = end
    for stage, own in enumerate(events):
        write_xspace(f"run/worker{stage}.xplane.pb", own, start_ns=BASE_NS)
    return now / STEPS / 1000


@pytest.mark.parametrize("stage_us", [(1000, 2000), (1000, 1900, 1000, 1100)])
def test_a_slow_stage_costs_what_moving_layers_gains(stage_us):
    even = pipeline([sum(stage_us) / len(stage_us)] * len(stage_us))
    assert stepscope_json("report", "run")["verdict"]["cause"] == "none"
    pace = pipeline(stage_us)
    verdict = stepscope_json("report", "run")["verdict"]
    assert (verdict["cause"], verdict["host"]) == ("imbalance", "worker1")
    assert verdict["ms_per_step"] == pytest.approx(pace - even, rel=0.1)


def on_cpus(work, crowded_percent):
    """`work(step, rank)` gives {scope: duration}."""
    ranks, now = [[], []], 10**6
    for step in range(STEPS):
        scopes = [{name: round(us) for name, us in work(step, rank).items()} for rank in (0, 1)]
        end = now + max(sum(own.values()) for own in scopes) + 300
        for entries, own in zip(ranks, scopes, strict=True):
            entries.append(span("train", now, end - now, step_num=step))
            value = {"value": crowded_percent}
            entries.append(
                {"ph": "C", "name": "host.run_queue_wait_percent", "ts": now, "args": value}
            )
            at = now
            for name, length in own.items():
                entries += [span(name, at, length)] * (length > 0)
                at += length
            entries.append(span("all_reduce", at, end - at))
        now = end
    for rank, entries in enumerate(ranks):
        write_chrome(f"run/worker{rank}.json", entries)
    return stepscope_json("report", "run")["verdict"]


@pytest.mark.parametrize("seed", range(4))
def test_ranks_that_lose_their_cores_by_turns_raise_no_alarm(seed):
    def work(step, rank):
        return {"forward": 10_000 + random.Random(f"{seed} {step} {rank}").uniform(0, 20_000)}

    assert {row["cause"] for row in on_cpus(work, 35)["causes"]} <= {"none", "unknown"}
    assert "imbalance" in {row["cause"] for row in on_cpus(work, 1)["causes"]}


def test_a_slow_function_on_one_rank_needs_no_new_machine():
    def work(step, rank):
        return {"forward": 8 * jittery(4)(step, rank) - 70_000, "write_report": 2000 * rank}

    verdict = on_cpus(work, 1)
    assert (verdict["cause"], verdict["host"]) == ("straggler", "worker1")
    assert "write_report" in verdict["summary"]
    assert "machine" not in verdict["remedy"]


def test_a_rank_that_sleeps_in_forward_needs_no_new_machine():
    verdict = stepscope_json("report", DATA / "torch-ddp")["verdict"]
    assert verdict["ms_per_step"] == pytest.approx(40, rel=0.1)
    assert "machine" not in verdict["remedy"]


def step_starts(path):
    stepscope("export", path, "--to", "chrome", "-o", "both.json")
    entries = json.loads(Path("both.json").read_text())["traceEvents"]
    return [entry["ts"] for entry in entries if entry["name"] == "ProfilerStep#2"]


def test_a_clock_that_is_ahead_is_aligned_by_the_collectives():
    first, second = step_starts(DATA / "misleading/clock-skew")
    assert first == second
    warnings = stepscope_json("report", DATA / "misleading/clock-skew")["warnings"]
    assert "r1 is 50.0 ms ahead" in warnings[0]


def test_each_clock_is_aligned_by_itself():
    ranks, _ = data_parallel(jittery(5), skews=[0, -3000, 0, 70_000_000])
    starts = step_starts(save(ranks))
    assert max(starts) - min(starts) < 0.01


@pytest.mark.parametrize(("lag", "is_moved"), [(300, False), (70_000, True)])
def test_a_thread_that_wakes_late_is_not_taken_for_a_wrong_clock(lag, is_moved):
    for rank, (start, end) in enumerate([(0, 900), (800, 900)]):
        late = lag * (rank == 0)
        calls = [
            one
            for i in range(5)
            for one in hooked(
                "all_reduce",
                10**5 * i + start + late * is_moved,
                10**5 * i + end + late,
                number=i + 1,
            )
        ]
        write_xspace(f"run/worker{rank}.xplane.pb", calls, start_ns=BASE_NS)
    assert bool(stepscope_json("report", "run")["warnings"]) == is_moved


def test_a_late_rank_is_not_taken_for_a_wrong_clock():
    assert stepscope_json("report", DATA / "torch-ddp")["warnings"] == []
