"""Files as they come from real machines: cut, mis-escaped, mislabelled."""

import csv
import gzip
import io
import itertools
import json
import pickle
import random
import shutil
import tarfile
from pathlib import Path

import pytest
from harness import stepscope, stepscope_json
from traces import (
    DATA,
    TENSORFLOW_LOOP,
    by,
    event,
    field,
    message,
    plane,
    span,
    training,
    unpacked,
    write,
    write_chrome,
    write_xspace,
)

AWKWARD = DATA / "awkward"
PLAIN = {"load": 10, "step": 30, "save": 5}
# One packet: a time, a sequence's id and a track event.
PERFETTO = field(1, field(8, 1000) + field(10, 1) + field(11, field(9, 1) + field(23, b"load")))


def tar(dialect):
    return tarfile.TarInfo("logs/w0.xplane.pb").tobuf(dialect) + bytes(1024)


def self_times(path, status=0):
    result = stepscope_json("report", path, "--tool", "events", status=status)
    return {row["name"]: row["self_us"] for row in result["rows"]}, " ".join(result["warnings"])


@pytest.mark.parametrize(
    ("name", "status", "times", "warning"),
    [
        ("quotes-in-name", 0, {"load": 10, 'stage "two"': 30, "save": 5}, "unescaped quotes"),
        (
            "backslashes-in-name",
            0,
            {"load": 10, r"C:\Users\sam\model.py(12): step": 30, "save": 5},
            "backslashes",
        ),
        ("raw-bytes-in-name", 0, {"lo\x01ad": 10, "frame \ufffdab": 30, "save": 5}, "not UTF-8"),
        ("one-broken-event", 3, {"load": 10, "save": 5}, "byte 158"),
        ("unset-times", 3, {"load": 10, "save": 5}, "2 events were set aside"),
        ("string-times", 0, {"outer": 0.2, "inner": 0.1}, ""),
        ("partial-overlap", 0, {"left": 10, "right": 10}, ""),
        ("open-array", 0, {"step": 30, "op": 20}, ""),
        ("cut-short", 3, {"load": 10, "step": 30}, "cut short"),
        ("windows-saved", 0, PLAIN, ""),
        ("gzip-named-plain", 0, PLAIN, ""),
    ],
)
def test_awkward_trace(name, status, times, warning):
    found, warnings = self_times(AWKWARD / f"{name}.json", status)
    assert found == times
    assert warning in warnings if warning else not warnings


def test_unset_times_do_not_stretch_the_timeline():
    report = stepscope_json("report", AWKWARD / "unset-times.json", status=3)
    assert (report["span_us"], report["events_set_aside"]) == (65, 2)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.xplane.pb", b"", "is empty"),
        ("a.pt.trace.json.gz", gzip.compress(b"", mtime=0), "is empty"),
        ("a.overview_page.json", b"", "is empty"),
        ("a.xplane.pb", (AWKWARD / "lfs-pointer.xplane.pb").read_bytes(), "LFS pointer"),
        ("a.tensorflow_stats.pb", (AWKWARD / "lfs-pointer.xplane.pb").read_bytes(), "LFS pointer"),
        ("a.json", b"<!DOCTYPE html><p>Sign in", "web page"),
        ("a.json", b'{"learning_rate": 0.1}', "not a trace"),
        ("a.json", b"[1, 2, 3]", "not a trace"),
        ("a.nsys-rep", b"NVIDIA Tegra Profiler Report 2026@2@1@210v0.", "nsys export --type"),
        ("a.pftrace", PERFETTO, "traceconv json"),
        ("a.pftrace.gz", gzip.compress(PERFETTO, mtime=0), "traceconv json"),
        ("a.pickle", pickle.dumps({"segments": [], "device_traces": []}), "memory snapshot"),
        ("a.pkl", pickle.dumps([1, 2]), "a Python pickle"),
        ("a.tar.gz", gzip.compress(tar(tarfile.PAX_FORMAT), mtime=0), "tar xf"),
        ("a.tar", tar(tarfile.GNU_FORMAT), "tar xf"),
        ("a.xplane.pb", bytes(64), "byte 0"),
        ("notes.txt", b"loss went down today\n", "byte "),
        ("a.op_profile.json", b'{"byCategory": {', "byte 16"),
    ],
)
def test_refusal_names_the_file_and_the_cause(name, data, cause):
    done = stepscope("report", write(name, data), status=1)
    assert name in done.stderr and cause in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "name",
    [
        'f("a", "b")',
        'ends with "',
        '{"k": 1}',
        "C:\\new\\train.py",
        "torch\\nn\\f.py(3): g",
        "dir\\",
    ],
)
def test_unescaped_names_read_as_typed(name):
    text = json.dumps([span("a", 1, 1), span("NAME", 2, 2, why="NAME"), span("z", 5, 3)])
    path = write("t.json", text.replace("NAME", name).encode())
    found, warnings = self_times(path)
    assert found == {"a": 1, name: 2, "z": 3} and "unescaped" in warnings


