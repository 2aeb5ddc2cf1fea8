#include "loader/shards.h"

#include "analysis/common/clocks.h"
#include "base/text.h"
#include "loader/layouts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define SHARD_SUFFIX ".summary"

enum { NAMED_MISSING = 20 };

typedef struct shard_header {
    uint64_t capture; /* Tells shards of different captures apart. */
    uint64_t index;
    uint64_t count;
    uint64_t host_count;
    uint64_t warning_count; /* Those that are not a host's own. */
    uint64_t is_partial;
} shard_header;

static void section_hosts(section_file *file, uint64_t count, profile *part)
{
    for (size_t i = 0; i < count && section_file_is_sound(file); i++) {
        section_require_memory(file,
                               file->is_writing || array_push(&part->hosts, (profile_host){0}));
        if (section_file_is_sound(file)) {
            profile_host *one = &part->hosts.items[i];
            section_text(file, &one->name);
            section_require(file, one->name != NULL);
            section_value(file, &one->clock_offset_ns);
            section_summary(file, &one->summary);
        }
    }
}

/* Like section_text(), but "" stays "". */
static void section_phrase(section_file *file, char **text)
{
    section_text(file, text);
    if (!file->is_writing && *text == NULL) {
        *text = strdup("");
        section_require_memory(file, *text != NULL);
    }
}

static void section_trigger(section_file *file, capture_trigger *trigger)
{
    section_text(file, &trigger->kind);
    section_phrase(file, &trigger->reason);
    section_phrase(file, &trigger->worker);
    if (file->version >= 2) {
        section_text(file, &trigger->where.function);
        section_text(file, &trigger->where.file);
        section_value(file, &trigger->where.line);
        section_text(file, &trigger->stack_files);
    }
}

static void section_shard(section_file *file, shard_header *header, profile *part)
{
    section_value(file, header);
    section_require(file, header->index < header->count && header->count <= MAX_SHARDS);
    section_phrase(file, &part->path);
    section_phrase(file, &part->run);
    section_trigger(file, &part->trigger);
    if (file->version >= 2) {
        section_value(file, &part->worker_count);
    }
    for (size_t i = 0; i < header->warning_count && section_file_is_sound(file); i++) {
        span warning = section_span(
            file, file->is_writing ? names_get(&part->texts, part->warnings.items[i]) : SPAN(""));
        if (!file->is_writing) {
            profile_warn(part, "%.*s", (int)MIN_OF(warning.size, NAME_MAX_BYTES), warning.data);
        }
    }
    section_hosts(file, header->host_count, part);
}

/* The same on every machine that sees the files, whatever path leads to them there, and in
 * every release, so that a shard that failed can be run again by a later one. */
static uint64_t identity_of(const logdir_capture *capture)
{
    uint64_t hash = TEXT_HASH_SEED;
    for (size_t i = 0; i < capture->files.count; i++) {
        hash = text_stable_hash(hash, span_of(capture->files.items[i].name));
    }
    return capture->is_session ? text_stable_hash(hash, span_of(strrchr(capture->folder, '/')))
                               : id_mix(hash, capture->size);
}

static stepscope_status write_locally(const char *path, shard_header header, profile *part,
                                      stepscope_error *error)
{
    pending_file target = {0};
    stepscope_status status = pending_file_open(&target, path, error);
    if (status == STEPSCOPE_OK) {
        section_file file = section_file_write_to(target.descriptor, SHARD_LABEL);
        section_shard(&file, &header, part);
        status = section_file_close(&file, error);
        status = status == STEPSCOPE_OK ? pending_file_commit(&target, FILE_REPLACE_EXISTING, error)
                                        : error_prefix(error, status, "%s", path);
    }
    pending_file_release(&target);
    return status;
}

static stepscope_status write_shard(const char *folder, const char *path, shard_header header,
                                    profile *part, stepscope_error *error)
{
    if (!store_is_remote(folder)) {
        TRY(file_make_folders(folder, error));
        return write_locally(path, header, part, error);
    }
    buffer staged = {0};
    stepscope_status status = file_cache_folder("index", &staged, error);
    buffer_printf(&staged, "/outgoing-%" PRIx64 "-%" PRIu64 "-%d" SHARD_SUFFIX, header.capture,
                  header.index, getpid());
    status = status == STEPSCOPE_OK ? buffer_status(&staged, error) : status;
    status =
        status == STEPSCOPE_OK ? write_locally(buffer_text(&staged), header, part, error) : status;
    if (status == STEPSCOPE_OK) {
        status = store_put(buffer_text(&staged), path, FILE_REPLACE_EXISTING, error);
        unlink(buffer_text(&staged));
    }
    buffer_release(&staged);
    return status;
}

stepscope_status shard_write(const char *path, const loader_options *options, const char *folder,
                             profile *out, buffer *written_path, stepscope_error *error)
{
    *out = (profile){0};
    logdir_capture capture;
    TRY(logdir_resolve(path, &capture, NULL, error));
    stepscope_status status = loader_load(&capture, options, out, error);
    shard_header header = {identity_of(&capture), options->shard_index, options->shard_count,
                           out->hosts.count,      out->warnings.count,  out->is_partial};
    logdir_capture_release(&capture);
    TRY(status);
    for (size_t i = 0; i < out->hosts.count; i++) {
        header.warning_count -= out->hosts.items[i].summary.warnings.count;
    }
    buffer_printf(written_path, "%s%sshard-%05zu-of-%05zu" SHARD_SUFFIX, folder,
                  span_ends_with(span_of(folder), "/") ? "" : "/", options->shard_index,
                  options->shard_count);
    TRY(buffer_status(written_path, error));
    return write_shard(folder, buffer_text(written_path), header, out, error);
}

