#include "loader/manifest.h"

#include "formats/source_decode.h"
#include "wire/json_tree.h"

#include <inttypes.h>
#include <stdlib.h>

#define MANIFEST_NAME "capture.json"

enum { MANIFEST_VERSION = 1, MAX_MANIFEST_BYTES = 64 << 20, NAMED_STACK_FILES = 3 };

static int compare_names(const void *name, const void *file)
{
    return strcmp(name, ((const logdir_file *)file)->name);
}

static const logdir_file *find_file(const logdir_capture *capture, const char *name)
{
    return capture->files.count == 0 ? NULL
                                     : bsearch(name, capture->files.items, capture->files.count,
                                               sizeof(logdir_file), compare_names);
}

static const json_t *workers_of(const manifest *found)
{
    return json_object_get(found->root, "workers");
}

static const json_t *worker_named(const manifest *found, const char *name)
{
    uint32_t index = id_map_get(&found->workers, name_hash(span_of(name)));
    return index == NO_INDEX ? NULL : json_array_get(workers_of(found), index);
}

static int64_t shifted(int64_t unix_ns, __int128 shift_ns)
{
    return unix_ns <= 0 ? 0 : (int64_t)MAX_OF(MIN_OF(unix_ns + shift_ns, INT64_MAX), 1);
}

static void index_workers(manifest *found)
{
    for (uint32_t i = 0; i < json_array_size(workers_of(found)); i++) {
        const json_t *worker = json_array_get(workers_of(found), i);
        if (!id_map_put(&found->workers, name_hash(span_of(json_member_text(worker, "name"))), i)) {
            (void)error_no_memory(&found->fault);
        }
        int64_t end_ns = shifted(json_member_int(worker, "ops_end_unix_ns"),
                                 -(__int128)json_member_int(worker, "clock_offset_ns"));
        if (end_ns != 0 &&
            (found->first_ops_end_unix_ns == 0 || end_ns < found->first_ops_end_unix_ns)) {
            found->first_ops_end_unix_ns = end_ns;
        }
        found->last_ops_end_unix_ns = MAX_OF(found->last_ops_end_unix_ns, end_ns);
    }
}

static manifest read_path(const char *path)
{
    manifest found = {0};
    buffer bytes = {0};
    if (store_read_start(path, MAX_MANIFEST_BYTES, &bytes, &found.fault) == STEPSCOPE_OK) {
        span text = text_without_mark(buffer_span(&bytes));
        json_error_t fault;
        if (!json_tree_parse(text, 0, &found.root, &fault)) {
            (void)error_no_memory(&found.fault);
        } else if (found.root == NULL) {
            error_write(&found.fault, STEPSCOPE_BAD_DATA,
                        MANIFEST_NAME ": byte %d: %s; the trigger and clock offsets are unknown",
                        fault.position, fault.text);
        } else if (json_member_int(found.root, "format_version") > MANIFEST_VERSION) {
            manifest_release(&found);
            error_write(&found.fault, STEPSCOPE_BAD_DATA,
                        MANIFEST_NAME " is from a later version of stepscope, and was ignored");
        }
    }
    buffer_release(&bytes);
    index_workers(&found);
    return found;
}

static bool lists_file(const json_t *worker, const char *name)
{
    const json_t *files = json_object_get(worker, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        if (span_is(span_of(json_string_value(json_array_get(files, i))), name)) {
            return true;
        }
    }
    return false;
}

/* One file of a capture is still of a job that crashed, or of a tracer that ended early. */
static manifest read_beside(const logdir_capture *capture)
{
    const logdir_file *file = &capture->files.items[0];
    char *path = store_join(capture->folder, SPAN(MANIFEST_NAME));
    manifest found = {0};
    if (path == NULL) {
        (void)error_no_memory(&found.fault);
        return found;
    }
    found = read_path(path);
    free(path);
    if (found.fault.status != STEPSCOPE_NO_MEMORY &&
        !lists_file(worker_named(&found, file->host), file->name)) {
        manifest_release(&found);
    }
    found.is_of_folder = true;
    return found;
}

manifest manifest_read(const logdir_capture *capture)
{
    const logdir_file *file = find_file(capture, MANIFEST_NAME);
    if (file != NULL) {
        return read_path(file->path);
    }
    return capture->is_one_file && capture->files.count == 1 ? read_beside(capture) : (manifest){0};
}

