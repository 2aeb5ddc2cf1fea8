/* Reads a process's place in its job from its launcher's environment. Never touches the network. */
#pragma once

#include "cluster/place.h"

/* `environment` is like `environ`; of two entries with one name the first counts.
 * Fails only for want of memory. Release `out` in either case. */
stepscope_status cluster_read(const char *const *environment, cluster *out, stepscope_error *error);
void cluster_release(cluster *place);

typedef struct cluster_task {
    int64_t index;
    int64_t count; /* 0 if the launcher does not say. */
} cluster_task;

/* Which copy of a command this is, by the innermost launcher that started several; else 0 of 1. */
cluster_task cluster_read_task(const char *const *environment);

/* A logdir that stays right in another working directory, for the caller to free, or NULL. */
char *cluster_whole_logdir(const char *logdir);
