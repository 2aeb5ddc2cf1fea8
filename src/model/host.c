#include "model/host.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void track_release(track *line)
{
    void *columns[] = {line->start_ps, line->duration_ps, line->args,  line->kind,
                       line->parent,   line->marks,       line->launch};
    for (size_t i = 0; i < ARRAY_COUNT(columns); i++) {
        storage_free(columns[i]);
    }
}

void source_release(source *file)
{
    mapped_file_release(&file->file);
    storage_free(file->storage);
    *file = (source){0};
}

void host_release(host *events)
{
    bool owns_tracks = events->index.bytes.size == 0;
    for (size_t i = 0; i < events->tracks.count && owns_tracks; i++) {
        track_release(&events->tracks.items[i]);
    }
    for (size_t i = 0; i < events->counters.count; i++) {
        column_release(&events->counters.items[i].samples);
    }
    for (size_t i = 0; i < events->sources.count; i++) {
        source_release(&events->sources.items[i]);
    }
    free(events->tracks.items);
    free(events->counters.items);
    free(events->sources.items);
    column_release(&events->processes);
    column_release(&events->kinds);
    column_release(&events->arg_names);
    column_release(&events->flow_points);
    column_release(&events->environment);
    column_release(&events->programs);
    column_release(&events->warnings);
    names_release(&events->names);
    mapped_file_release(&events->index);
    *events = (host){0};
}

span host_fact(const host *events, uint32_t process_index, const char *key)
{
    for (size_t i = 0; i < events->environment.count; i++) {
        const fact *entry = &events->environment.items[i];
        if (entry->process == process_index &&
            span_is(names_get(&events->names, entry->key), key)) {
            return names_get(&events->names, entry->value);
        }
    }
    return SPAN("");
}

void source_rest(const source *file, span bytes)
{
    if (file->file.bytes.size == 0 || file->file.bytes.data != file->bytes.data) {
        return;
    }
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t first = (uintptr_t)bytes.data / page * page;
    madvise((void *)first, (uintptr_t)bytes.data + bytes.size - first, MADV_DONTNEED);
}

const char *framework_name(framework which)
{
    static const char *const NAMES[FRAMEWORK_COUNT] = {"", "TensorFlow", "JAX", "PyTorch"};
    return NAMES[which];
}

uint32_t track_first_from(const track *line, int64_t time_ps)
{
    uint32_t low = 0;
    for (uint32_t high = line->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (line->start_ps[middle] < time_ps) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

uint32_t track_event_at(const track *line, int64_t time_ps)
{
    uint32_t after = track_first_from(line, time_ps + 1);
    uint32_t index = after == 0 ? NO_INDEX : after - 1;
    while (index != NO_INDEX && event_end_ps(line, index) < time_ps) {
        index = line->parent[index];
    }
    return index;
}
