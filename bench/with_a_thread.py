"""Runs a script beside a thread that sleeps: with_a_thread.py SCRIPT [ARGUMENT...]

The C library skips its locks until a process starts a second thread. Any job with a GPU, several
cores or several ranks has one, but a job that a benchmark has confined to one core may not.
"""

import runpy
import sys
import threading
from pathlib import Path

threading.Thread(target=threading.Event().wait, daemon=True).start()
del sys.argv[0]
sys.path[0] = str(Path(sys.argv[0]).parent)
runpy.run_path(sys.argv[0], run_name="__main__")
