import tempfile
from pathlib import Path

import pytest
from launchers import can_make_namespaces, linked_hosts, mpirun_command, one_node_slurm


@pytest.fixture(scope="session")
def slurm():
    """The environment in which `srun` reaches a one-node Slurm of the tests' own."""
    # Not under pytest's folders, whose paths are too long for a socket.
    with tempfile.TemporaryDirectory() as folder, one_node_slurm(Path(folder)) as env:
        yield env


@pytest.fixture
def mpirun():
    """The start of an mpirun command."""
    return mpirun_command()


@pytest.fixture
def two_hosts():
    """A command prefix for each of two linked network namespaces."""
    if not can_make_namespaces():
        pytest.skip("making network namespaces needs root")
    with linked_hosts(2) as prefixes:
        yield prefixes


@pytest.fixture
def private_host():
    """A command prefix that keeps a server which binds every interface off the real ones."""
    if not can_make_namespaces():
        pytest.skip("making network namespaces needs root")
    with linked_hosts(1) as (prefix,):
        yield prefix
