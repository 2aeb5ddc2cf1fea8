"""The timeline's search: a row's link finds that row's events, and text finds what has it."""

import gzip
import json
import re
from pathlib import Path

import pytest
from dashboards import DATA, fill_logdir, serving
from harness import SHARED, needs_shared

PS_PER_US = 10**6
ROWS_TRIED = 12

# A tool, its table, what its links are called, and the columns that they carry.
LINKED = [
    ("events", "rows", "event", ["name"]),
    ("op_stats", "rows", "op", ["name", "type", "where"]),
    ("op_stats", "types", "op", ["type", "where"]),
    ("kernel_stats", "rows", "kernel", ["name"]),
    ("kernel_stats", "launches", "kernel", ["name", "launch"]),
    ("op_profile", "rows", "cost", ["name", "program"]),
    ("call_tree", "rows", "call", ["name", "callers"]),
]


def fnv1a(text):
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:x}"


def with_callers(rows):
    path = []
    for row in rows:
        path[row["depth"] :] = [row["name"]]
        yield {**row, "callers": fnv1a("".join(f"\n{name}" for name in reversed(path[:-1])))}


def check_links(site, run):
    """Gives the kinds of link that the run has."""
    kinds = set()
    offered = {t["name"] for t in site.ask("/api/run", run=run)["tools"] if not t["not_measured"]}
    for tool, table, kind, keys in (each for each in LINKED if each[0] in offered):
        rows = site.ask("/api/tool", run=run, tool=tool).get(table, [])
        rows = list(with_callers(rows)) if kind == "call" else rows
        if table == "launches":
            rows = [{**row, "launch": fnv1a("{op}\n{grid}\n{block}".format(**row))} for row in rows]
        rows = [row for row in rows if row[keys[0]]]
        for row in rows[:: len(rows) // ROWS_TRIED + 1]:
            query = {"is": kind, **{key: row[key] or "" for key in keys}}
            if len(query.get("name", "")) > 200:
                query |= {"name": row["name"][:200], "hash": fnv1a(row["name"])}
            found = site.ask("/api/matches", run=run, **query)
            # One run of an op in the op profile may be several kernels.
            if kind == "cost":
                assert found["count"] >= row["count"] > 0, (tool, row)
            else:
                assert found["count"] == row["count"], (tool, row)
            if "total_us" in row:
                assert found["total_ps"] / PS_PER_US == pytest.approx(row["total_us"], abs=0.01)
            # The tracks mark it too, although TensorFlow's labels are not its rows' names.
            first = found["matches"][0]
            its_row = "{track}:{row}-{row}".format(**first)
            [drawn] = site.ask("/api/view", run=run, rows=its_row, **query)["rows"]
            assert drawn["matches"], (tool, row)
            kinds.add(kind)
    return kinds


def test_a_row_finds_as_many_events_as_it_counts():
    gpu = Path(fill_logdir(), "gpu/worker0.xplane.pb")
    gpu.parent.mkdir()
    gpu.write_bytes(gzip.decompress((DATA / "jax-gpu.xplane.pb.gz").read_bytes()))
    with serving("logs") as site:
        kinds = [check_links(site, run) for run in ("tf/one", "jax/two", "ddp", "gpu")]
    assert set().union(*kinds) == {"event", "op", "kernel", "cost", "call"}


@needs_shared
@pytest.mark.parametrize("case", ["xprof-tpu", "tracelens-jax-gpu", "hta-amd", "tf-input-bound"])
def test_so_does_a_row_of_a_public_profile(case):
    with serving(SHARED / "profiles" / case) as site:
        [listed] = site.ask("/api/runs")["runs"]
        assert check_links(site, listed["run"]) >= {"event", "op", "call"}


def event(name, start, length, category="cpu_op", place=(1, 1), **args):
    where = {"pid": place[0], "tid": place[1], "ts": start, "dur": length}
    return {"ph": "X", "name": name, "cat": category, **where, "args": args}


def launched(op, kernel, start, length, correlation):
    """An op that starts 100 µs before its kernel."""
    return [
        event(op, start - 100, 8),
        event("cudaLaunchKernel", start - 99, 2, "cuda_runtime", correlation=correlation),
        event(kernel, start, length, "kernel", (0, 7), correlation=correlation, device=0, stream=7),
    ]


@pytest.fixture
def site():
    """Two hosts, the second twice as slow. `forward` has a copy on the GPU."""
    for rank in 0, 1:
        events = [
            event("forward", 0, 50 * (rank + 1), "user_annotation"),
            event("forward", 110, 40, "gpu_user_annotation", (0, 7)),
            *launched("aten::add", "add_kernel", 110, 10, 1),
            *launched("aten::add_", "add_kernel", 120, 20, 2),
            *launched("aten::mm", "gemm_128", 140, 10, 3),
        ]
        trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
        Path("logs").mkdir(exist_ok=True)
        Path(f"logs/w{rank}.pt.trace.json").write_text(json.dumps(trace))
    with serving("logs") as running:
        yield running


def names(site, **query):
    found = site.ask("/api/matches", run=".", **{"host": "w0", **query})
    return [match["name"] for match in found["matches"]]


def test_an_op_is_not_its_namesakes_and_a_device_row_is_not_the_hosts(site):
    add = {"is": "op", "name": "aten::add"}
    assert names(site, **add, where="Host") == ["aten::add"]
    assert names(site, **add, where="Device") == ["add_kernel"]
    assert names(site, **add, where="Device", host="") == ["add_kernel"] * 2
    assert names(site, text="aten::add") == ["aten::add", "aten::add_"]


def test_expressions_and_arguments_are_searched_on_request(site):
    assert names(site, text=r"^GEMM_\d+$|add_$", regex=1) == ["aten::add_", "gemm_128"]
    assert names(site, text="gemm_.", regex="") == []
    assert names(site, text="correlation=2") == []
    assert names(site, text="correlation=2", args=1) == ["cudaLaunchKernel", "add_kernel"]
    assert len(names(site, text=r"^correlation=[\d]$", args=1, regex=1)) == 6
    assert names(site, text="_", longest=1)[0] == "add_kernel"


@pytest.mark.parametrize(
    ("route", "query", "words"),
    [
        ("search", {"text": "a(", "regex": 1}, "not a regular expression"),
        ("search", {"text": r"(a*)\1", "regex": 1}, "may not refer back"),
        ("search", {"text": "((a{250}){250}){250}", "regex": 1}, "repeats too often"),
        ("search", {"text": "(" * 30 + "a" + ")+" * 30, "regex": 1}, "repeats too often"),
        ("search", {"is": "row"}, "'is' must be"),
        ("search", {"is": "step", "step": "x"}, "whole number"),
        ("matches", {}, "give 'text' or 'is'"),
        ("range", {"tracks": "1-999"}, "of this run's tracks"),
        ("neighbour", {"rows": "1:99"}, "not track:row"),
    ],
)
def test_a_bad_search_is_refused_with_its_reason(site, route, query, words):
    reply = site.fetch(f"/api/{route}", run=".", **query)
    assert reply.status == 400 and words in reply.body


def test_a_kernel_names_its_op_and_has_one_cause(site):
    """Its end is the next kernel's start."""
    kernel = site.ask("/api/search", run=".", text="add_kernel", host="w0")
    details = site.ask("/api/event", run=".", track=kernel["track"], event=kernel["event"])
    op = details["op"]
    assert op["name"] == site.ask("/api/event", run=".", **op)["name"] == "aten::add"
    assert [flow["from"]["time_ps"] for flow in details["flows"]] == [11 * PS_PER_US]
    view = site.ask("/api/view", run=".", rows=f"{kernel['track']}:1-1")
    assert {"aten::add · add_kernel", "aten::add_ · add_kernel"} <= set(view["names"])


def test_a_range_keeps_hosts_and_devices_apart(site):
    def totals(**query):
        rows = site.ask("/api/range", run=".", begin=0, **query)["rows"]
        return {(row["name"], row["host"], row["where"]): row for row in rows}

    rows = totals(end=200 * PS_PER_US)
    assert {key[1:]: row["total_us"] for key, row in rows.items() if key[0] == "forward"} == {
        ("w0", "Host"): 50,
        ("w1", "Host"): 100,
        ("w0", "Device 0: annotations"): 40,
        ("w1", "Device 0: annotations"): 40,
    }
    add = rows["add_kernel", "w0", "Device 0"]
    assert (add["count"], add["mean_us"], add["self_percent"]) == (2, 15, 75)

    # Only `forward` starts here, and its three ops are still no part of its self time.
    assert totals(end=PS_PER_US)["forward", "w0", "Host"]["self_us"] == 50 - 3 * 8
    stream = site.ask("/api/search", run=".", text="gemm", host="w1")["track"]
    chosen = totals(end=130 * PS_PER_US, tracks=stream)
    assert {key[:2] for key in chosen} == {("forward", "w1"), ("add_kernel", "w1")}


def test_matches_are_marked_inside_merged_boxes_and_listed_in_order():
    events = [event(f"op{index}", 2 * index, 1 + index % 7 / 10) for index in range(5000)]
    Path("w.pt.trace.json").write_text(json.dumps({"traceEvents": events}))
    with serving("w.pt.trace.json") as site:
        [run] = (listed["run"] for listed in site.ask("/api/runs")["runs"])
        search = {"run": run, "text": r"^op\d*777$", "regex": 1}
        starts = [each["ts"] for each in events if re.search(search["text"], each["name"])]
        track = site.ask("/api/search", **search)["track"]
        for pixels in 20, 300, 8000:
            [row] = site.ask("/api/view", rows=f"{track}:0-0", pixels=pixels, **search)["rows"]
            extents = enumerate(zip(row["boxes"][::7], row["boxes"][1::7], strict=True))
            assert row["matches"] == [
                index
                for index, (begin, length) in extents
                if any(0 <= start * PS_PER_US - begin < length for start in starts)
            ]
        longest = sorted(events, key=lambda each: -each["dur"])
        for order, wanted in ("", events), (1, longest):
            found = site.ask("/api/matches", run=run, text="op", longest=order)
            assert found["count"] == 5000
            assert [each["name"] for each in found["matches"]] == [e["name"] for e in wanted[:1000]]


@needs_shared
def test_a_collective_of_a_tpu_finds_its_events():
    with serving(SHARED / "profiles/xprof-tpu") as site:
        (row,) = site.ask("/api/tool", run="run", tool="pod_viewer")["collectives"]
        found = site.ask("/api/matches", run="run", name=row["name"], **{"is": "collective"})
    assert found["count"] == row["count"] == 12
