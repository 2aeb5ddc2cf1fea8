"""Profiles that have `count` of one thing. Each function writes one, and returns its path."""

from traces import event, message, plane, span, training, write, write_chrome, write_xspace


def point(phase, name, time, **more):
    return {"ph": phase, "name": name, "pid": 1, "tid": 1, "ts": time, **more}


def chrome(count, entries_of):
    entries = [entry for index in range(count) for entry in entries_of(index, 1 + 10 * index)]
    return write_chrome("w.pt.trace.json", entries)


def step(index, time, **where):
    return span(f"ProfilerStep#{index}", time, 9, "user_annotation", **where)


def allocation(index, time, **more):
    sizes = {"Bytes": 8, "Addr": 8 * index + 8, "Total Allocated": 8 * index + 8}
    place = {"Device Type": 1, "Device Id": more.pop("device", 0)}
    return point("i", "[memory]", time, cat="cpu_instant_event", args={**sizes, **place}, **more)


def kernel(index, time, name="gemm", **where):
    return [
        span("aten::mm", time, 4, "cpu_op"),
        span("cudaLaunchKernel", time + 1, 1, "cuda_runtime", correlation=index + 1),
        span(name, time + 3, 4, "kernel", correlation=index + 1, stream=7, **where),
    ]


def threads(count):
    return chrome(
        count,
        lambda i, time: [
            step(i, time, tid=i),
            span("aten::add", time + 1, 3, "cpu_op", tid=i),
            allocation(i, time + 2, tid=i),
        ],
    )


def processes(count):
    return chrome(count, lambda i, time: [step(i, time, pid=i), span("op", time + 1, 3, pid=i)])


def streams(count):
    return chrome(count, lambda i, time: [step(i, time), *kernel(i, time, pid=0, tid=10 + i)])


def devices(count):
    return chrome(
        count,
        lambda i, time: [
            step(i, time),
            *kernel(i, time, pid=10 + i),
            allocation(i, time + 2, device=i),
        ],
    )


def kernels(count):
    return chrome(count, lambda i, time: [step(i, time), *kernel(i, time, f"gemm{i}", pid=0)])


def counters(count):
    return chrome(count, lambda i, time: [point("C", f"gauge{i}", time, args={"value": i})])


def arrows(count):
    return chrome(
        count,
        lambda i, time: [
            span("send", time, 2),
            span("receive", time + 3, 2, tid=2),
            point("s", "message", time + 1, id=i),
            point("f", "message", time + 4, id=i, tid=2),
        ],
    )


def overlapping_requests(count):
    return chrome(
        count,
        lambda i, time: [
            point("b", "request", time, id=i, cat="net"),
            point("e", "request", time + 10 * count, id=i, cat="net"),
        ],
    )


def arguments(count):
    return write_chrome("w.json", [span("op", 1, 1, **{f"key{i}": i for i in range(count)})])


def steps(count):
    return write_xspace("w.xplane.pb", training(count, {"input": 3, "forward": 5}))


def step_names(count):
    events = [event(f"loop{i}", 10 * i, 9, step_num=0, _r=1) for i in range(count)]
    return write_xspace("w.xplane.pb", events)


def nested_steps(count):
    events = [event("train", i, 2 * (count - i), step_num=i, _r=1) for i in range(count)]
    return write_xspace("w.xplane.pb", events)


def datasets(count):
    events = [event(f"Iterator::Map{i}", 10 * i + 1, 3, id=i + 1) for i in range(count)]
    return write_xspace("w.xplane.pb", training(count, {"": 10}), lines={"tf_data": events})


def planes(count):
    def device(i):
        work = {"Stream #1": [event("gemm", 10 * i, 5, tf_op="a/MatMul:MatMul")]}
        return plane(f"/device:GPU:{i}", work, memory_size=1 << 30)

    more = b"".join(map(device, range(count)))
    return write_xspace("w.xplane.pb", training(count, {"": 10}), planes=more)


def programs(count):
    def program(i):
        proto = message(f1=1, f6=message(f1=message(f1=f"jit_f{i}")))
        return message(f1=i, f2=message(f1=i, f2=f"jit_f{i}({i})", f5=proto))

    ops = [
        event("dot", 10 * i, 5, hlo_op="dot", hlo_module=f"jit_f{i}", program_id=i)
        for i in range(count)
    ]
    names = message(f1=1, f2=message(f1=1, f2="Hlo Proto"))
    metadata = message(f2="/host:metadata", f4=[program(i) for i in range(count)], f5=names)
    return write_xspace("w.xplane.pb", ops, planes=message(f1=metadata))


IN_ONE_FILE = [
    *(threads, processes, streams, devices, kernels, counters, arrows, overlapping_requests),
    *(arguments, steps, step_names, nested_steps, datasets, planes, programs),
]


def hosts(count):
    data = plane("/host:CPU", {"main": training(2, {"forward": 5})})
    for index in range(count):
        write(f"run/w{index}.xplane.pb", data)
        write(f"run/w{index}.overview_page.json", b"[]")
    return "run"


def cycles(count):
    data = write_chrome("w.json", [step(0, 1)]).read_bytes()
    for index in range(count):
        write(f"run/w.{1_700_000_000_000 + index}.pt.trace.json", data)
    return "run"
