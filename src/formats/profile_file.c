#include "formats/profile_file.h"

#include "formats/known_names.h"
#include "formats/readers.h"
#include "formats/source_decode.h"
#include "wire/json_reader.h"
#include "wire/proto_reader.h"

/* An XSpace starts with a newline byte and a length, which may be that of "{". */
static bool is_json(span bytes)
{
    json_reader in = json_reader_of(text_without_mark(bytes));
    const char *start = in.at;
    if (!json_take(&in, '{') && !json_take(&in, '[')) {
        return false;
    }
    if (in.at != start + 2 || *start != '\n' || in.at == in.end) {
        return *start == '{' || *start == '[' || strchr(" \t\r\n", *start) != NULL;
    }
    return *in.at != 0x08 && *in.at != 0x12 && *in.at != 0x1a;
}

/* Field 4 is a host's name in an XSpace, and an event in the old format. */
static bool is_binary_trace(span bytes)
{
    proto_reader in = proto_reader_of(bytes);
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == 4 && field.bytes.size > 0) {
            return (unsigned char)field.bytes.data[0] < ' ';
        }
    }
    return false;
}

static stepscope_status read_whole(host_builder *builder, inflation *ended, stepscope_error *error)
{
    source *file = builder_source(builder);
    if (file->bytes.size == 0) {
        return error_set(error, STEPSCOPE_BAD_DATA, "the file is empty (was the disk full?)");
    }
    if (is_json(file->bytes)) {
        return chrome_read(builder, ended, error);
    }
    return is_binary_trace(file->bytes) ? binary_trace_read(builder, error)
                                        : xspace_read(builder, error);
}

stepscope_status profile_file_read(host_builder *builder, source file, stepscope_error *error)
{
    host_trace *trace = builder->trace;
    file.format = &XSPACE_FORMAT;
    if (!array_push(&trace->sources, file)) {
        source_release(&file);
        return error_no_memory(error);
    }
    source *added = builder_source(builder);
    inflation rest;
    source_decode_begin(added, builder->progress, &rest);
    /* An XSpace has its names after its events, so only JSON is read while it is inflated. */
    bool reads_early = !inflation_has_ended(&rest) && is_json(added->bytes);
    stepscope_status status = reads_early ? chrome_read(builder, &rest, error) : STEPSCOPE_OK;
    stepscope_error damage;
    TRY(source_decode_end(added, &rest, &damage, error));
    if (damage.status != STEPSCOPE_OK) {
        host_warn_of_loss(builder, "%s", damage.message);
    }
    status = reads_early ? status : read_whole(builder, &rest, error);
    if (builder->failed || trace->names.failed) {
        return error_no_memory(error);
    }
    if (status == STEPSCOPE_BAD_DATA && damage.status != STEPSCOPE_OK) {
        *error = damage;
    }
    return status;
}

const source_format *source_format_named(span name)
{
    const source_format *formats[] = {&XSPACE_FORMAT, &CHROME_FORMAT, &BINARY_TRACE_FORMAT};
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        if (span_is(name, formats[i]->name)) {
            return formats[i];
        }
    }
    return NULL;
}

void readers_place_tracks(host_trace *trace, size_t first_track)
{
    for (size_t index = first_track; index < trace->tracks.count; index++) {
        track *line = &trace->tracks.items[index];
        if (line->role != TRACK_THREAD) {
            continue;
        }
        known_names_place_track(trace, line);
        for (uint32_t i = 0; track_is_stream(line) && i < line->count; i++) {
            event_kind *kind = &trace->kinds.items[line->kind[i]];
            if (kind->role != ROLE_KERNEL && kind->role != ROLE_COPY &&
                kind->role != ROLE_BOOKKEEPING) {
                known_names_make_device_work(kind, names_get(&trace->names, kind->name),
                                             names_get(&trace->names, kind->category));
            }
        }
    }
}