void manifest_release(manifest *found)
{
    json_decref(found->root);
    id_map_release(&found->workers);
    *found = (manifest){0};
}

tracer_ends manifest_tracer_ends(const manifest *found, const char *worker)
{
    const json_t *entry = worker_named(found, worker);
    int64_t offset_ns = json_member_int(entry, "clock_offset_ns");
    return (tracer_ends){shifted(json_member_int(entry, "ops_end_unix_ns"), 0),
                         shifted(found->first_ops_end_unix_ns, offset_ns),
                         shifted(found->last_ops_end_unix_ns, offset_ns)};
}

static void warn_of_worker(const logdir_capture *capture, const json_t *worker, profile *out)
{
    const char *name = json_member_text(worker, "name");
    const char *status = json_member_text(worker, "status");
    const char *message = json_member_text(worker, "message");
    if (strcmp(status, "ok") != 0 && status[0] != '\0') {
        bool is_missing = strcmp(status, "empty") != 0;
        profile_warn(out, "%s %s%s%s%s", name,
                     is_missing ? "is missing from the capture: " : "recorded nothing",
                     is_missing ? status : "", message[0] == '\0' ? "" : ": ", message);
        out->is_partial |= is_missing;
    } else if (message[0] != '\0') {
        profile_warn(out, "%s: %s", name, message);
    }
    if (json_member_int(worker, "lost_events") > 0) {
        profile_warn(out, "%s lost %" PRId64 " events while recording, so its totals are too low",
                     name, json_member_int(worker, "lost_events"));
    }
    const json_t *files = json_object_get(worker, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *file = json_string_value(json_array_get(files, i));
        if (file != NULL && file_kind_of_name(span_of(file)).kind == KIND_XSPACE &&
            find_file(capture, file) == NULL) {
            profile_warn(out, "%s was captured, but is not in the folder", file);
            out->is_partial = true;
        }
    }
}

static char *copy_text(const char *text, profile *out)
{
    char *copy = strdup(text);
    out->failed |= copy == NULL;
    return copy;
}

static void name_stack_files(const logdir_capture *capture, profile *out)
{
    buffer names = {0};
    size_t count = 0;
    for (size_t i = 0; i < capture->files.count; i++) {
        if (capture->files.items[i].kind == KIND_STACKS && count++ < NAMED_STACK_FILES) {
            buffer_list_add(&names, ", ", span_of(capture->files.items[i].name));
        }
    }
    if (count > NAMED_STACK_FILES) {
        buffer_printf(&names, " and %zu more", count - NAMED_STACK_FILES);
    }
    out->trigger.stack_files = count == 0 ? NULL : copy_text(buffer_text(&names), out);
    out->failed |= names.failed;
    buffer_release(&names);
}

static void apply_trigger(const json_t *trigger, profile *out)
{
    const json_t *where = json_object_get(trigger, "where");
    out->trigger.kind = copy_text(json_member_text(trigger, "kind"), out);
    out->trigger.reason = copy_text(json_member_text(trigger, "reason"), out);
    out->trigger.worker = copy_text(json_member_text(trigger, "worker"), out);
    out->trigger.where.function = copy_text(json_member_text(where, "function"), out);
    out->trigger.where.file = copy_text(json_member_text(where, "file"), out);
    out->trigger.where.line = json_member_int(where, "line");
}

void manifest_apply(const manifest *found, const logdir_capture *capture, profile *out)
{
    out->failed |= found->fault.status == STEPSCOPE_NO_MEMORY;
    if (found->fault.status != STEPSCOPE_OK) {
        profile_warn(out, "%s", found->fault.message);
    }
    const char *name = json_member_text(found->root, "name");
    out->name = name[0] == '\0' ? NULL : copy_text(name, out);
    const json_t *trigger = json_object_get(found->root, "trigger");
    if (json_member_text(trigger, "kind")[0] != '\0') {
        apply_trigger(trigger, out);
        name_stack_files(capture, out);
    }
    for (size_t i = 0; i < out->hosts.count; i++) {
        profile_host *one = &out->hosts.items[i];
        one->clock_offset_ns = json_member_int(worker_named(found, one->name), "clock_offset_ns");
    }
    const json_t *workers = workers_of(found);
    out->worker_count = MAX_OF(out->worker_count, json_array_size(workers));
    for (size_t i = 0; i < json_array_size(workers) && !found->is_of_folder; i++) {
        warn_of_worker(capture, json_array_get(workers, i), out);
    }
}
