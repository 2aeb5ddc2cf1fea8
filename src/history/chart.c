#include "history/chart.h"

#include "history/pace_change.h"

#include <math.h>

enum { POINTS = 400, SHOWN_RANKS = 4, EVALUATION = PART_OTHER, REST, SHARES };

typedef struct chart {
    json_writer *json;
    const run_account *account;
    int64_t start_ns;
    int64_t width_ns; /* Of a point. */
} chart;

typedef struct point_sum {
    double covered_ns;
    double steps;
    double stepping_ns;
    double own_ns;
    double most_ns;
    double share_ns[SHARES];
} point_sum;

static size_t point_at(const chart *self, int64_t time_ns)
{
    return (size_t)MIN_OF(MAX_OF((time_ns - self->start_ns) / self->width_ns, 0), POINTS - 1);
}

static double overlap_ns(const chart *self, size_t point, run_stretch time)
{
    int64_t start_ns = self->start_ns + (int64_t)point * self->width_ns;
    return fmax(
        (double)(MIN_OF(time.end_ns, start_ns + self->width_ns) - MAX_OF(time.start_ns, start_ns)),
        0);
}

static void add_slice(point_sum *sum, const run_slice *slice, double time_ns)
{
    double share = time_ns / (double)MAX_OF(stretch_ns(slice->time), 1);
    double rest_ns = time_ns - share * (double)slice->eval_ns;
    sum->covered_ns += time_ns;
    sum->share_ns[EVALUATION] += share * (double)slice->eval_ns;
    for (size_t part = 0; part < PART_OTHER; part++) {
        sum->share_ns[part] += share * (double)slice->part_ns[part];
        rest_ns -= share * (double)slice->part_ns[part];
    }
    sum->share_ns[REST] += fmax(rest_ns, 0);
    if (slice->steps > 0 && time_ns > 0) {
        sum->steps += share * (double)slice->steps;
        sum->stepping_ns += share * (double)run_slice_stepping_ns(slice);
        sum->own_ns += share * (double)slice->steps * pace_of(slice, PACE_OWN);
        sum->most_ns = fmax(sum->most_ns, (double)slice->most_ns);
    }
}

static void add_worker(const chart *self, const run_worker *worker, point_sum *sums)
{
    for (size_t i = 0; i < worker->slices.count; i++) {
        const run_slice *slice = &worker->slices.items[i];
        for (size_t at = point_at(self, slice->time.start_ns);
             at <= point_at(self, slice->time.end_ns); at++) {
            add_slice(&sums[at], slice, overlap_ns(self, at, slice->time));
        }
    }
}

/* To four places, which keeps the reply short. */
#define WRITE_POINTS(json, key, value)                                                             \
    json_begin_array(json, key);                                                                   \
    for (size_t at = 0; at < POINTS; at++) {                                                       \
        json_write_double(json, NULL, round(1e4 * (value)) / 1e4);                                 \
    }                                                                                              \
    json_end_array(json)

static void write_pace(const chart *self)
{
    point_sum sums[POINTS] = {0};
    for (size_t i = 0; i < self->account->attempts.count; i++) {
        add_worker(self, self->account->attempts.items[i].lead, sums);
    }
    WRITE_POINTS(self->json, "step_ms", sums[at].stepping_ns / sums[at].steps / NS_PER_MS);
    WRITE_POINTS(self->json, "longest_ms", sums[at].steps > 0 ? sums[at].most_ns / NS_PER_MS : NAN);
    json_begin_object(self->json, "split_percent");
    for (size_t share = 0; share < SHARES; share++) {
        const char *name = share == EVALUATION ? "eval"
                           : share == REST     ? "other"
                                               : step_part_name(share);
        WRITE_POINTS(self->json, name, 100 * sums[at].share_ns[share] / sums[at].covered_ns);
    }
    json_end_object(self->json);
}

/* The ranks of the last attempt that have the most work of their own, through all attempts. */
static void write_ranks(const chart *self, const attempt *last)
{
    const run_worker *const *workers = self->account->stepped.items;
    const run_worker *slowest[SHOWN_RANKS + 1] = {0};
    double paces[SHOWN_RANKS + 1] = {0};
    for (size_t i = last->first; i < last->first + last->count && last->count > 1; i++) {
        run_slice shown = pace_sum(
            workers[i], (run_stretch){self->start_ns, self->start_ns + POINTS * self->width_ns});
        double pace_ns = pace_of(&shown, PACE_OWN);
        size_t place = SHOWN_RANKS;
        for (; place > 0 && pace_ns > paces[place - 1]; place--) {
            slowest[place] = slowest[place - 1];
            paces[place] = paces[place - 1];
        }
        slowest[place] = workers[i];
        paces[place] = pace_ns;
    }
    json_begin_array(self->json, "ranks");
    for (size_t place = 0; place < SHOWN_RANKS && slowest[place] != NULL; place++) {
        point_sum sums[POINTS] = {0};
        for (size_t i = 0; i < self->account->stepped.count; i++) {
            if (strcmp(workers[i]->facts.name, slowest[place]->facts.name) == 0) {
                add_worker(self, workers[i], sums);
            }
        }
        json_begin_object(self->json, NULL);
        json_write_text(self->json, "name", slowest[place]->facts.name);
        WRITE_POINTS(self->json, "values", sums[at].own_ns / sums[at].steps / NS_PER_MS);
        json_end_object(self->json);
    }
    json_end_array(self->json);
}

static void write_counter(const chart *self, const char *name)
{
    run_point sums[POINTS] = {0};
    for (size_t each = 0; each < self->account->attempts.count; each++) {
        const run_counter *series =
            run_find_counter(self->account->attempts.items[each].lead, name);
        for (size_t i = 0; series != NULL && i < series->points.count; i++) {
            const run_point *point = &series->points.items[i];
            for (size_t at = point_at(self, point->time.start_ns);
                 at <= point_at(self, point->time.end_ns); at++) {
                if (overlap_ns(self, at, point->time) > 0) {
                    run_point_add(&sums[at], point);
                }
            }
        }
    }
    json_begin_object(self->json, NULL);
    json_write_text(self->json, "name", name);
    json_begin_array(self->json, "values");
    for (size_t at = 0; at < POINTS; at++) {
        json_write_double(self->json, NULL, sums[at].count == 0 ? NAN : sums[at].mean);
    }
    json_end_array(self->json);
    json_end_object(self->json);
}

void run_write_chart(json_writer *json, const run_review *review, run_stretch shown)
{
    const run_account *account = &review->account;
    int64_t end_ns = MIN_OF(shown.end_ns, stretch_ns(account->time));
    int64_t start_ns = MIN_OF(shown.start_ns, end_ns);
    chart self = {json, account, account->time.start_ns + start_ns,
                  (end_ns - start_ns) / POINTS + 1};
    attempt last = account->attempts.count == 0
                       ? (attempt){0}
                       : account->attempts.items[account->attempts.count - 1];
    json_begin_object(json, "chart");
    WRITE_POINTS(json, "seconds",
                 ((double)start_ns + ((double)at + 0.5) * (double)self.width_ns) / NS_PER_SECOND);
    write_pace(&self);
    write_ranks(&self, &last);
    json_begin_array(json, "counters");
    for (size_t i = 0; last.lead != NULL && i < last.lead->counters.count; i++) {
        write_counter(&self, last.lead->counters.items[i].name);
    }
    json_end_array(json);
    json_end_object(json);
}
