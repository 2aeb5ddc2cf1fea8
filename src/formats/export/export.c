#include "formats/export/export.h"

#include "formats/xspace_schema.h"

enum { DRAIN_BYTES = 1 << 20 };

static void flush(export_stream *out)
{
    if (out->fault.status == STEPSCOPE_OK &&
        buffer_status(&out->pending, &out->fault) == STEPSCOPE_OK) {
        (void)file_write_all(out->descriptor, buffer_span(&out->pending), &out->fault);
    }
    out->written += out->pending.size;
    out->pending.size = 0;
}

void export_stream_drain(export_stream *out)
{
    if (out->pending.size >= DRAIN_BYTES) {
        flush(out);
    }
}

stepscope_status export_stream_finish(export_stream *out, bool failed, stepscope_error *error)
{
    out->pending.failed |= failed;
    flush(out);
    buffer_release(&out->pending);
    if (error != NULL && out->fault.status != STEPSCOPE_OK) {
        *error = out->fault;
    }
    return out->fault.status;
}

void export_append_track_name(buffer *out, const host_trace *trace, const track *line)
{
    span name = names_get(&trace->names, line->name);
    const char *ending = line->role == TRACK_INSTANTS             ? EXPORTED_INSTANTS
                         : line->role == TRACK_ASYNC              ? EXPORTED_ASYNC
                         : line->is_ours && track_is_thread(line) ? OUR_TRACK
                                                                  : "";
    buffer_append(out, name.data, name.size);
    buffer_append_text(out, span_ends_with(name, ending) ? "" : ending);
}
