"""Which calls of compiled functions are taken for steps, on a made-up clock."""

import pytest
from python_jobs import step_counts

LOOP = """
    import stepscope
    from stepscope import _calls

    now = 0
    _calls.perf_counter = lambda: now
    calls = _calls.Calls("made-up")

    def call(name, seconds=1, inside=None):
        global now
        calls.enter(name)
        if inside:
            call(inside)
        now += seconds
        calls.leave(name)

    with stepscope.profile("logs"):
        {before}
        for number in range(20):
            {each}
    """


@pytest.mark.parametrize(
    ("before", "each", "want"),
    [
        ("pass", "call('augment'); call('train_step', inside='loss')", {"train": 20}),
        ("call('init', 100)", "call('f')", {"train": 17}),
        # The call that was taken for a step by its name alone counts once.
        ("call('create_train_state', 100)", "call('train_step')", {"train": 21}),
        ("pass", "call('split'); call('g', 10)", {"train": 18}),
        ("pass", "call('update'); number % 5 or call('evalStep', 50)", {"train": 20, "eval": 4}),
        (
            "pass",
            "call('update'); call('update'); stepscope.step('own', number).end()",
            {"train": 2, "own": 20},
        ),
    ],
)
def test_the_heaviest_repeating_call_is_the_step(python, before, each, want):
    python(LOOP.format(before=before, each=each))
    assert {name: count for (_, name), count in step_counts("logs").items()} == want
