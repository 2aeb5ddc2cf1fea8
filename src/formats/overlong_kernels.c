#include "formats/overlong_kernels.h"

#include <inttypes.h>
#include <stdlib.h>

/* Neighbours overlap a little, through rounding and early launches, so a kernel must also be this
 * many times its usual length. The last of a stream has only its length against it. */
enum { TIMES_USUAL = 10, TIMES_USUAL_IF_LAST = 100, LEAST_OVERRUN_US = 100 };

typedef struct usual_length {
    double total_ps;
    uint64_t count;
} usual_length;

typedef struct clipping {
    host_trace *trace;
    usual_length *by_kind;
    uint64_t count;
    int64_t longest_ps;
    name_id longest_name;
} clipping;

static uint32_t next_work(const host_trace *trace, const track *line, uint32_t from)
{
    while (from < line->count && event_role_of(trace, line, from) != ROLE_KERNEL &&
           event_role_of(trace, line, from) != ROLE_COPY) {
        from++;
    }
    return from;
}

static event_ref launch_of(const track *line, uint32_t index)
{
    return line->launch == NULL ? (event_ref){NO_INDEX, 0} : line->launch[index];
}

/* The kernels of one graph share a launch, and may run side by side. */
static bool outlasts(const track *line, uint32_t index, uint32_t later)
{
    if (later >= line->count || line->start_ps[later] == line->start_ps[index] ||
        event_end_ps(line, index) - event_end_ps(line, later) < LEAST_OVERRUN_US * PS_PER_US) {
        return false;
    }
    event_ref own = launch_of(line, index);
    event_ref other = launch_of(line, later);
    return own.track == NO_INDEX || own.track != other.track || own.index != other.index;
}

/* False if no work of the stream is in doubt. */
static bool add_lengths(clipping *work, const track *line)
{
    bool has_doubt = false;
    for (uint32_t i = next_work(work->trace, line, 0), next; i < line->count; i = next) {
        next = next_work(work->trace, line, i + 1);
        if (next == line->count || outlasts(line, i, next)) {
            has_doubt = true;
        } else {
            work->by_kind[line->kind[i]].total_ps += (double)line->duration_ps[i];
            work->by_kind[line->kind[i]].count++;
        }
    }
    return has_doubt;
}

/* Whether most of it lies after the start of every other event. A collective may wait that long. */
static bool outlasts_trace(const host_trace *trace, const track *line, uint32_t index)
{
    int64_t middle_ps = line->start_ps[index] + line->duration_ps[index] / 2;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *other = &trace->tracks.items[i];
        if (other->count > 0 && track_is_thread(other) &&
            event_end_ps(other, other->count - 1) > middle_ps) {
            return false;
        }
    }
    return launch_of(line, index).track != NO_INDEX &&
           event_part_of(trace, line, index) != PART_COMMUNICATION;
}

/* What its length is to be. */
static int64_t credible_ps(const clipping *work, const track *line, uint32_t index, uint32_t next)
{
    usual_length usual = work->by_kind[line->kind[index]];
    double usual_ps = usual.count == 0 ? 0 : usual.total_ps / (double)usual.count;
    int64_t own_ps = line->duration_ps[index];
    if (next == line->count) {
        return usual.count >= 2 && (double)own_ps > TIMES_USUAL_IF_LAST * usual_ps &&
                       own_ps > 100 * PS_PER_MS && outlasts_trace(work->trace, line, index)
                   ? (int64_t)usual_ps
                   : own_ps;
    }
    if (!outlasts(line, index, next)) {
        return own_ps;
    }
    int64_t room_ps = line->start_ps[next] - line->start_ps[index];
    if (usual.count > 0) {
        return (double)own_ps > TIMES_USUAL * usual_ps ? MIN_OF(room_ps, (int64_t)usual_ps)
                                                       : own_ps;
    }
    return launch_of(line, index).track != NO_INDEX && own_ps / TIMES_USUAL > room_ps &&
                   outlasts(line, index, next_work(work->trace, line, next + 1))
               ? room_ps
               : own_ps;
}

static void clip_track(clipping *work, track *line)
{
    for (uint32_t i = next_work(work->trace, line, 0), next; i < line->count; i = next) {
        next = next_work(work->trace, line, i + 1);
        int64_t length_ps = credible_ps(work, line, i, next);
        /* Of events with one start the longest comes first, and launches know them by index. */
        if (i + 1 < line->count && line->start_ps[i + 1] == line->start_ps[i]) {
            length_ps = MAX_OF(length_ps, line->duration_ps[i + 1]);
        }
        if (length_ps < line->duration_ps[i]) {
            work->count++;
            if (line->duration_ps[i] > work->longest_ps) {
                work->longest_ps = line->duration_ps[i];
                work->longest_name = event_kind_of(work->trace, line, i)->name;
            }
            line->duration_ps[i] = length_ps;
        }
    }
}

void overlong_kernels_clip(host_builder *builder)
{
    host_trace *trace = builder->trace;
    clipping work = {trace, calloc(trace->kinds.count + 1, sizeof *work.by_kind)};
    builder->failed |= work.by_kind == NULL;
    for (size_t i = 0; i < trace->tracks.count && work.by_kind != NULL; i++) {
        track *line = &trace->tracks.items[i];
        if (track_is_stream(line) && add_lengths(&work, line)) {
            clip_track(&work, line);
        }
    }
    free(work.by_kind);
    if (work.count > 0) {
        host_builder_nest_again(builder);
        host_warn(builder,
                  "%" PRIu64 " %s impossibly long, and %s clipped: \"%.100s\" is recorded as "
                  "%.1f ms, past what ran after it",
                  work.count, work.count == 1 ? "kernel is" : "kernels are",
                  work.count == 1 ? "was" : "were", names_text(&trace->names, work.longest_name),
                  (double)work.longest_ps / (double)PS_PER_MS);
    }
}
