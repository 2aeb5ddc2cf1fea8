#include "loader/manifest.h"

#include "formats/source_decode.h"
#include "wire/json_tree.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MANIFEST_VERSION = 1, MAX_MANIFEST_BYTES = 64 << 20 };

static bool has_file(const logdir_capture *capture, const char *name)
{
    size_t low = 0;
    for (size_t high = capture->files.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(capture->files.items[middle].name, name);
        if (order == 0) {
            return true;
        }
        low = order < 0 ? middle + 1 : low;
        high = order < 0 ? high : middle;
    }
    return false;
}

static void apply_worker(const logdir_capture *capture, const json_t *worker, const id_map *hosts,
                         profile *out)
{
    const char *name = json_member_text(worker, "name");
    const char *status = json_member_text(worker, "status");
    const char *message = json_member_text(worker, "message");
    uint32_t index = id_map_get(hosts, name_hash(span_of(name)));
    if (index != NO_INDEX) {
        out->hosts.items[index].clock_offset_ns = json_member_int(worker, "clock_offset_ns");
    }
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
            !has_file(capture, file)) {
            profile_warn(out, "%s was captured, but is not in the folder", file);
            out->is_partial = true;
        }
    }
}

static void apply(const logdir_capture *capture, const json_t *root, profile *out)
{
    if (json_member_int(root, "format_version") > MANIFEST_VERSION) {
        profile_warn(out, "capture.json is from a later version of stepscope, and was ignored");
        return;
    }
    const json_t *trigger = json_object_get(root, "trigger");
    if (json_member_text(trigger, "kind")[0] != '\0') {
        out->trigger_kind = strdup(json_member_text(trigger, "kind"));
        out->trigger_reason = strdup(json_member_text(trigger, "reason"));
        out->trigger_worker = strdup(json_member_text(trigger, "worker"));
        out->failed |=
            out->trigger_kind == NULL || out->trigger_reason == NULL || out->trigger_worker == NULL;
    }
    id_map hosts = {0};
    for (uint32_t i = 0; i < out->hosts.count; i++) {
        out->failed |= !id_map_put(&hosts, name_hash(span_of(out->hosts.items[i].name)), i);
    }
    const json_t *workers = json_object_get(root, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        apply_worker(capture, json_array_get(workers, i), &hosts, out);
    }
    id_map_release(&hosts);
}

void manifest_apply(const logdir_capture *capture, profile *out)
{
    for (size_t i = 0; i < capture->files.count; i++) {
        const logdir_file *file = &capture->files.items[i];
        if (file->kind != KIND_MANIFEST) {
            continue;
        }
        buffer bytes = {0};
        stepscope_error error;
        json_error_t fault;
        stepscope_status status = store_read_start(file->path, MAX_MANIFEST_BYTES, &bytes, &error);
        span text = text_without_mark(buffer_span(&bytes));
        json_t *root = status == STEPSCOPE_OK ? json_loadb(text.data, text.size, 0, &fault) : NULL;
        if (status != STEPSCOPE_OK) {
            profile_warn(out, "%s", error.message);
        } else if (root == NULL) {
            profile_warn(out, "%s: byte %d: %s; the trigger and clock offsets are unknown",
                         file->name, fault.position, fault.text);
        } else {
            apply(capture, root, out);
        }
        json_decref(root);
        buffer_release(&bytes);
    }
}
