/* What can only be decided once a whole Chrome trace has been read. */
#include "formats/chrome/events.h"
#include "formats/known_names.h"

#include <inttypes.h>

/* Later than this (2001), a time is one of day. */
#define EARLIEST_UNIX_NS INT64_C(1000000000000000000)

typedef struct settling {
    chrome_events *reader;
    int64_t shift_ps;
    bool keeps_zero;
    uint64_t unfinished_count;
} settling;

/* False if the time was unset. */
static bool settle_time(settling *work, int64_t *time_ps)
{
    if (*time_ps == CHROME_TIME_ZERO && !work->keeps_zero) {
        work->reader->set_aside_count++;
        return false;
    }
    *time_ps = (*time_ps == CHROME_TIME_ZERO ? (int64_t)-work->reader->origin_ps : *time_ps) +
               work->shift_ps;
    return true;
}

static void settle_track(settling *work, track *line)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < line->count; i++) {
        int64_t start_ps = line->start_ps[i];
        int64_t duration_ps = line->duration_ps[i];
        if (duration_ps == CHROME_UNUSABLE) {
            work->reader->set_aside_count++;
            continue;
        }
        if (!settle_time(work, &start_ps)) {
            continue;
        }
        if (duration_ps == CHROME_STILL_OPEN) {
            duration_ps = MAX_OF(work->reader->last_ps + work->shift_ps - start_ps, 0);
            line->marks[i] |= MARK_CUT;
            work->unfinished_count++;
        }
        line->start_ps[kept] = start_ps;
        line->duration_ps[kept] = duration_ps;
        line->kind[kept] = line->kind[i];
        line->args[kept] = line->args[i];
        line->marks[kept++] = line->marks[i];
    }
    line->count = kept;
}

static void settle_counters(settling *work, host_trace *trace)
{
    size_t kept_counters = work->reader->first_counter;
    for (size_t index = kept_counters; index < trace->counters.count; index++) {
        counter series = trace->counters.items[index];
        size_t kept = 0;
        for (size_t i = 0; i < series.samples.count; i++) {
            series.samples.items[kept] = series.samples.items[i];
            kept += settle_time(work, &series.samples.items[kept].time_ps);
        }
        series.samples.count = kept;
        if (kept > 0) {
            trace->counters.items[kept_counters++] = series;
        } else {
            column_release(&series.samples);
        }
    }
    trace->counters.count = kept_counters;
}

static void settle_links(settling *work, host_builder *builder)
{
    host_trace *trace = builder->trace;
    size_t kept = work->reader->first_flow_point;
    for (size_t i = kept; i < trace->flow_points.count; i++) {
        trace->flow_points.items[kept] = trace->flow_points.items[i];
        kept += settle_time(work, &trace->flow_points.items[kept].time_ps);
    }
    trace->flow_points.count = kept;
    for (size_t i = work->reader->first_launch; i < builder->launches.count; i++) {
        /* One that was set aside is counted with its event, and will not be found. */
        int64_t *start_ps = &builder->launches.items[i].start_ps;
        if (*start_ps != CHROME_TIME_ZERO || work->keeps_zero) {
            (void)settle_time(work, start_ps);
        }
    }
}

/* Instants are on a track of their own, which has their thread's name. */
static void name_instant_tracks(const chrome_events *reader, host_trace *trace)
{
    const id_map *instants = &reader->tracks[1];
    for (size_t i = 0; i < instants->capacity; i++) {
        const id_slot *slot = &instants->slots[i];
        uint32_t thread = slot->used ? id_map_get(&reader->tracks[0], slot->key) : NO_INDEX;
        if (thread != NO_INDEX) {
            trace->tracks.items[slot->value].name = trace->tracks.items[thread].name;
        }
    }
}

static void warn_of(host_builder *builder, tally kind, const char *what)
{
    if (kind.count > 0) {
        host_warn(builder, "byte %zu: %s (%" PRIu64 " in all)", kind.first_byte, what, kind.count);
    }
}

static void report(const settling *work)
{
    const chrome_events *reader = work->reader;
    host_builder *builder = reader->builder;
    warn_of(builder, reader->broken, "an event is not valid JSON and was left out");
    builder->trace->facts.is_partial |= reader->broken.count > 0;
    warn_of(builder, reader->repaired, "an event has unescaped quotes, which were read as typed");
    if (reader->decimal_commas.count > 0) {
        host_warn(builder,
                  "byte %zu: numbers have a decimal comma, which was read as a point; "
                  "LC_NUMERIC=C in the job avoids that",
                  reader->decimal_commas.first_byte);
    }
    warn_of(builder, reader->unescaped,
            "a name has unescaped backslashes, which were read as typed");
    warn_of(builder, reader->raw_bytes, "a name has control bytes or is not UTF-8");
    warn_of(builder, reader->unmatched_ends, "an end event has no beginning and was left out");
    warn_of(builder, reader->unsupported, "an event of a phase that is not shown was left out");
    if (work->unfinished_count > 0) {
        host_warn(builder,
                  "%" PRIu64 " events never end; they are shown up to the end of the trace",
                  work->unfinished_count);
    }
    host_set_aside(builder, reader->set_aside_count);
}

void chrome_events_finish(chrome_events *reader, int64_t base_unix_ns)
{
    host_builder *builder = reader->builder;
    host_trace *trace = builder->trace;
    __int128 origin_ns = base_unix_ns + reader->origin_ps / PS_PER_NS;
    bool tells_time = origin_ns >= EARLIEST_UNIX_NS && origin_ns < INT64_MAX;
    int64_t first_ps = MIN_OF(reader->first_ps, 0);
    __int128 gap_ps = MAX_OF(60 * PS_PER_SECOND, (__int128)(reader->last_ps - first_ps) * 10);
    settling work = {reader, .keeps_zero = reader->origin_ps + first_ps < gap_ps &&
                                           reader->origin_ps < TIME_LIMIT_PS / 4 &&
                                           reader->origin_ps > -TIME_LIMIT_PS / 4};
    if (tells_time) {
        work.shift_ps = host_adopt_origin(builder, (int64_t)origin_ns);
    } else if (work.keeps_zero) {
        work.shift_ps = (int64_t)reader->origin_ps;
    }
    for (size_t i = reader->first_track; i < trace->tracks.count; i++) {
        settle_track(&work, &trace->tracks.items[i]);
    }
    settle_counters(&work, trace);
    settle_links(&work, builder);
    name_instant_tracks(reader, trace);
    known_names_place_tracks(trace, reader->first_track);
    report(&work);
}