def test_escaped_names_are_decoded():
    name = 'a\\b "c"\n\u00e9\U0001f600'
    assert self_times(write_chrome("t.json", [span(name, 1, 1)])) == ({name: 1}, "")


@pytest.mark.parametrize("damage", ['{"x": {{1}', '{"x": "a}', "[" * 5000, '{"x": 1'])
def test_broken_arguments_cost_only_their_event(damage):
    text = json.dumps([span("a", 1, 1), span("b", 2, 2, x=1), span("z", 5, 3)])
    found, _ = self_times(write("t.json", text.replace('{"x": 1}', damage).encode()), status=3)
    assert found == {"a": 1, "z": 3}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_other_encodings(encoding):
    text = json.dumps([span("\u00e9\U0001f600", 1, 2)], ensure_ascii=False)
    assert self_times(write("t.json", text.encode(encoding))) == ({"\u00e9\U0001f600": 2}, "")


def test_one_absurd_time_does_not_cost_the_others():
    entries = [span("absurd", 1e19, 1), span("a", 1.7e15, 1), span("b", 1.7e15 + 2, 2)]
    assert self_times(write_chrome("t.json", entries), status=3)[0] == {"a": 1, "b": 2}


def test_zero_is_a_real_time_in_a_trace_that_starts_there():
    path = write_chrome("t.json", [span("a", 0, 10), span("b", 4, 2)])
    assert self_times(path) == ({"a": 8, "b": 2}, "")


