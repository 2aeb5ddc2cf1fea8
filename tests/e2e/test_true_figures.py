"""Figures that real profiles invite a tool to get wrong, against answers worked out by hand."""

import json
from statistics import median

import pytest
from dashboards import serving
from harness import SHARED, needs_shared, stepscope, stepscope_json
from traces import (
    DATA,
    TORCH_DDP,
    by,
    event,
    field,
    message,
    plane,
    span,
    training,
    write,
    write_chrome,
    write_xspace,
)

PROFILES = SHARED / "profiles"
GIB = 2**30
F32, U8, TUPLE = 11, 6, 13


def tool(path, name, *options):
    return stepscope_json("report", path, "--tool", name, *options)


def waits_of(result):
    return {row["stage"]: (row["waited_us"], row["slowest"]) for row in result["stages"]}


def write_pipeline(consumer, **threads):
    lines = {
        "tf_data_iterator_get_next": [event("IteratorGetNextOp::DoCompute", 0, 80), *consumer],
        **{f"tf_data_{name}": events for name, events in threads.items()},
    }
    return write_xspace("run/w.xplane.pb", training(1, {"": 100}), lines=lines)


def test_busy_readers_behind_a_full_buffer_are_not_the_slowest_stage():
    stage = "Iterator::Root::Map::ParallelInterleaveV4"
    consumer = [event("Iterator::Root", 0, 80), event("Iterator::Root::Map", 0, 80)]
    readers = {f"reader{i}": [event(f"{stage}[{i}]::Read", 0, 90)] for i in range(8)}
    path = write_pipeline([*consumer, event(stage, 0, 2)], **readers)
    wanted = {"Root": (0, ""), "Map": (78, "yes"), "ParallelInterleaveV4": (0, ""), "Read": (2, "")}
    assert waits_of(tool(path, "input_pipeline")) == wanted
    stepscope("summarize", "run")
    assert waits_of(stepscope_json("merge", "summaries", "--tool", "input_pipeline")) == wanted


def test_parallel_workers_share_the_wait_as_they_share_their_time():
    """At every moment one of the four reads, and three decode."""
    stage = "Iterator::ParallelInterleaveV4"
    workers = {
        f"worker{i}": [
            event(f"{stage}[{i}]::Map", 0, 80),
            event(f"{stage}[{i}]::Map::Read", 20 * i, 20),
        ]
        for i in range(4)
    }
    waits = waits_of(tool(write_pipeline([event(stage, 0, 80)], **workers), "input_pipeline"))
    assert (waits["Map"], waits["Read"]) == ((60, "yes"), (20, ""))


def test_no_stage_is_the_slowest_where_none_is_waited_on():
    busy = [event("Iterator::Prefetch::Map", 85, 15)]
    result = tool(write_pipeline([event("Iterator::Prefetch", 0, 1)], a=busy), "input_pipeline")
    assert waits_of(result) == {"Prefetch": (1, ""), "Map": (0, "")}


def test_an_old_files_stages_form_a_tree():
    names = [f"Iterator::Root::Interleave[{i}]::Read" for i in range(70)]
    names += ["Iterator::Root::Interleave", "Iterator::Root"]
    write("old/h.input_pipeline.pb", message(f6=[message(f1=name, f2=2, f3=1.0) for name in names]))
    rows = tool("old", "input_pipeline")["rows"]
    assert [(row["stage"], row["depth"], row["count"], row["total_us"]) for row in rows] == [
        ("Root", 0, 2, 1000),
        ("Interleave", 1, 2, 1000),
        ("Read", 2, 140, 70_000),
    ]


