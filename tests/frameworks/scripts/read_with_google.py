"""Prints, as JSON, the steps that Google's own code finds in the XSpace file named."""

import collections
import json
import sys
from pathlib import Path

from google.protobuf.unknown_fields import UnknownFieldSet
from tensorflow.tsl.profiler.protobuf import xplane_pb2
from xprof.convert.raw_to_tool_data import xspace_to_tool_data

path = sys.argv[1]
space = xplane_pb2.XSpace.FromString(Path(path).read_bytes())
steps = collections.defaultdict(dict)
for plane in space.planes:
    for line in plane.lines:
        for event in line.events:
            assert not any(len(UnknownFieldSet(part)) for part in (plane, line, event))
            for stat in event.stats:
                if plane.stat_metadata[stat.metadata_id].name == "step_num":
                    name = plane.event_metadata[event.metadata_id].name
                    number = getattr(stat, stat.WhichOneof("value"))
                    steps[name][number] = event.duration_ps / 1e6

tables = json.loads(xspace_to_tool_data([path], "input_pipeline_analyzer", {})[0])
step_table = next(table for table in tables if "steptime_ms_average" in table.get("p", {}))
print(
    json.dumps(
        {
            "protobuf_us": steps,
            "xprof_count": len(step_table["rows"]),
            "xprof_mean_ms": float(step_table["p"]["steptime_ms_average"]),
        }
    )
)
