#include "loader/host_plan.h"

#include "analysis/summary/summarize.h"
#include "formats/idle_threads.h"
#include "formats/merged_ranks.h"
#include "formats/overlong_kernels.h"
#include "formats/reader.h"
#include "formats/table/profile_file.h"
#include "loader/cache.h"
#include "model/order.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool holds_events(const logdir_file *file)
{
    return FORMATS[file->kind].contents == HOLDS_EVENTS;
}

static bool file_before(const void *context, uint32_t left, uint32_t right)
{
    const logdir_file *files = context;
    int order = strverscmp(files[left].host, files[right].host);
    return order != 0 ? order < 0 : files[left].kind < files[right].kind;
}

/* People unpack a .gz beside itself. */
static bool is_packed_twin(const logdir_file *file, const logdir_file *other)
{
    size_t size = strlen(other->name);
    return strncmp(file->name, other->name, size) == 0 && strcmp(file->name + size, ".gz") == 0;
}

static bool is_copy_for_perfetto(const logdir_capture *capture, const logdir_file *file)
{
    return capture->files.count > 1 && strcmp(file->name, "perfetto_trace.json.gz") == 0;
}

static bool add_plan(host_plans *out, const logdir_file *file)
{
    host_plan plan = {.name = strdup(file->host[0] != '\0' ? file->host : "localhost")};
    if (plan.name != NULL && array_push(&plan.files, file) && array_push(out, plan)) {
        return true;
    }
    free(plan.name);
    free(plan.files.items);
    return false;
}

static bool add_file(host_plans *out, const logdir_file *file)
{
    if (out->count == 0) {
        return add_plan(out, file);
    }
    host_plan *last = &out->items[out->count - 1];
    if (strcmp(last->files.items[0]->host, file->host) != 0) {
        return add_plan(out, file);
    }
    if (is_packed_twin(file, last->files.items[last->files.count - 1])) {
        return true;
    }
    return FORMATS[file->kind].merging == MERGE_JOINS ? array_push(&last->files, file)
                                                      : array_push(&last->passed_over, file);
}

stepscope_status host_plans_make(const logdir_capture *capture, host_plans *out,
                                 stepscope_error *error)
{
    uint32_t *order = order_by(capture->files.count, file_before, capture->files.items);
    bool done = order != NULL;
    for (size_t i = 0; i < capture->files.count && done; i++) {
        const logdir_file *file = &capture->files.items[order[i]];
        done = !holds_events(file) || is_copy_for_perfetto(capture, file) || add_file(out, file);
    }
    storage_free(order);
    return done ? STEPSCOPE_OK : error_no_memory(error);
}

void host_plans_release(host_plans *plans)
{
    for (size_t i = 0; i < plans->count; i++) {
        free(plans->items[i].name);
        free(plans->items[i].files.items);
        free(plans->items[i].passed_over.items);
    }
    free(plans->items);
    *plans = (host_plans){0};
}

/* A cache key stands for the file as it was listed, so that is what must have been mapped. */
static stepscope_status check_as_listed(const logdir_file *file, stepscope_error *error)
{
    store_facts now;
    TRY(store_stat(file->path, &now, error));
    return now.stamp == file->facts.stamp
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_IO_ERROR, "%s: " FILE_CHANGED_MESSAGE, file->path);
}

stepscope_status source_open(const logdir_file *file, source *out, stepscope_error *error)
{
    buffer path = {0};
    *out = (source){0};
    bool is_remote = store_is_remote(file->path);
    stepscope_status status = store_fetch(file->path, &path, error);
    if (status == STEPSCOPE_OK) {
        status = mapped_file_open_watched(&out->file, buffer_text(&path),
                                          is_remote ? FILE_OF_CACHE : FILE_OF_USER, error);
    }
    if (status == STEPSCOPE_OK && !is_remote &&
        (status = check_as_listed(file, error)) != STEPSCOPE_OK) {
        source_release(out);
    }
    out->bytes = out->file.bytes;
    buffer_release(&path);
    return status;
}

static cache_key key_of(const host_plan *plan)
{
    cache_key key = cache_key_start();
    cache_key_add(&key, (span){(const char *)&plan->tracer_ends, sizeof plan->tracer_ends});
    cache_key_add(&key, (span){(const char *)&plan->merged_index, sizeof plan->merged_index});
    for (size_t i = 0; i < plan->files.count + plan->passed_over.count; i++) {
        const logdir_file *file = i < plan->files.count
                                      ? plan->files.items[i]
                                      : plan->passed_over.items[i - plan->files.count];
        char *whole_path = store_is_remote(file->path) ? NULL : realpath(file->path, NULL);
        /* A writer can set the time of modification back, but not that of the last change. */
        struct stat local = {0};
        if (whole_path != NULL) {
            (void)stat(whole_path, &local);
        }
        uint64_t version[] = {file->facts.size, (uint64_t)file->facts.modified_unix_ns,
                              file->facts.stamp, (uint64_t)local.st_ctim.tv_sec,
                              (uint64_t)local.st_ctim.tv_nsec};
        cache_key_add(&key, span_of(whole_path != NULL ? whole_path : file->path));
        cache_key_add(&key, span_of(file->name));
        cache_key_add(&key, (span){(const char *)version, sizeof version});
        free(whole_path);
    }
    return key;
}

static bool load_index(const host_plan *plan, cache_key key, host_trace *trace)
{
    bool found = cache_has_trace(key) && array_reserve(&trace->sources, plan->files.count);
    for (size_t i = 0; i < plan->files.count && found; i++) {
        found = source_open(plan->files.items[i], &trace->sources.items[trace->sources.count++],
                            NULL) == STEPSCOPE_OK;
    }
    found = found && cache_load_trace(key, trace);
    if (!found) {
        host_release(trace);
    }
    return found;
}

