/* Makes a long XSpace from a real one, by repeating each line's events. Every copy is later than
 * the one before and has ids and step numbers of its own, as a longer recording would. */
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/xspace_schema.h"
#include "model/id_map.h"
#include "wire/proto_fields.h"
#include "wire/proto_writer.h"

#include <stdio.h>
#include <stdlib.h>

enum { STEPS_PER_COPY = 1000, LENGTH_BYTES = 5 };

typedef struct lengthening {
    FILE *out;
    int64_t copies;
    uint64_t period_ps;
    id_map strides; /* By stat id: what each copy adds to its value. */
} lengthening;

static void copy_field(buffer *out, const uint8_t *start, const proto_reader *after)
{
    buffer_append(out, start, (size_t)(after->at - start));
}

static void copy_stat(const lengthening *job, proto_reader in, uint64_t copy, buffer *out)
{
    uint32_t stride = id_map_get(&job->strides, proto_find(in, XSTAT_METADATA_ID).value);
    size_t mark = proto_begin(out, XEVENT_STATS);
    const uint8_t *start = in.at;
    for (proto_field field; proto_next(&in, &field); start = in.at) {
        if (stride != NO_INDEX && (field.number == XSTAT_INT64 || field.number == XSTAT_UINT64)) {
            proto_write_varint(out, field.number, field.value + copy * stride);
        } else {
            copy_field(out, start, &in);
        }
    }
    proto_end(out, mark);
}

static void copy_event(const lengthening *job, proto_reader in, uint64_t copy, buffer *out)
{
    size_t mark = proto_begin(out, XLINE_EVENTS);
    const uint8_t *start = in.at;
    for (proto_field field; proto_next(&in, &field); start = in.at) {
        if (field.number == XEVENT_OFFSET_PS) {
            proto_write_varint(out, field.number, field.value + copy * job->period_ps);
        } else if (field.number == XEVENT_STATS) {
            copy_stat(job, proto_enter(&in, &field), copy, out);
        } else {
            copy_field(out, start, &in);
        }
    }
    proto_end(out, mark);
}

static off_t begin_long(FILE *out, uint32_t number)
{
    char start[1 + LENGTH_BYTES] = {(char)(number << 3 | PROTO_BYTES)};
    fwrite(start, 1, sizeof start, out);
    return ftello(out);
}

static void end_long(FILE *out, off_t start)
{
    off_t length = ftello(out) - start;
    fseeko(out, start - LENGTH_BYTES, SEEK_SET);
    for (int i = 0; i < LENGTH_BYTES; i++) {
        fputc((int)((length >> (7 * i) & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0)), out);
    }
    fseeko(out, 0, SEEK_END);
}

static void copy_line(const lengthening *job, proto_reader line)
{
    off_t mark = begin_long(job->out, XPLANE_LINES);
    buffer bytes = {0};
    for (int64_t copy = 0; copy < job->copies; copy++) {
        proto_reader in = line;
        const uint8_t *start = in.at;
        bytes.size = 0;
        for (proto_field field; proto_next(&in, &field); start = in.at) {
            if (field.number == XLINE_EVENTS) {
                copy_event(job, proto_enter(&in, &field), (uint64_t)copy, &bytes);
            } else if (copy == 0) {
                copy_field(&bytes, start, &in);
            }
        }
        fwrite(buffer_span(&bytes).data, 1, bytes.size, job->out);
    }
    buffer_release(&bytes);
    end_long(job->out, mark);
}

static void find_strides(lengthening *job, proto_reader in)
{
    id_map_release(&job->strides);
    for (proto_field field; proto_next(&in, &field);) {
        proto_reader entry = proto_enter(&in, &field);
        span name =
            proto_find(proto_reader_of(proto_find(entry, MAP_VALUE).bytes), XMETADATA_NAME).bytes;
        bool is_id = span_is(name, "id") || span_is(name, "_p") || span_is(name, "_c") ||
                     span_is(name, "parent_id") || span_is(name, "element_id");
        if (field.number == XPLANE_STAT_METADATA && (is_id || span_is(name, "step_num")) &&
            !id_map_put(&job->strides, proto_find(entry, MAP_KEY).value,
                        is_id ? 1000003 : STEPS_PER_COPY)) {
            abort();
        }
    }
}

/* Copies a message, lengthening the planes or lines in it. */
static void copy_message(lengthening *job, proto_reader in, bool is_plane)
{
    const uint8_t *start = in.at;
    for (proto_field field; proto_next(&in, &field); start = in.at) {
        if (is_plane && field.number == XPLANE_LINES) {
            copy_line(job, proto_enter(&in, &field));
        } else if (!is_plane && field.number == XSPACE_PLANES) {
            off_t mark = begin_long(job->out, XSPACE_PLANES);
            find_strides(job, proto_enter(&in, &field));
            copy_message(job, proto_enter(&in, &field), true);
            end_long(job->out, mark);
        } else {
            fwrite(start, 1, (size_t)(in.at - start), job->out);
        }
    }
}

int main(int count, char **arguments)
{
    mapped_file file;
    lengthening job = {0};
    int64_t period_us = 0;
    stepscope_error error = {.message = "usage: xspace_lengthen FROM COPIES PERIOD_US TO"};
    if (count != 5 || !text_to_int(span_of(arguments[2]), &job.copies) ||
        !text_to_int(span_of(arguments[3]), &period_us) ||
        mapped_file_open(&file, arguments[1], &error) != STEPSCOPE_OK ||
        (job.out = fopen(arguments[4], "w")) == NULL) {
        log_line("%s", error.message);
        return 1;
    }
    job.period_ps = (uint64_t)period_us * 1000000;
    copy_message(&job, proto_reader_of(file.bytes), false);
    id_map_release(&job.strides);
    mapped_file_release(&file);
    return ferror(job.out) != 0 || fclose(job.out) != 0;
}