typedef struct merging {
    profile *out;
    shard_header first;
    bool *is_present;
    id_map warned;
    stepscope_error damage; /* The latest. */
} merging;

static void move_text(char **to, char **from)
{
    *to = *from;
    *from = NULL;
}

static stepscope_status add_shard(merging *work, shard_header header, profile *part,
                                  stepscope_error *error)
{
    profile *out = work->out;
    if (work->is_present == NULL) {
        work->first = header;
        work->is_present = calloc(header.count, sizeof *work->is_present);
        move_text(&out->path, &part->path);
        move_text(&out->run, &part->run);
        out->trigger = part->trigger;
        part->trigger = (capture_trigger){0};
        out->worker_count = part->worker_count;
    }
    if (work->is_present == NULL || part->failed ||
        !array_reserve(&out->hosts, out->hosts.count + part->hosts.count)) {
        return error_no_memory(error);
    }
    if (header.capture != work->first.capture || header.count != work->first.count) {
        return error_set(
            error, STEPSCOPE_BAD_DATA,
            "belongs to %s than the shards before it; keep each set in a folder of its own",
            header.capture != work->first.capture ? "another capture" : "a set of another size");
    }
    if (work->is_present[header.index]) {
        return STEPSCOPE_OK;
    }
    work->is_present[header.index] = true;
    out->is_partial |= header.is_partial != 0;
    for (size_t i = 0; i < part->hosts.count; i++) {
        out->hosts.items[out->hosts.count++] = part->hosts.items[i];
    }
    part->hosts.count = 0;
    for (size_t i = 0; i < part->warnings.count; i++) {
        span warning = names_get(&part->texts, part->warnings.items[i]);
        if (id_map_get(&work->warned, name_hash(warning)) == NO_INDEX) {
            profile_warn(out, "%s", warning.data);
            out->failed |= !id_map_put(&work->warned, name_hash(warning), 0);
        }
    }
    return STEPSCOPE_OK;
}

static stepscope_status merge_file(merging *work, const char *path, stepscope_error *error)
{
    buffer local = {0};
    mapped_file bytes = {0};
    profile part = {0};
    shard_header header = {0};
    stepscope_status status = store_fetch(path, &local, error);
    status =
        status == STEPSCOPE_OK
            ? mapped_file_open_watched(&bytes, buffer_text(&local),
                                       store_is_remote(path) ? FILE_OF_CACHE : FILE_OF_USER, error)
            : status;
    if (status == STEPSCOPE_OK) {
        section_file file = section_file_read_from(bytes.bytes, SHARD_LABEL);
        section_shard(&file, &header, &part);
        if (mapped_file_has_changed(&bytes)) {
            error_write(&file.fault, STEPSCOPE_BAD_DATA, FILE_CHANGED_MESSAGE);
        }
        status = section_file_close(&file, error);
        if (status == STEPSCOPE_BAD_DATA) {
            error_write(&work->damage, status, "%s: %s", path, file.fault.message);
            profile_warn(work->out, "%s", work->damage.message);
            status = STEPSCOPE_OK;
        } else if (status == STEPSCOPE_OK &&
                   (status = add_shard(work, header, &part, error)) != STEPSCOPE_OK) {
            error_write_prefix(error, "%s", path);
        }
    }
    profile_release(&part);
    mapped_file_release(&bytes);
    buffer_release(&local);
    return status;
}

static stepscope_status merge_path(merging *work, const char *path, stepscope_error *error)
{
    store_facts facts;
    TRY(store_stat(path, &facts, error));
    if (!facts.is_folder) {
        return merge_file(work, path, error);
    }
    store_listing files = {0};
    stepscope_status status = store_list(path, (store_scope){0}, &files, error);
    for (size_t i = 0; i < files.count && status == STEPSCOPE_OK; i++) {
        if (span_ends_with(span_of(files.items[i].name), SHARD_SUFFIX)) {
            char *file = store_join(path, span_of(files.items[i].name));
            status = file == NULL ? error_no_memory(error) : merge_file(work, file, error);
            free(file);
        }
    }
    store_listing_release(&files);
    return status;
}

static void warn_of_missing(merging *work)
{
    size_t missing = 0;
    for (uint64_t i = 0; i < work->first.count; i++) {
        if (!work->is_present[i] && missing++ < NAMED_MISSING) {
            profile_warn(work->out,
                         "shard %" PRIu64 "/%" PRIu64
                         " is missing; run `stepscope summarize` again with --shard %" PRIu64
                         "/%" PRIu64,
                         i, work->first.count, i, work->first.count);
        }
    }
    if (missing > NAMED_MISSING) {
        profile_warn(work->out, "%zu more shards are missing", missing - NAMED_MISSING);
    }
    work->out->is_partial |= missing > 0;
}

stepscope_status shards_merge(char *const *paths, size_t count, profile *out,
                              stepscope_error *error)
{
    *out = (profile){.capture_count = 1};
    merging work = {.out = out};
    stepscope_status status = STEPSCOPE_OK;
    for (size_t i = 0; i < count && status == STEPSCOPE_OK; i++) {
        status = merge_path(&work, paths[i], error);
    }
    if (status == STEPSCOPE_OK && work.is_present == NULL) {
        status =
            work.damage.status != STEPSCOPE_OK
                ? error_set(error, STEPSCOPE_BAD_DATA, "%s", work.damage.message)
                : error_set(error, STEPSCOPE_NOT_FOUND,
                            "%s holds no summaries; `stepscope summarize` writes them", paths[0]);
    } else if (status == STEPSCOPE_OK) {
        warn_of_missing(&work);
        status = profile_finish(out, error);
        status = status == STEPSCOPE_OK ? clocks_align(out, error) : status;
    }
    free(work.is_present);
    id_map_release(&work.warned);
    return status;
}
