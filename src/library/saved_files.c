#include "library/saved_files.h"

#include "formats/saved_tools.h"

#include <stdlib.h>

static const saved_format *format_of(const logdir_file *file)
{
    return saved_format_named(file->kind == KIND_HLO_MODULE ? "hlo_proto" : file->tool,
                              file->kind == KIND_TOOL_JSON);
}

static stepscope_status load_file(const logdir_file *file, saved_result *saved,
                                  stepscope_error *error)
{
    const saved_format *format = format_of(file);
    saved->host_name = strdup(file->host);
    if (saved->host_name == NULL) {
        return error_no_memory(error);
    }
    source opened;
    TRY(source_open(file, &opened, error));
    stepscope_status status = saved_format_read(format, opened, saved, error);
    return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s", file->path);
}

/* TensorFlow wrote some tools' results twice, and the proto has more digits. */
static bool has_proto_twin(const logdir_capture *capture, const logdir_file *file)
{
    for (size_t i = 0; i < capture->files.count && file->kind == KIND_TOOL_JSON; i++) {
        const logdir_file *other = &capture->files.items[i];
        if (other->kind == KIND_TOOL_PROTO && strcmp(other->tool, file->tool) == 0 &&
            strcmp(other->host, file->host) == 0) {
            return true;
        }
    }
    return false;
}

void saved_files_load(const logdir_capture *capture, const host_plans *plans, profile *out,
                      stepscope_error *failure)
{
    for (size_t i = 0; i < capture->files.count; i++) {
        const logdir_file *file = &capture->files.items[i];
        if (file->kind == KIND_TOOL_JSON && format_of(file) == NULL) {
            profile_warn(out, "%s: this tool's files cannot be read, so it was left out",
                         file->name);
        }
        if (format_of(file) == NULL || has_proto_twin(capture, file) ||
            host_plans_have_xspace(plans, file->kind == KIND_HLO_MODULE ? NULL : file->host)) {
            continue;
        }
        stepscope_error error;
        saved_result *saved = calloc(1, sizeof *saved);
        stepscope_status status =
            saved == NULL ? error_no_memory(&error) : load_file(file, saved, &error);
        if (status == STEPSCOPE_OK && array_push(&out->saved, saved)) {
            continue;
        }
        saved_result_free(saved);
        if (status == STEPSCOPE_OK || status == STEPSCOPE_NO_MEMORY) {
            out->failed = true;
        } else {
            profile_warn(out, "%s", error.message);
            out->is_partial = true;
            *failure = failure->status == STEPSCOPE_OK ? error : *failure;
        }
    }
}
