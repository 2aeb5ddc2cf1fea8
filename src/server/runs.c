#include "server/runs.h"

#include <stdlib.h>

enum { KEPT_RUNS = 4 };

void run_cache_init(run_cache *cache, const char *logdir)
{
    store_facts facts = {0};
    bool is_file = store_stat(logdir, &facts, NULL) == STEPSCOPE_OK && !facts.is_folder;
    *cache =
        (run_cache){logdir, is_file, PTHREAD_MUTEX_INITIALIZER, NULL, {PTHREAD_MUTEX_INITIALIZER}};
}

static void let_go(open_run *run)
{
    if (--run->holders > 0) {
        return;
    }
    timeline_release(&run->layout);
    profile_release(&run->capture);
    logdir_capture_release(&run->files);
    pthread_mutex_destroy(&run->loading);
    free(run->name);
    free(run);
}

static void keep_only(run_cache *cache, size_t count)
{
    open_run **link = &cache->newest;
    for (size_t i = 0; i < count && *link != NULL; i++) {
        link = &(*link)->next;
    }
    while (*link != NULL) {
        open_run *oldest = *link;
        *link = oldest->next;
        let_go(oldest);
    }
}

void run_cache_release(run_cache *cache)
{
    keep_only(cache, 0);
    run_labels_release(&cache->labels);
    pthread_mutex_destroy(&cache->lock);
}

stepscope_status run_cache_list(const run_cache *cache, logdir_listing *out, stepscope_error *error)
{
    *out = (logdir_listing){0};
    if (!cache->is_one_file) {
        stepscope_status status = logdir_list(cache->logdir, LOGDIR_STAY_INSIDE, out, error);
        return status == STEPSCOPE_NOT_FOUND && !store_is_remote(cache->logdir) ? STEPSCOPE_OK
                                                                                : status;
    }
    if (!array_reserve(out, 1)) {
        return error_no_memory(error);
    }
    TRY(logdir_resolve(cache->logdir, out->items, NULL, error));
    out->count = 1;
    return STEPSCOPE_OK;
}

stepscope_status run_cache_find(const run_cache *cache, const char *name, logdir_capture *out,
                                stepscope_error *error)
{
    if (!cache->is_one_file) {
        return logdir_open_run(cache->logdir, name, out, error);
    }
    TRY(logdir_resolve(cache->logdir, out, NULL, error));
    if (strcmp(out->run, name) != 0) {
        logdir_capture_release(out);
        return error_set(error, STEPSCOPE_NOT_FOUND, "no run is called '%s'", name);
    }
    return STEPSCOPE_OK;
}

static open_run **link_to(run_cache *cache, const char *name)
{
    open_run **link = &cache->newest;
    while (*link != NULL && strcmp((*link)->name, name) != 0) {
        link = &(*link)->next;
    }
    return link;
}

/* Takes the files, leaving `*files` zeroed. */
static open_run *new_run(const char *name, logdir_capture *files)
{
    open_run *run = calloc(1, sizeof *run);
    if (run == NULL || (run->name = strdup(name)) == NULL) {
        free(run);
        return NULL;
    }
    pthread_mutex_init(&run->loading, NULL);
    run->holders = 1;
    run->files = *files;
    *files = (logdir_capture){0};
    return run;
}

/* Without `files`, only a run that is there already. */
static open_run *hold(run_cache *cache, const char *name, logdir_capture *files)
{
    pthread_mutex_lock(&cache->lock);
    open_run **link = link_to(cache, name);
    open_run *run = *link;
    if (run != NULL) {
        *link = run->next;
    }
    if (files != NULL && (run == NULL || run->files.stamp != files->stamp)) {
        if (run != NULL) {
            let_go(run);
        }
        run = new_run(name, files);
    }
    if (run != NULL) {
        run->holders++;
        run->next = cache->newest;
        cache->newest = run;
        keep_only(cache, KEPT_RUNS);
    }
    pthread_mutex_unlock(&cache->lock);
    return run;
}

/* Its holders keep it, but the next caller lists and loads the files again. */
static void forget(run_cache *cache, open_run *run)
{
    pthread_mutex_lock(&cache->lock);
    open_run **link = link_to(cache, run->name);
    if (*link == run) {
        *link = run->next;
        run->holders--;
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool is_as_stored(const run_cache *cache, const open_run *run)
{
    logdir_capture files = {0};
    bool is_same = run_cache_find(cache, run->name, &files, NULL) == STEPSCOPE_OK &&
                   files.stamp == run->files.stamp;
    logdir_capture_release(&files);
    return is_same;
}

/* `is_new` says whether this call loaded it. */
static stepscope_status load_once(open_run *run, bool *is_new, stepscope_error *error)
{
    stepscope_status status = STEPSCOPE_OK;
    pthread_mutex_lock(&run->loading);
    *is_new = !run->is_loaded;
    if (*is_new) {
        run->progress.done_bytes = run->progress.total_bytes = 0;
        loader_options options = {.with_events = true, .progress = &run->progress};
        status = loader_load(&run->files, &options, &run->capture, error);
        run->is_loaded = status == STEPSCOPE_OK;
    }
    if (!run->is_loaded) {
        profile_release(&run->capture);
    }
    pthread_mutex_unlock(&run->loading);
    return status;
}

stepscope_status run_cache_open(run_cache *cache, const char *name, run_freshness freshness,
                                open_run **out, stepscope_error *error)
{
    open_run *run = freshness == RUN_AS_LOADED ? hold(cache, name, NULL) : NULL;
    if (run == NULL) {
        logdir_capture files = {0};
        TRY(run_cache_find(cache, name, &files, error));
        run = hold(cache, name, &files);
        logdir_capture_release(&files);
    }
    if (run == NULL) {
        return error_no_memory(error);
    }
    bool is_new = false;
    stepscope_status status = load_once(run, &is_new, error);
    /* A failure may pass, and a host may have been left out because its file was being written. */
    if (status != STEPSCOPE_OK ||
        (is_new && run->capture.is_partial && !is_as_stored(cache, run))) {
        forget(cache, run);
    }
    if (status != STEPSCOPE_OK) {
        run_cache_close(cache, run);
        return status;
    }
    *out = run;
    return STEPSCOPE_OK;
}

void run_cache_close(run_cache *cache, open_run *run)
{
    pthread_mutex_lock(&cache->lock);
    let_go(run);
    pthread_mutex_unlock(&cache->lock);
}

stepscope_status run_cache_check(run_cache *cache, open_run *run, stepscope_error *error)
{
    stepscope_status status = profile_check_files(&run->capture, error);
    if (status != STEPSCOPE_OK) {
        forget(cache, run);
    }
    return status;
}

void run_cache_progress(run_cache *cache, const char *name, uint64_t *done_bytes,
                        uint64_t *total_bytes)
{
    pthread_mutex_lock(&cache->lock);
    const open_run *run = *link_to(cache, name);
    *done_bytes = run == NULL ? 0 : run->progress.done_bytes;
    *total_bytes = run == NULL ? 0 : run->progress.total_bytes;
    pthread_mutex_unlock(&cache->lock);
}

stepscope_status open_run_timeline(open_run *run, timeline **out, stepscope_error *error)
{
    stepscope_status status = STEPSCOPE_OK;
    pthread_mutex_lock(&run->loading);
    if (!run->has_timeline) {
        status = timeline_build(&run->capture, &run->layout, error);
        run->has_timeline = status == STEPSCOPE_OK;
    }
    if (!run->has_timeline) {
        timeline_release(&run->layout);
    }
    pthread_mutex_unlock(&run->loading);
    *out = &run->layout;
    return status;
}
