#include "model/host_builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_WARNINGS = 100 };

static uint32_t index_if(host_builder *builder, bool pushed, size_t count)
{
    builder->failed |= !pushed;
    return pushed ? (uint32_t)(count - 1) : NO_INDEX;
}

uint32_t host_add_process(host_builder *builder, int64_t id, span name)
{
    host_trace *trace = builder->trace;
    process added = {.id = id,
                     .name = names_add(&trace->names, name),
                     .source = (uint32_t)trace->sources.count - 1};
    bool pushed = column_push(&trace->processes, added);
    return index_if(builder, pushed, trace->processes.count);
}

uint32_t host_add_track(host_builder *builder, uint32_t process_index, int64_t id, track_role role)
{
    host_trace *trace = builder->trace;
    bool pushed =
        process_index != NO_INDEX &&
        array_push(&trace->tracks, (track){.id = id, .process = process_index, .role = role});
    return index_if(builder, pushed, trace->tracks.count);
}

uint32_t host_add_kind(host_builder *builder, event_kind kind)
{
    bool pushed = column_push(&builder->trace->kinds, kind);
    return index_if(builder, pushed, builder->trace->kinds.count);
}

void host_add_sample(host_builder *builder, uint32_t process_index, name_id name,
                     counter_sample sample)
{
    host_trace *trace = builder->trace;
    uint64_t key = id_pair(process_index, name);
    uint32_t index = id_map_get(&builder->counter_by_name, key);
    if (index == NO_INDEX) {
        index = (uint32_t)trace->counters.count;
        if (!array_push(&trace->counters, (counter){.name = name, .process = process_index}) ||
            !id_map_put(&builder->counter_by_name, key, index)) {
            builder->failed = true;
            return;
        }
    }
    builder->failed |= !column_push(&trace->counters.items[index].samples, sample);
}

void host_add_fact(host_builder *builder, uint32_t process_index, span key, span value)
{
    host_trace *trace = builder->trace;
    fact added = {process_index, names_add(&trace->names, key), names_add(&trace->names, value)};
    builder->failed |= !column_push(&trace->environment, added);
}

void host_warn(host_builder *builder, const char *format, ...)
{
    host_trace *trace = builder->trace;
    char text[1024] = "further warnings are left out";
    if (trace->warnings.count > MAX_WARNINGS) {
        return;
    }
    if (trace->warnings.count < MAX_WARNINGS) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
    }
    name_id warning = names_format(&trace->names, "%s: %s", builder->file_name, text);
    builder->failed |= !column_push(&trace->warnings, warning);
}

void host_set_aside(host_builder *builder, uint64_t count)
{
    if (count > 0) {
        builder->trace->facts.set_aside_count += count;
        host_warn_of_loss(builder, "%" PRIu64 " %s set aside: the start or end is unset or absurd",
                          count, count == 1 ? "event was" : "events were");
    }
}

int64_t host_adopt_origin(host_builder *builder, int64_t origin_unix_ns)
{
    host_facts *facts = &builder->trace->facts;
    if (facts->origin_unix_ns == 0) {
        facts->origin_unix_ns = origin_unix_ns;
    }
    __int128 shift_ps = ((__int128)origin_unix_ns - facts->origin_unix_ns) * PS_PER_NS;
    if (origin_unix_ns == 0 || shift_ps <= -TIME_LIMIT_PS / 2 || shift_ps >= TIME_LIMIT_PS / 2) {
        return 0;
    }
    return (int64_t)shift_ps;
}

void load_progress_add(load_progress *progress, uint64_t bytes)
{
    if (progress != NULL) {
        progress->done_bytes += bytes;
        if (progress->changed != NULL) {
            progress->changed(progress);
        }
    }
}

static bool resize(void *items_address, size_t count, size_t wanted, size_t item_size)
{
    size_t capacity = 0;
    return column_grow(items_address, count, &capacity, wanted, item_size);
}

bool track_reserve(track *line, size_t wanted)
{
    wanted = MIN_OF(wanted, NO_INDEX - 1);
    if (wanted <= line->capacity) {
        return line->count < line->capacity || wanted == 0;
    }
    bool done = resize(&line->start_ps, line->count, wanted, sizeof *line->start_ps) &&
                resize(&line->duration_ps, line->count, wanted, sizeof *line->duration_ps) &&
                resize(&line->args, line->count, wanted, sizeof *line->args) &&
                resize(&line->kind, line->count, wanted, sizeof *line->kind) &&
                resize(&line->marks, line->count, wanted, sizeof *line->marks);
    line->capacity = done ? wanted : line->capacity;
    return done;
}

void host_builder_release(host_builder *builder)
{
    column_release(&builder->launches);
    id_map_release(&builder->counter_by_name);
}
