"""A `stepscope serve` that lives no longer than this process."""

import subprocess
import threading

from ._program import program_path


class Server:
    def __init__(self, logdir: str, *options: str) -> None:
        self._arguments = ["serve", "--port=0", "--end-with-input", *options, "--", logdir]
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._url = ""

    def url(self) -> str:
        """Starts it unless it is running. Raises OSError when it cannot."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            return self._url

    def close(self) -> None:
        with self._lock:
            if self._process is not None:
                self._process.terminate()
                self._process.communicate()
                self._process = None

    def _start(self) -> None:
        # In a session of its own, so that interrupting a notebook's cell does not end it.
        self._process = process = subprocess.Popen(
            [program_path(), *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._url = process.stdout.readline().strip() if process.stdout else ""
        if not self._url:
            self._process = None
            raise OSError(process.communicate()[1].strip() or "stepscope serve did not start")
        # It ignores SIGPIPE, whereas a full pipe would stall it.
        if process.stderr:
            process.stderr.close()
        process.stderr = None
