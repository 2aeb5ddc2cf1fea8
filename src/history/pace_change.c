#include "history/pace_change.h"

#include "analysis/common/statistics.h"
#include "history/attempts.h"

#include <math.h>

enum { MAX_GROUPS = 400, LEAST_GROUP_STEPS = 4, LEAST_GROUPS = 5, FIFTHS = 5 };

/* A change lasts a tenth of the run, within these bounds. */
#define LEAST_LASTING_NS (3 * NS_PER_SECOND)
#define LONG_LASTING_NS (300 * NS_PER_SECOND)

/* Over minutes, a smaller change is already more than a machine's passing load. */
#define SLOWDOWN_FACTOR 1.25
#define LONG_SLOWDOWN_FACTOR 1.1

#define NEEDED_ERRORS 7.0
#define SUDDEN_SHARE 0.6

typedef struct pace_groups {
    size_t count;
    double pace_ns[MAX_GROUPS];
    run_stretch time[MAX_GROUPS];
    int64_t lasting_ns;
    double factor;
} pace_groups;

double pace_of(const run_slice *slice, pace_measure measure)
{
    int64_t time_ns = run_slice_training_ns(slice);
    /* A stall may have been a wait for a peer, and is not to be taken off twice. */
    int64_t waited_ns = MAX_OF(slice->part_ns[PART_COMMUNICATION] - slice->stalled_ns, 0);
    time_ns -= measure == PACE_OWN ? MIN_OF(waited_ns, time_ns) : 0;
    return slice->steps == 0 ? NAN : (double)time_ns / (double)slice->steps;
}

/* The sum's length is that of its slices, without what lies between them. */
static void add_slice(run_slice *sum, const run_slice *slice)
{
    int64_t length_ns = stretch_ns(sum->time) + stretch_ns(slice->time);
    run_slice_add(sum, slice);
    sum->time.start_ns = sum->time.end_ns - length_ns;
}

run_slice pace_sum(const run_worker *worker, run_stretch time)
{
    run_slice sum = {0};
    for (size_t i = 0; i < worker->slices.count; i++) {
        const run_slice *slice = &worker->slices.items[i];
        int64_t middle_ns = slice->time.start_ns + stretch_ns(slice->time) / 2;
        if (slice->steps > 0 && middle_ns >= time.start_ns && middle_ns < time.end_ns) {
            add_slice(&sum, slice);
        }
    }
    return sum;
}

static void make_groups(const run_worker *worker, pace_measure measure, pace_groups *out)
{
    run_slice total = run_worker_total(worker);
    int64_t steps = MAX_OF(total.steps / MAX_GROUPS + 1, LEAST_GROUP_STEPS);
    out->count = 0;
    out->lasting_ns =
        MIN_OF(MAX_OF(stretch_ns(total.time) / 10, LEAST_LASTING_NS), LONG_LASTING_NS);
    out->factor = out->lasting_ns == LONG_LASTING_NS ? LONG_SLOWDOWN_FACTOR : SLOWDOWN_FACTOR;
    run_slice sum = {0};
    int64_t start_ns = 0;
    for (size_t i = run_warm_up_slices(worker); i < worker->slices.count && out->count < MAX_GROUPS;
         i++) {
        const run_slice *slice = &worker->slices.items[i];
        if (slice->steps > 0) {
            start_ns = sum.steps == 0 ? slice->time.start_ns : start_ns;
            add_slice(&sum, slice);
        }
        if (sum.steps >= steps) {
            out->time[out->count] = (run_stretch){start_ns, sum.time.end_ns};
            out->pace_ns[out->count++] = pace_of(&sum, measure);
            sum = (run_slice){0};
        }
    }
}

static double percentile_between(const pace_groups *groups, size_t first, size_t end,
                                 double percent)
{
    double values[MAX_GROUPS];
    memcpy(values, groups->pace_ns + first, (end - first) * sizeof *values);
    return percentile_of(values, end - first, percent);
}

static double median_between(const pace_groups *groups, size_t first, size_t end)
{
    return percentile_between(groups, first, end, 50);
}

/* As a standard deviation, from the quartiles. */
static double spread_between(const pace_groups *groups, size_t first, size_t end)
{
    return (percentile_between(groups, first, end, 75) -
            percentile_between(groups, first, end, 25)) /
           1.35;
}

typedef struct group_range {
    size_t first;
    size_t end;
} group_range;

static run_stretch time_of(const pace_groups *groups, group_range range)
{
    return (run_stretch){groups->time[range.first].start_ns, groups->time[range.end - 1].end_ns};
}

