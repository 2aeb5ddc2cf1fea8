"""jax_ranks.py RANK PORT: one of two JAX processes, which no variable tells its rank."""

import os
import sys
import time

import jax
import loops

rank = int(sys.argv[1])
address = f"127.0.0.1:{sys.argv[2]}"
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
