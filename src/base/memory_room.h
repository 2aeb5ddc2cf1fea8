/* How much more memory a process can take before others on its machine, or in its cgroup, lack it.
 */
#pragma once

#include <stdint.h>

/* In bytes; 0 if unknown. `root` goes before /proc and /sys, and is "" but in tests. */
uint64_t memory_room(const char *root);
