/* Simulated runs: their totals after compaction, and the trends that they do and do not show. */
#include "history/compact.h"
#include "history/database.h"
#include "history/review.h"
#include "history/slicer.h"
#include "support/failing_allocator.h"
#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define START_NS (INT64_C(1700000000) * NS_PER_SECOND)

enum { SEEDS = 40, MIB = 1 << 20, MAX_RANKS = 4 };

typedef struct simulation {
    uint64_t random;
    int step;
    int rank;
    double progress; /* From 0 to 1. */
    double drift;
} simulation;

typedef double simulated(simulation *now);

typedef struct job {
    const char *name;
    simulated *work_ms;
    simulated *memory_mib; /* May be NULL. */
    int ranks;
    const char *event; /* The one kind of trend that it must show, or NULL for none. */
    const char *words;
    double onset; /* As a share of the steps, */
    double slack; /* give or take this. */
} job;

static double uniform(simulation *now)
{
    now->random = now->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return ((double)(now->random >> 11) + 0.5) / (double)(UINT64_C(1) << 53);
}

static double normal(simulation *now)
{
    double radius = sqrt(-2 * log(uniform(now)));
    return radius * cos(2 * M_PI * uniform(now));
}

static double quiet(simulation *now)
{
    return 21 * exp(0.05 * normal(now));
}

static double noisy(simulation *now)
{
    return 21 * exp(0.5 * normal(now));
}

static double spiky(simulation *now)
{
    return quiet(now) * (uniform(now) < 0.02 ? 20 : 1);
}

static double logging(simulation *now)
{
    return quiet(now) + (now->step % 50 == 49 ? 200 : 0);
}

static double two_sizes(simulation *now)
{
    return quiet(now) * (uniform(now) < 0.5 ? 3 : 1);
}

static double wandering(simulation *now)
{
    now->drift = 0.95 * now->drift + 0.03 * normal(now);
    return quiet(now) * exp(now->drift);
}

static double warming_up(simulation *now)
{
    return quiet(now) * (1 + 50 * exp(-now->step / 2.0));
}

static double blip(simulation *now)
{
    return quiet(now) * (now->step >= 300 && now->step < 320 ? 3 : 1);
}

static double always_one_slow(simulation *now)
{
    return quiet(now) * (now->rank == 2 ? 2 : 1);
}

static double sudden(simulation *now)
{
    return 21 * exp(0.15 * normal(now)) * (now->progress >= 0.6 ? 1.6 : 1);
}

static double for_a_while(simulation *now)
{
    return quiet(now) * (now->progress >= 0.3 && now->progress < 0.6 ? 2 : 1);
}

static double gradual(simulation *now)
{
    return (21 + 51 * now->progress) * exp(0.1 * normal(now));
}

static double one_falls_behind(simulation *now)
{
    return quiet(now) * (now->rank == 2 && now->progress >= 0.5 ? 2 : 1);
}

static double filling(simulation *now)
{
    return 500 + 3000 * fmin(now->progress / 0.4, 1) + 20 * normal(now);
}

static double sawtooth(simulation *now)
{
    return 500 + 2000 * fmod(now->progress * 3.9, 1);
}

static double leaking(simulation *now)
{
    return 500 + 3000 * fmax(now->progress - 0.4, 0) + 5 * normal(now);
}

static void add_point(run_worker *worker, const char *name, int64_t time_ns, double value)
{
    run_counter *series = run_counter_of(worker, span_of(name));
    assert_true(
        series != NULL &&
        array_push(&series->points, (run_point){{time_ns, time_ns + 1}, 1, value, value, value}));
}

/* Ranks wait for the slowest in a collective. Returns the longest step. */
static int64_t simulate(const job *which, int steps, uint64_t seed, run_history *out)
{
    simulation now = {seed};
    step_slicer slicers[MAX_RANKS] = {0};
    int64_t time_ns = START_NS;
    int64_t longest_ns = 0;
    int ranks = MAX_OF(which->ranks, 1);
    for (now.step = 0; now.step < steps; now.step++) {
        int64_t work_ns[MAX_RANKS];
        int64_t step_ns = 0;
        now.progress = (double)now.step / steps;
        for (now.rank = 0; now.rank < ranks; now.rank++) {
            work_ns[now.rank] = (int64_t)(which->work_ms(&now) * NS_PER_MS);
            step_ns = MAX_OF(step_ns, work_ns[now.rank]);
        }
        for (int rank = 0; rank < ranks; rank++) {
            run_worker *worker = run_worker_of(out, rank);
            snprintf(worker->facts.name, sizeof worker->facts.name, "worker%d", rank);
            timed_step timed = {TIMED_TRAINING,
                                {time_ns, time_ns + step_ns},
                                now.step,
                                .part_ns = {[PART_COMPUTE] = work_ns[rank],
                                            [PART_COMMUNICATION] = step_ns - work_ns[rank]}};
            assert_true(step_slicer_add(&slicers[rank], &timed, worker));
            if (which->memory_mib != NULL && now.step % 10 == 0) {
                add_point(worker, RUN_HOST_MEMORY, time_ns, which->memory_mib(&now) * MIB);
            }
        }
        time_ns += step_ns;
        longest_ns = MAX_OF(longest_ns, step_ns);
        if (now.step % 100 == 0) {
            run_compact(out);
        }
    }
    return longest_ns;
}

