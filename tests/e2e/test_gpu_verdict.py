"""The past of jobs on a GPU, made from the counters and paces of real ones, and the GPU's tools."""

import pytest
from gpu_standins import RECORDED
from harness import stepscope_json
from traces import event, plane, span, training, write, write_chrome

NAMES = {"watts": "power_watts", "sm_mhz": "clock_mhz", "most_mhz": "max_clock_mhz"}


def past(case, step_ms, ahead_ms=0, input_ms=0, name="w.xplane.pb", **changes):
    """Forty steps, with a marker at the end of each that the device reaches `ahead_ms` later.

    With less than 0, there are no markers.
    """
    step_us, delay_us = 1000 * step_ms, 1000 * ahead_ms + 5
    figures = {NAMES.get(key, key): value for key, value in RECORDED[case].items()}
    figures |= {
        "power_capped_percent": 25 * figures["clock_event_reasons"],
        "hot_percent": 0,
    } | changes
    lines = {
        "main": training(40, {"input": 1000 * input_ms, "": step_us - 1000 * input_ms}),
        "device queue (markers)": [
            event("queued: step end", max(start, 0), start + delay_us - max(start, 0))
            for start in range(1 - 20 * step_us, 39 * step_us, step_us)
            if start + delay_us > 0
        ],
        "_counters_": [
            event(f"gpu0.{key}", sample * 3 * step_us, 0, counter_value=float(value))
            for sample in range(1, 13)
            for key, value in figures.items()
        ],
    }
    if ahead_ms < 0:
        del lines["device queue (markers)"]
    facts = {"uses_accelerator": "yes", "uses_framework": "pytorch", "gpu0": "NVIDIA H200"}
    return write(name, plane("/host:CPU", lines, **facts))


def verdict(path):
    return stepscope_json("report", path)["verdict"]


@pytest.mark.parametrize(
    ("case", "times", "changes", "cause"),
    [
        ("gpt32", (86, 120, 29), {}, "none"),
        # The loop reads its loss in every step, so the markers cover little of it.
        ("gpt32", (86, 20), {}, "none"),
        ("jax", (20, 100), {}, "none"),
        # Without markers, the counters alone tell a hidden wait from a real one.
        ("gpt32", (86, -1, 29), {}, "none"),
        ("gpt", (35, -1, 9), {}, "input"),
        # It may be waiting in a collective.
        ("gpt32", (86, -1), {"sm_percent": 20}, "unknown"),
        ("gpt-fp32", (159, 200), {}, "precision"),
        ("gpt-fp32", (159, 200), {"other_processes": 1}, "none"),
        ("mlp", (17,), {}, "host"),
        (
            "mlp",
            (17,),
            {"pcie_received_bytes_per_second": 8e9, "pcie_sent_bytes_per_second": 0},
            "unknown",
        ),
        ("mlp", (17, 0, 14), {}, "input"),
        # Tiny kernels in a CUDA graph.
        ("mlp", (17, 40), {"utilization_percent": 98, "sm_percent": 15}, "none"),
        ("gpt32", (140, 200), {"hot_percent": 100, "clock_mhz": 1200}, "throttled"),
        ("gpt32", (140, 200), {"braked_percent": 100, "clock_mhz": 500}, "throttled"),
        ("jax", (20, 100), {"hot_percent": 2}, "none"),
    ],
)
def test_the_counters_give_the_cause(case, times, changes, cause):
    found = verdict(past(case, *times, **changes))
    assert (found["cause"], found["step_ms"]) == (cause, pytest.approx(times[0], rel=0.03))


def test_the_gain_from_tensor_cores_is_near_the_real_one():
    found = verdict(past("gpt-fp32", 159, 200))
    assert found["step_ms"] - found["mended_ms"] == pytest.approx(159 - 35, rel=0.2)


def test_a_device_that_is_partly_idle_is_said_to_be_starved_without_a_guess_at_why():
    found = verdict(past("gpt", 35))
    assert (
        found["cause"] == "unknown" and "starved" in found["summary"] and "27%" in found["summary"]
    )


def test_the_hot_card_is_named():
    past("gpt32", 140, 200, name="run/worker0.xplane.pb")
    past("gpt32", 140, 200, name="run/worker1.xplane.pb", hot_percent=100, clock_mhz=1200)
    found = verdict("run")
    assert (found["cause"], found["host"]) == ("throttled", "worker1")


def test_the_gpu_tool_has_each_cards_means():
    tables = stepscope_json("report", past("gpt32", 86, xid_errors=1, last_xid=63), "--tool", "gpu")
    (load,), (health,) = tables["rows"], tables["health"]
    assert (load["name"], load["tensor_percent"]) == ("NVIDIA H200", pytest.approx(32.2))
    assert (health["power_capped_percent"], health["temperature_celsius"]) == (100, None)
    assert "Xid error 63" in tables["notes"][0]


