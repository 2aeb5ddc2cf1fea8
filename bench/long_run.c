/* Writes the history of a simulated run, through the agent's own slicer and writer.
 *
 *     long_run LOGDIR RANKS DAYS
 *
 * Each rank takes ten steps a second, and has a dozen counters and a few hundred stacks. To be done
 * in minutes, it hands the writer a minute at a time, where an agent hands it two seconds. */
#include "history/compact.h"
#include "history/slicer.h"
#include "history/writer.h"

#include <stdio.h>
#include <stdlib.h>

#define BATCH_NS (60 * NS_PER_SECOND)

enum { COUNTERS = 12, DEPTH = 30, STACKS = 300, STACKS_IN_A_BATCH = 40, CHECKPOINT_EVERY = 18000 };

typedef struct rank {
    step_slicer slicer;
    int64_t step;
} rank;

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return state >> 33;
}

static void add_steps(rank *self, run_worker *worker, run_stretch time)
{
    for (int64_t now_ns = MAX_OF(self->slicer.end_ns, time.start_ns); now_ns < time.end_ns;) {
        int64_t saving_ns = ++self->step % CHECKPOINT_EVERY == 0 ? 20 * NS_PER_SECOND : 0;
        int64_t step_ns = 95 * NS_PER_MS + (int64_t)(next_random() % (10 * NS_PER_MS)) + saving_ns;
        timed_step timed = {TIMED_TRAINING,
                            {now_ns, now_ns + step_ns},
                            self->step,
                            {5 * NS_PER_MS, 70 * NS_PER_MS, 15 * NS_PER_MS, 0, saving_ns}};
        step_slicer_add(&self->slicer, &timed, worker);
        now_ns += step_ns;
    }
}

static void add_counters(run_worker *worker, run_stretch time)
{
    for (int i = 0; i < COUNTERS; i++) {
        char name[48];
        snprintf(name, sizeof name, "host.some_counter_%d_per_second", i);
        double value = (double)next_random() / 7;
        run_counter *series = run_counter_of(worker, span_of(name));
        if (series != NULL) {
            (void)array_push(&series->points, (run_point){time, 240, value, value / 2, value * 2});
        }
    }
}

static void add_frames(stack_log *frames, uint32_t *leaves)
{
    uint32_t trunk = NO_INDEX;
    for (int i = 0; i < DEPTH + STACKS; i++) {
        char name[96];
        snprintf(name, sizeof name, "forward (/usr/lib/python3/site-packages/torch/nn/layer.py:%d)",
                 i);
        uint32_t node = stack_log_node(frames, trunk, span_of(name));
        *(i < DEPTH ? &trunk : &leaves[i - DEPTH]) = node;
    }
}

static void add_stacks(run_worker *worker, run_stretch time, const stack_log *frames,
                       const uint32_t *leaves)
{
    for (int i = 0; i < STACKS_IN_A_BATCH; i++) {
        (void)array_push(&worker->stacks,
                         (run_stack){time, leaves[next_random() % STACKS], THREAD_TRAINING,
                                     THREAD_IN_NATIVE, PART_COMPUTE, 150,
                                     BATCH_NS / STACKS_IN_A_BATCH});
    }
    run_close_window(worker, worker->stacks.count, frames);
}

int main(int count, char **arguments)
{
    int64_t rank_count = 0;
    double days = 0;
    if (count != 4 || !text_to_int(span_of(arguments[2]), &rank_count) || rank_count < 1 ||
        !text_to_double(span_of(arguments[3]), &days)) {
        fprintf(stderr, "usage: long_run LOGDIR RANKS DAYS\n");
        return 2;
    }
    int64_t end_ns = clock_unix_ns();
    int64_t start_ns = end_ns - (int64_t)(days * 86400 * NS_PER_SECOND);
    run_writer writer = {arguments[1], run_identity_read()};
    rank *ranks = calloc((size_t)rank_count, sizeof *ranks);
    for (int64_t now_ns = start_ns; now_ns < end_ns && ranks != NULL; now_ns += BATCH_NS) {
        run_stretch time = {now_ns, now_ns + BATCH_NS};
        run_history news = {0};
        uint32_t leaves[STACKS];
        add_frames(&news.frames, leaves);
        for (int64_t i = 0; i < rank_count && run_worker_of(&news, i) != NULL; i++) {
            run_worker *worker = &news.workers.items[i];
            worker->facts = (worker_facts){i, .step_name = "train", .start_ns = start_ns,
                                           .seen_ns = time.end_ns,
                                           .end = time.end_ns < end_ns ? END_NONE : END_LEFT};
            snprintf(worker->facts.name, sizeof worker->facts.name, "worker%d", (int)i);
            add_steps(&ranks[i], worker, time);
            add_counters(worker, time);
            add_stacks(worker, time, &news.frames, leaves);
        }
        run_writer_add(&writer, &news);
        run_release(&news);
    }
    stepscope_error error;
    bool is_written = run_writer_write(&writer, true, &error) == STEPSCOPE_OK;
    if (is_written && ranks != NULL) {
        printf("%lld\n", (long long)ranks[0].step);
    } else {
        fprintf(stderr, "%s\n", is_written ? "out of memory" : error.message);
    }
    run_writer_release(&writer);
    free(ranks);
    return !is_written;
}
