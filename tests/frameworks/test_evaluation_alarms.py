"""The last step of an evaluation is long by design, and one in its middle is not."""

import sys

from native_jobs import captures, manifest_of
from python_jobs import PROGRAM, finish

SOURCE = """
import stepscope, time
for number in range(40):
    with stepscope.step("eval", number):
        time.sleep(1.5 if number == {slow} else 0.005)
for number in range(3):
    with stepscope.step("train", number):
        time.sleep(0.3)
"""


def alarms(slow):
    env = {"STEPSCOPE_TRIGGERS": "slow_step", "STEPSCOPE_SLOW_MARGIN": "1s"}
    finish(PROGRAM, "run", "--", sys.executable, "-c", SOURCE.format(slow=slow), env=env)
    return [manifest_of(one)["trigger"]["reason"].split(" on ")[0] for one in captures()]


def test_only_a_stall_before_the_last_step_is_slow():
    assert "eval step 39" not in alarms(slow=39)
    assert "eval step 30" in alarms(slow=30)