def torch_step(number, op, arguments):
    start, link = 1000 * number, {"correlation": number + 1}
    return [
        span(f"ProfilerStep#{number}", start, 1000, "user_annotation"),
        span(op, start + 1, 20, "cpu_op", **arguments),
        span("cudaLaunchKernel", start + 2, 5, "cuda_runtime", **link),
        span("gemm", start + 30, 960, "kernel", pid=0, tid=7, device=0, stream=7, **link),
    ]


def op_profile(device, op, **arguments):
    entries = [one for number in range(6) for one in torch_step(number, op, arguments)]
    path = write_chrome("t.json", entries, deviceProperties=[{"id": 0, "name": device}])
    return stepscope_json("report", path, "--tool", "op_profile")


@pytest.mark.parametrize(
    ("device", "teraflops"),
    [
        ("NVIDIA A100-SXM4-80GB", 312),
        ("NVIDIA H100 80GB HBM3", 989),
        ("NVIDIA H100 PCIe", 756),
        ("NVIDIA L4", 121),
        ("AMD Instinct MI300X", 1307),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", None),
        ("NVIDIA RTX A1000", None),
    ],
)
def test_mfu_comes_from_the_devices_name(device, teraflops):
    tables = op_profile(device, "aten::mm", **{"Input Dims": [[5000, 2000], [2000, 5000]]})
    (row,) = tables["utilization"]
    assert (row["flops_per_step"], row["step_ms"]) == (1e11, pytest.approx(1, rel=0.01))
    assert row["mfu_percent"] == (teraflops and pytest.approx(100 * 100 / teraflops, rel=0.01))


@pytest.mark.parametrize(
    ("op", "before", "place", "is_causal", "products"),
    [
        ("flash_attention", 0, 4, False, 2),
        ("cudnn_attention", 0, 6, True, 2),
        ("cudnn_attention_backward", 1, 14, True, 4),
    ],
)
def test_attention_has_flops(op, before, place, is_causal, products):
    arguments = {
        "Input Dims": [[2, 3, 8, 4]] * (before + 3),
        "Concrete Inputs": [""] * place + [str(is_causal), ""],
    }
    (row,) = op_profile("NVIDIA H200", f"aten::_scaled_dot_product_{op}", **arguments)["rows"]
    pairs = sum(key <= query or not is_causal for query in range(8) for key in range(8))
    assert (row["category"], row["flops"]) == ("attention", 6 * products * 2 * 2 * 3 * pairs * 4)


def past_with_our_kernels(from_us, until_us):
    """The host queues four steps in 4 ms, and then waits. The device does one every 50 ms."""
    starts = [200_000 * (step // 4) + 1000 * (step % 4) for step in range(40)]
    host = {
        "main": [event("train", start, 1000, step_num=step) for step, start in enumerate(starts)],
        "device queue (markers)": [
            event("queued: step end", start + 1010, 50_000 * (step + 1) - start - 1010)
            for step, start in enumerate(starts)
        ],
    }
    device = {
        "Stream #7": [event("f", start, 4999) for start in range(from_us, until_us, 5000)],
        "kernel tracer": [event("kernels recorded", from_us, until_us - from_us)],
    }
    return write("w.xplane.pb", plane("/host:CPU", host) + plane("/device:GPU:0", device))


def test_our_kernels_take_their_steps_from_the_markers_and_count_only_where_they_are_whole():
    path = past_with_our_kernels(520_000, 1_540_000)
    found = verdict(path)
    assert (found["cause"], found["step_ms"]) == ("none", pytest.approx(50, rel=0.01))
    assert (found["ledger"][0]["largest"], round(found["ledger"][0]["percent"])) == ("f", 100)


def test_kernels_of_too_few_steps_leave_the_verdict_to_the_markers():
    found = verdict(past_with_our_kernels(520_000, 560_000))
    assert (found["cause"], found["step_ms"]) == ("none", pytest.approx(50, rel=0.01))
    assert "kernels are not recorded" in found["evidence"]


@pytest.mark.parametrize("until_us", [5000, 2_000_000])
def test_each_step_of_a_host_that_runs_ahead_has_the_devices_time(until_us):
    report = stepscope_json("report", past_with_our_kernels(0, until_us), "--tool", "overview")
    assert [row["step_us"] for row in report["per_step"]] == pytest.approx([50_000] * 40)
    assert verdict("w.xplane.pb")["step_ms"] == pytest.approx(50)
