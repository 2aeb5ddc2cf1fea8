"""Which samples count against the user's function, on profiles whose answers are known."""

import pytest
from harness import stepscope_json
from traces import event, plane, span, training, write, write_chrome

SITE = "/env/lib/python3.12/site-packages"
MAIN = "<module> (train.py:9)"
FORWARD = f"Module._call_impl ({SITE}/torch/nn/modules/module.py:1)"
BACKWARD = f"backward ({SITE}/torch/autograd/__init__.py:1)"
LOGGER = "log_metrics (train.py:88)"
PRINTS, CALLBACK = f"_str ({SITE}/torch/_tensor_str.py:1)", "Samples.on_step_end (train.py:4)"
PYTHON, NATIVE, ASLEEP = "[running Python]", "[running native code]", "[asleep]"
ON_LOCK, JAX = "[waiting on a lock]", {"uses_framework": "jax"}
ONE_THREAD = [(1 << 23) + 7, (3 << 23) + 7]  # The ids of its scopes and of its stacks.
MODEL = [["<module> (train.py:7)", FORWARD, NATIVE], ["<module> (train.py:8)", BACKWARD, NATIVE]]


def verdict_of(*stacks, model=MODEL, beside=(), **facts):
    """Twenty steps, each with one sample of 10 ms of every stack. A thread stays at `beside`."""
    stacks = [*model, *stacks]
    samples = [
        event(name, 10_000 * index, 10_000)
        for index, stack in enumerate(20 * stacks)
        for name in stack
    ]
    steps = training(20, {"input": 1, "": 10_000 * len(stacks) - 1})
    lines = {"main": steps, "main thread (Python stacks)": samples}
    if beside:
        starts = range(0, 200_000 * len(stacks), 10_000)
        lines["Thread-1 (Python stacks)"] = [
            event(name, start, 10_000) for start in starts for name in beside
        ]
    write("w.xplane.pb", plane("/host:CPU", lines, **{"uses_framework": "pytorch", **facts}))
    return stepscope_json("report", "w.xplane.pb")["verdict"]


@pytest.mark.parametrize(
    ("stack", "facts", "cause", "function"),
    [
        ([MAIN, LOGGER, PYTHON], {}, "host", "log_metrics"),
        ([MAIN, LOGGER, NATIVE], {}, "host", "log_metrics"),
        # It may be `loss.item()`, which waits for a busy device.
        ([MAIN, LOGGER, NATIVE], {"uses_accelerator": "yes"}, "unknown", None),
        # The device's queue may hide these.
        ([MAIN, LOGGER, ASLEEP], {"uses_accelerator": "yes"}, "unknown", "log_metrics"),
        (
            [MAIN, LOGGER, f"sort ({SITE}/numpy/a.py:1)", NATIVE],
            {"uses_accelerator": "yes"},
            "unknown",
            "log_metrics",
        ),
        ([MAIN, LOGGER, f"_value ({SITE}/jax/_src/array.py:1)", ON_LOCK], JAX, "none", None),
        ([MAIN, LOGGER, f"bind ({SITE}/jax/_src/core.py:1)", PYTHON], JAX, "host", "log_metrics"),
        (
            [
                MAIN,
                f"grad ({SITE}/jax/_src/api.py:1)",
                "net (a.py:1)",
                f"bind ({SITE}/jax/_src/core.py:1)",
                PYTHON,
            ],
            JAX,
            "none",
            None,
        ),
        ([MAIN, "advance (train.py:3)", ON_LOCK], JAX, "none", None),
        ([MAIN, "Queue.get (/usr/lib/python3.12/queue.py:1)", ON_LOCK], {}, "input", None),
        ([MAIN, LOGGER, "f.<locals>.<listcomp> (train.py:88)", PYTHON], {}, "host", "log_metrics"),
        ([MAIN, "contrastive_loss (train.py:3)", NATIVE], {}, "none", None),
        ([MAIN, FORWARD, "Net.forward (net.py:3)", NATIVE], {}, "none", None),
        ([MAIN, FORWARD, "Net.forward (net.py:3)", ASLEEP], {}, "host", "forward"),
        ([MAIN, FORWARD, "record_sizes (net.py:3)", NATIVE], {}, "host", "record_sizes"),
        ([MAIN, FORWARD, "Net.forward (net.py:3)", "mix (net.py:9)", NATIVE], {}, "none", None),
        ([MAIN, "on_after_backward (a.py:3)", NATIVE], {}, "host", "on_after_backward"),
        ([MAIN, "Muon.step (opt.py:3)", "orthogonalize (opt.py:9)", NATIVE], {}, "none", None),
        ([MAIN, NATIVE], {}, "unknown", None),
        ([MAIN, PRINTS, NATIVE], {}, "host", "<module>"),
        ([MAIN, PRINTS, NATIVE], {"uses_accelerator": "yes"}, "unknown", None),
        ([MAIN, f"step ({SITE}/some_game/env.py:1)", PYTHON], {}, "host", "<module>"),
        ([MAIN, f"step ({SITE}/some_game/env.py:1)", NATIVE], {}, "unknown", None),
        ([MAIN, CALLBACK, FORWARD, "Net.forward (net.py:3)", NATIVE], {}, "host", "on_step_end"),
        ([MAIN, CALLBACK, FORWARD, NATIVE], {"uses_accelerator": "yes"}, "unknown", None),
        ([MAIN, "on_policy_rollout (a.py:3)", FORWARD, NATIVE], {}, "none", None),
        ([MAIN, PYTHON], {}, "host", "<module>"),
        ([MAIN, "get_batch (train.py:3)", NATIVE], {}, "input", "get_batch"),
        ([MAIN, "get_batch (a.py:3)", NATIVE], {"uses_accelerator": "yes"}, "unknown", None),
    ],
)
def test_only_what_cannot_be_the_models_work_is_blamed(stack, facts, cause, function):
    verdict = verdict_of(stack, stack, **facts)
    assert (verdict["cause"], (verdict["where"] or {}).get("function")) == (cause, function)
    assert (
        cause == "unknown"
        or function is None
        or verdict["ms_per_step"] == pytest.approx(20, abs=0.01)
    )


