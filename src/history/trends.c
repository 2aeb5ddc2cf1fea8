#include "history/trends.h"

#include "analysis/common/statistics.h"
#include "history/events.h"
#include "history/functions.h"
#include "history/pace_change.h"
#include "render/render.h"

#include <stdlib.h>

/* A function or a part is named if it accounts for this share of a slowdown. */
#define CULPRIT_SHARE 0.4

enum { MEMORY_STRETCHES = 5, LEAST_GROWTH_BYTES = 64 << 20, MAX_PEERS_COMPARED = 15 };

#define LEAST_GROWTH_SHARE 0.05
#define LEAST_GROWING_NS (4 * NS_PER_SECOND)

static void say_step_time(buffer *out, double time_ns)
{
    render_quantity(out, time_ns / NS_PER_MS, UNIT_MS);
}

static bool say_function(buffer *out, const run_history *run, const run_worker *worker,
                         const pace_change *change)
{
    run_slice early = pace_sum(worker, change->before);
    run_slice late = pace_sum(worker, change->after);
    function_shares before = run_functions(run, worker, change->before);
    function_shares after = run_functions(run, worker, change->after);
    const function_share *most = NULL;
    double most_ns = CULPRIT_SHARE * (change->after_ns - change->before_ns);
    for (size_t i = 0; i < after.count && before.count > 0; i++) {
        const function_share *one = &after.items[i];
        double grown_ns = one->share * pace_of(&late, PACE_WHOLE);
        for (size_t j = 0; j < before.count; j++) {
            if (span_equal(before.items[j].function, one->function) &&
                span_equal(before.items[j].file, one->file)) {
                grown_ns -= before.items[j].share * pace_of(&early, PACE_WHOLE);
            }
        }
        most = grown_ns > most_ns ? one : most;
        most_ns = grown_ns > most_ns ? grown_ns : most_ns;
    }
    if (most != NULL) {
        buffer_printf(out, "%.*s (%.*s:%u)", SPAN_PRINT(most->function),
                      SPAN_PRINT(span_after_last(most->file, '/')), most->line);
    }
    free(before.items);
    free(after.items);
    return most != NULL;
}

static void say_what_grew(buffer *out, const run_history *run, const run_worker *worker,
                          const pace_change *change)
{
    run_slice early = pace_sum(worker, change->before);
    run_slice late = pace_sum(worker, change->after);
    const char *name = NULL;
    double most_ns = CULPRIT_SHARE * (change->after_ns - change->before_ns);
    for (step_part part = 0; part <= PART_COMMUNICATION; part++) {
        double grown_ns = ratio_of((double)late.part_ns[part], (double)late.steps) -
                          ratio_of((double)early.part_ns[part], (double)early.steps);
        name = grown_ns > most_ns ? step_part_name(part) : name;
        most_ns = grown_ns > most_ns ? grown_ns : most_ns;
    }
    buffer function = {0};
    bool has_function = say_function(&function, run, worker, change);
    if (name != NULL || has_function) {
        buffer_printf(out, " What grew is %s%s%s.", name != NULL ? name : "the time",
                      !has_function  ? ""
                      : name == NULL ? " in "
                                     : ", in ",
                      buffer_text(&function));
    }
    buffer_release(&function);
}

static bool add_change(const run_history *run, const run_worker *worker, const pace_change *change,
                       bool is_one_rank, run_events *out)
{
    buffer text = {0};
    if (is_one_rank) {
        buffer_printf(&text, "%s fell behind the other ranks: its own work in a step grew",
                      worker->facts.name);
    } else {
        buffer_append_text(&text, "Steps slowed");
    }
    buffer_printf(&text, " %s from ", change->is_sudden ? "suddenly" : "gradually");
    say_step_time(&text, change->before_ns);
    buffer_append_text(&text, " to ");
    say_step_time(&text, change->after_ns);
    buffer_append_char(&text, '.');
    say_what_grew(&text, run, worker, change);
    return events_add(out, is_one_rank ? "straggler" : "slowdown", worker, change->onset_ns, &text);
}

