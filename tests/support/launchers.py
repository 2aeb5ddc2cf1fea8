"""Real launchers for tests. tests/frameworks/conftest.py makes fixtures of them."""

import os
import pwd
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from harness import background, environment, free_port, wait_until


def mpirun_command():
    """To be followed by `-n N PROGRAM`. It keeps to loopback, and starts nothing elsewhere."""
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    local = ["--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo"]
    program = shutil.which("mpirun.openmpi") or "mpirun"  # Beside MPICH, "mpirun" may be either.
    return [program, *as_root, *local, "--oversubscribe", "--bind-to", "none"]


def slurm_configuration(folder):
    user = pwd.getpwuid(os.geteuid()).pw_name
    host = socket.gethostname().split(".")[0]
    return f"""
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=16
PartitionName=test Nodes={host} Default=YES
"""


@contextmanager
def one_node_slurm(folder):
    """Starts Slurm's daemons with all their files in `folder`, and yields srun's environment."""
    (folder / "spool").mkdir()
    (folder / "slurm.conf").write_text(slurm_configuration(folder))
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    env = {"SLURM_CONF": folder / "slurm.conf"}
    munge_files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge_flags = [f"--{flag}={folder}/munge.{ending}" for flag, ending in munge_files.items()]

    def is_idle():
        state = ["sinfo", "--noheader", "--format=%t"]
        return subprocess.run(state, env=environment(env), capture_output=True).stdout == b"idle\n"

    with ExitStack() as daemons:
        log = daemons.enter_context((folder / "daemons.log").open("wb"))

        def start(name, *flags):
            command = [f"/usr/sbin/{name}", *flags]
            daemons.enter_context(background(command, env, stdout=log, stderr=log))

        start("munged", "--foreground", "--force", *munge_flags)
        wait_until((folder / "munge.socket").exists, "munged")
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(is_idle, f"Slurm's node (see {folder}/daemons.log)")
        yield env


def can_make_namespaces():
    return subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


@contextmanager
def linked_hosts(count):
    """Network namespaces, with a link between the first two. Yields a command prefix for each.

    The ends of the link are 192.0.2.<n> and fd00::<n>, counting from 1.
    """
    names = [f"stepscope-test-{os.getpid()}-{index}" for index in range(count)]

    def ip(*words):
        subprocess.run(["ip", *words], check=True)

    with ExitStack() as cleanup:
        for name in names:
            ip("netns", "add", name)
            cleanup.callback(ip, "netns", "delete", name)
            ip("-n", name, "link", "set", "lo", "up")
        if count > 1:
            ip(
                "-n",
                names[0],
                "link",
                "add",
                "eth0",
                "type",
                "veth",
                "peer",
                "eth0",
                "netns",
                names[1],
            )
            for number, name in enumerate(names[:2], start=1):
                ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "eth0")
                ip("-n", name, "address", "add", f"fd00::{number}/64", "dev", "eth0", "nodad")
                ip("-n", name, "link", "set", "eth0", "up")
        yield [["ip", "netns", "exec", name] for name in names]
