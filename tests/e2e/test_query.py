"""`stepscope query`, held against an ordinary SQLite table and against the files themselves."""

import gzip
import json
import random
import resource
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from dashboards import serving
from harness import stepscope, stepscope_json
from traces import (
    DATA,
    JAX_MLP,
    TENSORFLOW_LOOP,
    TORCH_DDP,
    event,
    span,
    training,
    write_chrome,
    write_xspace,
)

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def rows(path, sql):
    return stepscope_json("query", path, sql)["rows"]


def values(path, sql):
    return [tuple(row.values()) for row in rows(path, sql)]


@pytest.fixture
def loop():
    """A step of 100 us and a gap of 10, forty times."""
    events = training(40, {"input": 30, "forward": 60, "": 10}, lambda step: {"log": 10})
    return write_xspace("loop/w0.xplane.pb", events)


@pytest.fixture
def on_gpu():
    """Each step's kernel runs during the next step."""
    entries = []
    for step in range(4):
        at, link = 1000 * step, {"correlation": step}
        entries += [
            span(f"ProfilerStep#{step}", at, 1000, "user_annotation"),
            span("aten::mm", at + 100, 200, "cpu_op", dims=[[2, 3]]),
            span("cudaLaunchKernel", at + 150, 50, "cuda_runtime", **link),
            span("gemm", at + 1200, 300, "kernel", 0, 7, **link),
            span("Memcpy HtoD", at + 10, 5, "gpu_memcpy", 0, 8, bytes=2**40 + step),
            {"ph": "i", "name": "mark", "pid": 1, "tid": 1, "ts": at + 5},
            {"ph": "C", "name": "loss", "pid": 1, "ts": at + 7, "args": {"value": step / 2}},
        ]
    return write_chrome("gpu.json", entries)


@pytest.mark.parametrize("path", [TORCH_DDP, JAX_MLP, TENSORFLOW_LOOP], ids=lambda path: path.name)
def test_events_are_those_of_the_report(path):
    assert values(path, "SELECT count(*) FROM events") == [
        (stepscope_json("report", path)["events"],)
    ]
    found = values(
        path, "SELECT name, count(*), sum(duration_us), sum(self_us) FROM events GROUP BY name"
    )
    wanted = stepscope_json("report", path, "--tool", "events")["rows"]
    assert {name: rest for name, *rest in found} == {
        row["name"]: pytest.approx([row["count"], row["total_us"], row["self_us"]], abs=1e-3)
        for row in wanted
    }


def test_names_and_arguments_are_those_in_the_file():
    path = min(TORCH_DDP.glob("*.gz"))
    entries = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    wanted = Counter(
        (entry["name"], entry["args"].get("Ev Idx"))
        for entry in entries
        if entry.get("cat") == "cpu_op"
    )
    for argument in "arg(id, 'Ev Idx')", "json_extract(args, '$.\"Ev Idx\"')":
        found = values(path, f"SELECT name, {argument} FROM events WHERE category = 'cpu_op'")
        assert Counter(found) == wanted


def test_steps_and_self_times(loop):
    assert values(loop, "SELECT name, start_us, self_us FROM events WHERE step = 7") == [
        ("train", 770, 10),
        ("input", 770, 30),
        ("forward", 800, 60),
        ("log", 870, 10),
    ]
    assert values(loop, "SELECT duration_us, after_us, input_us FROM steps WHERE step = 7") == [
        (100, 10, 30)
    ]


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("step = 7", 4),
        ("step IN (3, 30)", 8),
        ("step BETWEEN 3 AND 4", 8),
        ("id = 9", 1),
        ("start_us >= 770 AND start_us <= 870", 4),
        ("host = 'other'", 0),
    ],
)
def test_a_narrow_query_reads_no_other_event(loop, condition, count):
    found = stepscope_json("query", loop, f"SELECT self_us FROM events WHERE {condition}")
    assert len(found["rows"]) == found["events_read"] == count


def test_device_work_belongs_to_the_step_that_launched_it(on_gpu):
    assert values(
        on_gpu, "SELECT device, name, op, start_us, launch_delay_us FROM kernels WHERE step = 2"
    ) == [("0", "gemm", "aten::mm", 3200, 1000)]
    assert values(
        on_gpu,
        "SELECT op.name, arg(op.id, 'dims'), count(*) FROM kernels JOIN events call "
        "ON call.id = kernels.launch_id JOIN events op ON op.id = call.parent_id",
    ) == [("aten::mm", "[[2, 3]]", 4)]
    assert values(on_gpu, "SELECT max(arg(id, 'bytes')) FROM copies") == [(2**40 + 3,)]
    assert values(on_gpu, "SELECT name, step FROM instants WHERE step > 2") == [("mark", 3)]
    assert values(on_gpu, "SELECT name, sum(value) FROM readings") == [("loss", 3)]