/* Neighbouring groups rise and fall together, so many of them are little better than a dozen. */
static bool is_clearly_slower(const pace_groups *groups, group_range before, group_range after)
{
    double early = median_between(groups, before.first, before.end);
    double late = median_between(groups, after.first, after.end);
    if (!(late >= groups->factor * early && late > early)) {
        return false;
    }
    double early_spread = spread_between(groups, before.first, before.end);
    double late_spread = spread_between(groups, after.first, after.end) * early / late;
    double error =
        MAX_OF(early_spread, late_spread) * sqrt(1 / fmin((double)(before.end - before.first), 12) +
                                                 1 / fmin((double)(after.end - after.first), 12));
    return late - early > NEEDED_ERRORS * error &&
           percentile_between(groups, after.first, after.end, 10) >
               percentile_between(groups, before.first, before.end, 90);
}

/* The end of the shortest range from `first` that lasts that long; 0 if there is none. */
static size_t lasting_end(const pace_groups *groups, size_t first, int64_t lasting_ns)
{
    for (size_t end = first + LEAST_GROUPS; end <= groups->count; end++) {
        if (stretch_ns(time_of(groups, (group_range){first, end})) >= lasting_ns) {
            return end;
        }
    }
    return 0;
}

/* The group from which on the range is nearer to `late` than to `early`. */
static size_t find_onset(const pace_groups *groups, group_range range, double early, double late)
{
    size_t best = range.first;
    double score = 0;
    double best_score = 0;
    for (size_t i = range.first; i + 1 < range.end; i++) {
        score += groups->pace_ns[i] < (early + late) / 2 ? 1 : -1;
        best = score > best_score ? i + 1 : best;
        best_score = MAX_OF(best_score, score);
    }
    return best;
}

/* The first jump after `first`, as the group at which it came; or 0. */
static size_t find_sudden(const pace_groups *groups, size_t first, pace_change *out)
{
    size_t end = 0;
    for (size_t at = lasting_end(groups, first, groups->lasting_ns / 3);
         at != 0 && (end = lasting_end(groups, at, groups->lasting_ns)) != 0; at++) {
        /* Most places are passed over at a glance. */
        if (groups->pace_ns[at] <= groups->pace_ns[at - 1] * (1 + groups->factor) / 2 ||
            !is_clearly_slower(groups, (group_range){first, at}, (group_range){at, end})) {
            continue;
        }
        double early = median_between(groups, first, at);
        double late = median_between(groups, at, end);
        size_t onset = find_onset(groups, (group_range){at - 1, end}, early, late);
        size_t near = MIN_OF(MAX_OF((end - at) / 4, 3), onset - first);
        end = lasting_end(groups, onset, groups->lasting_ns);
        if (end != 0 && percentile_between(groups, onset, end, 10) > (3 * early + late) / 4 &&
            median_between(groups, onset, MIN_OF(onset + near, end)) -
                    median_between(groups, onset - near, onset) >=
                SUDDEN_SHARE * (median_between(groups, onset, end) - early)) {
            *out = (pace_change){true,
                                 groups->time[onset].start_ns,
                                 time_of(groups, (group_range){first, onset}),
                                 time_of(groups, (group_range){onset, end}),
                                 early,
                                 median_between(groups, onset, end)};
            return onset;
        }
    }
    return 0;
}

static bool find_gradual(const pace_groups *groups, group_range range, pace_change *out)
{
    size_t fifth = (range.end - range.first) / FIFTHS;
    if (fifth < LEAST_GROUPS - 1 ||
        stretch_ns(time_of(groups, range)) < groups->lasting_ns * 3 / 2) {
        return false;
    }
    size_t edge = MAX_OF(fifth / 2, LEAST_GROUPS - 1);
    group_range before = {range.first, range.first + edge};
    group_range after = {range.end - edge, range.end};
    double early = median_between(groups, before.first, before.end);
    double late = median_between(groups, after.first, after.end);
    bool is_found = is_clearly_slower(groups, before, after);
    double level = early;
    for (size_t i = FIFTHS; i > 0 && is_found; i--) {
        size_t first = range.end - i * fifth;
        double next = median_between(groups, first, first + fifth);
        /* It never falls back, and is under way before the last fifth. */
        is_found =
            next > level - (late - early) / 10 && (i > 2 || next > early + (late - early) / 5);
        level = next;
    }
    size_t onset = find_onset(groups, range, early, early + (late - early) / 10);
    *out = (pace_change){
        false, groups->time[onset].start_ns, time_of(groups, before), time_of(groups, after), early,
        late};
    return is_found;
}

size_t pace_find_changes(const run_worker *worker, pace_measure measure,
                         pace_change out[MAX_PACE_CHANGES])
{
    pace_groups groups;
    make_groups(worker, measure, &groups);
    size_t count = 0;
    for (size_t first = 0; first < groups.count && count + 2 <= MAX_PACE_CHANGES;) {
        pace_change sudden;
        size_t onset = find_sudden(&groups, first, &sudden);
        size_t end = onset != 0 ? onset : groups.count;
        count += find_gradual(&groups, (group_range){first, end}, &out[count]);
        if (onset != 0) {
            out[count++] = sudden;
        }
        first = end;
    }
    return count;
}
