#include "loader/loader.h"

#include "analysis/common/clocks.h"
#include "base/parallel.h"
#include "formats/merged_ranks.h"
#include "loader/cache.h"
#include "loader/host_plan.h"
#include "loader/legacy_files.h"
#include "loader/manifest.h"

#include <stdlib.h>

typedef struct host_task {
    const host_plan *plan;
    uint32_t merged_index;
    profile_host loaded;
    bool was_cached;
    stepscope_error error;
} host_task;

typedef struct loading {
    const loader_options *options;
    ARRAY_OF(host_task) tasks;
    size_t done_count;
} loading;

static void load_host(void *context, size_t index)
{
    loading *work = context;
    host_task *task = &work->tasks.items[work->done_count + index];
    host_plan plan = *task->plan;
    plan.merged_index = task->merged_index;
    task->error.status =
        host_plan_load(&plan, work->options, &task->loaded, &task->was_cached, &task->error);
}

static void load_new_tasks(loading *work)
{
    parallel_for(work->tasks.count - work->done_count, load_host, work);
    work->done_count = work->tasks.count;
}

/* Only reading a file shows that it holds several ranks. Gives how many hosts that added. */
static size_t load_merged_ranks(loading *work, bool has_other_files, profile *out)
{
    size_t planned = work->tasks.count;
    for (size_t i = 0; i < planned; i++) {
        const host_plan *plan = work->tasks.items[i].plan;
        int64_t count = 0;
        (void)text_to_int(
            summary_fact_value(&work->tasks.items[i].loaded.summary, FACT_MERGED_COUNT), &count);
        for (uint32_t rank = 1; rank < MIN_OF(count, MAX_MERGED_RANKS); rank++) {
            out->failed |= !array_push(&work->tasks, (host_task){plan, rank});
            if (work->options->progress != NULL) {
                work->options->progress->total_bytes += plan->files.items[0]->facts.size;
            }
        }
    }
    load_new_tasks(work);
    for (size_t i = 0; i < work->tasks.count; i++) {
        profile_host *one = &work->tasks.items[i].loaded;
        span label = summary_fact_value(&one->summary, FACT_MERGED_NAME);
        if (label.size > 0) {
            char *name = text_format("%s%s%s", has_other_files ? one->name : "",
                                     has_other_files ? "." : "", label.data);
            out->failed |= name == NULL;
            free(name == NULL ? NULL : one->name);
            one->name = name == NULL ? one->name : name;
        }
    }
    return work->tasks.count - planned;
}

static bool choose_hosts(const host_plans *plans, loading *work)
{
    const loader_options *options = work->options;
    bool names_one = false;
    for (size_t i = 0; i < plans->count && options->host != NULL; i++) {
        names_one |= strcmp(plans->items[i].name, options->host) == 0;
    }
    for (size_t i = 0; i < plans->count; i++) {
        const host_plan *plan = &plans->items[i];
        if ((names_one && strcmp(plan->name, options->host) != 0) ||
            (options->shard_count > 0 && i % options->shard_count != options->shard_index)) {
            continue;
        }
        if (!array_push(&work->tasks, (host_task){.plan = plan})) {
            return false;
        }
        for (size_t j = 0; j < plan->files.count && options->progress != NULL; j++) {
            options->progress->total_bytes += plan->files.items[j]->facts.size;
        }
    }
    return true;
}

/* Moves the hosts that loaded into the profile. `failure` gets the first error of the others. */
static void gather_hosts(loading *work, profile *out, stepscope_error *failure)
{
    bool wrote_cache = false;
    for (size_t i = 0; i < work->tasks.count; i++) {
        host_task *task = &work->tasks.items[i];
        wrote_cache |= !task->was_cached && !work->options->without_cache;
        if (task->error.status == STEPSCOPE_OK && array_push(&out->hosts, task->loaded)) {
            continue;
        }
        profile_host_release(&task->loaded);
        if (task->error.status == STEPSCOPE_OK) {
            out->failed = true;
        } else {
            profile_warn(out, "%s was left out: %s", task->plan->name, task->error.message);
            out->is_partial = true;
            *failure = failure->status == STEPSCOPE_OK ? task->error : *failure;
        }
    }
    if (wrote_cache) {
        cache_trim();
    }
}

