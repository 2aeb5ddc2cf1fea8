/* Reads capture.json, in which stepscope says how a capture went. */
#pragma once

#include "model/profile.h"
#include "store/logdir.h"

typedef struct manifest {
    struct json_t *root;           /* NULL if there is none, or it cannot be used. */
    stepscope_error fault;         /* Why it cannot. */
    id_map workers;                /* By the hash of the name. */
    int64_t first_ops_end_unix_ns; /* These two are on the chief's clock, and 0 if no tracer ended
                                      early. */
    int64_t last_ops_end_unix_ns;
    bool is_of_folder; /* The user named one file of the capture that it describes. */
} manifest;

/* Never fails: a capture without the file is fine, and one that cannot be read is a warning. */
manifest manifest_read(const logdir_capture *capture);
void manifest_release(manifest *found);

/* When the tracers ended, on the clock of that worker. */
tracer_ends manifest_tracer_ends(const manifest *found, const char *worker);

/* Sets the trigger and the hosts' clock offsets, and warns of missing workers and lost events. */
void manifest_apply(const manifest *found, const logdir_capture *capture, profile *out);