def test_each_chip_has_its_own_memory_and_its_frees_have_no_size():
    def change(name, at, chip, total, **more):
        common = {"index_on_host": chip, "addr": 64, "bytes_allocated": total}
        return event(f"Memory{name}", at, 0, **common, **more)

    events = [
        change("Allocation", 1, 0, 10, allocation_bytes=10),
        change("Allocation", 2, 1, 30, allocation_bytes=30),
        change("Deallocation", 3, 0, 0),
        change("Allocation", 4, 0, 20, allocation_bytes=20),
    ]
    result = tool(write_xspace("w.xplane.pb", events), "memory_profile")
    keys = ("allocator", "peak_bytes", "allocations", "frees")
    assert [tuple(map(row.get, keys)) for row in result["rows"]] == [
        ("chip 1", 30, 1, 0),
        ("chip 0", 20, 2, 1),
    ]
    assert [row["bytes"] for row in result["live"]] == [30, 20]


@needs_shared
def test_what_is_live_on_a_real_tpu_adds_up_to_each_chips_peak():
    result = tool(PROFILES / "xprof-tpu", "memory_profile")
    assert sorted(row["allocator"] for row in result["rows"]) == [f"chip {i}" for i in range(4)]
    for row in result["rows"]:
        live = sum(one["bytes"] for one in result["live"] if one["allocator"] == row["allocator"])
        assert live == row["peak_bytes"] == row["lifetime_peak_bytes"] and row["frees"] > 0


def test_an_asynchronous_copy_counts_once_and_has_no_rate():
    def op(name, start, duration, **cost):
        return event(
            name, start, duration, hlo_op=name, hlo_category=name, bytes_accessed=1000, **cost
        )

    ops = [
        op("copy-start", 0, 0.001, flops=0),
        op("fusion", 1, 10, flops=100),
        op("custom-call", 11, 10),
        op("copy-done", 21, 5, flops=0),
    ]
    path = write("w.xplane.pb", plane("/device:TPU:0", {"XLA Ops": ops}))
    result = tool(path, "op_profile", "--peak-tflops", "1", "--peak-gbps", "1")
    keys = ("bytes", "gb_per_s", "bound_by", "roofline_percent")
    for rows in (result["rows"], result["categories"]):
        assert {row["category"]: tuple(map(row.get, keys)) for row in rows} == {
            "copy-start": (1000, None, "", None),
            "copy-done": (None, None, "", None),
            "fusion": (1000, pytest.approx(0.1), "memory", pytest.approx(10)),
            "custom-call": (1000, pytest.approx(0.1), "", None),
        }
    assert any("unknown for 1 of 4 ops, with 40% of the time" in note for note in result["notes"])


@needs_shared
def test_no_op_of_a_real_tpu_is_above_the_roof():
    result = tool(PROFILES / "xprof-tpu", "op_profile")
    rows = [*result["rows"], *result["categories"], *result["programs"]]
    assert 80 < max(row["roofline_percent"] or 0 for row in rows) <= 100
    # Each of 400 runs copies 5 GiB six times, and three fusions each read and write as much.
    assert result["programs"][0]["bytes"] == 400 * 12 * 5 * GIB


def test_library_products_have_flops():
    """Every product of the recorded model is of 16,384 by 2,048 by 8,192."""
    rows = tool(DATA / "jax-gpu.xplane.pb.gz", "graph", "--program", "train_step")["rows"]
    flops = [row["flops"] for row in rows if row["opcode"] == "custom-call"]
    assert flops == [2 * 16384 * 2048 * 8192] * 23


def shape(*dimensions, element=F32):
    return message(f2=element, f3=list(dimensions))


def write_program(name, instructions, assigned_bytes):
    module = message(f1=name, f3=message(f1="main", f2=instructions))
    program = message(f1=module, f3=message(f3=message(f2=assigned_bytes, f5=1)))
    write("run/h.kernel_stats.pb", message(f1=message(f1="gemm")))
    return write(f"run/{name}.hlo_proto.pb", program)


IMAGE, KERNEL, OUTPUT = shape(2, 3, 8, 8), shape(5, 3, 3, 3), shape(2, 5, 6, 6)


