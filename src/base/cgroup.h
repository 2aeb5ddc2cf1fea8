/* Finds the folder in which the kernel shows a process's limits and usage: its control group.
 *
 * /proc/<pid>/cgroup has lines of "<number>:<controllers>:<group>". Version 1 has a tree of groups
 * for each controller, mounted at /sys/fs/cgroup/<controller>. Version 2 has one tree, at
 * /sys/fs/cgroup, and its line names no controller. A machine may have both, and a controller then
 * belongs to the version 1 tree that names it. The two versions name their files differently. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

typedef struct cgroup {
    int version; /* 1 or 2. */
    char folder[PATH_MAX];
    size_t mount_size; /* Of the part of `folder` that is the top group. */
} cgroup;

enum { CGROUP_OF_SELF = 0 };

/* The group of `pid` for a controller such as "cpu" or "memory"; false if it cannot be seen from
 * here. `root` goes before /proc and /sys, and is "" but in tests. */
bool cgroup_find(const char *root, int pid, const char *controller, cgroup *out);

/* Moves to the group above, whose limits bind too; false at the top. */
bool cgroup_to_parent(cgroup *group);

/* Replaces `text` by one of the group's files, and returns it; "" if it cannot be read. */
const char *cgroup_read(const cgroup *group, const char *name, buffer *text);
