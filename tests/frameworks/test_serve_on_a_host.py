"""What `stepscope serve` does with a whole host to itself: a network namespace."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from harness import BUILD, STEPSCOPE, background, wait_until

GET = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", 8770)
connection.request("GET", sys.argv[1], headers={"Authorization": sys.argv[2]})
print(connection.getresponse().read().decode())
"""


def test_every_interface_needs_a_token_and_live_picks_the_served_job(private_host):
    def ask(path, token=""):
        command = [*private_host, sys.executable, "-c", GET, path, f"Bearer {token}"]
        return json.loads(subprocess.check_output(command))

    with ExitStack() as stack:
        for name in "other", "served", "third":
            run = [STEPSCOPE, "run", "--logdir", name, "--", BUILD / "tests/trainer", 0, 50]
            stack.enter_context(background([*private_host, *run]))
        serve = [*private_host, STEPSCOPE, "serve", "served", "--host", "0.0.0.0"]
        server = stack.enter_context(background(serve, stdout=subprocess.PIPE, text=True))
        token = server.stdout.readline().strip().partition("#token=")[2]
        assert "needs its token" in ask("/api/live")["error"]

        wait_until(lambda: len(ask("/api/live", token)["jobs"]) == 3, "the jobs")
        live = ask("/api/live", token)
        assert [Path(job["logdir"]).name for job in live["jobs"] if job["chosen"]] == ["served"]
        assert Path(live["status"]["logdir"]).name == "served"
