"""A capture of several hosts, and the check that its shards add up to it."""

from harness import stepscope_json
from traces import training, write_xspace


def write_capture(hosts=7):
    """worker3 is a straggler."""
    for rank in range(hosts):
        late = 30000 if rank == 3 else rank
        scopes = {
            "input": 900 + rank,
            "dense/MatMul:MatMul": 8000 + late,
            "all_reduce": 31000 - late,
        }
        write_xspace(f"logs/plugins/profile/s/worker{rank}.xplane.pb", training(6, scopes))


def assert_merge_equals_report(folder):
    assert stepscope_json("merge", folder)["verdict"]["host"] == "worker3"
    for tool in ([], *(["--tool", name] for name in ("overview", "op_stats", "pod_viewer"))):
        assert stepscope_json("merge", folder, *tool) == stepscope_json("report", "logs", *tool)
