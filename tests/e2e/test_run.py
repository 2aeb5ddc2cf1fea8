import json
import signal
import subprocess
from pathlib import Path

from harness import STEPSCOPE, background, environment, stepscope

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
    Path("train.py").touch()
    assert "without `python` before it" in stepscope("run", "train.py", status=127).stderr
    assert "without `python` before it" in stepscope("run", "./train.py", status=126).stderr
    assert "usage: stepscope run" in stepscope("run", status=2).stderr
    assert "slow_step" in stepscope("run", "--triggers", "rain", "true", status=2).stderr


def test_without_replicas_only_our_own_variables_are_set():
    def variables(*prefix, env):
        done = subprocess.run([*prefix, "env", "-0"], env=environment(env), capture_output=True)
        return dict(entry.partition("=")[::2] for entry in done.stdout.decode().split("\0"))

    for env in ({}, {"AIP_TENSORBOARD_LOG_DIR": "theirs", "AIP_HTTP_HANDLER_PORT": 6000}):
        options = ("--logdir", "out", "--port", "6123", "--profiler-port", "6124")
        under_run = variables(STEPSCOPE, "run", *options, "--", env=env)
        changed = dict(under_run.items() ^ variables(env=env).items())
        assert {name for name in changed if not name.startswith("STEPSCOPE_")} <= {"PYTHONPATH"}
        assert under_run["STEPSCOPE_LOGDIR"] == str(Path("out").resolve())


def test_a_script_without_a_shebang_runs_as_under_env():
    Path("script").write_text('echo "ran $1"\n')
    stepscope("run", "./script", status=126)
    Path("script").chmod(0o755)
    assert stepscope("run", "./script", "well").stdout == "ran well\n"


def test_it_does_not_wait_for_a_daemon_that_the_command_left():
    command = [STEPSCOPE, "run", "sh", "-c", "sleep 600 & echo $! > daemon"]
    with background(command) as run:
        assert run.wait() == 0
        assert Path("/proc", Path("daemon").read_text().strip()).exists()
        subprocess.run(["kill", Path("daemon").read_text().strip()], check=True)
