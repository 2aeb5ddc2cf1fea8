import json
import signal
import subprocess
import sys
from pathlib import Path

from harness import STEPSCOPE, background, stepscope, wait_until

SAVE_ENVIRONMENT = 'env -0 > "$RANK.env"'


def test_replicas_get_vertexs_environment_each_at_its_own_address():
    stepscope(
        "run", "--replicas", 3, "--port", 6123, "--logdir", "out", "sh", "-c", SAVE_ENVIRONMENT
    )
    saved = [Path(f"{rank}.env").read_text().split("\0") for rank in range(3)]
    replicas = [dict(entry.partition("=")[::2] for entry in entries) for entries in saved]
    specs = [json.loads(replica["CLUSTER_SPEC"]) for replica in replicas]
    assert [(spec["task"]["type"], spec["task"]["index"]) for spec in specs] == [
        ("workerpool0", 0),
        ("workerpool1", 0),
        ("workerpool1", 1),
    ]
    hosts = [address.split(":")[0] for pool in specs[0]["cluster"].values() for address in pool]
    assert hosts == ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
    assert len({replica["AIP_TF_PROFILER_PORT"] for replica in replicas}) == 1
    for replica in replicas:
        assert replica["AIP_HTTP_HANDLER_PORT"] == "6123"
        assert replica["AIP_TENSORBOARD_LOG_DIR"] == f"{Path.cwd()}/out/"
        assert replica["AIP_MODEL_DIR"] == f"{Path.cwd()}/out/model/"


def test_the_exit_status_is_the_commands():
    assert stepscope("run", "--", "cat", input="words").stdout == "words"
    stepscope("run", "--", "sh", "-c", "exit 42", status=42)
    stepscope("run", "--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)
    stepscope("run", "--replicas", 2, "--", "sh", "-c", "exit $((RANK * 5))", status=5)
    assert "cannot run 'no-such-program'" in stepscope("run", "no-such-program", status=127).stderr
    assert "usage: stepscope run" in stepscope("run", status=2).stderr
    assert "slow_step" in stepscope("run", "--triggers", "rain", "true", status=2).stderr


def test_signals_are_passed_on_to_every_replica():
    script = (
        "import os, signal, sys\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n"
        "open(os.environ['RANK'], 'w').close()\n"
        "signal.sigwait([signal.SIGUSR1])\n"
        "os.write(1, b'heard\\n')\n"
    )
    command = [STEPSCOPE, "run", "--replicas", 2, "--", sys.executable, "-c", script]
    with background(command, stdout=subprocess.PIPE) as run:
        wait_until(lambda: Path("0").exists() and Path("1").exists(), "both replicas")
        run.send_signal(signal.SIGUSR1)
        assert run.communicate()[0] == b"heard\nheard\n"
        assert run.returncode == 0


def test_it_does_not_wait_for_a_daemon_that_the_command_left():
    command = [STEPSCOPE, "run", "sh", "-c", "sleep 600 & echo $! > daemon"]
    with background(command) as run:
        assert run.wait() == 0
        assert Path("/proc", Path("daemon").read_text().strip()).exists()
        subprocess.run(["kill", Path("daemon").read_text().strip()], check=True)