def test_a_model_written_without_modules_is_not_blamed():
    verdict = verdict_of([MAIN, "network (train.py:3)", NATIVE], model=MODEL[1:])
    assert (verdict["cause"], verdict["where"]) == ("unknown", None)


def test_an_update_is_the_models_unless_an_optimizer_is_seen():
    update = [MAIN, "update_ema (train.py:3)", NATIVE]
    optimizer = ["<module> (train.py:6)", f"SGD.step ({SITE}/torch/optim/sgd.py:1)", NATIVE]
    assert verdict_of(update, update)["cause"] == "none"
    assert verdict_of(update, update, optimizer)["where"]["function"] == "update_ema"


def test_a_trainers_own_overhead_is_not_the_line_that_starts_it():
    fit = f"fit ({SITE}/some_trainer/loop.py:1)"
    model = [[MAIN, fit, BACKWARD, NATIVE]]
    assert verdict_of([MAIN, fit, PYTHON], [MAIN, fit, ASLEEP], model=model)["cause"] == "none"


def test_a_package_that_is_run_with_dash_m_is_the_users_own():
    start = ["_run_code (<frozen runpy>:88)", f"<module> ({SITE}/trainer/task.py:9)"]
    stack = [*start, f"upload ({SITE}/trainer/util.py:4)", ASLEEP]
    where = verdict_of(stack, model=[[*start, BACKWARD, NATIVE]])["where"]
    assert where == {"function": "upload", "file": f"{SITE}/trainer/util.py", "line": 4}


def test_anomaly_detection_is_a_cause_although_it_runs_inside_the_model():
    formats = f"format_stack ({SITE}/torch/fx/traceback.py:1)"
    verdict = verdict_of([MAIN, FORWARD, formats, PYTHON], [MAIN, formats, PYTHON])
    (cause,) = verdict["causes"]
    assert (cause["cause"], cause["ms_per_step"]) == ("host", pytest.approx(20, abs=0.01))
    assert "set_detect_anomaly" in cause["remedy"]


@pytest.mark.parametrize(("function", "is_named"), [("download_shard", True), ("upload", False)])
def test_the_thread_that_fills_a_queue_is_named_although_it_only_sleeps(function, is_named):
    waits = [MAIN, "Queue.get (/usr/lib/python3.12/queue.py:1)", ON_LOCK]
    verdict = verdict_of(waits, beside=[f"{function} (train.py:4)", ASLEEP])
    assert verdict["cause"] == "input" and "DataLoader" not in verdict["remedy"]
    assert (verdict["where"] or {}).get("function") == (function if is_named else None)


