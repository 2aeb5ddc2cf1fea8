#include "formats/legacy/tool_files.h"
#include "formats/hlo/reader.h"
#include "formats/legacy/readers.h"
#include "formats/source_decode.h"
#include "formats/xspace/reader.h"
#include "wire/json_tree.h"

#include <stdlib.h>

/* Jansson takes ten times a file's size in memory. */
enum { MAX_JSON_BYTES = 256 << 20 };

struct legacy_format {
    const char *stem;
    bool is_json;
    const char *tool;
    /* With neither, the file is an XLA program. */
    legacy_json_reader *read_json;
    legacy_proto_reader *read_proto;
};

static const legacy_format FORMATS[] = {
    {"overview_page", true, "overview", legacy_overview_json},
    {"overview_page", false, "overview", NULL, legacy_overview_proto},
    {"input_pipeline", true, "input_pipeline", legacy_input_json},
    {"input_pipeline", false, "input_pipeline", NULL, legacy_input_proto},
    {"tensorflow_stats", false, "op_stats", NULL, legacy_ops_proto},
    {"kernel_stats", false, "kernel_stats", NULL, legacy_kernels_proto},
    {"op_profile", true, "op_profile", legacy_op_profile_json},
    {"pod_viewer", true, "pod_viewer", legacy_pod_json},
    {"memory_profile", true, "memory_profile", legacy_memory_json},
    {"google_chart_demo", true, "chart", legacy_chart_json},
    {"memory_viewer", true, "memory_viewer"},
    {"hlo_proto", false, "memory_viewer"},
};

const legacy_format *legacy_format_named(const char *stem, bool is_json)
{
    for (size_t i = 0; i < ARRAY_COUNT(FORMATS); i++) {
        if (FORMATS[i].is_json == is_json && strcmp(FORMATS[i].stem, stem) == 0) {
            return &FORMATS[i];
        }
    }
    return NULL;
}

static stepscope_status keep_program(span bytes, ready_result *out, stepscope_error *error)
{
    hlo_module module = {0};
    stepscope_status status = hlo_proto_read(bytes, &module, error);
    host_trace *holder = out->programs = calloc(1, sizeof *holder);
    char *copy = storage_resize(NULL, 0, bytes.size);
    source file = {&XSPACE_READER.source, {copy, bytes.size}, .storage = copy};
    bool done = holder != NULL && copy != NULL && array_push(&holder->sources, file);
    if (done) {
        memcpy(copy, bytes.data, bytes.size);
        name_id name =
            names_add(&holder->names, module.name.size > 0 ? module.name : SPAN("program"));
        done = column_push(&holder->programs, (xla_program){0, bytes.size, name, 0}) &&
               !holder->names.failed;
    } else {
        storage_free(copy);
    }
    hlo_module_release(&module);
    return done ? status : error_no_memory(error);
}

static stepscope_status read_json(const legacy_format *format, span bytes, ready_result *out,
                                  stepscope_error *error)
{
    if (bytes.size > MAX_JSON_BYTES) {
        return error_set(error, STEPSCOPE_TOO_LARGE,
                         "the file is over %d MB, too large for a tool's result",
                         MAX_JSON_BYTES >> 20);
    }
    span text = text_without_mark(bytes);
    json_error_t fault;
    json_t *root = NULL;
    if (!json_tree_parse(text, JSON_DECODE_INT_AS_REAL, &root, &fault)) {
        return error_no_memory(error);
    }
    if (root == NULL) {
        return error_set(error, STEPSCOPE_BAD_DATA, "byte %d: %s", fault.position, fault.text);
    }
    stepscope_status status = STEPSCOPE_OK;
    if (format->read_json != NULL) {
        format->read_json(root, out);
    } else {
        buffer message = {0};
        legacy_hlo_json_to_proto(root, &message);
        status = message.failed ? error_no_memory(error)
                                : keep_program(buffer_span(&message), out, error);
        buffer_release(&message);
    }
    json_decref(root);
    return status;
}

static stepscope_status read_source(const legacy_format *format, source *file, ready_result *out,
                                    stepscope_error *error)
{
    stepscope_error damage;
    inflation rest;
    source_decode_begin(file, NULL, &rest);
    TRY(source_decode_end(file, &rest, &damage, error));
    if (damage.status != STEPSCOPE_OK) {
        return error_set(error, STEPSCOPE_BAD_DATA, "%s", damage.message);
    }
    /* With no GPU, the kernels' file is rightly empty. */
    if (file->bytes.size == 0 && format->read_proto != legacy_kernels_proto) {
        return error_set(error, STEPSCOPE_BAD_DATA, "the file is empty (was the disk full?)");
    }
    if (format->is_json) {
        return read_json(format, file->bytes, out, error);
    }
    return format->read_proto != NULL ? format->read_proto(file->bytes, out, error)
                                      : keep_program(file->bytes, out, error);
}

stepscope_status legacy_format_read(const legacy_format *format, source file, ready_result *out,
                                    stepscope_error *error)
{
    out->tool = format->tool;
    stepscope_status status = read_source(format, &file, out, error);
    if (mapped_file_has_changed(&file.file)) {
        status = error_set(error, STEPSCOPE_IO_ERROR, FILE_CHANGED_MESSAGE);
    }
    source_release(&file);
    return status == STEPSCOPE_OK ? table_set_status(&out->tables, error) : status;
}
