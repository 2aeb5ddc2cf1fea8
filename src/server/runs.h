/* The runs of the served logdir, of which the last few used stay loaded. Any thread may call.
 *
 * A run never changes once it is loaded, and is freed by the last of its holders, of which the list
 * is one. So when its files change, a new run takes its place while calls finish on the old. */
#pragma once

#include "loader/loader.h"
#include "server/run_labels.h"
#include "server/timeline/timeline.h"

#include <pthread.h>

typedef struct open_run {
    profile capture;
    /* The rest is the cache's. */
    logdir_capture files;
    char *name;
    load_progress progress;
    pthread_mutex_t loading; /* Guards the next three. */
    bool is_loaded;
    bool has_timeline;
    timeline layout;
    size_t holders;
    struct open_run *next;
} open_run;

typedef struct run_cache {
    const char *logdir;
    bool is_one_file; /* `logdir` is a profile, which is then the only run. */
    pthread_mutex_t lock;
    open_run *newest;
    run_labels labels;
} run_cache;

typedef enum run_freshness {
    RUN_AS_LOADED,
    RUN_AS_STORED, /* Loads it again if its files have changed. */
} run_freshness;

void run_cache_init(run_cache *cache, const char *logdir);
void run_cache_release(run_cache *cache);

/* Newest first. A logdir that does not exist yet has none. Release `out` in either case. */
stepscope_status run_cache_list(const run_cache *cache, logdir_listing *out,
                                stepscope_error *error);

/* A run's files, without loading it. On success release `out`. */
stepscope_status run_cache_find(const run_cache *cache, const char *name, logdir_capture *out,
                                stepscope_error *error);

/* Callers that want the same run at once wait for one load. On success, close `*out`. */
stepscope_status run_cache_open(run_cache *cache, const char *name, run_freshness freshness,
                                open_run **out, stepscope_error *error);
void run_cache_close(run_cache *cache, open_run *run);

/* Whoever has used a run asks this before replying. If one of its files has changed, the error
 * names it, and the next caller loads the run again. */
stepscope_status run_cache_check(run_cache *cache, open_run *run, stepscope_error *error);

/* Both are 0 for a run that nobody has opened. */
void run_cache_progress(run_cache *cache, const char *name, uint64_t *done_bytes,
                        uint64_t *total_bytes);

/* Built on first use. */
stepscope_status open_run_timeline(open_run *run, timeline **out, stepscope_error *error);