def test_only_a_job_with_a_data_loader_is_told_to_change_it():
    fetches = f"__next__ ({SITE}/torch/utils/data/dataloader.py:1)"
    with_loader = verdict_of([MAIN, fetches, "Data.__getitem__ (train.py:3)", NATIVE])
    assert with_loader["remedy"].startswith("Raise the DataLoader's")
    assert verdict_of([MAIN, "get_batch (train.py:3)", NATIVE])["remedy"].startswith("Prepare")


def test_a_wait_for_a_pool_names_what_its_threads_run():
    waits = [MAIN, "Future.result (/usr/lib/python3.12/concurrent/futures/_base.py:1)", ON_LOCK]
    verdict = verdict_of(waits, beside=["resize (train.py:4)", NATIVE])
    assert verdict["cause"] == "host" and "resize, train.py:4" in verdict["evidence"]


@pytest.mark.parametrize(("lines", "named"), [(1, 20), (3, None)])
def test_collections_are_placed_only_if_one_line_starts_most(lines, named):
    steps = training(21, {"forward": 10_000, "python_gc": 10_000})
    samples = [
        event(name, 20_000 * step + start, 10_000)
        for step in range(21)
        for start, stack in (
            (100, MODEL[0]),
            (10_100, [f"tidy (a.py:{20 + step % lines})", PYTHON]),
        )
        for name in stack
    ]
    tracks = {"main": steps, "main thread (Python stacks)": samples}
    write("w.xplane.pb", plane("/host:CPU", tracks, ids=ONE_THREAD))
    verdict = stepscope_json("report", "w.xplane.pb")["verdict"]
    assert "garbage" in verdict["summary"] and (verdict["where"] or {}).get("line") == named


def test_evaluation_is_a_cause_even_where_it_outweighs_training():
    steps = [event("train", 1000 * n + 9000 * (n // 3), 1000, step_num=n) for n in range(12)]
    steps += [event("eval", 12_000 * n + 3000, 9000, step_num=n) for n in range(4)]
    write("w.xplane.pb", plane("/host:CPU", {"main": steps}))
    verdict = stepscope_json("report", "w.xplane.pb")["verdict"]
    assert (verdict["cause"], verdict["ms_per_step"], verdict["percent"]) == ("evaluation", 3, 75)


def test_the_ledger_sets_the_work_of_evaluation_apart():
    steps = [event("train", 4000 * n, 1000, step_num=n) for n in range(12)]
    steps += [event("eval", 4000 * n + 1000, 3000, step_num=n) for n in range(12)]
    steps += [
        event(name, 4000 * n + start, length)
        for n in range(12)
        for name, start, length in (
            ("forward", 0, 1000),
            ("input", 1000, 400),
            ("loss", 1400, 2600),
        )
    ]
    write("w.xplane.pb", plane("/host:CPU", {"main": steps}))
    ledger = stepscope_json("report", "w.xplane.pb")["verdict"]["ledger"]
    shares = {row["owner"]: row["percent"] for row in ledger}
    assert shares == pytest.approx({"evaluation": 65, "compute": 25, "input": 10})


def test_a_python_tracers_idle_threads_and_ours_are_no_scopes():
    wait = "threading.py(359): wait"
    entries = [
        span("train.py(3): work", 0, 600, "python_function"),
        span(wait, 600, 400, "python_function"),
        span(wait, 0, 1000, "python_function", tid=2),
        span("site/stepscope/_channel.py(30): receive", 0, 900, "python_function", tid=3),
        span("json/encoder.py(1): encode", 900, 100, "python_function", tid=3),
    ]
    report = stepscope_json("report", write_chrome("w.pt.trace.json", entries))
    assert [(row["name"], row["total_us"]) for row in report["scopes"]] == [
        ("train.py(3): work", 600),
        (wait, 400),
    ]
    assert report["events"] == len(entries)


def test_a_frame_that_is_named_like_an_op_is_none():
    compiling = [MAIN, f"backend_compile_and_load ({SITE}/jax/_src/compiler.py:1)", NATIVE]
    verdict = verdict_of(compiling, **JAX)
    assert verdict["hints"] == [] and verdict["ledger"][0]["owner"] == "compute"
