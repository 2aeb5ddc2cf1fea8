"""The GPU's counters, against stand-ins for NVIDIA's driver."""

import json
import time
import urllib.request
from contextlib import contextmanager
from ctypes.util import find_library

import pytest
from gpu_standins import RECORDED, driver, set_card
from harness import free_port, stepscope, stepscope_json
from prometheus_client.parser import text_string_to_metric_families
from python_jobs import start

TRAINER = """
    import ctypes, itertools, select, sys, time, stepscope

    ctypes.CDLL("libcuda.so.1")
    stepscope.init()
    for number in itertools.count():
        with stepscope.step("train", number):
            if select.select([sys.stdin], [], [], 0.02)[0]:
                break
        if number == 3:
            print("training", flush=True)
"""

needs_no_driver = pytest.mark.skipif(find_library("nvidia-ml") is not None, reason="NVML is here")


@pytest.fixture
def training(script, with_package):
    @contextmanager
    def run(env):
        port = free_port()
        env = {**with_package, **env, "STEPSCOPE_HTTP_PORT": port}
        with start(*script(TRAINER), port=port, env=env) as job:
            job.wait_for_text("training")
            yield job
            job.tell("")
            assert "Sanitizer" not in job.wait()

    return run


def worker_of(job):
    return stepscope_json("status", job.target)["workers"][0]


def card_with(job, key):
    """The one card, once it has that."""
    (card,) = job.wait_until(lambda: [one for one in worker_of(job)["gpus"] if one.get(key)], key)
    return card


def test_the_trainers_card_is_in_status_metrics_and_captures(training):
    links = {
        "pcie_sent_mib": 1,
        "pcie_received_mib": 2,
        "nvlink_sent_mib": 3,
        "nvlink_received_mib": 4,
    }
    set_card(
        **RECORDED["gpt32"] | links | {"celsius": 61, "ecc_errors": 2, "processes": 3, "xid": 63}
    )
    with training(driver()) as job:
        card = card_with(job, "sm_percent")
        text = stepscope("status", job.target).stdout
        with urllib.request.urlopen(f"{job.target}/metrics") as reply:
            families = {
                one.name: one for one in text_string_to_metric_families(reply.read().decode())
            }
        path = job.capture("--last", "10s")["path"]
    assert card == {
        "number": 1,
        "name": "NVIDIA H200",
        "problem": "",
        "utilization_percent": 100,
        "sm_percent": 90.5,
        "occupancy_percent": 48.1,
        "tensor_percent": 32.2,
        "fp32_percent": 5.1,
        "dram_percent": 42.8,
        "pcie_sent_bytes_per_second": 1 << 20,
        "pcie_received_bytes_per_second": 2 << 20,
        "nvlink_sent_bytes_per_second": 3 << 20,
        "nvlink_received_bytes_per_second": 4 << 20,
        "memory_used_bytes": 30 << 30,
        "memory_total_bytes": 140 << 30,
        "power_watts": 690.8,
        "power_limit_watts": 700,
        "clock_mhz": 1948,
        "max_clock_mhz": 1980,
        "temperature_celsius": 61,
        "power_capped_percent": 100,
        "hot_percent": 0,
        "braked_percent": 0,
        "ecc_errors": 2,
        "xid_errors": 1,
        "last_xid": 63,
        "other_processes": 2,
    }
    assert "GPU 1, NVIDIA H200" in text and "Xid 63" in text and "slowed" not in text
    (sample,) = families["stepscope_gpu_tensor_percent"].samples
    assert (sample.labels, sample.value) == ({"worker": "worker0", "gpu": "1"}, 32.2)
    rows = stepscope_json("report", path, "--tool", "counters")["rows"]
    means = {row["name"]: row["mean"] for row in rows if row["name"].startswith("gpu")}
    wanted = {f"gpu1.{key}": value for key, value in card.items() if f"gpu1.{key}" in means}
    assert means == pytest.approx(wanted) and len(means) == len(card) - 3


def test_a_mig_instance_has_its_own_activity_and_its_cards_power(training):
    set_card(**RECORDED["gpt32"], is_split=1)
    with training(driver()) as job:
        card = card_with(job, "sm_percent")
    assert (card["memory_total_bytes"], card["power_watts"]) == (16 << 30, 690.8)
    assert "MIG" in card["name"] and "utilization_percent" not in card


def test_an_old_driver_gives_what_it_has(training):
    set_card(**RECORDED["gpt32"] | {"clock_event_reasons": 0x48})
    with training(driver("-DOLD_DRIVER")) as job:
        card = card_with(job, "hot_percent")
        assert "slowed by heat" in stepscope("status", job.target).stdout
    assert card["utilization_percent"] == 100 and not {"sm_percent", "xid_errors"} & set(card)


def test_a_stuck_driver_holds_up_nothing(training):
    set_card(**RECORDED["gpt32"])
    with training(driver()) as job:
        card_with(job, "sm_percent")
        set_card(hangs=1)
        card = card_with(job, "problem")
        assert "has not answered" in card["problem"] and "sm_percent" not in card
        assert "has not answered" in job.capture("--steps", 2)["workers"][0]["message"]
        set_card(**RECORDED["gpt32"])
        assert card_with(job, "sm_percent")["problem"] == ""
        set_card(hangs=1)


@pytest.mark.parametrize(
    ("fault", "said"), [("is_lost", "off the bus"), ("is_mismatched", "version mismatch")]
)
def test_a_failing_driver_is_named(training, fault, said):
    set_card(**{fault: 1})
    env = driver()
    with training(env) as job:
        assert said in card_with(job, "problem")["problem"]
    assert any(one["level"] == "warning" and said in one["finding"] for one in findings(env))


def findings(env):
    found = stepscope_json("doctor", env=env, status=None)["findings"]
    return [one for one in found if one["topic"] == "gpu"]


@needs_no_driver
def test_without_nvml_only_the_doctor_speaks_of_it(training):
    set_card()
    env = driver(libraries=["libcuda.so.1"])
    with training(env) as job:
        job.wait_until(lambda: worker_of(job)["gpus"] == [], "the search for NVML")
        assert job.capture("--last", "1s")["workers"][0]["message"] == ""
        assert "GPU" not in job.output() + stepscope("status", job.target).stdout
    (finding,) = findings(env)
    assert finding["level"] == "ok" and "no NVIDIA driver" in finding["finding"]


def test_the_doctor_lists_the_cards_and_outlasts_a_stuck_driver():
    env = driver()
    set_card(**RECORDED["gpt32"])
    said = [one["finding"] for one in findings(env)]
    assert len(said) == 4 and "580.0" in said[0] and "and its units' activity" in said[3]
    set_card(hangs=1)
    assert "does not answer" in findings(env)[-1]["finding"]


def test_memory_that_grows_on_the_card_is_an_event_of_the_run(training):
    def leak():
        grown = int((time.monotonic() - began) * 2**30)
        set_card(**RECORDED["gpt32"] | {"used_bytes": 2**30 + grown})
        found = stepscope("history", "logs", "--format", "json", status=None).stdout or "{}"
        events = json.loads(found).get("events", [])
        return [one["summary"] for one in events if "device's memory" in one["summary"]]

    set_card(**RECORDED["gpt32"] | {"used_bytes": 2**30})
    with training(driver()) as job:
        began = time.monotonic()
        (summary,) = job.wait_until(leak, "the event")
    assert "runs out in about" in summary
