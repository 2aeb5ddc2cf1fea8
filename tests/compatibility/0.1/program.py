"""Uses all of the Python interface of 0.1. Every later release must run it unchanged."""

import stepscope
from stepscope import cloud_profiler


@stepscope.register_plugin
class Own(stepscope.Plugin):
    name = "own"

    def can_initialize(self):
        return True

    def setup(self):
        self.is_set_up = True

    def post_setup_check(self):
        return self.is_set_up

    def get_routes(self):
        return {}


@stepscope.trace
def read_batch():
    return [1, 2]


@stepscope.trace("optimizer", kind="sgd")
def update():
    pass


try:
    cloud_profiler.init(plugin="unknown")
    raise AssertionError("an unknown plugin was accepted")
except ValueError:
    pass

assert stepscope.init(plugin="own", logdir="unused")
with stepscope.profile("logs", host_tracer_level=2, record_shapes=False) as capture:
    for number in range(3):
        with stepscope.step("train", number, epoch=0):
            with stepscope.Trace("forward", size=len(read_batch())) as scope:
                scope.set_metadata(cached=False)
            update()
            stepscope.counter("loss", 0.5)
            stepscope.instant("logged")
        with stepscope.Trace("eval", step_num=number, _r=1):
            stepscope.Trace("skipped").cancel()
            stepscope.Trace("ended").end()
assert capture.error is None
stepscope.shutdown()

profile = stepscope.load(capture.path)
assert profile.hosts == ["worker0"] and profile.devices == []
assert {(row["name"], row["count"]) for row in profile.steps} == {("train", 3), ("eval", 3)}
assert isinstance(profile.verdict["cause"], str) and isinstance(profile.warnings, list)
counts = {row["name"]: row["count"] for row in profile["events"]}
assert [counts.get(name) for name in ("forward", "optimizer", "ended", "skipped")] == [
    3,
    3,
    3,
    None,
]
assert len(profile.table("events", host="worker0", limit=2)) == 2
try:
    stepscope.load("absent")
    raise AssertionError("a missing profile was opened")
except stepscope.ReportError:
    print(stepscope.__version__)
