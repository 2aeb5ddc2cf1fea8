"""One command from start to report, with real frameworks."""

import textwrap
from pathlib import Path

from harness import free_port
from python_jobs import PROGRAM, ask, event_counts, finish, python_with

SCRIPT = """
    import os, time, torch

    is_first_attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT") == "0"
    model = torch.nn.Linear(8, 8)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def load_batch():
        time.sleep(0.03)
        return torch.ones(4, 8)

    for step in range(60):
        optimizer.zero_grad()
        model(load_batch()).sum().backward()
        optimizer.step()
        if is_first_attempt and step == 40 and os.environ["RANK"] == "1":
            raise MemoryError("planted")
        if is_first_attempt and step == 40:
            time.sleep(600)
"""


def write_script():
    Path("train.py").write_text(textwrap.dedent(SCRIPT))


def test_an_unchanged_script_gets_a_verdict_and_a_capture_with_ops():
    write_script()
    command = [PROGRAM, "run", "--capture-steps", "20:24", "--triggers", "none"]
    done = finish(*command, "--", python_with("pytorch"), "train.py")
    assert "Verdict: input" in done.stderr and "load_batch" in done.stderr
    assert event_counts("logs")["aten::addmm"] == 5
    found = ask("history", "logs")
    assert found["steps"] in (59, 60) and found["facts"]["torch"][0].isdigit()


def test_torchruns_restart_is_one_run():
    write_script()
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "train.py"]
    finish(PROGRAM, "run", "--", python_with("pytorch"), *torchrun)
    found = ask("history", "logs")
    assert (found["restarts"], found["state"], len(found["workers"])) == (1, "finished", 2)
    assert found["steps"] in (59, 60) and found["repeated_steps"] > 0
    (death,) = (event for event in found["events"] if event["kind"] == "death")
    assert death["worker"] == "worker1" and "MemoryError: planted" in death["summary"]
    assert len(ask("ls", "logs")["runs"]) == 1
