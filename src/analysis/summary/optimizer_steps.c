#include "analysis/summary/optimizer_steps.h"

#include <stdlib.h>

enum { MOST_OPTIMIZERS = 6 };

/* An optimizer's step, and what the thread did since the one before. */
typedef struct update {
    uint32_t own_events; /* Differs between optimizers, as their parameters do. */
    bool fetches;
    bool runs_model;
    bool starts_pass;
} update;

/* Clipping, unscaling and zeroing gradients use none of these. */
static bool is_model_work(span name)
{
    static const char *const PARTS[] = {
        "::mm",      "::addmm",  "::bmm",    "::matmul", "::linear",    "::conv",  "::embedding",
        "attention", "Backward", "backward", "Compiled", "GraphLaunch", "forward", NULL};
    return span_contains_any(name, PARTS);
}

static bool describe(const host_trace *trace, const track *line, const host_summary *out,
                     update *updates)
{
    bool *runs_model = calloc(trace->kinds.count + 1, sizeof *runs_model);
    for (size_t i = 0; runs_model != NULL && i < trace->kinds.count; i++) {
        runs_model[i] = is_model_work(names_get(&trace->names, trace->kinds.items[i].name));
    }
    uint32_t at = 0;
    for (size_t i = 0; runs_model != NULL && i < out->steps.count; i++) {
        const step *one = &out->steps.items[i];
        for (; at < line->count && line->start_ps[at] < one->start_ps; at++) {
            updates[i].fetches |= event_part_of(trace, line, at) == PART_INPUT;
            updates[i].runs_model |= runs_model[line->kind[at]];
        }
        /* An optimizer may run the model itself, through a closure. */
        for (; at < line->count && line->start_ps[at] < one->start_ps + one->duration_ps; at++) {
            updates[i].own_events += event_role_of(trace, line, at) == ROLE_OP;
            updates[i].runs_model |=
                runs_model[line->kind[at]] && span_contains(event_name(trace, line, at), "ackward");
        }
    }
    bool done = runs_model != NULL;
    free(runs_model);
    return done;
}

static bool are_alike(const update *left, const update *right)
{
    return left->fetches == right->fetches && left->own_events == right->own_events;
}

/* After how many updates they repeat. The first round is left out, since it makes the state. */
static size_t period_of(const update *updates, size_t count)
{
    for (size_t period = 1; period <= MOST_OPTIMIZERS && 3 * period <= count; period++) {
        size_t alike = 0;
        for (size_t i = 2 * period; i < count; i++) {
            alike += are_alike(&updates[i], &updates[i - period]);
        }
        if (10 * alike >= 9 * (count - 2 * period)) {
            return period;
        }
    }
    return 1;
}

/* Each runs a model of its own, as in a GAN. Then the batch is fetched once for all, or else no two
 * optimizers are alike. One optimizer that does more every few steps fits neither. */
static void join_by_period(update *updates, size_t count)
{
    size_t period = period_of(updates, count);
    const update *round = updates + period;
    size_t fetch_count = 0;
    size_t first = 0;
    bool all_differ = true;
    for (size_t i = 0; i < period && period > 1; i++) {
        fetch_count += round[i].fetches;
        first = round[i].fetches ? i : first;
        for (size_t j = 0; j < i; j++) {
            all_differ &= round[i].own_events != round[j].own_events;
        }
    }
    if (period > 1 && (fetch_count == 1 || (fetch_count == 0 && all_differ))) {
        for (size_t i = 0; i < count; i++) {
            updates[i].starts_pass = i % period == first;
        }
    }
}

bool optimizer_steps_join(const host_trace *trace, const track *line, host_summary *out)
{
    size_t count = out->steps.count;
    update *updates = calloc(count + 1, sizeof *updates);
    if (updates == NULL || !describe(trace, line, out, updates)) {
        free(updates);
        return false;
    }
    size_t with_model = 0;
    for (size_t i = 0; i < count; i++) {
        with_model += updates[i].runs_model;
    }
    bool shows_model = with_model * MOST_OPTIMIZERS >= count;
    for (size_t i = 0; i < count; i++) {
        updates[i].starts_pass = !shows_model || updates[i].runs_model || updates[i].fetches;
    }
    join_by_period(updates, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        step one = out->steps.items[i];
        if (kept == 0 || updates[i].starts_pass) {
            one.number = (int64_t)kept;
            out->steps.items[kept++] = one;
        } else {
            step *last = &out->steps.items[kept - 1];
            last->duration_ps = one.start_ps + one.duration_ps - last->start_ps;
        }
    }
    out->steps.count = kept;
    free(updates);
    return true;
}
