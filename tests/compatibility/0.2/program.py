"""Uses what 0.2 added to Python and the commands. Every later release must run it unchanged."""

import json
import subprocess
import sys
from pathlib import Path

import stepscope


def command(*words):
    whole = [sys.executable, "-m", "stepscope", *map(str, words)]
    return subprocess.run(whole, stdout=subprocess.PIPE, text=True, check=True).stdout


def answer(*words):
    return json.loads(command(*words, "--format", "json"))


job = [sys.executable, Path(__file__).with_name("train.py")]
retried = ["sh", "-c", '"$@" || "$@"', "sh", *job]
command("run", "--logdir", "logs", "--quiet", "--capture-steps", "45:54", "--", *retried)

history = answer("history", "logs")
assert history["steps"] == 60 and 0 < history["goodput_percent"] < 100
uses = {"startup", "train", "eval", "checkpoint", "compile", "stalled", "restart", "other"}
assert uses <= set(history["seconds"])
assert all({"kind", "step", "summary"} <= set(event) for event in history["events"])
assert "restart" in {event["kind"] for event in history["events"]}
assert command("history", "logs", "--format", "csv").count(",") > 1
assert stepscope.load("logs/history").hosts == ["worker0"]
command("diff", "logs/history", "logs/history", "--fail-over", "5%")

verdict = answer("report", "logs")["verdict"]
assert {"step_ms", "mended_ms", "unexplained_percent", "causes"} <= set(verdict)
assert {"function", "file", "line"} <= set(verdict["where"])
functions = answer("report", "logs", "--tool", "stacks")["rows"]
assert "log_metrics" in {row["function"] for row in functions}
assert answer("report", "logs", "--tool", "critical_path")["tool"] == "critical_path"

sql = (
    "SELECT host, thread, name, start_us, duration_us, self_us, step FROM events"
    " WHERE name = 'forward' AND step = 50"
)
rows = answer("query", "logs", sql)["rows"]
assert len(rows) == 1 and stepscope.load("logs").query(sql) == rows

with stepscope.profile("own", trace_budget_mb=100, advanced_configuration={}) as capture:
    stepscope.instant("logged")
assert capture.error is None