static void check_trends(const job *which, int steps, uint64_t seed)
{
    run_review review = {0};
    simulate(which, steps, seed, &review.run);
    assert_int_equal(run_review_finish(&review, NULL), STEPSCOPE_OK);
    size_t found = 0;
    for (size_t i = 0; i < review.events.count; i++) {
        const run_event *event = &review.events.items[i];
        bool is_wanted = which->event != NULL && strcmp(event->kind, which->event) == 0;
        /* A rank that falls behind slows the job too. */
        if (strcmp(event->kind, "stall") == 0 ||
            (!is_wanted && which->event != NULL && which->ranks > 1)) {
            continue;
        }
        if (!is_wanted || strstr(event->summary, which->words) == NULL || found++ > 0 ||
            fabs((double)event->step / steps - which->onset) > which->slack) {
            fail_msg("%s, %d steps, seed %d: step %lld: %s", which->name, steps, (int)seed,
                     (long long)event->step, event->summary);
        }
    }
    if (which->event != NULL && found == 0) {
        fail_msg("%s, %d steps, seed %d: no event", which->name, steps, (int)seed);
    }
    run_review_release(&review);
}

static void check_jobs(const job *jobs, size_t count)
{
    for (const job *which = jobs; which < jobs + count; which++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            check_trends(which, seed == 0 ? 200000 : 700 + 100 * (int)seed, seed);
        }
    }
}

static void steady_jobs_show_no_trend(void **state)
{
    (void)state;
    static const job JOBS[] = {
        {"quiet", quiet},
        {"noisy", noisy},
        {"spiky", spiky},
        {"logging", logging},
        {"two sizes", two_sizes},
        {"wandering", wandering},
        {"warming up", warming_up},
        {"blip", blip},
        {"noisy ranks", noisy, NULL, 4},
        {"always one slow", always_one_slow, NULL, 4},
        {"a cache fills", quiet, filling},
        {"sawtooth", quiet, sawtooth},
    };
    check_jobs(JOBS, ARRAY_COUNT(JOBS));
}

static void each_trend_is_found_once_and_at_its_step(void **state)
{
    (void)state;
    static const job JOBS[] = {
        {"sudden", sudden, NULL, 1, "slowdown", "suddenly", 0.6, 0.03},
        {"for a while", for_a_while, NULL, 1, "slowdown", "suddenly", 0.3, 0.02},
        {"gradual", gradual, NULL, 1, "slowdown", "gradually", 0.1, 0.1},
        {"one falls behind", one_falls_behind, NULL, 4, "straggler", "worker2 fell", 0.5, 0.02},
        {"leak", quiet, leaking, 1, "memory", "keeps growing", 0.4, 0.12},
    };
    check_jobs(JOBS, ARRAY_COUNT(JOBS));
}

static void a_long_run_keeps_its_totals_and_extremes_in_a_small_file(void **state)
{
    (void)state;
    enum { STEPS = 500000 };
    run_history run = {0};
    int64_t longest_ns = simulate(&(job){"", spiky, sawtooth}, STEPS, 1, &run);
    buffer bytes = {0};
    run_history read;
    assert_int_equal(run_encode(&run, 1, &bytes, NULL), STEPSCOPE_OK);
    assert_int_equal(run_decode(buffer_span(&bytes), &read, &(int64_t){0}, NULL), STEPSCOPE_OK);
    assert_true(bytes.size < 1000000);
    run_merge(&read, &run);
    run_slice total = run_worker_total(&read.workers.items[0]);
    assert_int_equal(total.steps, STEPS);
    assert_int_equal(total.most_ns, longest_ns);
    assert_int_equal(total.part_ns[PART_COMPUTE], stretch_ns(total.time));
    run_release(&read);
    run_release(&run);
    buffer_release(&bytes);
}

static void a_damaged_file_is_refused_or_read_safely(void **state)
{
    (void)state;
    run_history run = {0};
    simulate(&(job){"", spiky, leaking, 2}, 60, 1, &run);
    buffer bytes = {0};
    assert_int_equal(run_encode(&run, 1, &bytes, NULL), STEPSCOPE_OK);
    simulation dice = {7};
    size_t refused = 0;
    for (int round = 0; round < 1500; round++) {
        char *at = bytes.data + (size_t)(uniform(&dice) * (double)bytes.size);
        char before = *at;
        *at = (char)(int)(uniform(&dice) * 256);
        run_review review = {0};
        if (run_decode(buffer_span(&bytes), &review.run, &(int64_t){0}, NULL) == STEPSCOPE_OK) {
            assert_int_equal(run_review_finish(&review, NULL), STEPSCOPE_OK);
        } else {
            refused++;
        }
        run_review_release(&review);
        *at = before;
    }
    assert_in_range(refused, 1, 1499);
    run_release(&run);
    buffer_release(&bytes);
}

static void a_failed_allocation_is_an_error_and_never_a_short_file(void **state)
{
    (void)state;
    run_history run = {0};
    simulate(&(job){"", quiet, leaking}, 20, 1, &run);
    bool has_failed = true;
    for (long allowed = 0; has_failed; allowed++) {
        buffer bytes = {0};
        run_history read = {0};
        allocator_fail_after(allowed);
        bool is_read = run_encode(&run, 1, &bytes, NULL) == STEPSCOPE_OK &&
                       run_decode(buffer_span(&bytes), &read, &(int64_t){0}, NULL) == STEPSCOPE_OK;
        has_failed = allocator_has_failed();
        assert_true(is_read ? run_worker_total(&read.workers.items[0]).steps == 20 : has_failed);
        run_release(&read);
        buffer_release(&bytes);
    }
    run_release(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_jobs_show_no_trend),
        cmocka_unit_test(each_trend_is_found_once_and_at_its_step),
        cmocka_unit_test(a_long_run_keeps_its_totals_and_extremes_in_a_small_file),
        cmocka_unit_test(a_damaged_file_is_refused_or_read_safely),
        cmocka_unit_test(a_failed_allocation_is_an_error_and_never_a_short_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
