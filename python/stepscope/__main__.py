"""The `stepscope` command of a wheel: it becomes the program that the wheel carries."""

import os
import signal
import sys

from ._program import program_path


def main() -> None:
    # Python ignores these, and the program and the job that it runs would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program_path(), ["stepscope", *sys.argv[1:]])


if __name__ == "__main__":
    main()
