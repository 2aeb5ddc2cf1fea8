/* From a path to a loaded profile: finds its files, fetches them, and reads each host from the
 * index cache or else from its files. Every call blocks, and may be made from any thread. */
#pragma once

#include "model/host_builder.h"
#include "model/profile.h"
#include "store/logdir.h"

/* Zeroed options load every host's summary. */
typedef struct loader_options {
    bool with_events; /* For the timeline, a step range and the tools with `reads_events`. */
    bool without_cache;
    const char *host;   /* If there is a host of this name, the others are left out. */
    size_t shard_index; /* With `shard_count`, only every shard_count-th host from this one. */
    size_t shard_count;
    load_progress *progress; /* May be NULL. */
} loader_options;

/* A damaged host among good ones is a warning, and sets `is_partial`.
 * Release `out` with profile_release() in either case. */
stepscope_status loader_open(const char *path, const loader_options *options, profile *out,
                              stepscope_error *error);
stepscope_status loader_load(const logdir_capture *capture, const loader_options *options,
                              profile *out, stepscope_error *error);

/* The hosts that have events or saved results, each once. They are for host_names_release().
 */
typedef ARRAY_OF(char *) host_names;
stepscope_status loader_list_hosts(const logdir_capture *capture, host_names *out,
                                    stepscope_error *error);
void host_names_release(host_names *names);
