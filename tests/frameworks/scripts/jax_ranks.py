"""jax_ranks.py RANK [HOST:]PORT [init]: one of two JAX processes, told its rank by no variable."""

import os
import sys
import time

import jax
import loops

rank = int(sys.argv[1])
address = sys.argv[2] if ":" in sys.argv[2] else f"127.0.0.1:{sys.argv[2]}"
if "init" in sys.argv:
    import stepscope

    stepscope.init()
jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
loop = loops.Jax()
loop.reset()
for number in range(sys.maxsize):
    loop.step(number)
    time.sleep(0.002)
    if number == 20:
        with open(f"worker{rank}.pid", "w") as file:
            file.write(str(os.getpid()))
        print("training", flush=True)
