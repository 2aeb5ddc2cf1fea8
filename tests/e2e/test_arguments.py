"""The forms that options and operands may take, and the message for each mistake."""

import json
from pathlib import Path

import pytest
from harness import ROOT, stepscope

STORED = ROOT / "tests/compatibility/0.1/stored"


@pytest.mark.parametrize("env", [{}, {"POSIXLY_CORRECT": 1}])
@pytest.mark.parametrize(
    "words",
    [
        "--to chrome --output a_b=c PATH",
        "PATH --to=chrome --output=a_b=c",
        "--to xplane PATH -o a_b=c --to chrome",
        "--to chrome -o=a_b=c -- PATH",
    ],
)
def test_a_value_has_several_forms_and_may_follow_an_operand(words, env):
    stepscope("export", *(STORED if word == "PATH" else word for word in words.split()), env=env)
    assert json.loads(Path("a_b=c").read_text())["traceEvents"]


@pytest.mark.parametrize("name", ["--help", "--", "--a_b"])
def test_a_value_may_look_like_an_option(name):
    stepscope("export", STORED, "--to", "chrome", "-o", name)
    assert Path(name).is_file()


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_the_program_of_run_keeps_its_own_words(separator):
    words = ["--logdir", "x", "--a_b", "--", "-h"]
    done = stepscope("run", "--logdir", "logs", *separator, "printf", "%s\\n", *words)
    assert done.stdout.split() == words


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("report x --form json", "unknown option --form "),
        ("report x --no_such=1", "unknown option --no_such "),
        ("report x --help=1", "unknown option --help "),
        ("report x -5", "unknown option -5 "),
        ("export x -output y", "unknown option -output "),
        ("rm x -yy", "unknown option -yy "),
        ("rm x --ye", "unknown option --ye "),
        ("rm x --yes=no", "--yes takes no value"),
        ("rm x -y=no", "--yes takes no value"),
        ("rm x --dry_run=no", "--dry-run takes no value"),
        ("export x -o", "--output needs a value: FILE"),
        ("serve x --path-prefix", "--path_prefix needs a value"),
        ("serve x --path_prefix", "--path_prefix needs a value"),
        ("job submit --base_output-dir", "--base-output-dir needs a value"),
        ("export x --to=", "--to takes chrome|xplane, not ''"),
        ("ls x -- --a_b", "unexpected '--a_b'"),
        ("ls x -", "unexpected '-'"),
        ("ls --", "usage: stepscope ls"),
    ],
)
def test_a_mistake_is_named(words, message):
    (line,) = stepscope(*words.split(), status=2).stderr.splitlines()
    assert message in line


def test_help_may_follow_an_operand():
    assert stepscope("ls", "x", "-h").stdout == stepscope("help", "ls").stdout != ""
