import socket
from pathlib import Path

from harness import stepscope, stepscope_json


def findings(status, **env):
    reply = stepscope_json("doctor", status=status, env=env)
    return {finding["topic"]: finding for finding in reply["findings"]}


def test_a_plain_shell_is_healthy_and_is_left_as_it_was():
    found = findings(0)
    assert found["launcher"]["finding"] == "none: this is worker0 of 1"
    assert str(Path("logs").resolve()) in found["logdir"]["finding"]
    assert not list(Path().iterdir())


def test_every_fault_is_named_with_its_remedy():
    Path("file").touch()
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        cluster = {"RANK": 3, "WORLD_SIZE": 4, "MASTER_ADDR": "made-up", "TF_CONFIG": "{"}
        found = findings(1, AIP_HTTP_HANDLER_PORT=port, STEPSCOPE_LOGDIR="file/logs", **cluster)
    assert found["launcher"]["finding"] == "torchrun: this is worker3 of 4"
    problems = {topic: one for topic, one in found.items() if one["level"] == "problem"}
    assert set(problems) == {"environment", "http port", "logdir"}
    assert all(one["remedy"] for one in problems.values())
    assert "TF_CONFIG is not JSON" in problems["environment"]["finding"]
    assert "export STEPSCOPE_TOKEN=" in problems["environment"]["finding"]
    assert f"port {port} on 127.0.0.1" in problems["http port"]["finding"]
    assert "is not a folder" in problems["logdir"]["finding"]


def test_variables_stay_text_on_the_terminal():
    assert "\x1b" not in stepscope("doctor", env={"STEPSCOPE_LOGDIR": "\x1b[2J"}).stdout


def test_a_job_on_several_hosts_that_cannot_be_joined_is_warned_of():
    assert "hosts" not in findings(0, TPU_WORKER_ID=0, JOB_COMPLETION_INDEX=0)
    warning = findings(0, JOBSET_NAME="set", JOB_COMPLETION_INDEX=0)["hosts"]
    assert warning["level"] == "warning" and "JOB_COMPLETIONS" in warning["remedy"]
    assert "TPU_WORKER_ID" in findings(0, TPU_WORKER_ID=3)["hosts"]["finding"]
    whole = {"TPU_WORKER_ID": 1, "TPU_WORKER_HOSTNAMES": "127.0.0.1,127.0.0.2"}
    assert "hosts" not in findings(0, **whole)