@pytest.mark.parametrize(
    ("target", "left", "right", "result"),
    [
        ("Forward", IMAGE, KERNEL, OUTPUT),
        ("BiasActivationForward", IMAGE, KERNEL, OUTPUT),
        ("BackwardInput", OUTPUT, KERNEL, IMAGE),
        ("BackwardFilter", IMAGE, OUTPUT, KERNEL),
    ],
    ids=["forward", "fused", "input", "filter"],
)
def test_library_convolutions_have_flops(target, left, right, result):
    operands = [
        message(f1=f"p{number}", f2="parameter", f3=operand, f35=number)
        for number, operand in enumerate((left, right), 1)
    ]
    with_workspace = message(f2=TUPLE, f4=[result, shape(999, element=U8)])
    call = message(f1="conv", f2="custom-call", f3=with_workspace, f35=3, f36=[1, 2])
    write_program("m", [*operands, call + field(28, f"__cudnn$conv{target}")], 1)
    assert by("name", tool("run", "graph")["rows"])["conv"]["flops"] == 2 * (2 * 5 * 6 * 6) * 27


@needs_shared
def test_a_real_library_convolution_has_flops():
    row = by("name", tool(PROFILES / "tracelens-jax-gpu", "op_profile")["rows"])["cudnn-conv.1.0"]
    outputs, kernel, image = 5120 * 34 * 31 * 53, 5120 * 16 * 4, 16 * 32 * 60 * 104
    assert row["flops"] == 5 * 2 * outputs * 16 * 4
    assert row["bytes"] == 5 * 2 * (outputs + kernel + image)


def test_the_largest_program_is_the_one_with_most_memory():
    write_program("wordy", [message(f1=f"op{i}", f35=i) for i in range(50)], 10)
    write_program("hungry", [message(f1="op", f35=1)], 1000)
    assert [row["program"] for row in tool("run", "memory_viewer")["rows"]] == ["hungry", "wordy"]
    assert [row["name"] for row in tool("run", "graph")["rows"]] == ["op"]
    assert len(tool("run", "graph", "--program", "word")["rows"]) == 50


def test_compiler_passes_are_no_collectives():
    compiler = [event("XLA::TPU run hlo passes", 0, 9), event("all-reduce-simplifier", 1, 2)]
    path = write_xspace("w.xplane.pb", training(3, {"all_reduce": 5}), lines={"pool": compiler})
    assert [row["name"] for row in tool(path, "pod_viewer")["collectives"]] == ["all_reduce"]


@needs_shared
def test_a_real_tpu_has_one_collective():
    rows = tool(PROFILES / "xprof-tpu", "pod_viewer")["collectives"]
    assert [row["name"] for row in rows] == ["all-reduce"]


@pytest.mark.parametrize("host", ["worker0", "worker1"])
def test_choosing_a_host_keeps_the_jobs_verdict(host):
    report = stepscope_json("report", TORCH_DDP, "--host", host)
    assert report["hosts"] == [host] and [row["host"] for row in report["steps"]] == [host]
    assert (report["verdict"]["cause"], report["verdict"]["host"]) == ("straggler", "worker1")
    assert "all 2 hosts" in json.dumps(tool(TORCH_DDP, "verdict", "--host", host)["notes"])


@pytest.mark.parametrize(
    ("recording", "slowest"), [("slow-map", "MapAndBatch"), ("slow-readers", "Map")]
)
def test_the_slowest_stage_of_a_real_pipeline(recording, slowest):
    """Eight parallel readers feed a serial map: 12 ms against 5 ms, and 80 ms against 2 ms."""
    stages = by("stage", tool(DATA / f"tf-{recording}.xplane.pb.gz", "input_pipeline")["stages"])
    assert max(stages.values(), key=lambda row: row["self_us"]) is stages["Map"]
    assert [name for name, row in stages.items() if row["slowest"]] == [slowest]


