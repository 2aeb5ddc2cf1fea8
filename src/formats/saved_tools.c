#include "formats/saved_tools.h"

#include "formats/profile_file.h"
#include "formats/readers.h"
#include "wire/proto_fields.h"

#include <stdlib.h>

static stepscope_status read_program(source *file, saved_result *out, stepscope_error *error)
{
    hlo_module module = {0};
    stepscope_status status = hlo_proto_read(file->bytes, &module, error);
    host *holder = out->programs = calloc(1, sizeof *holder);
    bool done = holder != NULL && array_push(&holder->sources, *file);
    if (done) {
        span name = module.name.size > 0 ? module.name : SPAN("program");
        holder->sources.items[0].format = &XSPACE_FORMAT;
        done = column_push(&holder->programs, (xla_program){0, file->bytes.size,
                                                            names_add(&holder->names, name), 0}) &&
               !holder->names.failed;
        *file = (source){0};
    }
    hlo_module_release(&module);
    return done ? status : error_no_memory(error);
}

static const saved_format FORMATS[] = {
    {"hlo_proto", false, "memory_viewer", read_program},
};

const saved_format *saved_format_named(const char *stem, bool is_json)
{
    for (size_t i = 0; i < ARRAY_COUNT(FORMATS); i++) {
        if (FORMATS[i].is_json == is_json && strcmp(FORMATS[i].stem, stem) == 0) {
            return &FORMATS[i];
        }
    }
    return NULL;
}

stepscope_status saved_format_read(const saved_format *format, source file, saved_result *out,
                                   stepscope_error *error)
{
    stepscope_error damage;
    out->tool = format->tool;
    stepscope_status status = source_decode(&file, NULL, &damage, error);
    if (status == STEPSCOPE_OK && damage.status != STEPSCOPE_OK) {
        status = error_set(error, STEPSCOPE_BAD_DATA, "%s", damage.message);
    }
    /* With no GPU, the kernels' file is rightly empty. */
    if (status == STEPSCOPE_OK && file.bytes.size == 0 &&
        strcmp(format->stem, "kernel_stats") != 0) {
        status = error_set(error, STEPSCOPE_BAD_DATA, "the file is empty (was the disk full?)");
    }
    if (status == STEPSCOPE_OK) {
        status = format->read(&file, out, error);
    }
    source_release(&file);
    return status == STEPSCOPE_OK ? table_set_status(&out->tables, error) : status;
}
