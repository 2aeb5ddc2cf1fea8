/* Whom a command talks to: a job's chief, or workers directly. */
#pragma once

#include "cluster/cluster.h"

typedef struct capture_target {
    net_address chief; /* Its HTTP port; 0 when the target is workers. */
    ARRAY_OF(cluster_node) nodes;
    const char *token;
} capture_target;

/* "http://host:port", or "host:port,host:port", or NULL for the job running on this machine.
 * Release `out` in either case. */
stepscope_status capture_target_resolve(const char *text, capture_target *out,
                                        stepscope_error *error);
void capture_target_release(capture_target *target);

typedef struct local_job {
    char id[CLUSTER_NAME_CAPACITY]; /* STEPSCOPE_JOB_ID, if it has one. */
    net_address chief;
    char logdir[1024];
} local_job;

typedef ARRAY_OF(local_job) local_jobs;

/* This user's jobs whose chief is on this machine; only that of STEPSCOPE_JOB_ID, if it is set.
 * Free `out->items` in either case. */
stepscope_status local_jobs_find(local_jobs *out, stepscope_error *error);