/* The median growth of its peers' own work over the same times; NaN if none has steps in both. */
static double growth_of_peers(const run_worker *const *workers, size_t count, size_t suspect,
                              const pace_change *change)
{
    double growths[MAX_PEERS_COMPARED];
    size_t known = 0;
    for (size_t i = 1; i < count && known < MAX_PEERS_COMPARED; i++) {
        const run_worker *peer = workers[(suspect + i) % count];
        run_slice early = pace_sum(peer, change->before);
        run_slice late = pace_sum(peer, change->after);
        growths[known] = pace_of(&late, PACE_OWN) - pace_of(&early, PACE_OWN);
        known += !isnan(growths[known]);
    }
    return known == 0 ? NAN : percentile_of(growths, known, 50);
}

static bool find_slowdowns(const run_history *run, const run_worker *const *workers, size_t count,
                           run_events *out)
{
    pace_change changes[MAX_PACE_CHANGES];
    bool done = true;
    for (size_t i = 0, found = pace_find_changes(workers[0], PACE_WHOLE, changes); i < found; i++) {
        done &= add_change(run, workers[0], &changes[i], false, out);
    }
    for (size_t each = 0; each < count && count > 1; each++) {
        size_t found = pace_find_changes(workers[each], PACE_OWN, changes);
        for (const pace_change *change = changes; change < changes + found; change++) {
            run_slice late = pace_sum(workers[each], change->after);
            double grown_ns = change->after_ns - change->before_ns;
            if (grown_ns > pace_of(&late, PACE_WHOLE) / 10 &&
                growth_of_peers(workers, count, each, change) < grown_ns / 3) {
                done &= add_change(run, workers[each], change, true, out);
            }
        }
    }
    return done;
}

typedef struct growth {
    int64_t onset_ns;
    int64_t end_ns;
    double from_bytes;
    double to_bytes;
    double bytes_per_second; /* 0 if it does not keep growing. */
} growth;

/* Its floor must rise in every stretch, so a cache that fills up or a sawtooth is no growth. */
static growth growth_in(const run_counter *series, run_stretch stepping, run_stretch time)
{
    double floors[MEMORY_STRETCHES] = {INFINITY, INFINITY, INFINITY, INFINITY, INFINITY};
    double earlier_peak = 0;
    growth found = {0};
    for (size_t i = 0; i < series->points.count; i++) {
        const run_point *point = &series->points.items[i];
        int64_t at_ns = point->time.start_ns;
        if (at_ns >= stepping.start_ns && at_ns < time.start_ns) {
            earlier_peak = MAX_OF(earlier_peak, point->mean);
        } else if (at_ns >= time.start_ns && at_ns < time.end_ns) {
            size_t stretch =
                (size_t)((at_ns - time.start_ns) / (stretch_ns(time) / MEMORY_STRETCHES + 1));
            floors[stretch] = MIN_OF(floors[stretch], point->least);
            found.to_bytes = point->mean;
            found.end_ns = point->time.end_ns;
        }
    }
    double grown = floors[MEMORY_STRETCHES - 1] - floors[0];
    double needed = MAX_OF(LEAST_GROWTH_BYTES, LEAST_GROWTH_SHARE * floors[0]);
    bool keeps_growing = isfinite(grown) && grown >= needed &&
                         floors[MEMORY_STRETCHES - 1] >= earlier_peak + needed / 2;
    for (size_t i = 1; i < MEMORY_STRETCHES; i++) {
        keeps_growing &= floors[i] - floors[i - 1] >= grown / (MEMORY_STRETCHES - 1) / 2;
    }
    if (!keeps_growing) {
        return (growth){0};
    }
    found.bytes_per_second = grown / ((double)stretch_ns(time) / NS_PER_SECOND) * MEMORY_STRETCHES /
                             (MEMORY_STRETCHES - 1);
    /* Back to where it was last flat. */
    found.from_bytes = floors[0];
    found.onset_ns = time.start_ns;
    for (size_t i = series->points.count; i > 0; i--) {
        const run_point *point = &series->points.items[i - 1];
        double seconds = (double)(found.onset_ns - point->time.start_ns) / NS_PER_SECOND;
        if (seconds > 0 && point->time.start_ns >= stepping.start_ns &&
            found.from_bytes - point->least >= seconds * found.bytes_per_second / 2) {
            found.from_bytes = point->least;
            found.onset_ns = point->time.start_ns;
        }
    }
    return found;
}

