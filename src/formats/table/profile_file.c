#include "formats/table/profile_file.h"

#include "formats/reader.h"
#include "formats/source_decode.h"
#include "formats/table/formats.h"

static stepscope_status read_with(const format_reader *reader, host_builder *builder,
                                  inflation *rest, stepscope_error *error)
{
    source *file = builder_source(builder);
    if (file->bytes.size == 0) {
        return error_set(error, STEPSCOPE_BAD_DATA, "the file is empty (was the disk full?)");
    }
    file->format = &reader->source;
    return reader->read(builder, rest, error);
}

stepscope_status profile_file_read(host_builder *builder, source file, stepscope_error *error)
{
    host_trace *trace = builder->trace;
    file.format = &FORMATS[KIND_XSPACE].reader->source; /* Until it is known. */
    if (!array_push(&trace->sources, file)) {
        source_release(&file);
        return error_no_memory(error);
    }
    source *added = builder_source(builder);
    inflation rest;
    source_decode_begin(added, builder->progress, &rest);
    const format_reader *early =
        inflation_has_ended(&rest) ? NULL : format_reader_for(added->bytes);
    bool reads_early = early != NULL && early->reads_while_inflating;
    stepscope_status status = reads_early ? read_with(early, builder, &rest, error) : STEPSCOPE_OK;
    stepscope_error damage;
    TRY(source_decode_end(added, &rest, &damage, error));
    if (damage.status != STEPSCOPE_OK) {
        host_warn_of_loss(builder, "%s", damage.message);
    }
    status =
        reads_early ? status : read_with(format_reader_for(added->bytes), builder, &rest, error);
    if (builder->failed || trace->names.failed) {
        return error_no_memory(error);
    }
    if (status == STEPSCOPE_BAD_DATA && damage.status != STEPSCOPE_OK) {
        *error = damage;
    }
    return status;
}
