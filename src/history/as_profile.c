#include "history/as_profile.h"

#include "base/parallel.h"
#include "history/as_trace.h"

#include <math.h>
#include <stdlib.h>

/* Shared among the ranks, so that a large job opens as quickly as a small one. */
enum { ALL_STEPS = 100000, LEAST_STEPS = 200, ALL_SAMPLES = 20000, LEAST_SAMPLES = 100 };

typedef struct rank_task {
    rank_plan plan;
    profile_host host;
    bool is_averaged;
    bool is_done;
} rank_task;

static bool add_counter(host_summary *out, const run_counter *series)
{
    run_point sum = {0};
    for (size_t i = 0; i < series->points.count; i++) {
        run_point_add(&sum, &series->points.items[i]);
    }
    out->content |= HAS_COUNTERS;
    return sum.count == 0 ||
           column_push(&out->counters,
                       (counter_total){(uint64_t)sum.count, sum.least, sum.mean, sum.most,
                                       names_add(&out->names, span_of(series->name))});
}

static void summarize_rank(void *context, size_t index)
{
    rank_task *task = (rank_task *)context + index;
    const run_worker *latest = task->plan.workers[task->plan.worker_count - 1];
    host_summary *summary = &task->host.summary;
    laid_trace laid = {0};
    bool done = (task->host.name = strdup(latest->facts.name)) != NULL &&
                rank_as_trace(&task->plan, &laid) &&
                host_summarize(&laid.trace, (step_range){0}, summary, NULL) == STEPSCOPE_OK;
    for (size_t i = 0; done && i < MIN_OF(summary->steps.count, laid.numbers.count); i++) {
        summary->steps.items[i].number = laid.numbers.items[i];
    }
    summary->totals.count = 0;
    summary->facts.event_count = 0;
    summary->content &= ~(uint32_t)HAS_EVENTS;
    for (size_t i = 0; done && i < latest->counters.count; i++) {
        done = add_counter(summary, &latest->counters.items[i]);
    }
    task->is_averaged = laid.is_averaged;
    task->is_done = done;
    laid_trace_release(&laid);
}

static int by_name_and_time(const void *left, const void *right)
{
    const worker_facts *a = &(*(const run_worker *const *)left)->facts;
    const worker_facts *b = &(*(const run_worker *const *)right)->facts;
    int order = strverscmp(a->name, b->name);
    return order != 0 ? order : (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static bool add_ranks(const run_review *review, step_range range, const run_worker **workers,
                      size_t count, profile *out)
{
    rank_task *tasks = calloc(count + 1, sizeof *tasks);
    size_t ranks = 0;
    for (size_t i = 0; tasks != NULL && i < count; i++) {
        if (i == 0 || strcmp(workers[i]->facts.name, workers[i - 1]->facts.name) != 0) {
            tasks[ranks++].plan = (rank_plan){&review->run, workers + i, .range = range};
        }
        tasks[ranks - 1].plan.worker_count++;
    }
    for (size_t i = 0; i < ranks; i++) {
        tasks[i].plan.most_steps = MAX_OF(ALL_STEPS / ranks, LEAST_STEPS);
        tasks[i].plan.most_samples = MAX_OF(ALL_SAMPLES / ranks, LEAST_SAMPLES);
    }
    parallel_for(ranks, summarize_rank, tasks);
    bool done = tasks != NULL;
    bool is_averaged = false;
    for (size_t i = 0; i < ranks; i++) {
        is_averaged |= tasks[i].is_averaged;
        if (!tasks[i].is_done || !array_push(&out->hosts, tasks[i].host)) {
            profile_host_release(&tasks[i].host);
            done = false;
        }
    }
    if (is_averaged) {
        profile_warn(out, "this run's steps are averaged in groups, so only means and shares are "
                          "exact; `stepscope history` has the count and the extremes");
    }
    free(tasks);
    return done;
}

static bool add_failure(const worker_facts *failed, capture_trigger *out)
{
    *out = (capture_trigger){strdup("death"),
                             text_format("%s %s", failed->name, failed->message),
                             strdup(failed->name),
                             {strdup(failed->function), strdup(failed->file), failed->line}};
    return out->kind != NULL && out->reason != NULL && out->worker != NULL;
}

stepscope_status run_as_profile(const run_review *review, step_range range, profile *out,
                                stepscope_error *error)
{
    const run_account *account = &review->account;
    *out = (profile){strdup(review->path), strdup(review->name), .capture_count = 1};
    size_t count = account->stepped.count;
    const run_worker **workers = calloc(count + 1, sizeof(const run_worker *));
    if (workers != NULL && count > 0) {
        memcpy(workers, account->stepped.items, count * sizeof(const run_worker *));
        qsort(workers, count, sizeof(const run_worker *), by_name_and_time);
    }
    out->failed |=
        out->path == NULL || out->run == NULL || workers == NULL ||
        !add_ranks(review, range, workers, count, out) ||
        (account->failed != NULL && !add_failure(&account->failed->facts, &out->trigger));
    free(workers);
    out->worker_count = out->hosts.count;
    if (review->problems.size > 0) {
        profile_warn(out, "%.*s", SPAN_PRINT(buffer_span(&review->problems)));
        out->is_partial = true;
    }
    TRY(profile_finish(out, error));
    out->span_ps = MIN_OF(stretch_ns(account->time), INT64_MAX / PS_PER_NS) * PS_PER_NS;
    return STEPSCOPE_OK;
}