def test_cut_gzip_keeps_what_was_written():
    text = json.dumps([span(f"op{i}", i, 0.5) for i in range(3000)]).encode()
    packed = gzip.compress(text)
    found, warnings = self_times(write("t.json.gz", packed[: len(packed) // 2]), status=3)
    assert 500 < len(found) < 3000 and "cut short" in warnings


@pytest.mark.parametrize("seed", range(6))
def test_a_trace_reads_the_same_while_it_is_inflated(seed):
    """It shrinks so well that it is inflated in many pieces, which end anywhere in an event."""
    draw = random.Random(seed)
    entries = [
        json.dumps(span(f"op{i % 7}", i % 50, 1 + i % 3, note="},{" * (i % 40)))
        for i in range(20_000)
    ]
    for damage in draw.sample(['a "b" c', 'a", "args": {{', "C:\\new", '"]}'], seed % 4):
        index = draw.randrange(len(entries))
        entries[index] = entries[index].replace("op", damage, 1)
    text = '{"traceEvents": [' + ",\n".join(entries) + '], "host_name": "kept"}'
    data = text[: draw.randrange(len(text)) if seed % 2 else None].encode()

    def read(content, **env):
        write("t.json", content)
        tools = ("events", "overview")
        runs = (stepscope("report", "t.json", "--tool", one, status=None, env=env) for one in tools)
        return [(done.returncode, done.stdout, done.stderr) for done in runs]

    plain = read(data)
    assert "op3" in plain[0][1] and read(gzip.compress(data)) == plain
    assert read(gzip.compress(data), STEPSCOPE_MEMORY_MB=0) == plain


def test_inflation_is_bounded():
    path = write("t.json.gz", gzip.compress(b"[" + b" " * 8_000_000 + b"]"))
    done = stepscope("report", path, status=1, env={"STEPSCOPE_MAX_INFLATED_MB": 1})
    assert "STEPSCOPE_MAX_INFLATED_MB" in done.stderr


def test_a_size_that_is_no_number_is_named_and_ignored():
    path = write_chrome("t.json", [span("a", 1, 1)])
    done = stepscope("report", path, env={"STEPSCOPE_CACHE_MB": "8G"})
    assert done.stderr.count("STEPSCOPE_CACHE_MB is '8G', not a whole number") == 1


def test_long_names_are_cut():
    found, warnings = self_times(write_chrome("t.json", [span("x" * 100_000, 1, 1)]))
    assert found == {"x" * 65536: 1} and "was cut" in warnings


def test_cut_xspace_keeps_whole_events_and_says_that_names_are_lost():
    whole = unpacked(TENSORFLOW_LOOP)
    report = stepscope_json("report", write("w.xplane.pb", whole[: len(whole) // 2]), status=3)
    assert 2000 < report["events"] < 6279
    assert "cut short" in report["warnings"][0] and "were lost" in report["warnings"][1]
    assert stepscope_json("report", write("v.xplane.pb", whole[:-1]), status=3)["events"] == 6279


def test_xspace_with_bad_times_names_and_epoch_clock():
    events = [event("a", 0, 10), event("b", 2, -5), event(b"c\xff", 4, 1)]
    path = write(
        "w.xplane.pb", plane("/host:CPU", {"t": events}, timestamp_ns=1_700_000_000 * 10**9)
    )
    found, warnings = self_times(path, status=3)
    assert found == {"a": 9, "c\ufffd": 1} and "1 event was set aside" in warnings


def test_damaged_host_among_good_ones():
    write_xspace("run/good.xplane.pb", training(4, {"forward": 10}))
    write("run/bad.xplane.pb", b"")
    report = stepscope_json("report", "run", status=3)
    assert report["hosts"] == ["good"] and "bad.xplane.pb" in report["warnings"][0]


def test_binary_trace():
    device = message(f1=1, f2=message(f1="CPU", f3=message(f1=7, f2=message(f1="main"))))
    events = [
        message(
            f1=1, f2=7, f3="outer", f9=10**6, f10=5 * 10**6, f11=message(f1="step_num", f2="3")
        ),
        message(f1=1, f2=7, f3="inner", f9=2 * 10**6, f10=10**6),
    ]
    data = message(f1=device, f4=events)
    write("logs/plugins/profile/run1/host0trace", data)
    report = stepscope_json("report", "logs")
    assert report["hosts"] == ["host0"] and report["steps"][0]["mean_us"] == 5
    assert self_times("logs")[0] == {"outer": 4, "inner": 1}
    assert self_times(write("cut.trace", data[:-2]), status=3)[0] == {"outer": 5}


def test_the_profilers_own_errors_are_shown():
    path = write_xspace("w.xplane.pb", [event("a", 0, 1)], planes=field(2, "CUPTI failed"))
    assert "CUPTI failed" in self_times(path)[1]


def test_names_stay_text():
    names = ["\x1b[2Jx", "=cmd()", " @x", 'a,"b"\n', "\x9bz"]
    path = write_chrome("t.json", [span(name, 10 * i, 5 - i) for i, name in enumerate(names)])
    for arguments in ([], ["--tool", "call_tree"], ["--tool", "events", "--format", "csv"]):
        text = stepscope("report", path, *arguments).stdout
        assert "\x1b" not in text and "\x9b" not in text
    cells = [row["name"] for row in csv.DictReader(io.StringIO(text))]
    assert cells == ["\\x1b[2Jx", "'=cmd()", "' @x", 'a,"b"\\x0a', "\\x9bz"]


def test_any_folder_above_a_capture_leads_to_it():
    session = "my l\u00f6gs/train/plugins/profile/2024_01_02_03_04_05"
    path = write_xspace(f"{session}/w\u00f6rker 0.xplane.pb", training(3, {"forward": 10}))
    write(f"{session}/notes.json", b"{}")
    for start in (path, *path.parents):
        assert stepscope_json("report", start)["hosts"] == ["w\u00f6rker 0"]
    shutil.copytree(session, session.replace("2024", "2025"))
    done = stepscope("report", "my l\u00f6gs")
    assert "2025_01_02_03_04_05 (the newest of 2" in done.stdout
    listed = by("run", stepscope_json("ls", "my l\u00f6gs")["captures"])
    assert list(listed) == ["train/2025_01_02_03_04_05", "train/2024_01_02_03_04_05"]
    assert listed["train/2024_01_02_03_04_05"]["tools"] == [
        "overview",
        "verdict",
        "events",
        "call_tree",
        "critical_path",
        "pod_viewer",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "report URL",
        "ls URL",
        "serve URL --port 0",
        "run --logdir URL -- touch ran",
        "summarize t.json --shard 0/1 -o URL",
        "export t.json --to chrome -o URL/t.json",
    ],
)
def test_another_stores_url_is_not_taken_for_a_local_path(command):
    write_chrome("t.json", [span("a", 1, 1)])
    done = stepscope(*command.replace("URL", "az://bucket/logs").split(), status=None)
    assert done.returncode in (1, 2) and "is not a local path or gs://" in done.stderr
    assert not Path("az:").exists() and not Path("ran").exists()


CONVERSION = b'{"displayTimeUnit":"ns","metadata":{"highres-ticks":true},"traceEvents":[]}'
DISTINCT = b'[{"ph":"X","name":"other","pid":1,"tid":1,"ts":1,"dur":2}]'


@pytest.mark.parametrize(
    ("name", "data", "is_named"),
    [
        ("w0.trace.json", DISTINCT, True),
        ("w0.trace.json.gz", gzip.compress(DISTINCT, mtime=0), True),
        ("w0.trace.json.gz", gzip.compress(CONVERSION, mtime=0), False),
    ],
)
def test_a_trace_that_is_passed_over_is_named_unless_it_is_a_copy(name, data, is_named):
    write_xspace("run/w0.xplane.pb", [event("op", 0, 5)])
    assert stepscope_json("report", "run")["warnings"] == []
    write(f"run/{name}", data)
    said = f"{name}: passed over, since w0.xplane.pb is of the same host; name the file to read it"
    for _ in ("read", "cached"):
        report = stepscope_json("report", "run")
        assert (report["events"], report["warnings"]) == (1, [said] * is_named)


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::5])
def test_the_fields_of_an_event_may_come_in_any_order(order):
    def one(number):
        stats = [message(f1=2, f5="x" * 200 * (number % 2)), message(f1=1, f4=number)]
        fields = [field(1, 300), field(2, number << 56), field(3, 5 * 10**6), message(f4=stats)]
        return b"".join(fields[index] for index in order)

    def names(*pairs):
        return [message(f1=key, f2=message(f1=key, f2=name)) for key, name in pairs]

    line = message(f1=1, f2="main", f4=[one(number) for number in range(9)])
    stat_names = names((1, "step_num"), (2, "note"))
    space = field(1, message(f2="/host:CPU", f3=line, f4=names((300, "train")), f5=stat_names))
    rows = stepscope_json("report", write("w.xplane.pb", space), "--tool", "overview")["per_step"]
    assert [(row["step"], row["step_us"]) for row in rows] == [(i, 5) for i in range(9)]
    assert rows[8]["start_us"] == pytest.approx((8 << 56) / 1e6, rel=1e-12)