def test_stack_samples():
    stacks = [
        event("<module> (train.py:9)", 0, 30),
        event("decode (data.py:41)", 0, 20),
        event("[running Python]", 0, 10),
        event("[asleep]", 10, 10),
        event("[running Python]", 20, 10),
    ]
    path = write_xspace("w0.xplane.pb", lines={"main thread (Python stacks)": stacks})
    assert values(
        path, "SELECT thread, function, line, count(*) FROM samples GROUP BY function, line"
    ) == [("main thread", "<module>", 9, 1), ("main thread", "decode", 41, 2)]
    assert values(path, "SELECT stack FROM samples WHERE state = '[asleep]'") == [
        ("decode (data.py:41)\n<module> (train.py:9)",)
    ]


def test_collectives_are_those_in_the_files():
    wanted = [
        gzip.decompress(path.read_bytes()).count(b'"name": "gloo:all_reduce"')
        for path in sorted(TORCH_DDP.glob("*.gz"))
    ]
    sql = "SELECT count(*) FROM collectives WHERE kind = 'all_reduce' GROUP BY host"
    assert [count for (count,) in values(TORCH_DDP, sql)] == wanted


def random_query(choose):
    numbers = [-1, 0, 1, 2, 2.5, 3, 5, 400, 1500.25, "'2'", "'x'", "NULL", "1e300", "-9e999"]
    texts = ["'aten::mm'", "'ATEN::MM'", "'worker1'", "'op'", "'compute'", "''", "NULL", 7, "'7'"]

    def condition():
        if choose.random() < 0.6:
            column = choose.choice(["id", "step", "start_us"])
            sign = choose.choice(["=", "<", "<=", ">", ">=", "!=", "IS", "IN"])
            pair = choose.sample(numbers, 2 if sign == "IN" else 1)
            return f"{column} {sign} ({', '.join(map(str, pair))})"
        column = choose.choice(["name", "host", "thread", "role", "part", "category"])
        return f"{column} = {choose.choice(texts)}{choose.choice(['', ' COLLATE NOCASE'])}"

    where = choose.choice([" AND ", " OR "]).join(condition() for _ in range(choose.randint(1, 2)))
    keys = choose.sample(["name", "host", "thread", "role", "part", "step", "category"], 2)
    if choose.random() < 0.5:
        listed = ", ".join(keys)
        return f"SELECT {listed}, count(*), sum(id) FROM events WHERE {where} GROUP BY {listed}"
    order = ", ".join(key + choose.choice(["", " DESC", " COLLATE NOCASE, " + key]) for key in keys)
    return f"SELECT {', '.join(keys)} FROM events WHERE {where} ORDER BY {order} LIMIT 3000"


