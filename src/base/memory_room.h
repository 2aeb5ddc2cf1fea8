/* How much more memory a process can take before others on its machine, or in its cgroup, lack it.
 * Answers are in bytes, and 0 if unknown. `root` goes before /proc and /sys, and is "" but in
 * tests. */
#pragma once

#include <stdint.h>

/* For this process, without pushing any file out of its cgroup's cache. */
uint64_t memory_room(const char *root);

/* For another process. The file cache that the kernel would reclaim first counts as room: a job
 * that reads its data from disk fills its cgroup with that, and is not short of memory. */
uint64_t memory_room_of(const char *root, int pid);
