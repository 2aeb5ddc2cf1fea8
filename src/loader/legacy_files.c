#include "loader/legacy_files.h"

#include "analysis/verdict/verdict.h"
#include "formats/legacy/tool_files.h"
#include "model/tool_columns.h"

#include <stdlib.h>

static const legacy_format *format_of(const logdir_file *file)
{
    return legacy_format_named(file->kind == KIND_HLO_MODULE ? "hlo_proto" : file->tool,
                               file->kind == KIND_TOOL_JSON);
}

static stepscope_status load_file(const logdir_file *file, ready_result *ready,
                                  stepscope_error *error)
{
    const legacy_format *format = format_of(file);
    ready->host_name = strdup(file->host);
    if (ready->host_name == NULL) {
        return error_no_memory(error);
    }
    source opened;
    TRY(source_open(file, &opened, error));
    stepscope_status status = legacy_format_read(format, opened, ready, error);
    return status == STEPSCOPE_OK ? status : error_prefix(error, status, "%s", file->path);
}

#define ANY_HOST "/"

/* An XSpace counts as the tool "". */
static uint64_t result_key(const char *host_name, const char *tool_name)
{
    return id_mix(name_hash(span_of(host_name)), name_hash(span_of(tool_name)));
}

static bool map_better_files(const logdir_capture *capture, id_map *out)
{
    bool done = true;
    for (uint32_t i = 0; i < capture->files.count && done; i++) {
        const logdir_file *file = &capture->files.items[i];
        if (file->kind == KIND_XSPACE) {
            done = id_map_put(out, result_key(file->host, ""), i) &&
                   id_map_put(out, result_key(ANY_HOST, ""), i);
        } else if (file->kind == KIND_TOOL_PROTO) {
            done = id_map_put(out, result_key(file->host, file->tool), i);
        }
    }
    return done;
}

/* An XSpace gives every tool. TensorFlow wrote some results twice, and the proto has more digits.
 */
static bool is_superseded(const id_map *better, const logdir_file *file)
{
    const char *host_name = file->kind == KIND_HLO_MODULE ? ANY_HOST : file->host;
    return id_map_get(better, result_key(host_name, "")) != NO_INDEX ||
           (file->kind == KIND_TOOL_JSON &&
            id_map_get(better, result_key(host_name, file->tool)) != NO_INDEX);
}

/* These files have no events, but do say how long steps waited for input. */
static void add_verdict(const ready_result *input, bool names_host, profile *out)
{
    const table *rows = table_set_find(&input->tables, "input");
    if (rows == NULL || rows->columns != INPUT_SUMMARY_COLUMNS || rows->row_count == 0) {
        return;
    }
    stated_wait wait = {
        names_host ? input->host_name : NULL,
        table_number(rows, 0, table_column_index(rows, "step_us")) * (double)PS_PER_US,
        table_number(rows, 0, table_column_index(rows, "input_us")) * (double)PS_PER_US,
        FRAMEWORK_TENSORFLOW, "From the input analysis that TensorFlow saved with the capture."};
    ready_result *verdict = calloc(1, sizeof *verdict);
    if (verdict == NULL || (verdict->host_name = strdup(input->host_name)) == NULL) {
        out->failed = true;
    } else if (verdict_of_stated_wait(&wait, &verdict->tables)) {
        verdict->tool = "verdict";
        if (table_set_status(&verdict->tables, NULL) == STEPSCOPE_OK &&
            array_push(&out->ready, verdict)) {
            return;
        }
        out->failed = true;
    }
    ready_result_free(verdict);
}

static void add_verdicts(profile *out)
{
    for (size_t i = 0; i < out->hosts.count; i++) {
        if ((out->hosts.items[i].summary.content & HAS_STEPS) != 0) {
            return;
        }
    }
    size_t count = out->ready.count;
    size_t input_count = 0;
    for (size_t i = 0; i < count; i++) {
        input_count += strcmp(out->ready.items[i]->tool, "input_pipeline") == 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(out->ready.items[i]->tool, "input_pipeline") == 0) {
            add_verdict(out->ready.items[i], input_count > 1, out);
        }
    }
}

void legacy_files_load(const logdir_capture *capture, profile *out, stepscope_error *failure)
{
    id_map better = {0};
    out->failed |= !map_better_files(capture, &better);
    for (size_t i = 0; i < capture->files.count; i++) {
        const logdir_file *file = &capture->files.items[i];
        if (file->kind == KIND_TOOL_JSON && format_of(file) == NULL) {
            profile_warn(out, "%s: this tool's files cannot be read, so it was left out",
                         file->name);
        }
        if (format_of(file) == NULL || is_superseded(&better, file)) {
            continue;
        }
        stepscope_error error;
        ready_result *ready = calloc(1, sizeof *ready);
        stepscope_status status =
            ready == NULL ? error_no_memory(&error) : load_file(file, ready, &error);
        if (status == STEPSCOPE_OK && array_push(&out->ready, ready)) {
            continue;
        }
        ready_result_free(ready);
        if (status == STEPSCOPE_OK || status == STEPSCOPE_NO_MEMORY) {
            out->failed = true;
        } else {
            profile_warn(out, "%s", error.message);
            out->is_partial = true;
            *failure = failure->status == STEPSCOPE_OK ? error : *failure;
        }
    }
    id_map_release(&better);
    add_verdicts(out);
}
