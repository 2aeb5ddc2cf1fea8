#include "agent/sources/device_xspace.h"

#include "base/text.h"
#include "formats/xspace_writer.h"
#include "model/id_map.h"
#include "model/pace.h"

#include <stdio.h>
#include <stdlib.h>

enum { STAT_BYTES = 1, STAT_BEGAN_EARLIER, STAT_UNFINISHED, STAT_MODEL };
enum { COVERAGE_EVENT_ID = 1, COVERAGE_LINE_ID = 1 << 24 };

/* The C++ ABI's, which has no header for C. */
char *demangle(const char *name, char *room, size_t *size, int *status) __asm__("__cxa_demangle");

typedef struct plane_writer {
    const device_work *work;
    const timescale *scale;
    spool *spool;
    id_map places; /* Of the names. */
    ARRAY_OF(uint32_t) names;
} plane_writer;

static uint32_t device_of(const ring_record *record)
{
    return label_slot(record->label);
}

static uint64_t stream_of(const ring_record *record)
{
    return record->value >> DEVICE_WORK_STREAM_SHIFT;
}

static uint64_t line_of(const ring_record *record)
{
    return (uint64_t)device_of(record) << 32 | stream_of(record);
}

static int by_line_and_time(const void *left, const void *right)
{
    const ring_record *a = left;
    const ring_record *b = right;
    return line_of(a) != line_of(b) ? (line_of(a) > line_of(b)) - (line_of(a) < line_of(b))
                                    : (a->start > b->start) - (a->start < b->start);
}

static uint64_t event_id(plane_writer *self, uint32_t name)
{
    uint32_t place = id_map_get(&self->places, name);
    if (place == NO_INDEX) {
        place = (uint32_t)self->names.count;
        self->spool->tail.failed |=
            !array_push(&self->names, name) || !id_map_put(&self->places, name, place);
    }
    return COVERAGE_EVENT_ID + 1 + (uint64_t)place;
}

static void write_event(plane_writer *self, uint64_t id, const ring_record *record)
{
    buffer *out = &self->spool->tail;
    uint64_t start_ps = offset_ps(self->scale, MAX_OF(record->start, self->work->from_ticks));
    uint64_t end_ps = offset_ps(self->scale, MIN_OF(record->end, self->work->until_ticks));
    size_t event = xspace_begin_event(out, id, start_ps, end_ps);
    if ((record->value & DEVICE_WORK_MAX_BYTES) != 0) {
        xspace_write_integer_stat(out, XEVENT_STATS, STAT_BYTES, XSTAT_INT64,
                                  record->value & DEVICE_WORK_MAX_BYTES);
    }
    if (record->start < self->work->from_ticks) {
        xspace_write_integer_stat(out, XEVENT_STATS, STAT_BEGAN_EARLIER, XSTAT_INT64, 1);
    }
    if (record->end > self->work->until_ticks) {
        xspace_write_integer_stat(out, XEVENT_STATS, STAT_UNFINISHED, XSTAT_INT64, 1);
    }
    proto_end(out, event);
    spool_flush(self->spool);
}

static uint64_t begin_line(spool *out, uint64_t id, const char *name)
{
    uint64_t line = spool_begin(out, XPLANE_LINES);
    proto_write_varint(&out->tail, XLINE_ID, id);
    proto_write_string(&out->tail, XLINE_NAME, span_of(name));
    return line;
}

/* Returns the first record of another line. */
static const ring_record *write_stream(plane_writer *self, const ring_record *first,
                                       const ring_record *end)
{
    char name[32];
    snprintf(name, sizeof name, "Stream #%u", (unsigned)stream_of(first));
    uint64_t line = begin_line(self->spool, stream_of(first), name);
    const ring_record *record = first;
    for (; record < end && line_of(record) == line_of(first); record++) {
        write_event(self, event_id(self, label_name(record->label)), record);
    }
    spool_end(self->spool, line);
    return record;
}

static void write_names(const plane_writer *self, const char *model)
{
    buffer *out = &self->spool->tail;
    xspace_write_metadata(out, XPLANE_EVENT_METADATA, COVERAGE_EVENT_ID, SPAN(KERNELS_RECORDED));
    for (size_t i = 0; i < self->names.count; i++) {
        char name[LAYOUT_MAX_TEXT_BYTES + 1];
        text_copy(name, sizeof name, segment_view_name(self->work->view, self->names.items[i]));
        /* Without its prefix, a name such as "f" would be taken for a type's. */
        char *plain = strncmp(name, "_Z", 2) == 0 ? demangle(name, NULL, NULL, NULL) : NULL;
        xspace_write_metadata(out, XPLANE_EVENT_METADATA, COVERAGE_EVENT_ID + 1 + i,
                              span_of(plain == NULL ? name : plain));
        free(plain);
    }
    xspace_write_metadata(out, XPLANE_STAT_METADATA, STAT_BYTES, SPAN("bytes"));
    xspace_write_metadata(out, XPLANE_STAT_METADATA, STAT_BEGAN_EARLIER, SPAN(XSTAT_BEGAN_EARLIER));
    xspace_write_metadata(out, XPLANE_STAT_METADATA, STAT_UNFINISHED, SPAN(XSTAT_UNFINISHED));
    if (model[0] != '\0') {
        xspace_write_metadata(out, XPLANE_STAT_METADATA, STAT_MODEL, SPAN("name"));
        xspace_write_text_stat(out, XPLANE_STATS, STAT_MODEL, span_of(model));
    }
}

/* Returns the first record of another device. */
static const ring_record *write_plane(plane_writer self, const ring_record *record,
                                      const ring_record *end)
{
    const device_work *work = self.work;
    uint32_t device = device_of(record);
    char name[32];
    snprintf(name, sizeof name, "/device:GPU:%u", device);
    uint64_t plane = spool_begin(self.spool, XSPACE_PLANES);
    proto_write_varint(&self.spool->tail, XPLANE_ID, device);
    proto_write_string(&self.spool->tail, XPLANE_NAME, span_of(name));
    while (record < end && device_of(record) == device) {
        record = write_stream(&self, record, end);
    }
    uint64_t line = begin_line(self.spool, COVERAGE_LINE_ID, KERNEL_TRACER_TRACK);
    write_event(&self, COVERAGE_EVENT_ID, &(ring_record){work->from_ticks, work->until_ticks});
    spool_end(self.spool, line);
    write_names(&self, device < GPU_MAX_CARDS ? work->models[device] : "");
    spool_end(self.spool, plane);
    id_map_release(&self.places);
    free(self.names.items);
    return record;
}

void device_xspace_write(device_work *work, const timescale *scale, spool *out)
{
    if (work->records.count == 0) {
        return;
    }
    qsort(work->records.items, work->records.count, sizeof(ring_record), by_line_and_time);
    const ring_record *end = work->records.items + work->records.count;
    for (const ring_record *record = work->records.items; record < end;) {
        record = write_plane((plane_writer){work, scale, out}, record, end);
    }
}
