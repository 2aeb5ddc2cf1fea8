"""A real pipeline of two stages on Gloo, whose last stage has nearly all the layers."""

from pathlib import Path

from harness import free_port
from python_jobs import ask, python_with, run

TRAINER = Path(__file__).parents[2] / "bench/trainers/ranks.py"


def check_messages(capture):
    result = ask("report", capture, "--tool", "collectives")
    sends = [
        call for call in result["calls"] if call["kind"] == "send" and call["step"] is not None
    ]
    steps = sorted({call["step"] for call in sends})
    # Eight microbatches go forward and come back, each of 256 by 256 floats.
    assert [call["bytes"] for call in sends if call["step"] == steps[1]] == [4 * 256 * 256] * 16


def test_a_pipelines_steps_and_sends_are_seen_and_its_slow_stage_is_named():
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1")
    script = (TRAINER, "--fault", "stages", "--size", 0.45, "--seconds", 600)
    with run(python_with("pytorch"), *launcher, f"--master-port={free_port()}", *script) as job:
        try:
            job.wait_for_text("pace", 8)
            past = job.capture("--last", "120s")["path"]
            with_ops = job.capture("--steps", 8)["path"]
        finally:
            job.process.terminate()
            job.process.wait(120)
    check_messages(past)
    check_messages(with_ops)
    causes = ask("report", with_ops)["verdict"]["causes"]
    found = {(one["cause"], one["host"]) for one in causes}
    assert ("imbalance", "worker1") in found, causes
    assert "straggler" not in dict(found)
