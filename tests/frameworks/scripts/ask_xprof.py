"""Prints what XProf makes of an XSpace: ask_xprof.py FILE TOOL [MODULE]."""

import sys

from xprof.convert.raw_to_tool_data import xspace_to_tool_data

path, tool, *module = sys.argv[1:]
options = {"module_name": module[0], "memory_space": "0"} if module else {}
if module:
    # Listing the tools extracts the programs that the memory viewer reads.
    from xprof.convert.raw_to_tool_data import xspace_to_tool_names

    xspace_to_tool_names([path])
data = xspace_to_tool_data([path], tool, options)[0]
print(data.decode() if isinstance(data, bytes) else data)
