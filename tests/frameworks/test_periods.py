"""The steps of unchanged loops, against each script's own stopwatch."""

import json
from pathlib import Path

import pytest
from harness import free_port
from python_jobs import PROGRAM, SITE, ask, finish, python_with, run, start

SCRIPTS = Path(__file__).parent / "scripts"


def run_to_the_end(framework, script, *arguments):
    """Returns the script's spans and our steps, in seconds, each by name."""
    return steps_of(run(python_with(framework), SCRIPTS / script, *arguments))


def steps_of(starting):
    with starting as job:
        found = take_steps(job)
        assert "stepscope: cannot" not in job.wait()
    return found


def take_steps(job, times=1):
    job.wait_for_text("finished", times)
    path = job.capture("--last", "5m")["path"]
    job.tell("")
    rows = ask("report", path)["steps"]
    return json.loads(Path("spans.json").read_text()), {row["name"]: row for row in rows}


def seconds(spans):
    return sum(end - start for start, end in spans)


def check_steps(spans, steps, slack=2):
    """The first steps may pass before the period is known, and the last has no end."""
    print(steps)
    assert set(steps) == set(spans)
    assert abs(steps["train"]["count"] - len(spans["train"])) <= slack
    lengths = sorted(end - start for start, end in spans["train"])
    assert lengths[len(lengths) // 8] * 0.9 < steps["train"]["p50_us"] / 1e6
    assert lengths[-len(lengths) // 8] * 1.1 > steps["train"]["p50_us"] / 1e6
    if "eval" in spans:
        first_end = spans["train"][0][1]
        theirs = {
            name: seconds(one for one in spans[name] if one[0] >= first_end) for name in spans
        }
        ours = {name: row["count"] * row["mean_us"] for name, row in steps.items()}
        share = theirs["eval"] / sum(theirs.values())
        assert ours["eval"] / sum(ours.values()) == pytest.approx(share, abs=0.05)


PYTORCH_LOOPS = {
    "gan": 5,
    "two_together": 1,
    "accumulation": 1,
    "ppo": 2,
    "unnamed_rollouts": 2,
    "actor_critic": 2,
    "teacher_and_average": 2,
    "dqn": 1,
    "nano_gpt": 1,
    "inline": 1,
    "epochs": 1,
    "epochs_with_loaders": 0,
}


def test_pytorch_loops():
    with run(python_with("pytorch"), SCRIPTS / "torch_periods.py") as job:
        for times, (loop, slack) in enumerate(PYTORCH_LOOPS.items(), 1):
            print(loop)
            job.tell(loop)
            check_steps(*take_steps(job, times), slack)
            job.wait_for_text("ended", times)
            job.wait_until(lambda: is_closed(job.target), "its agent leaves")
        assert "stepscope: cannot" not in job.output()


def is_closed(target):
    return finish(PROGRAM, "status", target, status=None).returncode != 0


@pytest.mark.parametrize("library", ["hugging_face", "lightning"])
def test_a_trainers_evaluation_is_whole_with_its_metrics(library):
    check_steps(*run_to_the_end("pytorch", "torch_trainers.py", library))


@pytest.mark.parametrize(
    ("framework", "loop", "slack"),
    [("jax", "gan", 5), ("jax", "rollouts", 2), ("tensorflow", "eager_gan", 5)],
)
def test_a_loop_over_compiled_functions(framework, loop, slack):
    check_steps(*run_to_the_end(framework, "compiled_periods.py", framework, loop), slack)


@pytest.mark.parametrize("graphs", ["whole", "parts", "inductor"])
def test_only_a_graph_that_updates_is_a_step(graphs):
    env = {"PYTHONPATH": SITE, "STEPSCOPE_HTTP_PORT": (port := free_port())}
    command = (python_with("pytorch"), SCRIPTS / "pretend_graphs.py", graphs)
    check_steps(*steps_of(start(*command, port=port, env=env)))


def test_torchscript_and_the_compiler_do_not_notice_the_hooks():
    command = (python_with("pytorch"), SCRIPTS / "torch_tools.py")
    done = finish(PROGRAM, "run", "--", *command)
    assert done.stdout == finish(*command).stdout and "stepscope: cannot" not in done.stderr
