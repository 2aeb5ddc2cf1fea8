#include "server/capture_log.h"

#include "base/clock.h"

/* The one that ended first, so that a long capture outlasts many short ones. */
static capture_entry *spare_entry(capture_log *self)
{
    capture_entry *spare = NULL;
    for (capture_entry *each = self->entries; each < self->entries + CAPTURE_LOG_ENTRIES; each++) {
        if ((each->number == 0 || each->end_order != 0) &&
            (spare == NULL || each->end_order < spare->end_order)) {
            spare = each;
        }
    }
    return spare;
}

int64_t capture_log_begin(capture_log *self, const capture_request *request)
{
    int64_t length_ms = request == NULL || request->last_ms > 0 ? 0
                        : request->steps > 0                    ? -1
                                                                : request->duration_ms;
    pthread_mutex_lock(&self->lock);
    int64_t number = ++self->count;
    capture_entry *entry = spare_entry(self);
    if (entry != NULL) {
        buffer_release(&entry->reply);
        *entry = (capture_entry){number, clock_monotonic_ns(), length_ms};
    }
    pthread_mutex_unlock(&self->lock);
    return number;
}

void capture_log_end(capture_log *self, int64_t number, span reply)
{
    pthread_mutex_lock(&self->lock);
    for (capture_entry *each = self->entries; each < self->entries + CAPTURE_LOG_ENTRIES; each++) {
        if (each->number == number) {
            each->end_order = ++self->ended_count;
            buffer_append(&each->reply, reply.data, reply.size);
        }
    }
    pthread_mutex_unlock(&self->lock);
}

void capture_log_write(capture_log *self, json_writer *json)
{
    span last = SPAN("null");
    pthread_mutex_lock(&self->lock);
    json_begin_array(json, "under_way");
    for (capture_entry *each = self->entries; each < self->entries + CAPTURE_LOG_ENTRIES; each++) {
        if (each->number != 0 && each->end_order == 0) {
            json_begin_object(json, NULL);
            json_write_int(json, "number", each->number);
            json_write_int(json, "elapsed_ms", (clock_monotonic_ns() - each->start_ns) / NS_PER_MS);
            json_write_int(json, "length_ms", each->length_ms);
            json_end_object(json);
        } else if (each->end_order == self->ended_count && each->reply.size > 0) {
            last = buffer_span(&each->reply);
        }
    }
    json_end_array(json);
    json_write_raw(json, "last", last);
    pthread_mutex_unlock(&self->lock);
}

void capture_log_release(capture_log *self)
{
    for (size_t i = 0; i < CAPTURE_LOG_ENTRIES; i++) {
        buffer_release(&self->entries[i].reply);
    }
    pthread_mutex_destroy(&self->lock);
}
