#include "model/host.h"
#include "model/order.h"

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

void host_release(host_trace *trace)
{

    for (size_t i = 0; i < trace->tracks.count; i++) {
        track_release(&trace->tracks.items[i]);
    }
    for (size_t i = 0; i < trace->counters.count; i++) {
        column_release(&trace->counters.items[i].samples);
    }
    for (size_t i = 0; i < trace->sources.count; i++) {
        source_release(&trace->sources.items[i]);
    }
    free(trace->tracks.items);
    free(trace->counters.items);
    free(trace->sources.items);
    column_release(&trace->processes);
    column_release(&trace->kinds);
    column_release(&trace->arg_names);
    column_release(&trace->flow_points);
    column_release(&trace->environment);
    column_release(&trace->programs);
    column_release(&trace->warnings);
    names_release(&trace->names);
    mapped_file_release(&trace->index);
    *trace = (host_trace){0};
}

stepscope_status host_check_files(const host_trace *trace, stepscope_error *error)
{
    for (size_t i = 0; i < trace->sources.count; i++) {
        TRY(mapped_file_check(&trace->sources.items[i].file, error));
    }
    return mapped_file_check(&trace->index, error);
}

static bool is_of_earlier_process(const void *items, size_t index, const void *key)
{
    return ((const fact *)items)[index].process < *(const uint32_t *)key;
}

fact_range host_facts_of(const host_trace *trace, uint32_t process_index)
{
    const fact *all = trace->environment.items;
    size_t first =
        lower_bound(all, trace->environment.count, &process_index, is_of_earlier_process);
    size_t end = first;
    while (end < trace->environment.count && all[end].process == process_index) {
        end++;
    }
    return end == first ? (fact_range){0} : (fact_range){all + first, end - first};
}

span host_fact(const host_trace *trace, uint32_t process_index, const char *key)
{
    fact_range facts = host_facts_of(trace, process_index);
    for (size_t i = 0; i < facts.count; i++) {
        if (span_is(names_get(&trace->names, facts.items[i].key), key)) {
            return names_get(&trace->names, facts.items[i].value);
        }
    }
    return SPAN("");
}

static uint64_t thread_key(const track *line)
{
    return id_mix(line->process, (uint64_t)line->id);
}

bool host_map_instants(const host_trace *trace, id_map *out)
{
    id_map threads = {0};
    bool done = true;
    for (uint32_t i = 0; i < trace->tracks.count && done; i++) {
        const track *line = &trace->tracks.items[i];
        done =
            !track_is_thread(line) || line->count == 0 || id_map_put(&threads, thread_key(line), i);
    }
    for (uint32_t i = 0; i < trace->tracks.count && done; i++) {
        const track *line = &trace->tracks.items[i];
        done = line->role != TRACK_INSTANTS ||
               id_map_put(out, i, id_map_get(&threads, thread_key(line)));
    }
    id_map_release(&threads);
    return done;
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

static bool is_earlier(const void *items, size_t index, const void *key)
{
    return ((const int64_t *)items)[index] < *(const int64_t *)key;
}

uint32_t track_first_from(const track *line, int64_t time_ps)
{
    return (uint32_t)lower_bound(line->start_ps, line->count, &time_ps, is_earlier);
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

span host_device_model(const host_trace *trace, uint32_t process_index)
{
    static const char *const KEYS[] = {"device_type_string", "name", "gpu_device_name",
                                       "device_vendor"};
    span model = SPAN("");
    for (size_t i = 0; i < ARRAY_COUNT(KEYS) && model.size == 0; i++) {
        model = host_fact(trace, process_index, KEYS[i]);
    }
    return model;
}

/* XLA's ops are marked one by one, and JAX may record only its calls. */
static bool shows_a_tracer(const host_trace *trace, const track *line, uint32_t index)
{
    event_role role = event_role_of(trace, line, index);
    return role == ROLE_OP || (role == ROLE_RUNTIME && trace->facts.framework == FRAMEWORK_JAX &&
                               !span_is(event_name(trace, line, index), PYTHON_GC_SCOPE));
}

bool host_has_ops(const host_trace *trace)
{
    bool may_have = trace->facts.framework == FRAMEWORK_JAX;
    for (size_t i = 0; i < trace->kinds.count && !may_have; i++) {
        may_have = trace->kinds.items[i].role == ROLE_OP;
    }
    /* A sampled frame may be named like an op, so the kinds alone do not tell. */
    for (size_t index = 0; index < trace->tracks.count && may_have; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; track_is_thread(line) && i < line->count; i++) {
            if (shows_a_tracer(trace, line, i)) {
                return true;
            }
        }
    }
    return false;
}
