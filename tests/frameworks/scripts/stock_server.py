"""stock_server.py LOOP PORT: trains under the framework's own profiler server, without us."""

import itertools
import sys
import time

import loops

loop = getattr(loops, sys.argv[1])()
if isinstance(loop, loops.Jax):
    server = loop.jax.profiler.start_server(int(sys.argv[2]))
else:
    loop.tf.profiler.experimental.server.start(int(sys.argv[2]))
loop.reset()
for number in itertools.count():
    loop.step(number)
    time.sleep(0.002)
    if number == 0:
        print("training", flush=True)
