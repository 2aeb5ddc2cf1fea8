import re

from harness import stepscope


def commands():
    listing = stepscope("--help").stdout.split("Example:")[0]
    return re.findall(r"^  (\w+)  ", listing, re.MULTILINE)


def test_every_command_has_help_with_an_example():
    for command in commands():
        example = stepscope(command, "--help").stdout.split("Example:")[1]
        assert f"stepscope {command}" in example


def test_wrong_usage_exits_2_and_names_the_mistake():
    assert "unknown command 'reprot'" in stepscope("reprot", status=2).stderr
    for command in commands():
        assert "unknown option --nonsense" in stepscope(command, "--nonsense", status=2).stderr