def test_the_host_that_waits_least_comes_first():
    for host in range(40):
        late = 30 * (host == 37)
        scopes = {"forward": 10 + late, "all_reduce": 35 - late}
        write_xspace(f"run/w{host}.xplane.pb", training(3, scopes))
    assert tool("run", "pod_viewer")["breakdown"][0]["host"] == "w37"


def test_a_chart_keeps_every_value():
    rows = [{"c": [{"v": 2020}, {"v": -3}]}, {"c": [{"v": "later"}, {"v": "0"}]}]
    chart = {"cols": [{"label": "Year"}, {"id": "gain"}], "rows": rows}
    write("old/h.google_chart_demo.json", json.dumps(chart).encode())
    assert [tuple(row.values()) for row in tool("old", "chart")["rows"]] == [
        ("2020", "gain", -3),
        ("later", "gain", 0),
    ]


def test_kernels_names_are_shortened_to_what_tells_them_apart():
    native = "at::native::"
    names = {
        f"void {native}vectorized_elementwise_kernel<4, {native}CUDAFunctor_add<float>, "
        "std::array<char*, 3ul> >(int, char*)": "CUDAFunctor_add, float, 4 (vec",
        f"void {native}elementwise_kernel<8, {native}Gelu(at::TensorIteratorBase&)::{{lambda()#2}}"
        "::operator()() const>(int)": "Gelu, 8 (elementwise_kernel)",
        f"void {native}(anonymous namespace)::layer_norm<c10::Half, true>(int, long)": (
            "layer_norm<Half, true>"
        ),
    }
    path = write_chrome("t.json", [span(name, 1, 1, "kernel", pid=0, tid=7) for name in names])
    text = stepscope("report", path, "--tool", "kernel_stats").stdout
    wide = stepscope("report", path, "--tool", "kernel_stats", "--wide").stdout
    for name, shortened in names.items():
        assert f"  {shortened}" in text and name in wide
    assert {row["name"] for row in tool(path, "kernel_stats")["rows"]} == set(names)


def test_the_timeline_is_only_for_a_page():
    assert "--format html" in stepscope("report", TORCH_DDP, "--tool", "timeline", status=2).stderr


def test_a_kernel_of_jax_has_its_op_and_not_the_placeholder():
    kernels = [
        ("conv", 0, 5, {"tf_op": "XlaModule:", "hlo_op": "conv.1", "name": "jit(f)/conv[a=b/c]"}),
        ("fusion", 10, 5, {"tf_op": "XlaModule:", "hlo_op": "fusion.1", "name": "x"}),
    ]
    path = write("w.xplane.pb", plane("/device:GPU:0", {"Stream #1": kernels}))
    assert {(row["name"], row["type"]) for row in tool(path, "op_stats")["rows"]} == {
        ("jit(f)/conv[a=b/c]", "conv"),
        ("fusion.1", "fusion"),
    }


def test_the_kernels_of_a_real_cuda_graph_are_told_apart():
    path = DATA / "jax-gpu.xplane.pb.gz"
    kernels = by("name", tool(path, "kernel_stats")["rows"])
    for name in ("op_stats", "op_profile"):
        result = tool(path, name)
        assert "XlaModule" not in json.dumps(result)
        row = by("name", result["rows"])["wrapped_convert_1"]
        assert row["count"] == kernels["wrapped_convert_1"]["count"]
    # It turns 8,192 by 2,048 numbers of four bytes into numbers of two.
    assert row["bytes"] == row["count"] * 8192 * 2048 * 6
    assert "utilization" not in result


@needs_shared
def test_the_ops_of_a_real_gpu_have_their_names():
    rows = tool(PROFILES / "tracelens-jax-gpu", "op_stats")["rows"]
    assert (rows[0]["type"], rows[0]["count"]) == ("conv_general_dilated", 15)


