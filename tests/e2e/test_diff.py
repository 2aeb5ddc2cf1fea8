import random

import pytest
from harness import stepscope, stepscope_json
from traces import by, event, training, write_xspace


def job(name, scopes, noise=0.0, steps=30, **more):
    draw = random.Random(name)

    def inside(step):
        return {scope: time * (1 + noise * draw.uniform(-1, 1)) for scope, time in scopes.items()}

    return write_xspace(f"{name}.xplane.pb", training(steps, inside, **more))


def test_parts_and_ops_explain_the_change():
    before = job("before", {"input": 100, "forward": 800, "old": 100})
    after = job("after", {"input": 400, "forward": 800, "fresh": 50})
    result = stepscope_json("diff", before, after)
    assert (result["change_percent"], result["regression"]) == (25, True)
    assert by("name", result["parts"])["input"]["change_us"] == 300
    assert [(row["name"], row["state"], row["change_us"]) for row in result["ops"]] == [
        ("input", "", 300),
        ("old", "vanished", -100),
        ("fresh", "new", 50),
        ("forward", "", 0),
    ]


@pytest.mark.parametrize(
    ("after_us", "noise", "steps", "status"),
    [
        (1200, 0.02, 30, 4),
        (1030, 0.01, 30, 0),
        (1100, 0.9, 6, 0),
        (700, 0.02, 30, 0),
        (9000, 0, 1, 1),
    ],
)
def test_fail_over_needs_both_threshold_and_noise(after_us, noise, steps, status):
    before = job("before", {"forward": 1000}, noise, steps)
    after = job("after", {"forward": after_us}, noise, steps)
    stepscope("diff", before, after, "--fail-over", "5%", status=status)
    stepscope("diff", before, after)


def test_interval_is_welchs():
    before = write_xspace("a.xplane.pb", training(4, lambda step: {"f": [90, 110, 95, 105][step]}))
    after = write_xspace("b.xplane.pb", training(4, lambda step: {"f": [110, 130, 115, 125][step]}))
    row = stepscope_json("diff", before, after)["steps"][0]
    margin = 2.447 * (2 * (250 / 3) / 4) ** 0.5
    assert (row["low_us"], row["high_us"]) == pytest.approx((20 - margin, 20 + margin), rel=1e-3)


def test_time_between_steps_counts():
    after = job("after", {"forward": 1000}, between=lambda step: {"input": 500})
    result = stepscope_json(
        "diff", job("before", {"forward": 1000}), after, "--fail-over", "5", status=4
    )
    assert result["change_percent"] == 50


def test_without_steps_a_guard_fails():
    path = write_xspace("a.xplane.pb", [event("op", 0, 5)])
    assert "not measured" in stepscope("diff", path, path).stdout
    stepscope("diff", path, path, "--fail-over", "5%", status=1)
    stepscope("diff", path, path, "--fail-over", "lots", status=2)