static growth growth_of(const run_worker *worker, const char *name)
{
    static const double LAST_SHARES[] = {0.9, 0.5, 0.25};
    const run_counter *series = run_find_counter(worker, name);
    run_stretch stepping = {worker->slices.items[0].time.end_ns,
                            worker->slices.items[worker->slices.count - 1].time.end_ns};
    growth found = {0};
    for (size_t i = 0; i < ARRAY_COUNT(LAST_SHARES) && found.bytes_per_second == 0; i++) {
        int64_t length_ns = (int64_t)(LAST_SHARES[i] * (double)stretch_ns(stepping));
        if (series != NULL && length_ns >= LEAST_GROWING_NS) {
            found = growth_in(series, stepping,
                              (run_stretch){stepping.end_ns - length_ns, stepping.end_ns});
        }
    }
    return found;
}

typedef struct memory_kind {
    const char *title;
    const char *used; /* Counters. */
    const char *room;
    bool is_shared; /* By the workers of a host. */
} memory_kind;

static void say_when_it_ends(buffer *text, const run_counter *room, const growth *found,
                             double bytes_per_second)
{
    const run_point *last = room == NULL || room->points.count == 0
                                ? NULL
                                : &room->points.items[room->points.count - 1];
    if (last != NULL) {
        double seconds = last->least / bytes_per_second -
                         (double)(found->end_ns - last->time.end_ns) / NS_PER_SECOND;
        buffer_append_text(text, " At that rate it runs out in about ");
        events_say_duration(text, (int64_t)(MIN_OF(MAX_OF(seconds, 0), 1e9) * NS_PER_SECOND));
        buffer_append_char(text, '.');
    }
}

/* One event, for the worker that grows fastest. */
static bool find_growth(const memory_kind *kind, const run_worker *const *workers, size_t count,
                        run_events *out, bool *is_found)
{
    const run_worker *worst = NULL;
    growth most = {0};
    size_t growing = 0;
    for (size_t i = 0; i < count; i++) {
        growth found = growth_of(workers[i], kind->used);
        growing += found.bytes_per_second > 0;
        worst = found.bytes_per_second > most.bytes_per_second ? workers[i] : worst;
        most = worst == workers[i] ? found : most;
    }
    *is_found = worst != NULL;
    if (worst == NULL) {
        return true;
    }
    double rate = most.bytes_per_second;
    for (size_t i = 0; i < count && kind->is_shared; i++) {
        if (workers[i] != worst && strcmp(workers[i]->facts.host, worst->facts.host) == 0) {
            rate += growth_of(workers[i], kind->used).bytes_per_second;
        }
    }
    bool is_slow = most.bytes_per_second < (1 << 20);
    buffer text = {0};
    buffer_printf(&text, "%s keeps growing on %s", kind->title, worst->facts.name);
    if (growing > 1) {
        buffer_printf(&text, " and %zu more", growing - 1);
    }
    buffer_append_text(&text, ", by ");
    render_quantity(&text, most.bytes_per_second * (is_slow ? 3600 : 1), UNIT_BYTES);
    buffer_append_text(&text, is_slow ? " an hour: from " : " a second: from ");
    render_quantity(&text, most.from_bytes, UNIT_BYTES);
    buffer_append_text(&text, " to ");
    render_quantity(&text, most.to_bytes, UNIT_BYTES);
    buffer_append_char(&text, '.');
    say_when_it_ends(&text, run_find_counter(worst, kind->room), &most, rate);
    return events_add(out, "memory", worst, most.onset_ns, &text);
}

bool trends_find(const run_history *run, const run_account *account, const attempt *one,
                 run_events *out)
{
    static const memory_kind HOST = {"The host's memory", RUN_HOST_MEMORY, RUN_HOST_ROOM, true};
    /* An allocator's own count shows a leak long before the device's does. */
    static const memory_kind DEVICE[] = {
        {"The device's memory", "allocator.allocated_bytes", RUN_DEVICE_ROOM},
        {"The device's memory", RUN_DEVICE_MEMORY, RUN_DEVICE_ROOM}};
    const run_worker *const *workers = account->stepped.items + one->first;
    bool is_found = false;
    return find_slowdowns(run, workers, one->count, out) &&
           find_growth(&HOST, workers, one->count, out, &is_found) &&
           find_growth(&DEVICE[0], workers, one->count, out, &is_found) &&
           (is_found || find_growth(&DEVICE[1], workers, one->count, out, &is_found));
}