static stepscope_status load_parts(const logdir_capture *capture, const manifest *described,
                                   const host_plans *plans, const loader_options *options,
                                   profile *out, stepscope_error *error)
{
    loading work = {.options = options};
    stepscope_error failure = {0};
    out->failed |= !choose_hosts(plans, &work);
    load_new_tasks(&work);
    out->worker_count = plans->count + load_merged_ranks(&work, plans->count > 1, out);
    gather_hosts(&work, out, &failure);
    free(work.tasks.items);
    if (options->shard_count == 0) {
        legacy_files_load(capture, out, &failure);
    }
    manifest_apply(described, capture, out);
    /* That a job crashed or hangs is worth a report, even if no file can be read. */
    bool is_empty = out->hosts.count + out->ready.count == 0 && profile_failure(out) == NULL;
    if (is_empty && failure.status != STEPSCOPE_OK) {
        return error_set(error, error_failure(failure.status), "%s", failure.message);
    }
    if (is_empty && options->shard_count == 0 && !out->failed) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "%s: holds no profile that can be shown",
                         out->path);
    }
    TRY(profile_finish(out, error));
    /* Shards are aligned when they are merged. */
    return options->shard_count == 0 ? clocks_align(out, error) : STEPSCOPE_OK;
}

static stepscope_status load_named(const logdir_capture *capture, const char *path,
                                   const loader_options *options, profile *out,
                                   stepscope_error *error)
{
    host_plans plans = {0};
    out->path = strdup(path);
    out->run = strdup(capture->run);
    stepscope_status status = out->path == NULL || out->run == NULL
                                  ? error_no_memory(error)
                                  : host_plans_make(capture, &plans, error);
    if (status == STEPSCOPE_OK) {
        manifest described = manifest_read(capture);
        for (size_t i = 0; i < plans.count; i++) {
            plans.items[i].tracer_ends = manifest_tracer_ends(&described, plans.items[i].name);
        }
        status = load_parts(capture, &described, &plans, options, out, error);
        manifest_release(&described);
    }
    host_plans_release(&plans);
    return status;
}

stepscope_status loader_load(const logdir_capture *capture, const loader_options *options,
                             profile *out, stepscope_error *error)
{
    *out = (profile){.capture_count = 1};
    return load_named(capture, capture->folder, options, out, error);
}

stepscope_status loader_open(const char *path, const loader_options *options, profile *out,
                             stepscope_error *error)
{
    *out = (profile){0};
    logdir_capture capture;
    TRY(logdir_resolve(path, &capture, &out->capture_count, error));
    bool is_one_file = capture.files.count == 1 && strcmp(capture.files.items[0].path, path) == 0;
    stepscope_status status =
        load_named(&capture, is_one_file ? path : capture.folder, options, out, error);
    logdir_capture_release(&capture);
    return status;
}

static bool add_host_once(host_names *names, name_table *known, const char *name)
{
    size_t count = names_count(known);
    if (names_add(known, span_of(name)) < count) {
        return !known->failed;
    }
    char *copy = strdup(name);
    if (copy == NULL || !array_push(names, copy)) {
        free(copy);
        return false;
    }
    return true;
}

stepscope_status loader_list_hosts(const logdir_capture *capture, host_names *out,
                                   stepscope_error *error)
{
    host_plans plans = {0};
    stepscope_status status = host_plans_make(capture, &plans, error);
    name_table known = {0};
    bool done = true;
    for (size_t i = 0; i < plans.count && done; i++) {
        done = add_host_once(out, &known, plans.items[i].name);
    }
    for (size_t i = 0; i < capture->files.count && done; i++) {
        const logdir_file *file = &capture->files.items[i];
        done =
            FORMATS[file->kind].contents != HOLDS_RESULTS || add_host_once(out, &known, file->host);
    }
    names_release(&known);
    host_plans_release(&plans);
    return done ? status : error_no_memory(error);
}

void host_names_release(host_names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        free(names->items[i]);
    }
    free(names->items);
    *names = (host_names){0};
}
