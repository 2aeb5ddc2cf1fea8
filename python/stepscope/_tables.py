"""The tables of `stepscope report` and `stepscope query`, as Python values."""

import os
import warnings
from typing import Any

from ._program import program_path

_EXIT_PARTIAL = 3


class ReportError(Exception):
    """The profile cannot be read, or the request is wrong. The message is the program's."""


class Table(list[dict[str, Any]]):
    """A tool's rows, which `pandas.DataFrame` takes as they are.

    `extras` is the rest of the tool's JSON: further tables, notes and warnings.
    """

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply["rows"])
        self.extras = {key: value for key, value in reply.items() if key != "rows"}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self)


class Profile:
    """A capture, a trace file, or the newest capture of a logdir."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        #: All of `stepscope report --format json`.
        self.summary = self._run("report", "--", self.path, depth=4)
        self.hosts: list[str] = self.summary["hosts"]
        self.steps = Table({"rows": self.summary["steps"]})
        self.devices = Table({"rows": self.summary["devices"]})
        self.verdict: dict[str, Any] = self.summary["verdict"]
        self.warnings: list[str] = self.summary["warnings"]

    def table(self, tool: str, **options: str | int | bool) -> Table:
        """One tool's table. `options` are those of `stepscope report`: host="worker0", ..."""
        flags = [
            f"--{key}" if value is True else f"--{key}={value}"
            for key, value in options.items()
            if value is not False
        ]
        return Table(self._run("report", f"--tool={tool}", *flags, "--", self.path))

    __getitem__ = table

    def query(self, sql: str) -> Table:
        """The rows of one SELECT, as for `stepscope query`."""
        return Table(self._run("query", "--", self.path, sql))

    def __repr__(self) -> str:
        return f"<stepscope.Profile of {self.path!r}: {len(self.hosts)} host(s)>"

    def _run(self, name: str, *arguments: str, depth: int = 3) -> dict[str, Any]:
        import json
        import subprocess

        command = [program_path(), name, "--format=json", *arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        complaint = done.stderr.decode(errors="replace").strip()
        if done.returncode not in (0, _EXIT_PARTIAL):
            raise ReportError(complaint or f"stepscope {name} ended with status {done.returncode}")
        reply: dict[str, Any] = json.loads(done.stdout)
        if done.returncode == _EXIT_PARTIAL:
            warnings.warn("\n".join(reply.get("warnings", [])) or complaint, stacklevel=depth)
        return reply


def load(path: str | os.PathLike[str]) -> Profile:
    """Opens anything that `stepscope report` does. Raises ReportError when it cannot."""
    return Profile(path)
