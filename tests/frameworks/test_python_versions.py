"""The sampler on each CPython that it knows, from conda-forge, against the script's stopwatch."""

import shutil
import sys

import pytest
from python_jobs import ask, python_with, run
from stack_jobs import capture_when_done, functions_of, line_of, stacks_of, write_script

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
FAST = {"STEPSCOPE_SAMPLE_HZ": 500}

needs_conda = pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is absent")

SCRIPT = """
    import multiprocessing, stepscope

    def größe(count):
        total = 0
        for number in range(count): total += number * number  # spin
        return total

    class Model:
        def __init__(self):
            self.nap()

        def nap(self):
            time.sleep(
                0.006
            )

    def rows():
        while True:
            time.sleep(0.004)  # row
            yield

    def heartbeat():
        time.sleep(1000)

    def helper():
        while True:
            time.sleep(0.002)  # At one line alone it would be idle, and left out.
            time.sleep(0.01)  # rest

    def main():
        stepscope.init()
        for method in ("fork", "spawn", "forkserver"):
            context = multiprocessing.get_context(method)
            context.Process(target=globals()[method], daemon=True).start()
        for function in (heartbeat, helper):
            threading.Thread(target=function, daemon=True).start()
        source = rows()
        for number in itertools.count():
            if sum(spent.values()) > 4 and len(os.listdir("started")) == 3 and number % 100 == 0:
                break
            with stepscope.step("train", number):
                with timed("rows"):
                    next(source)
                with timed("größe"):
                    sum(map(größe, [100_000]))  # call
                with timed("nap"):
                    Model()
        finish()

    for name in ("fork", "spawn", "forkserver"):
        exec(compile(f'''
    def {name}():
        for count in itertools.count():
            time.sleep(0.01)
            time.sleep(0.01)
            if count == 150: open("started/{name}", "w").close()
    ''', "workers.py", "exec"))

    if __name__ == "__main__":
        os.mkdir("started")
        main()
    """

TORN = """
    import stepscope

    def left_leaf(): pass
    def right_leaf(): pass
    def left(): left_leaf()
    def right(): right_leaf()

    stepscope.init()
    while sum(spent.values()) < 3:
        with stepscope.step("train", 0), timed("all"):
            for _ in range(10_000):
                left()
                right()
    finish()
    """


@pytest.fixture(params=[*(pytest.param(v, marks=needs_conda) for v in VERSIONS), "ours"])
def python(request):
    """Ours may be a shared build, which conda-forge's are not."""
    return sys.executable if request.param == "ours" else python_with(f"python{request.param}")


def test_functions_lines_threads_and_children_are_read(python):
    script = write_script(SCRIPT)
    with run(python, script, env=FAST) as job:
        path, shares = capture_when_done(job)
    found = functions_of(path)
    for name, share in shares.items():
        assert found[name]["percent"] == pytest.approx(share, abs=5), name
        assert found[name]["file"] == str(script)
    assert found["größe"]["line"] == line_of(script, "spin")
    assert found["rows"]["line"] == line_of(script, "row")
    assert found["nap"]["line"] == line_of(script, "spin") + 8
    assert found["größe"]["running_percent"] > 80
    assert found["nap"]["asleep_percent"] > found["größe"]["asleep_percent"] + 10
    others = functions_of(path, "other")
    assert others["helper"]["line"] == line_of(script, "rest") and "heartbeat" not in others
    assert {"fork", "spawn", "forkserver"} <= set(functions_of(path, "child"))
    assert not [row for row in stacks_of(path)["tree"] if "_host.py" in row["name"]]
    doctor = ask("doctor", "--python", python, status=None)["findings"]
    assert [row["level"] for row in doctor if row["topic"] == "stacks"] == ["ok"]


def test_a_caller_is_seldom_paired_with_another_ones_callee(python):
    with run(python, write_script(TORN), env={"STEPSCOPE_SAMPLE_HZ": 1000}) as job:
        path, _ = capture_when_done(job)
    tree, callers, torn = stacks_of(path)["tree"], {}, 0
    for row in tree:
        callers[row["depth"]] = name = row["name"].split()[0]
        if name.endswith("_leaf") and callers[row["depth"] - 1] + "_leaf" != name:
            torn += row["count"]
    assert tree[0]["count"] > 200 and torn < 0.02 * tree[0]["count"]