@pytest.mark.parametrize("name", ["ddp", "gpu"])
def test_searching_and_sorting_agree_with_a_stored_table(name, on_gpu):
    path = TORCH_DDP if name == "ddp" else on_gpu
    columns = "id, step, start_us, name, host, thread, role, part, category"
    with closing(sqlite3.connect(":memory:")) as plain, serving(path) as site:
        plain.execute(
            "CREATE TABLE events (id INTEGER, step INTEGER, start_us REAL, name TEXT, host TEXT, "
            "thread TEXT, role TEXT, part TEXT, category TEXT)"
        )
        everything = values(path, f"SELECT {columns} FROM events")
        plain.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", everything)
        run = site.ask("/api/runs")["runs"][0]["run"]
        choose, filled = random.Random(1), 0
        for _ in range(200):
            sql = random_query(choose)
            found = [
                tuple(row.values()) for row in site.ask("/api/query", run=run, sql=sql)["rows"]
            ]
            wanted = plain.execute(sql).fetchall()
            assert (Counter(found) == Counter(wanted)) if "GROUP" in sql else found == wanted, sql
            filled += bool(wanted)
        assert filled > 50


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT substr(t, 1, 2), count(*), sum(i), max(t) FROM r GROUP BY 1",
        "SELECT count(DISTINCT t), sum(t IN (SELECT t FROM r WHERE i % 3 = 0)) FROM r",
        "SELECT sum(i * place) FROM (SELECT i, rank() OVER (ORDER BY t) AS place FROM r)",
    ],
    ids=["sort", "index", "window"],
)
def test_more_rows_than_sqlites_cache_holds_need_no_file(loop, sql):
    def limit_files():  # The profile's index fits.
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, 2**19))

    sql = f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000),
        r(i, t) AS (SELECT i, printf('%-300d', i * 7919 % 20011) FROM n) {sql}"""
    found = stepscope_json("query", loop, sql, preexec_fn=limit_files)["rows"]
    with closing(sqlite3.connect(":memory:")) as plain:
        assert [tuple(row.values()) for row in found] == plain.execute(sql).fetchall()


@pytest.mark.parametrize("path", [TORCH_DDP, DATA / "jax-gpu.xplane.pb.gz"], ids=["ddp", "gpu"])
def test_every_listed_table_has_its_columns(path):
    listed = dict(values(path, "SELECT * FROM tables"))
    assert {"events", "steps", "op_stats", "op_stats_types", "events_events"} <= set(listed)
    with serving(path) as site:
        run = site.ask("/api/runs")["runs"][0]["run"]
        for name, columns in listed.items():
            reply = site.ask("/api/query", run=run, sql=f"SELECT * FROM {name} LIMIT 3")
            assert ", ".join(column["key"] for column in reply["tables"][0]["columns"]) == columns


def test_a_tools_table_is_the_reports():
    wanted = stepscope_json("report", TORCH_DDP, "--tool", "op_stats")["types"]
    assert values(TORCH_DDP, "SELECT type, count FROM OP_STATS_types") == [
        (row["type"], row["count"]) for row in wanted
    ]


def test_each_format_keeps_names_values_and_nulls(loop):
    sql = "SELECT 9007199254740993 a, NULL a, '=1,' || char(27) AS depth, -1.5 AS t_us"
    assert rows(loop, sql) == [{"a": 2**53 + 1, "a:2": None, "depth": "=1,\x1b", "t_us": -1.5}]
    csv = stepscope("query", loop, sql, "--format", "csv").stdout.splitlines()
    text = stepscope("query", loop, sql).stdout.splitlines()
    assert csv == ["a,a:2,depth,t_us", '9007199254740993,,"\'=1,\\x1b",-1.5']
    assert [line.split() for line in text] == [
        ["a", "a:2", "depth", "t_us"],
        ["9007199254740993", "-", "=1,\\x1b", "-1.5"],
    ]
    done = stepscope("query", loop, ENDLESS.format("i"))
    assert len(done.stdout.splitlines()) == 1001 and "there are more" in done.stderr


@pytest.mark.parametrize(
    ("sql", "status", "complaint"),
    [
        ("ATTACH 'made.db' AS other", 2, "only read"),
        ("VACUUM INTO 'made.db'", 2, "only read"),
        ("CREATE TEMP TABLE t AS SELECT 1", 2, "only read"),
        ("DELETE FROM events", 2, "only read"),
        ("PRAGMA temp_store = FILE", 2, "only read"),
        ("SELECT 1; SELECT 2", 2, "one SELECT"),
        ("SELECT load_extension('./made.db')", 2, "load_extension"),
        ("SELECT fts3_tokenizer('simple')", 2, "fts3_tokenizer"),
        (" ", 2, "is empty"),
        ("SELEKT 1", 2, "syntax error"),
        ('SELECT "nmae" FROM events', 2, "no such column: nmae"),
        ("SELECT * FROM slices", 2, "FROM tables lists them"),
        ("SELECT * FROM overview_nothing", 2, "overview_per_step"),
        ("SELECT arg('bytes', id) FROM events", 2, "takes an event's id"),
        ("SELECT * FROM kernel_stats", 1, "not measured. The profile has no device activity"),
    ],
)
def test_what_is_refused_is_explained(loop, sql, status, complaint):
    done = stepscope("query", loop, sql, status=status)
    assert complaint in done.stderr and done.stdout == ""
    assert not Path("made.db").exists()


def test_limits(loop):
    done = stepscope("query", loop, ENDLESS.format("count(*)"), "--timeout", "50ms", status=1)
    assert "stopped at its limit of 0.05 s" in done.stderr
    with serving("loop") as site:
        for sql, options, complaint in [
            (ENDLESS.format("count(*)"), {"timeout_ms": 50}, "stopped at its limit"),
            ("SELECT 1", {"timeout_ms": 10_001}, "timeout_ms"),
            ("SELECT zeroblob(1e8)", {}, "too big"),
        ]:
            reply = site.fetch("/api/query", run=".", sql=sql, **options)
            assert reply.status == 400 and complaint in reply.body
        reply = site.ask("/api/query", run=".", sql=ENDLESS.format("i"))
        assert reply["is_cut"] and len(reply["rows"]) == 10_000