static stepscope_status read_file(host_builder *builder, const logdir_file *file,
                                  stepscope_error *error)
{
    source opened;
    TRY(source_open(file, &opened, error));
    builder->file_name = file->name;
    stepscope_status status = profile_file_read(builder, opened, error);
    return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s", file->path);
}

/* TensorFlow and JAX convert every XSpace that they write, and those copies need no word. */
static void warn_of_passed_over(host_builder *builder, const host_plan *plan)
{
    enum { SNIFFED_BYTES = 4096 };
    const logdir_file *first = plan->files.items[0];
    for (size_t i = 0; i < plan->passed_over.count; i++) {
        const logdir_file *file = plan->passed_over.items[i];
        bool (*is_conversion)(span) = FORMATS[file->kind].reader->is_conversion;
        buffer start = {0};
        bool is_copy = is_conversion != NULL && first->kind == KIND_XSPACE &&
                       store_read_start(file->path, SNIFFED_BYTES, &start, NULL) == STEPSCOPE_OK &&
                       is_conversion(buffer_span(&start));
        buffer_release(&start);
        if (!is_copy) {
            builder->file_name = file->name;
            host_warn(builder,
                      "passed over, since %s is of the same host; name the file to read it",
                      first->name);
        }
    }
}

/* `is_whole` is false if one of several files could not be read, which may be for a passing reason.
 */
static stepscope_status read_files(const host_plan *plan, load_progress *progress,
                                   host_trace *trace, bool *is_whole, stepscope_error *error)
{
    host_builder builder = {
        .trace = trace, .progress = progress, .wanted_rank = plan->merged_index};
    stepscope_status failure = STEPSCOPE_OK;
    size_t read_count = 0;
    for (size_t i = 0; i < plan->files.count && failure != STEPSCOPE_NO_MEMORY; i++) {
        const logdir_file *file = plan->files.items[i];
        stepscope_status status = read_file(&builder, file, error);
        if (status == STEPSCOPE_IO_ERROR && strstr(error->message, FILE_CHANGED_MESSAGE) != NULL) {
            host_builder_release(&builder);
            return status;
        }
        if (status != STEPSCOPE_OK) {
            failure = status;
            builder.file_name = plan->name;
            host_warn_of_loss(&builder, "%s", error->message);
        }
        read_count += status == STEPSCOPE_OK;
        bool is_beside_framework =
            FORMATS[file->kind].merging == MERGE_LEADS && plan->files.count > 1;
        for (size_t j = 0; j < trace->tracks.count && is_beside_framework; j++) {
            trace->tracks.items[j].is_ours = true;
        }
    }
    warn_of_passed_over(&builder, plan);
    builder.file_name = plan->files.items[plan->files.count - 1]->name;
    if (plan->files.count == 1 && read_count == 1) {
        merged_ranks_keep(&builder);
    }
    /* Whatever a reader made of a file that changed under it, that is the reason to give. */
    if (failure != STEPSCOPE_NO_MEMORY && host_check_files(trace, error) != STEPSCOPE_OK) {
        failure = error->status;
        read_count = 0;
    }
    *is_whole = failure == STEPSCOPE_OK;
    stepscope_status status = read_count == 0 || failure == STEPSCOPE_NO_MEMORY
                                  ? failure
                                  : host_builder_finish(&builder, error);
    if (status == STEPSCOPE_OK) {
        idle_threads_find(trace);
        overlong_kernels_clip(&builder);
        status = builder.failed || trace->names.failed ? error_no_memory(error) : status;
    }
    host_builder_release(&builder);
    return status;
}

static void skip_progress(const host_plan *plan, load_progress *progress)
{
    for (size_t i = 0; i < plan->files.count; i++) {
        load_progress_add(progress, plan->files.items[i]->facts.size);
    }
}

static tracer_ends tracer_ends_of(const host_plan *plan, const host_trace *trace)
{
    int64_t end_ns = 0;
    bool is_in_file = plan->tracer_ends.first_unix_ns == 0 &&
                      text_to_int(host_fact(trace, NO_INDEX, FACT_OPS_END), &end_ns) && end_ns > 0;
    return is_in_file ? (tracer_ends){end_ns, end_ns, end_ns} : plan->tracer_ends;
}

stepscope_status host_plan_load(const host_plan *plan, const loader_options *options,
                                profile_host *out, bool *was_cached, stepscope_error *error)
{
    cache_key key = key_of(plan);
    bool caches = !options->without_cache;
    out->name = strdup(plan->name);
    out->trace = calloc(1, sizeof *out->trace);
    if (out->name == NULL || out->trace == NULL) {
        return error_no_memory(error);
    }
    bool has_summary = caches && cache_load_summary(key, &out->summary);
    bool needs_events = options->with_events || !has_summary;
    bool has_index = needs_events && caches && load_index(plan, key, out->trace);
    bool is_whole = true;
    if (needs_events && !has_index) {
        TRY(read_files(plan, options->progress, out->trace, &is_whole, error));
    } else {
        skip_progress(plan, options->progress);
    }
    out->trace->tracer_ends = tracer_ends_of(plan, out->trace);
    if (!has_summary) {
        TRY(host_summarize(out->trace, (step_range){0}, &out->summary, error));
        TRY(host_check_files(out->trace, error));
    }
    if (caches && is_whole && !has_summary) {
        cache_save_summary(key, &out->summary);
    }
    if (caches && is_whole && options->with_events && !has_index) {
        cache_save_trace(key, out->trace);
    }
    *was_cached = has_summary && (has_index || !needs_events);
    if (!options->with_events) {
        host_release(out->trace);
        free(out->trace);
        out->trace = NULL;
    }
    return STEPSCOPE_OK;
}