def test_a_tpu_that_waits_for_the_hosts_memory_is_not_healthy():
    copy = "%copy-done = f32[8]{0} copy-done((f32[8]{0}, f32[8]{0:S(5)}, u32[]) %copy-start)"
    for space, cause in (("5", "transfer"), ("1", "none")):
        name = copy.replace("S(5)", f"S({space})")
        ops = [
            event(text, 1000 * step + start, length, hlo_category=kind)
            for step in range(8)
            for text, kind, start, length in (
                (name, "copy-done", 0, 900),
                ("%add = f32[8]{0} fusion(f32[8]{0} %copy-done)", "loop fusion", 900, 100),
            )
        ]
        modules = [event("jit_f(1)", 1000 * step, 1000) for step in range(8)]
        lines = {"XLA Modules": modules, "XLA Ops": ops}
        result = tool(write(f"{space}.xplane.pb", plane("/device:TPU:0", lines)), "verdict")
        assert result["rows"][0]["cause"] == cause
        blamed = [(row["owner"], row["percent"]) for row in result["ledger"] if row["blamed"]]
        assert blamed == [("transfer", pytest.approx(90))] * (cause == "transfer")


@needs_shared
def test_a_real_tpu_waits_for_its_copies():
    """Each chip's copy-done ops take 76 s of its 78.4 s of steps, and the chips are not in step."""
    verdict = stepscope_json("report", PROFILES / "xprof-tpu")["verdict"]
    assert verdict["cause"] == "transfer" and 85 < verdict["percent"] < 97
    assert verdict["mended_ms"] is None and '"copy-done' in verdict["evidence"]


def test_the_steps_of_a_device_have_their_own_statistics():
    result = tool(DATA / "jax-gpu.xplane.pb.gz", "overview")
    lengths = [row["step_us"] for row in result["per_step"]]
    (on_host,), (on_device,) = result["rows"], result["device_steps"]
    assert on_device["p50_us"] == pytest.approx(median(lengths))
    assert on_device["max_us"] == max(lengths) < on_host["max_us"] / 5
    assert not tool(TORCH_DDP, "overview").get("device_steps")


@needs_shared
def test_the_op_profile_says_what_it_leaves_out():
    for path, words in (
        (PROFILES / "torch-cpu", "all but matrix products"),
        (DATA / "jax-gpu.xplane.pb.gz", "xla_gpu_enable_command_buffer"),
    ):
        assert words in " ".join(tool(path, "op_profile")["notes"])


@needs_shared
def test_a_verdict_names_a_kernel_briefly():
    path = SHARED / "gpu/cases/gpt-attention-by-hand/full"
    assert '"direct_copy_kernel_cuda, ' in stepscope_json("report", path)["verdict"]["evidence"]


@needs_shared
def test_each_kernel_of_a_real_gpu_has_one_cause():
    with serving(PROFILES / "tracelens-jax-gpu") as site:
        track = site.ask("/api/search", run="run", name="Im3d2Col", **{"is": "kernel"})["track"]
        kernels = [site.ask("/api/event", run="run", track=track, event=i) for i in range(25)]
    assert [len(kernel["flows"]) for kernel in kernels] == [1] * 25


def test_kernels_that_shorten_alike_get_the_word_in_which_they_differ():
    name = "void at::native::vectorized_elementwise_kernel<4, at::native::Fill<{}> >(int)".format
    kernels = [span(name(kind), 1, 1, "kernel", pid=0, tid=7) for kind in ("long", "float", "int")]
    write_chrome("run/w.pt.trace.json", kernels)
    with serving("run") as site:
        assert dict(site.ask("/api/tool", run=".", tool="kernel_stats")["short_names"]) == {
            name("int"): "int: Fill, 4 (vectorized_elementwise_kernel)",
            name("long"): "long: Fill, 4 (vectorized_elementwise_kernel)",
            name("float"): "Fill, float, 4 (vectorized_elementwise_kernel)",
        }
