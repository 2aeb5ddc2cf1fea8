/* How readers fill a host. Start from `{.trace = &zeroed_host}`.
 * A failed allocation sets `failed`, which host_builder_finish() reports. */
#pragma once

#include "model/host.h"

#include <stdatomic.h>

/* An event with a correlation id: either a launch or the device work that it started. */
typedef struct launch_point {
    uint64_t correlation;
    int64_t start_ps;
    uint64_t args; /* Tells it from other events with the same start. */
    uint32_t track;
    uint32_t index; /* Where it is, unless the track has had to be sorted. */
} launch_point;

typedef ARRAY_OF(launch_point) launch_points;

/* Shared by the threads that load a profile, and read by whoever shows it. */
typedef struct load_progress {
    atomic_uint_fast64_t done_bytes;
    atomic_uint_fast64_t total_bytes;
    /* May be NULL. Called now and then, from any of those threads. */
    void (*changed)(const struct load_progress *progress);
    void *context;
} load_progress;

typedef struct host_builder {
    host_trace *trace;
    const char *file_name;   /* Of the file being read, for warnings. */
    load_progress *progress; /* May be NULL. */
    uint32_t wanted_rank;    /* Of a file that holds several. See formats/merged_ranks.h. */
    launch_points launches;
    id_map counter_by_name;
    bool failed;
} host_builder;

/* These give the new item's index, or NO_INDEX. A process belongs to the newest source. */
uint32_t host_add_process(host_builder *builder, int64_t id, span name);
uint32_t host_add_track(host_builder *builder, uint32_t process_index, int64_t id, track_role role);
uint32_t host_add_kind(host_builder *builder, event_kind kind);

void host_add_sample(host_builder *builder, uint32_t process_index, name_id name,
                     counter_sample sample);
void host_add_fact(host_builder *builder, uint32_t process_index, span key, span value);

/* Both name the file. A loss also marks the host as partial. */
void host_warn(host_builder *builder, const char *format, ...) PRINTF_LIKE(2);
#define host_warn_of_loss(builder, ...)                                                            \
    ((builder)->trace->facts.is_partial = true, host_warn(builder, __VA_ARGS__))

/* Counts and reports events that have no usable time. */
void host_set_aside(host_builder *builder, uint64_t count);

/* Makes `origin_unix_ns` the host's origin if it has none. Returns what to add to times that
 * count from it. 0 is an unknown origin. */
int64_t host_adopt_origin(host_builder *builder, int64_t origin_unix_ns);

void load_progress_add(load_progress *progress, uint64_t bytes);

/* Different tracks may be filled by different threads. */
bool track_reserve(track *line, size_t wanted);

static inline bool times_are_usable(int64_t start_ps, int64_t duration_ps)
{
    return start_ps > -TIME_LIMIT_PS && start_ps < TIME_LIMIT_PS && duration_ps >= 0 &&
           duration_ps < TIME_LIMIT_PS;
}

static inline bool track_push(track *line, int64_t start_ps, int64_t duration_ps, uint32_t kind,
                              uint64_t args, event_marks marks)
{
    if (line->count == line->capacity && !track_reserve(line, MAX_OF(line->capacity * 2, 16))) {
        return false;
    }
    uint32_t index = line->count++;
    line->start_ps[index] = start_ps;
    line->duration_ps[index] = duration_ps;
    line->kind[index] = kind;
    line->args[index] = args;
    line->marks[index] = marks;
    return true;
}

/* Sorts and nests the tracks, and links device work to its launches. */
stepscope_status host_builder_finish(host_builder *builder, stepscope_error *error);

/* For whoever has shortened events of a finished trace, leaving their order as it was. */
void host_builder_nest_again(host_builder *builder);

/* Leaves the host to its owner. */
void host_builder_release(host_builder *builder);
